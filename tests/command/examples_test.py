import os
import shlex
import shutil
import subprocess
import unittest

from command import PROGRAM, ROOT, CommandTest, parse_lines

EXAMPLES = ROOT / "examples" / "workflows"


class Examples(CommandTest):
    def run_example(self, path):
        """With the command that is in the file's own comment."""
        shutil.copytree((EXAMPLES / path).parent, self.folder, dirs_exist_ok=True)
        shutil.copy(os.environ["PLUGIN"], self.folder)
        command = next(line for line in (EXAMPLES / path).read_text().splitlines() if line.startswith("#   cellflow"))
        rows = parse_lines(self.cellflow(*shlex.split(command[1:])[1:]))
        self.assertNotIn("warning", self.errors)
        return [list(row.values()) for row in rows]

    def test_orders(self):
        self.assertEqual(self.run_example("orders/orders.yaml"), [["A1", 30.0, "approve"], ["A2", 210, "approve"], ["A3", 300, "approve"], ["A4", 0, "approve"]])

    def test_worker(self):
        self.assertEqual(self.run_example("worker/reviews.yaml"), [["2024-03-04", 3], ["2024-03-05", -3], ["2024-03-06", 0]])

    def test_exec(self):
        self.assertEqual(self.run_example("exec/files.yaml"), [["fruit.txt", "786ad7d6581e", 3], ["vegetables.txt", "2a27b8a94329", 1]])

    def test_plugin(self):
        self.assertEqual(self.run_example("plugin/words.yaml"), [["example"], [None]])
        self.cellflow("check", "words.yaml", status=2)
        self.assertIn("--plugin", self.errors)
        self.cellflow("check", "words.yaml", "--plugin", "words.cpp", status=2)
        self.assertIn("cannot load the plugin", self.errors)
        version = self.cellflow("--version").split()[1].encode()
        self.write("other.so", (self.folder / "words.so").read_bytes().replace(version + b"\0", b"9" + version[1:] + b"\0"))
        self.cellflow("check", "words.yaml", "--plugin", "other.so", status=2)
        self.assertIn("other.so was built with the headers of 9.", self.errors)

    @unittest.skipUnless(shutil.which("dpkg-query"), "this is not Debian")
    def test_demo(self):
        subprocess.run([EXAMPLES / "packages" / "demo.sh", PROGRAM, self.folder], check=True, capture_output=True)
        files = len(self.read("files.tsv").splitlines()) - 1
        self.write("flow.yaml", "results: {all: {totals: {files: count(), owned: \"count(record['package'] == 'dpkg' ? 1 : null)\"}}}")
        [counts] = self.run_flow("files.csv.zst", "--result", "all=-")
        self.assertEqual(counts["files"], files)
        self.assertGreater(counts["owned"], 5)
        self.assertRegex(self.read("sections.tsv"), r"^section\tpackages\tfiles\tmib\tnewest\n.+\t\d+\t\d+\t\d+\.\d\t\d{4}-")

    def test_flights(self):
        self.assertEqual([row[-2:] for row in self.run_example("flights/flights.yaml")], [["San Francisco", "Sun"], ["New York", "Mon"], ["New York", "Sat"]])
        self.assertEqual(self.read("late.csv"), "origin,delay,place\nJFK,205,months/2024-01.csv:3\n")
        self.assertEqual(self.read("cities.csv"), "city,flights,minutes,worst\nNew York,2,201,205\nSan Francisco,1,12,12\n")

    def test_triage(self):
        self.assertEqual(self.run_example("triage/triage.yaml"), [
            ["ana", "high", "low", ["a high fever"], True, [1, 2, 3]],
            ["ben", "low", "", [], False, [21]],
            ["ana", "high", "low", ["a high fever"], True, [2, 3]],
            ["ana", "high", "low", ["a high fever"], True, [2, 3]],
            ["ana", "critical", "high", ["a high fever", "the symptoms got worse"], True, [2, 3]]])

    def test_every_example_has_tests_and_they_pass(self):
        for path in EXAMPLES.glob("*/*.yaml"):
            with self.subTest(path.name):
                self.assertRegex(self.cellflow("test", str(path)), r"[1-9]\d* passed, 0 failed\n$")

    def test_graph_draws_nodes_edges_and_boxes(self):
        flow = str(EXAMPLES / "orders" / "orders.yaml")
        dot = self.cellflow("graph", flow)
        for part in ['digraph "orders"', 'subgraph cluster_n4 { label="priced"', r'n6 [label="total\nexpr"]', "n3 -> n6", "n7 -> n10"]:
            self.assertIn(part, dot)
        self.assertIn("n3 --> n6", self.cellflow("graph", flow, "--format", "mermaid"))

    def test_every_help_has_an_example(self):
        for command in [[]] + [[name] for name in "run test check graph eval bench runs show stats history report export prune serve pauses answer cancel schema completion man".split()]:
            self.assertRegex(self.cellflow(*command, "--help"), rf"Examples?:\n  cellflow {''.join(command)}")
        self.cellflow("runn", status=2)
        self.assertIn('did you mean "run"?', self.errors)


unittest.main()
