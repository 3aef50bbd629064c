"""What an n-best list believes: the errors that it expects of a text, and its posterior for each word."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from afterword.metrics.alignment import Words, unit_edits
from afterword.records import Evidence, Hypothesis
from afterword.text import folding
from afterword.text.scripts import split_words

_MBR_CANDIDATES = 100  # the likeliest; all of a list still votes
_NEGLIGIBLE = 1e-7


@functools.lru_cache(1 << 17)
def key_of(word: str) -> str:
    """Case and punctuation do not make another word."""
    return " ".join(folding.fold(word).split())


def keys_of(text: str) -> list[str]:
    return list(map(key_of, split_words(text)))


def shares_of(totals: Sequence[float] | NDArray[np.float64], scale: float = 1.0) -> list[float]:
    weights = np.exp(scale * (np.asarray(totals) - max(totals)))
    shares: list[float] = (weights / weights.sum()).tolist()
    return shares


def safest(texts: Sequence[Words], shares: Sequence[float]) -> int:
    """Return the text with the fewest expected word errors, of texts that are sorted best first."""
    distances = process.cdist(texts[:_MBR_CANDIDATES], texts, scorer=Levenshtein.distance)
    return int((distances @ np.array(shares)).round(9).argmin())


def slot_posteriors(chosen: Words, texts: Sequence[Words], shares: Sequence[float]) -> list[float]:
    """Return for each chosen word the share of the texts that have it in its place."""
    posteriors = [1.0] * len(chosen)
    for other, share in zip(texts, shares, strict=True):
        for kind, place, _ in unit_edits(chosen, other) if share > _NEGLIGIBLE else ():
            if kind != "insert":
                posteriors[place] -= share
    return [1.0 if p == 1 else max(0.0, round(p, 5)) for p in posteriors]


def with_posteriors(best: Hypothesis, most: int, margin: float) -> Hypothesis:
    """Add to the first text's evidence its posteriors among the `most` best texts within `margin` of it."""
    near = [each for each in best.nbest[:most] if each.scores.total >= best.scores.total - margin]
    texts = [[key_of(word.word) for word in each.words] for each in near]
    posteriors = slot_posteriors(texts[0], texts, shares_of([each.scores.total for each in near]))
    return with_evidence(best, posterior=posteriors)


def with_evidence(hypothesis: Hypothesis, **columns: Sequence[float]) -> Hypothesis:
    """Set some fields of each word's evidence."""
    if not hypothesis.words:
        return hypothesis
    known = hypothesis.evidence or [Evidence(word.confidence) for word in hypothesis.words]
    merged = dict(zip(Evidence._fields, zip(*known, strict=True), strict=True)) | columns
    return hypothesis._replace(evidence=tuple(map(Evidence, *merged.values())))
