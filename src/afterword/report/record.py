"""What a report was made from: versions, settings and the inputs' hashes."""

import dataclasses
import datetime
import hashlib
import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from afterword import __version__
from afterword.errors import AfterwordError
from afterword.formats.stamps import sha256_of
from afterword.models.hub import MODEL_LIBRARIES, model_files, revision
from afterword.provenance import Provenance, versions_of
from afterword.report.blocks import Blocks, Table
from afterword.scoring.results import DiarizationScore, Score

_LIBRARIES = ("numpy", "scipy", "rapidfuzz", "numba")
_CONFIDENTIAL = ("keywords", "entities", "phrases", "vocabulary", "prompt")


def record(provenance: Provenance, systems: Sequence[Score | DiarizationScore]) -> Blocks:
    versions = {"afterword": __version__, "Python": platform.python_version()}
    versions |= versions_of((*_LIBRARIES, *(MODEL_LIBRARIES if provenance.models else ())))
    now = datetime.datetime.now(datetime.UTC)
    yield f"Written on {now:%Y-%m-%d at %H:%M} UTC with {', '.join(map(' '.join, versions.items()))}."
    settings = {
        name: _shown(_hidden(name, x))
        for name, x in (_scoring_settings(systems) | dict(provenance.settings)).items()
    }
    yield Table(["Setting", "Value"], [row for row in settings.items() if row[1]], 2)
    hashes = [(str(path), sha256_of(path) or "unreadable") for path in inputs_of(provenance, systems)]
    hashes += [
        (name, f"hub commit {_commit(name)}")
        for name in dict.fromkeys(provenance.models)
        if not os.path.isdir(name)
    ]
    for score in systems:  # texts that were given from Python
        if isinstance(score, Score) and score.basis and not score.basis.references.path:
            sides = {"references": score.basis.references, score.name or "hypotheses": score.basis.system}
            hashes += [(f"{name}, a line each", _hash(side.texts)) for name, side in sides.items()]  # type: ignore[attr-defined]
    yield Table(["Input", "SHA-256"], list(dict.fromkeys(hashes)), 2)


def inputs_of(provenance: Provenance, systems: Sequence[Score | DiarizationScore]) -> list[Path]:
    models = [Path(name) for name in provenance.models if os.path.isdir(name)]
    rules = (each.basis.options.normalizer for each in systems if isinstance(each, Score) and each.basis)
    paths = [
        *(path for each in systems for path in each.inputs),
        *(Path(each) for each in rules if isinstance(each, str | os.PathLike) and Path(each).suffix),
        *(path for path in provenance.inputs if not any(path.resolve() == each.resolve() for each in models)),
        *(file for folder in models for file in model_files(folder)),
    ]
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]


def _scoring_settings(systems: Sequence[Score | DiarizationScore]) -> dict[str, object]:
    first = systems[0]
    if isinstance(first, DiarizationScore):
        return {"metric": "der", "collar": first.collar, "skip_overlap": first.skip_overlap}
    words = [each for each in systems if isinstance(each, Score)]
    used = {
        name: list(dict.fromkeys(getattr(each, name) for each in words))
        for name in ("metric", "normalizer", "unit", "costs")
    }
    by = list(dict.fromkeys(column for each in words for column in each.groups))
    return (dict(vars(first.basis.options)) if first.basis else {}) | used | {"by": by}


def _shown(value: object) -> str:
    """Settings that are off come out empty."""
    if value is None or isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, str | os.PathLike | int | float):
        return str(value)
    if dataclasses.is_dataclass(value) and not hasattr(value, "automaton"):  # an LM describes itself
        value = vars(value)
    if isinstance(value, Mapping):
        value = [f"{name} {shown}" for name, each in value.items() if (shown := _shown(each))]
    return ", ".join(filter(None, map(_shown, value))) if isinstance(value, Iterable) else str(value)


def _hidden(name: str, value: object) -> object:
    """Lists and prompts can name people who are not in the test set."""
    is_file = isinstance(value, os.PathLike) or (isinstance(value, str) and name != "prompt")
    if name not in _CONFIDENTIAL or is_file or not (shown := _shown(value)):
        return value
    return f"SHA-256 {_hash([shown])}"


def _hash(lines: Iterable[str]) -> str:
    return hashlib.sha256(
        "".join(line + "\n" for line in lines).encode(errors="backslashreplace")
    ).hexdigest()


def _commit(name: str) -> object:
    try:
        return revision(name, cached=True)
    except AfterwordError:
        return "unknown"
