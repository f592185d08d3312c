"""Calls under MPI: the ranks share the cache, the limits, the pauses and the summary."""

import subprocess
import time
import unittest

from command import PROGRAM, parse_lines
from mpi_test import MPIRUN
from service import Reply, ServiceTest


class RanksThatCall(ServiceTest):
    def job(self, count, *flags):
        self.write("in.jsonl", [{"n": n} for n in range(count)])
        run = ["run", "flow.yaml", "-i", "in.jsonl", "-o", "out.jsonl", "--summary", "summary.json", *flags]
        command = [*MPIRUN, "-np", "2", PROGRAM + "-mpi", *run]
        ended = subprocess.run(command, cwd=self.folder, input=b"", capture_output=True, timeout=240)
        self.assertEqual(ended.returncode, 0, ended.stderr)
        self.assertEqual([row["a"] for row in parse_lines(self.read("out.jsonl"))], list(range(count)))
        counts = self.summary()["calls"]["a"]
        return counts["made"], counts["resumed"], counts["cached"], counts["usage"]["cost"]

    def test_answers_are_cached_and_outlive_an_edit(self):
        service = self.serve(lambda request: request.json)
        self.flow("nodes: {a: {http: URL, json: record.n, usage: {cost: 1}}}")
        self.assertEqual(self.job(60, "--db", "runs.db"), (60, 0, 0, 60))
        self.flow("nodes: {a: {http: URL, json: record.n, usage: {cost: 1}, cache: true}, b: {expr: 1}}")
        self.assertEqual(self.job(70, "--db", "runs.db", "--resume", "--allow-changes"), (10, 60, 0, 10))
        self.assertEqual(self.job(70, "--db", "runs.db"), (0, 0, 70, None))
        self.assertEqual(len(service.requests), 70)

    def test_the_ranks_together_keep_to_the_limit(self):
        service = self.serve(lambda request: request.json)
        self.flow("rate_limits: {api: {requests: 20/s}}\nnodes: {a: {http: URL, json: record.n, rate_limit: api}}")
        start = time.time()
        self.job(50)
        arrivals = sorted(request.time - start for request in service.requests)
        self.assertEqual([arrival >= number // 20 for number, arrival in enumerate(arrivals)], [True] * 50)

    def test_a_job_stops_while_equal_requests_wait_for_one_another(self):
        self.serve(lambda request: time.sleep(0.2) or Reply(status=400))
        self.flow("nodes: {a: {http: URL, json: record.n % 20, cache: true, concurrency: 4}}")
        self.write("in.jsonl", [{"n": n} for n in range(400)])
        run = "run flow.yaml -i in.jsonl -o out.jsonl --db runs.db --max-failures 1".split()
        command = [*MPIRUN, "-np", "2", PROGRAM + "-mpi", *run]
        ended = subprocess.run(command, cwd=self.folder, input=b"", capture_output=True, timeout=240)
        self.assertEqual(ended.returncode, 1, ended.stderr)

    def test_a_pause_holds_for_every_rank(self):
        def answer(request):
            if request is service.requests[0]:
                return Reply(status=429, headers={"Retry-After": "3"})
            time.sleep(0.1)
            return request.json

        service = self.serve(answer)
        self.flow("nodes: {a: {http: URL, json: record.n, retry: 1, concurrency: 1}}")
        self.job(20)
        first = service.requests[0].time
        self.assertEqual([request.json for request in service.requests if first + 1 < request.time < first + 3], [])


if __name__ == "__main__":
    unittest.main()
