"""The memory of a workflow file: its rules, which version a node sees, and mistakes."""
import unittest

from command import CommandTest


class Memory(CommandTest):
    def values(self, records, *flags, status=0):
        return [list(row.values()) for row in self.run_flow(records, *flags, status=status)]

    def test_a_node_sees_the_last_update_above_it_whatever_the_order_of_the_edges(self):
        self.flow(
            """
            inputs: {n: int}
            memory: {workflow.total: {default: 0}, episodic.seen: {default: []}}
            nodes:
              before: {expr: memory.workflow.total + late * 0}
              add: {update: {workflow.total: memory.workflow.total + n}, append: {episodic.seen: n}}
              between: {expr: memory.workflow.total}
              double: {update: {workflow.total: memory.workflow.total * 2}}
              late: {expr: n}
            outputs: {before: before, between: between, last: memory.workflow.total, layer: memory.episodic}
            """
        )
        self.assertEqual(self.values([{"n": 3}, {"n": 4}]), [[0, 3, 6, {"seen": [3]}], [0, 4, 8, {"seen": [4]}]])

    def test_loops_and_branches_carry_it(self):
        self.flow(
            """
            inputs: {xs: list}
            memory: {workflow.total: {default: 0}}
            nodes:
              each:
                for: {x: xs}
                nodes:
                  chosen:
                    branch:
                      - when: x > 0
                        nodes: {add: {update: {workflow.total: memory.workflow.total + x}}}
                        yield: true
                yield: memory.workflow.total
              shares: {map: {x: xs}, yield: x * 100 / memory.workflow.total}
            outputs: {running: each, shares: shares}
            """
        )
        self.assertEqual(self.values([{"xs": [1, -5, 3]}]), [[[1, 1, 4], [25, -125, 75]]])

    def test_a_rule_rejects_by_default_and_the_session_keeps_none_of_that_record(self):
        self.flow(
            """
            inputs: {n: int}
            session: "'only'"
            memory:
              episodic.seen: {default: []}
              workflow.peak: {default: 0, rules: [never_decreases]}
            nodes:
              note: {append: {episodic.seen: n}}
              raise: {update: {workflow.peak: n}}
            outputs: {seen: memory.episodic.seen}
            """
        )
        self.assertEqual(self.values([{"n": 2}, {"n": 1}, {"n": 3}], status=1), [[[2]], [[2, 3]]])
        self.assertIn("the rule never_decreases rejects workflow.peak going from 2 to 1", self.rejects("error")[0])

    def test_a_value_of_another_type_or_a_bad_session_fails_its_record(self):
        self.flow(
            """
            inputs: {who: any, n: any}
            session: who
            memory: {workflow.count: {default: 0}}
            nodes: {set: {update: {workflow.count: n}}}
            outputs: {count: memory.workflow.count}
            """
        )
        self.assertEqual(
            self.values([{"who": 7, "n": "x"}, {"who": "", "n": 1}, {"who": "7", "n": 2}], status=1), [[2]]
        )
        self.assertEqual([error.split(":")[0] for error in self.rejects("error")][1], "session")
        self.assertIn("workflow.count", self.rejects("error")[0])
        self.assertIn('cannot go from the int 0 to the string "x"', self.rejects("error")[0])

    def test_mistakes_are_named_before_anything_runs(self):
        memory = "memory: {workflow.count: {default: 0}, core.name: {default: x}, episodic.log: {default: []}}\n"
        for text, message in [
            (memory + "nodes: {a: {update: {workflow.cuont: 1}}}", 'did you mean "workflow.count"'),
            (memory + "nodes: {a: {expr: memory.workflow.cuont}}", 'did you mean "workflow.count"'),
            (memory + "nodes: {a: {append: {workflow.count: 1}}}", "list"),
            (memory + "nodes: {a: {update: {core.name: \"'y'\"}}}", "core"),
            (memory + "nodes: {a: {map: {x: '[1]'}, nodes: {b: {update: {workflow.count: x}}}, yield: x}}", "map"),
            ("nodes: {a: {update: {workflow.count: 1}}}", "memory"),
            ("memory: {wrokflow.count: {default: 0}}\nnodes: {a: {expr: 1}}", "The layers are"),
            ("memory: {workflow.a: {default: 0, rules: [lacth]}}\nnodes: {a: {expr: 1}}", 'did you mean "latch"'),
            ("memory: {workflow.a: {default: 0, rules: [latch]}}\nnodes: {a: {expr: 1}}", "true or false"),
            (
                "memory: {workflow.a: {default: x, rules: [{never_decreases: [a, b]}]}}\nnodes: {a: {expr: 1}}",
                "break its rules",
            ),
            ("nodes: {a: {pause: 1, retry: 2}}", "retry"),
            ("nodes: {a: {pause: Approve this order}}", "\"'Approve this order'\""),
            ("nodes: {a: {sleep: soon}}", "soon"),
        ]:
            with self.subTest(text):
                self.flow(text)
                self.cellflow("check", "flow.yaml", status=2)
                self.assertRegex(self.errors, r"flow\.yaml:\d+:\d+: ")
                self.assertIn(message, self.errors)

    def test_a_test_mocks_a_pause_and_skips_a_sleep(self):
        self.flow(
            """
            nodes:
              wait: {sleep: 3d}
              approval: {pause: "'ok?'", after: [wait]}
            tests:
              - {name: mocked, input: {}, mocks: {approval: true}, expect: {approval: true}}
              - {name: forgotten, input: {}, expect: {approval: true}}
            """
        )
        report = self.cellflow("test", "flow.yaml", status=1)
        self.assertIn("1 passed, 1 failed", report)
        self.assertRegex(report, "approval.*mock")


unittest.main()
