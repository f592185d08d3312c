import gzip
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor

from running_server import PROGRAM, ServerTest, eventually

FEVER = {"text": "A child has a high fever"}


class Http(ServerTest):
    def test_a_case_goes_through_its_steps_and_survives_a_restart(self):
        self.start()
        case = "/api/sessions/case-1"
        self.assertEqual(self.post(f"{case}/recheck", {"worse": True})[0], 409)
        self.assertEqual(self.post(f"{case}/assess", FEVER)[1]["memory"]["workflow"]["severity"], "high")
        self.assertEqual([self.post(f"{case}/steps", {"step": step})[0] for step in (1, 2, 99)], [200, 200, 409])
        self.post(f"{case}/recheck", {"worse": True})
        self.stop()
        self.assertEqual(self.stored_runs(), {"ok": 4, "failed": 2})
        self.start()
        self.assertEqual(
            self.get(case)[1]["memory"]["workflow"],
            {"severity": "critical", "previous_severity": "high", "escalation_required": True, "completed_steps": [1, 2]},
        )
        versions = self.get(f"{case}/history")[1]["versions"]
        self.assertEqual([entry["version"] for entry in versions], [1, 2, 3, 4])
        self.assertEqual(versions[1]["changes"], {"workflow.completed_steps": [1]})
        self.assertEqual(self.get("/api/sessions/other/history"), (200, {"versions": []}))

    def test_concurrent_requests_each_get_their_own_answer(self):
        self.start()
        texts = [f"a fever \u2603\x00\"{n}" for n in range(200)]
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(lambda text: self.post("/api/assess", {"text": text})[1], texts))
        self.assertEqual([reply["memory"]["working"]["description"] for reply in replies], texts)
        metrics = self.metrics()
        self.assertEqual(metrics['cellflow_runs_total{status="ok"}'], 200)
        self.assertEqual(metrics["cellflow_run_duration_seconds_count"], 200)
        buckets = [count for name, count in metrics.items() if "_bucket" in name]
        self.assertEqual((buckets, buckets[-1]), (sorted(buckets), 200))

    def test_a_bad_body_gets_400_and_says_why(self):
        self.start()
        for body, reason in [
            (None, "not JSON"),
            (b'{"text": ', "not JSON"),
            (b'{"text": "\xff"}', "not JSON"),
            (b"[" * 5000, "not JSON"),
            (b"[]", "must be a JSON object"),
            (b'{"text": "a", "text": "b"}', "given twice"),
            ({}, '"text" is missing'),
            ({"txt": "a"}, 'did you mean "text"'),
            ({"text": 7}, '"text"'),
            ({"text": None}, '"text" must be'),
        ]:
            with self.subTest(body=str(body)[:30]):
                status, reply = self.post("/api/assess", body)
                self.assertEqual(status, 400)
                self.assertIn(reason, reply["error"])
        form = b'--b\r\nContent-Disposition: form-data; name="text"\r\n\r\na\r\n--b--\r\n'
        self.assertEqual(self.post("/api/assess", form, {"Content-Type": "multipart/form-data; boundary=b"})[0], 400)
        self.assertEqual(self.post("/api/sessions/no%20spaces/assess", FEVER)[0], 404)
        self.assertIn("no such route", self.get("/nothing")[1]["error"])
        self.stop()
        self.assertEqual(self.stored_runs(), {})

    def test_a_body_above_64_kib_gets_413_however_it_is_sent(self):
        self.start()
        largest = b'{"text":"' + b"a" * (65536 - 11) + b'"}'
        self.assertEqual(self.post("/api/assess", largest)[0], 200)
        self.assertEqual(self.post("/api/assess", largest + b" ")[0], 413)
        self.assertEqual(self.post("/api/assess", iter([largest] * 40))[0], 413)

    def test_a_compressed_body_counts_with_its_full_size(self):
        self.start()
        largest = b'{"text":"' + b"a" * (65536 - 11) + b'"}'
        compressed = {"Content-Encoding": "gzip"}
        status, answer = self.post("/api/assess", b"not gzip", compressed)
        self.assertEqual(status, 400)
        self.assertIn("send it without compression", answer["error"])
        # Debian's cpp-httplib is a shared library, and always has zlib. So the test is never skipped with it.
        has_debians_library = "libcpp-httplib" in subprocess.check_output(["ldd", PROGRAM], text=True)
        if not has_debians_library and self.post("/api/assess", gzip.compress(largest), compressed) == (status, answer):
            self.skipTest("this cpp-httplib was built without zlib")
        self.assertEqual(self.post("/api/assess", gzip.compress(largest + b" "), compressed)[0], 413)

    def test_requests_that_another_site_makes_are_refused(self):
        self.start()
        self.assertEqual(self.post("/api/assess", None, {"Origin": "http://site.example"})[0], 403)
        self.assertEqual(self.post("/api/assess", None, {"Host": "site.example"})[0], 403)
        self.assertEqual(self.post("/api/assess", FEVER, {"Origin": self.url})[0], 200)

    def test_a_request_past_its_deadline_gets_504_and_changes_nothing(self):
        self.start("--delay-ms", "600000", "--deadline-ms", "20")
        self.assertEqual(self.post("/api/sessions/s/assess", FEVER)[0], 504)
        self.assertEqual(self.get("/api/sessions/s/history")[1], {"versions": []})

    def test_overload_gets_429_and_sigterm_answers_those_that_were_accepted(self):
        self.start("--delay-ms", "600000", "--max-in-flight", "2", "--max-queued", "1", "--grace-ms", "50")
        with ThreadPoolExecutor(3) as pool:
            accepted = [pool.submit(self.post, "/api/assess", FEVER) for _ in range(3)]
            eventually(lambda: [self.metrics()[f"cellflow_runs_{kind}"] for kind in ("in_flight", "queued")] == [2, 1])
            self.assertEqual(self.post("/api/assess", FEVER)[0], 429)
            self.assertEqual(self.metrics()['cellflow_refused_runs_total{reason="overload"}'], 1)
            self.stop()
            self.assertEqual([reply.result()[0] for reply in accepted], [503] * 3)
        self.assertEqual(self.stored_runs(), {"cancelled": 3})

    def test_sigterm_lets_a_run_finish_within_the_grace(self):
        self.start("--delay-ms", "500", "--grace-ms", "600000")
        with ThreadPoolExecutor(1) as pool:
            reply = pool.submit(self.post, "/api/sessions/s/assess", FEVER)
            eventually(lambda: reply.done() or self.metrics()["cellflow_runs_in_flight"] == 1)
            self.stop()
            self.assertEqual(reply.result()[0], 200)
        self.assertEqual(self.stored_runs(), {"ok": 1})

    def test_a_port_or_database_in_use_and_a_bad_flag_are_refused(self):
        self.start()
        for flags, status, message in [
            (["--port", str(self.port), "--db", f"{self.folder}/other.db"], 1, "is the port in use"),
            (["--port", "0", "--db", self.db], 1, "triage.db"),
            (["--max-in-flight", "0"], 2, "--max-in-flight"),
        ]:
            ended = subprocess.run([PROGRAM, *flags], capture_output=True, text=True, timeout=60, check=False)
            self.assertEqual(ended.returncode, status)
            self.assertIn(message, ended.stderr)


unittest.main()
