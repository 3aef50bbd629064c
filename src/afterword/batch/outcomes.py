"""What became of an utterance, as it is stored and sent: compressed JSON, which runs no code when read."""

import dataclasses
import json
import zlib
from typing import Any, NamedTuple

import numpy as np

from afterword.lattices.graph import ARC
from afterword.lattices.lattice import Lattice, Origin
from afterword.records import Correction, Evidence, Hypothesis, Scores, Transcript, Utterance, Word


class Outcome(NamedTuple):
    transcript: Transcript
    seconds: float  # of audio. This and the next are shares of its shard's
    computing: float
    hardware: str
    warnings: list[str]


def packed(outcome: Outcome) -> bytes:
    transcript, lattice = outcome.transcript, outcome.transcript.lattice
    row = transcript.hypothesis, transcript.error, lattice and _fields(lattice), *outcome[1:]
    return zlib.compress(json.dumps(row, default=lambda array: array.tolist()).encode(), 1)


def unpacked(data: bytes, utterance: Utterance) -> Outcome:
    hypothesis, error, lattice, *rest = json.loads(zlib.decompress(data))
    found = hypothesis and _hypothesis(*hypothesis)
    return Outcome(Transcript(utterance, found, error, lattice and _lattice(lattice)), *rest)


def _hypothesis(
    text: str, words: Any, scores: Any, alternatives: Any, evidence: Any, calibrated: bool, corrections: Any
) -> Hypothesis:
    return Hypothesis(
        text,
        tuple(map(Word._make, words)),
        Scores(*scores),
        tuple(_hypothesis(*each) for each in alternatives),
        tuple(map(Evidence._make, evidence)),
        calibrated,
        tuple(map(Correction._make, corrections)),
    )


def _fields(lattice: Lattice) -> dict[str, Any]:
    return {each.name: getattr(lattice, each.name) for each in dataclasses.fields(lattice)}


def _lattice(stored: dict[str, Any]) -> Lattice:
    arcs, times = np.array(list(map(tuple, stored["arcs"])), ARC), np.array(stored["times"], np.float64)
    stored |= {"arcs": arcs, "times": times, "origin": Origin(*stored["origin"])}
    return Lattice(**stored)
