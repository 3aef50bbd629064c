"""Scoring one system's words: pooled rates with intervals, overall and by group."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError
from afterword.formats.files import PathLike
from afterword.formats.scored.joining import Group
from afterword.formats.scored.naming import one_spelling
from afterword.grouping import rows_by
from afterword.metrics.alignment import DELETE
from afterword.metrics.confidence import Confidence, are_probabilities, measure_confidence
from afterword.metrics.corpus import Alignments
from afterword.metrics.origins import Origins
from afterword.metrics.word_facts import Judged, Timing, judge_words, measure_timing
from afterword.records import Utterance
from afterword.scoring.aligner import Aligner, System, count_by_piece, origins_of
from afterword.scoring.listed import Lists, keyword_score
from afterword.scoring.options import ScoringOptions
from afterword.scoring.references import NO_VALUE, References, label
from afterword.scoring.results import Gap, Recall, Rung, Score, rate
from afterword.stats.interval import FEWEST_CLUSTERS, Clusters, choose_clusters, gap_interval, rate_interval
from afterword.stats.paired import Tally
from afterword.text import markup
from afterword.text.normalizers import built_in, is_english

MAX_GROUPS = 10_000

# Groups are small, and their speakers differ: Student's t on three of them says more than utterances do.
_FEWEST_IN_A_GROUP = 3


class _Counts(NamedTuple):
    """One row for each piece."""

    words: NDArray[np.int64]
    edits: NDArray[np.int64]
    keywords: NDArray[np.int64] | None


class Basis:
    """What a score was computed from, for a report. A copy of the score does not take it along."""

    def __init__(self, references: References, system: System, options: ScoringOptions) -> None:
        self.references, self.system, self.options = references, system, options

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        return type(None), ()


class Scorer:
    """References, prepared once for any number of systems."""

    def __init__(self, references: References, options: ScoringOptions) -> None:
        self._references, self.options = references, options
        self.tokenizer = options.tokenizer(references.languages)
        self._aligner = Aligner(references, options, self.tokenizer)
        self.texts = self._aligner.texts
        if not self._aligner.has_words:
            raise InputError("the references hold no words, so there is no error rate", references.path)
        self._lists = Lists(references, options, self.tokenizer, shared_only=self._aligner.by_stream)
        self._clusters = choose_clusters(references.speakers, references.recordings, references.pieces)
        self._utterances = None  # of each piece, where they are not the same thing
        if references.piece_counts and not self._aligner.by_stream:
            self._utterances = np.repeat(np.arange(len(references.texts)), references.piece_counts)
        self._groups = {name: self._split(name, values) for name, values in references.columns.items()}

    @classmethod
    def of_utterances(cls, utterances: Sequence[Utterance], options: ScoringOptions, path: PathLike) -> Self:
        return cls(References.of_utterances(utterances, options, Path(path)), options)

    def score(self, system: System) -> Score:
        aligned = self._aligner.align(system)
        alignments = aligned.alignments
        counts = _Counts(
            *count_by_piece(aligned, self._references.pieces), self._lists.keyword_counts(alignments)
        )
        whole = self._summary(system.name, counts, self._clusters, self._utterances)
        if aligned.pieces is not None:  # keywords are counted by utterance, and cannot be shared out
            counts = counts._replace(keywords=None)
        groups = {name: self._score_groups(each, counts) for name, each in self._groups.items()}
        gaps = {name: self._gap(self._groups[name], each, whole.tally) for name, each in groups.items()}
        entities, timing, confidence = self._word_facts(alignments, system)
        return replace(
            whole,
            entities=entities,
            timing=timing,
            confidence=confidence,
            notes=(*system.notes, *self._notes(), *whole.notes),
            oracle=self._aligner.oracle(system),
            ladder=self.ladder(system),
            groups=groups,
            gaps={name: gap for name, gap in gaps.items() if gap},
            aligned=alignments,
            ids=aligned.ids,
            basis=Basis(self._references, system, self.options),
        )

    def ladder(self, system: System) -> tuple[Rung, ...]:
        return tuple(Rung(name, *_totals(aligner, system)) for name, aligner in self._ladder)

    def judge(self, system: System) -> tuple[Judged, NDArray[np.intp], str]:
        """Mark the system's words. Also return each one's speaker, or what stands in, and which that is."""
        references, aligned = self._references, self._aligner.align(system)
        origins = origins_of(system.groups or (), self.tokenizer.for_hypotheses)
        judged = judge_words(aligned.alignments, origins)
        pieces = judged.utterances
        if aligned.pieces is not None:
            firsts = np.cumsum([0, *map(len, aligned.pieces)])
            pieces = np.concatenate(aligned.pieces)[firsts[judged.utterances] + judged.places]
        clusters = choose_clusters(references.speakers, references.recordings, references.pieces, 2)
        return judged, clusters.of[pieces], clusters.kind

    def _summary(
        self, name: str | None, counts: _Counts, clusters: Clusters, utterances: NDArray[np.intp] | None
    ) -> Score:
        substitutions, deletions, insertions = (int(each.sum()) for each in counts.edits.T)
        by_piece = counts.edits[:, 0] + counts.edits[:, 1] + counts.edits[:, 2]
        errors, words = substitutions + deletions + insertions, int(counts.words.sum())
        correct = words - substitutions - deletions
        by_utterance = (
            by_piece if utterances is None else np.bincount(utterances, by_piece)[np.unique(utterances)]
        )
        estimate = rate_interval(by_piece, counts.words, clusters)
        return Score(
            name=name,
            wer=rate(errors, words),
            errors=errors,
            substitutions=substitutions,
            deletions=deletions,
            insertions=insertions,
            correct=correct,
            reference_words=words,
            utterances=len(by_utterance),
            ser=rate(int(np.count_nonzero(by_utterance)), len(by_utterance)),
            mer=rate(errors, errors + correct),
            wil=1 - rate(correct**2, words * (correct + substitutions + insertions)) if correct else 1.0,
            metric=self.options.metric or "wer",
            normalizer=self.tokenizer.normalizer.name,
            unit=self.tokenizer.unit,
            costs=self.options.costs,
            interval=estimate.interval,
            standard_error=estimate.standard_error,
            keywords=None if counts.keywords is None else keyword_score(counts.keywords, errors, words),
            notes=tuple(filter(None, [clusters.caveat])),
            tally=Tally(by_piece, counts.words, clusters),
        )

    def _split(self, name: str, values: Sequence[object]) -> dict[str, tuple[NDArray[np.intp], Clusters]]:
        references = self._references
        rows = rows_by(one_spelling(list(map(label, values))))
        if len(rows) > MAX_GROUPS:
            raise InputError(
                f"{name!r} has {len(rows):,} values; the limit for grouping is {MAX_GROUPS:,}",
                references.path,
            )
        fewest = _FEWEST_IN_A_GROUP if self._clusters.kind == "speakers" else FEWEST_CLUSTERS
        groups = {}
        for value, chosen in sorted(rows.items(), key=lambda item: _in_reading_order(item[0])):
            speakers, recordings = (
                each and [each[i] for i in chosen] for each in (references.speakers, references.recordings)
            )
            groups[value] = np.array(chosen), choose_clusters(speakers, recordings, len(chosen), fewest)
        return groups

    def _score_groups(
        self, groups: Mapping[str, tuple[NDArray[np.intp], Clusters]], counts: _Counts
    ) -> dict[str, Score]:
        return {
            value: self._summary(
                value,
                _Counts(
                    counts.words[rows],
                    counts.edits[rows],
                    None if counts.keywords is None else counts.keywords[rows],
                ),
                clusters,
                None if self._utterances is None else self._utterances[rows],
            )
            for value, (rows, clusters) in groups.items()
        }

    def _gap(
        self,
        groups: Mapping[str, tuple[NDArray[np.intp], Clusters]],
        scores: Mapping[str, Score],
        whole: Tally,
    ) -> Gap | None:
        rated = [value for value, score in scores.items() if score.reference_words and value != NO_VALUE]
        if len(rated) < 2:
            return None
        best, *_, worst = sorted(rated, key=lambda value: scores[value].wer)
        clusters = self._clusters
        if {groups[best][1].kind, groups[worst][1].kind} != {clusters.kind}:  # a group has too few of those
            clusters = choose_clusters(None, None, len(whole.errors))
        rows, pairs = (groups[best][0], groups[worst][0]), math.comb(len(rated), 2)
        interval, p_value, _error = gap_interval(whole.errors, whole.sizes, clusters, rows, pairs)
        return Gap(best, worst, scores[worst].wer - scores[best].wer, interval, p_value)

    @functools.cached_property
    def _ladder(self) -> list[tuple[str, Aligner]]:
        if not self.options.ladder:
            return []
        # The first step of most normalizers is all that `none` does.
        raw = built_in("none")
        rungs = [raw, *(rung for rung in self.tokenizer.normalizer.rungs() if rung.steps != raw.steps)]
        return [
            (rung.name, Aligner(self._references, self.options, replace(self.tokenizer, normalizer=rung)))
            for rung in rungs
        ]

    def _word_facts(
        self, alignments: Alignments, system: System
    ) -> tuple[Mapping[str, Recall], Timing | None, Confidence | None]:
        """Measure what needs the files' own words: their entity tags, times and confidences."""
        ours, theirs = (None, None) if self._aligner.by_stream else (self._references.groups, system.groups)
        entities = self._lists.recall_by_type(
            alignments, self._aligner.origins if _any_word(ours, "entities") else None
        )
        timed = _any_word(ours, "end") and _any_word(theirs, "end")
        confident = _any_word(theirs, "confidence")
        if not (timed or confident):
            return entities, None, None
        origins = origins_of(theirs or (), self.tokenizer.for_hypotheses)
        timing = measure_timing(alignments, self._aligner.origins, origins) if timed else None
        return entities, timing, _confidence(alignments, origins, system) if confident else None

    def _notes(self) -> list[str]:
        references, options, notes = self._references, self.options, []
        english = {is_english(language) for language in references.languages if language}
        if len(english) > 1 and not (options.language or options.normalizer):
            notes.append("The references are not all English, so English rules were applied to none.")
        unasked = references.nist and options.optional_words is None and not options.brackets_are_optional
        if unasked and any(markup.mark_optional(text) != text for text in references.texts):
            notes.append(
                "As in sclite, words in brackets are ordinary words. For its -D, give --optional-words."
            )
        if self._aligner.by_stream and references.keywords:
            notes.append(
                f"{options.metric} scores keywords from --keywords only, not those of single segments."
            )
        if self._aligner.by_stream and any(map(markup.has_marks, references.texts)):
            notes.append(f"{options.metric} takes the first of each set of alternatives.")
        return notes


def _totals(aligner: Aligner, system: System) -> tuple[float, int, int]:
    alignments = aligner.align(system).alignments
    errors, words = int(alignments.counts.sum()), int(alignments.lengths.sum())
    return rate(errors, words), errors, words


def _confidence(alignments: Alignments, origins: Origins, system: System) -> Confidence | None:
    """Measure the confidences, if every word has one that is a probability."""
    judged = judge_words(alignments, origins)
    given = np.array([span.confidence for span in judged.spans], np.float64)
    if not are_probabilities(given):
        return None
    marks = {each.calibrated for group in system.groups or () for each in group if each.words}
    calibrated = False if False in marks else None if None in marks else True
    return measure_confidence(given, judged.correct, int(alignments.counts[:, DELETE].sum()), calibrated)


def _any_word(groups: Sequence[Group] | None, fact: str) -> bool:
    return any(getattr(word, fact) for group in groups or () for entry in group for word in entry.words)


def _in_reading_order(value: str) -> tuple[bool, float, str]:
    return value == NO_VALUE, float(value) if value.replace(".", "", 1).isdecimal() else math.inf, value
