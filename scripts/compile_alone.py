"""Checks that every source file and every header compiles by itself, and prints the errors of those that do not.

usage: compile_alone.py ROOT BUILD JOBS

The ordinary builds compile a dozen files as one, and there a missing #include can hide behind a neighbour's. BUILD is a
CMake build folder that was configured without that. Only the syntax is checked, so no code is generated.

Most of the time would go to the standard library's headers, so those are precompiled. A file is given only such as it
includes anyway, and so none of them can hide a missing #include either.
"""
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from project_files import cpp_files

FIRST_INCLUDE = re.compile(r'^#include [<"]([^>"]+)[>"]', re.MULTILINE)

# A benchmark's peer is optional, and its file is in no target when the peer is not installed.
OPTIONAL_SOURCES = {PurePosixPath("bench/openmp.cpp"), PurePosixPath("bench/taskflow.cpp")}

# This is built only where Arrow is found.
OPTIONAL_FOLDER = PurePosixPath("runtime/parquet")

SLOW_HEADERS = frozenset(
    ["string", "vector", "memory", "functional", "chrono", "algorithm", "stop_token", "mutex", "gmock/gmock.h"]
)
FILES_WORTH_PRECOMPILING = 8

Commands = dict[PurePosixPath, list[str]]
Headers = frozenset[str]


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


def slow_headers_of(root: Path, file: PurePosixPath, commands: Commands) -> Headers:
    """Returns those that the file includes, directly or not. If it checks its header too, that must include them."""
    header = file.with_suffix(".hpp")
    covers_header = file.suffix == ".cpp" and (root / header).exists()
    command = command_for(root, header if covers_header else file, commands)
    paths = subprocess.run([*command, "-M"], capture_output=True, text=True, check=False).stdout.split()
    return frozenset(name for name in SLOW_HEADERS if any(path.endswith("/" + name) for path in paths))


def precompile(headers: Headers, command: list[str], path: Path) -> None:
    """If this fails, or the result does not suit another file's flags, the compiler reads the headers themselves."""
    path.write_text("".join(f"#include <{name}>\n" for name in sorted(headers)))
    subprocess.run([*command, "-x", "c++-header", str(path), "-o", f"{path}.gch"], capture_output=True, check=False)


def errors_of(file: PurePosixPath, command: list[str], precompiled: Path | None) -> str:
    """Returns the compiler's errors for the file, or an empty string if it compiles."""
    first = ["-include", str(precompiled)] if precompiled else []
    whole = [command[0], *first, *command[1:], "-fsyntax-only"]
    result = subprocess.run(whole, capture_output=True, text=True, check=False)
    return "" if result.returncode == 0 else f"{file} does not compile by itself:\n{result.stderr}"


def errors_of_all(root: Path, files: list[PurePosixPath], commands: Commands, jobs: int) -> str:
    with ThreadPoolExecutor(jobs) as pool, tempfile.TemporaryDirectory() as folder:
        included = dict(zip(files, pool.map(lambda file: slow_headers_of(root, file, commands), files)))
        common = [headers for headers, count in Counter(included.values()).items() if count >= FILES_WORTH_PRECOMPILING]
        paths = {headers: Path(folder, f"{number}.hpp") for number, headers in enumerate(common) if headers}
        plainest_command = min(commands.values(), key=len)
        list(pool.map(lambda headers: precompile(headers, plainest_command, paths[headers]), paths))

        def check(file: PurePosixPath) -> str:
            most = max((headers for headers in paths if headers <= included[file]), key=len, default=frozenset())
            return errors_of(file, command_for(root, file, commands), paths.get(most))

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
