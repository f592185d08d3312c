"""exec and worker."""
import json
import unittest

from command import CommandTest, eventually, is_alive

WORKER = """
    import json, os, sys, time
    for line in sys.stdin:
        x = json.loads(line)["x"]
        if x == "die": os._exit(3)
        if x == "hang": time.sleep(600)
        special = {"garbage": "not json", "twice": "1\\n2", "refuse": '{"$error": "no thanks"}', "tag": '{"$tags": "seen", "pid": 0}'}
        os.write(1, (special.get(str(x), json.dumps({"x": x, "pid": os.getpid()})) + "\\n").encode())
    open("closed", "w")
    """


class Processes(CommandTest):
    def test_data_reaches_a_program_as_one_unchanged_argument(self):
        self.flow("""
            nodes:
              said:
                exec: [printf, "%s|", "${record.text}", "<${ {'a': '}'}.a }${[1, 2.0]}>", "$${kept}"]
            """)
        self.write("x", "kept")
        texts = ["; rm -rf x", "$(id)", "a\nb", "", "${record}", "* 'q' \"é\""]
        self.assertEqual(self.run_flow([{"text": text} for text in texts]), [{"said": text + "|<}[1,2.0]>|${kept}|"} for text in texts])
        self.assertEqual(self.read("x"), "kept")
        self.run_flow([{"text": "a\0b"}, {"text": None}], status=1)
        self.assertEqual([error[:22] for error in self.rejects("error")], ["an argument cannot hol", "null has no text to gi"])

    def test_standard_input_and_the_three_ways_to_parse(self):
        self.flow("""
            nodes:
              text: {exec: [cat], stdin: record.text}
              lines: {exec: [cat], stdin: record.text, parse: lines}
              json: {exec: [cat], stdin: "{'k': [1]}", parse: json}
              filled: {exec: [cat], stdin: "${size(lines)} lines"}
              none: {exec: [cat]}
              unread: {exec: ["true"], stdin: record.text}
            """)
        long = "a" * 1_000_000
        self.assertTrue(self.run_flow([{"text": f"{long}\n\nb\n\n"}]) == [
            {"text": f"{long}\n\nb\n", "lines": [long, "", "b", ""], "json": {"k": [1]}, "filled": "4 lines", "none": "", "unread": ""}])

    def test_a_failure_has_the_status_and_the_tail_of_standard_error(self):
        self.flow('nodes:\n  run: {exec: ["${record.program}", -c, "${record.script}"], parse: json}')
        scripts = ["seq 100000 >&2; exit 4", "kill -SEGV $$", "echo nonsense", "yes"]
        self.run_flow([{"program": "sh", "script": script} for script in scripts] + [{"program": "no-such-program", "script": ""}], status=1)
        tail, *others = self.rejects("error")
        self.assertRegex(tail, r"^sh exited with status 4: [\d\n]{900,1000}$")
        self.assertTrue(tail.endswith("\n100000"))
        for error, expected in zip(others, ["sh was killed by SIGSEGV", "the output of sh: malformed JSON", "longer than 64 MiB", "No such file"], strict=True):
            self.assertIn(expected, error)

    def test_a_timed_out_child_and_its_children_are_gone(self):
        self.flow("""
            nodes:
              slow:
                exec: [sh, -c, "trap '' TERM; sleep 600 & echo $$ $! > pids; wait"]
                timeout: 1s
            """)
        self.run_flow([{}], status=1)
        self.assertEqual(self.rejects("error"), ["timed out after 1 s"])
        child, grandchild = self.read("pids").split()
        eventually(lambda: not is_alive(child) and not is_alive(grandchild))

    def test_two_threads_keep_fifty_children_busy(self):
        (self.folder / "here").mkdir()
        self.flow("""
            nodes:
              meet:
                exec: [sh, -c, 'touch "here/$0"; until set -- here/*; [ $# = 50 ]; do sleep 0.1; done', "${record.n}"]
                concurrency: 50
                timeout: 100s
            """)
        self.assertEqual(len(self.run_flow([{"n": n} for n in range(50)], "--threads", "2")), 50)

    def test_concurrency_holds_across_records_and_within_a_map(self):
        visit = "exec: [sh, -c, 'echo 1 >> log; sleep 0.01; echo -1 >> log']"
        for nodes, records in [(f"a: {{{visit}, concurrency: 2}}", 30), (f"m: {{map: {{x: lists.range(30)}}, concurrency: 2, nodes: {{a: {{{visit}}}}}, yield: a}}", 1)]:
            self.flow(f"nodes:\n  {nodes}")
            self.write("log", "")
            self.run_flow([{}] * records, "--threads", "8")
            steps = [int(step) for step in self.read("log").split()]
            self.assertEqual(len(steps), 60)
            self.assertLessEqual(max(sum(steps[:end]) for end in range(60)), 2)

    def test_after_orders_nodes_and_a_slow_one_holds_no_other_back(self):
        self.flow("""
            nodes:
              slow: {exec: [sh, -c, "until [ -e second ]; do sleep 0.01; done"], timeout: 60s}
              second: {exec: [mv, first, second], after: [first]}
              first: {exec: [touch, first]}
            """)
        self.run_flow([{}], "--threads", "1")

    def test_a_worker_that_dies_or_babbles_fails_only_its_record_and_is_replaced(self):
        self.write("worker.py", WORKER)
        self.flow("nodes:\n  answer: {worker: [python3, worker.py], with: {x: record.x}, concurrency: 1, timeout: 3s}")
        large = "a" * 300_000
        inputs = [1, 2, "die", 3, "garbage", 4, "twice", 5, "hang", large, "refuse", 6, "tag"]
        answers = [row["answer"] for row in self.run_flow([{"x": x} for x in inputs], "--threads", "1", "--db", "runs.db", status=1)]
        self.assertEqual([answer.get("x") for answer in answers], [1, 2, 3, 4, 5, large, 6, None])
        self.assertEqual(len({answer["pid"] for answer in answers[:-1]}), 5)
        expected = ["exited with status 3 without an answer", 'answered "not json"', "more than one line", "timed out", "no thanks"]
        for error, part in zip(self.rejects("error"), expected, strict=True):
            self.assertIn(part, error)
        self.assertEqual((answers[-1], json.loads(self.query("SELECT tags FROM runs")[0][0])), ({"pid": 0}, ["seen"]))
        self.assertTrue((self.folder / "closed").exists())
        self.assertFalse(any(is_alive(answer["pid"]) for answer in answers))

    def test_max_failures_starts_few_more_programs(self):
        self.flow("nodes:\n  a: {exec: [sh, -c, 'echo >> log; sleep 0.01; false']}")
        self.run_flow([{}] * 5000, "--max-failures", "2", "--threads", "2", status=1)
        self.assertLess(len(self.read("log")), 400)

    def test_stdin_with_an_expression_in_it_is_always_a_template(self):
        self.flow("""
            params: {id: 7}
            nodes:
              got: {exec: [cat], stdin: '{"id": "${id}"}', parse: json}
            """)
        self.assertEqual(self.run_flow([{}]), [{"got": {"id": "7"}}])

    def test_concurrency_holds_across_copies_of_an_included_file(self):
        self.write("part.yaml", "nodes: {n: {exec: [sh, -c, 'mkdir lock && sleep 0.02 && rmdir lock'], concurrency: 1}}")
        self.flow("nodes: {a: {workflow: part.yaml}, b: {workflow: part.yaml}}")
        self.assertEqual(len(self.run_flow([{}] * 5)), 5)

    def test_standard_error_that_is_not_utf8_can_be_collected(self):
        self.flow(r"""
            nodes:
              all:
                map: {x: "[1]"}
                on_error: collect
                nodes: {n: {exec: [sh, -c, 'printf "caf\351" >&2; exit 1']}}
                yield: n
            """.removeprefix("\n"))
        self.assertRegex(self.run_flow([{}])[0]["all"][0]["error"], "caf\ufffd$")

    def test_a_null_error_is_no_error(self):
        self.flow("nodes: {n: {worker: [cat], with: {$error: null}}}")
        self.assertEqual(self.run_flow([{}]), [{"n": {"$error": None}}])


unittest.main()
