"""Outputs, exit statuses, and what survives a run that does not finish."""
import json
import os
import pathlib
import pty
import random
import resource
import signal
import stat
import subprocess
import time
import unittest

from command import SANITIZED, CommandTest, eventually, lines_of, parse_lines

DIVIDE = "inputs: {n: int, d: {type: int, default: 1}}\nnodes:\n  q: {expr: n / d}"


class Batch(CommandTest):
    def setUp(self):
        super().setUp()
        self.flow(DIVIDE)

    def names(self):
        return sorted(path.name for path in self.folder.iterdir())

    def test_one_failure_in_a_hundred_shows_everywhere(self):
        rows = self.run_flow([{"n": n, "d": int(n != 36)} for n in range(100)], "--db", "runs.db", "--trace", "values", status=1)
        self.assertEqual(rows, [{"q": n} for n in range(100) if n != 36])
        self.assertEqual(self.read("bad.jsonl"), '{"line":37,"node":"flow.q","context":"[36]","error":"division by zero","record":{"n":36,"d":0},"file":"in.jsonl"}\n')
        self.assertIn("flow: 100 records, 99 ok, 1 failed", self.errors)
        self.assertEqual(self.query("SELECT status, error FROM runs"), [("failed", "flow at main: 1 of 100 records failed")])
        self.assertEqual(self.query("SELECT status, count(*) FROM spans WHERE node = 'flow.q' GROUP BY 1"), [("failed", 1), ("ok", 99)])
        self.assertEqual(self.query("SELECT inputs, outputs FROM spans WHERE context = '[5]'"), [('{"n":5,"d":1}', '{"value":5}')])

    def test_a_record_that_cannot_be_read_has_a_span_and_runs_no_node(self):
        self.flow("inputs: {n: int}\nnodes:\n  a: {exec: [touch, ran]}")
        self.run_flow([{}], "--db", "runs.db", status=1)
        self.assertEqual(self.query("SELECT node, parent, status FROM spans WHERE context = '[0]'"), [("flow", None, "failed")])
        self.assertNotIn("ran", self.names())

    def test_order_holds_over_many_batches(self):
        self.assertTrue(self.run_flow([{"n": n} for n in range(30_000)], "--threads", "8") == [{"q": n} for n in range(30_000)])

    def test_max_failures_stops_in_input_order_and_keeps_the_old_output(self):
        self.write("out.jsonl", "old")
        self.run_flow([{"n": n, "d": n % 1000} for n in range(1, 20_000)], "--output", "out.jsonl", "--max-failures", "3", status=1)
        self.assertEqual(self.rejects("line"), [1000, 2000, 3000])
        self.assertEqual(self.read("out.jsonl"), "old")
        self.assertEqual(self.names(), ["bad.jsonl", "flow.yaml", "in.jsonl", "out.jsonl"])

    def test_csv_output_keeps_text_from_becoming_a_formula(self):
        self.flow('nodes: {}\noutputs: {"a,b": record.v, n: -1.0}')
        records = [{"v": value} for value in ["=1+1", "-2", "\tx", 'say "hi"\n', None, [1, "é"], True, -2]]
        self.run_flow(records, "--output", "out.csv")
        self.assertEqual(self.read("out.csv"), '"a,b",n\n\'=1+1,-1.0\n-2,-1.0\n\'\tx,-1.0\n"say ""hi""\n",-1.0\n,-1.0\n"[1,""é""]",-1.0\ntrue,-1.0\n-2,-1.0\n')
        self.run_flow(records[:1], "--output", "out.csv", "--raw-csv")
        self.assertEqual(self.read("out.csv"), '"a,b",n\n=1+1,-1.0\n')

    def test_a_json_file_is_one_array(self):
        self.flow("inputs: {n: int}\nwhere: n != 1\nnodes: {q: {expr: 6 / n}}")
        for numbers, status, expected in [([0, 1, 2, 1, 3], 1, [{"q": 3}, {"q": 2}]), ([6], 0, [{"q": 1}]), ([1], 0, []), ([], 0, [])]:
            self.run_flow([{"n": n} for n in numbers], "-o", "out.JSON", "--db", "runs.db", "--resume", status=status)
            self.assertEqual(json.loads(self.read("out.JSON")), expected)

    def test_nan_fails_its_record(self):
        self.flow("nodes: {root: {expr: math.sqrt(record.x)}}")
        self.assertEqual(self.run_flow([{"x": -1}, {"x": 4}], status=1), [{"root": 2.0}])
        self.assertIn("NaN cannot be written as JSON", self.errors)

    def test_no_file_is_written_over_another_under_any_name(self):
        self.write("in.jsonl", [{"n": 1}])
        (self.folder / "link").symlink_to("in.jsonl")
        (self.folder / "hard").hardlink_to(self.folder / "in.jsonl")
        for flags in [["-o", "./in.jsonl"], ["-o", "link"], ["-o", "hard"], ["--rejects", "in.jsonl"], ["-o", "flow.yaml"], ["--db", "link"],
                      ["-o", "new", "--db", "./new"], ["-o", "new-wal", "--db", "new"], ["-o", "new", "--rejects", "new"]]:
            with self.subTest(flags):
                self.cellflow("run", "flow.yaml", "-i", "in.jsonl", *flags, status=2)
                self.assertIn("are the same file", self.errors)
        with open(self.folder / "in.jsonl", "r+b") as file:
            self.assertEqual(self.start("run", "flow.yaml", "-i", "-", "-o", "in.jsonl", stdin=file).wait(60), 2)
            self.assertEqual(self.start("run", "flow.yaml", "-i", "in.jsonl", stdout=file).wait(60), 2)
        self.assertEqual(self.read("in.jsonl"), '{"n": 1}\n')

    def test_an_output_keeps_its_link_and_its_mode(self):
        (self.folder / self.write("private.jsonl", "old")).chmod(0o600)
        (self.folder / "link").symlink_to("private.jsonl")
        self.run_flow([{"n": 1}], "--output", "link")
        self.assertEqual((self.read("private.jsonl"), stat.S_IMODE((self.folder / "private.jsonl").stat().st_mode)), ('{"q":1}\n', 0o600))

    def test_what_cannot_be_written_is_exit_3(self):
        self.write("in.jsonl", [{"n": n} for n in range(30_000)])
        self.write("out.jsonl", "old")
        self.write("notes.txt", "not a database")
        small = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))}
        for flags, options in [(["-o", "/dev/full"], {}), (["-o", "absent/out.jsonl"], {}), (["--db", "notes.txt", "-o", "out.jsonl"], {}),
                               (["-o", "out.jsonl"], small), (["--db", "runs.db"], small)]:
            with self.subTest(flags):
                self.cellflow("run", "flow.yaml", "-i", "in.jsonl", *flags, status=3, **options)
        self.assertEqual((self.read("out.jsonl"), self.read("notes.txt")), ("old", "not a database"))

    def test_output_begins_before_the_input_ends_and_a_closed_pipe_ends_it_quietly(self):
        for first in [b'{"n": 1}\n', b"n,d\n1,1\n", b'[{"n": 1},']:
            process = self.start("run", "flow.yaml", "--input", "-", bufsize=0)
            process.stdin.write(first)
            self.assertEqual(process.stdout.readline(), b'{"q":1}\n')
            process.stdout.close()
            process.stdin.write(b"2,1\n" if first.startswith(b"n") else b'{"n": 2}\n')
            self.assertEqual((process.wait(60), process.stderr.read()), (141, b""))

    def test_a_signal_ends_it_while_it_waits_for_its_input_or_its_reader(self):
        self.write("out.jsonl", "old")
        self.write("in.jsonl", [{"n": n} for n in range(50_000)])
        for number in [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]:
            process = self.start("run", "flow.yaml", "-i", "-", "-o", "out.jsonl", bufsize=0)
            process.stdin.write(b'{"n": 1}\n{}\n')
            self.assertIn(b"is missing", process.stderr.readline())
            process.send_signal(number)
            self.assertEqual(process.wait(60), -9 if number == signal.SIGKILL else 128 + number)
        self.assertEqual((self.read("out.jsonl"), self.names()), ("old", ["flow.yaml", "in.jsonl", "out.jsonl"]))
        process = self.start("run", "flow.yaml", "-i", "in.jsonl")
        process.stdout.read(1)
        process.terminate()
        self.assertEqual(process.wait(60), 143)

    def bytes_taken_until_stalled(self, process, line):
        os.set_blocking(process.stdin.fileno(), False)
        taken, rest, last_progress = 0, b"", time.monotonic()
        while taken < 200_000_000 and time.monotonic() < last_progress + 1.5:
            rest = rest or line * (1 + 60_000 // len(line))
            if written := process.stdin.write(rest):
                taken, rest, last_progress = taken + written, rest[written:], time.monotonic()
            else:
                time.sleep(0.001)
        if not SANITIZED:
            status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
            self.assertLess(int(status.split("VmHWM:")[1].split()[0]), 150_000)
        process.terminate()
        self.assertEqual(process.wait(60), 143)
        return taken

    def test_a_slow_reader_or_a_stalled_record_stops_the_input(self):
        reading = ["run", "flow.yaml", "-i", "-", "--threads", "2"]
        self.assertLess(self.bytes_taken_until_stalled(self.start(*reading, bufsize=0), b'{"n": 1}\n'), 40_000_000)
        self.flow("nodes:\n  wait: {exec: [sleep, '600'], concurrency: 1}")
        large = lines_of([{"text": "a" * 1_000_000}]).encode()
        self.assertLess(self.bytes_taken_until_stalled(self.start(*reading, bufsize=0), large), 100_000_000)

    def test_progress_goes_only_to_a_terminal(self):
        reader, terminal = pty.openpty()
        self.addCleanup(os.close, reader)
        process = self.start("run", "flow.yaml", "-i", "-", stdout=subprocess.DEVNULL, stderr=terminal, bufsize=0)
        os.close(terminal)
        process.stdin.write(b'{"n": 1}\n')
        eventually(lambda: b"1 record, 1 ok" in os.read(reader, 1000))
        self.run_flow([{"n": 1}])
        self.assertEqual(self.errors.count("\n"), 1)
        self.run_flow([{"n": 1}], "--quiet")
        self.assertEqual(self.errors, "")

    def test_bench_sweeps_threads_and_notices_outputs_that_differ(self):
        self.flow("inputs: {x: int}\nnodes: {y: {expr: 10 / x}}")
        bench = ["bench", "flow.yaml", "--input", self.write("in.jsonl", [{"x": x} for x in range(1, 5001)])]
        sweep = parse_lines(self.cellflow(*bench, "--threads", "5,2", "--json"))[0]
        self.assertEqual((sweep["records"], sweep["outputs_equal"], [row["threads"] for row in sweep["results"]]), (5000, True, [1, 2, 5]))
        last = sweep["results"][-1]
        self.assertAlmostEqual(last["records_per_second"] * last["duration_ns"] / 1e9, 5000, 2)
        self.assertAlmostEqual(last["efficiency"] * 5, sweep["results"][0]["duration_ns"] / last["duration_ns"], 4)
        self.write("in.jsonl", [{"x": 0}])
        self.assertIn("1 record, 1 failed", self.cellflow(*bench, status=1))
        self.assertEqual(self.errors.count("division by zero"), 1)
        self.flow("nodes: {y: {exec: [sh, -c, 'echo >> count; wc -l < count']}}")
        self.assertNotIn("equal", self.cellflow(*bench, "--trials", "1", status=1))
        self.assertIn("the outputs differ", self.errors)
        self.cellflow("bench", "flow.yaml", "--input", "-", status=2)

    def test_a_double_is_written_with_the_fewest_digits(self):
        self.flow("inputs: {x: double}\nnodes: {y: {expr: x}, z: {expr: '[x]'}}")
        chance = random.Random(1)
        numbers = [round(chance.uniform(-1, 1) * 10 ** chance.randint(-4, 12), chance.randint(0, 9)) for _ in range(20_000)]
        numbers = [x for x in numbers if abs(x) >= 1e-4] + [0.0, -0.0, 0.0001, 999999999.999999, 0.1 + 0.2]
        lines = self.cellflow("run", "flow.yaml", "--input", self.write("in.jsonl", [{"x": x} for x in numbers])).splitlines()
        self.assertTrue(lines == [f'{{"y":{x!r},"z":[{x!r}]}}' for x in numbers])

    def test_shards_hold_every_record_once_with_its_context_and_line(self):
        self.flow("inputs: {x: int}\nnodes: {y: {expr: x + 0 / (x % 50)}}")
        records = [{"x": x % 4000} for x in range(5000)]
        whole = [row["y"] for row in self.run_flow(records, status=1)]
        rejects = self.rejects("line", "context", "record")
        parts, rejected = [], []
        for number in range(3):
            parts.append([row["y"] for row in self.run_flow(records, "--shard", f"{number}/3", "--db", "runs.db", status=1)])
            rejected += self.rejects("line", "context", "record")
            self.assertIn(f"flow: {len(parts[-1]) + len(self.rejects('line'))} records", self.errors)
            self.assertGreater(len(parts[-1]), 1400)
            members = set(parts[-1])
            self.assertEqual(parts[-1], [y for y in whole if y in members])
        self.assertEqual(sorted(sum(parts, [])), sorted(whole))
        self.assertEqual(sorted(rejected), rejects)
        self.assertEqual(self.query("SELECT count(*), count(DISTINCT context) FROM spans"), [(5000, 5000)])
        edited = [row["y"] for row in self.run_flow([{"x": -1}] + records[1:], "--shard", "2/3", "--db", "runs.db", "--resume", status=1)]
        self.assertEqual([y for y in edited if y != -1], parts[2])
        self.assertIn(f"({len(parts[2])} from an earlier run)", self.errors)
        for shard in ["3/3", "1", "1/0", "-1/2", "1/2x", "/2", "1/"]:
            self.run_flow(records, f"--shard={shard}", status=2)


unittest.main()
