"""What stats blames, and what export sends to a collector."""

import http.server
import json
import os
import re
import subprocess
import threading
import unittest

from command import PROGRAM, ROOT, CommandTest, parse_lines
from manual import without_examples

ORDER = {"id": "A", "parcels": [{"lines": [{"qty": 2, "price": 3}] * 4}] * 3}
COSTLY = "lists.range(3000).map(n, string(n * 7)).filter(text, text.contains('12')).size()"


class Stats(CommandTest):
    def stats(self):
        return json.loads(self.cellflow("stats", "runs.db", "--json"))

    def test_a_wait_for_iterations_is_no_work(self):
        orders = (ROOT / "examples/workflows/orders/orders.yaml").read_text()
        self.flow(orders.replace("  total:\n", f"  costly:\n    expr: {COSTLY} + size(id)\n  total:\n"))
        # Eight threads on one core are a busy machine.
        one_core = {min(os.sched_getaffinity(0))}
        self.write("in.jsonl", [ORDER] * 600)
        flags = ["--input", "in.jsonl", "--db", "runs.db", "--threads", "8"]
        self.cellflow("run", "flow.yaml", *flags, preexec_fn=lambda: os.sched_setaffinity(0, one_core))
        stats = self.stats()
        # No self time is below zero, so their sum can be a little too high.
        self.assertLess(stats["work_ns"] / (stats["elapsed_ns"] * 8), 1.3)
        self.assertLessEqual(stats["efficiency"], 1)
        self.assertEqual(
            re.findall(r"^ *(orders\.\S+) +\w+ +\d", self.cellflow("stats", "runs.db"), re.M)[0], "orders.costly"
        )
        self.assertIn("orders.costly", stats["critical_path"])

    def test_a_loop_around_a_program_has_no_time_of_its_own(self):
        self.flow(
            "nodes: {all: {map: {x: '[1, 2, 3]'}, concurrency: 1, nodes: {y: {exec: [sleep, '0.01']}}, yield: y}}"
        )
        self.run_flow([{}], "--db", "runs.db")
        self_times = {node["node"]: node["self_ns"] for node in self.stats()["nodes"]}
        self.assertEqual(self_times["flow.all"], 0)
        self.assertGreaterEqual(self_times["flow.all.y"], 30_000_000)


class Collector(http.server.BaseHTTPRequestHandler):
    """Takes what a strict collector takes: one JSON request of at most 4 MiB."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_taken = (self.path, self.headers["Content-Type"]) == ("/v1/traces", "application/json") and len(
            body
        ) <= 4 << 20
        if is_taken:
            self.server.span_ids += [span["spanId"] for span in spans_of(json.loads(body))]
        self.send_response(200 if is_taken else 413)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def spans_of(request):
    return request["resourceSpans"][0]["scopeSpans"][0]["spans"]


def attributes_of(span):
    return {attribute["key"]: [*attribute["value"].values()][0] for attribute in span["attributes"]}


class Otlp(CommandTest):
    def post_as_the_manual_does(self):
        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Collector))
        server.span_ids = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        [script] = re.findall(r"```sh\n(.*?)```", without_examples("docs/inspecting.md"), re.S)
        script = script.replace("localhost:4318", f"127.0.0.1:{server.server_port}")
        variables = {"PATH": f"{os.path.dirname(PROGRAM)}:{os.environ['PATH']}", "no_proxy": "*"}
        subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script], cwd=self.folder, env=os.environ | variables, check=True
        )
        return server.span_ids

    @unittest.skipIf(os.environ.get("SANITIZER"), "the test below takes the same path")
    def test_the_manual_posts_many_spans(self):
        self.flow("nodes: {all: {map: {x: lists.range(50000)}, nodes: {y: {expr: x + 1}}, yield: y}}\noutputs: {}")
        self.run_flow([{}], "--db", "runs.db")
        self.assertEqual(len(set(self.post_as_the_manual_does())), 50_002)
        self.cellflow("export", "runs.db", "--format", "otlp", "-o", "whole.json")
        self.assertIn("--spans-per-line", self.errors)

    def test_the_manual_posts_large_spans(self):
        self.flow("inputs: {text: string}\nnodes: {same: {expr: text + '.'}}\noutputs: {}")
        self.run_flow([{"text": '"' * 3000}] * 1000, "--db", "runs.db", "--trace", "values")
        self.assertEqual(len(set(self.post_as_the_manual_does())), 1001)

    def test_attributes_follow_the_conventions(self):
        self.flow("nodes: {late: {exec: [sleep, '60'], timeout: 20ms, fallback: 0}, wrong: {expr: 1 / late}}")
        self.run_flow([{}], "--db", "runs.db", status=1)
        [request] = parse_lines(self.cellflow("export", "runs.db", "--format", "otlp"))
        root, *spans = spans_of(request)
        kinds = {(span["name"], attributes_of(span).get("error.type")) for span in spans}
        self.assertEqual(kinds, {("flow.late", "timeout"), ("flow.late", None), ("flow.wrong", "_OTHER")})
        self.assertEqual({"user.id", "session.id"} & set(attributes_of(root)), set())
        self.assertEqual([(attributes_of(root)["cellflow.user_id"],)], self.query("SELECT user_id FROM runs"))


unittest.main()
