"""From texts to alignments, and from alignments to counts per piece."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError, counted
from afterword.formats.scored.joining import Group
from afterword.formats.scored.nist import marked
from afterword.metrics.alignment import INSERT, KINDS
from afterword.metrics.corpus import align, in_blocks
from afterword.metrics.meetings import Segment
from afterword.metrics.origins import Origins
from afterword.records import Span
from afterword.scoring.options import MEETING_METRICS, ScoringOptions
from afterword.scoring.references import References
from afterword.scoring.results import Oracle, rate
from afterword.scoring.streams import DEFAULT_COLLAR, Aligned, align_streams, segments_of
from afterword.text import markup
from afterword.text.normalizers import Tokenizer


class System(NamedTuple):
    """One system's output, in the references' order."""

    texts: Sequence[str]
    name: str | None = None
    groups: Sequence[Group] | None = None
    notes: Sequence[str] = ()
    nist: bool = False
    path: Path | None = None


class Aligner:
    def __init__(self, references: References, options: ScoringOptions, tokenizer: Tokenizer) -> None:
        self._references, self._options, self._tokenizer = references, options, tokenizer
        self.by_stream = options.metric in MEETING_METRICS
        self._collar = None
        if options.metric == "tcpwer":
            self._collar = DEFAULT_COLLAR if options.collar is None else options.collar
        self.texts = references.texts  # with their marks
        if options.alternatives:
            self.texts = [marked(text, references.path, None) for text in self.texts]
        if (references.nist or options.alternatives) and options.brackets_are_optional:
            self.texts = list(map(markup.mark_optional, self.texts))
        self._blocks = list(in_blocks(self.texts, tokenizer))

    @property
    def has_words(self) -> bool:
        return any(block and not block.isspace() for block in self._blocks)

    @functools.cached_property
    def origins(self) -> Origins:
        return origins_of(self._references.groups or (), self._tokenizer)

    @functools.cached_property
    def _segments(self) -> list[list[Segment]]:
        references = self._references
        return segments_of(references.groups or (), self._tokenizer, self._collar, False, references.path)

    def align(self, system: System) -> Aligned:
        references, theirs = self._references, self._tokenizer.for_hypotheses
        if len(system.texts) != len(self.texts):
            raise InputError(
                f"got {len(system.texts):,} hypotheses for {counted(len(self.texts), 'reference')}"
            )
        if self.by_stream:
            assert references.ids and system.groups and self._options.metric
            return align_streams(
                self._options.metric,
                references.ids,
                self._segments,
                segments_of(system.groups, theirs, self._collar, True, system.path),
            )
        texts = system.texts
        if system.nist and self._options.brackets_are_optional:
            texts = list(map(markup.mark_optional, texts))
        alignments = align(self._blocks, in_blocks(texts, theirs), len(texts), self._options.rules)
        if references.piece_counts is None or references.groups is None:
            return Aligned(alignments, references.ids, None)
        pieces, firsts = [], itertools.accumulate(references.piece_counts, initial=0)
        for u, (group, count, first) in enumerate(
            zip(references.groups, references.piece_counts, firsts, strict=False)
        ):
            owners = np.zeros(max(alignments.lengths[u], 1), np.intp)
            if count > 1 and alignments.lengths[u]:
                by_span = np.repeat(np.arange(count), [len(entry.words) or 1 for entry in group])
                owners = by_span[self.origins.of(u, alignments.references[u].split())]
            pieces.append(first + owners)
        return Aligned(alignments, references.ids, pieces)

    def oracle(self, system: System) -> Oracle | None:
        """Score the best of each n-best list, if the system has such lists."""
        if self.by_stream or not any(
            len(group) == 1 and len(group[0].nbest) > 1 for group in system.groups or ()
        ):
            return None
        lists = [
            list(dict.fromkeys([text, *(group[0].nbest if len(group) == 1 else ())]))
            for text, group in zip(system.texts, system.groups or (), strict=True)
        ]
        sizes = list(map(len, lists))
        owners = np.repeat(np.arange(len(lists)), sizes)
        ours = in_blocks([self.texts[u] for u in owners.tolist()], self._tokenizer)
        theirs = in_blocks([text for each in lists for text in each], self._tokenizer.for_hypotheses)
        alignments = align(ours, theirs, len(owners), self._options.rules)
        best = np.lexsort((alignments.counts.sum(1), owners))[np.cumsum(sizes) - sizes]
        errors, words = int(alignments.counts[best].sum()), int(alignments.lengths[best].sum())
        return Oracle(rate(errors, words), errors, words, max(sizes))


def origins_of(groups: Sequence[Group], tokenizer: Tokenizer) -> Origins:
    return Origins(
        [[span for entry in group for span in entry.words or [Span(entry.text)]] for group in groups],
        tokenizer,
    )


def count_by_piece(aligned: Aligned, pieces: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return each piece's words, and its edits by kind. An insertion belongs to the word before it."""
    alignments = aligned.alignments
    if aligned.pieces is None:
        return alignments.lengths, alignments.counts
    sizes = np.array(list(map(len, aligned.pieces)))
    owners, firsts = np.concatenate(aligned.pieces), np.cumsum(sizes) - sizes
    utterances, kinds, places = alignments.edits.T[:3]
    erring = owners[firsts[utterances] + np.maximum(places - (kinds == INSERT), 0)]
    counts = np.bincount(erring * len(KINDS) + kinds, minlength=pieces * len(KINDS)).reshape(pieces, -1)
    return np.bincount(owners[np.repeat(alignments.lengths > 0, sizes)], minlength=pieces), counts
