import random
import signal
import time
import unittest

from command import CommandTest, eventually, parse_lines

# Each step notes in the file "ran" that it did. The second fails or waits while a file of its word's name says so.
FLOW = """
    inputs: {word: string}
    params: {suffix: "!"}
    nodes:
      first:
        exec: [sh, -c, 'echo "first $0" >> ran; echo "$0"', "${word}"]
      second:
        exec: [sh, -c, 'echo "second $0" >> ran; if [ -e "wait-$0" ]; then sleep 600; fi; [ ! -e "fail-$0" ]', "${first}"]
    outputs: {word: first + suffix}
    """
RESUME = ["--db", "runs.db", "--resume"]


class Resume(CommandTest):
    def setUp(self):
        super().setUp()
        self.flow(FLOW)

    def ran(self):
        steps = sorted(self.read("ran").splitlines())
        self.write("ran", "")
        return steps

    def resume(self, words, status=0):
        return [row["word"] for row in self.run_flow([{"word": word} for word in words], *RESUME, status=status)]

    def test_only_new_and_changed_records_run(self):
        self.resume("abcd")
        self.ran()
        self.assertEqual(self.resume("zabxd"), ["z!", "a!", "b!", "x!", "d!"])
        self.assertEqual(self.ran(), ["first x", "first z", "second x", "second z"])
        self.assertIn("(3 from an earlier run)", self.errors)
        self.assertEqual(self.resume("dxcz"), ["d!", "x!", "c!", "z!"])
        self.assertEqual(self.ran(), [])

    def test_identical_records_each_run_once_also_across_a_resume(self):
        self.resume("aa")
        self.assertEqual(self.ran().count("first a"), 2)
        self.assertEqual(self.resume("aaa"), ["a!"] * 3)
        self.assertEqual(self.ran(), ["first a", "second a"])

    def test_a_file_that_is_only_saved_again_repeats_no_effect(self):
        for text, steps in [("word,n\na,1\n", 2), ('"word";"n"\r\n"a";1\r\n', 0), ("word,n\na,2\n", 0), ('{"word":"a"}', 0), ('{ "word": "\\u0061" }', 0)]:
            self.assertEqual(self.run_flow(self.write("in", text), *RESUME), [{"word": "a!"}])
            self.assertEqual(len(self.ran()), steps, text)

    def test_a_retry_asks_again_what_was_saved(self):
        self.flow("""
            nodes:
              poll:
                retry: 3
                backoff: 1ms
                branch:
                  - nodes:
                      got: {exec: [sh, -c, "echo >> count; wc -l < count"], parse: json}
                    yield: "got >= 6 ? got : 1 / 0"
            """)
        self.run_flow([{}], *RESUME, status=1)
        self.assertEqual(self.run_flow([{}], *RESUME), [{"poll": 6}])

    def test_a_limit_may_change_only_where_no_result_depends_on_it(self):
        self.write("part.yaml", "nodes: {n: {expr: 1, timeout: 50s}}")
        for fallback, status in [("", 0), (", fallback: 2", 2)]:
            self.flow("nodes: {p: {workflow: part.yaml%s}}" % fallback)
            self.run_flow([{}], "--db", "runs.db")
            self.write("part.yaml", self.read("part.yaml").replace("0s", "00s"))
            self.run_flow([{}], *RESUME, status=status)
        self.assertIn("timeout", self.errors)

    def test_a_failed_record_runs_again_from_its_failed_node(self):
        self.write("fail-b", "")
        self.write("fail-c", "")
        self.assertEqual(self.resume("abcd", status=1), ["a!", "d!"])
        for fixed, steps, status in [("b", ["second b", "second c"], 1), ("c", ["second c"], 0)]:
            self.ran()
            (self.folder / f"fail-{fixed}").unlink()
            self.resume("abcd", status=status)
            self.assertEqual(self.ran(), steps)
        self.assertEqual((self.resume("abcd"), self.ran(), self.read("bad.jsonl")), (["a!", "b!", "c!", "d!"], [], ""))

    def test_ctrl_c_leaves_a_batch_that_resumes(self):
        self.write("wait-b", "")
        self.write("in.jsonl", [{"word": word} for word in "abc"])
        process = self.start("run", "flow.yaml", "-i", "in.jsonl", "-o", "out.jsonl", "--db", "runs.db", "--threads", "2")
        eventually(lambda: len(self.read("ran").splitlines()) == 6 and self.query("SELECT count(*) FROM spans") == [(5,)])
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(60), 130)
        self.assertIn(b"--resume goes on from there", process.stderr.read())
        self.assertEqual((self.read("out.jsonl"), self.query("SELECT status FROM runs")), ("", [("cancelled",)]))
        (self.folder / "wait-b").unlink()
        self.ran()
        self.assertEqual((self.resume("abc"), self.ran()), (["a!", "b!", "c!"], ["second b"]))

    def test_after_kills_at_random_moments_the_output_is_that_of_a_clean_run(self):
        self.flow("inputs: {n: int}\nwhere: n % 7 != 0\nnodes: {q: {expr: 1000 / (n % 1000)}}")
        clean = self.run_flow([{"n": n} for n in range(30_000)], status=1)
        moments = random.Random(5)
        for _ in range(8):
            process = self.start("run", "flow.yaml", "-i", "in.jsonl", "-o", "out.jsonl", *RESUME)
            time.sleep(moments.uniform(0, 0.3))
            process.kill()
            process.wait()
            self.assertTrue(parse_lines(self.read("out.jsonl")) in ([], clean))
        self.assertTrue(self.run_flow("in.jsonl", *RESUME, status=1) == clean)
        self.assertEqual(self.query("PRAGMA integrity_check"), [("ok",)])

    def test_a_changed_workflow_or_param_is_refused_by_name(self):
        self.resume("a")
        for old, new, flags, message in [
            ("", "", ["--param", "suffix=?"], 'the param "suffix" has changed its value from "!" to "?"'),
            ("first + suffix", "suffix + first", [], "has changed its outputs"),
            ("sleep 600", "sleep 60", [], "the node second has changed its exec"),
            ("second:", "third:", [], "the node second is gone; the node third is new"),
            ("word: string", "word: any", [], 'the input "word" has changed its type from string to any'),
            ("params:", "name: other\n    params:", [], 'changed its name from "flow" to "other"'),
        ]:
            with self.subTest(message):
                self.flow(FLOW.replace(old, new))
                self.run_flow("in.jsonl", *RESUME, *flags, status=2)
                self.assertIn(message, self.errors)
        self.ran()
        self.flow(FLOW.replace("first + suffix", "first+suffix").replace("second:", "second:  # slow\n        timeout: 1h"))
        self.assertEqual((self.resume("a"), self.ran()), (["a!"], []))

    def test_without_resume_everything_runs_and_replaces_what_was_saved(self):
        self.resume("ab")
        self.ran()
        self.run_flow([{"word": "a"}], "--db", "runs.db")
        self.assertEqual(self.ran(), ["first a", "second a"])
        self.resume("ab")
        self.assertEqual(self.ran(), ["first b", "second b"])

    def test_a_row_under_another_header_is_another_record_and_the_output_can_change_its_format(self):
        self.flow("inputs: {a: int, b: int}\nnodes: {d: {expr: a - b}}")
        self.assertEqual(self.run_flow(self.write("in.csv", "a,b\n3,1\n"), *RESUME), [{"d": 2}])
        self.assertEqual(self.run_flow(self.write("in.csv", "b,a\n3,1\n"), *RESUME), [{"d": -2}])
        self.run_flow(self.write("in.csv", b"b,a\r\n3,1"), "--output", "out.csv", *RESUME)
        self.assertEqual(self.read("out.csv"), "d\n-2\n")
        self.assertIn("1 from an earlier run", self.errors)


unittest.main()
