"""Reading many recordings in pieces, and batching those by length, in bounded memory."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from afterword.audio import Samples
from afterword.audio.conditions import samples_of
from afterword.audio.pauses import Stretch
from afterword.errors import InputError
from afterword.records import Utterance
from afterword.threads import in_order

Result = TypeVar("Result")

POOL_SECONDS = 600  # how much audio is held at once, to be sorted by length
MOST_PIECES = 128  # in a pool: Whisper's output is as large for a word as for half a minute

_BATCH_SECONDS = {"cpu": 30, "cuda": 300}
_MOST_PADDING = 1.25


class Piece(NamedTuple):
    utterance: Utterance
    audio: Stretch
    error: str | None = None


def pools(
    utterances: Iterable[Utterance],
    rate: int,
    cut: Callable[[Iterable[Samples]], Iterable[Stretch]],
    threads: int | None = 1,
) -> Iterator[list[Piece]]:
    """Yield every utterance's pieces, in order. An unreadable one ends in a piece with an error.

    With `threads`, several short recordings are read at once.
    """

    def begun(utterance: Utterance) -> Iterator[Piece]:
        pieces = _pieces(utterance, rate, cut)
        return itertools.chain([next(pieces)], pieces)

    pool, held = [], 0
    for piece in itertools.chain.from_iterable(in_order(begun, utterances, threads)):
        pool.append(piece)
        held += piece.audio.covers
        if held >= POOL_SECONDS * rate or len(pool) >= MOST_PIECES:
            yield pool
            pool, held = [], 0
    if pool:
        yield pool


def _pieces(
    utterance: Utterance, rate: int, cut: Callable[[Iterable[Samples]], Iterable[Stretch]]
) -> Iterator[Piece]:
    try:
        for stretch in cut(samples_of(utterance, rate)):
            yield Piece(utterance, stretch)
    except InputError as error:
        nothing = np.zeros(0, np.float32)
        yield Piece(utterance, Stretch(nothing, nothing, 0, 0, True), str(error))


def run_batched(
    pool: Sequence[Piece],
    run: Callable[[list[Samples]], Sequence[Result]],
    rate: int,
    device: str,
    can_pad: bool,
    on_audio: Callable[[float], None],
) -> dict[int, Result]:
    """Return the result of each piece that has samples, by its place in the pool."""
    results: dict[int, Result] = {}
    lengths = {i: len(piece.audio.samples) for i, piece in enumerate(pool) if len(piece.audio.samples)}
    for batch in batches(lengths, _BATCH_SECONDS.get(device, _BATCH_SECONDS["cpu"]) * rate, can_pad):
        results.update(zip(batch, run([pool[i].audio.samples for i in batch]), strict=True))
        on_audio(sum(pool[i].audio.covers for i in batch) / rate)
    on_audio(sum(piece.audio.covers for i, piece in enumerate(pool) if i not in results) / rate)
    return results


def batches(lengths: dict[int, int], budget: int, can_pad: bool) -> Iterator[list[int]]:
    """Group keys of like lengths, so that a padded batch stays within the budget."""
    batch: list[int] = []
    for i in sorted(lengths, key=lengths.__getitem__, reverse=True):
        if batch:
            longest = lengths[batch[0]]
            if longest * (len(batch) + 1) > budget or longest > lengths[i] * (
                _MOST_PADDING if can_pad else 1
            ):
                yield batch
                batch = []
        batch.append(i)
    if batch:
        yield batch
