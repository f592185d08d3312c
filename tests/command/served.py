"""Starts `cellflow serve` on a free port of loopback, and talks to it."""
import contextlib
import http.client
import json
import os
import signal

from command import CommandTest


def exchange(port, method, path, body=None, headers=None):
    """Returns the status, and the body as data if it is JSON."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
        response = connection.getresponse()
        text = response.read().decode()
        return response.status, json.loads(text) if response.headers.get_content_type() == "application/json" else text


class ServeTest(CommandTest):
    headers = {}

    def serve(self, *flags, flows=("flow.yaml",), **variables):
        with open(self.folder / "errors.txt", "w") as errors:
            self.server = self.start(
                "serve",
                *flows,
                "--db",
                "runs.db",
                "--port",
                "0",
                "--connections",
                "16",
                *flags,
                stderr=errors,
                env=os.environ | variables
            )
        greeting = self.server.stdout.readline().decode()
        self.assertRegex(greeting, r"^Listening on http://127\.0\.0\.1:\d+\n$", self.read("errors.txt"))
        self.port = int(greeting.rsplit(":", 1)[1])

    def stop(self):
        self.server.send_signal(signal.SIGTERM)
        self.assertEqual(self.server.wait(60), 0, self.read("errors.txt"))

    def kill(self):
        self.server.kill()
        self.server.wait()
        self.assertNotRegex(self.read("errors.txt"), "Sanitizer|runtime error")

    def request(self, method, path, body=None, headers=None):
        return exchange(self.port, method, path, body, self.headers | (headers or {}))

    def get(self, path):
        status, body = self.request("GET", path)
        self.assertEqual(status, 200, body)
        return body
