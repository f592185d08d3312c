"""A program ends with the command, a worker's answers can be trusted, and no effect happens twice."""
import fcntl
import os
import resource
import signal
import termios
import threading
import unittest

from command import SANITIZED, CommandTest, eventually, is_alive, parse_lines

RESUME = ["--db", "runs.db", "--resume"]

# It answers n with n. While the file "babble" is there, it prints a stray line of JSON a moment before its answer to 3.
ECHO_WORKER = """
    import json, os, sys, time
    for line in sys.stdin:
        n = json.loads(line)["n"]
        print(n, file=open("asked", "a"))
        if n == 3 and os.path.exists("babble"):
            print('{"progress": 1}', flush=True)
            time.sleep(0.3)
        print(n, flush=True)
    """


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


class EffectsTest(CommandTest):
    def numbers(self, count):
        return self.write("in.jsonl", [{"n": n} for n in range(count)])

    def take_lines(self, name):
        lines = sorted(self.read(name).splitlines())
        self.write(name, "")
        return lines


class Records(EffectsTest):
    def test_a_record_is_the_typed_inputs_that_the_workflow_reads(self):
        self.flow(
            """
            inputs: {id: string, price: double, paid: bool, unread: {type: int, default: 0}}
            nodes: {bill: {exec: [sh, -c, 'echo $0 >> ran', "${id}"]}}
            outputs: {price: price, paid: paid}
            """
        )
        for text, runs, price in [
            ("id,price,paid\nA,19.50,true\n", 1, 19.5),
            ("id,price,paid\nA,19.5,TRUE\n", 0, 19.5),
            ("id,price,paid,note,unread\nA,19.5,true,new,7\n", 0, 19.5),
            ("Paid;Price;ID\nyes;19,50;A\n", 0, 19.5),
            ('{"paid": true, "id": "A", "price": 1.95e1, "more": []}', 0, 19.5),
            ("id,price,paid\nA,20,true\n", 1, 20),
        ]:
            with self.subTest(text):
                self.assertEqual(self.run_flow(self.write("in", text), *RESUME), [{"price": price, "paid": True}])
                self.assertEqual(len(self.take_lines("ran")), runs)

    def test_only_the_keys_that_are_read_count(self):
        self.flow("""inputs: {user: map}\nnodes: {mail: {exec: [sh, -c, 'echo >> ran', "${user.id}${record.kind}"]}}""")
        for record, runs in [
            ({"user": {"id": 1, "seen": 1}, "kind": "a"}, 1),
            ({"kind": "a", "other": 0, "user": {"seen": 2, "id": 1}}, 0),
            ({"user": {"id": 1}, "kind": "b"}, 1),
        ]:
            self.run_flow([record], *RESUME)
            self.assertEqual(len(self.take_lines("ran")), runs)

    def saved_bytes(self, kinds):
        return self.query(f"SELECT total(length(data)) FROM stored_checkpoints WHERE kind IN ({kinds})")[0][0]

    def test_what_is_saved_follows_the_input_of_the_day(self):
        self.flow("inputs: {n: int}\nnodes: {q: {expr: 1000 / (n % 1000)}}")
        sizes = []
        for day in range(1, 6):
            records = [{"n": 5}] + [{"n": day * 10_000 + n} for n in range(3000)]
            outputs = self.run_flow(records, *RESUME, "--trace", "off", status=1)
            self.assertEqual(outputs, [{"q": 1000 // (record["n"] % 1000)} for record in records if record["n"] % 1000])
            sizes.append(self.saved_bytes("9, 10, 11"))
        self.assertEqual(set(sizes), {sizes[0]})
        self.run_flow("in.jsonl", *RESUME, status=1)
        self.assertIn("(2998 from an earlier run)", self.errors)

    def test_a_record_that_comes_back_repeats_no_call_until_it_is_pruned(self):
        self.flow(
            """
            nodes:
              paid: {exec: [sh, -c, 'echo $0 >> ran', "${record.word}"]}
              check: {expr: "record.word == 'x' ? 1 / 0 : 1", after: paid}
            """
        )

        def calls_for(words):
            self.run_flow([{"word": word} for word in words], *RESUME, status=1)
            return "".join(self.take_lines("ran"))

        self.assertEqual([calls_for(words) for words in ["abx", "xc", "dx", "bxa", "bx"]], ["abx", "c", "d", "", ""])
        self.cellflow("prune", "runs.db", "--older-than", "1d")
        self.assertEqual(calls_for("bxd"), "")
        self.assertIn("of records that have left the input", self.cellflow("prune", "runs.db", "--keep", "1"))
        self.assertEqual(self.saved_bytes("11"), 0)
        self.assertEqual(calls_for("abcdx"), "ac")

    def test_a_failed_record_keeps_its_calls_while_all_the_others_succeed(self):
        self.flow(
            """
            nodes:
              paid: {exec: [sh, -c, 'echo $0 >> ran', "${record.word}"]}
              check: {expr: "record.word == 'x' ? 1 / 0 : 1", after: paid}
            """
        )
        for words, status in [("ax", 1), ("a", 0), ("ax", 1)]:
            self.run_flow([{"word": word} for word in words], *RESUME, status=status)
        self.assertEqual(sorted(self.take_lines("ran")), ["a", "x"])

    def test_a_resume_waits_a_moment_for_the_lock(self):
        self.flow("nodes: {q: {expr: 1}}")
        with open(self.folder / "runs.db-lock", "wb") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            self.run_flow([{}], *RESUME, status=3)
            self.assertIn("another Runtime or process", self.errors)
            release = threading.Timer(0.2, fcntl.lockf, [lock, fcntl.LOCK_UN])
            release.start()
            self.assertEqual(self.run_flow([{}], *RESUME), [{"q": 1}])
            release.join()


class Programs(EffectsTest):
    def test_programs_and_their_children_die_with_the_command(self):
        script = "[sh, -c, \"trap '' TERM; sleep 600 & echo $$ $! >> pids; wait\"]"
        self.flow(f"nodes:\n  a: {{exec: {script}}}\n  b: {{worker: {script}}}")
        for signals in [[signal.SIGKILL], [signal.SIGQUIT], [signal.SIGINT, signal.SIGTERM]]:
            with self.subTest(signals):
                self.write("pids", "")
                process = self.start("run", "flow.yaml", preexec_fn=limit(resource.RLIMIT_CORE, 0))
                eventually(lambda: len(self.read("pids").split()) == 4)
                for number in signals:
                    process.send_signal(number)
                process.wait()
                eventually(lambda: not any(map(is_alive, self.read("pids").split())))

    def test_a_program_may_clean_up_before_it_is_killed_and_before_its_retry(self):
        # A shell puts off its traps while it runs a command, but not while it waits.
        script = "mkdir lock || exit 9; trap 'sleep 0.2; rmdir lock' EXIT; trap exit TERM; "
        script += "sleep 600 & echo >> began; wait"
        self.flow(
            f'nodes:\n  job: {{exec: [sh, -c, "{script}"], timeout: 500ms, retry: 1, backoff: 0ms, concurrency: 1}}'
        )
        self.run_flow([{}], status=1)
        self.assertEqual((self.rejects("error"), self.take_lines("began")), (["timed out after 500 ms"], ["", ""]))
        self.assertFalse((self.folder / "lock").exists())

        self.flow(f'nodes:\n  job: {{exec: [sh, -c, "{script}"]}}')
        process = self.start("run", "flow.yaml")
        eventually(lambda: self.read("began"))
        process.terminate()
        self.assertEqual(process.wait(), 143)
        self.assertFalse((self.folder / "lock").exists())

    def test_a_retry_goes_ahead_of_new_records(self):
        script = "echo $0 >> ran; sleep 0.02; [ $0 != 0 ]"
        self.flow(
            f"""nodes:\n  a: {{exec: [sh, -c, '{script}', "${{record.n}}"], retry: 1, backoff: 1s, concurrency: 2}}"""
        )
        self.run_flow(self.numbers(200), "--max-failures", "1", status=1)
        ran = self.take_lines("ran")
        self.assertEqual(ran.count("0"), 2)
        self.assertLess(len(ran), 30)

        self.flow(self.read("flow.yaml").replace("1s", "0ms"))
        self.run_flow(self.numbers(60), status=1)
        self.assertNotIn("0", self.read("ran").split()[30:])

    def test_a_lack_of_descriptors_is_no_failure_of_a_node(self):
        self.flow(
            """
            nodes:
              a: {exec: [sh, -c, 'sleep 0.05; echo $0', "${record.n}"], concurrency: 32,
                  timeout: 30s, fallback: "'lost'"}
              b: {worker: [sh, -c, 'while read x; do sleep 0.05; echo $x; done'], with: {n: record.n},
                  concurrency: 32, fallback: "'lost'"}
            """
        )
        output = self.cellflow(
            "run", "flow.yaml", "-i", self.numbers(40), *RESUME, preexec_fn=limit(resource.RLIMIT_NOFILE, 64)
        )
        self.assertEqual(parse_lines(output), [{"a": str(n), "b": {"n": n}} for n in range(40)])
        self.assertIn("fewer programs run at once", self.errors)

    @unittest.skipIf(SANITIZED, "a sanitizer needs more descriptors and more addresses")
    def test_without_room_for_even_one_program_the_batch_stops(self):
        self.flow("nodes: {a: {exec: [echo], fallback: \"'lost'\"}}")
        output = self.cellflow(
            "run", "flow.yaml", "-i", self.numbers(3), status=2, preexec_fn=limit(resource.RLIMIT_NOFILE, 13)
        )
        self.assertEqual(output, "")
        self.assertIn("no program can be started", self.errors)

    @unittest.skipIf(SANITIZED, "a sanitizer needs more addresses")
    def test_many_programs_take_no_thread_each(self):
        self.flow(
            "nodes:\n  a: {exec: [sh, -c, 'echo >> began; read x < gate; ls /proc/$PPID/task | wc -l'], "
            "concurrency: 200, parse: json}"
        )
        os.mkfifo(self.folder / "gate")
        with open(self.folder / "gate", "r+b", buffering=0) as gate:
            process = self.start(
                "run",
                "flow.yaml",
                "-i",
                self.numbers(200),
                "--threads",
                "2",
                preexec_fn=limit(resource.RLIMIT_AS, 4 << 30),
            )
            eventually(lambda: len(self.read("began")) == 200)
            gate.write(b"\n" * 200)
            threads = [row["a"] for row in parse_lines(process.communicate()[0].decode())]
        self.assertEqual(len(threads), 200)
        self.assertLess(max(threads), 12)

    def test_a_program_that_wants_the_terminal_fails(self):
        ours, theirs = os.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        for kind, script in [
            ("exec", "read x < /dev/tty"),
            ("exec", "stty -echo < /dev/tty; :"),
            ("worker", "read x < /dev/tty"),
        ]:
            self.flow(f"nodes: {{a: {{{kind}: [sh, -c, '{script}']}}}}")
            self.cellflow(
                "run",
                "flow.yaml",
                status=1,
                start_new_session=True,
                preexec_fn=lambda: fcntl.ioctl(theirs, termios.TIOCSCTTY, 0),
            )
            self.assertIn("sh wants a terminal", self.errors)

    def test_windows_line_ends_are_dropped_or_named(self):
        self.flow(
            r"nodes: {lines: {exec: [printf, 'a\r\n\r\nb\rc\r\n'], parse: lines}, text: {exec: [printf, 'a\r\n']}}"
        )
        self.assertEqual(self.run_flow([{}]), [{"lines": ["a", "", "b\rc"], "text": "a"}])
        self.flow("nodes: {a: {exec: [./script]}}")
        for script, cause in [
            (b"#!/bin/sh\r\necho\r\n", "CRLF"),
            (b"#!/no/such\n", "the interpreter"),
            (b"echo\n", "starts with #!"),
        ]:
            (self.folder / self.write("script", script)).chmod(0o755)
            self.run_flow([{}], status=1)
            self.assertIn(cause, self.rejects("error")[0])

    def test_the_standard_error_of_a_success_is_in_its_span(self):
        self.flow("nodes: {a: {exec: [sh, -c, 'echo careful >&2']}}")
        self.run_flow([{}], "--db", "runs.db")
        self.assertEqual(
            self.query("SELECT metadata FROM spans WHERE metadata IS NOT NULL"), [('{"stderr":"careful"}',)]
        )


class Workers(EffectsTest):
    def test_a_stray_line_of_json_fails_the_batch_and_keeps_none_of_the_answers(self):
        self.write("worker.py", ECHO_WORKER)
        self.flow(
            """
            nodes:
              paid: {exec: [sh, -c, 'echo $0 >> ran', "${record.n}"], concurrency: 1}
              same: {worker: [python3, worker.py], with: {n: record.n}, concurrency: 1, after: paid}
            outputs: {same: same}
            """
        )
        for count in [4, 12]:
            with self.subTest(count):
                self.write("babble", "")
                self.write("ran", "")
                self.write("out.jsonl", "old\n")
                self.run_flow(self.numbers(count), "-o", "out.jsonl", "--db", "runs.db", status=2)
                self.assertRegex(self.errors, 'the worker python3 of the node "same" .* may belong to other requests')
                self.assertEqual(self.read("out.jsonl"), "old\n")
                (self.folder / "babble").unlink()
                self.write("asked", "")
                self.assertEqual(self.run_flow("in.jsonl", *RESUME), [{"same": n} for n in range(count)])
                self.assertEqual(len(self.take_lines("asked")), count)
                self.assertEqual(self.take_lines("ran").count("0"), 1)

    def test_a_shifted_worker_that_then_dies_or_hangs_fails_the_batch(self):
        for ending in ["exit 1", "kill -9 $$", "sleep 600"]:
            with self.subTest(ending):
                self.write("worker.sh", f"read x; echo 99; sleep 0.3; {ending}")
                self.flow("nodes: {a: {worker: [sh, worker.sh], with: {n: record.n}, concurrency: 1, timeout: 2s}}")
                self.run_flow(self.numbers(3), "-o", "out.jsonl", status=2)
                self.assertIn("before it had read the next request. So its answers may belong to other", self.errors)
                self.assertEqual(self.read("out.jsonl"), "")

    def test_a_worker_may_exit_with_a_failure_after_it_has_reported_an_error(self):
        self.write("worker.sh", """read x; echo '{"$error": "no"}'; sleep 0.1; exit 1""")
        self.flow("nodes: {a: {worker: [sh, worker.sh], concurrency: 1}}")
        self.run_flow(self.numbers(3), status=1)
        self.assertEqual(self.rejects("error"), ["no"] * 3)

    def test_a_parent_that_ignores_sigchld_hides_no_status(self):
        self.flow("nodes: {a: {exec: [echo, fine]}}")
        output = self.cellflow("run", "flow.yaml", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
        self.assertEqual(parse_lines(output), [{"a": "fine"}])

    def test_other_text_at_the_end_and_a_worker_that_answers_once_are_harmless(self):
        for script in ["cat; echo bye", "read x; echo $x"]:
            self.flow(f"nodes: {{a: {{worker: [sh, -c, '{script}'], with: {{n: record.n}}, concurrency: 1}}}}")
            self.assertEqual(self.run_flow(self.numbers(20)), [{"a": {"n": n}} for n in range(20)])

    def test_a_worker_that_does_not_flush_gets_a_hint(self):
        self.flow("nodes: {a: {worker: [sh, -c, 'read x; sleep 600']}}")
        process = self.start("run", "flow.yaml")
        self.assertIn(b"It must flush each answer", process.stderr.readline())

    def test_a_worker_that_cannot_start_stops_the_batch(self):
        for script, more, cause in [
            ("exit 3", "", "exited with status 3"),
            ("sleep 600", ", timeout: 100ms", '"startup_timeout"'),
        ]:
            self.flow(f"nodes: {{a: {{worker: [sh, -c, 'echo >> starts; {script}'], concurrency: 1{more}}}}}")
            self.run_flow(self.numbers(200), status=2)
            self.assertRegex(self.errors, "failed to start 5 times in a row.*" + cause)
            self.assertLessEqual(len(self.take_lines("starts")), 5)

    def test_startup_allows_for_a_slow_start(self):
        self.flow(
            "nodes: {a: {worker: [sh, -c, 'sleep 1.3; cat'], with: {n: record.n}, timeout: 1s, startup_timeout: 60s}}"
        )
        self.assertEqual(len(self.run_flow(self.numbers(5))), 5)


unittest.main()
