"""What `cellflow` generates for editors, shells and man. It needs Debian's Python, which has jsonschema and yaml."""

import json
import os
import pty
import re
import subprocess
import unittest

import jsonschema
import yaml
from command import ROOT, CommandTest


class Loader(yaml.SafeLoader):
    """Dates stay text, as they do in YAML 1.2, which editors use."""


Loader.add_constructor("tag:yaml.org,2002:timestamp", Loader.construct_yaml_str)


class Schema(CommandTest):
    def setUp(self):
        super().setUp()
        self.schema = json.loads(self.cellflow("schema"))

    def mistakes(self, text):
        found = jsonschema.Draft7Validator(self.schema).iter_errors(yaml.load(text, Loader))
        return [mistake.message for mistake in found]

    def test_it_is_a_schema_and_all_its_references_lead_somewhere(self):
        jsonschema.Draft7Validator.check_schema(self.schema)
        references = set(re.findall(r'"#/definitions/(\w+)"', json.dumps(self.schema)))
        self.assertEqual(references, set(self.schema["definitions"]))

    def test_every_example_and_every_workflow_of_the_manual_fits(self):
        paths = [*ROOT.glob("examples/workflows/*/*.yaml"), *ROOT.glob("tests/compatibility/*.yaml")]
        texts = [path.read_text() for path in paths]
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
            blocks = re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)
            texts += [block for block in blocks if re.search(r"^(nodes|results):", block, re.M)]
        self.assertGreater(len(texts), 15)
        for text in texts:
            self.assertEqual(self.mistakes(text), [], text)

    def test_it_refuses_the_mistakes_of_form_that_the_command_refuses(self):
        for text in [
            "nodse: {a: {expr: 1}}",
            "nodes: {a: {exrp: 1}}",
            "nodes: {a: {expr: 1, carry: {b: 1}}}",
            "nodes: {a: {expr: 1, sleep: 1s}}",
            "nodes: {a: {expr: [1]}}",
            "nodes: {a: {expr: 1, timeout: 30}}",
            "nodes: {a: {branch: [{wehn: true}]}}",
            "nodes: {a: {exec: [cat], parse: xml}}",
            "nodes: {a: {exec: [cat], cache: {tll: 1d}}}",
            "nodes: {a: {expr: 1}}\ninputs: {x: integer}",
            "nodes: {a: {expr: 1}}\ntables: {t: {key: id}}",
            "nodes: {a: {expr: 1}}\nmemory: {workflow.a: {default: 0, rules: [lacth]}}",
        ]:
            self.flow(text)
            self.cellflow("check", "flow.yaml", status=2)
            self.assertNotEqual(self.mistakes(text), [], text)


class Shells(CommandTest):
    def commands(self):
        return re.findall(r"^  (\w+) +[A-Z]", self.cellflow("--help").split("ubcommands:")[-1], re.M)

    def flags(self, command):
        return sorted(re.findall(r"^ +(?:-\w, ?)? *(--[-\w]+)", self.cellflow(command, "--help"), re.M))

    def in_bash(self, *words):
        script = 'source ./script; COMP_WORDS=(cellflow "$@"); COMP_CWORD=$#; _cellflow; echo "${COMPREPLY[@]}"'
        return subprocess.check_output(["bash", "-c", script, "bash", *words], cwd=self.folder, text=True).split()

    def test_bash_completes_commands_flags_and_choices(self):
        self.write("script", self.cellflow("completion", "bash"))
        self.assertEqual(self.in_bash("ru"), ["run", "runs"])
        self.assertEqual(self.in_bash("run", "flow.yaml", "--trace", "t"), ["totals"])
        self.assertEqual(self.in_bash("run", "--output", ""), [])
        self.assertEqual(self.in_bash("completion", ""), ["bash", "zsh"])
        self.assertGreater(len(self.commands()), 15)
        for command in self.commands():
            self.assertEqual(sorted(self.in_bash(command, "--")), self.flags(command))

    def test_zsh_completes_them_on_a_terminal(self):
        self.write("_cellflow", self.cellflow("completion", "zsh"))
        self.write(".zshrc", 'fpath+=($PWD); autoload compinit; compinit -u -D; cellflow() { echo "got:$*:" }')
        terminal, other_end = pty.openpty()
        self.addCleanup(os.close, terminal)
        variables = os.environ | {"ZDOTDIR": str(self.folder), "TERM": "dumb"}
        streams = {"stdin": other_end, "stdout": other_end, "stderr": other_end}
        command = ["timeout", "--signal=KILL", "60", "setsid", "--ctty", "--wait", "zsh", "--no-globalrcs", "-i"]
        self.enterContext(subprocess.Popen(command, cwd=self.folder, env=variables, **streams))
        os.close(other_end)
        self.addCleanup(os.write, terminal, b"exit\n")
        self.write("orders.yaml", "")
        os.write(terminal, b"cellflow gra\tord\t--form\tmer\t\ncellflow run x --allow-c\t\n")
        seen = b""
        while seen.count(b"got:") < 2 or not re.search(rb"got:run.*:", seen):
            seen += os.read(terminal, 4096)
        self.assertEqual(
            re.findall(rb"got:(.*):", seen), [b"graph orders.yaml --format mermaid", b"run x --allow-changes"]
        )

    def test_each_command_has_a_man_page_with_all_its_flags(self):
        self.cellflow("man", "pages/man1")
        for command in self.commands():
            groff = ["groff", "-man", "-Tascii", "-ww", "-P-cbou", "-rLL=160n", f"pages/man1/cellflow-{command}.1"]
            page = subprocess.run(groff, cwd=self.folder, capture_output=True, text=True, check=True)
            self.assertEqual(page.stderr, "")
            self.assertEqual([flag for flag in self.flags(command) if flag not in page.stdout], [])
            self.assertIn(f"cellflow\\-{command}", self.read("pages/man1/cellflow.1"))
        self.cellflow("man", "pages/man1/cellflow.1/below", status=3)


unittest.main()
