"""Names for results, which change whenever the result could."""

import dataclasses
import hashlib
import json
import os
import zlib
from pathlib import Path

import numpy as np

from afterword import __version__
from afterword.formats.stamps import stamp
from afterword.lm.model import NgramModel
from afterword.models.hub import MODEL_LIBRARIES, revision
from afterword.provenance import versions_of
from afterword.recipe import Recipe
from afterword.records import Utterance
from afterword.settings import Settings

_MODEL_FIELDS = ("model", "neural_lm", "second_pass")


def fingerprint(settings: Settings, recipe: Recipe) -> str:
    """Identify a recognizer by what it holds, not by what its files are called."""
    outside_recipe = settings.language, settings.beam, settings.patience, settings.keep_faint, settings.device
    # A build for CPUs may direct workers that have the same version for GPUs.
    libraries = {name: version.partition("+")[0] for name, version in versions_of(MODEL_LIBRARIES).items()}
    return digest(__version__, libraries, dataclasses.replace(recipe, note=""), outside_recipe).hex()


def key_of(utterance: Utterance, job: object) -> bytes:
    """The reference text and other columns play no part, so they can be corrected for free."""
    audio, added = utterance.audio or Path(), utterance.degradation
    noise = added and (added, added.condition.file and stamp(added.condition.file))
    found = stamp(audio)
    heard = found and os.path.realpath(audio), found, utterance.start, utterance.end, noise
    return digest(job, utterance.id, heard, utterance.phrases, utterance.language)


def digest(*values: object) -> bytes:
    return hashlib.blake2b(json.dumps(values, default=_described).encode(), digest_size=16).digest()


def _described(value: object) -> object:
    if isinstance(value, NgramModel):
        arcs, states, kenlm = value.automaton
        return arcs, states, kenlm.data, value.words, value.unit, value.folding, value.unknown_rate
    if isinstance(value, np.ndarray):
        return value.shape, zlib.crc32(np.ascontiguousarray(value).view(np.uint8).data)
    if isinstance(value, np.generic):
        return value.item()
    assert dataclasses.is_dataclass(value)
    fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    models = {name: revision(x) for name, x in fields.items() if name in _MODEL_FIELDS and isinstance(x, str)}
    return fields | models
