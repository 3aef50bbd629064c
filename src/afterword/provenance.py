"""What a result was made from, for its report."""

import importlib.metadata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Provenance(NamedTuple):
    settings: Mapping[str, object] = {}
    inputs: Sequence[Path] = ()
    models: Sequence[str] = ()  # hub names and folders


def versions_of(libraries: Iterable[str]) -> dict[str, str]:
    """Those that are not installed are left out."""
    found = {name: next(iter(importlib.metadata.distributions(name=name)), None) for name in libraries}
    return {name: each.version for name, each in found.items() if each}
