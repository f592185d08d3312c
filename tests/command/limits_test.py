"""Past each stated limit, the refusal needs little memory and little work: `ulimit -v` and `ulimit -t` enforce both."""
import gzip
import resource
import unittest

from command import CommandTest

BIG = "lists.range(10000).map(x, 'abcdefghij').join()"  # 100,000 letters
BLOCKS = 12  # of 64 MiB: more than the memory that is allowed


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (750_000_000, 750_000_000))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def endless(start, filler, end=b""):
    return gzip.compress(start) + gzip.compress(filler * (2**26 // len(filler)), 1) * BLOCKS + gzip.compress(end)


class Limits(CommandTest):
    def refuses(self, message, *arguments, status=2):
        with self.subTest(message=message, arguments=str(arguments)[:100]):
            output = self.cellflow(*arguments, status=status, preexec_fn=confine)
            self.assertIn(message, self.errors)
            self.assertLess(len(self.errors), 500_000)
            return output
        return None

    def test_expressions(self):
        for expression, message in [
            ("'" + "a" * 70_000 + "'", "65536 bytes"),
            ("[" * 30_000, "nested more than 200 deep"),
            ("{'a':" * 10_000, "nested more than 200 deep"),
            ("a" + ".b" * 30_000, "nested more than 200 deep"),
            ("true?1:" * 9000 + "1", "nested more than 200 deep"),
            ("[1].map(x," * 17 + "1" + ")" * 17, "16"),
            ("lists.range(9223372036854775807)", "10,000,000 items"),
            ("[lists.range(100000)].map(l, l.map(x, l))[0].flatten()", "10,000,000 items"),
            (f"[{BIG}].map(s, s.replace('a', s))", "256 MiB"),
            (f"[{BIG}].map(s, lists.range(100000).map(x, s).join())", "256 MiB"),
            ("'a'.matches('((a{1000}){1000}){1000}')", "regular expression"),
        ]:
            self.refuses(message, "eval", expression, status=1)

    def test_workflow_files(self):
        laughs = "".join(f"  p{i + 1}: &p{i + 1} [{', '.join([f'*p{i}'] * 9)}]\n" for i in range(20))
        for text, message in [
            ("params: {p: " + "[" * 500_000, "nested"),
            ("params:\n  ? %s\n  : 1\nnodes: {n: {expr: 1, after: [%s]}}" % ("a" * 400_000, "b" * 400_000), "unknown node"),
            ("params:\n  p0: &p0 [1]\n" + laughs, "aliases"),
            ("nodes:\n" + "".join(f"  n{i}: {{expr: 1}}\n" for i in range(20_001)), "20000 nodes"),
        ]:
            self.refuses(message, "check", self.write("flow.yaml", text))
        self.refuses("at most 1 MiB", "check", "/dev/zero")

    def test_included_files(self):
        for width, depth, message in [(1, 40, "16 deep"), (10, 14, "20000 nodes")]:
            for level in range(depth):
                self.write(f"{level}.yaml", "nodes:\n" + "".join(f"  n{i}: {{workflow: {level + 1}.yaml}}\n" for i in range(width)))
            self.write(f"{depth}.yaml", "nodes: {n: {expr: 1}}")
            self.refuses(message, "check", "0.yaml")

    def test_records(self):
        self.flow("inputs: {x: any}\nnodes: {}\noutputs: {x: x}")
        for name, content, message, output in [
            ("in.jsonl.gz", endless(b'{"x": "', b"a", b'"}\n{"x": 1}\n'), "longer than 16 MiB", '{"x":1}\n'),
            ("in.csv.gz", endless(b"x,y\n", b",", b"\n1,2\n"), "longer than 16 MiB", '{"x":"1"}\n'),
            ("in.jsonl", b'{"x": ' + b"[" * 8_000_000 + b"]" * 8_000_000 + b'}\n{"x": 1}\n', "more than 128 deep", '{"x":1}\n'),
        ]:
            self.assertEqual(self.refuses(message, "run", "flow.yaml", "--threads", "2", "-i", self.write(name, content), status=1), output)
        for name, content, message in [("in.json.gz", endless(b'[{"x": ', b"["), "16 MiB"), ("in.csv.gz", endless(b"", b"a"), 'no column "x"')]:
            self.refuses(message, "run", "flow.yaml", "--threads", "2", "-i", self.write(name, content))

    def test_what_programs_write(self):
        for node in ["exec: [yes]", "worker: [cat, /dev/zero]"]:
            self.flow("nodes: {n: {%s}}" % node)
            self.refuses("64 MiB", "run", "flow.yaml", "--threads", "2", status=1)

    def test_a_record_that_takes_all_memory_fails_alone(self):
        self.flow("inputs: {n: int}\nnodes:\n  all:\n    expr: size(lists.range(n).map(x, lists.range(1000000)))")
        self.write("in.jsonl", [{"n": 1}, {"n": 1000}, {"n": 2}])
        output = self.refuses("flow.all at [1]: out of memory", "run", "flow.yaml", "--threads", "1", "-i", "in.jsonl", status=1)
        self.assertEqual(output, '{"all":1}\n{"all":2}\n')


unittest.main()
