"""Starts the example server, whose path is the test program's first argument, on a free port of loopback."""
import contextlib
import http.client
import json
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
import unittest

PROGRAM = sys.argv.pop(1)


def eventually(probe):
    deadline = time.monotonic() + 60
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise AssertionError("it did not happen in a minute")
        time.sleep(0.01)
    return found


def exchange(port, method, path, body=None, headers=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
        response = connection.getresponse()
        text = response.read().decode()
        is_json = response.headers.get_content_type() == "application/json"
        return response.status, json.loads(text) if is_json else text


class ServerTest(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        self.db = f"{self.folder}/triage.db"

    def start(self, *flags):
        patient = [] if "--deadline-ms" in flags else ["--deadline-ms", "600000"]
        command = [PROGRAM, "--port", "0", "--db", self.db, "--connections", "16", *patient, *flags]
        self.process = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(self.stop, self.process)
        self.url = self.process.stdout.readline().split()[-1]
        self.port = int(self.url.removeprefix("http://127.0.0.1:"))

    def stop(self, process=None):
        process = process or self.process
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(60), 0)

    def get(self, path):
        return exchange(self.port, "GET", path)

    def post(self, path, body, headers=None):
        return exchange(self.port, "POST", path, body, headers)

    def metrics(self):
        lines = self.get("/metrics")[1].splitlines()
        return {name: float(value) for name, value in (line.split() for line in lines if not line.startswith("#"))}

    def stored_runs(self):
        with contextlib.closing(sqlite3.connect(f"file:{self.db}?mode=ro", uri=True)) as database:
            return dict(database.execute("SELECT status, count(*) FROM runs GROUP BY 1"))
