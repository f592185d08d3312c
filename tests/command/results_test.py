"""keep, each, results and totals."""
import json
import math
import os
import signal
import unittest

import totals_job
from command import CommandTest, eventually, lines_of, parse_lines
from tiles_test import cutting


class Rows(CommandTest):
    def test_kept_columns_come_first_and_unchanged_and_an_output_replaces_one(self):
        self.write("in.csv", 'id,Unit price,n\n007,"1,50",2\n')
        self.flow("inputs: {n: int}\nkeep: all\noutputs: {n: n + 1}")
        self.assertEqual(self.cellflow("run", "flow.yaml", "-i", "in.csv"), '{"id":"007","Unit price":"1,50","n":3}\n')
        self.assertEqual(
            self.cellflow("run", "flow.yaml", "-i", "in.csv", "--output-format", "csv"),
            'id,Unit price,n\n007,"1,50",3\n',
        )
        self.flow("keep: [Unit price, id]\nnodes: {one: {expr: 1}}")
        self.assertEqual(
            self.cellflow("run", "flow.yaml", "-i", "in.csv"), '{"Unit price":"1,50","id":"007","one":1}\n'
        )
        self.flow("keep: [idd]")
        self.cellflow("run", "flow.yaml", "-i", "in.csv", status=2)
        self.assertIn('there is no column "idd" to keep; did you mean "id"?', self.errors)

    def test_keep_all_has_the_columns_of_all_files(self):
        self.flow("keep: all")
        self.write("a.csv", "a,b\n1,2\n")
        self.write("b.jsonl", [{"c": [3], "a": 4}, {"d": None}])
        self.assertEqual(
            self.cellflow("run", "flow.yaml", "-i", "a.csv", "-i", "b.jsonl", "--output-format", "csv"),
            "a,b,c,d\n1,2,,\n4,,[3],\n,,,\n",
        )

    def test_columns_that_are_likely_to_be_mistakes_get_a_note(self):
        self.flow("keep: [name]")
        self.assertEqual(self.run_flow([{"Name": "x"}]), [{"name": None}])
        self.assertIn('none of its first records has the key "name" to keep; did you mean "Name"?', self.errors)
        self.flow("keep: all")
        (self.folder / "in").mkdir()
        for name, text in [("a", "ID\n1\n"), ("b", "id\n2\n"), ("c", "")]:
            self.write(f"in/{name}.csv", text)
        self.cellflow("run", "flow.yaml", "-i", "in", "-o", "in/out.csv")
        self.assertIn('in/b.csv: note: its column "id" is kept apart from "ID" of in/a.csv', self.errors)
        self.assertIn("in/c.csv is empty", self.errors)
        self.assertIn("in/out.csv is in in, so a later run over that folder will read it", self.errors)
        self.cellflow("run", "flow.yaml", "-i", "in", "-o", "out.csv")
        self.assertNotIn("a later run", self.errors)

    def test_a_negative_duration_is_written_alike_after_a_resume(self):
        self.flow("outputs: {d: duration(record.d)}")
        for _ in range(2):
            self.run_flow([{"d": "-5s"}], "-o", "out.csv", "--db", "runs.db", "--resume")
            self.assertEqual(self.read("out.csv"), "d\n'-5s\n")

    def test_what_could_only_go_wrong_is_refused_at_once(self):
        for flow, message in [
            ("outputs: {a: 'record.?b in [1]'}", "an optional equals only another optional"),
            ("outputs: {a: \"timestamp(record.t).strftime('%d %Q')\"}", 'no code at "%Q"'),
            ("results: {r: {totals: {a: avg(record.x)}}}", 'unknown function "avg"; the totals are'),
        ]:
            self.flow(flow)
            self.cellflow("check", "flow.yaml", status=2)
            self.assertIn(message, self.errors)

    def test_a_key_that_comes_too_late_for_the_header_fails_its_record(self):
        self.flow("keep: all")
        self.run_flow([{"a": "x" * 1000}] * 1100 + [{"a": "y", "late": 1}, {"a": "z"}], "-o", "out.csv", status=1)
        self.assertTrue(self.read("out.csv").endswith("x\nz\n"))
        self.assertIn('"late" is not among the columns', self.rejects("error")[0])

    def test_each_gives_a_row_for_each_item_and_a_failure_takes_all_of_them(self):
        self.flow(
            """
            inputs: {legs: any, stops: any}
            each: {leg: legs, stop: stops}
            keep: [id]
            outputs: {speed: 60 / leg, stop: stop}
            """
        )
        lists = [
            ([1, 2], ["a", "b"]),
            ([], []),
            (None, None),
            ([3, 0], ["c", "d"]),
            ([4], []),
            (5, []),
            ([6] * 700, ["e"] * 700),
        ]
        self.run_flow(
            [{"id": i, "legs": legs, "stops": stops} for i, (legs, stops) in enumerate(lists)],
            "-o",
            "out.json",
            status=1,
        )
        self.assertEqual(
            [tuple(row.values()) for row in json.loads(self.read("out.json"))],
            [(0, 60, "a"), (0, 30, "b")] + [(6, 10, "e")] * 700,
        )
        self.assertEqual(
            self.rejects("error"),
            [
                "outputs.speed: division by zero",
                "each: the lists have different sizes, 1 and 0",
                "each.leg needs a list, not the int 5",
            ],
        )

    def test_times_and_optionals_are_written_as_text_and_as_what_they_hold(self):
        self.flow(
            """
            nodes:
              at: {expr: timestamp(record.at)}
              said: {exec: [echo, "${at}", "${record.?at}"]}
            outputs: {at: at, wait: timestamp(0) - at, some: "record.?at", none: "record.?x", list: "[at]", said: said}
            """
        )
        self.run_flow([{"at": 90}], "-o", "out.csv")
        self.assertEqual(
            self.read("out.csv").splitlines()[1],
            '1970-01-01T00:01:30Z,\'-90s,90,,"[""1970-01-01T00:01:30Z""]",1970-01-01T00:01:30Z 90',
        )

    def test_an_optional_field_inside_braces_needs_quotes_and_the_message_says_so(self):
        self.flow("outputs: {a: record.?a.orValue(0), b: 1}")
        self.cellflow("check", "flow.yaml", status=2)
        self.assertIn("YAML takes the ? of a.?b for its own", self.errors)

    def test_a_comparison_that_is_never_true_is_refused(self):
        for expression in ["record.?a == 1", "timestamp(0) != '1970-01-01'"]:
            self.flow(f'outputs: {{a: "{expression}"}}')
            self.cellflow("check", "flow.yaml", status=2)
            self.assertIn("equals only another", self.errors)


class Results(CommandTest):
    def setUp(self):
        super().setUp()
        self.flow(
            """
            inputs: {n: int}
            where: n != 4
            nodes: {double: {expr: n * 2}}
            results:
              big: {where: n > 1, outputs: {tenth: 10 / (n - 3)}}
              all: {totals: {rows: count(), sum: sum(double)}}
            """
        )
        self.records = [{"n": n} for n in range(1, 6)]

    def test_a_failed_record_counts_nowhere_and_a_result_that_is_not_named_is_not_computed(self):
        self.assertEqual(
            self.run_flow(self.records, "--result", "big=big.csv", "--result", "all=all.json", status=1),
            [{"double": 2}, {"double": 4}, {"double": 10}],
        )
        self.assertEqual(
            (self.read("big.csv"), json.loads(self.read("all.json"))), ("tenth\n-10\n5\n", [{"rows": 3, "sum": 16}])
        )
        self.assertEqual(self.rejects("error"), ["results.big.outputs.tenth: division by zero"])
        self.assertEqual(self.run_flow(self.records, "--result", "all=-"), [{"rows": 4, "sum": 22}])

    def test_no_file_appears_unless_all_are_complete(self):
        self.write("out.csv", "old")
        self.run_flow(
            self.records[:2], "-o", "out.csv", "--result", "big=big.csv", "--result", "all=/dev/full", status=3
        )
        self.assertEqual(
            (self.read("out.csv"), sorted(os.listdir(self.folder))), ("old", ["flow.yaml", "in.jsonl", "out.csv"])
        )

    def test_wrong_flags(self):
        for flags, message in [
            (["--result", "bigg=x"], 'did you mean "big"?'),
            (["--result", "big"], "takes NAME=FILE"),
            (["--result", "big=x", "--result", "big=y"], "twice"),
            (["--result", "big=x", "-o", "x"], "are the same file"),
            (["--result", "big=-", "--result", "all=-"], "only one output can go to standard output"),
        ]:
            self.run_flow(self.records, *flags, status=2)
            self.assertIn(message, self.errors)

    def test_a_resume_with_other_results_or_formats_repeats_no_call(self):
        self.flow(
            """
            nodes: {said: {exec: [sh, -c, 'echo $0 >> ran; echo $0', "${record.n}"]}}
            results: {all: {totals: {last: last(said)}}, rows: {outputs: {said: said}}}
            """
        )
        self.run_flow(self.records, "--db", "runs.db")
        for flags, text in [(["all=r.csv"], "last\n5\n"), (["rows=r.csv"], "said\n1\n2\n3\n4\n5\n")]:
            for is_same in [False, True]:
                self.assertEqual(
                    len(
                        self.run_flow(
                            self.records, "--db", "runs.db", "--resume", "--summary", "s.json", "--result", *flags
                        )
                    ),
                    5,
                )
                self.assertEqual(
                    (self.read("r.csv"), json.loads(self.read("s.json"))["resumed"]), (text, 5 if is_same else 0)
                )
        self.assertEqual(len(self.read("ran").split()), 5)

    def test_mistakes(self):
        for result, message in [
            ("{where: n > 1}", 'needs "outputs", "keep" or "totals"'),
            ("{outputs: {n: n}, limit: 1}", '"limit" is only for a result with "totals"'),
            ("{outputs: {n: n}, totals: {c: count()}}", 'has no "outputs"'),
            ("{totals: {c: n + count()}}", '"n" belongs to one record'),
            ("{totals: {c: sum()}}", "sum() takes one value"),
            ("{totals: {c: sum(m)}}", 'unknown name "m"'),
            ("{totals: {c: count()}, order_by: [-d]}", '"d" is none'),
            ("{totals: {n: count()}, group_by: [n]}", "already the name of a key"),
            ("{each: {n: '[1]'}, outputs: {n: n}}", "cannot shadow"),
            ("{keep: id}", "keep takes all, or a list"),
        ]:
            with self.subTest(result):
                self.flow(f"inputs: {{n: int}}\nresults: {{r: {result}}}")
                self.cellflow("check", "flow.yaml", status=2)
                self.assertRegex(self.errors, r"^flow.yaml:2:")
                self.assertIn(message, self.errors)


class Totals(CommandTest):
    def totals(self, result, values, status=0):
        self.flow(f"inputs: {{x: any}}\nparams: {{unit: 10}}\nresults: {{r: {result}}}")
        return [
            list(row.values())
            for row in self.run_flow([{"x": value} for value in values], "--result", "r=-", status=status)
        ]

    def test_each_total_passes_over_nulls(self):
        result = (
            "{totals: {a: count(), b: count(x), c: sum(x), d: mean(x), e: min(x), f: max(x), "
            "g: count_distinct(x), h: first(x), i: last(x)}}"
        )
        self.assertEqual(json.dumps(self.totals(result, [None, 3, 1, 3, 5, None])), "[[6, 4, 12, 3.0, 1, 5, 3, 3, 5]]")
        self.assertEqual(self.totals(result, [2, 2.0, 0.5]), [[3, 3, 4.5, 1.5, 0.5, 2, 2, 2, 0.5]])
        self.assertEqual(self.totals(result, []), [[0, 0, None, None, None, None, 0, None, None]])

    def test_groups_come_as_they_first_appear_and_equal_keys_are_one(self):
        values = ["b", 1.0, None, "a", 1, {"p": 1, "q": [2]}, "1", {"q": [2.0], "p": 1}, "b", None]
        self.assertEqual(
            json.dumps(self.totals("{group_by: [x], totals: {n: count()}}", values)),
            '[["b", 2], [1.0, 2], [null, 2], ["a", 1], [{"p": 1, "q": [2]}, 2], ["1", 1]]',
        )

    def test_what_depends_on_the_order_of_rows_does_not_depend_on_which_thread_has_them(self):
        self.flow(
            """
            inputs: {i: int}
            results:
              all:
                each: {step: "[0, 1]"}
                group_by: {key: "i % 2 == 0 ? dyn((i + step) % 25000) : dyn(double((i + step) % 25000))"}
                totals: {first: "first([i, step])", last: "last([i, step])",
                         least: "min(i < 30000 ? dyn(1.0) : dyn(1))", kinds: count_distinct(step)}
            """
        )
        expected = {}
        for i in range(60000):
            for step in [0, 1]:
                key = (i + step) % 25000
                group = expected.setdefault(
                    key,
                    {"key": float(key) if i % 2 else key, "first": [i, step], "last": None, "least": 1.0, "kinds": 2},
                )
                group["last"] = [i, step]
        self.write("in.csv", "i\n" + "".join(f"{i}\n" for i in range(60000)))
        for threads in ["1", "8"]:
            text = self.cellflow(
                "run", "flow.yaml", "-i", "in.csv", "--result", "all=-", "--threads", threads, env=cutting(64, 2000)
            )
            self.assertTrue(repr(parse_lines(text)) == repr(list(expected.values())), text[:300])

    def test_long_ints_are_compared_exactly_with_doubles(self):
        self.flow("inputs: {v: any}\nresults: {all: {totals: {most: max(v), kinds: count_distinct(v)}}}")
        values = [2.0**53, 2**53 + 1, 2**53, -(2**63), -(2.0**63)]
        self.assertEqual(
            self.run_flow([{"v": v} for v in values], "--result", "all=-"), [{"most": 2**53 + 1, "kinds": 3}]
        )

    def test_a_total_that_fails_for_want_of_values_is_null(self):
        self.flow("inputs: {g: int, v: any}\nresults: {all: {group_by: g, totals: {span: max(v) - min(v)}}}")
        rows = self.run_flow([{"g": 1, "v": 2}, {"g": 1, "v": 5}, {"g": 2, "v": None}], "--result", "all=-")
        self.assertEqual(rows, [{"g": 1, "span": 3}, {"g": 2, "span": None}])

    def test_order_and_limit(self):
        result = (
            "{group_by: [x], totals: {n: count() * unit, tag: \"x == null ? null : x + '!'\"}, "
            "order_by: [-n, -x], limit: 4}"
        )
        self.assertEqual(
            self.totals(result, [None, "a", "c", "b", "a", "d"]),
            [["a", 20, "a!"], ["d", 10, "d!"], ["c", 10, "c!"], ["b", 10, "b!"]],
        )

    def test_times(self):
        result = (
            "{totals: {a: max(timestamp(x)), b: sum(timestamp(x) - timestamp(0)), "
            "c: mean(timestamp(x) - timestamp(0))}}"
        )
        self.assertEqual(self.totals(result, [3, 60, -2]), [["1970-01-01T00:01:00Z", "61s", "20.333333333s"]])

    def test_sums_are_exact(self):
        for values in [
            [1e308, 1e308, -1e308, 5e-324],
            [1e16, 1, -1e16],
            [2.0**53, 1.0, 2.0**-80],
            [-(2.0**53), -1.0],
            [5e-324, 5e-324],
            [0.1] * 10,
        ]:
            self.assertEqual(
                self.totals("{totals: {s: sum(x)}}", values), [[1e308 if values[0] == 1e308 else math.fsum(values)]]
            )
        self.assertEqual(
            self.totals("{totals: {s: sum(x)}}", [2**63 - 1, 2**64 - 1, -(2**63), -(2**63)]), [[2**63 - 2]]
        )

    def test_a_value_that_cannot_be_totalled_fails_its_record(self):
        self.assertEqual(
            self.totals("{totals: {s: 'sum(x == 0 ? 1.0 / 0.0 : x)', n: count()}}", [1, "2", 0, [3], 4], status=1),
            [[5, 2]],
        )
        self.assertIn('sum() needs a number or a duration, not the string "2"', self.rejects("error")[0])
        self.assertIn("NaN and the infinities cannot be totalled", self.rejects("error")[1])

    def test_what_no_single_record_is_to_blame_for_fails_the_batch(self):
        for result, values, message in [
            ("{totals: {s: sum(x)}}", [2**63 - 1, 1], "results.r.totals.s: the sum is too large for an int"),
            ("{totals: {s: min(x)}}", [1, "a"], "results.r.totals.s: cannot compare"),
            ("{group_by: [x], totals: {s: count() % x}}", [0], "modulus by zero, in the group [0]"),
        ]:
            self.assertEqual(self.totals(result, values, status=2), [])
            self.assertIn(message, self.errors)

    def test_doubles_have_the_same_bits_however_the_batch_is_run(self):
        self.flow(totals_job.FLOW)
        records = totals_job.records(20_000)
        answer = totals_job.answer(records)
        for threads in ["1", "2", "8"]:
            self.assertEqual(self.run_flow(records, "--result", "sums=-", "--threads", threads), answer)
        flags = [
            "run",
            "flow.yaml",
            "-i",
            "-",
            "-o",
            "-",
            "--result",
            "sums=sums.jsonl",
            "--db",
            "runs.db",
            "--resume",
            "--summary",
            "s.json",
        ]
        with open(self.folder / "seen", "wb") as seen:
            process = self.start(*flags, stdout=seen)
        process.stdin.write(lines_of(records[:12_000]).encode())
        process.stdin.flush()
        eventually(
            lambda: self.read("seen").count("\n") == 12_000
            and self.query("SELECT sum(length(data)) FROM stored_checkpoints")[0][0] > 100_000
        )
        process.send_signal(signal.SIGKILL)
        process.wait()
        self.assertFalse((self.folder / "sums.jsonl").exists())
        self.cellflow(*flags, data=lines_of(records).encode())
        self.assertEqual(parse_lines(self.read("sums.jsonl")), answer)
        self.assertGreater(json.loads(self.read("s.json"))["resumed"], 1000)

    def test_each_shard_has_the_totals_of_its_own_records(self):
        self.flow(totals_job.FLOW)
        records = totals_job.records(1000)
        counts = [
            sum(row["n"] for row in self.run_flow(records, "--result", "sums=-", "--shard", f"{shard}/3"))
            for shard in range(3)
        ]
        self.assertEqual((sum(counts), min(counts) > 200), (1000, True))


unittest.main()
