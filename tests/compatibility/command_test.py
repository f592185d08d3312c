"""What the first release promised of the command, workflow files and the views. Lines may be added, and none changed."""
import json
import re
import shutil
import unittest

from command import ROOT, CommandTest, parse_lines

HERE = ROOT / "tests/compatibility"
FLOW = "-p --param --plugin"
READING = "-i --input --input-format --encoding --decimal"
FLAGS = {
    "run": f"{FLOW} {READING} -o --output --rejects --max-failures --threads --shard --db --trace --resume --tag --traceparent --raw-csv -q --quiet",
    "bench": f"{FLOW} {READING} --threads --trials --json",
    "check": FLOW,
    "graph": f"{FLOW} --format",
    "eval": "--help",
    "runs": "--json --status --workflow --request --session --user --tag --since --until --limit",
    "show": "--json --context --iterations",
    "stats": "--json",
    "history": "--json --run --checkpoint --at --limit",
    "report": "-o --output",
    "export": "--format -o --output --spans-per-line",
    "prune": "--json --keep --older-than",
}
VIEWS = {
    "runs": "id workflow request_id session_id user_id status error tags start_ns duration_ns dropped_spans plan_id threads span_count traceparent",
    "spans": "run_id span_id parent_span_id node parent context attempt thread start_ns duration_ns status error inputs outputs model "
             "prompt_tokens completion_tokens cost metadata superseded",
    "node_totals": "run_id node parent spans failures total_ns max_ns prompt_tokens completion_tokens cost retries",
    "plan_nodes": "plan_id node parent kind waits",
    "plan_edges": "plan_id from_node to_node",
    "dropped_runs": "runs spans",
}
RUN = "id workflow request_id session_id user_id status error tags start_ns duration_ns threads span_count dropped_spans traceparent"
FIELDS = {
    "runs": RUN,
    "show 1": f"run {RUN} children folded_spans folded_failures span_id node context attempt thread superseded model prompt_tokens "
              "completion_tokens cost inputs outputs metadata firings",
    "stats 1": f"run {RUN} elapsed_ns work_ns waiting_ns efficiency critical_path critical_path_ns nodes node parent kind spans failures "
               "retries total_ns self_ns p50_ns p99_ns max_ns prompt_tokens completion_tokens cost",
    "history ada": "checkpoint time_ns cause source changes field value appended firings rule action before attempted stored",
    "history --run small": "checkpoint time_ns node context changes field value firings",
    "history ada --checkpoint 1": "checkpoint memory",
    "prune --keep 9": "deleted_runs kept_runs kept_durable_runs kept_batches bytes_before bytes_after",
}
EVERY_KEY = """
    name: all
    inputs:
      xs: list
      day: {type: date, column: Day, format: "%d/%m/%Y", default: null}
      s: {type: string, default: ""}
      i: {type: int, default: 0}
      d: {type: double, default: 0}
      b: {type: bool, default: false}
      m: {type: map, default: {}}
      a: {type: any, default: null}
    params: {limit: 2}
    where: size(xs) != 0 && size(record) > 0 && workflow_dir != ''
    nodes:
      each: {map: {x: xs}, nodes: {q: {expr: 6 / int(x)}}, yield: q, concurrency: 2, on_error: collect}
      sum: {for: {x: xs}, carry: {n: 0}, nodes: {more: {expr: n + x}}, next: {n: more}, yield: more}
      count: {while: n < limit, carry: {n: 0}, nodes: {more: {expr: n + 1}}, next: {n: more}, max_iterations: 5}
      route: {branch: [{when: b, nodes: {one: {expr: 1}}, yield: one}, {yield: 2}], after: [count]}
      part: {workflow: part.yaml, with: {n: i}}
      said: {exec: [cat], stdin: xs, parse: json, concurrency: 1, timeout: 1m}
      echo: {worker: [cat], with: {v: day}, concurrency: 1}
      spare: {expr: 1 / 0, retry: 1, backoff: 1ms, fallback: 7}
    outputs: {all: "[each[0], has(each[1].error), sum, count, route, part, said, echo, spare]"}
    """


def keys_in(value):
    if isinstance(value, dict):
        return set(value) | keys_in(list(value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


class Promises(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copyfile(HERE / "format-1.db", self.folder / "runs.db")

    def test_flags(self):
        for command, flags in FLAGS.items():
            self.assertEqual(set(flags.split()) - set(re.findall(r"-[-\w]+", self.cellflow(command, "--help"))), set(), command)

    def test_views_of_the_old_file_and_of_a_new_one(self):
        self.assertEqual(self.query("SELECT outputs, model FROM spans WHERE run_id = 1 AND node LIKE '%price' AND context = '[0]'"), [('{"value":450}', "small")])
        self.flow("nodes: {a: {expr: 1}, b: {expr: a}}")
        for _ in range(2):
            for view, columns in VIEWS.items():
                self.assertTrue(self.query(f"SELECT {', '.join(columns.split())} FROM {view}"), view)
            (self.folder / "runs.db").unlink()
            self.cellflow("run", "flow.yaml", "--db", "runs.db")

    def test_json(self):
        for line, fields in FIELDS.items():
            command, *rest = line.split()
            self.assertEqual(set(fields.split()) - keys_in(json.loads(self.cellflow(command, "runs.db", *rest, "--json"))), set(), line)
        self.flow("nodes: {a: {expr: 1}}")
        sweep = json.loads(self.cellflow("bench", "flow.yaml", "-i", self.write("in.jsonl", [{}]), "--trials", "1", "--json"))
        self.assertLessEqual(set("records failures cpus outputs_equal results threads duration_ns records_per_second speedup efficiency".split()), keys_in(sweep))

    def test_workflow_keys(self):
        self.flow(EVERY_KEY)
        self.write("part.yaml", "inputs: {n: int}\nnodes: {m: {expr: n + 1}}")
        self.assertEqual(self.run_flow([{"xs": [2, 0], "Day": "04/03/2020"}]),
                         [{"all": [{"value": 3}, True, [2, 2], {"n": 2}, 2, {"m": 1}, [2, 0], {"v": "2020-03-04"}, 7]}])

    def test_the_unfinished_batch_goes_on_from_its_unfinished_node(self):
        output = self.cellflow("run", HERE / "format-1-batch.yaml", "-i", HERE / "format-1-batch.csv", "--db", "runs.db", "--resume")
        self.assertEqual(parse_lines(output), [{"id": 1, "label": "a!"}, {"id": 1, "label": "a!"}, {"id": 3, "label": "b!"}])
        self.assertEqual(self.read("ran"), "second b\n")


unittest.main()
