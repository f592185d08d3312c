"""Nothing is paid for twice: cache, --allow-changes, --limit, and what the summary says of it."""

import collections
import json
import signal
import threading
import time
import unittest

from command import eventually, parse_lines
from service import Reply, ServiceTest

LABELS = """
    name: labels
    inputs: {title: string}
    params: {prompt: genre}
    nodes:
      label:
        http: URL
        json: "prompt + ' of ' + title"
        yield: response.text
        usage: {model: "'small'", prompt_tokens: 3, completion_tokens: response.tokens, cost: 0.25}
        concurrency: 4
        cache: true
    outputs: {label: label}
    """
UNCACHED = LABELS.replace("cache: true", "cache: false")
DB = ["--db", "runs.db", "--summary", "summary.json"]
RESUME = [*DB, "--resume"]
CHANGES = [*RESUME, "--allow-changes"]


def titles(names):
    return [{"title": str(name), "year": 1900 + index} for index, name in enumerate(names)]


def labels(names):
    return [f"GENRE OF {name}".upper() for name in names]


class PaidService(ServiceTest):
    def setUp(self):
        super().setUp()
        self.serve(self.label)

    def label(self, request):
        return {"text": request.json.upper(), "tokens": 2, "serial": len(self.service.requests)}

    def paid(self):
        """The titles that have been asked about since the last time."""
        return sorted(request.json.partition(" of ")[2] for request in self.service.take())

    def counts(self, node="label"):
        counts = self.summary()["calls"][node]
        return counts["made"], counts["resumed"], counts["cached"]


class Cache(PaidService):
    def test_each_distinct_request_is_paid_once_whatever_happens(self):
        names = [n % 150 for n in range(200)] + [7] * 5
        gate = threading.Semaphore(0)
        answered = []

        def label_when_allowed(request):
            gate.acquire(timeout=200)
            answered.append(request.json)
            return self.label(request)

        def stop_after(count, how):
            """Stops a run once `count` more answers are committed, and the next four requests are in flight."""
            before = len(answered)
            process = self.start("run", "flow.yaml", "-i", self.write("in.jsonl", titles(names)), *RESUME)
            gate.release(count)
            eventually(lambda: len(self.service.requests) == before + count + 4)
            stored = "SELECT count(*) FROM stored_checkpoints WHERE kind = 12"
            eventually(lambda: self.query(stored)[0][0] == len(answered) - len(lost))
            process.send_signal(how)
            process.wait()
            gate.release(4)
            eventually(lambda: len(answered) == before + count + 4)
            lost.extend(answered[-4:])

        lost = []
        self.service.answer = label_when_allowed
        self.flow(LABELS)
        stop_after(30, signal.SIGINT)
        self.assertEqual((self.summary()["status"], self.summary()["usage"]["cost"]), ("interrupted", 7.5))
        stop_after(40, signal.SIGKILL)
        self.service.answer = self.label
        self.assertEqual(self.values(titles(names), *RESUME), labels(names))
        paid = collections.Counter(request.json for request in self.service.take())
        self.assertEqual(paid, collections.Counter([f"genre of {n}" for n in range(150)] + lost))

        self.flow(LABELS.replace("{label: label}", "{label: label.lowerAscii()}"))
        self.assertEqual(self.values(titles(names), *DB), [text.lower() for text in labels(names)])
        self.flow(LABELS.replace("{label: label}", "{label: label, year: record.year}"))
        self.assertEqual(len(self.run_flow(titles(names), *CHANGES)), len(names))
        self.assertEqual((self.paid(), self.counts()), ([], (0, 0, len(names))))
        self.run_flow(titles(["new"] + names), *RESUME)
        self.assertEqual(self.paid(), ["new"])

    def test_equal_requests_in_flight_are_made_once_and_share_a_failure(self):
        self.flow(LABELS)
        arrived = threading.Event()

        def hold_until_the_last(request):
            if request.json.endswith("last"):
                arrived.set()
            arrived.wait(200)
            return Reply(status=400) if request.json.endswith("bad") else self.label(request)

        self.service.answer = hold_until_the_last
        names = ["a"] * 5 + ["bad"] * 3 + ["last"]
        values = self.values(titles(names), "--summary", "summary.json", "--threads", "1", status=1)
        self.assertEqual(values, labels(["a"] * 5 + ["last"]))
        self.assertEqual((self.paid(), self.counts()), (["a", "bad", "last"], (3, 0, 4)))
        self.assertIn("without --db nothing is cached", self.errors)

    def test_new_requests_behind_cached_ones_are_all_in_flight_at_once(self):
        self.flow(LABELS.replace("concurrency: 4", "concurrency: 30"))
        self.run_flow(titles("a"), *DB)
        together = threading.Barrier(30)
        self.service.answer = lambda request: together.wait(60) is None or self.label(request)
        for threads in ["1", "2", "8"]:
            names = ["a"] * 3000 + [f"{threads} {n}" for n in range(30)] + ["a"] * 100
            self.assertEqual(self.values(titles(names), *DB, "--threads", threads), labels(names))

    def test_failures_are_not_kept(self):
        self.flow(LABELS)
        for reply in [Reply(status=500), Reply({"error": "a 200 that has no text"})]:
            self.service.answer = lambda request: reply
            self.run_flow(titles("a"), *DB, status=1)
        self.service.answer = self.label
        self.assertEqual(self.values(titles("a"), *DB), labels("a"))
        self.assertEqual(self.paid(), ["a"] * 3)

    def test_a_mistake_in_yield_does_not_lose_what_was_paid_for(self):
        for flow in [UNCACHED, LABELS]:
            self.flow(flow.replace("response.text", "response.txet"))
            self.run_flow(titles("ab"), *DB, status=1)
            self.assertIn('did you mean "text"?; the response was {"text":"GENRE OF A"', self.errors)
            self.flow(flow)
            self.assertEqual(self.values(titles("ab"), *CHANGES), labels("ab"))
            self.assertEqual(self.paid(), ["a", "b"])

    def test_version_ttl_and_prune(self):
        def pays(cache):
            self.flow(LABELS.replace("cache: true", f"cache: {cache}"))
            self.assertEqual(self.values(titles("a"), *DB), labels("a"))
            return self.paid() != []

        self.assertEqual([pays("true"), pays("{version: 2}"), pays("{ttl: 7d}")], [True, True, False])
        time.sleep(0.01)
        self.assertEqual([pays("{ttl: 1ms}"), pays("true")], [True, False])
        self.assertIn("kept 2 cached answers", self.cellflow("prune", "runs.db", "--keep", "0"))
        self.assertIn("deleted 0 cached answers", self.cellflow("prune", "runs.db", "--cache-older-than", "1d"))
        self.assertFalse(pays("true"))
        pruned = json.loads(self.cellflow("prune", "runs.db", "--cache-older-than", "0s", "--json"))
        self.assertEqual((pruned["deleted_cached_answers"], pruned["deleted_runs"]), (2, 0))
        self.assertTrue(pays("true"))

    def test_usage_and_hits_reach_the_summary_the_spans_and_stats(self):
        self.flow(LABELS)
        self.run_flow(titles("ab"), *DB)
        for level in ["totals", "spans"]:
            self.run_flow(titles(["a", "b", level]), *DB, "--trace", level)
            self.assertIn("label: 1 call made, 0 resumed, 2 cached; 3 + 2 tokens; cost 0.25", self.errors)
            self.assertEqual(self.summary()["usage"], {"prompt_tokens": 3, "completion_tokens": 2, "cost": 0.25})
            nodes = json.loads(self.cellflow("stats", "runs.db", "--json"))["nodes"]
            [node] = [node for node in nodes if node["node"] == "labels.label"]
            self.assertEqual((node["cache_hits"], node["prompt_tokens"], node["cost"]), (2, 3, 0.25))
        self.assertRegex(self.cellflow("stats", "runs.db"), r"cache hits\n(.*\n)*labels.label .* 0\.2500 +2\n")
        self.assertEqual(self.query("SELECT DISTINCT model FROM spans WHERE cost > 0"), [("small",)])

    def test_a_mistake_in_usage_fails_no_record(self):
        self.flow(LABELS.replace("response.tokens", "response.nothing"))
        self.assertEqual(self.values(titles("ab"), *DB), labels("ab"))
        self.assertEqual(self.errors.count("is not counted"), 1)
        self.assertEqual(self.summary()["usage"], {"prompt_tokens": 6, "completion_tokens": None, "cost": 0.5})

    def test_programs_and_batches_are_cached_by_the_record(self):
        self.write("step.py", "def work(items): return [2 * item['n'] for item in items]")
        self.flow(
            """
            nodes:
              a: {exec: [echo, "${record.n}"], cache: true}
              b: {worker: [cat], with: {n: record.n}, cache: true}
              c: {python: "step.py:work", with: {n: record.n}, batch: {size: 8, wait: 1ms}, cache: true}
            """
        )
        for numbers, new in [(range(20), 20), ([25, *range(19, -1, -1), 25], 1)]:
            rows = self.run_flow([{"n": n} for n in numbers], *DB)
            self.assertEqual(rows, [{"a": str(n), "b": {"n": n}, "c": 2 * n} for n in numbers])
            self.assertEqual([self.counts(node) for node in "abc"], [(new, 0, len(numbers) - new)] * 3)

    def test_functions_of_one_name_in_two_folders_keep_apart_and_an_edit_is_noted(self):
        for folder, factor in [("a", 1), ("b", 100)]:
            (self.folder / folder).mkdir()
            self.write(f"{folder}/step.py", f"def work(): return {factor}")
            self.write(f"{folder}/flow.yaml", "nodes: {n: {python: 'step.py:work', cache: true}}")
        self.flow("nodes: {a: {workflow: a/flow.yaml}, b: {workflow: b/flow.yaml}}")
        self.run_flow([{}], *DB)
        self.write("b/step.py", "def work(): return 200")
        self.assertEqual(self.values([{}], *DB), [{"n": 1}, {"n": 100}])
        self.assertIn("note: b/step.py has changed since the last run", self.errors)
        self.cellflow("run", "a/flow.yaml", *DB)
        self.assertIn('flow.yaml has the same name, "flow"', self.errors)

    def test_the_answers_of_a_worker_that_is_out_of_step_leave_the_cache(self):
        self.write("worker.sh", 'while read -r line; do echo "$line"; done; [ -e fixed ] || echo 1')
        self.flow("nodes: {a: {worker: [sh, worker.sh], with: {n: record.n}, cache: true, concurrency: 1}}")
        self.run_flow([{"n": 1}], *DB, status=2)
        self.assertEqual(self.summary()["status"], "error")
        self.write("fixed", "")
        self.run_flow([{"n": 1}], *DB)
        self.assertEqual(self.counts("a"), (1, 0, 0))


class Edits(PaidService):
    SERIALS = UNCACHED.replace("response.text", "response.serial").replace("concurrency: 4", "concurrency: 1")

    def test_a_refused_resume_names_the_flag_and_the_flag_says_what_changed(self):
        self.flow(UNCACHED)
        self.run_flow(titles("abc"), *DB)
        self.paid()
        self.flow(UNCACHED.replace("{label: label}", "{label: label + '!'}"))
        self.run_flow(titles("abc"), *RESUME, status=2)
        self.assertIn("--allow-changes", self.errors)
        self.assertEqual(self.values(titles("abc"), *CHANGES), [text + "!" for text in labels("abc")])
        self.assertRegex(self.errors, "^note: the workflow has changed its outputs from .* to ")
        self.assertEqual((self.paid(), self.counts()), ([], (0, 3, 0)))

    def test_only_a_changed_request_is_repeated_and_undoing_it_is_free(self):
        self.flow(UNCACHED.replace("prompt + ", "(title == 'b' ? prompt : 'genre') + "))
        self.run_flow(titles("abc"), *DB)
        self.paid()
        self.assertEqual(self.values(titles("abc"), *CHANGES, "-p", "prompt=mood")[1], "MOOD OF B")
        self.assertEqual(self.paid(), ["b"])
        self.assertEqual(self.values(titles("abc"), *CHANGES), labels("abc"))
        self.assertEqual(self.paid(), [])

    def test_each_record_keeps_its_own_answer_through_a_rename_and_a_new_column(self):
        self.flow(self.SERIALS)
        serials = self.values(titles("aabac"), *DB)
        self.assertEqual(len(set(serials)), 5, "without cache, equal records are each paid for")
        self.paid()
        renamed = self.SERIALS.replace("  label:\n", "  named:\n").replace("{label: label}", "{label: named}")
        with_year = renamed.replace("{label: named}", "{label: named + 0 * record.year}")
        for flow in [renamed, with_year, self.SERIALS]:
            self.flow(flow)
            self.assertEqual(self.values(titles("aabac"), *CHANGES), serials)
        self.assertEqual(self.paid(), [])

    def test_an_answer_serves_one_call_when_records_move_as_well(self):
        self.flow(self.SERIALS)
        serials = self.values(titles("aab"), *DB)
        self.flow(self.SERIALS.replace("{label: label}", "{label: label + 0 * record.year}"))
        for flags in [["--limit", "3"], []]:
            moved = self.values(titles("xbaaa"), *CHANGES, *flags)
        self.assertEqual(self.paid(), sorted("aab" + "xa"))
        self.assertEqual(len(set(moved)), 5)
        self.assertLessEqual(set(serials), set(moved))

    def test_a_new_node_does_not_take_the_answers_of_one_that_is_still_there(self):
        self.flow(self.SERIALS)
        serials = self.values(titles("abcde"), *DB)
        node = self.SERIALS.partition("nodes:\n")[2].partition("    outputs")[0]
        waiting = node.replace("concurrency", "after: second\n        concurrency")
        self.flow(self.SERIALS.replace(node, node.replace("label:", "second:") + waiting))
        self.assertEqual(self.values(titles("abcde"), *CHANGES), serials)
        self.assertEqual((self.counts(), self.counts("second")), ((0, 5, 0), (5, 0, 0)))

    def test_the_answers_of_records_that_had_left_the_input_outlive_an_edit(self):
        self.flow(self.SERIALS)
        serials = self.values(titles("abcde"), *DB)
        self.run_flow(titles("a"), *RESUME)
        self.flow(self.SERIALS.replace("{label: label}", "{label: label + 0 * record.year}"))
        self.assertEqual(self.values(titles("abcde"), *CHANGES), serials)
        self.assertEqual(self.paid(), list("abcde"))

    def test_a_record_that_comes_back_after_an_edit_is_worked_out_again_from_its_answer(self):
        self.flow(UNCACHED)
        self.run_flow(titles("ab"), *DB)
        self.run_flow(titles("a"), *RESUME)
        self.flow(UNCACHED.replace("{label: label}", "{label: size(label)}"))
        self.run_flow(titles("a"), *CHANGES)
        self.assertEqual(self.values(titles("ab"), *RESUME), [10, 10])
        self.assertEqual(self.paid(), ["a", "b"])

    def test_a_new_key_is_a_change_and_a_new_way_of_running_is_none(self):
        self.flow("nodes: {a: {exec: [sh, -c, 'echo $WORD']}}")
        self.run_flow([{}], *DB)
        self.flow(
            """
            rate_limits: {api: {requests: 5/s}}
            nodes: {a: {exec: [sh, -c, 'echo $WORD'], cache: true, rate_limit: api, usage: {cost: 1}}}
            """
        )
        self.assertEqual(self.values([{}], *RESUME), [""])
        self.flow("nodes: {a: {exec: [sh, -c, 'echo $WORD'], env: {WORD: new}}}")
        self.run_flow([{}], *RESUME, status=2)
        self.assertEqual(self.values([{}], *CHANGES), ["new"])

    def test_failures_behind_a_fallback_are_counted_and_the_flag_makes_those_calls_again(self):
        self.flow(UNCACHED.replace("concurrency: 4", "fallback: null"))
        self.service.answer = lambda request: {"error": "busy"} if request.json.endswith("b") else self.label(request)
        self.assertEqual(self.values(titles("ab"), *DB), ["GENRE OF A", None])
        self.assertIn("2 calls made (1 failed)", self.errors)
        self.service.answer = self.label
        self.assertEqual(self.values(titles("ab"), *CHANGES), labels("ab"))
        self.assertEqual(self.paid(), list("abb"))

    def test_removing_the_cache_is_announced(self):
        for flow in [LABELS, UNCACHED]:
            self.flow(flow)
            self.run_flow(titles("a"), *CHANGES)
        self.assertIn('the node label no longer has "cache"', self.errors)

    def test_replacing_a_batch_with_calls_is_announced(self):
        self.flow(UNCACHED)
        self.run_flow(titles("a"), *DB)
        self.assertNotIn("note", self.errors)
        self.run_flow(titles("a"), *DB)
        self.assertIn("the saved batch of this workflow is replaced", self.errors)


class Trials(PaidService):
    def test_a_trial_is_not_paid_for_again(self):
        self.flow(UNCACHED)
        self.assertEqual(self.values(titles("abcde"), *DB, "--limit", "2"), labels("ab"))
        self.assertEqual(self.values(titles("abcde"), *RESUME), labels("abcde"))
        self.assertEqual(self.paid(), list("abcde"))

    def test_a_trial_never_replaces_a_saved_batch(self):
        self.flow(UNCACHED)
        self.run_flow(titles("abcde"), *DB)
        self.assertEqual(self.values(titles("abcde"), *DB, "--limit", "1", "-p", "prompt=mood"), ["MOOD OF A"])
        self.assertIn("is left as it is", self.errors)
        self.assertEqual(self.values(titles("abcde"), *RESUME, "--limit", "2"), labels("ab"))
        self.assertEqual(self.values(titles("abcde"), *RESUME), labels("abcde"))
        self.assertEqual((self.paid(), self.summary()["resumed"]), (list("aabcde"), 5))

    def test_a_limit_ends_a_large_file_and_an_open_pipe(self):
        self.flow("nodes: {a: {expr: record.n}}")
        self.write("many.jsonl", "".join('{"n": %d}\n' % n for n in range(200_000)) + "broken")
        self.assertEqual(self.values("many.jsonl", "--limit", "100001"), list(range(100_001)))
        process = self.start("run", "flow.yaml", "--input", "-", "--limit", "2")
        process.stdin.write(b'{"n": 1}\n{"n": 2}\n{"n": 3}\n')
        process.stdin.flush()
        self.assertEqual(parse_lines(process.stdout.read().decode()), [{"a": 1}, {"a": 2}])
        self.assertEqual(process.wait(), 0)

    def test_progress_is_printed_without_a_terminal(self):
        released = threading.Event()
        self.service.answer = lambda request: released.wait(200) and self.label(request)
        self.flow(UNCACHED)
        process = self.start("run", "flow.yaml", "-i", self.write("in.jsonl", titles("ab")), "--progress", "1")
        self.assertRegex(process.stderr.readline().decode(), r"^labels: 0 records, .*; \d calls? made")
        released.set()
        self.assertEqual(process.wait(), 0)
        self.cellflow("run", "flow.yaml", "--progress", "-i", "in.jsonl")
        self.cellflow("run", "flow.yaml", "--progress", "1d", "-i", "in.jsonl")
        self.cellflow("run", "flow.yaml", "--progress", "1d1s", "-i", "in.jsonl", status=2)
        self.assertIn("from 1ms to 24h", self.errors)

    def test_the_summary_overwrites_no_other_file_of_the_run(self):
        self.flow(UNCACHED)
        self.run_flow(titles("a"), "--summary", "in.jsonl", status=2)
        self.run_flow(titles("a"), "--summary", "no/such/folder.json", status=3)
        self.assertEqual(self.paid(), [])


if __name__ == "__main__":
    unittest.main()
