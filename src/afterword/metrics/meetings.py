"""Word errors when several people talk: which of a system's streams goes with which reference speech."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.grouping import rows_by
from afterword.metrics.alignment import Alignment, Rules, Words, distance, unit_alignment


class Segment(NamedTuple):
    speaker: str
    words: Words
    times: NDArray[np.float64] | None = None  # [words, 2]


class Stream(NamedTuple):
    speaker: str  # the system's name for it; empty if it has no stream for these segments
    segments: list[int]  # of the reference, in order
    alignment: Alignment


def match_speakers(reference: Sequence[Segment], hypothesis: Sequence[Segment], timed: bool) -> list[Stream]:
    """cpWER and tcpWER: pair whole speakers, one to one, so that the errors are fewest."""
    from scipy.optimize import linear_sum_assignment

    rows = _rows_by_speaker(reference)
    ours, theirs = [_joined(reference, each) for each in rows], _streams(hypothesis)
    timed_alignments = [[_align_in_time(a, b) for b in theirs] for a in ours] if timed else []
    saved = np.zeros((len(ours), len(theirs)))  # errors, against leaving both unpaired
    for (i, a), (j, b) in itertools.product(enumerate(ours), enumerate(theirs)):
        errors = len(timed_alignments[i][j].edits) if timed else distance(a.words, b.words)
        saved[i, j] = len(a.words) + len(b.words) - errors
    partners = dict(
        zip(*(side.tolist() for side in linear_sum_assignment(saved, maximize=True)), strict=True)
    )
    streams = [
        Stream(
            theirs[j].speaker,
            rows[i],
            timed_alignments[i][j] if timed else unit_alignment(ours[i].words, theirs[j].words),
        )
        for i, j in partners.items()
    ]
    streams += [
        Stream("", rows[i], unit_alignment(a.words, [])) for i, a in enumerate(ours) if i not in partners
    ]
    unpaired = (b for j, b in enumerate(theirs) if j not in partners.values())
    return streams + [Stream(b.speaker, [], unit_alignment([], b.words)) for b in unpaired]


def assign_segments(reference: Sequence[Segment], hypothesis: Sequence[Segment]) -> list[Stream]:
    """ORC-WER: put each reference segment, whoever spoke it, on the stream where the errors are fewest."""
    theirs = [stream for stream in _streams(hypothesis) if stream.words] or [Segment("", [])]
    chosen = [0] * len(reference)
    if len(theirs) > 1:
        from afterword.metrics.combination import best_streams

        chosen = best_streams([each.words for each in reference], [each.words for each in theirs])
    rows = [[i for i, choice in enumerate(chosen) if choice == j] for j in range(len(theirs))]
    return [
        Stream(
            stream.speaker,
            each,
            unit_alignment([word for i in each for word in reference[i].words], stream.words),
        )
        for stream, each in zip(theirs, rows, strict=True)
    ]


def _rows_by_speaker(segments: Sequence[Segment]) -> list[list[int]]:
    return list(rows_by(segment.speaker for segment in segments).values())


def _streams(segments: Sequence[Segment]) -> list[Segment]:
    return [_joined(segments, rows) for rows in _rows_by_speaker(segments)]


def _joined(segments: Sequence[Segment], rows: list[int]) -> Segment:
    times = [each for i in rows if (each := segments[i].times) is not None]
    words = [word for i in rows for word in segments[i].words]
    return Segment(segments[rows[0]].speaker, words, np.concatenate(times) if times else None)


def _align_in_time(ours: Segment, theirs: Segment) -> Alignment:
    from afterword.metrics.graph_alignment import align_graphs

    assert ours.times is not None and theirs.times is not None
    return align_graphs(ours.words, theirs.words, Rules(), (ours.times, theirs.times))
