"""Results never depend on whether work was tiled, or on how the input was cut into blocks."""
import json
import os
import unittest

from command import SANITIZED, CommandTest
from random_flows import CODES, RandomFlow

SEEDS = int(os.environ.get("CELLFLOW_WORKFLOWS", 8 if SANITIZED else 60))
TOTALS = (
    "SELECT node, spans, failures, retries FROM node_totals WHERE run_id = (SELECT max(id) FROM runs) ORDER BY node"
)
FAILED_SPANS = """SELECT node, context, attempt, error FROM spans
                  WHERE run_id = (SELECT max(id) FROM runs) AND status != 'ok' ORDER BY 1, 2, 3, 4"""


def cutting(rows, block):
    return os.environ | {"CELLFLOW_TILE_ROWS": str(rows), "CELLFLOW_BLOCK_BYTES": str(block)}


class RandomBatch(CommandTest):
    def prepare(self, seed):
        """Writes a workflow and its input, and returns the flags that name the files."""
        flow = RandomFlow(seed)
        self.write("flow.yaml", json.dumps(flow.workflow, indent=1).encode())
        self.write("included.yaml", json.dumps(flow.included).encode())
        name = (
            self.write("in.csv", flow.csv_rows(400)) if seed % 3 == 0 else self.write("in.jsonl", flow.json_lines(400))
        )
        self.output = ["out.jsonl", "out.csv", "out.json", "out.tsv"][seed % 4]
        self.write("codes.csv", CODES)
        self.results = [f"{result}.csv" for result in flow.workflow.get("results", [])]
        results = [f"--result={file.removesuffix('.csv')}={file}" for file in self.results]
        return ["run", "flow.yaml", *results, "--quiet", "-o", self.output, "--rejects", "bad.jsonl", "-i", name]

    def outcome(self):
        """A pipe has another name than the file, and that is all that may differ."""
        messages = self.errors.replace("standard input", "in.csv").replace("in.jsonl", "in.csv")
        rejects = self.read("bad.jsonl").replace("standard input", "in.csv").replace("in.jsonl", "in.csv")
        return (self.folder / self.output).read_bytes(), rejects, messages, [self.read(file) for file in self.results]


class Tiles(RandomBatch):
    def result(self, flags, rows, block, **options):
        self.cellflow(*flags, status=1, env=cutting(rows, block), **options)
        return self.outcome()

    def test_random_workflows_give_the_same_outputs_rejects_and_messages(self):
        written = 0
        for seed in range(SEEDS):
            with self.subTest(seed=seed):
                flags = self.prepare(seed)
                data = (self.folder / flags[-1]).read_bytes()
                untiled = self.result([*flags, "--threads", "1"], 0, 1 << 20)
                written += untiled[0].count(b"\n")
                self.assertEqual(self.result([*flags, "--threads", "2"], 256, 1 << 17), untiled)
                self.assertEqual(self.result([*flags, "--threads", "3"], 7, 997), untiled)
                self.assertEqual(self.result([*flags, "--threads", "2"], 1, 53), untiled)
                self.assertEqual(self.result([*flags[:-1], "-", "--threads", "2"], 64, 4099, data=data), untiled)
        self.assertGreater(written, 60 * SEEDS)

    def test_totals_count_what_spans_count_and_keep_the_same_failures(self):
        for seed in range(SEEDS // 2):
            with self.subTest(seed=seed):
                # On one thread, no iteration runs after one that has failed, so the counts are fixed.
                flags = [*self.prepare(seed), "--threads", "1", "--db", "runs.db"]
                with_spans = self.result(flags, 0, 1 << 17), self.query(TOTALS), self.query(FAILED_SPANS)
                with_totals = (
                    self.result([*flags, "--trace", "totals"], 256, 5000),
                    self.query(TOTALS),
                    self.query(FAILED_SPANS),
                )
                self.assertEqual(with_totals, with_spans)
                self.assertEqual(
                    self.query("SELECT span_count FROM runs ORDER BY id DESC LIMIT 1"), [(len(with_spans[2]),)]
                )
                self.assertEqual(self.result([*flags, "--resume"], 256, 5000), with_spans[0])

    def test_a_run_with_totals_can_be_inspected(self):
        self.flow("inputs: {x: int}\nnodes: {y: {expr: 100 / x}}")
        self.run_flow([{"x": x} for x in range(1000)], "--db", "runs.db", "--trace", "totals", status=1)
        node = json.loads(self.cellflow("stats", "runs.db", "--json"))["nodes"][0]
        self.assertEqual((node["spans"], node["failures"]), (1000, 1))
        self.assertTrue(0 <= node["p50_ns"] <= node["p99_ns"] <= node["max_ns"] <= node["total_ns"])
        self.assertIn("division by zero", self.cellflow("show", "runs.db"))
        self.cellflow("report", "runs.db", "-o", "report.html")
        self.assertIn("division by zero", self.read("report.html"))

    def test_totals_count_each_item_of_a_long_map_once(self):
        self.flow(
            """
            nodes:
              all:
                map: {x: lists.range(5000)}
                nodes: {y: {expr: 100 / (x % 50), fallback: 0}}
                yield: y"""
        )
        self.run_flow([{}], "--db", "runs.db", "--trace", "totals", "--threads", "2")
        self.assertEqual(
            self.query("SELECT spans - retries, failures FROM node_totals WHERE node = 'flow.all.y'"), [(5000, 100)]
        )

    def test_a_value_that_is_too_deep_fails_as_it_does_without_tiles(self):
        self.flow(
            """
            nodes:
              deep:
                while: i < 100
                carry: {i: 0, x: "[]"}
                next: {i: i + 1, x: "[[[x]]]"}
            outputs: {x: deep.x}"""
        )
        self.run_flow([{}] * 3, status=1)
        self.assertRegex(self.errors, "nested too deeply")

    def test_records_that_are_malformed_alone_do_not_mend_each_other(self):
        self.flow("inputs: {a: {type: any, default: 0}}\nnodes: {}\noutputs: {a: a}")
        lines = ['{"a":1}', '{"a":2}', '{"a":[{}', "{}]}", "{},{}", '{"a":3}', '{"a":4}']
        self.assertEqual(
            self.run_flow(self.write("in.jsonl", "\n".join(lines) + "\n"), status=1), [{"a": a} for a in (1, 2, 3, 4)]
        )
        self.assertEqual(self.rejects("line"), [3, 4, 5])


if __name__ == "__main__":
    unittest.main()
