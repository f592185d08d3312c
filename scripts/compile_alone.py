"""Checks that every source file and every header compiles by itself, and prints the errors of those that do not.

usage: compile_alone.py ROOT BUILD JOBS

The ordinary builds compile a dozen files as one, and there a missing #include can hide behind a neighbour's. BUILD is a
CMake build folder that was configured without that. Only the syntax is checked, so no code is generated.
"""
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from project_files import cpp_files

FIRST_INCLUDE = re.compile(r'^#include [<"]([^>"]+)[>"]', re.MULTILINE)

# A benchmark's peer is optional, and its file is in no target when the peer is not installed.
OPTIONAL_SOURCES = {PurePosixPath("bench/openmp.cpp"), PurePosixPath("bench/taskflow.cpp")}

Commands = dict[PurePosixPath, list[str]]


def read_commands(root: Path, build: Path) -> Commands:
    """Returns the compiler and its flags for each source file."""
    commands: Commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        source = PurePosixPath(Path(entry["file"]).resolve().relative_to(root))
        commands[source] = words[: words.index("-o")]  # CMake ends a command with "-o OBJECT -c SOURCE"
    return commands


def is_covered_by_its_source(root: Path, header: PurePosixPath, commands: Commands) -> bool:
    """Returns whether a source file includes the header before anything else, and so checks it too."""
    source = header.with_suffix(".cpp")
    if source not in commands:
        return False
    first = FIRST_INCLUDE.search((root / source).read_text())
    return first is not None and header.match(first[1])


def command_for_header(header: PurePosixPath, commands: Commands) -> list[str]:
    """Returns the longest command, with the most include paths, in the nearest folder that has source files."""
    for folder in header.parents:
        nearby = [source for source in commands if source.is_relative_to(folder)]
        if nearby:
            beside = [source for source in nearby if source.parent == folder]
            return max((commands[source] for source in beside or nearby), key=len)
    raise ValueError("the build has no source files")


def errors_of(root: Path, file: PurePosixPath, commands: Commands) -> str:
    """Returns the compiler's errors for the file, or an empty string if it compiles."""
    if file.suffix != ".cpp":
        command = [*command_for_header(file, commands), "-include", str(root / file), "-x", "c++", "/dev/null"]
    elif file in commands:
        command = [*commands[file], str(root / file)]
    else:
        return "" if file in OPTIONAL_SOURCES else f"{file} is in no target of the build\n"
    result = subprocess.run([*command, "-fsyntax-only"], capture_output=True, text=True, check=False)
    return "" if result.returncode == 0 else f"{file} does not compile by itself:\n{result.stderr}"


def main() -> int:
    if len(sys.argv) != 4:
        print(__doc__, file=sys.stderr)
        return 2
    root = Path(sys.argv[1]).resolve()
    commands = read_commands(root, Path(sys.argv[2]))
    files = [
        file for file in cpp_files(root) if file.suffix == ".cpp" or not is_covered_by_its_source(root, file, commands)
    ]
    with ThreadPoolExecutor(int(sys.argv[3])) as pool:
        errors = "".join(pool.map(lambda file: errors_of(root, file, commands), files))
    print(errors, end="", file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
