"""Checks every #include of the project against layers.toml, and prints each one that breaks its rules.

usage: check_layers.py ROOT
"""
import re
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from project_files import LIBRARY_FOLDERS, cpp_files

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')

# CMake writes these files into the build folder.
GENERATED = re.compile(r"page\.hpp|.*\.inc")


@dataclass
class Layer:
    """One entry of layers.toml. That file says what the fields mean."""

    position: int
    folder: str
    public: bool = False
    sees: str = "shared"
    shares: list[str] = field(default_factory=list)
    owns: list[str] = field(default_factory=list)


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        entries = tomllib.loads((root / "layers.toml").read_text())["layer"]
        self.layers = [Layer(position, **entry) for position, entry in enumerate(entries)]
        self.files = set(cpp_files(root))

    def folder_of(self, file: PurePosixPath) -> Layer | None:
        """Returns the innermost listed folder that holds the file."""
        around = [layer for layer in self.layers if file.is_relative_to(layer.folder)]
        if not around:
            return None
        return max(around, key=lambda layer: len(layer.folder))

    def is_public(self, file: PurePosixPath) -> bool:
        folder = self.folder_of(file)
        return folder is not None and folder.public

    def layer_of(self, file: PurePosixPath) -> Layer | None:
        """Returns the layer that owns the file, which is its folder unless a layer names it under `owns`."""
        for layer in self.layers:
            if self.is_public(file) and any(file.match(name) for name in layer.owns):
                return layer
        return self.folder_of(file)

    def find_header(self, file: PurePosixPath, name: str) -> PurePosixPath | None:
        """Returns the file of the project that `file` means by including `name`."""
        search = [PurePosixPath()]
        search += [PurePosixPath(layer.folder).parent for layer in self.layers if layer.public]
        if file.parts[0] not in LIBRARY_FOLDERS:
            search += [file.parent, PurePosixPath(file.parts[0]), PurePosixPath("examples")]
        return next((folder / name for folder in search if folder / name in self.files), None)

    def problem_with(self, file: PurePosixPath, header: PurePosixPath) -> str | None:
        """Says why `file` may not include `header`, or returns None if it may."""
        user = self.layer_of(file)
        owner = self.layer_of(header)
        if user is None or owner is None:
            return None  # problems() reports a file that is in no layer
        if owner.position > user.position:
            return f"{user.folder} comes before {owner.folder} in layers.toml, so this include goes the wrong way"
        if self.is_public(header):
            return None
        if self.is_public(file):
            return "an installed header can include only installed headers"
        if owner is user or user.sees == "all":
            return None
        if user.sees == "public" and owner.sees != "public" and header.parts[0] in LIBRARY_FOLDERS:
            return f"{user.folder} may use only the installed headers of the libraries"
        if header.name not in owner.shares:
            return f"{owner.folder} does not share {header.name}; see layers.toml"
        return None

    def problems_in(self, file: PurePosixPath) -> Iterator[str]:
        for number, line in enumerate((self.root / file).read_text().splitlines(), 1):
            include = INCLUDE.match(line)
            if include is None:
                continue
            bracket, name = include.groups()
            header = self.find_header(file, name)
            problem = None
            if header is not None:
                problem = self.problem_with(file, header)
            elif bracket == '"' and not GENERATED.fullmatch(name):
                problem = 'a private header is named by its path from the root, as in "state/encoding/text.hpp"'
            if problem is not None:
                yield f"{file}:{number}: {name}: {problem}"

    def problems(self) -> Iterator[str]:
        for layer in self.layers:
            for name in layer.shares:
                if PurePosixPath(layer.folder, name) not in self.files:
                    yield f"layers.toml: {layer.folder} shares {name}, which does not exist"
        for file in sorted(self.files):
            if self.layer_of(file) is None:
                yield f"{file}: its folder is not in layers.toml"
            yield from self.problems_in(file)


def main() -> int:
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    problems = list(Project(Path(sys.argv[1])).problems())
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
