"""Checks that every source file and every header compiles by itself, and prints the errors of those that do not.

usage: compile_alone.py ROOT BUILD JOBS

The ordinary builds compile a dozen files as one, and there a missing #include can hide behind a neighbour's. BUILD is a
CMake build folder that was configured without that. Only the syntax is checked, so no code is generated.

Most of the time would go to the same headers again and again, so those that save the most are precompiled. A file is
given only one that it includes anyway, and so none of them can hide a missing #include either. That is done with
clang, which also precompiles the templates that a header uses. What clang does not pass is judged by the build's own
compiler, which is all that runs where clang is not installed.
"""
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from project_files import cpp_files

FIRST_INCLUDE = re.compile(r'^#include [<"]([^>"]+)[>"]', re.MULTILINE)

# A benchmark's peer is optional, and its file is in no target when the peer is not installed.
OPTIONAL_SOURCES = {PurePosixPath("bench/openmp.cpp"), PurePosixPath("bench/taskflow.cpp")}

# This is built only where Arrow is found.
OPTIONAL_FOLDER = PurePosixPath("runtime/parquet")

CLANG = shutil.which("clang++-19")

# Writing a precompiled header takes about as long as reading its text this many times.
COST_OF_PRECOMPILING = 3

Commands = dict[PurePosixPath, list[str]]

# The size of each file that some file includes, directly or not.
Included = dict[Path, int]


def read_commands(root: Path, build: Path) -> Commands:
    """Returns the compiler and its flags for each source file."""
    commands: Commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        source = PurePosixPath(Path(entry["file"]).resolve().relative_to(root))
        flags = words[: words.index("-o")]  # CMake ends a command with "-o OBJECT -c SOURCE"
        commands[source] = [word for word in flags if word not in ("-fPIC", "-fPIE")]  # so that all can share headers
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


def command_for(root: Path, file: PurePosixPath, commands: Commands) -> list[str]:
    if file.suffix == ".cpp":
        return [*commands[file], str(root / file)]
    return [*command_for_header(file, commands), "-include", str(root / file), "-x", "c++", "/dev/null"]


def included_by(root: Path, file: PurePosixPath, commands: Commands) -> Included:
    output = subprocess.run([*command_for(root, file, commands), "-M"], capture_output=True, text=True, check=False)
    paths = [Path(word) for word in output.stdout.split()]
    return {path: path.stat().st_size for path in paths if path.is_file()}


def choose_headers(
    root: Path, files: list[PurePosixPath], included: dict[PurePosixPath, Included]
) -> dict[PurePosixPath, PurePosixPath]:
    """Returns the header to precompile for each file that gains by one. The more text it stands for, the better."""
    headers = [file for file in included if file.suffix != ".cpp"]
    sizes = {header: sum(included[header].values()) for header in headers}
    users: dict[PurePosixPath, list[PurePosixPath]] = {header: [] for header in headers}
    for file in files:
        own_header = file.with_suffix(".hpp")
        checks_its_header = own_header in included and own_header not in files
        for header in headers:
            if root / header in included[own_header if checks_its_header else file]:
                users[header].append(file)

    chosen: dict[PurePosixPath, PurePosixPath] = {}

    def gain(header: PurePosixPath, file: PurePosixPath) -> int:
        return max(0, sizes[header] - (sizes[chosen[file]] if file in chosen else 0))

    def profit(header: PurePosixPath) -> int:
        return sum(gain(header, file) for file in users[header]) - COST_OF_PRECOMPILING * sizes[header]

    while headers and profit(best := max(headers, key=profit)) > 0:
        chosen.update({file: best for file in users[best] if gain(best, file) > 0})
    return chosen


def clang_passes(command: list[str], *flags: str) -> bool:
    """Runs a command with clang, and without the flags that would keep files from sharing a precompiled header."""
    if CLANG is None:
        return False
    own_flags = [word for word in command[1:] if not word.startswith(("-O", "-pthread"))]
    whole = [CLANG, *flags, *own_flags, "-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]
    return subprocess.run(whole, capture_output=True, check=False).returncode == 0


def precompile(root: Path, header: PurePosixPath, commands: Commands, path: Path) -> None:
    """If this fails, clang reads the header itself."""
    path.write_text(f'#include "{root / header}"\n')
    command = [*command_for_header(header, commands), "-x", "c++-header", str(path), "-o", f"{path}.pch"]
    clang_passes(command, "-fpch-instantiate-templates")


def errors_of(file: PurePosixPath, command: list[str], precompiled: Path | None) -> str:
    """Returns the compiler's errors for the file, or an empty string if it compiles."""
    first = ["-include", str(precompiled)] if precompiled else []
    if clang_passes(command, *first, "-fsyntax-only"):
        return ""
    result = subprocess.run([*command, "-fsyntax-only"], capture_output=True, text=True, check=False)
    return "" if result.returncode == 0 else f"{file} does not compile by itself:\n{result.stderr}"


def errors_of_all(root: Path, files: list[PurePosixPath], commands: Commands, jobs: int) -> str:
    with ThreadPoolExecutor(jobs) as pool, tempfile.TemporaryDirectory() as folder:
        every_file = [*files, *(file for file in cpp_files(root) if file.suffix != ".cpp" and file not in files)]
        included = dict(zip(every_file, pool.map(lambda file: included_by(root, file, commands), every_file)))
        chosen = choose_headers(root, files, included)
        paths = {header: Path(folder, f"{number}.hpp") for number, header in enumerate(set(chosen.values()))}
        list(pool.map(lambda header: precompile(root, header, commands, paths[header]), paths))

        def check(file: PurePosixPath) -> str:
            return errors_of(file, command_for(root, file, commands), paths[chosen[file]] if file in chosen else None)

        return "".join(pool.map(check, files))


def main() -> int:
    if len(sys.argv) != 4:
        print(__doc__, file=sys.stderr)
        return 2
    root = Path(sys.argv[1]).resolve()
    commands = read_commands(root, Path(sys.argv[2]))
    files = [
        file for file in cpp_files(root) if file.suffix == ".cpp" or not is_covered_by_its_source(root, file, commands)
    ]
    if not any(source.is_relative_to(OPTIONAL_FOLDER) for source in commands):
        files = [file for file in files if not file.is_relative_to(OPTIONAL_FOLDER)]
    unbuilt = [file for file in files if file.suffix == ".cpp" and file not in commands]
    errors = "".join(f"{file} is in no target of the build\n" for file in unbuilt if file not in OPTIONAL_SOURCES)
    errors += errors_of_all(root, [file for file in files if file not in unbuilt], commands, int(sys.argv[3]))
    print(errors, end="", file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
