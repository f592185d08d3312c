"""Real jobs of mpirun, beside the plain command."""
import gzip
import json
import os
import pathlib
import re
import signal
import subprocess
import time
import unittest
import unittest.mock

import totals_job
from command import PROGRAM, SANITIZED, eventually, lines_of, parse_lines
from tiles_test import RandomBatch, cutting

# Open MPI 5 prints this when a rank's status is not 0, even if it is told to be quiet.
NOTICE_OF_MPIRUN = re.compile(r"^-+\nprterun detected that one or more processes exited .*?^-+\n", re.MULTILINE | re.DOTALL)
MPIRUN = ["mpirun", "--mca", "orte_execute_quiet", "1", "--oversubscribe", "--bind-to", "none", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"] + (["--allow-run-as-root"] if os.geteuid() == 0 else [])
ORDERS = """
    inputs: {id: int, lines: list, weight: {type: double, default: 0}}
    params: {factor: 1}
    where: id % 10 != 3
    nodes:
      priced:
        map: {line: lines}
        nodes: {net: {expr: factor * 100 / line}}
        yield: net
      tagged: {expr: "{'$tags': 'n' + string(id % 2), 'id': id}"}
    outputs: {id: tagged.id, total: priced.sum(), weight: weight}
    """
# Each step notes its word and its rank. The second waits while a file says so.
STEPS = """
    inputs: {word: string}
    nodes:
      first:
        exec: [sh, -c, 'echo "first $0 $OMPI_COMM_WORLD_RANK $PPID" >> ran; echo "$0"', "${word}"]
      second:
        exec: [sh, -c, 'echo "second $0 $OMPI_COMM_WORLD_RANK $PPID" >> ran; while [ -e "wait-$0" ]; do sleep 0.1; done', "${first}"]
        concurrency: 2
    outputs: {word: first}
    """
WORDS = [{"word": f"w{i}"} for i in range(40)]
RESUME = ["run", "flow.yaml", "--input", "in.jsonl", "--output", "out.jsonl", "--db", "runs.db", "--resume"]


class Mpi(RandomBatch):
    def launch(self, ranks, *arguments, elsewhere=()):
        """Ranks after the first can have a folder of their own."""
        others = [":", "-np", str(ranks - 1), *elsewhere, PROGRAM + "-mpi", *arguments] if ranks > 1 else []
        process = self.enterContext(subprocess.Popen([*MPIRUN, "-np", "1", PROGRAM + "-mpi", *arguments, *others], cwd=self.folder,
                                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        self.addCleanup(process.terminate)
        return process

    def job(self, ranks, *arguments, data=b"", **options):
        process = self.launch(ranks, *arguments, **options)
        output, errors = process.communicate(data, timeout=240)
        return process.returncode, output.decode(), NOTICE_OF_MPIRUN.sub("", errors.decode())

    def assert_as_plain(self, *arguments, status, ranks=(1, 2, 3), data=b""):
        def outcome(status, output, errors):
            files = [self.read(name) for name in ["out.csv", "bad.jsonl"]]
            for name in ["out.csv", "bad.jsonl"]:
                (self.folder / name).unlink(missing_ok=True)
            return status, re.sub(r"in [\d.]+ s", "", errors), output, files

        arguments = ["run", "flow.yaml", *arguments]
        output = self.cellflow(*arguments, status=status, data=data)
        expected = outcome(status, output, self.errors)
        for count in ranks:
            got = outcome(*self.job(count, *arguments, data=data))
            self.assertEqual(got[:2], expected[:2], count)
            self.assertTrue(got == expected, count)

    def orders(self, count):
        self.flow(ORDERS)
        return lines_of({"id": i, "lines": list(range(i % 500 != 7, i % 4 + 1))} for i in range(count)) + '{"id": \n'

    def steps(self):
        return [tuple(line.split()) for line in self.read("ran").splitlines()]

    def test_random_workflows_give_what_they_give_in_one_process_without_tiles(self):
        for seed in range(2 if SANITIZED else 12):
            flags = self.prepare(seed)
            self.cellflow(*flags, status=1, env=cutting(0, 1 << 20))
            expected = self.outcome()
            with unittest.mock.patch.dict(os.environ, cutting([256, 5][seed % 2], 1500)):
                status, _, self.errors = self.job(2, *flags)
            self.assertEqual((status, self.outcome()), (1, expected), seed)

    def test_output_rejects_summary_and_status_are_those_of_the_plain_command(self):
        self.write("in.jsonl.gz", gzip.compress(self.orders(20_000).encode()))
        self.assert_as_plain("-i", "in.jsonl.gz", "--rejects", "bad.jsonl", "-p", "factor=3", status=1)
        self.assert_as_plain("-i", "in.jsonl.gz", "--rejects", "bad.jsonl", "-o", "out.csv", "--max-failures", "7", status=1, ranks=[3])
        self.assert_as_plain("-i", "in.jsonl.gz", "--rejects", "bad.jsonl", "--shard", "1/2", status=1, ranks=[2])
        text = "Title\n\nid;lines;weight\n" + "".join(f"{i};[1];{'1.5' if i == 900 else '1,234'}\n" for i in range(1000))
        self.assert_as_plain("-i", "-", "-o", "out.csv", data=text.encode("utf-16"), status=0, ranks=[3])

    def test_a_worker_that_is_out_of_step_fails_the_job_and_its_answers_are_not_kept(self):
        script = "while read x; do [ -e babble ] && echo 0 && sleep 0.3; echo $x; done"
        self.flow(f"nodes: {{a: {{worker: [sh, -c, '{script}'], with: {{n: record.n}}}}}}")
        self.write("in.jsonl", [{"n": 1}])
        self.write("babble", "")
        status, _, errors = self.job(2, *RESUME)
        self.assertEqual((status, self.read("out.jsonl")), (2, ""))
        self.assertIn("may belong to other requests", errors)
        (self.folder / "babble").unlink()
        self.assertEqual(self.job(2, *RESUME)[0], 0)
        self.assertEqual(parse_lines(self.read("out.jsonl")), [{"a": {"n": 1}}])

    def test_files_of_several_formats_give_the_same_totals_and_kept_columns(self):
        self.flow(totals_job.FLOW + "keep: all\n")
        records = totals_job.records(6000)
        self.write("a.jsonl", records[:2000])
        self.write("b.csv", "x,g\n" + "".join(f"{record['x']},{record['g']}\n" for record in records[2000:2003]))
        self.write("c.csv", "g,more,x\n" + "".join(f"{record['g']},m,{record['x']}\n" for record in records[2003:]))
        flags = ["-i", "[abc].*", "-o", "out.csv", "--result", "sums=-"]
        self.assertEqual(parse_lines(self.cellflow("run", "flow.yaml", *flags)), totals_job.answer(records))
        self.assert_as_plain(*flags, status=0, ranks=[3])

    def test_so_are_refusals(self):
        self.write("in.jsonl.gz", gzip.compress(self.orders(20_000).encode())[:-9])
        self.assert_as_plain("-i", "in.jsonl.gz", "-o", "out.csv", status=2, ranks=[2])
        for flags, status in [(["-i", "absent"], 2), (["--resume"], 2), (["-i", "-", "-o", "no/such"], 3), (["-i", "-", "--db", "in.jsonl.gz"], 3), ([], 2)]:
            self.assert_as_plain(*flags, status=status, ranks=[2])

    def test_only_rank_0_needs_the_data_and_all_need_the_same_workflow(self):
        self.write("in.jsonl", self.orders(5))
        (self.folder / "other").mkdir()
        elsewhere = ["--wdir", str(self.folder / "other")]
        for text, status, message in [(None, 2, "rank 1: flow.yaml: cannot open it"), (ORDERS.replace("100", "99"), 2, "is not the same workflow"), (ORDERS, 1, "4 ok")]:
            if text:
                self.write("other/flow.yaml", text)
            ended, _, errors = self.job(2, *RESUME, elsewhere=elsewhere)
            self.assertEqual(ended, status)
            self.assertIn(message, errors)
        self.assertEqual(os.listdir(self.folder / "other"), ["flow.yaml"])

    def test_spans_of_all_ranks_are_one_run(self):
        self.write("in.jsonl", self.orders(3000))
        flags = ["run", "flow.yaml", "-i", "in.jsonl", "--db", "runs.db", "--trace", "values", "--threads", "1"]
        self.cellflow(*flags, status=1)
        self.assertEqual(self.job(3, *flags)[0], 1)
        plain, spread = [self.query(f"""WITH own AS MATERIALIZED (SELECT * FROM spans WHERE run_id = {run})
            SELECT s.node, s.context, s.status, s.error, s.inputs, s.outputs, p.node, p.context
            FROM own s LEFT JOIN own p ON p.span_id = s.parent_span_id ORDER BY 1, 2""") for run in [1, 2]]
        self.assertTrue(plain == spread)
        first, second = self.query("SELECT status, error, span_count, (SELECT count(*) FROM json_each(tags)), threads FROM runs")
        self.assertEqual(second, first[:-1] + (3,))
        self.assertEqual(self.query("SELECT DISTINCT thread / 1000 FROM spans WHERE run_id = 2 ORDER BY 1"), [(0,), (1,), (2,)])
        self.assertEqual(self.query("SELECT count(*) FROM spans s JOIN runs r ON id = run_id WHERE s.start_ns - r.start_ns NOT BETWEEN 0 AND r.duration_ns"), [(0,)])
        self.assertIn("division by zero", self.cellflow("show", "runs.db", "--context", "[507]"))

    def test_slow_records_after_quick_ones_reach_every_rank(self):
        self.flow("inputs: {n: int}\nwhere: n != 0\nnodes: {sum: {expr: 'lists.range(n).map(x, lists.range(1000).map(y, x + y).sum()).sum()'}}")
        self.write("in.jsonl", [{"n": 0}] * 20_000 + [{"n": 100 if SANITIZED else 1500}] * 40)
        self.assertEqual(self.job(2, *RESUME, "--threads", "1")[0], 0)
        self.assertEqual(len(parse_lines(self.read("out.jsonl"))), 40)
        self.assertEqual(self.query("SELECT count(*), count(DISTINCT context), count(DISTINCT thread / 1000) FROM spans"), [(40, 40, 2)])

    def test_a_record_larger_than_one_message(self):
        self.flow("inputs: {text: string}\nnodes: {twice: {expr: text + text}}")
        self.write("in.jsonl", [{"text": letter * 9_000_000} for letter in "abc"])
        self.assert_as_plain("-i", "in.jsonl", "-o", "out.csv", status=0, ranks=[2])

    def stall(self):
        """A job in which all but one record has run, and is saved."""
        self.flow(STEPS)
        self.write("in.jsonl", WORDS)
        self.write("wait-w30", "")
        process = self.launch(3, *RESUME, "--threads", "1")
        self.addCleanup((self.folder / "wait-w30").unlink, missing_ok=True)
        eventually(lambda: len(self.steps()) == 80)
        count = "SELECT count(*) FROM spans WHERE context != '[30]'"
        before = None
        while before != (before := self.query(count)):
            time.sleep(0.5)
        return process, {int(rank): int(pid) for _, _, rank, pid in self.steps()}

    def finish(self, ranks):
        (self.folder / "wait-w30").unlink()
        self.write("ran", "")
        self.assertEqual(self.job(ranks, *RESUME)[0], 0) if ranks else self.cellflow(*RESUME)
        self.assertEqual(parse_lines(self.read("out.jsonl")), WORDS)
        self.assertEqual([step[:2] for step in self.steps()], [("second", "w30")])

    def lose(self, rank, ranks_after):
        process, pids = self.stall()
        os.kill(pids[rank], signal.SIGKILL)
        self.assertNotEqual(process.wait(60), 0)
        self.assertEqual(self.read("out.jsonl"), "")
        self.assertIn(json.loads(self.cellflow("runs", "runs.db", "--json"))[0]["status"], ["crashed", "cancelled"])
        self.finish(ranks_after)

    def test_a_lost_rank_ends_the_job_and_other_ranks_resume_it(self):
        self.lose(2, ranks_after=2)

    def test_the_plain_command_resumes_after_rank_0_is_lost(self):
        self.lose(0, ranks_after=0)

    def test_idle_ranks_sleep_and_a_signal_to_any_saves_the_batch(self):
        process, pids = self.stall()

        def wakes_and_ticks(pid):
            folder = pathlib.Path(f"/proc/{pid}")
            return int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", (folder / "status").read_text())[1]), sum(map(int, (folder / "stat").read_text().split()[13:15]))

        before = [wakes_and_ticks(pid) for pid in pids.values()]
        time.sleep(1)
        for pid, (sleeps, ticks) in zip(pids.values(), before):
            now = wakes_and_ticks(pid)
            self.assertGreater(now[0] - sleeps, now[1] - ticks, "it has slept less often than it has used a tick")
        os.kill(pids[1], signal.SIGTERM)
        self.assertEqual(process.wait(60), 143)
        self.assertIn("--resume goes on", process.stderr.read().decode())
        self.assertEqual(self.query("SELECT status FROM runs"), [("cancelled",)])
        self.finish(1)


if __name__ == "__main__":
    unittest.main()
