"""cpWER, tcpWER and ORC-WER: from a recording's entries to aligned streams."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError
from afterword.formats.scored.entries import Entry
from afterword.formats.scored.joining import Group
from afterword.metrics.corpus import Alignments
from afterword.metrics.meetings import Segment, assign_segments, match_speakers
from afterword.metrics.origins import Origins
from afterword.records import Span
from afterword.text.markup import MARKS, first_choices
from afterword.text.normalizers import Tokenizer

DEFAULT_COLLAR = 5.0
MAX_SPEAKERS = 2_000  # in one recording


class Aligned(NamedTuple):
    alignments: Alignments
    ids: Sequence[str] | None
    # Per alignment, the piece of each reference word, or one piece if it has no words.
    # None if each utterance is a piece.
    pieces: list[NDArray[np.intp]] | None


def segments_of(
    groups: Sequence[Group], tokenizer: Tokenizer, collar: float | None, hypothesis: bool, path: Path | None
) -> list[list[Segment]]:
    """Normalize each recording's entries. With a collar, words get times."""
    if hypothesis:
        groups = [_gather_words(group) for group in groups]
    for group in groups:
        check_speakers(map(_stream_of, group), path)
    entries = [entry for group in groups for entry in group]
    words = tokenizer([entry.text for entry in entries])
    words = [each if set(MARKS).isdisjoint(each) else first_choices(each) for each in words]
    times: Sequence[NDArray[np.float64] | None] = [None] * len(entries)
    if collar is not None and entries:
        spans = [
            entry.words if _all_timed(entry.words) else [Span(entry.text, entry.start, entry.end)]
            for entry in entries
        ]
        if not all(_all_timed(each) for each, said in zip(spans, words, strict=True) if said):
            raise InputError("lacks times, which tcpwer needs. Use cpwer", path)
        origins, firsts = Origins(spans, tokenizer), itertools.accumulate(map(len, spans), initial=0)
        sources = np.concatenate([next(firsts) + origins.of(i, said) for i, said in enumerate(words)])
        flat = itertools.chain.from_iterable
        shares = _word_times(list(flat(spans)), sources, list(flat(words)))
        if hypothesis:
            shares = shares.mean(1, keepdims=True) + np.array([-collar, collar])
        edges = itertools.accumulate(map(len, words), initial=0)
        times = [shares[first:last] for first, last in itertools.pairwise(edges)]
    segments = map(Segment, map(_stream_of, entries), words, times)
    return [list(itertools.islice(segments, len(group))) for group in groups]


def align_streams(
    metric: str, recordings: Sequence[str], references: list[list[Segment]], hypotheses: list[list[Segment]]
) -> Aligned:
    alignments, names, pieces, first = [], [], [], 0
    for recording, ours, theirs in zip(recordings, references, hypotheses, strict=True):
        streams = (
            assign_segments(ours, theirs)
            if metric == "orcwer"
            else match_speakers(ours, theirs, metric == "tcpwer")
        )
        for speaker, rows, alignment in streams:
            alignments.append(alignment)
            who = ", ".join(dict.fromkeys(ours[i].speaker for i in rows))
            names.append(f"{recording}: {who or 'nobody'} as {speaker or 'nobody'}")
            owners = np.repeat(np.array(rows, np.intp), [len(ours[i].words) for i in rows])
            pieces.append(first + (owners if len(owners) else np.array(rows[:1] or [0])))
        first += max(len(ours), 1)
    return Aligned(Alignments.of(alignments), names, pieces)


def check_speakers(speakers: Iterable[object], path: Path | None) -> None:
    """Every speaker is tried against each of the other side's."""
    if len(set(speakers)) > MAX_SPEAKERS:
        raise InputError(f"has over {MAX_SPEAKERS:,} speakers in one recording, which is the limit", path)


def _stream_of(entry: Entry) -> str:
    return entry.speaker or " ".join(filter(None, (entry.columns.get("file"), entry.channel))) or "unnamed"


def _gather_words(group: Group) -> Group:
    """A CTM has an entry a word, and words must be normalized together: "two thousand twenty"."""
    if any(entry.speaker or not entry.channel for entry in group):
        return group
    streams: dict[str, list[Entry]] = {}
    for entry in group:
        streams.setdefault(_stream_of(entry), []).append(entry)
    return [
        each[0]._replace(
            text=" ".join([e.text for e in each]), words=[word for e in each for word in e.words]
        )
        for each in streams.values()
    ]


def _all_timed(spans: Sequence[Span]) -> bool:
    return bool(spans) and all(span.start is not None and span.end is not None for span in spans)


def _word_times(
    spans: Sequence[Span], sources: NDArray[np.intp], words: Sequence[str]
) -> NDArray[np.float64]:
    """Share each span's time among its words, by their number of characters."""
    sizes = np.array(list(map(len, words)), np.float64)
    totals = np.bincount(sources, sizes, len(spans))
    passed = np.cumsum(sizes) - (np.cumsum(totals) - totals)[sources]
    starts, ends = np.array([span[1:3] for span in spans], np.float64)[sources].T
    per_character = (ends - starts) / totals[sources]
    return np.stack([starts + per_character * (passed - sizes), starts + per_character * passed], 1)
