"""Runs the real `cellflow`, which CELLFLOW names, in a folder of the test's own."""
import contextlib
import json
import os
import pathlib
import shutil
import sqlite3
import subprocess
import tempfile
import textwrap
import threading
import time
import unittest

PROGRAM = os.path.abspath(os.environ["CELLFLOW"])
ROOT = pathlib.Path(__file__).resolve().parents[2]
DUCKDB = shutil.which("duckdb", path=f"{ROOT}/build/duckdb/bin:{os.environ['PATH']}")
HAS_PARQUET = os.path.exists(PROGRAM + "-parquet")
SANITIZED = bool(os.environ.get("SANITIZER"))


def lines_of(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parse_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def eventually(probe):
    deadline = time.monotonic() + 60
    while not probe():
        if time.monotonic() > deadline:
            raise AssertionError("it did not happen in a minute")
        time.sleep(0.005)


def is_alive(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class CommandTest(unittest.TestCase):
    maxDiff = None
    seconds_for_a_process = 120

    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, content):
        """Text is dedented, and a list is JSON Lines."""
        content = lines_of(content) if isinstance(content, list) else content
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return name

    def flow(self, text):
        self.write("flow.yaml", text.removeprefix("\n"))

    def read(self, name):
        path = self.folder / name
        return path.read_bytes().decode() if path.exists() else ""

    def start(self, *arguments, **streams):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        process = self.enterContext(subprocess.Popen([PROGRAM, *arguments], cwd=self.folder, **streams))
        self.addCleanup(process.kill)
        watchdog = threading.Timer(self.seconds_for_a_process, process.kill)  # so that a fault fails a read rather than hanging it
        watchdog.start()
        self.addCleanup(watchdog.cancel)
        return process

    def cellflow(self, *arguments, status=0, data=b"", **options):
        ended = subprocess.run([PROGRAM, *arguments], cwd=self.folder, input=data, capture_output=True, timeout=240, check=False, **options)
        self.errors = ended.stderr.decode(errors="replace")
        self.assertEqual(ended.returncode, status, self.errors)
        self.assertNotRegex(self.errors, "Sanitizer|runtime error")
        return ended.stdout.decode()

    def run_flow(self, records, *flags, status=0):
        """The outputs of flow.yaml, for a list of records or the name of a file."""
        name = self.write("in.jsonl", records) if isinstance(records, list) else records
        return parse_lines(self.cellflow("run", "flow.yaml", "--input", name, "--rejects", "bad.jsonl", *flags, status=status))

    def rejects(self, *keys):
        return [tuple(reject[key] for key in keys) if keys[1:] else reject[keys[0]] for reject in parse_lines(self.read("bad.jsonl"))]

    def duckdb(self, sql):
        """The rows of the last statement."""
        if not DUCKDB:
            self.skipTest("DuckDB is not installed; ./dev test fetches it if micromamba is on the PATH")
        ended = subprocess.run([DUCKDB, "-json", "-c", "SET TimeZone = 'UTC'; " + sql], cwd=self.folder, capture_output=True, timeout=240, check=False)
        self.assertEqual(ended.returncode, 0, ended.stderr)
        return json.loads(ended.stdout or "[]")

    def query(self, sql):
        with contextlib.closing(sqlite3.connect(self.folder / "runs.db")) as database:
            return database.execute(sql).fetchall()
