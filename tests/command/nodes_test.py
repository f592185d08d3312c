"""Every kind of node, at 1, 2 and 8 threads."""
import json
import unittest

from command import CommandTest


class Nodes(CommandTest):
    def outputs(self, records=({},), *flags, status=0):
        results = [(self.run_flow(list(records), "--threads", threads, *flags, status=status), self.read("bad.jsonl")) for threads in "128"]
        self.assertEqual(results, [results[0]] * 3)
        return [list(row.values()) for row in results[0][0]]

    def test_a_map_broadcasts_and_zips(self):
        self.flow("""
            inputs: {xs: list, ys: list}
            params: {factor: 10}
            nodes:
              scaled: {map: {x: xs}, yield: x * factor}
              sums: {map: {x: xs, y: ys}, yield: x + y}
            """)
        records = [{"xs": [1, 2, 3], "ys": [10, 20, 30]}, {"xs": [1, 2, 3], "ys": [1, 2]}, {"xs": [1], "ys": ["a"]}]
        self.assertEqual(self.outputs(records, status=1), [[[10, 20, 30], [11, 22, 33]]])
        self.assertEqual(self.rejects("node", "context", "error"), [
            ("flow.sums", "[1]", 'the zipped lists differ in length: "xs" has 3, "ys" has 2'),
            ("flow.sums", "[2].[0]", 'yield: cannot add the int 1 and the string "a"')])

    def test_nested_maps_keep_their_shape_also_when_empty(self):
        self.flow("""
            nodes:
              total: {expr: doubled.flatten().sum()}
              doubled:
                map: {row: record.rows}
                nodes:
                  inner: {map: {x: row}, yield: x * 2}
                yield: inner
            """)
        self.assertEqual(self.outputs([{"rows": [[1, 2], [], [3]]}, {"rows": []}]), [[12, [[2, 4], [], [6]]], [0, []]])

    def test_three_levels_see_every_outer_variable(self):
        self.flow("""
            nodes:
              first:
                map: {a: "[1, 2]"}
                nodes:
                  second:
                    map: {b: "[3, 4]"}
                    nodes:
                      third: {map: {c: "[5, 6]"}, yield: 100 * a + 10 * b + c}
                    yield: third
                yield: second
            """)
        self.assertEqual(self.outputs(), [[[[[135, 136], [145, 146]], [[235, 236], [245, 246]]]]])

    def test_for_and_while_carry_values(self):
        self.flow("""
            nodes:
              running:
                for: {x: "[1, 2, 3, 4, 5]"}
                carry: {total: 0}
                nodes:
                  sum: {expr: total + x}
                next: {total: sum}
                yield: sum
              before: {for: {x: "[1, 2]"}, carry: {total: 0}, next: {total: total + x}, yield: total}
              last: {for: {x: "[1, 2]"}, carry: {total: 0, kept: 7}, next: {total: total + x}}
              halved:
                map: {start: "[10, 20, 30]"}
                nodes:
                  halving: {while: n >= 5, carry: {n: start}, next: {n: n / 2}}
                yield: halving.n
              fibonacci:
                while: b < 21
                carry: {a: 0, b: 1, steps: 0}
                next: {a: b, b: a + b, steps: steps + 1}
              never: {while: false, carry: {n: 4}, next: {n: 1 / 0}}
            """)
        self.assertEqual(self.outputs(), [[[1, 3, 6, 10, 15], [0, 1], {"total": 3, "kept": 7}, [2, 2, 3], {"a": 13, "b": 21, "steps": 7}, {"n": 4}]])
        self.assertNotIn("warning", self.errors)

    def test_a_loop_at_its_cap_fails_by_name_and_a_long_one_finishes(self):
        self.flow("nodes:\n  capped: {while: true, max_iterations: 5}")
        self.outputs(status=1)
        self.assertIn("flow.capped at [0]: the condition still holds after 5 iterations", self.errors)
        self.flow("nodes:\n  count: {while: n < 1000000, carry: {n: 0}, next: {n: n + 1}, max_iterations: 1000000}")
        self.assertEqual(self.run_flow([{}]), [{"count": {"n": 1_000_000}}])
        self.flow("nodes:\n  n0: {expr: record.x}\n" + "".join(f"  n{i}: {{expr: n{i - 1} + 1}}\n" for i in range(4999, 0, -1)) + "outputs: {y: n4999}")
        self.assertEqual(self.run_flow([{"x": 1}]), [{"y": 5000}])

    def test_a_branch_takes_its_first_true_arm_and_what_follows_runs_once(self):
        self.flow("""
            nodes:
              each:
                map: {x: lists.range(7)}
                nodes:
                  pick:
                    branch:
                      - when: x == 6
                        nodes:
                          label: {expr: "'six'"}
                        yield: label
                      - when: x >= 5
                        nodes:
                          label: {expr: "'five'"}
                        yield: label
                  join: {expr: "[x, pick]"}
                yield: join[1]
            """)
        self.assertEqual(self.outputs([{}], "--db", "runs.db"), [[[None] * 5 + ["five", "six"]]])
        self.assertEqual(self.query("SELECT node, parent, count(*), max(context) FROM spans WHERE run_id = 1 GROUP BY 1"), [
            ("flow.each", "flow", 1, "[0]"), ("flow.each.join", "flow.each", 7, "[0].[6]"), ("flow.each.pick", "flow.each", 7, "[0].[6]"),
            ("flow.each.pick.label", "flow.each.pick", 1, "[0].[6]"), ("flow.each.pick.label#2", "flow.each.pick", 1, "[0].[5]")])
        self.assertEqual(self.query("""SELECT DISTINCT up.node FROM spans own JOIN spans up ON up.span_id = own.parent_span_id
                                       AND up.run_id = own.run_id WHERE own.node = 'flow.each.join'"""), [("flow.each",)])
        self.assertIn(("flow.each.pick", "branch"), self.query("SELECT node, kind FROM plan_nodes"))

    def test_a_failed_order_is_neither_approved_nor_reviewed(self):
        self.flow("""
            name: orders
            inputs: {lines: list}
            nodes:
              priced:
                map: {line: lines}
                nodes:
                  net: {expr: "line == 7 ? 1 / 0 : line * 10"}
                yield: net
              total: {expr: priced.sum()}
              route:
                branch:
                  - {when: total >= 100, yield: "'review'"}
                  - {yield: "'approve'"}
            outputs: {total: total, route: route}
            """)
        orders = [{"lines": lines} for lines in ([1, 2], [5, 6], [9, 7, 8], [], [3])]
        self.assertEqual(self.outputs(orders, status=1), [[30, "approve"], [110, "review"], [0, "approve"], [30, "approve"]])
        self.assertIn("in.jsonl:3: orders.priced.net at [2].[1]: division by zero\norders: 5 records, 4 ok, 1 failed", self.errors)

    def test_collect_retry_timeout_and_fallback(self):
        self.flow("""
            nodes:
              shares: {map: {x: "[2, 0]"}, on_error: collect, yield: 10 / x}
              own: {expr: record.missing, retry: 2, backoff: 1ms, fallback: size(shares)}
              list: {map: {x: record.missing}, yield: x, fallback: null}
              slow: {while: true, max_iterations: 999999999999, timeout: 20ms, fallback: "'gave up'"}
            """)
        self.assertEqual(self.outputs([{}], "--db", "runs.db"), [[[{"value": 5}, {"error": "flow.shares: yield: division by zero"}], 2, None, "gave up"]])
        self.assertEqual(self.query("SELECT group_concat(status) FROM (SELECT * FROM spans WHERE run_id = 1 AND node = 'flow.own' ORDER BY attempt)"), [("failed,failed,failed,ok",)])
        self.flow("nodes:\n  a: {expr: record.missing}\n  b: {expr: a, fallback: 0}")
        self.assertEqual(self.outputs(status=1), [])

    def test_sums_of_doubles_have_the_same_bits_at_any_thread_count(self):
        self.flow("nodes:\n  parts: {map: {x: lists.range(50000)}, yield: 1.0 / (x + 1)}\noutputs: {total: parts.sum()}")
        total = 0.0
        for index in range(50000):
            total += 1.0 / (index + 1)
        self.assertEqual(self.outputs(), [[total]])

    def test_where_params_and_an_included_file(self):
        (self.folder / "parts").mkdir()
        self.write("parts/scale.yaml", """
            inputs: {x: double, by: {type: int, default: 2, column: Elsewhere}}
            where: x > 1
            nodes:
              scaled: {expr: x * by}
            """)
        self.flow("""
            inputs: {x: int}
            params: {by: 3, label: a, rate: 0.5, names: [a]}
            where: x != 0
            nodes:
              twice: {workflow: parts/scale.yaml, with: {x: x}}
              more: {workflow: parts/scale.yaml, with: {x: x, by: by}}
            outputs: {twice: twice, more: more, rest: "[label, rate, names]"}
            """)
        flags = ["--param", "by=5", "--param", "label=007", "--param", "rate=2", "--param", 'names=["b"]']
        rows = self.outputs([{"x": 0}, {"x": 1}, {"x": 2}], *flags)
        self.assertEqual(json.dumps(rows), '[[null, null, ["007", 2.0, ["b"]]], [{"scaled": 4.0}, {"scaled": 10.0}, ["007", 2.0, ["b"]]]]')
        self.assertIn("3 records, 2 ok, 1 dropped, 0 failed", self.errors)

    def test_tags_come_from_map_literals_and_never_from_data(self):
        self.flow("""
            nodes:
              made: {expr: "{'$tags': ['t' + string(record.n)], 'n': record.n}"}
              passed: {expr: record.data}
            """)
        rows = self.run_flow([{"n": n, "data": {"$tags": "data"}} for n in range(1200)], "--db", "runs.db")
        self.assertEqual(rows[7], {"made": {"n": 7}, "passed": {"$tags": "data"}})
        tags = json.loads(self.query("SELECT tags FROM runs")[0][0])
        self.assertTrue(1000 < len(tags) < 1010 and "t0" in tags and "$more" in tags and "data" not in tags)

    def test_json_anchors_and_other_encodings_of_the_file(self):
        text = 'name: é\r\nnodes:\r\n  a: &one {expr: "\'é\'"}\r\n  b: {<<: *one, retry: 1}\r\n'
        for content in [text.encode("utf-8-sig"), text.encode("utf-16"), text.encode("cp1252"), b'{"nodes": {"a": {"expr": "\'\\u00e9\'"}, "b": {"expr": "a"}}}']:
            self.write("flow.yaml", content)
            self.assertEqual(self.cellflow("run", "flow.yaml"), '{"a":"é","b":"é"}\n')
            self.assertEqual(self.errors, "")


unittest.main()
