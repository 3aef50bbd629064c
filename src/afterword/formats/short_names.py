"""Short names for test sets and models, in tables and as file names."""

import re
from collections.abc import Sequence
from pathlib import Path

from afterword.formats.files import is_compressed


def short_names(paths: Sequence[Path]) -> list[str]:
    """Drop extensions, and as many folders as can go with the names still differing."""
    plain = [path.with_suffix("") if is_compressed(path) else path for path in map(Path.absolute, paths)]
    for depth in range(1, max((len(path.parts) for path in plain), default=1)):
        names = ["/".join([*path.parts[1:][-depth:-1], path.stem]) for path in plain]
        if len(set(names)) == len(names):
            return names
    return list(map(str, paths))


def file_names(names: Sequence[str]) -> list[str]:
    """Return names that are safe, and differ also where case does not count."""
    safe = [re.sub(r"[^\w.+-]+", "_", name).lstrip("._-+")[-60:] or "_" for name in names]
    if len({name.casefold() for name in safe}) < len(safe):
        return [f"{i}_{name}" for i, name in enumerate(safe, 1)]
    return safe
