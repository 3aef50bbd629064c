"""Scoring one system: pooled error rates, with an interval."""

import dataclasses
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError, counted, some
from afterword.metrics.alignment import edits
from afterword.metrics.counts import count
from afterword.metrics.keywords import KeywordCounts, Keywords, count_keywords
from afterword.records import Utterance
from afterword.stats.interval import Interval, choose_clusters, ratio_interval
from afterword.text.normalizers import Tokenizer, as_texts

Texts: TypeAlias = str | Iterable[str]


@dataclass(frozen=True)
class ScoringOptions:
    normalizer: str = "basic"
    unit: str = "mixed"
    keywords: Sequence[str] = ()  # for every utterance, beside its own
    speaker_pattern: str | None = None  # finds the speaker in an id: the first group, or the whole match


@dataclass(frozen=True)
class KeywordScore:
    """A rate is None when there is nothing to divide by."""

    b_wer: float | None
    u_wer: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    errors: int
    reference_words: int


@dataclass(frozen=True)
class Score:
    name: str | None
    wer: float
    errors: int
    substitutions: int
    deletions: int
    insertions: int
    correct: int
    reference_words: int
    utterances: int
    ser: float
    normalizer: str
    unit: str
    interval: Interval
    keywords: KeywordScore | None
    notes: tuple[str, ...]
    errors_by_utterance: NDArray[np.int64] = field(repr=False, compare=False, metadata={"json": False})
    words: list[list[str]] = field(repr=False, compare=False, metadata={"json": False})  # as they were scored


def to_json(value: Any) -> Any:
    """Turn a result into plain data. What JSON cannot hold, such as an unbounded interval, becomes None."""
    if dataclasses.is_dataclass(value):
        names = [each.name for each in dataclasses.fields(value) if each.metadata.get("json", True)]
        return {name: to_json(getattr(value, name)) for name in names}
    if hasattr(value, "_asdict"):
        return {name: to_json(item) for name, item in value._asdict().items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Scorer:
    """References, prepared once for any number of systems."""

    def __init__(
        self,
        texts: Sequence[str],
        options: ScoringOptions,
        speakers: Sequence[object] | None = None,
        recordings: Sequence[object] | None = None,
        keywords: Sequence[Sequence[str] | None] | None = None,
        path: Path | None = None,  # for messages
    ) -> None:
        for name, column in (("speakers", speakers), ("recordings", recordings), ("keyword lists", keywords)):
            if column is not None and len(column) != len(texts):
                raise InputError(f"got {len(column)} {name} for {counted(len(texts), 'reference')}")
        self.tokenizer = Tokenizer(options.normalizer, options.unit)
        self.words = self.tokenizer(texts)
        self.lengths = np.array([len(words) for words in self.words], np.int64)
        if not self.lengths.sum():
            raise InputError("the references hold no words, so there is no error rate", path)
        unknown = [None] * len(texts)
        self.clusters = choose_clusters(speakers or unknown, recordings or unknown)
        self._keywords: list[tuple[Keywords, Keywords]] | None = None
        if options.keywords or any(keywords or ()):
            shared = Keywords(self.tokenizer(options.keywords))
            self._keywords = [(shared, Keywords(self.tokenizer(own or ()))) for own in keywords or unknown]

    @classmethod
    def of(cls, references: Sequence[Utterance], options: ScoringOptions, path: Path) -> "Scorer":
        return cls(
            [reference.text or "" for reference in references],
            options,
            speakers_of(references, options.speaker_pattern),
            [reference.audio for reference in references],
            [reference.keywords for reference in references],
            path,
        )

    def score(self, texts: Sequence[str], name: str | None = None, notes: Sequence[str] = ()) -> Score:
        if len(texts) != len(self.words):
            raise InputError(f"got {len(texts):,} hypotheses for {counted(len(self.words), 'reference')}")
        counts, on_keywords, hypotheses = [], [], self.tokenizer(texts)
        for i, (reference, hypothesis) in enumerate(zip(self.words, hypotheses, strict=True)):
            changes = edits(reference, hypothesis)
            counts.append(count(changes))
            if self._keywords:
                on_keywords.append(count_keywords(self._keywords[i], reference, hypothesis, changes))
        table = np.array(counts, np.int64)
        by_utterance = table.sum(1)
        (substitutions, deletions, insertions), errors = table.sum(0).tolist(), int(by_utterance.sum())
        words = int(self.lengths.sum())
        interval, _ = ratio_interval(by_utterance, self.lengths, self.clusters)
        return Score(
            name=name,
            wer=errors / words,
            errors=errors,
            substitutions=substitutions,
            deletions=deletions,
            insertions=insertions,
            correct=words - substitutions - deletions,
            reference_words=words,
            utterances=len(texts),
            ser=float((by_utterance > 0).mean()),
            normalizer=self.tokenizer.normalizer,
            unit=self.tokenizer.unit,
            interval=dataclasses.replace(interval, low=max(0.0, interval.low)),
            keywords=_keyword_score(on_keywords, errors, words) if on_keywords else None,
            notes=(*notes, *filter(None, [self.clusters.caveat])),
            errors_by_utterance=by_utterance,
            words=hypotheses,
        )


def score(
    references: Texts,
    hypotheses: Texts,
    *,
    normalizer: str = "basic",
    unit: str = "mixed",
    speakers: Iterable[object] | None = None,
    keywords: Iterable[str] | Iterable[Iterable[str]] | None = None,
) -> Score:
    """Score hypotheses against references. `keywords` is one list for all, or one list each."""
    return scorer_for(references, normalizer, unit, speakers, keywords).score(as_texts(hypotheses))


def scorer_for(
    references: Texts,
    normalizer: str,
    unit: str,
    speakers: Iterable[object] | None,
    keywords: Iterable[str] | Iterable[Iterable[str]] | None,
) -> Scorer:
    if isinstance(speakers, Mapping):
        raise InputError("expected a list of speakers in the references' order, not a mapping")
    listed: list[Any] = (
        [keywords] if isinstance(keywords, str) else [] if keywords is None else list(keywords)
    )
    shared = all(isinstance(entry, str) for entry in listed)
    return Scorer(
        as_texts(references),
        ScoringOptions(normalizer, unit, listed if shared else ()),
        None
        if speakers is None
        else [speaker if speaker == speaker else None for speaker in speakers],  # NaN
        keywords=None if shared else [as_texts(list(entry or ())) for entry in listed],
    )


def speakers_of(utterances: Sequence[Utterance], pattern: str | None) -> list[str | None]:
    if pattern is None:
        return [utterance.speaker for utterance in utterances]
    try:
        matches = [re.search(pattern, utterance.id) for utterance in utterances]
    except re.error as error:
        raise InputError(f"the speaker pattern {pattern!r} is not a regular expression: {error}") from None
    if unmatched := [utterance.id for utterance, match in zip(utterances, matches, strict=True) if not match]:
        raise InputError(f"the speaker pattern {pattern!r} does not match the ids {some(unmatched)}")
    return [match[1 if match.re.groups else 0] for match in matches if match]


def _keyword_score(counts: list[KeywordCounts], errors: int, words: int) -> KeywordScore:
    def rate(top: int, bottom: int) -> float | None:
        return top / bottom if bottom else None

    total = KeywordCounts(*map(sum, zip(*counts, strict=True)))
    return KeywordScore(
        b_wer=rate(total.errors, total.words),
        u_wer=rate(errors - total.errors, words - total.words),
        precision=rate(total.found, total.in_hypothesis),
        recall=rate(total.found, total.in_reference),
        f1=rate(2 * total.found, total.in_hypothesis + total.in_reference),
        errors=total.errors,
        reference_words=total.words,
    )
