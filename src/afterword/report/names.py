"""Shorter names for systems, where paths and hub names would push the figures off the page."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from afterword.evaluation.results import Evaluation
from afterword.formats.short_names import short_names
from afterword.scoring.comparison import Comparison

Compared = TypeVar("Compared", bound=Comparison[Any])


def without_folders(comparison: Comparison[Any]) -> Comparison[Any]:
    """Files of one name are known by their whole paths."""
    systems = comparison.systems
    if not all(each.inputs and each.name == str(each.inputs[-1]) for each in systems):
        return comparison
    short = short_names([each.inputs[-1] for each in systems])
    return _renamed(comparison, dict(zip((each.name for each in systems), short, strict=True)))


def without_owners(result: Evaluation) -> Evaluation:
    names = {each.name: each.name.rstrip("/").rpartition("/")[2] or each.name for each in result.systems}
    if len(set(names.values())) < len(names):
        return result
    sets = (
        replace(
            _renamed(each, names),
            rtfx={names[name]: speed for name, speed in each.rtfx.items()},
            conditions=tuple(_renamed(condition, names) for condition in each.conditions),
        )
        for each in result.sets
    )
    return replace(_renamed(result, names), sets=tuple(sets))


def _renamed(comparison: Compared, names: Mapping[str, str]) -> Compared:
    return replace(
        comparison,
        systems=tuple(replace(each, name=names[each.name]) for each in comparison.systems),
        pairs=tuple(replace(pair, a=names[pair.a], b=names[pair.b]) for pair in comparison.pairs),
    )
