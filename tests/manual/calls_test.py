"""Runs the examples of calls, and the manual's workflows and commands for them, as they are written."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
import unittest

from command import PROGRAM, ROOT, parse_lines
from manual import without_examples
from service import ServiceTest

EXAMPLES = ROOT / "examples" / "workflows"
GENRES = ["crime", "science fiction", "romance", "other", "science fiction"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", without_examples(f"docs/{page}"), re.S)


class Calls(ServiceTest):
    def setUp(self):
        super().setUp()
        for example in ["labels", "python"]:
            shutil.copytree(EXAMPLES / example, self.folder, dirs_exist_ok=True)

    def start_mock(self):
        """Returns its address, which it also puts into the example, in place of port 8000."""
        command = [sys.executable, self.folder / "mock_service.py", "--port", "0"]
        mock = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(mock.kill)
        base = mock.stdout.readline().split()[-1]
        self.write("labels.yaml", self.read("labels.yaml").replace("http://127.0.0.1:8000", base))
        self.set_variables(API_TOKEN="the-mock-token")
        return base

    def run_example(self, name):
        """With the command that is in the file's own comment."""
        command = next(line for line in self.read(name).splitlines() if line.startswith("#   cellflow"))
        rows = parse_lines(self.cellflow(*command.split()[2:]))
        self.assertNotIn("warning", self.errors)
        return [list(row.values())[1] for row in rows]

    def test_the_towns_example(self):
        self.assertEqual(self.run_example("towns.yaml"), ["Lisbon", "Copenhagen", "Edinburgh", None])

    def test_the_labels_example(self):
        self.start_mock()
        for counts in ["5 calls made (1 failed), 0 resumed, 1 cached", "0 calls made, 0 resumed, 5 cached"]:
            self.assertEqual(self.run_example("labels.yaml"), GENRES)
            self.assertIn(counts, self.errors)

    def test_the_first_workflow(self):
        self.flow(blocks("calls.md", "yaml")[0])
        self.assertEqual(self.values("titles.csv", "--param", "base=" + self.start_mock()), GENRES)

    def test_the_batches(self):
        _, python, _, http = blocks("calls.md", "yaml")
        self.serve(lambda request: {"data": [{"embedding": [len(text)]} for text in request.json["input"]]})
        top = "inputs: {town: string, title: string}\nparams: {base: URL}\nnodes:\n"
        self.flow(top + textwrap.indent(python + http, "  "))
        self.assertEqual(self.values([{"town": "Lisbn", "title": "four"}]), ["Lisbon", [4]])

    def test_a_trial_the_whole_file_and_an_edit(self):
        self.start_mock()
        self.set_variables(PATH=f"{os.path.dirname(PROGRAM)}:{os.environ['PATH']}")
        [script] = blocks("paying-once.md", "sh")
        ended = subprocess.run(["bash", "-e", "-c", script], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(ended.returncode, 0, ended.stderr)
        self.assertIn("(2 from an earlier run)", ended.stderr)
        self.assertIn('the param "model" has changed', ended.stderr)
        self.assertEqual([line.rpartition(",")[2] for line in self.read("labels.csv").splitlines()[1:]], GENRES)


if __name__ == "__main__":
    unittest.main()
