"""A batch against a full disk, kills, a second writer and a damaged database."""
import collections
import contextlib
import resource
import sqlite3
import subprocess
import unittest

from command import SANITIZED, CommandTest, eventually, parse_lines

RUN = ["run", "flow.yaml", "-i", "in.jsonl", "-o", "out.jsonl", "--db", "runs.db", "--resume", "--threads", "2"]

# It notes in the file "ran" that it did, and waits while its number is at least that in the file "gate".
EFFECT = """
    inputs: {n: int}
    nodes:
      said:
        exec: [sh, -c, 'echo $0 >> ran; while [ $0 -ge "$(cat gate)" ]; do sleep 0.02; done; echo $0', "${n}"]
        concurrency: 2
    """


class Faults(CommandTest):
    def squares(self, count):
        self.flow("inputs: {n: int}\nnodes: {q: {expr: n * n}}")
        self.write("in.jsonl", [{"n": n} for n in range(count)])
        return [{"q": n * n} for n in range(count)]

    def start_waiting_at(self, number):
        self.write("gate", str(number))
        process = self.start(*RUN)
        eventually(lambda: any(int(ran) >= number for ran in self.read("ran").split()))
        return process

    def test_a_disk_that_fills_at_any_size_keeps_the_old_output_and_the_batch_resumes(self):
        clean = self.squares(5000)
        statuses = set()
        least = 1 if SANITIZED else 0  # TSan writes a file of its own before main
        for size in [least, 1000] + list(range(20_000, 900_000, 200_000 if SANITIZED else 30_000)) + [10**8]:
            with self.subTest(size):
                for path in self.folder.glob("runs.db*"):
                    path.unlink()
                self.write("out.jsonl", "old")
                process = self.start(*RUN, preexec_fn=lambda size=size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
                errors = process.communicate()[1].decode()
                statuses.add(process.returncode)
                if process.returncode != 0:
                    self.assertRegex(errors, r"cellflow: .*(runs\.db|out\.jsonl): .*(disk|File too large)")
                self.assertTrue(self.read("out.jsonl") == "old" and process.returncode != 0 or parse_lines(self.read("out.jsonl")) == clean)
                self.cellflow(*RUN)
                self.assertTrue(parse_lines(self.read("out.jsonl")) == clean)
                self.assertEqual(self.query("PRAGMA integrity_check"), [("ok",)])
        self.assertEqual(statuses, {0, 3})

    def test_kills_during_a_batch_and_during_its_resumes_repeat_no_saved_effect(self):
        self.flow(EFFECT)
        self.write("in.jsonl", [{"n": n} for n in range(40)])
        saved = set()
        for number in [8, 20, 33]:
            process = self.start_waiting_at(number)
            eventually(lambda: self.query("SELECT count(*) > 0 FROM spans WHERE run_id = (SELECT max(id) FROM runs WHERE status = 'running')") == [(1,)])
            process.kill()
            process.wait()
            self.assertEqual(self.read("out.jsonl"), "")
            self.assertEqual(saved & set(self.read("ran").split()), set())
            self.write("ran", "")
            saved |= {context.strip("[]") for context, in self.query("SELECT context FROM spans WHERE status = 'ok'")}
        self.write("gate", "99")
        self.cellflow(*RUN)
        self.assertEqual(parse_lines(self.read("out.jsonl")), [{"said": str(n)} for n in range(40)])
        self.assertEqual(saved & set(self.read("ran").split()), set())
        self.assertEqual(collections.Counter(self.query("SELECT status FROM runs")), {("crashed",): 3, ("ok",): 1})

    def test_a_second_writer_is_refused_and_disturbs_nothing(self):
        self.flow(EFFECT)
        self.write("in.jsonl", [{"n": 1}])
        first = self.start_waiting_at(1)
        self.cellflow(*RUN, status=3)
        self.assertIn("runs.db: another Runtime or process is writing it", self.errors)
        self.write("gate", "99")
        self.assertEqual(first.wait(60), 0)
        self.assertEqual((self.read("ran"), self.read("out.jsonl"), self.query("SELECT status FROM runs")), ("1\n", '{"said":"1"}\n', [("ok",)]))

    def test_a_closed_pipe_loses_no_saved_record(self):
        clean = self.squares(100_000)
        process = self.start(*RUN[:4], *RUN[6:], stdin=subprocess.DEVNULL)
        self.assertEqual(process.stdout.readline(), b'{"q":0}\n')
        process.stdout.close()
        self.assertEqual(process.wait(60), 141)
        self.cellflow(*RUN)
        self.assertRegex(self.errors, r"\(\d+ from an earlier run\)")
        self.assertTrue(parse_lines(self.read("out.jsonl")) == clean)

    def test_a_damaged_result_is_never_given_out_and_the_batch_can_start_again(self):
        clean = self.squares(100)
        self.cellflow(*RUN)
        self.write("runs.db", (self.folder / "runs.db").read_bytes().replace(b'{"q":2500}', b'{"q":2501}'))
        self.cellflow(*RUN, status=3)
        self.assertIn("runs.db: the database is damaged", self.errors)
        self.assertEqual(parse_lines(self.read("out.jsonl")), clean)
        self.cellflow(*RUN[:-3])
        self.cellflow(*RUN)
        self.assertIn("100 from an earlier run", self.errors)

    def test_a_damaged_span_is_not_shown(self):
        self.squares(3)
        self.cellflow(*RUN, "--trace", "values")
        with contextlib.closing(sqlite3.connect(self.folder / "runs.db")) as database, database:
            database.execute("""UPDATE stored_spans SET spans = replace(spans, '"value":4', '"value":5')""")
        self.cellflow("show", "runs.db", "--json", status=2)
        self.assertIn("runs.db: the database is damaged", self.errors)


unittest.main()
