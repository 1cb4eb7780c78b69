"""Prints the licences of the other people's work that is built into the binary.

usage: cargo metadata --format-version 1 | licences.py VENDOR_DIR
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LICENCE_NAME = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)
SOURCE_SUFFIXES = {".rs", ".c", ".cc", ".h", ".py", ".sh", ".js", ".toml", ".yml"}
RULE = "=" * 78

Json = dict[str, Any]


def linked_crates(metadata: Json) -> list[Json]:
    """What the root depends on, leaving out what only builds or tests it."""
    dependencies = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    linked: set[str] = set()
    unvisited = [metadata["resolve"]["root"]]
    while unvisited:
        for dependency in dependencies[unvisited.pop()]:
            is_normal = any(use["kind"] is None for use in dependency["dep_kinds"])
            if is_normal and dependency["pkg"] not in linked:
                linked.add(dependency["pkg"])
                unvisited.append(dependency["pkg"])
    return [crate for crate in metadata["packages"] if crate["id"] in linked]


def licence_files(folder: Path) -> Iterator[Path]:
    """Searches subfolders too, where crates keep bundled libraries such as RocksDB."""
    for path in sorted(folder.rglob("*")):
        is_document = path.is_file() and path.suffix not in SOURCE_SUFFIXES
        if is_document and LICENCE_NAME.search(str(path.relative_to(folder))):
            yield path


def main() -> None:
    vendor = Path(sys.argv[1])
    if not any(licence_files(vendor)):
        sys.exit(f"found no licence files in {vendor}")
    works = {"browser app": vendor}

    print("Rust crates and the licences that they declare:\n")
    for crate in linked_crates(json.load(sys.stdin)):
        name = f"{crate['name']} {crate['version']}"
        works[name] = Path(crate["manifest_path"]).parent
        if not crate["license"] and not any(licence_files(works[name])):
            sys.exit(f"the crate {name} has no licence")
        print(f"  {name}: {crate['license'] or 'see below'}")

    sources_by_text: defaultdict[str, list[str]] = defaultdict(list)
    for name, folder in works.items():
        for path in licence_files(folder):
            text = path.read_text(encoding="utf-8", errors="replace").strip("\n")
            sources_by_text[text].append(f"{name}: {path.relative_to(folder)}")
    for text, sources in sources_by_text.items():
        print("", RULE, *sources, RULE, "", text, sep="\n")


if __name__ == "__main__":
    main()
