"""Gathering rows that share a key."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)


def rows_by(keys: Iterable[Key]) -> dict[Key, list[int]]:
    """Return the positions of each key, with keys in order of first appearance."""
    rows: dict[Key, list[int]] = {}
    for i, key in enumerate(keys):
        rows.setdefault(key, []).append(i)
    return rows
