"""The python node, and the options that it shares with workers: ids, batch and env."""

import sys
import unittest

from service import ServiceTest


def numbered(count):
    return [{"n": n} for n in range(count)]


class Python(ServiceTest):
    def step(self, source, options=""):
        self.write("step.py", source)
        self.flow("nodes: {a: {python: 'step.py:work', with: {n: record.n}, %s}}" % options)

    def test_the_file_is_imported_once_and_print_harms_nothing(self):
        self.step(
            """
            import os, sys
            print("loading")
            def work(n):
                print('{"id": 1, "value": "stray"}')
                os.system("echo from a child")
                return [n, "é", sys.stdin.read()]
            if __name__ == "__main__":
                raise SystemExit("it is not a script")
            """,
            "concurrency: 1",
        )
        self.assertEqual(self.values(numbered(20)), [[n, "é", ""] for n in range(20)])
        self.assertEqual((self.errors.count("loading"), self.errors.count("from a child")), (1, 20))

    def test_the_path_is_from_the_workflow_and_neighbours_can_be_imported(self):
        (self.folder / "my flow").mkdir()
        self.write("json.py", "raise SystemExit('the current folder is in the path')")
        self.write("my flow/helper.py", "FACTOR = 3")
        self.write("my flow/step.py", b"\xef\xbb\xbfimport helper\r\ndef work(): return helper.FACTOR\r\n")
        self.write("my flow/flow.yaml", "nodes: {a: {python: 'step.py:work', interpreter: '%s'}}" % sys.executable)
        self.assertEqual(self.cellflow("run", "my flow/flow.yaml"), '{"a":3}\n')

    def test_an_exception_fails_its_record_with_its_traceback(self):
        self.step(
            """
            import os, sys
            def work(n):
                if n == 1: return 1 / 0
                if n == 2: sys.exit(3)
                if n == 3: return {1, 2}
                if n == 4: return float("nan")
                if n == 5: os.abort()
                return n
            """
        )
        self.assertEqual(self.values(numbered(8), status=1), [0, 6, 7])
        messages = self.rejects("error")
        self.assertRegex(messages[0], r'^ZeroDivisionError: .*\nTraceback.*\n  File ".*step.py", line 4, in work')
        self.assertIn("SystemExit: 3", messages[1])
        self.assertIn("JSON has no set", messages[2])
        self.assertIn("cannot be written as JSON", messages[3])
        self.assertIn("the Python function step.py:work was killed by SIGABRT", messages[4])

    def test_coroutines_generators_dates_and_arrays(self):
        self.step(
            """
            import array, asyncio, datetime
            async def work(n):
                await asyncio.sleep(0)
                return [(i for i in range(n)), datetime.date(2024, 3, 4), array.array("i", [n])]
            """
        )
        self.assertEqual(self.values([{"n": 2}]), [[[0, 1], "2024-03-04", [2]]])

    def test_a_file_that_cannot_be_loaded_stops_the_run_once(self):
        for source, cause in [("import work", "No module named"), ("def work(:", "SyntaxError"), ("work = 1", "no f")]:
            with self.subTest(source):
                self.step(source)
                self.run_flow(numbered(100), status=2)
                self.assertEqual(self.errors.count("cannot be loaded"), 1)
                self.assertIn(cause, self.errors)
        self.assert_refused("nodes: {a: {python: 'step.py:wrok'}}", "step.py has no function wrok")
        self.assert_refused("nodes: {a: {python: 'other.py:work'}}", "there is no file")
        self.assert_refused("nodes: {a: {python: step.py}}", "a file and a function")
        self.assert_refused("nodes: {a: {python: 'step.py:work', env: {A: '${record.n}'}}}", "env can use only params")

    def test_arguments_that_do_not_fit_are_explained(self):
        self.step("def work(items): return items")
        self.run_flow(numbered(1), status=1)
        self.assertIn('is given "with" as keyword arguments, or one list with batch', self.errors)

    def test_a_timeout_replaces_the_process(self):
        self.step("import time\ndef work(n): time.sleep(200 * (n == 1)); return n", "timeout: 1s, startup_timeout: 1m")
        self.flow(self.read("flow.yaml").replace("timeout: 1s", "concurrency: 1, timeout: 1s"))
        self.assertEqual(self.values(numbered(3), "--threads", "1", status=1), [0, 2])
        self.assertIn("timed out", self.errors)

    def test_a_batch_is_one_list_whose_items_fail_by_themselves(self):
        self.step(
            """
            def work(items):
                for item in items:
                    n = item["n"]
                    yield {3: ValueError("three"), 4: {"$error": "four"}, 5: {5}}.get(n, [n, len(items)])
            """,
            "batch: {size: 50, wait: 1h}",
        )
        self.assertEqual(self.values(numbered(2000), status=1), [[n, 50] for n in range(2000) if n not in (3, 4, 5)])
        self.assertEqual(self.rejects("error")[:2], ["ValueError: three", "four"])

    def test_a_batch_of_the_wrong_size_gives_no_record_an_answer(self):
        self.step("def work(items): return items[1:]", "batch: {size: 4, wait: 1h}")
        self.assertEqual(self.values(numbered(4), status=1), [])
        self.assertIn("a batch of 4 needs a list of as many answers, and got a list of 3", self.errors)

    def test_a_part_of_a_batch_leaves_while_the_input_is_open(self):
        self.step("def work(items): return [item['n'] for item in items]", "batch: 100")
        process = self.start("run", "flow.yaml", "--input", "-")
        process.stdin.write(b'{"n": 1}\n{"n": 2}\n')
        process.stdin.flush()
        self.assertEqual([process.stdout.readline(), process.stdout.readline()], [b'{"a":1}\n', b'{"a":2}\n'])


class Workers(ServiceTest):
    def worker(self, body, options):
        self.write("worker.py", "import json, os, sys\nfor line in sys.stdin:\n  asked = json.loads(line)\n  " + body)
        self.flow("nodes: {a: {worker: [python3, -u, worker.py], with: {n: record.n}, %s}}" % options)

    def test_with_ids_stray_lines_shift_nothing(self):
        answer = "json.dumps({'id': asked['id'], 'value': asked['with']['n']})"
        self.worker(f"print('hello', 42, line, {answer}, {answer}, '[1]', sep='\\n')", "ids: true, concurrency: 2")
        self.assertEqual(self.values(numbered(200)), list(range(200)))
        self.assertEqual(self.errors.count("Such lines are ignored"), 1)

    def test_with_ids_an_error_or_a_broken_answer_fails_its_record(self):
        answers = """['{"id": %d, "$error": "no"}', '{"id": %d}', '{"id": %d, "value": }', '{"id": %d, "value": 3}']"""
        self.worker(f"print({answers}[asked['with']['n']] % asked['id'])", "ids: true")
        self.assertEqual(self.values(numbered(4), status=1), [3])
        self.assertEqual(self.rejects("error")[0], "no")
        self.assertIn('it has no "value"', self.rejects("error")[1])

    def test_a_batch_and_env(self):
        body = "print(json.dumps([item['n'] * int(os.environ['FACTOR']) for item in asked]))"
        self.worker(body, "batch: {size: 7, wait: 5ms}, env: {FACTOR: 3}")
        self.assertEqual(self.values(numbered(100)), [3 * n for n in range(100)])

    def test_env_can_say_where_the_program_is(self):
        (self.folder / "tools").mkdir()
        self.write("tools/own", "#!/bin/sh\necho found $HOME")
        (self.folder / "tools/own").chmod(0o755)
        self.set_variables(HOME="kept")
        self.flow("nodes: {a: {exec: [own], env: {PATH: '${workflow_dir}/tools'}}}")
        self.assertEqual(self.values([{}]), ["found kept"])
        self.assertNotIn("warning", self.errors)


if __name__ == "__main__":
    unittest.main()
