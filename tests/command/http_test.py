"""The http node, and rate limits."""

import collections
import email.utils
import gzip
import random
import signal
import socket
import ssl
import subprocess
import threading
import time
import unittest

from command import eventually
from service import BREAK, Reply, ServiceTest


def numbered(count):
    return [{"n": n} for n in range(count)]


class Requests(ServiceTest):
    def test_a_get_has_its_query_and_headers(self):
        service = self.serve(lambda request: {"ok": True})
        self.flow(
            """
            inputs: {name: string, tags: list}
            params: {version: v1/all}
            nodes:
              found:
                http: "URL/${version}/${name}?fixed=a b#top"
                query: {tag: tags, none: null, n: 1.5, "a&b": name}
                headers: {X-Name: "is ${name}", X-Empty: ""}
            """
        )
        self.assertEqual(self.values([{"name": "é x", "tags": ["a+", 2]}]), [{"ok": True}])
        [request] = service.requests
        self.assertEqual((request.method, request.path.upper()), ("GET", "/V1/ALL/%C3%A9%20X"))
        self.assertEqual(request.query, [("fixed", "a b"), ("tag", "a+"), ("tag", "2"), ("n", "1.5"), ("a&b", "é x")])
        self.assertEqual(request.headers["x-name"].encode("latin-1").decode(), "is é x")
        self.assertEqual(request.headers["x-empty"], "")

    def test_bodies_and_methods(self):
        self.serve(lambda request: [request.method, request.headers.get("content-type"), request.body.decode()])
        self.flow(
            """
            inputs: {n: int}
            nodes:
              as_json: {http: URL, json: "{'n': n}"}
              as_map: {http: URL, json: {n: n, word: "'a'"}, method: put}
              as_text: {http: URL, body: "n=${n}", headers: {content-type: text/csv}}
              empty: {http: URL, method: POST}
              deleted: {http: URL, method: DELETE}
              head: {http: URL, method: HEAD}
            """
        )
        expected = [
            ["POST", "application/json", '{"n":7}'],
            ["PUT", "application/json", '{"n":7,"word":"a"}'],
            ["POST", "text/csv", "n=7"],
            ["POST", None, ""],
            ["DELETE", None, ""],
            None,
        ]
        self.assertEqual(self.values([{"n": 7}]), expected)

    def test_yield_sees_the_status_the_headers_and_the_record(self):
        replies = {
            "/0": Reply(gzip.compress(b"a\r\nb\n"), headers={"Content-Encoding": "gzip", "X-Page": "3"}),
            "/1": Reply(b"gone\n", 404, {"X-Page": "4"}),
        }
        self.serve(lambda request: replies[request.path])
        self.flow(
            """
            inputs: {n: int}
            nodes:
              response:
                http: "URL/${n}"
                parse: lines
                accept: [2xx, 404]
                yield: "[n, status, response_headers['x-page'], response]"
            """
        )
        self.assertEqual(self.values(numbered(2)), [[0, 200, "3", ["a", "b"]], [1, 404, "4", ["gone"]]])
        self.assertNotIn("warning", self.errors)

    def test_a_bad_response_fails_its_record_and_says_why(self):
        replies = [Reply(b"<p>\n no </p>", 403), Reply(b"<html>"), Reply(bytes(65 << 20)), BREAK]
        self.serve(lambda request: replies[int(request.path[1:])])
        self.flow('nodes: {a: {http: "URL/${record.n}?hidden=1", method: POST}}')
        self.run_flow(numbered(4), status=1)
        messages = self.rejects("error")
        self.assertIn(f"POST {self.service.url}/0 answered 403: <p> no </p>", messages[0])
        self.assertIn('set "parse: text"', messages[1])
        self.assertIn("longer than 64 MiB", messages[2])
        self.assertIn(f"POST {self.service.url}/3: ", messages[3])

    def test_connections_are_reused_and_concurrency_holds(self):
        together = threading.Barrier(100)
        service = self.serve(lambda request: together.wait(60) * 0 + int(request.path[1:]))
        self.flow('nodes: {a: {http: "URL/${record.n}", concurrency: 100}}')
        self.assertEqual(self.values(numbered(400), "--threads", "1"), list(range(400)))
        self.assertEqual(len({request.connection for request in service.requests}), 100)

    def test_a_post_is_not_sent_again_unless_retry_says_so(self):
        service = self.serve(lambda request: BREAK if request.json == 1 else "fine")
        self.flow("nodes: {a: {http: URL, json: record.n, concurrency: 1}}")
        self.assertEqual(self.values(numbered(3), "--threads", "1", status=1), ["fine", "fine"])
        self.assertEqual(sorted(request.json for request in service.requests), [0, 1, 2])

    def test_certificates_are_verified(self):
        key, certificate = self.folder / "key.pem", self.folder / "certificate.pem"
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock -addext".split()
        subject = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
        subprocess.run(make + subject, check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        service = self.serve(lambda request: "trusted", tls)
        self.flow("nodes: {a: {http: URL, retry: 3}}")
        self.run_flow([{}], "--summary", "summary.json", status=1)
        self.assertIn("SSL_CERT_FILE", self.errors)
        self.assertEqual((service.requests, self.summary()["calls"]["a"]["made"]), ([], 1))
        self.set_variables(SSL_CERT_FILE=str(certificate))
        self.assertEqual(self.values([{}]), ["trusted"])

    def test_an_interrupt_does_not_wait_for_the_server(self):
        released = threading.Event()
        self.addCleanup(released.set)
        service = self.serve(lambda request: released.wait(200))
        self.flow("nodes: {a: {http: URL}}")
        process = self.start("run", "flow.yaml", "-i", self.write("in.jsonl", numbered(50)))
        eventually(lambda: len(service.requests) == 8)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), 130)
        self.assertEqual(len(service.requests), 8)

    def test_a_batch_is_one_request_whose_items_fail_by_themselves(self):
        def double(request):
            answers = [{"$error": "unlucky"} if n == 13 else 2 * n for n in request.json["numbers"]]
            return {"answers": answers, "tokens": 10}

        service = self.serve(double)
        self.flow(
            """
            inputs: {n: int}
            nodes:
              twice:
                http: URL
                with: {n: n}
                batch: {size: 10, wait: 1h}
                json: {numbers: "items.map(item, item.n)"}
                yield: response.answers
                usage: {prompt_tokens: response.tokens}
            """
        )
        values = self.values(numbered(40), "--summary", "summary.json", status=1)
        self.assertEqual(values, [2 * n for n in range(40) if n != 13])
        self.assertEqual(self.rejects("line", "error"), [(14, "unlucky")])
        self.assertEqual(len(service.requests), 4)
        counts = self.summary()["calls"]["twice"]
        self.assertEqual((counts["made"], counts["requests"], counts["usage"]["prompt_tokens"]), (40, 4, 40))

    def test_mistakes_are_refused_with_their_place(self):
        self.serve(lambda request: 1)
        for node, message in [
            ("{http: 'file:///etc/passwd'}", "must start with http:// or https://"),
            ("{http: '${record.url}'}", "a record could choose this URL's host"),
            ("{http: 'URL${record.path}'}", "put a / before its value"),
            ("{http: URL, hosts: [localhost]}", "is not among the node's hosts"),
            ("{http: URL, hosts: ['*.test']}", "a list of whole names"),
            ("{http: URL, json: 1, body: 2}", 'either "json" or "body"'),
            ("{http: URL, method: FETCH}", "unknown method"),
            ("{http: URL, accept: [ok]}", "accept takes statuses"),
            ("{http: URL, headers: {'a b': c}}", 'cannot be a name in "headers"'),
            ("{http: URL, with: {a: 1}}", 'has "with" only for a batch'),
            ("{http: URL, with: {a: 1}, batch: 5}", 'must use "items"'),
            ("{http: 'URL/${record.n}', with: {a: 1}, json: items, batch: 5}", 'only "with" can use a record'),
            ("{http: URL, json: response}", 'unknown name "response"'),
            ("{http: URL, rate_limit: api}", "unknown rate limit"),
            ("{http: URL, cache: maybe}", "cache takes true, false"),
            ("{http: URL, usage: {tokens: 1}}", 'unknown key "tokens"'),
        ]:
            with self.subTest(node):
                self.assert_refused("nodes: {a: %s}" % node, message)
        for rate in ["5", "5/1", "5/min", "5/ms", "5/1h30"]:
            self.assert_refused("rate_limits: {api: {requests: %s}}\nnodes: {}" % rate, "such as 500/m")
        self.assertEqual(self.service.requests, [])


class DataStaysData(ServiceTest):
    def test_a_record_changes_neither_host_nor_path_nor_headers(self):
        other = self.serve(lambda request: "wrong server")
        service = self.serve(lambda request: "fine")
        self.flow(
            """
            inputs: {id: string, note: string}
            nodes: {a: {http: "URL/items/${id}/view?q=${id}", headers: {X-Note: "${note}"}}}
            """
        )
        sent = ["a/b", "a?b=c", "../x", f"@{other.host}", f"//{other.host}/", "a\r\nX-Evil: 1", "#x", "%2e%2e", "..."]
        refused = [{"id": "..", "note": ""}, {"id": ".", "note": ""}, {"id": "", "note": ""}]
        refused += [{"id": "a", "note": note} for note in ["a\r\nX-Evil: 1", "a\nb", "a\0b"]]
        values = self.values([{"id": text, "note": "n"} for text in sent] + refused, status=1)
        self.assertEqual(values, ["fine"] * len(sent))
        self.assertEqual(sorted(request.query for request in service.requests), sorted([("q", text)] for text in sent))
        for request in service.requests:
            self.assertRegex(request.path, r"^/items/[-.%\w]+/view$")
            self.assertNotIn("x-evil", request.headers)
        self.assertEqual(other.requests, [])
        self.assertEqual(["segment" in text for text in self.rejects("error")], [True] * 3 + [False] * 3)

    def test_a_record_chooses_only_among_the_hosts(self):
        other = self.serve(lambda request: "wrong server")
        away = Reply(status=302, headers={"Location": other.url})
        service = self.serve(lambda request: away if request.path == "/away" else request.target)
        self.flow('nodes: {a: {http: "${record.url}", hosts: ["%s"]}}' % service.host)
        urls = [f"{service.url}/a?b", other.url, f"http://{service.host}@{other.host}", f"{service.url}/away"]
        urls += [f"ftp://{service.host}", f"{service.url}/\r\nX-Evil: 1"]
        self.assertEqual(self.values([{"url": url} for url in urls], status=1), ["/a?b"])
        self.flow('nodes: {a: {http: "http://${record.host}/x", hosts: ["%s"]}}' % service.host)
        hosts = [service.host, other.host, f"{service.host}@{other.host}", f"{service.host}/y?"]
        self.assertEqual(self.values([{"host": host} for host in hosts], status=1), ["/x"])
        self.assertEqual(other.requests, [])

    def test_redirects_are_followed_as_a_browser_does(self):
        def answer(request):
            if request.path == "/end":
                return [request.method, request.body.decode()]
            return Reply(status=int(request.path[1:]), headers={"Location": "301" if request.path == "/301" else "end"})

        self.serve(answer)
        self.flow('nodes: {a: {http: "URL/${record.status}", json: 5}}')
        values = self.values([{"status": status} for status in [302, 303, 307, 301]], status=1)
        self.assertEqual(values, [["GET", ""], ["GET", ""], ["POST", "5"]])
        self.assertIn("more than 10 redirects", self.errors)


class Retries(ServiceTest):
    def test_only_what_may_pass_is_retried(self):
        released = threading.Event()
        self.addCleanup(released.set)
        service = self.serve(lambda request: released.wait(200) if request.json == 0 else Reply(status=request.json))
        self.flow("nodes: {a: {http: URL, json: record.status, retry: 2, backoff: 1ms}}")
        self.run_flow([{"status": status} for status in [400, 401, 404, 408, 429, 500, 503]], status=1)
        tries = collections.Counter(request.json for request in service.take())
        self.assertEqual(tries, {400: 1, 401: 1, 404: 1, 408: 3, 429: 3, 500: 3, 503: 3})
        self.flow("nodes: {a: {http: URL, json: 0, retry: 1, backoff: 1ms, timeout: 100ms}}")
        self.run_flow([{}], "--summary", "summary.json", status=1)
        self.assertIn("timed out", self.errors)
        self.assertEqual(self.summary()["calls"]["a"]["made"], 2)

    def test_a_refused_connection_is_retried(self):
        closed = self.enterContext(socket.socket())
        closed.bind(("127.0.0.1", 0))
        self.flow("nodes: {a: {http: 'http://127.0.0.1:%d', retry: 2, backoff: 1ms}}" % closed.getsockname()[1])
        self.run_flow([{}], "--summary", "summary.json", status=1)
        self.assertEqual(self.summary()["calls"]["a"]["made"], 3)

    def test_retry_after_holds_every_request_of_the_limit_in_both_forms(self):
        allowed_from = []

        def answer(request):
            if len(service.requests) not in (1, 4):
                return request.json
            is_date = len(service.requests) == 4
            allowed_from.append(int(request.time) + 2 if is_date else request.time + 1)
            wait = email.utils.formatdate(allowed_from[-1], usegmt=True) if is_date else "1"
            return Reply(status=429, headers={"Retry-After": wait})

        service = self.serve(answer)
        self.flow("nodes: {a: {http: URL, json: record.n, concurrency: 1, retry: 3, backoff: 1ms}}")
        self.assertEqual(self.values(numbered(6)), list(range(6)))
        self.assertGreaterEqual(service.requests[1].time, allowed_from[0])
        self.assertGreaterEqual(service.requests[4].time, allowed_from[1])
        self.assertEqual(service.requests[1].json, service.requests[0].json, "a retry goes ahead of new records")

    def test_a_hostile_service_with_limits_gives_every_record_its_own_answer(self):
        in_flight, tokens_of_one = 4, 50
        chance = random.Random(18)
        lock = threading.Lock()
        pauses, paid = [], []

        def answer(request):
            with lock:
                luck = chance.random()
                if luck < 0.1 and len(pauses) < 2:
                    pauses.append(time.time())
                    return Reply(status=429, headers={"Retry-After": "1"})
                if luck < 0.3:
                    return [Reply(status=429), Reply(status=500), BREAK][int(luck * 10)]
                paid.append(request.time)
            return {"text": f"answer {request.json}", "tokens": tokens_of_one}

        service = self.serve(answer)
        self.flow(
            """
            rate_limits: {api: {requests: [120/s, 5000/h, 6000/1h30m], tokens: 3000/s}}
            nodes:
              a:
                http: URL
                json: record.n
                yield: response.text
                usage: {prompt_tokens: response.tokens}
                rate_limit: api
                concurrency: 4
                retry: 30
                backoff: 1ms
            """
        )
        self.assertEqual(self.values(numbered(200)), [f"answer {n}" for n in range(200)])
        self.assertEqual(len(paid), 200)

        def most_in_a_second(times):
            return max(sum(start <= other < start + 1 for other in times) for start in times)

        arrivals = [request.time for request in service.requests]
        self.assertLessEqual(most_in_a_second(arrivals), 120 + in_flight)
        self.assertLessEqual(most_in_a_second(paid), 3000 // tokens_of_one + in_flight)
        # The other connections go on until the client has read the 429, which takes a moment.
        for start in pauses:
            self.assertLess(sum(start + 0.3 < arrival < start + 1 for arrival in arrivals), in_flight)
        self.assertEqual(len(pauses), 2)

    def test_a_limit_holds_across_nodes_kinds_and_included_files(self):
        service = self.serve(lambda request: 1)
        self.write(
            "part.yaml", "rate_limits: {api: {requests: 4/s}}\nnodes: {c: {exec: [date, +%s.%N], rate_limit: api}}"
        )
        flow = """
            rate_limits: {api: {requests: 4/s}}
            nodes:
              a: {http: URL, rate_limit: api}
              b: {workflow: part.yaml}
            outputs: {time: double(b.c)}
            """
        self.flow(flow)
        start = time.time()
        times = sorted(self.values(numbered(5)) + [request.time for request in service.requests])
        self.assertEqual([moment - start >= number // 4 for number, moment in enumerate(times)], [True] * 10)
        self.flow(flow.replace("4/s", "5/s"))
        self.cellflow("check", "flow.yaml", status=2)
        self.assertIn("has other rates in", self.errors)


if __name__ == "__main__":
    unittest.main()
