"""What release 0.2 added to the command, to workflow files and to the routes. Nothing here may change."""

import gzip
import json
import os
import re
import shutil
import sys
import unittest

from command import HAS_PARQUET, ROOT, parse_lines
from served import ServeTest
from service import Reply, ServiceTest

HERE = ROOT / "tests/compatibility"
READING = "--table --separator --quote --comment --null"
FLAGS = {
    "run": f"{READING} --output-format --result --limit --allow-changes --progress --summary",
    "bench": READING,
    "check": "--table",
    "graph": "--table",
    "prune": "--cache-older-than",
    "test": "--table --plugin --live",
    "serve": "--db -p --param --table --plugin --host --port --token-env --connections --max-in-flight --max-queued "
    "--deadline --grace --threads --trace --max-age --survive-power-loss --allow-additions",
    "pauses": "--json",
    "answer": "--json",
    "cancel": "--json",
}
WAIT = "id kind answered request_id workflow session_id node context question expires_at_ns"
SUMMARY = "workflow status records ok dropped failed paused resumed duration_ns calls usage"
RUN = "id status pauses wakes_at workflow workflow_version session_id"

# Each of these must be true.
EXPRESSIONS = [
    "cel.bind(x, 2, x * x) == 4 && json.decode(json.encode({'a': [1]})).a == [1] && sha256('').startsWith('e3b0')",
    "'Éa'.lower() + 'éa'.upper() == 'éaÉA' && '%s %.1f'.format(['a', 0.5]) == 'a 0.5' && size(strings.quote('a')) == 3",
    "regex.extract('a1', '[0-9]').value() == '1' && regex.extractAll('a1b2', '[0-9]') == ['1', '2']",
    "regex.replace('a1', '[0-9]', '_') == 'a_' && [1, 2].sortBy(x, -x) == [2, 1]",
    "[1, 2].first().value() == 1 && [1, 2].last().value() == 2",
    "sets.contains([1, 2], [1]) && sets.equivalent([1, 1], [1]) && sets.intersects([1], [1, 2])",
    "math.sign(-2) == -1 && math.pow(2.0, 3.0) == 8.0 && math.log(1.0) == 0.0 && math.exp(0.0) == 1.0",
    "!math.isNaN(1.0) && !math.isInf(1.0) && math.isFinite(1.0)",
    "[math.bitAnd(6, 3), math.bitOr(6, 3), math.bitXor(6, 3), math.bitNot(0)] == [2, 7, 5, -1]",
    "math.bitShiftLeft(1, 2) == 4 && math.bitShiftRight(4, 2) == 1",
    "[5].all(i, x, i < x) && [5].exists(i, x, i == 0) && [5].existsOne(i, x, x == 5)",
    "[5].transformList(i, x, i + x) == [5] && {'a': 1}.transformMap(k, x, x + 1) == {'a': 2}",
    "{'a': 'b'}.transformMapEntry(k, x, {x: k}) == {'b': 'a'}",
    "cel.bind(t, timestamp('2020-03-04T05:06:07.008Z'), [t.getFullYear(), t.getMonth(), t.getDate(), "
    "t.getDayOfMonth(), t.getDayOfYear(), t.getDayOfWeek(), t.getHours(), t.getMinutes(), t.getSeconds(), "
    "t.getMilliseconds()]) == [2020, 2, 4, 3, 63, 3, 5, 6, 7, 8]",
    "cel.bind(t, timestamp('1970-01-01T00:00:00Z') + duration('1h30m'), t.strftime('%H:%M') == '01:30')",
    "int(timestamp('1970-01-01T00:01:00Z')) == 60",
    "{'a': 1}.?b.orValue(2) == 2 && [1][?0].hasValue()",
    "[?optional.none()] == [] && {?'a': optional.of(1)} == {'a': 1}",
    "optional.ofNonZeroValue(0).or(optional.of(1)).optMap(x, x + 1).optFlatMap(x, optional.of(x)).value() == 2",
    "optional.unwrap([optional.of(1)]) == [optional.of(1), optional.none()].unwrapOpt()",
]

DATA = """
    inputs: {id: int, code: string, price: {type: double, default: null}}
    nulls: [NA]
    params: {least: 0}
    tables:
      codes:
        file: codes.txt
        key: code
        columns: {weight: double}
        many: true
        format: csv
        encoding: latin1
        separator: "|"
        quote: single
        decimal: comma
        comment: "#"
    nodes:
      weights: {expr: "code in codes ? codes[code].map(row, row.weight) : fail('unknown code')"}
    each: {weight: weights}
    keep: [code]
    outputs: {weight: weight, place: "input_file + ':' + string(input_line)"}
    results:
      priced: {where: price != null && price > least, each: {weight: weights}, keep: all, outputs: {weight: weight}}
      sums:
        group_by: {code: code}
        totals:
          all: >-
            [count(), count(price), count_distinct(id), sum(price), mean(price), min(id), max(id), first(id), last(id)]
          rows: count()
        order_by: [-rows, code]
        limit: 1
    tests:
      - name: a known code
        input: {id: 1, code: a, price: 2}
        params: {least: 5}
        mocks: {weights: [4.0]}
        expect: {weight: 4.0}
        results: {priced: []}
      - input: {id: 1, code: a}
        mocks: {weights: {$error: no table}}
        error: no table
    """

CALLS = """
    inputs: {word: string}
    params: {base: "", python: ""}
    secrets: {token: FROZEN_TOKEN}
    rate_limits:
      api: {requests: [500/s, 2000/10m], tokens: 90000/h}
    nodes:
      posted:
        http: "${base}/words"
        method: PUT
        query: {q: "'x'"}
        headers: {Authorization: "Bearer ${token}"}
        with: {word: word}
        json: items
        parse: json
        accept: [2xx, 404]
        hosts: [127.0.0.1]
        yield: "response.map(item, item.word + string(status) + response_headers['x-mark'])"
        batch: {size: 1, wait: 1ms}
        cache: {version: "1", ttl: 1d12h}
        rate_limit: api
        usage: {model: "'small'", prompt_tokens: 3, completion_tokens: 1, cost: 0.5}
        concurrency: 2
      sent: {http: "${base}/text", body: "<${word}>", parse: text}
      run: {exec: [sh, -c, 'echo "$WORD"'], env: {WORD: "${word}"}, cache: true, rate_limit: api, usage: {cost: 1}}
      echoed:
        worker: ["${python}", worker.py]
        with: {word: word}
        ids: true
        startup_timeout: 1m
        env: {LC_ALL: C}
        batch: 1
        cache: true
        rate_limit: api
        usage: {cost: 1}
      called:
        python: steps.py:shout
        interpreter: "${python}"
        with: {word: word}
        concurrency: 1
        startup_timeout: 1m
        env: {MARK: "!"}
        batch: 1
        cache: true
        rate_limit: api
        usage: {cost: 1}
    """

WORKER = """
    import json, sys
    for request in map(json.loads, sys.stdin):
        print(json.dumps({"id": request["id"], "value": request["with"]}), flush=True)
    """

# The further words that some keys take. This workflow is only checked.
WORDS = """
    inputs: {url: string}
    rate_limits: {daily: {requests: 100/d}}
    tables:
      lines: {file: table.jsonl, key: id, format: jsonl}
      array: {file: table.json, key: id, format: json}
      tabs: {file: table.tsv, key: id, format: tsv, separator: tab, quote: none, decimal: point}
      commas: {file: table.tsv, key: id, quote: double}
    nodes:
      get: {http: "${url}", hosts: any, method: GET, parse: lines, rate_limit: daily}
      post: {http: "${url}", hosts: any, method: POST}
      patch: {http: "${url}", hosts: any, method: PATCH}
      delete: {http: "${url}", hosts: any, method: DELETE}
      head: {http: "${url}", hosts: any, method: HEAD}
      options: {http: "${url}", hosts: any, method: OPTIONS}
      a: {pause: url, type: int}
      b: {pause: url, type: double}
      c: {pause: url, type: string}
      d: {pause: url, type: list}
      e: {pause: url, type: map}
      f: {pause: url, type: any}
      until: {sleep: timestamp(c)}
      during: {sleep: duration(c)}
    """

MEMORY = """
    name: ledger
    inputs: {who: string, amount: int}
    where: amount != 0
    session: who
    memory:
      workflow.most: {default: 0, rules: [never_decreases, {remembers_previous: workflow.before}], on_violation: repair}
      workflow.before: {default: 0}
      workflow.level: {default: low, rules: [{never_decreases: [low, high]}], on_violation: reject}
      workflow.seen: {default: false, rules: [latch]}
      working.all: {default: [], rules: [append_only]}
      working.some: {default: [], rules: [{subset_of: working.all}]}
      working.items: {default: []}
      working.ids: {default: [], rules: [{subset_of: {field: working.items, key: id}}]}
      episodic.amounts: {default: []}
    nodes:
      approved:
        branch:
          - when: amount >= 100
            nodes:
              ask: {pause: amount, type: bool, timeout: 72h, fallback: false}
            yield: ask
          - yield: true
      rest: {sleep: 0s, after: [approved]}
      note: {update: {workflow.most: amount, workflow.seen: true}, append: {episodic.amounts: amount}, after: [rest]}
    outputs: {most: memory.workflow.most, approved: approved}
    tests:
      - {memory: {workflow.most: 9}, input: {who: a, amount: 1}, expect: {most: 9}}
    """

ENDLESS = """
    name: ledger
    inputs: {who: string, amount: int}
    nodes:
      slow: {exec: [sleep, "600"]}
    """


class Promises(ServiceTest):
    def assert_has(self, fields, document):
        self.assertEqual(set(fields.split()) - set(document), set())

    def test_flags(self):
        for command, flags in FLAGS.items():
            self.assert_has(flags, re.findall(r"-[-\w]+", self.cellflow(command, "--help")))

    def test_tools(self):
        self.assertIn("nodes", self.cellflow("schema"))
        for shell in ["bash", "zsh"]:
            self.assertIn("allow-changes", self.cellflow("completion", shell))
        self.cellflow("man", ".")
        self.assertIn(".TH", self.read("cellflow-run.1"))

    def test_expressions(self):
        for expression in EXPRESSIONS:
            self.assertEqual(self.cellflow("eval", expression), "true\n", expression)

    def test_tables_rows_totals_and_tests(self):
        self.flow(DATA)
        self.write("codes.txt", b"# weights\ncode|weight\n'a'|1,5\na|2\nb|3\n")
        self.write("one.csv", "% orders\nid;code;price\n1;a;2.5\n2;'b';NA\n")
        self.write("two.csv", "id;code;price\n3;a;-\n4;z;1\n5;b;1\n")
        reading = ["--separator", ";", "--quote", "single", "--comment", "%", "--null", "-", "--limit", "4"]
        results = [
            "-o",
            "all.jsonl.gz",
            "--result",
            "sums=-",
            "--result",
            "priced=priced.jsonl",
            "--rejects",
            "bad.jsonl",
        ]
        reports = ["--summary", "summary.json", "--progress", "1h", "--db", "runs.db", "--trace", "totals"]
        sums = self.cellflow("run", "flow.yaml", "-i", "one.csv", "two.csv", *reading, *results, *reports, status=1)
        self.assertEqual(parse_lines(sums), [{"code": "a", "all": [2, 1, 2, 2.5, 2.5, 1, 3, 1, 3], "rows": 2}])
        rows = parse_lines(gzip.decompress((self.folder / "all.jsonl.gz").read_bytes()).decode())
        self.assertEqual(rows[2], {"code": "b", "weight": 3.0, "place": "one.csv:4"})
        self.assertEqual(
            parse_lines(self.read("priced.jsonl"))[0], {"id": "1", "code": "a", "price": "2.5", "weight": 1.5}
        )
        self.assertEqual(self.rejects("file", "line"), [("two.csv", 3)])
        summary = json.loads(self.read("summary.json"))
        self.assert_has(SUMMARY, summary)
        self.assertEqual([summary[key] for key in ["status", "records", "ok", "failed"]], ["finished", 4, 3, 1])
        self.cellflow("test", "flow.yaml", "--table", "codes=codes.txt", "--live")
        self.flow(DATA.replace("expect: {weight: 4.0}", "expect: {weight: 5.0}"))
        self.cellflow("test", "flow.yaml", status=1)
        self.cellflow("test", self.write("untested.yaml", "keep: all"), status=2)

    def test_formats(self):
        self.flow("keep: all")
        self.write("in.jsonl", [{"n": 1}])
        for name in ["out.jsonl.zst", "out.parquet"] if HAS_PARQUET else ["out.jsonl.zst"]:
            self.cellflow("run", "flow.yaml", "-i", "in.jsonl", "-o", name)
            self.assertEqual(self.cellflow("run", "flow.yaml", "-i", name, "--output-format", "tsv"), "n\n1\n")

    def test_further_words(self):
        self.flow(WORDS)
        self.write("table.jsonl", [{"id": "a"}])
        self.write("table.json", '[{"id": "a"}]')
        self.write("table.tsv", "id\tn\na\t1\n")
        self.cellflow("check", "flow.yaml")

    def test_many_files_and_their_trace(self):
        self.flow("inputs: {n: string}\nnodes: {same: {expr: 1 / int(n)}}")
        (self.folder / "in").mkdir()
        self.write("in/a.txt", "n\tm\n0\t1\n")
        self.write("in/b.tsv", "n\n1\n")
        reading = ["-i", "in/*.txt", "-i", "in/b.tsv", "--input-format", "tsv", "--separator", "tab", "--quote", "none"]
        output = self.cellflow(
            "run", "flow.yaml", *reading, "--progress", "--db", "runs.db", "--trace", "spans", status=1
        )
        self.assertEqual(parse_lines(output), [{"same": 1}])
        ((metadata,),) = self.query("SELECT metadata FROM spans WHERE metadata LIKE '%a.txt%'")
        self.assertEqual([json.loads(metadata)[key] for key in ["input_file", "input_line"]], ["in/a.txt", 2])
        self.assertIn('"error.type"', self.cellflow("export", "runs.db", "--format", "otlp"))
        (self.folder / "in/a.txt").unlink()
        for name, read in [("json", json.loads), ("jsonl", parse_lines)]:
            self.assertEqual(
                read(self.cellflow("run", "flow.yaml", "-i", "in", "--output-format", name)), [{"same": 1}]
            )
        self.assertEqual(self.cellflow("run", "flow.yaml", "-i", "in", "--output-format", "csv"), "same\n1\n")

    def test_calls(self):
        self.flow(CALLS)
        self.write("worker.py", WORKER)
        self.write(
            "steps.py", "import os\ndef shout(items): return [item['word'] + os.environ['MARK'] for item in items]"
        )
        service = self.serve(lambda request: Reply(request.body, headers={"X-Mark": "m"}))
        flags = [
            "-p",
            f"base={service.url}",
            "-p",
            f"python={sys.executable}",
            "--db",
            "runs.db",
            "--summary",
            "sum.json",
        ]
        row = {"posted": "a200m", "sent": "<a>", "run": "a", "echoed": {"word": "a"}, "called": "a!"}
        self.set_variables(FROZEN_TOKEN="open-sesame")
        self.assertEqual(self.run_flow([{"word": "a"}], *flags), [row])
        summary = json.loads(self.read("sum.json"))
        self.assertEqual(self.run_flow([{"word": "a"}], *flags), [row])
        (put,) = [request for request in service.requests if request.method == "PUT"]
        self.assertEqual((put.target, put.headers["authorization"]), ("/words?q=x", "Bearer open-sesame"))
        self.assertEqual([summary["usage"][key] for key in ["prompt_tokens", "completion_tokens", "cost"]], [3, 1, 3.5])
        self.assert_has("made requests failed resumed cached usage", summary["calls"]["posted"])
        self.assertEqual(summary["calls"]["posted"]["usage"]["model"], "small")
        self.assertEqual(self.query("SELECT count(*) FROM spans WHERE json_extract(metadata, '$.cached')"), [(4,)])
        stats = json.loads(self.cellflow("stats", "runs.db", "--json"))
        self.assertEqual(sum(node["cache_hits"] for node in stats["nodes"]), 4)
        pruned = json.loads(self.cellflow("prune", "runs.db", "--cache-older-than", "30d", "--json"))
        self.assert_has("deleted_batch_entries deleted_cached_answers kept_cached_answers", pruned)

    def test_memory_pauses_and_sleeps(self):
        self.flow(MEMORY)
        self.cellflow("test", "flow.yaml")
        records = [{"who": "a", "amount": 100}, {"who": "a", "amount": 1}, {"who": "b", "amount": 200}]
        self.assertEqual(self.run_flow(records, "--db", "runs.db", "--resume", status=4), [])
        waits = {wait["question"]: wait for wait in json.loads(self.cellflow("pauses", "runs.db", "--json"))}
        self.assert_has(WAIT, waits[100])
        answered = json.loads(self.cellflow("answer", "runs.db", waits[100]["id"], "true", "--json"))
        self.assert_has(WAIT, answered)
        self.assertEqual((waits[100]["answered"], answered["answered"]), (False, True))
        self.assert_has("request_id", json.loads(self.cellflow("cancel", "runs.db", waits[200]["id"], "--json")))
        self.assertEqual(
            self.run_flow(records[:2], "--db", "runs.db", "--resume"), [{"most": 100, "approved": True}] * 2
        )


@unittest.skipIf(os.environ.get("SANITIZER") == "thread", "cpp-httplib is not instrumented")
class Routes(ServeTest):
    headers = {"Authorization": "Bearer open-sesame"}

    def post(self, amount, headers):
        return self.request("POST", "/workflows/ledger/runs", {"who": "a", "amount": amount}, headers)

    def events(self, headers):
        """Each event of the run "large", as a dict of its fields."""
        text = self.request("GET", "/runs/large/events", None, headers)[1]
        return [dict(re.findall(r"^(\w+): (.*)$", event, re.MULTILINE)) for event in text.split("\n\n")]

    def test_routes(self):
        self.flow(MEMORY)
        times = ["--deadline", "10m", "--grace", "500ms", "--max-age", "30d"]
        self.serve("--token-env", "FROZEN_TOKEN", *times, FROZEN_TOKEN="open-sesame")
        status, run = self.post(0, {})
        self.assertEqual((status, run["id"], run["status"]), (200, None, "dropped"))
        status, run = self.post(100, {"Idempotency-Key": "large"})
        self.assertEqual((status, run["id"], run["status"], run["session_id"]), (202, "large", "paused", "a"))
        self.assertLessEqual(set(RUN.split()), set(run))
        self.assertLessEqual({"node", "context", "question", "expires_at"}, set(run["pauses"][0]))
        self.assertEqual(self.post(101, {"Idempotency-Key": "large"})[0], 409)
        self.assertEqual(self.post(1, {"Idempotency-Key": "small", "Prefer": "respond-async"})[0], 202)
        self.assertEqual(self.get("/runs/small")["status"], "queued")
        self.assertEqual(self.request("DELETE", "/runs/small")[1]["status"], "cancelled")
        self.assertEqual(self.get("/sessions/a")["paused_run"], "large")

        answer = {"node": run["pauses"][0]["node"], "context": run["pauses"][0]["context"], "value": True}
        status, run = self.request("POST", "/runs/large/answers", answer)
        self.assertEqual((status, run["status"], run["outputs"]), (200, "ok", {"most": 100, "approved": True}))
        session = self.get("/sessions/a")
        self.assertEqual((session["id"], session["version"], session["memory"]["workflow"]["most"]), ("a", 1, 100))

        nodes = {json.loads(event["data"])["node"]: event for event in self.events({}) if event.get("event") == "node"}
        update = nodes["ledger.note"]
        self.assertLessEqual({"context", "time", "value", "changed"}, set(json.loads(update["data"])))
        later = self.events({"Last-Event-ID": update["id"]})
        self.assertNotIn(update, later)
        self.assertEqual([json.loads(event["data"]) for event in later if event.get("event") == "run"], [run])
        self.assertEqual(self.request("POST", "/workflows/ledger/runs", " " * 1_000_000)[0], 413)
        self.assertEqual(self.post(1, {"Origin": "http://site.invalid"})[0], 403)
        self.assertIn("cellflow_", self.get("/metrics"))
        self.assertEqual(self.request("GET", "/healthz", None, {"Authorization": ""})[0], 200)
        self.assertEqual(self.request("GET", "/runs/large", None, {"Authorization": ""})[0], 401)
        self.assertEqual(self.request("POST", "/workflows/ledger/runs", {"who": "a"})[0], 400)
        status, refusal = self.request("GET", "/runs/none")
        self.assertEqual((status, "error" in refusal), (404, True))
        self.stop()

    def test_a_run_that_passes_the_deadline(self):
        self.flow(ENDLESS)
        self.serve("--deadline", "100ms")
        self.assertEqual(self.post(1, {})[0], 504)
        self.stop()

    def test_a_run_that_finds_no_room(self):
        self.flow(ENDLESS)
        self.serve("--max-in-flight", "1", "--max-queued", "1", "--grace", "1ms")
        self.assertEqual([self.post(amount, {"Prefer": "respond-async"})[0] for amount in [1, 2, 3]], [202, 202, 429])
        self.stop()


class FormatTwo(ServiceTest):
    def setUp(self):
        super().setUp()
        shutil.copyfile(HERE / "format-2.db", self.folder / "runs.db")
        self.set_variables(http_proxy=self.serve(lambda request: request.body).url, no_proxy="", NO_PROXY="")

    def labels(self, words, *flags):
        self.write("in.jsonl", [{"word": word} for word in words])
        output = self.cellflow("run", HERE / "format-2-labels.yaml", "-i", "in.jsonl", "--db", "runs.db", *flags)
        return [row["label"] for row in parse_lines(output)]

    def test_a_new_batch_uses_the_cached_answers(self):
        self.assertEqual(self.labels("bn"), ["b!b?bBb", "n!n?nNn"])
        self.assertEqual(
            sorted(self.read("ran").splitlines()), ["cached n", "plain b", "plain n", "python n", "worker"]
        )
        self.assertEqual([request.json for request in self.service.requests], [{"word": "n"}])

    def test_the_finished_batch_keeps_its_results_also_of_a_record_that_was_gone(self):
        self.assertEqual(self.labels("abc", "--resume"), ["a!a?aAa", "b!b?bBb", "c!c?cCc"])
        self.assertEqual((self.read("ran"), self.service.requests), ("", []))

    def test_the_batch_with_sessions_goes_on_from_its_pause_and_its_sleep(self):
        waits = json.loads(self.cellflow("pauses", "runs.db", "--json"))
        waits = {wait["session_id"]: wait for wait in waits if wait["workflow"] == "cases"}
        self.assertEqual((waits["bob"]["question"], waits["cy"]["kind"], waits["di"]["answered"]), (500, "sleep", True))
        self.cellflow("answer", "runs.db", "4ae54122d0d5", "true")
        files = [HERE / "format-2-cases.yaml", "-i", HERE / "format-2-cases.csv"]
        rows = parse_lines(self.cellflow("run", *files, "--db", "runs.db", "--resume"))
        self.assertEqual(
            [(row["who"], row["spent"]) for row in rows],
            [("bob", 5), ("bob", 505), ("bob", 512), ("cy", 50), ("di", 600)],
        )
        self.assertEqual(self.read("ran"), "noted 7\n")
        memory = json.loads(self.cellflow("history", "runs.db", "bob", "--checkpoint", "3", "--json"))["memory"]
        self.assertEqual(memory["episodic.amounts"], [5, 500, 7])


unittest.main()
