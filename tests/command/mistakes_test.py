"""A mistake is reported with its place and its cure, before any record runs."""
import unittest

from command import CommandTest

HEAD = "inputs: {total: int, vip: bool, xs: list}\nnodes:\n  route:\n"

# What follows HEAD, whose next line is 4; and the message after "flow.yaml:".
IN_A_NODE = [
    ("expr: 1 + totl", '4:15: unknown name "totl" in node "route"; did you mean "total"?'),
    ("expr: >\n      total +\n      totl", '6:7: unknown name "totl"'),
    ('expr: "\'é\\"\' + sise(xs)"', '4:20: unknown function "sise" in node "route"; did you mean "size"?'),
    ("expr: xs.sum(1)", '4:14: sum() takes 0 arguments, not 1'),
    ("expr: \"'a'.matches('(')\"", "4:24: the regular expression is malformed"),
    ("expr: vip\nwhere: route", '5:8: "route" is a node, and this "where" comes before all nodes'),
    ("expr: total +", "4:18: the expression ends where a value should follow"),
    ("expr:", "4:5: an expression is missing"),
    ("exp: 1", '4:5: unknown key "exp" in node "route"; did you mean "expr"?'),
    ("expr: 1\n    retri: 2", '5:5: unknown key "retri" in the expr node "route"; did you mean "retry"?'),
    ("expr: 1\n    expr: 2", '5:5: duplicate key "expr"'),
    ("expr: 1\n    call: f", '5:5: node "route" has both "expr" and "call"'),
    ("expr: 1\n    timeout: 30", '5:14: "timeout" must be a time with its unit'),
    ("expr: 1\n    timeout: 1h30", '5:14: "timeout" must be a time with its unit'),
    ("expr: 1\n    retry: -1", '5:12: "retry" must be a whole number'),
    ("expr: 1\n    after: [rout]", '5:13: unknown node "rout" in "after"; did you mean "route"?'),
    ("expr: 1\n    after: [vip]", '5:13: "after" takes nodes, and "vip" is an input'),
    ("expr: b\n  b: {expr: c}\n  c: {expr: 1, after: [route]}", "3:3: these nodes wait for each other in a cycle: route -> c -> b -> route"),
    ("map: {x: xs}\n    yield: route", "3:3: these nodes wait for each other in a cycle: route -> route"),
    ("map: {total: xs}\n    yield: 1", '4:11: "total" is already the name of an input'),
    ("map: {x: xs}\n    yield: x\n  x: {expr: 1}", '4:11: "x" is already the name of a node'),
    ("map: {x: xs}", '4:5: the map node "route" needs "yield"'),
    ("map: {x: xs}\n    nodes: {inner: {expr: x}}\n    yield: inner\n  out: {expr: inner}", '7:15: unknown name "inner" in node "out"'),
    ("while: true\n    carry: {count: 0}\n    next: {cont: 1}", '6:12: "cont" is not in "carry"; did you mean "count"?'),
    ("branch:\n      - yield: 1\n      - when: vip", '5:9: only the last arm'),
    ("exec: wc -l", "4:11: a command is a list"),
    ("exec: [sh, -c, 'echo ${HOME}']", '4:28: unknown name "HOME" in node "route"; write $${ for a plain ${'),
    ('worker: [cat, "${total}"]', "4:14: a worker serves many records"),
    ("workflow: flow.yaml", "4:15: a workflow includes itself: flow.yaml -> flow.yaml"),
    ("workflow: absent.yaml", "4:15: absent.yaml: cannot open it"),
    ("workflow: part.yaml", '4:15: part.yaml needs the input "size"'),
    ("workflow: part.yaml\n    with: {sise: 1}", '5:12: part.yaml has no input "sise"; did you mean "size"?'),
    # What YAML does to expressions.
    ("expr: !vip && true", "4:11: YAML reads a leading ! as a tag"),
    ("expr: ! vip", "4:11: YAML reads a leading ! as a tag"),
    ("expr: !vip", "4:11: YAML reads a leading ! as a tag"),
    ("expr: !(vip || vip)", "YAML reads a leading ! as a tag"),
    ("expr: !!str vip", "4:11: YAML reads a leading ! as a tag"),
    ("expr: vip ? 1 : 2", "YAML takes the colon of a ? b : c for a key's; put the expression in double quotes"),
    ("{expr: vip ? 1 : 2}", "YAML takes the colon of a ? b : c"),
    ("{expr: math.least(1, 2)}", "4:12: inside {...}, YAML has split this at a comma"),
    ("{expr: xs[0]}", "inside {...}, YAML takes an expression's brackets for its own"),
    ("exec: [echo, ${total}]", "YAML takes the braces of ${...} for its own"),
    ("expr: 'review'", """4:11: unknown name "review" in node "route"; YAML takes the quotes for its own, so for the string write "'review'\""""),
    ("expr: 'total'", '4:11: "total" in node "route" is a name, not a string'),
    ("expr: '00501'", """4:11: this is not a string; YAML takes the quotes for its own, so for the string write "'00501'\""""),
    ("expr: '1/2'", "4:11: this is not a string"),
    ("expr: 'needs review'", """for the string write "'needs review'\""""),
    ("expr: 'N/A'", """for the string write "'N/A'\""""),
    ("expr: total > 2020-12-25", "4:19: this is read as arithmetic"),
    ('expr: "00501"', "without its zeros"),
    (r'''expr: "'a'.matches(r'\ba')"''', "this string is not raw: inside double quotes, YAML takes a backslash"),
    (r'''expr: "'1'.matches(r'\d')"''', "write each one twice"),
    (r'''expr: "xs.join('\n')"''', "write each one twice"),
    ("expr: >\n      total > 1 // enough\n      && vip", "5:17: // starts a comment"),
    ("expr: total // 2", "to divide, write /"),
    ("expr: 'a' + 'b'", "must be in quotes as a whole"),
    ("expr: [1, 2].sum()", "must be in quotes as a whole"),
    ("expr: [1, 2]", "4:11: an expression belongs here, and YAML reads this as a list"),
    ("expr: {a: 1}", "4:11: an expression belongs here, and YAML reads this as a map"),
    ("expr: string(total) + ' #1'", 'YAML takes " #" for a comment'),
    ('expr: "total', "4:11: this quote is never closed"),
]

BOMB = "params:\n  a0: &a0 [x, x]\n" + "".join(f"  a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 60))

WHOLE_FILES = [
    ("", "1:1: the file is empty"),
    ("- a", "1:1: a workflow must be a map"),
    ("name: a", '1:1: a workflow needs "nodes"'),
    ("node: {}", '1:1: unknown key "node" in a workflow; did you mean "nodes"?'),
    ("nodes: {}\n---\nnodes: {}", "3:1: a workflow file has one YAML document"),
    ("nodes:\n\ta: {expr: 1}", "indented with spaces"),
    ("nodes: {}\ninputs: {x: integer}", '2:13: unknown type "integer"; choose from string, int'),
    ("nodes: {}\ninputs: {Order Date: date}", 'Give the data\'s own name as "column"'),
    ("nodes: {}\ninputs: {record: map}", '2:10: "record" is already the name of the whole record'),
    ("nodes: {}\ninputs: {x: {type: int, default: many}}", '2:34: the default of "x": expected an int'),
    ("nodes: {}\nparams: {zip: 00501}", "2:15: 00501 could be a number or a string"),
    ("nodes: {}\noutputs: {a: b}", '2:14: unknown name "b" in the outputs'),
    ("params: &a [*a]", "this alias is inside what it stands for"),
    (BOMB, "too large or too deep"),
    ("params: " + "[" * 100_000, "deep"),
    ("#" * 1_100_000, "at most 1 MiB"),
]


class Mistakes(CommandTest):
    def test_each_is_named(self):
        self.write("part.yaml", "inputs: {size: int}\nnodes: {}")
        for text, message in [(f"{HEAD}    {node}\n", message) for node, message in IN_A_NODE] + WHOLE_FILES:
            with self.subTest(text.removeprefix(HEAD)[:60]):
                self.write("flow.yaml", text.encode())
                self.cellflow("check", "flow.yaml", status=2)
                self.assertRegex(self.errors, r"^flow\.yaml:")
                self.assertIn(message, self.errors)

    def test_nothing_runs_and_nothing_is_written(self):
        self.flow("params: {limit: 1}\nnodes:\n  a: {exec: [touch, ran]}")
        self.write("in.jsonl", [{}])
        for flags, message in [
            (["--param", "limt=2"], 'did you mean "limit"?'),
            (["--param", "limit=high"], "expected a value like the int 1"),
            (["--param", "limit"], "NAME=VALUE"),
            (["--input", "absent.jsonl"], "absent.jsonl: cannot open it"),
            (["--input", "absent/*.jsonl"], "absent/*.jsonl"),
            (["--threads", "0"], "--threads"),
            (["--max-failures", "-1"], "--max-failures"),
            (["--trace", "all"], "--trace"),
        ]:
            with self.subTest(flags):
                self.cellflow("run", "flow.yaml", "--output", "out.jsonl", "--db", "runs.db", *flags, status=2)
                self.assertIn(message, self.errors)
        self.cellflow("run", "flow.yaml", "--resume", status=2)
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["flow.yaml", "in.jsonl"])

    def test_only_a_division_that_depends_on_the_datas_spelling_is_warned_of(self):
        for expression, warns in [("record.a / 2", True), ("xs.sum() / size(xs)", True), ("total / 2", False), ("record.a / 2.0", False),
                                  ("double(record.a) / total", False), ("lists.range(3).map(i, i / 2)", False)]:
            with self.subTest(expression):
                self.flow(f"{HEAD}    expr: {expression}")
                self.assertEqual(self.cellflow("check", "flow.yaml"), "flow.yaml: ok\n")
                self.assertEqual(": warning: this /" in self.errors, warns)


unittest.main()
