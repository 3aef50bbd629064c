"""Cutting utterances into shards, and transcribing one.

Which utterances share a batch can change a transcript. So no batch crosses a shard, and where a shard ends
depends only on where it starts: a resumed run and a cluster cut the very shards of an undisturbed run.
"""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from afterword.batch.outcomes import Outcome, packed
from afterword.batch.store import Stored
from afterword.errors import holding_warnings, needs_extra
from afterword.progress import Progress
from afterword.recognizer import Recognizer
from afterword.records import Utterance
from afterword.settings import Settings

SHARD_SECONDS = 600
FEWEST, MOST = 16, 128  # utterances. Shards start small, so that a short job also saves and spreads its work

_WARM_UP_SECONDS = 5


class Job(NamedTuple):
    """What is the same for all shards."""

    settings: Settings
    nbest: int = 1
    lattices: bool = False
    timed: bool = False
    examples: Sequence[Utterance] = ()  # one in each language, so that an unknown one is refused at once


@dataclass
class Shard:
    utterances: list[Utterance] = field(default_factory=list)
    keys: list[bytes] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)  # as claimed
    results: list[Stored] = field(default_factory=list)  # empty until it is finished


def shards_of(
    utterances: Iterable[Utterance], look_up: Callable[[Utterance], tuple[bytes, Stored | None]]
) -> Iterator[Shard]:
    """Yield runs of new utterances, and of finished ones. One that failed is tried again alone."""
    shard, state, room = Shard(), None, 0
    for position, utterance in enumerate(utterances):
        key, stored = look_up(utterance)
        before, state = state, stored and stored.failed
        if shard.utterances and state != before:
            yield shard
            shard = Shard()
        if not shard.utterances:
            room = min(MOST, max(FEWEST, position // 2))
        shard.utterances.append(utterance)
        shard.keys.append(key)
        if stored and not stored.failed:
            shard.results.append(stored)
        else:
            shard.seconds.append(claimed_seconds(utterance))
        if state or len(shard.utterances) == room or sum(shard.seconds) >= SHARD_SECONDS:
            yield shard
            shard = Shard()
    if shard.utterances:
        yield shard


def claimed_seconds(utterance: Utterance) -> float:
    """A manifest's own figure spares opening the file."""
    with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError):
        if utterance.end is None and 0 < (stated := float(utterance.columns["duration"])) < SHARD_SECONDS:
            return stated
    with needs_extra("models"):
        from afterword.audio.reading import duration

    return duration(utterance.audio, utterance.start, utterance.end) if utterance.audio else 0.0


def prepare(recognizer: Recognizer, job: Job, first: Utterance) -> None:
    recognizer.check_languages(job.examples)
    if job.timed:  # loading compiled code is not part of a model's speed
        end = (first.start or 0) + _WARM_UP_SECONDS
        with holding_warnings():
            list(recognizer.transcripts([replace(first, end=min(end, first.end or end))], job.nbest))


def transcribe_shard(recognizer: Recognizer, job: Job, shard: Shard, progress: Progress) -> list[Stored]:
    meter, start = _Meter(progress), time.perf_counter()
    with holding_warnings() as warnings:
        transcripts = list(recognizer.transcripts(shard.utterances, job.nbest, meter, job.lattices, None))
    computing, hardware = time.perf_counter() - start, recognizer.model.hardware
    sizes = [
        0.0 if each.error else seconds + 1e-6
        for each, seconds in zip(transcripts, shard.seconds, strict=True)
    ]
    owners = [_concerned(message, shard.utterances) for message in warnings]
    results = []
    for i, (transcript, size) in enumerate(zip(transcripts, sizes, strict=True)):
        share = size and size / sum(sizes)
        own = [message for message, owner in zip(warnings, owners, strict=True) if owner == i]
        outcome = Outcome(transcript, share * meter.seconds, share * computing, hardware, own)
        results.append(Stored(packed(outcome), bool(transcript.error)))
    return results


def _concerned(message: str, utterances: Sequence[Utterance]) -> int:
    """A warning is kept with the utterance that it names, to be given whenever that is reused."""
    named = (i for i, each in enumerate(utterances) if repr(each.id) in message or str(each.audio) in message)
    return next(named, 0)


class _Meter(Progress):
    def __init__(self, shown: Progress) -> None:
        self.seconds, self._shown = 0.0, shown

    def advance(self, amount: float) -> None:
        self.seconds += amount
        self._shown.advance(amount)
