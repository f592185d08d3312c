"""Runs the commands, workflows and queries of the README and the manual, as they are written there."""
import collections
import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import textwrap
import unittest

from command import PROGRAM, ROOT, CommandTest, parse_lines
from manual import without_examples

PAGES = {path.stem: without_examples(path) for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}

# How many blocks each page has of all but C++. A new one needs a test, and then a place here.
HERE = {"README yaml": 1, "README console": 1, "clusters sh": 3, "clusters yaml": 1, "command-line text": 1, "command-line json": 1,
        "command-line sh": 1, "data yaml": 1, "data sh": 1, "input-files sh": 1, "inspecting text": 1, "inspecting console": 1, "memory sql": 1,
        "workflow-files yaml": 3, "workflow-files text": 1, "workflow-memory yaml": 1, "workflow-memory sh": 1, "workflow-memory text": 1, "serving sh": 1,
        "serving console": 1}
ELSEWHERE = {
    "README sh": 2, "server sh": 1, "performance sh": 1,  # dev.sh, .ci/run and package/consume.sh
    "README cmake": 1, "building sh": 2, "building cmake": 1,  # package/consume.sh
    "inspecting sh": 1,  # command/figures_test.py
    "calls yaml": 4, "paying-once sh": 1,  # calls_test.py
    "tracing sql": 5,  # command/inspect_test.py
    "tutorial-cpp sh": 1, "tutorial-cpp text": 3,  # package/consume.sh
    "memory text": 1,  # a message
}
WHOLE_PAGES = ("tutorial-command ", "recipes ", "installing ")  # tutorials_test.py, and package/packages.sh
MPI = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_rmaps_base_oversubscribe": "1",
       "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.S)


class Manual(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(ROOT / "examples/workflows/orders", self.folder, dirs_exist_ok=True)

    def shell(self, script, **variables):
        path = {"PATH": f"{self.folder}:{os.path.dirname(PROGRAM)}:{os.environ['PATH']}"}
        ended = subprocess.run(["bash", "-e", "-c", script], cwd=self.folder, env=os.environ | path | MPI | variables, capture_output=True, text=True, check=False)
        self.assertEqual(ended.returncode, 0, script + ended.stderr)
        return ended.stdout

    def take_ids(self, pattern):
        paths = [*self.folder.glob(pattern)]
        ids = sorted(row["id"] for path in paths for row in parse_lines(path.read_text()))
        for path in paths + [*self.folder.glob("*.db")]:
            path.unlink()
        return ids

    def test_every_block_has_a_test(self):
        found = collections.Counter(f"{page} {language}" for page, text in PAGES.items() for language in re.findall(r"^```(\w+)", text, re.M))
        self.assertEqual({name: count for name, count in found.items() if not name.endswith("cpp") and not name.startswith(WHOLE_PAGES)}, HERE | ELSEWHERE)
        included = (ROOT / "tests/manual/fragments_test.cpp").read_text()
        fragments = [f"{page}_{number}.inc" for page in PAGES for number, block in enumerate(blocks(page, "cpp"), 1) if "int main(" not in block]
        self.assertEqual([name for name in fragments if name not in included], [])

    def test_every_command_of_dev_is_run(self):
        scripts = (ROOT / ".ci/run").read_text() + (ROOT / "tests/manual/dev.sh").read_text()
        self.assertEqual(set(re.findall(r"\./dev (\w+)", "".join(PAGES.values()))) - set(re.findall(r"\./dev (\w+)", scripts)), {"newer"})

    def test_every_test_that_backs_a_guarantee_exists(self):
        sources = "".join(path.read_text() for pattern in ["*.cpp", "*.py", "CMakeLists.txt"] for path in (ROOT / "tests").rglob(pattern))
        cited = re.findall(r"`([A-Z]\w+)\.(\w+)`", PAGES["guarantees"])
        self.assertGreater(len(cited), 40)
        self.assertEqual([(suite, name) for suite, name in cited if not re.search(rf"\({suite},\s+{name}\)|{suite}\.{name}\b", sources)
                          and not (suite == "Command" and (ROOT / f"tests/command/{name}_test.py").exists())], [])

    def test_links_lead_to_files_and_headings(self):
        for page in PAGES:
            text = (ROOT / ("README.md" if page == "README" else f"docs/{page}.md")).read_text()
            for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.S)):
                target = (ROOT if page == "README" else ROOT / "docs") / (path or f"{page}.md")
                self.assertTrue(target.exists(), f"{page}: {path}")
                if heading:
                    headings = [re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in re.findall(r"^#+ (.*)", target.read_text(), re.M)]
                    self.assertIn(heading, headings, page)

    def test_the_readmes_workflow_prints_what_it_says(self):
        self.write("orders.yaml", blocks("README", "yaml")[0])
        command, output = blocks("README", "console")[0].split("\n", 1)
        self.assertEqual(self.shell(command.removeprefix("$ ")), output)

    def test_the_tests_of_the_readmes_workflow_pass(self):
        self.write("orders.yaml", blocks("README", "yaml")[0] + blocks("workflow-files", "yaml")[2])
        self.assertIn("2 passed, 0 failed", self.cellflow("test", "orders.yaml"))

    def test_the_flights(self):
        shutil.copytree(ROOT / "examples/workflows/flights", self.folder, dirs_exist_ok=True)
        self.write("flights.yaml", blocks("data", "yaml")[0])
        rows = self.shell(blocks("data", "sh")[0] + "zstd -dc all.csv.zst").splitlines()
        self.assertTrue(rows[0].endswith(",city,weekday"))
        self.assertEqual(sum(city["flights"] for city in parse_lines(self.read("top.jsonl"))), len(rows) - 1)
        self.assertRegex(self.read("late.csv"), r"^origin,delay\n[A-Z]{3},\d{3}\n")

    def test_resuming_and_an_expression(self):
        self.shell(blocks("command-line", "sh")[0])
        self.assertEqual(self.take_ids("totals.jsonl"), ["A1", "A2", "A3", "A4"])
        self.assertEqual(self.shell(re.search(r"`(cellflow eval '.*?)`", PAGES["expressions"])[1]), "60\n")

    def test_the_flags_for_an_unusual_file(self):
        self.write("variants.yaml", "inputs: {ID: string, QUAL: {type: double, default: null}}\nnodes: {row: {expr: '[ID, QUAL]'}}")
        self.write("calls.vcf.gz", gzip.compress(b'##format=VCF\n#CHROM\tID\tQUAL\n1\t"a\t.\n'))
        self.assertEqual(parse_lines(self.shell(blocks("input-files", "sh")[0])), [{"row": ['"a', None]}])

    def test_the_synopses_have_only_real_flags(self):
        for line in (blocks("command-line", "text")[0] + blocks("inspecting", "text")[0] + blocks("workflow-memory", "text")[0]).splitlines():
            flags = re.findall(r"[-\w]+", self.cellflow(line.split()[1], "--help"))
            self.assertEqual([flag for flag in re.findall(r"(?<![\w-])--?[a-z][-\w]*", line) if flag not in flags], [])

    def test_a_reject_and_show(self):
        self.flow("name: orders\ninputs: {lines: list}\nnodes:\n  priced: {map: {line: lines}, nodes: {net: {expr: 100 / line}}, yield: net}")
        reject = json.loads(blocks("command-line", "json")[0])
        self.run_flow([{"lines": [1, 2]}, {"lines": [4]}, reject["record"]], "--db", "runs.db", "--trace", "values", status=1)
        self.assertEqual(parse_lines(self.read("bad.jsonl")), [reject])
        command, output = blocks("inspecting", "console")[0].split("\n", 1)
        times = re.compile(r"[\d.]+ [num]?s\b|\d+-\d+-\d+ [\d:]+")
        self.assertEqual(times.sub("", self.shell(command.removeprefix("$ "))), times.sub("", output))

    def test_workflow_fragments_and_a_mistake(self):
        inputs, fibonacci, _ = blocks("workflow-files", "yaml")
        checksum = blocks("calls", "yaml")[2]
        self.flow(inputs + "params: {path: /dev/null}\nnodes:\n" + textwrap.indent(fibonacci + checksum + "day: {expr: placed}", "  "))
        (row,) = self.run_flow([{"id": "A", "Order Date": "04/03/2020"}])
        self.assertEqual((row["fibonacci"], row["checksum"][:8], row["day"]), ({"a": 13, "b": 21}, "e3b0c442", "2020-03-04"))
        self.write("orders.yaml", self.read("orders.yaml").replace("when: total", "when: totl"))
        self.cellflow("check", "orders.yaml", status=2)
        self.assertEqual(*[re.sub(r"\d+", "", text) for text in [self.errors, blocks("workflow-files", "text")[0]]])

    def test_the_cases_as_a_batch(self):
        self.write("cases.yaml", blocks("workflow-memory", "yaml")[0])
        first, second = self.shell(blocks("workflow-memory", "sh")[0]).split("exit 4\n")
        ada = [{"customer": "ada", "severity": "high", "notes": notes, "approved": True} for notes in [1, 2]]
        self.assertEqual(parse_lines(first), ada)
        self.assertEqual(parse_lines(second[second.index("{"):]), [ada[0], {"customer": "bob", "severity": "critical", "notes": 1, "approved": True}, ada[1]])

    def test_the_cases_behind_http(self):
        self.write("cases.yaml", blocks("workflow-memory", "yaml")[0])
        server = self.start(*shlex.split(blocks("serving", "sh")[0].replace("8080", "0"))[1:])
        url = server.stdout.readline().decode().split()[-1]
        lines = blocks("serving", "console")[0].splitlines()
        for command, start in zip(lines[::2], lines[1::2]):
            reply = self.shell(command.removeprefix("$ ").replace("http://127.0.0.1:8080", url), no_proxy="127.0.0.1")
            self.assertTrue(reply.startswith(start.removesuffix(" ...")), reply)

    def test_the_query_for_firings(self):
        subprocess.run([os.environ["TRIAGE"], "runs.db"], cwd=self.folder, check=True, capture_output=True)
        self.assertIn("|main|remembers_previous|repaired", self.shell("sqlite3 runs.db " + shlex.quote(blocks("memory", "sql")[0])))

    @unittest.skipUnless(os.path.exists(PROGRAM + "-mpi"), "there is no MPI")
    def test_mpi_and_its_slurm_script(self):
        # In Slurm's place: it drops its own flags, and starts the ranks here.
        self.write("srun", '#!/bin/bash\nwhile [[ $1 == --* ]]; do shift; done\nexec mpirun -np 2 "$@"\n')
        (self.folder / "srun").chmod(0o755)
        for script in blocks("clusters", "sh")[:2]:
            self.shell(script, SLURM_CPUS_PER_TASK="1")
            self.assertEqual(self.take_ids("totals.jsonl"), ["A1", "A2", "A3", "A4"])

    def test_the_job_arrays(self):
        in_the_pod = re.search(r"- \|\n(.*?)volumeMounts", blocks("clusters", "yaml")[0], re.S)[1]
        for script, variable in [(blocks("clusters", "sh")[2], "SLURM_ARRAY_TASK_ID"), (in_the_pod, "JOB_COMPLETION_INDEX")]:
            for index in range(16):
                self.shell(script, TMPDIR=str(self.folder), **{variable: str(index)})
            self.assertEqual(len([*self.folder.glob("runs-*.db")]), 16)
            self.assertEqual(self.take_ids("totals-*.jsonl"), ["A1", "A2", "A3", "A4"])


unittest.main()
