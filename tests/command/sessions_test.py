"""Batches whose records belong to sessions, pause or sleep."""
import collections
import json
import random
import re
import time
import unittest

from command import CommandTest, eventually, parse_lines

# The digest depends on the order of the updates, and on each being applied exactly once.
ACCOUNTS = """
    name: accounts
    inputs: {who: string, n: int}
    session: who
    memory: {workflow.digest: {default: 0}, workflow.count: {default: 0}}
    nodes:
      work: {for: {i: "lists.range(40)"}, yield: i + n}
      apply:
        update:
          workflow.digest: (memory.workflow.digest * 31 + work[0]) % 1000003
          workflow.count: memory.workflow.count + 1
    outputs: {who: who, count: memory.workflow.count, digest: memory.workflow.digest}
    """

APPROVALS = """
    name: approvals
    inputs: {who: string, amount: int}
    session: who
    memory: {workflow.spent: {default: 0}}
    nodes:
      approved:
        branch:
          - when: amount >= 100
            nodes: {approval: {pause: amount, type: bool, timeout: 72h, fallback: false}}
            yield: approval
          - yield: true
      spend: {update: {workflow.spent: "memory.workflow.spent + (approved ? amount : 0)"}}
    outputs: {who: who, spent: memory.workflow.spent}
    """
ORDERS = [
    {"who": "a", "amount": 1},
    {"who": "a", "amount": 100},
    {"who": "b", "amount": 2},
    {"who": "a", "amount": 4},
    {"who": "c", "amount": 300},
]
SAVED = ("--db", "runs.db", "--resume")


def account_records(count, sessions):
    choice = random.Random(1)
    return [{"who": f"s{choice.randrange(sessions)}", "n": choice.randrange(5)} for _ in range(count)]


def serial_model(records):
    counts, digests, rows = collections.Counter(), collections.Counter(), []
    for record in records:
        who = record["who"]
        counts[who] += 1
        digests[who] = (digests[who] * 31 + record["n"]) % 1000003
        rows.append({"who": who, "count": counts[who], "digest": digests[who]})
    return rows


class Sessions(CommandTest):
    def test_records_of_a_session_run_in_input_order(self):
        self.flow(ACCOUNTS)
        records = account_records(600, 7)
        for flags in [("--threads", "1"), ("--threads", "8"), ("--db", "runs.db")]:
            self.assertEqual(self.run_flow(records, *flags), serial_model(records))

    def test_a_resume_applies_only_new_records_and_a_new_batch_goes_on_from_the_sessions(self):
        self.flow(ACCOUNTS)
        records = account_records(60, 3)
        self.run_flow(records[:40], *SAVED)
        self.assertEqual(self.run_flow(records, *SAVED), serial_model(records))
        self.assertEqual(self.run_flow(records, "--db", "runs.db"), serial_model(records * 2)[60:])

    def test_shards_keep_sessions_together(self):
        self.flow(ACCOUNTS)
        records = account_records(200, 20)
        shards = [self.run_flow(records, "--shard", f"{index}/3") for index in range(3)]
        self.assertTrue(all(shards))
        self.assertCountEqual(sum(shards, []), serial_model(records))

    def test_fifty_kills_lose_no_update_and_repeat_none(self):
        self.flow(ACCOUNTS)
        choice = random.Random(2)
        records, kills = [], 0
        command = [
            "run",
            "flow.yaml",
            "--input",
            "in.jsonl",
            "--output",
            "out.jsonl",
            "--trace",
            "off",
            "--progress",
            "1ms",
            *SAVED,
        ]
        while kills < 50:
            records = account_records(len(records) + 400, 9)
            self.write("in.jsonl", records)
            while kills < 50:
                process = self.start(*command)
                process.stderr.readline()
                time.sleep(choice.random() * 0.06)
                process.kill()
                if process.wait() == 0:
                    break
                kills += 1
        self.cellflow(*command)
        self.assertEqual(parse_lines(self.read("out.jsonl")), serial_model(records))


class Pauses(CommandTest):
    def spent(self, *flags, status=0):
        return [(row["who"], row["spent"]) for row in self.run_flow(ORDERS, *flags, status=status)]

    def pauses(self):
        return {pause["question"]: pause for pause in json.loads(self.cellflow("pauses", "runs.db", "--json"))}

    def test_a_batch_exits_with_4_and_goes_on_as_answers_come(self):
        self.flow(APPROVALS)
        self.assertEqual(self.spent(*SAVED, "--summary", "summary.json", status=4), [("a", 1), ("b", 2)])
        summary = json.loads(self.read("summary.json"))
        self.assertEqual([summary[key] for key in ["records", "ok", "paused", "failed"]], [5, 2, 3, 0])
        self.assertEqual(self.rejects("error"), [])
        pauses = self.pauses()
        self.assertEqual({question: pause["session_id"] for question, pause in pauses.items()}, {100: "a", 300: "c"})
        self.assertRegex(
            self.cellflow("pauses", "runs.db"),
            rf"(?s){pauses[100]['id']} +a ",
        )
        self.cellflow("answer", "runs.db", pauses[100]["id"], "true")
        self.assertEqual([pause["answered"] for pause in map(self.pauses().get, [100, 300])], [True, False])
        self.assertEqual(self.spent(*SAVED, status=4), [("a", 1), ("a", 101), ("b", 2), ("a", 105)])
        self.cellflow("answer", "runs.db", pauses[300]["id"], "false")
        for _ in range(2):
            self.assertEqual(self.spent(*SAVED), [("a", 1), ("a", 101), ("b", 2), ("a", 105), ("c", 0)])

    def test_a_bad_answer_changes_nothing(self):
        self.flow(APPROVALS)
        self.spent(*SAVED, status=4)
        before = self.pauses()
        for arguments, message in [
            (["runs.db", "nope", "true"], "nothing with the id"),
            (["runs.db", before[100]["id"], "yes"], "not JSON"),
            (["runs.db", before[100]["id"], '"yes"'], "type bool"),
            (["other.db", "nope", "true"], "other.db"),
        ]:
            self.cellflow("answer", *arguments, status=2)
            self.assertIn(message, self.errors)
        self.assertEqual(self.pauses(), before)
        self.assertFalse((self.folder / "other.db").exists())

    def test_an_answer_can_be_replaced_until_it_is_used(self):
        self.flow(APPROVALS)
        self.spent(*SAVED, status=4)
        pause = self.pauses()[100]["id"]
        for answer in ["true", "false"]:
            self.assertTrue(json.loads(self.cellflow("answer", "runs.db", pause, answer, "--json"))["answered"])
        self.assertEqual(self.spent(*SAVED, status=4), [("a", 1), ("a", 1), ("b", 2), ("a", 5)])
        self.cellflow("answer", "runs.db", pause, "true", status=2)

    def test_a_waiting_record_that_was_edited_is_named_and_then_the_input_order_holds(self):
        self.flow(APPROVALS)
        self.run_flow([{"who": "a", "amount": 500}, {"who": "a", "amount": 1}], *SAVED, status=4)
        self.cellflow("answer", "runs.db", self.pauses()[500]["id"], "true")
        edited = [{"who": "a", "amount": 50}, {"who": "a", "amount": 1}]
        self.assertEqual(self.run_flow(edited, *SAVED, status=4), [])
        self.cellflow("cancel", "runs.db", re.search(r"left the input.* the id (\S+)", self.errors)[1])
        self.assertEqual([row["spent"] for row in self.run_flow(edited, *SAVED)], [50, 51])

    def test_a_cancel_fails_the_record_and_frees_its_session(self):
        self.flow(APPROVALS)
        self.spent(*SAVED, status=4)
        for pause in self.pauses().values():
            self.cellflow("cancel", "runs.db", pause["id"])
        for _ in range(2):
            self.assertEqual(self.spent(*SAVED, status=1), [("a", 1), ("b", 2), ("a", 5)])
            self.assertEqual(self.rejects("line", "error"), [(line, "its run was cancelled") for line in [2, 5]])
            self.cellflow("prune", "runs.db", "--keep", "0")

    def test_an_unfinished_batch_is_neither_replaced_nor_changed_by_accident(self):
        self.flow(APPROVALS)
        self.spent(*SAVED, status=4)
        self.spent("--db", "runs.db", status=2)
        self.assertIn("--resume", self.errors)
        self.flow(APPROVALS.replace("amount : 0", "amount * 2 : 0"))
        self.spent(*SAVED, status=2)
        self.assertIn("spend", self.errors)
        self.spent(*SAVED, "--allow-changes", status=4)
        self.cellflow("answer", "runs.db", self.pauses()[100]["id"], "true")
        self.assertEqual(self.spent(*SAVED, status=4), [("a", 1), ("a", 201), ("b", 2), ("a", 209)])

    def test_the_parts_of_a_time_add_up(self):
        self.flow("nodes: {wait: {sleep: 1d 2h30m}}")
        self.cellflow("run", "flow.yaml", "--input", self.write("in.jsonl", [{}]), *SAVED, status=4)
        (sleep,) = self.pauses().values()
        self.assertAlmostEqual(sleep["expires_at_ns"] / 1e9, time.time() + 26.5 * 3600, delta=600)

    def test_sleeps_and_timeouts_end_at_a_later_resume(self):
        self.flow(
            """
            inputs: {ms: int}
            nodes:
              wait: {sleep: "duration(string(ms) + 'ms')"}
              ask: {pause: ms, after: [wait], timeout: 50ms, fallback: ms + 1}
            outputs: {answer: ask}
            """
        )
        self.write("in.jsonl", [{"ms": 30}, {"ms": 86_400_000}])

        def resume():
            return parse_lines(self.cellflow("run", "flow.yaml", "--input", "in.jsonl", *SAVED, status=4))

        eventually(lambda: resume() == [{"answer": 31}])
        (sleep,) = self.pauses().values()
        self.assertEqual(sleep["kind"], "sleep")
        self.assertAlmostEqual(sleep["expires_at_ns"] / 1e9, time.time() + 86_400, delta=600)
        self.cellflow("answer", "runs.db", sleep["id"], "1", status=2)
        self.assertIn("takes no answer", self.errors)

    def test_without_a_database_it_says_that_nothing_can_be_answered(self):
        self.flow(APPROVALS)
        self.spent(status=4)
        self.assertIn("--db", self.errors)


unittest.main()
