"""Follows the tutorial for the command, the recipes and the opening examples, block by block.

package/consume.sh follows the tutorial for C++.
"""

import http.server
import json
import os
import re
import subprocess
import threading
import unittest

from command import PROGRAM, ROOT, CommandTest
from manual import examples_in, without_examples


class Model(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_right = self.path == "/v1/chat/completions" and self.headers["Authorization"] == "Bearer test-key-1234"
        mood = "Good\n" if "love" in request["messages"][0]["content"] else "Bad"
        answer = {"choices": [{"message": {"content": mood}}], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}
        self.send_response(200 if is_right else 400)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


def commands_and_output(block):
    """A command follows "$ ", and takes the lines of its here-document with it."""
    command = re.compile(r"^\$ (.*<<END\n(?s:.*?)^END\n|.*\n)", re.M)
    return "".join(command.findall(block)), command.sub("", block)


class Pages(CommandTest):
    def follow(self, text, **variables):
        """Returns how many blocks it has run. A workflow is saved under its name."""
        path = f"{os.path.dirname(PROGRAM)}:{os.environ['PATH']}"
        variables = os.environ | {"PATH": path, "HOME": str(self.folder), "no_proxy": "127.0.0.1"} | variables
        blocks = re.findall(r"```(\w+)\n(.*?)```", text, re.S)
        blocks = [(language, block) for language, block in blocks if "./dev package" not in block]
        for language, block in blocks:
            if language == "yaml":
                self.write(re.match(r"name: (\w+)", block)[1] + ".yaml", block)
                continue
            script, output = commands_and_output(block) if language == "console" else (block, "")
            command = ["timeout", "120", "bash", "-e", "-c", script]
            ended = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True)
            self.assertEqual((ended.returncode, ended.stdout), (0, output), script + ended.stderr)
        return len(blocks)

    def test_the_tutorial(self):
        self.assertGreater(self.follow(without_examples("docs/tutorial-command.md")), 10)

    def test_the_recipes(self):
        model = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Model))
        threading.Thread(target=model.serve_forever, daemon=True).start()
        self.addCleanup(model.shutdown)
        url = f"http://127.0.0.1:{model.server_port}/v1"
        recipes = without_examples("docs/recipes.md")
        self.assertEqual(self.follow(recipes, MODEL_URL=url, MODEL_KEY="test-key-1234"), 10)

    def test_the_examples_that_open_pages(self):
        examples = [(page.name, example) for page in ROOT.glob("docs/*.md") for example in examples_in(page)]
        self.assertGreater(len(examples), 5)
        for page, example in examples:
            with self.subTest(page):
                self.setUp()
                self.assertGreater(self.follow(example), 0)

    def test_setting_up_editors_and_shells(self):
        self.follow(without_examples("docs/installing.md"))
        self.assertIn("complete", self.read(".local/share/bash-completion/completions/cellflow"))
        self.assertIn("SYNOPSIS", self.read(".local/share/man/man1/cellflow-run.1"))
        self.assertIn("definitions", json.loads(self.read("cellflow.schema.json")))


unittest.main()
