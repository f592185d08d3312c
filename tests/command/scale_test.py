"""Large, wide and uneven batches. Where CPU time is limited, a quadratic algorithm would need far more."""
import filecmp
import gzip
import json
import os
import resource
import signal
import subprocess
import unittest

from command import PROGRAM, CommandTest, eventually, lines_of


def limit_cpu_time():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


class Scale(CommandTest):
    def peak_megabytes(self, *arguments):
        process = subprocess.Popen([PROGRAM, *arguments], cwd=self.folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        self.assertEqual(process.returncode, 0)
        return usage.ru_maxrss / 1000

    def test_a_table_or_groups_beyond_2_gib_are_refused(self):
        long_text = "x" * 1_000_000
        with gzip.open(self.folder / "long.csv.gz", "wt", compresslevel=1) as table:
            table.write(f"1,{long_text}\n")
        rows = (self.folder / "long.csv.gz").read_bytes() * 2200
        self.write("long.csv.gz", gzip.compress(b"id,text\n") + rows)
        self.flow("tables: {long: {file: long.csv.gz, key: id, many: true}}\noutputs: {n: size(long)}")
        self.cellflow("run", "flow.yaml", status=2)
        self.assertIn("the table needs more than 2 GiB", self.errors)
        self.flow("results: {all: {group_by: {line: input_line}, totals: {text: first(record.text)}}}")
        self.cellflow("run", "flow.yaml", "-i", "long.csv.gz", "--result", "all=all.csv", status=2)
        self.assertIn('the result "all" needs more than 2 GiB', self.errors)
        self.assertFalse((self.folder / "all.csv").exists())

    def test_equal_records_that_are_far_apart_keep_their_own_calls(self):
        self.flow("inputs: {n: int}\nwhere: n < 2\nnodes: {a: {exec: [sh, -c, 'echo $$']}}")
        self.write("in.jsonl", "".join('{"n":%d}\n' % (n % 450_000) for n in range(900_002)))
        first = self.run_flow("in.jsonl", "--db", "runs.db", "--trace", "off")
        self.assertEqual(len({row["a"] for row in first}), 6)
        self.flow(self.read("flow.yaml").replace("n < 2", "n <= 1"))
        resumed = self.run_flow("in.jsonl", "--db", "runs.db", "--trace", "off", "--resume", "--allow-changes")
        self.assertEqual(resumed, first)

    def outputs(self, name):
        return [
            json.loads(line)
            for line in self.cellflow("run", "flow.yaml", "-i", name, preexec_fn=limit_cpu_time).splitlines()
        ]

    def test_large_results_of_tiny_records_wait_in_bounded_memory(self):
        self.flow(
            f"inputs: {{n: int}}\nparams: {{text: {'a' * 50_000}}}\nnodes: {{}}\noutputs: {{text: text + string(n)}}"
        )
        run = [
            "run",
            "flow.yaml",
            "--quiet",
            "--threads",
            "2",
            "-i",
            self.write("in.jsonl", [{"n": n} for n in range(8000)]),
        ]
        for flags in [[], ["--db", "runs.db"], ["--db", "runs.db", "--resume"]]:
            self.assertLess(self.peak_megabytes(*run, *flags), 200, flags)

    def test_at_totals_a_large_batch_saves_only_what_is_slower_to_compute(self):
        self.flow(
            "inputs: {n: int, xs: list}\nnodes: {each: {map: {x: xs}, yield: x * n}}\n"
            f"outputs: {{n: n, total: size(each), text: \"'{'a' * 1000}'\"}}"
        )
        count = 60_000
        # The list of the last record is too long for a tile.
        self.write("in.jsonl", [{"n": n, "xs": [1] * (200 if n == count - 1 else 1)} for n in range(count)])
        run = ["run", "flow.yaml", "-i", "in.jsonl"]
        self.cellflow(*run, "-o", "expected.csv")
        expected = self.folder / "expected.csv"
        for flags in [[], ["--resume"]]:
            self.cellflow(*run, "-o", "out.csv", "--db", "runs.db", "--trace", "totals", *flags)
            self.assertTrue(filecmp.cmp(self.folder / "out.csv", expected, shallow=False))
            self.assertLess(
                (self.folder / "runs.db").stat().st_size, expected.stat().st_size * (1.5 if flags else 0.75)
            )
        self.assertRegex(self.errors, r"\(\d{4,5} from an earlier run\)")
        self.run_flow([{"n": count - 1, "xs": [1] * 200}], "--db", "runs.db", "--resume")
        self.assertIn("(1 from an earlier run)", self.errors)

    def test_the_other_records_go_on_behind_a_slow_one(self):
        self.write(
            "worker.sh",
            """
            while read -r line; do
              case $line in *'"n":0'*) while [ ! -e last ]; do sleep 0.05; done ;; *'"n":4999'*) touch last ;; esac
              echo "$line"
            done""",
        )
        self.flow(
            "inputs: {n: int}\nnodes: {echo: {worker: [sh, worker.sh], with: {n: n}, concurrency: 4, timeout: 60s}}"
            "\noutputs: {n: echo.n}"
        )
        records = [{"n": n} for n in range(5000)]
        self.assertEqual(self.run_flow(records), records)

    def test_a_limit_on_failures_keeps_programs_from_running_far_ahead(self):
        self.flow(
            """
            inputs: {n: int}
            nodes:
              step:
                exec: [sh, -c, 'echo $0 >> ran; [ $0 != 0 ] || { sleep 3; exit 1; }', "${n}"]
                concurrency: 2"""
        )
        self.run_flow([{"n": n} for n in range(5000)], "--max-failures", "1", status=1)
        self.assertLessEqual(len(self.read("ran").split()), 512 + 4 * 2 + 1)

    def test_only_the_records_that_reach_a_program_run_it(self):
        self.flow(
            """
            inputs: {n: int}
            nodes:
              said:
                branch:
                  - when: n % 10000 == 7
                    nodes: {echo: {exec: [sh, -c, 'echo $0 | tee -a ran', "${n}"]}}
                    yield: int(echo)
                  - {yield: n}
            outputs: {n: said}"""
        )
        records = [{"n": n} for n in range(50_000)]
        self.assertEqual(self.run_flow(records), records)
        self.assertEqual(sorted(map(int, self.read("ran").split())), list(range(7, 50_000, 10_000)))

    def test_nested_macros_stop_at_a_timeout_and_at_a_signal(self):
        endless = "xs.all(a, xs.all(b, xs.all(c, xs.all(d, a + b + c + d >= 0))))"
        records = [{"xs": list(range(1023))}]
        self.flow(f"inputs: {{xs: list}}\nnodes: {{all: {{expr: '{endless}', timeout: 200ms}}}}")
        self.cellflow("run", "flow.yaml", "-i", self.write("in.jsonl", records), status=1, preexec_fn=limit_cpu_time)
        self.assertIn("timed out", self.errors)
        self.flow(
            f"inputs: {{xs: list}}\nnodes: {{begun: {{exec: [touch, begun]}}, "
            f"all: {{expr: '{endless}', after: [begun]}}}}"
        )
        process = self.start("run", "flow.yaml", "-i", "in.jsonl")
        eventually((self.folder / "begun").exists)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(60), 130)

    def test_one_evaluation_has_a_budget_of_memory(self):
        self.cellflow("eval", "lists.range(1000).map(x, lists.range(1000000)).size()", status=1)
        self.assertIn("more than 512 MiB", self.errors)
        self.assertEqual(self.cellflow("eval", "lists.range(100).map(x, lists.range(1000000).size()).size()"), "100\n")

    def test_thousands_of_inputs_and_columns(self):
        names = [f"c{i}" for i in range(5000)]
        self.flow("inputs: {%s}\nnodes: {}\noutputs: {last: c4999}" % ", ".join(f"{name}: int" for name in names))
        self.write("in.jsonl", lines_of([{name.upper(): i for i, name in enumerate(names)}] * 300).encode())
        self.write("in.csv", (",".join(names) + "\n" + (",".join(map(str, range(5000))) + "\n") * 300).encode())
        for name in ["in.jsonl", "in.csv"]:
            self.assertEqual(self.outputs(name), [{"last": 4999}] * 300)
        self.flow("nodes: {size: {expr: record.size()}}")
        self.write("in.csv", (",".join(f"c{i}" for i in range(100_000)) + "\n" + "1," * 99_999 + "1\n").encode())
        self.assertEqual(self.outputs("in.csv"), [{"size": 100_000}])

    def test_a_cell_of_many_lines(self):
        self.flow("inputs: {id: int, note: string}\nnodes: {}\noutputs: {id: id, size: note.size()}")
        self.write("in.csv", b'id,note\n1,"' + b'a ""line""\n' * 1_000_000 + b'"\n2,short\n')
        small_blocks = os.environ | {"CELLFLOW_BLOCK_BYTES": "1024"}
        output = self.cellflow("run", "flow.yaml", "-i", "in.csv", preexec_fn=limit_cpu_time, env=small_blocks)
        self.assertEqual(output, '{"id":1,"size":9000000}\n{"id":2,"size":5}\n')

    def test_each_letter_of_a_long_string(self):
        self.flow("inputs: {s: string}\nnodes: {copy: {expr: 'lists.range(s.size()).map(i, s.charAt(i)).join()'}}")
        for text in ["abc" * 200_000, "aé東" * 200_000]:
            self.assertEqual(self.outputs(self.write("in.jsonl", [{"s": text}])), [{"copy": text}])

    def test_a_list_and_a_string_that_a_loop_lengthens(self):
        self.flow(
            """
            inputs: {n: int, start: list}
            nodes:
              grown:
                for: {i: lists.range(n)}
                carry: {items: start, text: "''"}
                nodes: {count: {expr: items.size()}}
                next: {items: 'items + [count]', text: "text + 'abcdefghijklmnopqrstuvwxyz'"}
            outputs: {sum: grown.items.sum(), letters: grown.text.size(), start: start}"""
        )
        count = 400_000
        self.assertEqual(
            self.outputs(self.write("in.jsonl", [{"n": count, "start": [0]}])),
            [{"sum": sum(range(count + 1)), "letters": 26 * count, "start": [0]}],
        )


if __name__ == "__main__":
    unittest.main()
