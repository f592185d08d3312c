"""`cellflow serve` when it is killed under load, and when very many runs sleep."""
import concurrent.futures
import contextlib
import http.client
import itertools
import json
import pathlib
import random
import re
import socket
import threading
import time
import unittest

from command import SANITIZED, eventually
from served import ServeTest, exchange

LEDGER = """
    name: ledger
    inputs: {who: string, n: int}
    session: who
    memory: {episodic.seen: {default: []}, workflow.count: {default: 0}}
    nodes:
      count: {update: {workflow.count: memory.workflow.count + 1}}
      waited:
        branch:
          - {when: n % 7 == 0, nodes: {nap: {sleep: 20ms}}, yield: 1}
          - {when: n % 7 == 1, nodes: {ask: {pause: n, timeout: 20ms, fallback: 2}}, yield: ask}
          - yield: 0
      note: {append: {episodic.seen: n}, after: [waited]}
    outputs: {count: memory.workflow.count, waited: waited}
    """


class Faults(ServeTest):
    seconds_for_a_process = 540  # One server takes 100,000 requests, which is slow on a busy machine.

    def client(self, who, stop):
        """Sends numbered requests, each until it is acknowledged, and returns how many."""
        for n in itertools.count():
            if stop.is_set():
                return n
            headers = {"Idempotency-Key": f"{who}-{n}"} | ({"Prefer": "respond-async"} if n % 3 else {})
            while True:
                # The lock keeps a client from dialling the port of a server that has been killed.
                with self.port_lock:
                    connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
                    connection.connect()
                try:
                    connection.request("POST", "/workflows/ledger/runs", json.dumps({"who": who, "n": n}), headers)
                    response = connection.getresponse()
                    self.assertIn(response.status, [200, 202], response.read())
                    break
                except (OSError, http.client.HTTPException):
                    continue
                finally:
                    connection.close()
            time.sleep(0.004)

    def test_fifty_kills_lose_and_repeat_nothing_and_every_timer_fires(self):
        self.flow(LEDGER)
        self.serve()
        self.port_lock = threading.Lock()
        stop = threading.Event()
        choice = random.Random(3)
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            clients = {who: pool.submit(self.client, who, stop) for who in "abcdef"}
            try:
                for _ in range(50):
                    time.sleep(0.01 + choice.random() * 0.1)
                    with self.port_lock:
                        self.kill()
                        self.serve()
            finally:
                stop.set()
        counts = {who: client.result() for who, client in clients.items()}
        self.assertGreater(min(counts.values()), 20)
        for who, count in counts.items():
            eventually(lambda: self.get(f"/runs/{who}-{count - 1}")["status"] in ["ok", "failed"])
            self.assertEqual(
                self.get(f"/sessions/{who}")["memory"],
                {"episodic": {"seen": [*range(count)]}, "workflow": {"count": count}},
            )
            for n in range(count):
                self.assertEqual(
                    self.get(f"/runs/{who}-{n}").get("outputs"), {"count": n + 1, "waited": {0: 1, 1: 2}.get(n % 7, 0)}
                )
        self.stop()
        self.assertEqual(self.query("PRAGMA integrity_check"), [("ok",)])

    def peak_megabytes(self):
        return int(re.search(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{self.server.pid}/status").read_text())[1]) / 1000

    def start_sleepers(self, count):
        """Python's own client would take most of the time."""
        request = b"POST /workflows/flow/runs HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}"
        with contextlib.closing(socket.create_connection(("127.0.0.1", self.port))) as connection:
            for _ in range(count):
                connection.sendall(request)
                reply = b""
                while not reply.endswith(b"null}") and not reply.endswith(b"null}\n"):
                    reply += connection.recv(4096) or self.fail(reply)
                self.assertIn(b'"status":"paused"', reply)

    @unittest.skipIf(SANITIZED, "a sanitizer changes the use of memory")
    def test_a_hundred_thousand_sleeping_runs_take_little_memory(self):
        self.flow("nodes: {wait: {sleep: 3d}}")
        self.serve()
        first = exchange(self.port, "POST", "/workflows/flow/runs", {})[1]
        with concurrent.futures.ThreadPoolExecutor(10) as pool:
            list(pool.map(self.start_sleepers, [10_000] * 10))
        peak = self.peak_megabytes()
        self.assertLess(peak, 100)
        self.kill()
        start = time.monotonic()
        self.serve()
        self.assertEqual(self.get(f"/runs/{first['id']}"), first)
        seconds = time.monotonic() - start
        print(f"the peak was {peak:.0f} MB; ready again after {seconds:.3f} s, with {self.peak_megabytes():.0f} MB")
        self.assertLess(self.peak_megabytes(), 100)


unittest.main()
