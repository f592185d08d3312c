"""Shows that the checks of the layers and of single files can fail. Each test spoils a small project that passes both.

usage: checks_test.py COMPILER
"""
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
COMPILER = sys.argv.pop(1)

LAYERS = """
[[layer]]
folder = "state/include/cellflow"
public = true

[[layer]]
folder = "state/low"
shares = ["shared.hpp"]

[[layer]]
folder = "state/high"
owns = ["cellflow/top.hpp"]
shares = ["high.hpp"]

[[layer]]
folder = "examples"
sees = "public"

[[layer]]
folder = "tests"
sees = "all"
"""

FILES = {
    "layers.toml": LAYERS,
    "state/include/cellflow/base.hpp": "#pragma once\nstruct Base {};\n",
    "state/include/cellflow/top.hpp": "#pragma once\n#include <cellflow/base.hpp>\n",
    "state/low/shared.hpp": '#pragma once\n#include "state/low/inner.hpp"\n',
    "state/low/inner.hpp": "#pragma once\n#include <cellflow/base.hpp>\nstruct Inner : Base {};\n",
    "state/low/low.cpp": '#include "state/low/inner.hpp"\n',
    "state/high/high.hpp": '#pragma once\n#include "state/low/shared.hpp"\nstruct High : Inner {};\n',
    "state/high/high.cpp": '#include "state/high/high.hpp"\n#include <cellflow/top.hpp>\n',
    "examples/program.cpp": "#include <cellflow/top.hpp>\n",
    "tests/inner_test.cpp": '#include "state/low/inner.hpp"\n',
}


class SmallProject(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        for name, text in FILES.items():
            self.write(name, text)
        flags = f"{COMPILER} -I{self.root} -I{self.root}/state/include"
        commands = [
            {"file": str(self.root / name), "command": f"{flags} -o x.o -c {self.root / name}"}
            for name in FILES
            if name.endswith(".cpp")
        ]
        self.write("build/compile_commands.json", json.dumps(commands))

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def run_script(self, name, *arguments):
        command = [sys.executable, "-B", SCRIPTS / name, self.root, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def assert_refused(self, message):
        result = self.check()
        self.assertEqual(result.returncode, 1)
        self.assertIn(message, result.stderr)


class Layers(SmallProject):
    def check(self):
        return self.run_script("check_layers.py")

    def test_a_project_that_follows_the_rules_passes(self):
        result = self.check()
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_an_include_of_a_later_layer_fails_with_its_line(self):
        for spelling in ('"state/high/high.hpp"', "<state/high/high.hpp>"):
            self.write("state/low/low.cpp", f"\n#include {spelling}\n")
            self.assert_refused("state/low/low.cpp:2: state/high/high.hpp: state/low comes before state/high")

    def test_an_installed_header_that_a_later_layer_owns_is_out_of_reach(self):
        self.write("state/low/low.cpp", "#include <cellflow/top.hpp>\n")
        self.assert_refused("goes the wrong way")

    def test_a_header_that_is_not_shared_is_out_of_reach(self):
        self.write("state/high/high.cpp", '#include "state/low/inner.hpp"\n')
        self.assert_refused("state/low does not share inner.hpp")

    def test_a_bare_or_relative_name_cannot_get_around_the_check(self):
        for name in ("inner.hpp", "../high/high.hpp"):
            self.write("state/low/low.cpp", f'#include "{name}"\n')
            self.assert_refused("named by its path from the root")

    def test_an_installed_header_cannot_include_a_private_one(self):
        self.write("state/include/cellflow/top.hpp", '#include "state/low/shared.hpp"\n')
        self.assert_refused("can include only installed headers")

    def test_an_example_sees_only_installed_headers(self):
        self.write("examples/program.cpp", '#include "state/low/shared.hpp"\n')
        self.assert_refused("examples may use only the installed headers")

    def test_a_new_folder_must_be_listed(self):
        self.write("state/new/file.cpp", "")
        self.assert_refused("state/new/file.cpp: its folder is not in layers.toml")

    def test_a_shared_header_must_exist(self):
        (self.root / "state/high/high.hpp").unlink()
        self.assert_refused("state/high shares high.hpp, which does not exist")


class CompileAlone(SmallProject):
    def check(self):
        return self.run_script("compile_alone.py", self.root / "build", "2")

    def test_a_project_whose_files_all_compile_passes(self):
        result = self.check()
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_a_source_that_lacks_an_include_fails(self):
        self.write("state/low/low.cpp", "Inner inner;\n")
        self.assert_refused("state/low/low.cpp does not compile by itself")

    def test_a_header_that_relies_on_what_its_users_include_first_fails(self):
        self.write("state/high/high.hpp", "#pragma once\nstruct High : Inner {};\n")
        self.write("state/high/high.cpp", '#include "state/low/shared.hpp"\n#include "state/high/high.hpp"\n')
        self.assert_refused("state/high/high.hpp does not compile by itself")

    def test_a_source_that_no_target_builds_fails(self):
        self.write("state/low/forgotten.cpp", "")
        self.assert_refused("state/low/forgotten.cpp is in no target")


if __name__ == "__main__":
    unittest.main()
