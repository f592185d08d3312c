"""Lists the project's C++ files, for the checks in this folder."""
from pathlib import Path, PurePosixPath

LIBRARY_FOLDERS = ("state", "trace", "runtime")
PROGRAM_FOLDERS = ("examples", "bench", "tests")


def cpp_files(root: Path) -> list[PurePosixPath]:
    """Returns every source file and header, as a path from the root."""
    return sorted(
        PurePosixPath(path.relative_to(root))
        for folder in LIBRARY_FOLDERS + PROGRAM_FOLDERS
        for path in (root / folder).rglob("*")
        if path.suffix in (".cpp", ".hpp", ".h")
    )
