"""A stand-in for a service that speaks OpenAI's chat API. It listens on loopback, and refuses every fourth request."""

import argparse
import http.server
import itertools
import json

TOKEN = "the-mock-token"
GENRES = {"murder": "crime", "planet": "science fiction", "love": "romance"}
REQUEST_NUMBERS = itertools.count(1)


def completion(model: str, texts: list[str]) -> dict[str, object]:
    genre = next((genre for word, genre in GENRES.items() if word in texts[-1].lower()), "other")
    tokens_in = sum(len(text.split()) for text in texts)
    tokens_out = len(genre.split())
    return {
        "model": model,
        "choices": [{"message": {"role": "assistant", "content": genre}}],
        "usage": {"prompt_tokens": tokens_in, "completion_tokens": tokens_out, "total_tokens": tokens_in + tokens_out},
    }


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.reply(401, {"error": {"message": f"Incorrect key: {self.headers['Authorization']}"}})
        elif next(REQUEST_NUMBERS) % 4 == 0:
            self.reply(429, {"error": {"message": "Too many requests"}})
        else:
            self.reply(200, completion(request["model"], [message["content"] for message in request["messages"]]))

    def reply(self, status: int, content: object) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        """Keeps the terminal for cellflow's own messages."""


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="0 takes any that is free")
    with Server(("127.0.0.1", parser.parse_args().port), Handler) as server:
        print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
