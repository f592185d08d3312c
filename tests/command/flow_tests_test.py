"""cellflow test."""
import unittest

from command import CommandTest

FLOW = """
inputs: {words: list}
params: {mark: "!"}
secrets: {token: A_VARIABLE_THAT_IS_NOT_SET}
where: size(words) > 0
nodes:
  loud:
    map: {word: words}
    nodes:
      said: {exec: [sh, -c, 'echo >> ran; echo "$0"', "${word}"], env: {T: "${token}"},
             retry: 3, backoff: 1h, fallback: "'?'"}
    yield: said + mark
  share: {expr: 10 / (size(words) - 3)}
tests:
"""


class FlowTests(CommandTest):
    def report(self, *tests, status, flags=(), flow=FLOW):
        self.flow(flow + "".join(f"  - {test}\n" for test in tests))
        return self.cellflow("test", "flow.yaml", *flags, status=status)

    def test_results_are_computed_and_can_be_expected(self):
        self.flow(
            """
            inputs: {n: int}
            outputs: {n: n}
            results:
              parts: {where: n < 5, outputs: {part: 6 / n}}
              all: {totals: {sum: sum(n)}}
            tests:
              - {input: {n: 2}, results: {parts: {part: 3}, all: {sum: 2}}}
              - {input: {n: 0}, error: division by zero}
              - {input: {n: 7}, expect: {n: 7}, results: {parts: null, all: {sum: 8}}}
            """
        )
        shown = self.cellflow("test", "flow.yaml", status=1)
        self.assertTrue(shown.endswith('  the result "all": sum: expected 8, got 7\n2 passed, 1 failed\n'), shown)
        self.flow(self.read("flow.yaml").replace("parts: null", "pars: null"))
        self.cellflow("test", "flow.yaml", status=2)
        self.assertIn('there is no result "pars"; did you mean "parts"?', self.errors)

    def test_tests_that_pass(self):
        report = self.report(
            "{name: by name, input: {words: [a]}, params: {mark: .}, mocks: {said: x}, "
            "expect: {loud: [x.], share: -5.0}}",
            "{name: by path, input: {words: [a]}, mocks: {loud.said: {$error: refused}}, expect: {loud: ['?!']}}",
            "{name: a whole loop, input: {words: [a, b, c]}, mocks: {loud: []}, error: division by zero}",
            "{name: dropped, input: {words: []}, expect: null}",
            "{name: unread, input: {}, error: is missing}",
            status=0,
        )
        self.assertTrue(report.endswith("flow.yaml: ok: unread\n5 passed, 0 failed\n"), report)
        self.assertEqual(self.read("ran"), "")

    def test_each_difference_is_shown(self):
        report = self.report(
            "{name: values, input: {words: [a, b]}, mocks: {said: x}, expect: {loud: [x!, y!], share: 1, shar: 2}}",
            "{name: no error, input: {words: []}, error: zero}",
            "{name: an error, input: {words: [a, b, c]}, mocks: {said: x}, expect: {}}",
            "{name: no row, input: {words: []}, expect: {}}",
            status=1,
        )
        for part in [
            'flow.yaml:14:5: FAILED: values\n  loud[1]: expected "y!", got "x!"\n  share: expected 1, got -10\n'
            '  there is no output "shar"',
            'expected an error with "zero", got []',
            "the record failed: flow.share: division by zero",
            "expected 1 row, got none",
            "0 passed, 4 failed",
        ]:
            self.assertIn(part, report)

    def test_a_call_without_a_mock_is_not_made_and_no_fallback_hides_that(self):
        test = "{input: {words: [a]}, expect: {loud: ['a!']}}"
        self.assertIn("the node loud.said would make a call", self.report(test.replace("a!", "?!"), status=1))
        self.assertEqual(self.read("ran"), "")
        self.report(test, status=0, flags=["--live"], flow=FLOW.replace("A_VARIABLE_THAT_IS_NOT_SET", "PATH"))
        self.assertEqual(self.read("ran"), "\n")

    def test_several_rows(self):
        flow = "each: {n: record.ns}\ntests:\n"
        self.assertIn(
            "row 2, n: expected 3, got 2",
            self.report("{input: {ns: [1, 2]}, expect: [{n: 1}, {n: 3}]}", status=1, flow=flow),
        )

    def test_mistakes(self):
        for test, message in [
            ("{input: {}}", 'either "expect" or "error"'),
            ("{mocks: {shar: 1}, expect: {}}", 'there is no node "shar" to mock; did you mean "share"?'),
            ("{params: {marc: 1}, expect: {}}", 'unknown param "marc"'),
        ]:
            self.report(test, status=2)
            self.assertIn(message, self.errors)
        self.report(status=2)
        self.assertIn("there is no test to run", self.errors)

    def test_tests_are_no_part_of_what_a_resume_compares(self):
        self.flow("outputs: {n: record.n}")
        self.run_flow([{"n": 1}], "--db", "runs.db")
        self.flow("outputs: {n: record.n}\ntests: [{input: {n: 1}, expect: {n: 1}}]")
        self.assertEqual(self.run_flow([{"n": 1}], "--db", "runs.db", "--resume"), [{"n": 1}])


unittest.main()
