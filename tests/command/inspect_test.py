"""runs, show, stats, history, export and prune."""
import contextlib
import datetime
import json
import os
import re
import sqlite3
import subprocess
import unittest

from command import ROOT, CommandTest, eventually, parse_lines

FLOW = """
    name: orders
    inputs: {lines: list}
    nodes:
      priced:
        map: {line: lines}
        nodes: {net: {expr: 100 / line}}
        yield: net
      said: {exec: [echo, "${priced}"]}
    """
ORDERS = [{"lines": [1, 2]}, {"lines": [4]}, {"lines": [5, 0]}]
TRACE_ID, PARENT_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
COMMANDS = [["runs"], ["show"], ["stats"], ["history", "s"], ["report", "-o", "out"], ["export", "--format", "otlp"], ["prune", "--keep", "1"]]


class InspectTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.flow(FLOW)

    def ask(self, command, *flags):
        return json.loads(self.cellflow(command, "runs.db", *flags, "--json"))

    def record(self, *flags):
        self.run_flow(ORDERS, "--db", "runs.db", "--trace", "values", *flags, status=1)


class Questions(InspectTest):
    def test_runs_are_filtered_and_picked(self):
        self.record("--tag", "night")
        self.run_flow(ORDERS[:1], "--db", "runs.db")
        today = datetime.datetime.fromtimestamp(self.ask("runs")[0]["start_ns"] / 1e9).date().isoformat()
        for flags, ids in [([], [2, 1]), (["--status", "failed"], [1]), (["--tag", "night"], [1]), (["--workflow", "x"], []), (["--user", "x"], []),
                           (["--since", "1h"], [2, 1]), (["--until", "1h"], []), (["--until", today], [2, 1]), (["--since", "2199-01-01T00:00+02:00"], []),
                           (["--since", "1w2d"], [2, 1]), (["--since", "999999999w"], [2, 1]), (["--until", "1h30m"], []),
                           (["--session", self.ask("runs")[1]["session_id"]], [1]), (["--limit", "1"], [2])]:
            self.assertEqual([run["id"] for run in self.ask("runs", *flags)], ids, flags)
        self.assertIn("--limit 0", self.errors)
        self.assertRegex(self.cellflow("runs", "runs.db"), r"\n 1 .* failed +orders +\d+ .* night .*1 of 3 records failed\n")
        self.assertEqual([self.ask("stats", *run)["run"]["id"] for run in [[], ["1"], [self.ask("runs")[1]["request_id"]]]], [2, 1, 1])
        for arguments, message in [(["stats", "9"], "there is no run 9"), (["show", "x"], "no run has the id"), (["runs", "--since", "2026-02-30"], "--since takes"),
                                   (["show", "--context", "[9]"], "no span in the context [9]"), (["show", "--context", "2"], "context"),
                                   (["runs", "--limit", "-1"], "whole number"), (["history"], "has no checkpoints"), (["history", "x"], "has no memory"),
                                   (["prune"], "--keep"), (["report", "-o", "./runs.db"], "the same file")]:
            self.cellflow(arguments[0], "runs.db", *arguments[1:], status=2)
            self.assertIn(message, self.errors)

    def test_show_says_what_failed_where_and_with_which_inputs(self):
        self.record()
        text = re.sub(r"  [\d.]+ [mun]?s", "", self.cellflow("show", "runs.db", "--context", "[2].[1]"))
        self.assertEqual(text.split("\n\n")[1].splitlines(), [
            "[2]", "  priced  failed", "    | at  in.jsonl:3", '    | in  {"lines":[5,0]}', "    [2].[1]", "      net  failed: division by zero", '        | in  {"line":0}'])
        tree = self.ask("show", "--iterations", "1")
        self.assertEqual((tree["folded_spans"], [child["context"] for child in tree["children"]]), (4, ["[2]"]))
        self.assertEqual(tree["children"][0]["children"][-1]["inputs"], {"line": 0})

    def test_a_failure_that_was_made_up_for_does_not_hide_one_that_was_not(self):
        self.flow("""
            inputs: {x: int}
            nodes:
              a: {expr: 10 / (x % 2), fallback: 0}
              inner: {map: {y: "[x]"}, nodes: {z: {expr: 1 / 0}}, yield: z, retry: 1, backoff: 0ms, fallback: 0}
              b: {expr: 10 / (x - 500)}
              said: {exec: ["true"], after: b}
            outputs: {c: 1 / (x - 550)}
            """)
        self.run_flow([{"x": x} for x in range(495, 605)] + [{"x": "?"}], "--db", "runs.db", "--trace", "values", status=1)
        spans = self.ask("show", "--iterations", "3")["children"]
        self.assertEqual([(span["context"], span["inputs"]) for span in spans if span["status"] == "failed" and not span["superseded"]],
                         [("[5]", {"x": 500}), ("[55]", {"x": 550}), ("[110]", {"record": {"line": 111, "text": '{"x": "?"}'}})])
        self.assertEqual(self.query("SELECT DISTINCT inputs FROM spans WHERE node = 'flow.said'"), [(None,)])
        failures = json.loads(re.search(r'id="data">(.*?)</script>', self.cellflow("report", "runs.db", "-o", "-"))[1])["failures"]
        self.assertEqual([failure["context"] for failure in failures[:4]], ["[5]", "[55]", "[110]", "[0].[0]"])
        self.assertRegex(self.cellflow("show", "runs.db", "--context", "[1]"), r"  a .* failed: division by zero\n(.*\n)*  a .* fallback\n")

    def test_text_from_records_cannot_steer_the_terminal(self):
        self.flow("inputs: {x: string}\nnodes: {t: {expr: \"{'$tags': x}\"}, y: {exec: [sh, -c, 'echo \"$0\" >&2; false', '${x}']}}")
        self.run_flow([{"x": "a\x1b[2J\x9b\nb"}], "--db", "runs.db", "--trace", "values", status=1)
        for command in ["runs", "show"]:
            self.assertIn("a?[2J?\\nb", text := self.cellflow(command, "runs.db"))
            self.assertNotRegex(text, "[\x1b\x9b]")

    def test_stats_prints_each_node(self):
        self.record()
        text = self.cellflow("stats", "runs.db")
        self.assertRegex(text, r"orders.priced.net +expr +5 +1 +0 ")
        self.assertRegex(text, r"parallel efficiency: [\d.]+%.*\nwaiting: .*\ncritical path: .*\n  orders.priced\n  orders.priced.net\n  orders.said\n")

    def test_a_live_run_is_read_but_not_pruned_and_a_killed_one_has_crashed(self):
        process = self.start("run", "flow.yaml", "--input", "-", "--db", "runs.db")
        process.stdin.write(b'{"lines": [1]}\n')
        process.stdin.flush()
        process.stdout.readline()
        eventually(lambda: [run["span_count"] for run in self.ask("runs")] == [3])
        self.assertEqual(self.ask("show")["run"]["status"], "running")
        self.cellflow("prune", "runs.db", "--keep", "0", status=3)
        self.assertIn("is writing it", self.errors)
        process.kill()
        process.wait()
        before = [(self.folder / name).read_bytes() for name in ["runs.db", "runs.db-wal"]]
        self.assertEqual(len(self.ask("runs", "--status", "crashed")), 1)
        self.assertEqual(self.ask("runs", "--status", "running"), [])
        for command in COMMANDS[1:3] + COMMANDS[4:6]:
            self.cellflow(command[0], "runs.db", *command[1:])
        self.assertEqual([(self.folder / name).read_bytes() for name in ["runs.db", "runs.db-wal"]], before)

    def test_a_bad_database_is_named_and_left_as_it_was(self):
        self.record()
        sound = (self.folder / "runs.db").read_bytes()
        with contextlib.closing(sqlite3.connect(self.folder / "foreign")) as database:
            database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x)")
        files = {"text": (b"hello\n" * 200, "not a cellflow database"), "empty": (b"", "is empty"), "half": (sound[:len(sound) // 2], "cut short"),
                 "nearly": (sound[:-100], "cut short"), "newer": (sound[:63] + b"\x63" + sound[64:], "upgrade cellflow"),
                 "foreign": ((self.folder / "foreign").read_bytes(), "not a cellflow database"), "missing": (None, "no such file")}
        for name, (content, message) in files.items():
            if content is not None:
                self.write(name, content)
            listing = sorted(os.listdir(self.folder))
            for command in COMMANDS:
                with self.subTest(name, command=command):
                    self.cellflow(command[0], name, *command[1:], status=2)
                    self.assertRegex(self.errors, f"{name}: .*{message}")
                    self.assertEqual(sorted(os.listdir(self.folder)), listing)
                    self.assertTrue(content is None or (self.folder / name).read_bytes() == content)

    @unittest.skipIf(os.geteuid() == 0, "root can write any file")
    def test_a_reader_that_cannot_write_leaves_no_files(self):
        self.record()
        (self.folder / "runs.db").chmod(0o444)
        self.assertEqual(len(self.ask("runs")), 1)
        self.assertEqual([name for name in os.listdir(self.folder) if name.startswith("runs.db")], ["runs.db"])

    def test_the_manuals_queries(self):
        self.record()
        self.run_flow(ORDERS[:1], "--db", "runs.db")
        blocks = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/tracing.md").read_text(), re.S)
        failed, slowest, median, costs, sequences = [self.query(block) for block in blocks]
        self.assertEqual(failed[-1], ("orders.priced.net", "[2].[1]", "division by zero", '{"line":0}'))
        nodes = {node["node"]: node for node in self.ask("stats", "1")["nodes"]}
        self.assertEqual(slowest, sorted(((n["node"], n["spans"], n["failures"], n["total_ns"]) for n in nodes.values()), key=lambda row: -row[3]))
        for node, exact in median:
            self.assertAlmostEqual(nodes[node]["p50_ns"], exact, delta=exact * 0.016)
        self.assertEqual([row[1] for row in costs], [2])
        self.assertEqual(sequences, [("orders.priced.net", 7), ("orders.priced > orders.said", 3), ("orders.priced", 1)])


class History(InspectTest):
    def test_a_sessions_checkpoints_rules_and_memory(self):
        subprocess.run([os.environ["TRIAGE"], "runs.db"], cwd=self.folder, check=True, capture_output=True)
        steps = self.ask("history", "case-1")
        self.assertEqual([step["cause"] for step in steps], ["run", "update", "update", "run"])
        self.assertEqual(self.ask("history"), steps)
        self.assertIn({"field": "workflow.completed_steps", "appended": [2]}, steps[2]["changes"])
        text = self.cellflow("history", "runs.db", "case-1")
        self.assertIn("    workflow.completed_steps += [2]\n", text)
        self.assertRegex(text, 'rule remembers_previous on workflow.previous_severity: "low" was repaired, and "high" stored')
        second = self.ask("history", "case-1", "--checkpoint", "2")
        self.assertEqual(second["memory"]["workflow.completed_steps"], [1])
        self.assertEqual(self.ask("history", "case-1", "--at", re.search(r"^2  (\S+ \S+)", text, re.M)[1]), second)
        self.assertEqual([step["checkpoint"] for step in self.ask("history", "case-1", "--limit", "2")], [3, 4])
        self.cellflow("history", "runs.db", "case-1", "--checkpoint", "9", status=2)
        self.assertIn("it keeps 1 to 4", self.errors)

        nodes = self.ask("history", "--run", "2")
        self.assertIn({"field": "workflow.severity", "value": "critical"}, [change for node in nodes for change in node["changes"]])
        severities = [self.ask("history", "--run", "2", *when)["memory"]["workflow.severity"] for when in [["--checkpoint", "0"], ["--at", "0s"]]]
        self.assertEqual(severities, ["high", "critical"])

        self.ask("prune", "--keep", "0")
        self.assertEqual(self.ask("history", "case-1", "--at", "0s")["memory"]["workflow.completed_steps"], [1, 2])


class Exports(InspectTest):
    def stored(self):
        return self.query("SELECT span_id, parent_span_id, node, context, start_ns, duration_ns, status FROM spans")

    def test_chrome_events_are_microseconds_and_nest_on_each_thread(self):
        self.run_flow(ORDERS * 40, "--db", "runs.db", "--trace", "values", status=1)
        events = json.loads(self.cellflow("export", "runs.db", "--format", "chrome"))["traceEvents"]
        [(zero,)] = self.query("SELECT start_ns FROM runs")
        ends = {event["id2"]["local"]: event for event in events if event["ph"] == "e"}
        found, busy_until = [], {}
        for event in sorted((event for event in events if event["ph"] in "Xb"), key=lambda event: event["ts"]):
            start = round(event["ts"] * 1000)
            if event["ph"] == "X":
                self.assertGreaterEqual(start, busy_until.get(event["tid"], 0))
                end = busy_until[event["tid"]] = start + round(event["dur"] * 1000)
            else:
                last = ends.pop(event["id2"]["local"])
                self.assertEqual([last[key] for key in ["cat", "name", "pid"]], [event[key] for key in ["cat", "name", "pid"]])
                end = round(last["ts"] * 1000)
            fields = event["args"]
            found.append((fields["span_id"], fields.get("parent_span_id") or None, event["name"], fields["context"], zero + start, end - start, fields["status"]))
        self.assertEqual(ends, {})
        self.assertCountEqual(found[1:], self.stored())
        self.assertLessEqual(set(busy_until), {event["tid"] for event in events if event["name"] == "thread_name"})

    def otlp(self, *flags):
        requests = parse_lines(self.cellflow("export", "runs.db", "--format", "otlp", *flags))
        self.lines = len(requests)
        return [span for request in requests for span in request["resourceSpans"][0]["scopeSpans"][0]["spans"]]

    def test_otlp_has_hex_ids_parents_and_unix_nanoseconds(self):
        self.record("--traceparent", f"00-{TRACE_ID}-{PARENT_ID}-01")
        root, *spans = self.otlp()
        self.assertEqual((root["name"], root["parentSpanId"], root["status"]["code"], self.lines), ("orders", PARENT_ID, 2, 1))
        names = {span["spanId"]: span["name"] for span in [root, *spans]}
        self.assertEqual(len(names), 1 + len(spans))
        for span in spans:
            self.assertRegex(span["spanId"], "^(?!0{16})[0-9a-f]{16}$")
            self.assertEqual((span["traceId"], span["kind"], names[span["parentSpanId"]]), (TRACE_ID, 1, span["name"].rpartition(".")[0]))
            self.assertIn({"key": "cellflow.attempt", "value": {"intValue": "1"}}, span["attributes"])
        self.assertCountEqual([(span["name"], span["startTimeUnixNano"], span["endTimeUnixNano"], "status" in span) for span in spans],
                              [(node, str(start), str(start + length), status == "failed") for _, _, node, _, start, length, status in self.stored()])
        self.assertEqual((self.otlp("--spans-per-line", "4"), self.lines), ([root, *spans], 3))

        self.record()
        other = self.otlp()[0]
        self.assertNotIn("parentSpanId", other)
        self.assertRegex(other["traceId"], "^[0-9a-f]{32}$")
        self.assertNotIn(other["spanId"], names)
        self.cellflow("run", "flow.yaml", "--db", "runs.db", "--traceparent", "00-1-2-01", status=2)

    def test_an_output_that_cannot_be_written(self):
        self.record()
        self.cellflow("export", "runs.db", "--format", "chrome", "-o", "/dev/full", status=3)
        self.assertIn("No space left", self.errors)


class Prune(InspectTest):
    def test_gives_the_space_back_and_the_batch_still_resumes(self):
        self.run_flow([{"lines": [1] * 20_000}] * 2, "--db", "runs.db")
        self.record("--resume")
        self.record("--resume")
        size = (self.folder / "runs.db").stat().st_size
        self.assertEqual(self.ask("prune", "--older-than", "7d")["deleted_runs"], 0)
        self.assertIn("deleted 1 run and kept 2", self.cellflow("prune", "runs.db", "--keep", "2"))
        self.assertEqual([name for name in os.listdir(self.folder) if name.startswith("runs.db")], ["runs.db"])
        self.assertLess((self.folder / "runs.db").stat().st_size, size / 2)
        self.assertEqual(self.query("SELECT DISTINCT run_id FROM spans"), [(2,), (3,)])
        self.assertEqual(self.ask("prune", "--older-than", "0s")["kept_runs"], 0)
        self.record("--resume")
        self.assertIn("(2 from an earlier run)", self.errors)
        self.assertEqual([run["id"] for run in self.ask("runs")], [4])


unittest.main()
