#!/usr/bin/env python3
"""Fails if files in src/ import each other in a circle.

A file imports another if it names an item that the other defines, in a `use` or in a path. A
`pub use` only passes a name on, so it is followed to the file that defines the item. Tests are left
out, since they may use whatever they test.

Usage: imports.py [FOLDER]. With a folder, such as src/report, only circles through it count.
"""

import re
import sys
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# A path is a list of names from the crate's root, such as ("base", "error", "Error").
RustPath = tuple[str, ...]

NOT_CODE = re.compile(r'''//[^\n]*|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])\'''', re.DOTALL)
INLINE_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{\n.*?^\}", re.DOTALL | re.MULTILINE)
USE = re.compile(r"(\bpub(?:\([^)]*\))? )?\buse ([^;]+);")
VISIBILITY = re.compile(r"\bpub\(in [\w:]+\)")
ITEM = re.compile(r"\b(?:struct|enum|trait|type|fn|const|static) (\w+)")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


@dataclass
class Module:
    file: Path
    # The names that its `use` items bring in, each with the path that it stands for.
    aliases: dict[str, RustPath] = field(default_factory=dict)
    # The paths that its own code names, as they are written.
    named: list[RustPath] = field(default_factory=list)
    # The child modules whose every item it passes on, with `pub use child::*`.
    globs: list[str] = field(default_factory=list)
    # The names of the items that it defines.
    items: set[str] = field(default_factory=set)


def flatten(tree: str) -> list[tuple[str, RustPath]]:
    """Returns each name that a `use` tree brings in, with its path."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        members = [group[1] + member.strip() for member in group[2].split(",") if member.strip()]
        tree = tree[: group.start()] + ",".join(members) + tree[group.end() :]
    names = []
    for item in tree.split(","):
        path, _, alias = item.strip().partition(" as ")
        parts = tuple(path.removesuffix("::self").split("::"))
        names.append((alias or parts[-1], parts))
    return names


def read(file: Path) -> Module:
    code = INLINE_TESTS.sub("", NOT_CODE.sub("", file.read_text()))
    module = Module(file, items=set(ITEM.findall(code)))
    rest = VISIBILITY.sub("", USE.sub("", code))
    for visibility, tree in USE.findall(code):
        for name, path in flatten(tree):
            if name == "*":
                module.globs.append(path[-2])
                continue
            if path == ("super", name) and name in module.items:
                # This `use` is in an inline module, and names an item of the same file.
                continue
            module.aliases[name] = path
            if not visibility or re.search(rf"\b{re.escape(name)}\b", rest):
                module.named.append(path)
    module.named += [tuple(path.split("::")) for path in PATH.findall(rest)]
    return module


def read_crate() -> dict[RustPath, Module]:
    modules = {}
    for file in sorted((ROOT / "src").rglob("*.rs")):
        parts = file.relative_to(ROOT / "src").with_suffix("").parts
        if "tests" not in parts and parts != ("main",):
            modules[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = read(file)
    return modules


def resolve(modules: dict[RustPath, Module], at: RustPath, path: RustPath) -> RustPath | None:
    """Returns the module that defines `path`, as seen from `at`, or None for another crate's."""
    for index, name in enumerate(path):
        alias = modules[at].aliases.get(name)
        if name == "crate":
            at = ()
        elif name == "super":
            at = at[:-1]
        elif (*at, name) in modules:
            at = (*at, name)
        elif name == "self":
            continue
        elif alias and alias[0] != name:
            return resolve(modules, at, alias + path[index + 1 :])
        elif index == 0:
            return None
        else:
            children = [(*at, child) for child in modules[at].globs if (*at, child) in modules]
            return next((child for child in children if name in modules[child].items), at)
    return at


def circles(imports: dict[Path, set[Path]]) -> list[list[Path]]:
    """Returns circles until none is left, dropping one import of each as it is found."""
    found = []
    while True:
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            circle = error.args[1][::-1]
            imports[circle[-2]].remove(circle[-1])
            found.append(circle)
        else:
            return found


def main() -> int:
    modules = read_crate()
    imports = {}
    for at, module in modules.items():
        targets = {resolve(modules, at, path) for path in module.named}
        imports[module.file] = {modules[to].file for to in targets if to not in (None, at)}

    folder = ROOT / (sys.argv[1] if len(sys.argv) > 1 else "src")
    found = [
        circle for circle in circles(imports) if any(file.is_relative_to(folder) for file in circle)
    ]
    for circle in found:
        print(" -> ".join(str(file.relative_to(ROOT / "src")) for file in circle))
    edges = sum(len(targets) for targets in imports.values())
    print(f"{len(found)} circles, among {len(imports)} files with {edges} imports")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
