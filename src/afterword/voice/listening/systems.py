"""The systems in a listening test, and the items that they all say."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from afterword.errors import InputError, counted, some, warn
from afterword.formats.files import PathLike, as_paths
from afterword.formats.manifest import find_columns
from afterword.formats.short_names import short_names
from afterword.formats.sources import Sources
from afterword.formats.tables import column_key
from afterword.grouping import rows_by
from afterword.records import Utterance
from afterword.voice.corpus import MANIFEST

MAX_SYSTEMS = 50


def systems_in(given: PathLike | Sequence[PathLike], by: str | None) -> dict[str, list[Utterance]]:
    """Each folder or manifest is a system, or with `by` each value of that column."""
    paths = list(dict.fromkeys(Path(os.path.normpath(path.absolute())) for path in as_paths(given)))
    named = [path.parent if path.stem == "manifest" and path.is_file() else path for path in paths]
    systems: dict[str, list[Utterance]] = {}
    # A made-up extension, or the ".1" of a folder "v2.1" would be taken for one.
    names = short_names([path.with_name(f"{path.name}.x") if path.is_dir() else path for path in named])
    for name, path in zip(names, paths, strict=True):
        rows = list(Sources(path / MANIFEST if (path / MANIFEST).is_file() else path))
        for value, places in rows_by(by and _cell(each, by, path) for each in rows).items():
            label = name if value is None else value if len(paths) == 1 else f"{name}/{value}"
            systems[label] = [rows[i] for i in places]
    if not 0 < len(systems) <= MAX_SYSTEMS:
        raise InputError(f"there are {len(systems):,} systems, and a test takes from 1 to {MAX_SYSTEMS}")
    return systems


def shared_items(systems: Mapping[str, Sequence[Utterance]]) -> dict[str, list[Utterance]]:
    """Match clips by their texts if all have one, and otherwise by id. Return each item's clips."""
    by_text = all(each.text for rows in systems.values() for each in rows)
    named = []
    for rows in systems.values():
        seen, items = Counter[str](), {}
        for each in rows:
            seen[name := str(each.text) if by_text else each.id] += 1
            items[name if seen[name] == 1 else f"{name} ({seen[name]})"] = each
        named.append(items)
    shared = {
        name: [items[name] for items in named] for name in named[0] if all(name in items for items in named)
    }
    if not shared:
        raise InputError(
            f"the systems have no {'text' if by_text else 'id or file name'} in common. All must say the same"
        )
    if lacking := sorted({name for items in named for name in items} - shared.keys()):
        warn(f"Left out {counted(len(lacking), 'item')} that some system lacks: {some(lacking, 3)}")
    return shared


def _cell(utterance: Utterance, column: str, path: Path) -> str:
    cells = {column_key(name): cell for name, cell in utterance.columns.items()}
    cells |= {ours: utterance.columns[theirs] for ours, theirs in find_columns(utterance.columns).items()}
    if (cell := cells.get(column_key(column))) in (None, ""):
        raise InputError(f"has no {column!r} for {utterance.id!r}", path)
    return str(cell)
