"""The routes of `cellflow serve`."""
import json
import re
import unittest

from command import eventually
from served import ServeTest, exchange

CASES = """
    name: cases
    inputs: {who: string, amount: int}
    where: amount != 0
    session: who
    memory: {workflow.spent: {default: 0}}
    nodes:
      checked: {expr: 1000 / (amount + 1)}
      approved:
        branch:
          - when: amount >= 100
            nodes: {approval: {pause: amount, type: bool, timeout: 72h, fallback: false}}
            yield: approval
          - yield: true
      spend: {update: {workflow.spent: "memory.workflow.spent + (approved ? amount : 0)"}}
    outputs: {spent: memory.workflow.spent}
    """
RUNS = "/workflows/cases/runs"


class Routes(ServeTest):
    def setUp(self):
        super().setUp()
        self.flow(CASES)

    def post(self, amount, key=None, who="a", **headers):
        return self.request(
            "POST", RUNS, {"who": who, "amount": amount}, headers | ({"Idempotency-Key": key} if key else {})
        )

    def answer(self, run, **body):
        return self.request("POST", f"/runs/{run}/answers", body)

    def test_a_run_answers_with_its_outputs_or_its_error(self):
        self.serve()
        status, run = self.post(5)
        self.assertEqual((status, run["status"], run["outputs"], run["session_id"]), (200, "ok", {"spent": 5}, "a"))
        self.assertEqual(self.get(f"/runs/{run['id']}"), run)
        status, run = self.post(-1)
        self.assertEqual((status, run["status"]), (200, "failed"))
        self.assertIn("division by zero", run["error"])
        self.assertEqual(self.post(0), (200, {"id": None, "status": "dropped"}))
        self.assertEqual(
            self.get("/sessions/a"), {"id": "a", "version": 1, "memory": {"workflow": {"spent": 5}}, "paused_run": None}
        )
        self.assertRegex(self.get("/metrics"), r'runs_total\{status="ok"\} 1\n')
        self.stop()

    def test_a_key_makes_a_request_count_once_also_after_a_restart(self):
        self.serve()
        first = self.post(5, "k1")
        self.assertEqual(first[1]["id"], "k1")
        self.assertEqual(self.post(5, "k1"), first)
        self.kill()
        self.serve()
        self.assertEqual(self.post(5, '"k1"'), first)
        self.assertEqual(self.post(6, "k1")[0], 409)
        self.assertEqual(self.post(1, "k2", Prefer="respond-async")[0], 202)
        eventually(lambda: self.get("/runs/k2").get("outputs") == {"spent": 6})

    def test_a_pause_is_answered_after_a_restart_and_later_runs_queue_behind_it(self):
        self.serve()
        status, run = self.post(100, "big")
        self.assertEqual(
            (status, run["status"], [pause["question"] for pause in run["pauses"]]), (202, "paused", [100])
        )
        self.assertEqual(run["pauses"][0]["expires_at"], run["wakes_at"])
        status, later = self.post(1, "small")
        self.assertEqual((status, later["status"]), (202, "queued"))
        self.stop()
        self.serve()
        self.assertEqual(self.answer("big", node="cases.other", value=True)[0], 409)
        self.assertEqual(self.answer("big", valeu=True)[0], 400)
        self.assertEqual(self.answer("big", value="yes")[0], 400)
        status, done = self.answer("big", node=run["pauses"][0]["node"], context="main", value=True)
        self.assertEqual((status, done["outputs"]), (200, {"spent": 100}))
        self.assertEqual(self.answer("big", value=False)[0], 409)
        eventually(lambda: self.get("/runs/small").get("outputs") == {"spent": 101})

    def test_a_cancel_is_final_and_frees_the_session(self):
        self.serve()
        self.post(100, "big")
        self.post(1, "small")
        for _ in range(2):
            status, run = self.request("DELETE", "/runs/big")
            self.assertEqual((status, run["status"]), (200, "cancelled"))
        eventually(lambda: self.get("/runs/small")["status"] == "ok")
        self.assertEqual(self.request("DELETE", "/runs/small")[0], 409)
        self.assertEqual(self.answer("big", value=True)[0], 409)
        self.kill()
        self.serve()
        self.assertEqual(self.post(100, "big")[1]["status"], "cancelled")

    def test_events_tell_of_each_node_and_go_on_from_the_last_one_seen(self):
        self.serve()
        self.post(100, "big")
        before = self.get("/runs/big/events")
        self.answer("big", value=True)
        after = self.request(
            "GET", "/runs/big/events", headers={"Last-Event-ID": re.findall(r"^id: (\d+)", before, re.M)[-1]}
        )[1]
        *nodes, first_end = [json.loads(line) for line in re.findall(r"^data: (.*)", before, re.M)]
        self.assertIn(("cases.checked", 9), [(node["node"], node["value"]) for node in nodes])
        self.assertEqual(first_end["status"], "paused")
        *nodes, last_end = [json.loads(line) for line in re.findall(r"^data: (.*)", after, re.M)]
        self.assertNotIn("cases.checked", [node["node"] for node in nodes])
        self.assertEqual((nodes[-1]["changed"], last_end["outputs"]), (["workflow.spent"], {"spent": 100}))

    def test_an_edited_expression_is_another_version_and_both_can_be_served(self):
        self.serve()
        self.post(100, "old")
        self.stop()
        self.write("new.yaml", CASES.replace("amount : 0", "amount * 2 : 0"))
        self.serve(flows=["new.yaml"])
        self.assertIn("some runs need the version", self.read("errors.txt"))
        self.assertEqual(self.answer("old", value=True)[0], 409)
        self.stop()
        self.serve(flows=["flow.yaml", "new.yaml"])
        self.assertEqual(self.answer("old", value=True)[1]["outputs"], {"spent": 100})
        self.assertEqual(self.post(1)[1]["outputs"], {"spent": 102})

    def test_a_paused_run_can_move_to_a_file_with_more_nodes(self):
        self.serve()
        self.post(100, "old")
        self.stop()
        self.flow(
            CASES.replace(
                "    nodes:\n      checked", "    nodes:\n      doubled: {expr: amount * 2}\n      checked"
            ).replace("{spent: m", "{doubled: doubled, spent: m")
        )
        self.serve("--allow-additions")
        self.assertEqual(self.answer("old", value=True)[1].get("outputs"), {"doubled": 200, "spent": 100})

    def test_it_leaves_the_runs_of_a_batch_to_the_batch(self):
        saved = ("--db", "runs.db", "--resume")
        self.run_flow([{"who": "a", "amount": 100}], *saved, status=4)
        (pause,) = json.loads(self.cellflow("pauses", "runs.db", "--json"))
        self.cellflow("answer", "runs.db", pause["id"], "true")
        self.serve("--allow-additions")
        self.stop()
        self.assertEqual(self.run_flow("in.jsonl", *saved), [{"spent": 100}])

    def test_an_output_that_json_cannot_hold_fails_the_run(self):
        self.flow(CASES.replace("{spent: m", "{share: '[1.0 / (amount - 1)]', spent: m"))
        self.serve()
        self.assertIn("infinity", self.post(1)[1]["error"])
        self.assertEqual(self.post(2)[1]["outputs"], {"share": [1.0], "spent": 2})

    def test_a_random_key_may_start_with_any_of_its_symbols_but_a_dot(self):
        self.serve()
        for key in ["-V1StGXR8", "_V1StGXR8", "+V1StGXR8="]:
            self.assertEqual(self.post(1, key)[1]["id"], key)
            self.assertEqual(self.get(f"/runs/{key}")["status"], "ok")
        self.assertEqual(self.post(1, "..")[0], 400)

    def test_refused_requests_get_their_status_and_change_nothing(self):
        self.headers = {"Authorization": "Bearer sesame"}
        self.serve("--token-env", "TOKEN", TOKEN="sesame")
        self.post(100, "big")
        rows = "SELECT kind, name, part, number, data FROM stored_checkpoints"
        before = self.query(rows)
        record = {"who": "b", "amount": 1}
        for method, path, body in [
            ("POST", RUNS, record),
            ("POST", "/runs/big/answers", {"value": True}),
            ("DELETE", "/runs/big", None),
            ("GET", "/runs/big", None),
            ("GET", "/runs/big/events", None),
            ("GET", "/sessions/a", None),
            ("GET", "/metrics", None),
        ]:
            with self.subTest(path):
                self.assertEqual(exchange(self.port, method, path, body)[0], 401)
                for token in ["sesam", "sesamx", "sesame2"]:
                    self.assertEqual(self.request(method, path, body, {"Authorization": "Bearer " + token})[0], 401)
                self.assertEqual(self.request(method, path, body, {"Origin": "http://elsewhere.example"})[0], 403)
        for path in [RUNS, "/runs/big/answers"]:
            for body in ["", "{", "[]", b'{"who": "\xff", "amount": 1}', '{"who": "b"}', '{"who": "b", "amount": "x"}']:
                self.assertEqual(self.request("POST", path, body)[0], 400, body)
            self.assertEqual(self.request("POST", path, {"who": "b" * 2_000_000, "amount": 1})[0], 413)
        self.assertEqual(self.post(1, "a/b")[0], 400)
        for method, path in [
            ("GET", "/runs/none"),
            ("DELETE", "/runs/none"),
            ("GET", "/runs/none/events"),
            ("GET", "/sessions/none"),
            ("GET", "/"),
        ]:
            self.assertEqual(self.request(method, path)[0], 404, path)
        self.assertEqual(self.answer("none", value=1)[0], 404)
        self.assertIn('did you mean "cases"', self.request("POST", "/workflows/case/runs", record)[1]["error"])
        self.assertEqual(exchange(self.port, "GET", "/healthz"), (200, {"status": "ok"}))
        self.stop()
        self.assertEqual(self.query(rows), before)

    def test_without_a_token_it_answers_only_to_names_of_loopback(self):
        self.serve()
        self.assertEqual(self.post(1, Host="elsewhere.example")[0], 403)
        self.assertEqual(self.request("GET", "/sessions/a")[0], 404)

    def test_it_does_not_start_unsafely_or_beside_another_writer(self):
        for flags, message in [
            (["--host", "0.0.0.0"], "--token-env"),
            (["--token-env", "CELLFLOW_NO_SUCH_TOKEN"], "is not set"),
        ]:
            self.cellflow("serve", "flow.yaml", "--db", "runs.db", "--port", "0", *flags, status=2)
            self.assertIn(message, self.errors)
        self.serve()
        self.cellflow("serve", "flow.yaml", "--db", "runs.db", "--port", "0", status=3)
        self.cellflow("answer", "runs.db", "x", "1", status=2)
        self.assertIn("in use", self.errors)

    def test_a_deadline_an_overload_and_a_shutdown(self):
        self.flow("name: cases\ninputs: {amount: int}\nnodes: {slow: {exec: [sh, -c, 'test -e go || sleep 600']}}")
        self.serve("--deadline", "100ms", "--max-in-flight", "1", "--max-queued", "1", "--grace", "1ms")
        self.assertEqual(self.post(1)[0], 504)
        self.assertEqual([self.post(1, key, Prefer="respond-async")[0] for key in "abc"], [202, 202, 429])
        self.stop()
        self.write("go", "")
        self.serve()
        eventually(lambda: [self.get(f"/runs/{key}")["status"] for key in "ab"] == ["ok", "ok"])
        self.assertEqual(self.request("GET", "/runs/c")[0], 404)


unittest.main()
