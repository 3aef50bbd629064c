"""Going through recordings a stretch of speech at a time, as the voice tools do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from afterword.audio import Samples
from afterword.audio.pauses import FRAME_SECONDS, Stretch, is_doubtful, spoken_frames, stretches
from afterword.errors import needs_extra
from afterword.progress import Progress
from afterword.records import Utterance, Utterances

Found = TypeVar("Found")


def collected(results: Iterable[Found], on_result: Callable[[Found], None]) -> list[Found]:
    kept = []
    for result in results:
        on_result(result)
        kept.append(result)
    return kept


def speech_of(
    utterances: Utterances,
    rate: int,
    measure: Callable[[Sequence[Stretch]], Sequence[Found]],
    task: str,
    progress: Progress | None,
    most_seconds: float = float("inf"),
) -> Iterator[tuple[Utterance, list[Found], str | None]]:
    """Yield each utterance with what `measure` made of its stretches of speech, and any error in reading it.

    A recording is left once it has given `most_seconds` of speech.
    """
    with needs_extra("models"):
        from afterword.models.batching import pools
        from afterword.models.vad import speech_probabilities

    def cut(blocks: Iterable[Samples]) -> Iterator[Stretch]:
        seconds = 0.0
        for stretch in stretches(blocks, rate, speech_probabilities):
            spoken = not is_doubtful(stretch.speech)
            seconds += spoken and len(spoken_frames(stretch.speech)) * FRAME_SECONDS
            yield stretch._replace(
                samples=stretch.samples if spoken else stretch.samples[:0],
                final=stretch.final or seconds >= most_seconds,
            )
            if seconds >= most_seconds:
                return

    progress, found = progress or Progress(), []
    by_seconds = begin_hearing(progress, task, utterances, most_seconds == float("inf"))
    for pool in pools(utterances, rate, cut, threads=None):
        spoken = [piece.audio for piece in pool if len(piece.audio.samples)]
        results = iter(measure(spoken) if spoken else ())
        for utterance, stretch, error in pool:
            found += [next(results)] if len(stretch.samples) else []
            progress.advance(stretch.covers / rate if by_seconds else stretch.final)
            if stretch.final:
                yield utterance, [] if error else found, error
                found = []


def begin_hearing(progress: Progress, task: str, utterances: Utterances, whole: bool = True) -> bool:
    """Return whether progress is in seconds. Finding the lengths of many files would take too long."""
    from afterword.audio.reading import duration

    if by_seconds := whole and len(utterances) <= 50:
        progress.begin(task, sum(duration(u.audio, u.start, u.end) for u in utterances if u.audio))
    else:
        progress.begin_counting(task, len(utterances), "recording")
    return by_seconds


def without_pauses(stretch: Stretch, rate: int, margin: int) -> Samples:
    """Keep the speech, and so many of the detector's frames on each side."""
    spoken = np.zeros(len(stretch.speech))
    spoken[spoken_frames(stretch.speech)] = 1
    kept = np.convolve(spoken, np.ones(2 * margin + 1))[margin : margin + len(spoken)] > 0
    samples: Samples = stretch.samples[
        np.resize(kept.repeat(round(FRAME_SECONDS * rate)), len(stretch.samples))
    ]
    return samples if len(samples) else stretch.samples


def window_starts(length: int, window: int, hop: int) -> list[int]:
    """Space windows evenly, about `hop` apart, from one end to the other."""
    room = max(0, length - window)
    starts: list[int] = np.linspace(0, room, round(room / hop) + 1).astype(int).tolist()
    return starts
