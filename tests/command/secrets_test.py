"""Secrets reach the server or the program, and nothing else."""

import html
import json
import unittest
import urllib.parse

from service import Reply, ServiceTest

MARK = "Zq7Xw9Kp"
SECRET = f'sk/{MARK}+"<&> {MARK}=='


class Secrets(ServiceTest):
    def setUp(self):
        super().setUp()
        self.set_variables(API_TOKEN=SECRET)

    def run_and_search(self, records, status):
        """Runs the flow, and checks all that it leaves behind."""
        flags = ["--db", "runs.db", "--trace", "values", "--summary", "summary.json"]
        values = self.values(records, *flags, status=status)
        texts = {"output": json.dumps(values), "standard error": self.errors}
        self.cellflow("report", "runs.db", "-o", "report.html")
        texts |= {path.name: path.read_bytes().decode("latin-1") for path in self.folder.iterdir() if path.is_file()}
        self.assertLessEqual({"runs.db", "bad.jsonl", "summary.json", "report.html"}, set(texts))
        self.assertEqual([name for name, text in texts.items() if MARK in text], [])
        self.errors = texts["standard error"]
        return values

    def test_a_server_that_echoes_it(self):
        def echo(request):
            token = request.headers["authorization"]
            spellings = [token, json.dumps(token), html.escape(token), urllib.parse.quote_plus(token), request.target]
            replies = [Reply(text.encode(), 401) for text in spellings]
            replies += [Reply(b"x" * length + token.encode(), 500) for length in range(470, 500, 6)]
            replies += [Reply(token.encode()), Reply({"echo": token}, headers={"X-Echo": token})]
            return replies[request.json]

        service = self.serve(echo)
        self.flow(
            """
            secrets: {token: API_TOKEN}
            nodes:
              a:
                http: URL
                json: record.n
                headers: {Authorization: "Bearer ${token}"}
                query: {key: "'k-' + token"}
                yield: "[response.echo, response_headers['x-echo']]"
                cache: true
            """
        )
        values = self.run_and_search([{"n": n} for n in range(12)], status=1)
        self.assertEqual(values, [["Bearer [secret token]"] * 2])
        self.assertIn("answered 401: Bearer [secret token]", self.errors)
        self.assertEqual(service.requests[0].headers["authorization"], f"Bearer {SECRET}")
        self.assertEqual(service.requests[0].query, [("key", f"k-{SECRET}")])

        service.take()
        self.set_variables(API_TOKEN="a-new-token")
        self.run_flow([{"n": 11}], "--db", "runs.db")
        self.assertEqual(service.requests, [], "the secret is no part of the cache's key")

    def test_programs_that_echo_it(self):
        self.write(
            "leak.py",
            """
            import os
            def leak(fails):
                print("the key is", os.environ["KEY"])
                if fails:
                    raise ValueError(os.environ["KEY"])
                return [len(os.environ["KEY"]), os.environ["KEY"]]
            """,
        )
        self.flow(
            """
            secrets: {token: API_TOKEN}
            nodes:
              a:
                exec: [sh, -c, 'echo "$KEY" >&2; echo "$WHO $KEY"; exit $0', "${record.n == 1 ? 1 : 0}"]
                env: {KEY: "${token}", WHO: "number ${record.n}"}
              b: {python: "leak.py:leak", with: {fails: record.n == 2}, env: {KEY: "${token}"}}
              c:
                worker: [sh, -c, 'while read -r n; do case $n in *3*) echo "$KEY";; *) echo 1;; esac; done']
                with: {n: record.n}
                env: {KEY: "${token}"}
            """
        )
        values = self.run_and_search([{"n": n} for n in range(4)], status=1)
        self.assertEqual(values, ["number 0 [secret token]", [len(SECRET), "[secret token]"], 1])
        self.assertIn("the key is [secret token]", self.errors)
        self.assertEqual(["[secret token]" in message for message in self.rejects("error")], [True] * 3)

    def test_one_that_is_not_ascii(self):
        secret = f"pä\t😀{MARK}"
        self.set_variables(API_TOKEN=secret)
        spellings = [json.dumps(secret), urllib.parse.quote(secret), secret.encode().decode("latin-1"), secret]
        spellings += [json.dumps(spellings[2]), secret.encode("ascii", "xmlcharrefreplace").decode()]
        self.serve(lambda request: Reply(spellings[request.json].encode()))
        self.flow("secrets: {token: API_TOKEN}\nnodes: {a: {http: URL, json: record.n, parse: text}}")
        self.run_and_search([{"n": n} for n in range(len(spellings))], status=0)

    def test_a_redirect_takes_it_to_no_other_host(self):
        other = self.serve(lambda request: "there")
        targets = {"/same": "/here", "/other": other.url, "/echo": f"{other.url}/?key={urllib.parse.quote(SECRET)}"}

        def redirect(request):
            if request.path == "/here":
                return request.headers["x-key"] == SECRET
            return Reply(status=307, headers={"Location": targets[request.path]})

        self.serve(redirect)
        self.flow(
            """
            secrets: {token: API_TOKEN}
            nodes: {a: {http: "URL/${record.to}", headers: {X-Key: "${token}", Cookie: a=b, X-Plain: c}}}
            """
        )
        values = self.run_and_search([{"to": to} for to in ["same", "other", "echo"]], status=1)
        self.assertEqual(values, [True, "there"])
        self.assertIn("would take a secret to another host", self.errors)
        [request] = other.requests
        self.assertEqual({"x-key", "cookie", "x-plain"} & set(request.headers), {"x-plain"})

    def test_it_goes_only_into_headers_query_and_env(self):
        self.serve(lambda request: 1)
        for node in [
            "{expr: token}",
            '{http: "URL/${token}"}',
            "{http: URL, json: token}",
            "{http: URL, yield: token}",
            '{http: URL, headers: {A: "${token.upperAscii()}"}}',
            "{http: URL, query: {a: 'size(token) + 1'}}",
            '{exec: [echo, "${token}"]}',
            "{worker: [cat], with: {a: token}}",
        ]:
            with self.subTest(node):
                self.assert_refused("secrets: {token: API_TOKEN}\nnodes: {a: %s}" % node, "a secret goes only into")

    def test_usual_slips_are_named(self):
        self.serve(lambda request: 1)
        top = "inputs: {title: string}\nsecrets: {token: API_TOKEN}\n"
        self.assert_refused(top + 'nodes: {a: {http: URL, headers: {A: "${API_TOKEN}"}}}', "name of its secret, token")
        self.assert_refused(top + 'nodes: {a: {http: URL, json: "${title}"}}', "leave ${ and } out")
        self.flow(top + """nodes: {a: {http: URL, headers: {A: $token}, json: "'Genre of ${title}'"}}""")
        self.cellflow("check", "flow.yaml")
        self.assertIn("nothing uses this secret", self.errors)
        self.assertIn("${title} is plain text", self.errors)
        self.flow("secrets: {token: key_%s}\nnodes: {}" % MARK)
        self.run_flow([{}], status=2)
        self.assertNotIn(MARK, self.errors)

    def test_a_missing_variable_is_refused_before_any_record_runs(self):
        self.flow("secrets: {token: CELLFLOW_NO_SUCH_TOKEN}\nnodes: {a: {exec: [touch, ran]}}")
        self.cellflow("check", "flow.yaml")
        self.run_flow([{}], status=2)
        self.assertIn("needs the environment variable CELLFLOW_NO_SUCH_TOKEN, which is not set", self.errors)
        self.assertFalse((self.folder / "ran").exists())

    def test_a_short_one_is_hidden_in_errors_and_leaves_answers_whole(self):
        self.set_variables(API_TOKEN="abc")
        self.flow(
            """
            secrets: {token: API_TOKEN}
            nodes: {a: {exec: [sh, -c, 'echo abcd; echo $K >&2; exit $0', "${record.n}"], env: {K: "${token}"}}}
            """
        )
        self.assertEqual(self.values([{"n": 0}, {"n": 1}], status=1), ["abcd"])
        self.assertIn("hidden only in errors", self.errors)
        self.assertEqual(self.rejects("error"), ["sh exited with status 1: [secret token]"])


if __name__ == "__main__":
    unittest.main()
