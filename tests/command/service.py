"""A mock of a web service on loopback, and a base for the tests that call one."""

import dataclasses
import http.server
import json
import os
import socket
import struct
import threading
import time
import unittest.mock
import urllib.parse

from command import CommandTest

BREAK = object()  # A service that returns this resets the connection, with no answer.


@dataclasses.dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    connection: int
    time: float

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return urllib.parse.parse_qsl(self.target.partition("?")[2], keep_blank_values=True)

    @property
    def json(self):
        return json.loads(self.body)


@dataclasses.dataclass
class Reply:
    """A body that is not bytes is sent as JSON."""

    body: object = b""
    status: int = 200
    headers: dict = dataclasses.field(default_factory=dict)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, body, self.client_address[1], time.time())
        self.server.requests.append(request)
        reply = self.server.answer(request)
        if reply is BREAK:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = serve

    def log_message(self, *arguments):
        pass


class Service(http.server.ThreadingHTTPServer):
    """Calls `answer` with each Request, on a thread for each connection."""

    request_queue_size = 1024

    def __init__(self, answer, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer = answer
        self.requests = []
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def handle_error(self, request, client_address):
        """A client that is stopped closes its connections at any moment."""

    def take(self):
        taken, self.requests = self.requests, []
        return taken


class ServiceTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.set_variables(no_proxy="*")

    def set_variables(self, **variables):
        self.enterContext(unittest.mock.patch.dict(os.environ, variables))

    def serve(self, answer, tls=None):
        self.service = self.enterContext(Service(answer, tls))
        threading.Thread(target=self.service.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(self.service.shutdown)
        return self.service

    def flow(self, text):
        """URL stands for the address of the latest service."""
        super().flow(text.replace("URL", self.service.url) if "URL" in text else text)

    def values(self, records, *flags, status=0):
        """The only output of each record."""
        return [value for row in self.run_flow(records, *flags, status=status) for value in row.values()]

    def summary(self):
        return json.loads(self.read("summary.json"))

    def assert_refused(self, flow, message):
        self.flow(flow)
        self.cellflow("check", "flow.yaml", status=2)
        self.assertIn(message, self.errors)
        self.assertRegex(self.errors, r"flow\.yaml:\d+:\d+")
