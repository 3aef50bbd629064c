"""Running a CTC model over many recordings of any length, batched by length, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from afterword.audio.reading import Samples, read_blocks
from afterword.audio.windows import windows
from afterword.errors import InputError
from afterword.models.ctc import CTCModel, Emissions
from afterword.records import Utterance

WINDOW_SECONDS, OVERLAP_SECONDS = 24, 4

_POOL_SECONDS = 600  # how much audio is held at once, to be sorted by length
_BATCH_SECONDS = {"cpu": 30, "cuda": 300}
_MOST_PADDING = 1.25
_SILENCE = 1e-4  # of full scale: three steps of 16-bit audio
_STEADY = 2.0  # 3 dB between tenths of a second; clean speech spans 14 dB or more


class Chunk(NamedTuple):
    """The next frames of an utterance. Its last chunk is `final`, or holds an `error` instead of frames."""

    utterance: Utterance
    frames: Emissions | None
    final: bool
    error: str | None = None


class _Window(NamedTuple):
    utterance: Utterance
    samples: Samples
    final: bool
    error: str | None = None


def emissions(
    model: CTCModel, utterances: Iterable[Utterance], on_audio: Callable[[float], None]
) -> Iterator[Chunk]:
    """Yield every utterance's frames, in order. `on_audio` is told the seconds that each batch covered."""
    length, overlap = (
        round(s * model.rate / model.hop) for s in (WINDOW_SECONDS, OVERLAP_SECONDS)
    )  # in frames
    tail: Emissions | None = None  # the last window's view of the overlap
    for pool in _pools(_windows(model, utterances, length, overlap), _POOL_SECONDS * model.rate):
        for window, frames in zip(pool, _run(model, pool, on_audio), strict=True):
            if frames is None:
                tail = None
                yield Chunk(window.utterance, None, True, window.error)
                continue
            if tail is not None:
                seam = _seam(tail, frames, model.blank)
                frames[:seam] = tail[:seam]
            tail = None if window.final else frames[length - overlap :]
            yield Chunk(
                window.utterance, frames if window.final else frames[: length - overlap], window.final
            )


def _windows(
    model: CTCModel, utterances: Iterable[Utterance], length: int, overlap: int
) -> Iterator[_Window]:
    for utterance in utterances:
        try:
            if utterance.audio is None:
                raise InputError(f"the utterance {utterance.id!r} has no audio")
            blocks = read_blocks(utterance.audio, model.rate, utterance.start, utterance.end)
            for samples, final in windows(blocks, length * model.hop, overlap * model.hop):
                yield _Window(utterance, samples, final)
        except InputError as error:
            yield _Window(utterance, np.zeros(0, np.float32), True, str(error))


def _pools(items: Iterable[_Window], size: int) -> Iterator[list[_Window]]:
    pool, held = [], 0
    for window in items:
        pool.append(window)
        held += len(window.samples)
        if held >= size:
            yield pool
            pool, held = [], 0
    if pool:
        yield pool


def _run(model: CTCModel, pool: list[_Window], on_audio: Callable[[float], None]) -> list[Emissions | None]:
    results: list[Emissions | None] = [None] * len(pool)
    budget = _BATCH_SECONDS.get(model.device.type, _BATCH_SECONDS["cpu"]) * model.rate
    readable = [i for i, window in enumerate(pool) if not window.error]
    for batch in _batches({i: len(pool[i].samples) for i in readable}, budget, model.can_pad):
        for i, frames in zip(batch, model.log_probs([pool[i].samples for i in batch]), strict=True):
            samples = pool[i].samples
            if _is_speechless(model, samples, frames):
                frames[:] = -np.inf
                frames[:, model.blank] = 0
            results[i] = frames
            on_audio(len(samples) / model.rate - (0 if pool[i].final else OVERLAP_SECONDS))
    return results


def _is_speechless(model: CTCModel, samples: Samples, frames: Emissions) -> bool:
    """Models scale their input up, and then hear stray letters in silence, hiss and hum.

    Speech buried in noise has a steady level too, but there the model hears much more.
    """
    if np.ptp(samples) < 2 * _SILENCE:
        return True
    size = model.rate // 10
    levels = samples[: len(samples) // size * size].reshape(-1, size).var(axis=1)
    steady = len(levels) >= 5 and levels.max() < _STEADY * np.percentile(levels, 10)
    return bool(steady and np.count_nonzero(frames.argmax(1) != model.blank) <= max(2, len(levels) // 10))


def _batches(lengths: dict[int, int], budget: int, can_pad: bool) -> Iterator[list[int]]:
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


def _seam(before: Emissions, after: Emissions, blank: int) -> int:
    """Find where to switch windows: near the middle of the overlap, where both are surest of a pause.

    Two windows can place a token a frame apart, so a seam beside one could drop or double it.
    """
    pause = np.exp(before[:, blank]) + np.exp(after[: len(before), blank])
    around = np.convolve(pause, [1, 2, 3, 3, 2, 1], "same")
    margin = len(before) // 4
    return margin + int(around[margin : len(before) - margin].argmax())
