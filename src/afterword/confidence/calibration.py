"""A fitted map from evidence to confidence: choosing one, using it, and its file."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from afterword.confidence.estimators import METHODS, Curve, Estimator, Network, sigmoid
from afterword.confidence.features import Features, features_of, source_of
from afterword.errors import InputError, some
from afterword.formats.files import PathLike
from afterword.formats.stored import save_json, stored_json
from afterword.formats.tables import MAX_NUMBER
from afterword.metrics.confidence import Confidence, Flags, measure_confidence
from afterword.records import Evidence, Hypothesis, Span, Word

FORMAT_VERSION = 1
FEWEST_OF_EACH = 10  # right words, and wrong ones

_FOLDS = 5
_MOST_WORDS = 100_000  # more would only take longer
_WORTH_MORE_PARTS = 0.005  # of NCE
_SUREST = 0.9999


@dataclass(frozen=True)
class Calibration:
    method: str
    estimator: Estimator
    lm: Sequence[int] | None = None  # the n-gram counts of the LM given to `calibrate`, if it is used

    def confidences(self, sequences: Sequence[Sequence[Span]], source: PathLike | None = None) -> list[float]:
        """Return the probability that each word is right. `sequences` hold words in the order spoken.

        Words that all lack something that the estimator was fitted on are refused.
        """
        features = features_of(sequences)
        lacking = {
            source_of(name): None for name in self.estimator.features if np.isnan(features[name]).all()
        }
        if lacking and any(sequences):
            cause = f"the calibration needs each word's {some(list(lacking))}, which these words lack"
            raise InputError(f"{cause}. Fit one on the same system's output, in the same format", source)
        found: list[float] = _probabilities(self.estimator, features).tolist()
        return found

    def apply(self, hypothesis: Hypothesis) -> Hypothesis:
        """Calibrate the words of the best text. The raw confidences stay in its evidence."""
        spans = spans_of(hypothesis)
        return calibrated(hypothesis, spans, self.confidences([spans]))

    def save(self, path: PathLike) -> None:
        save_json({"method": self.method, "lm": self.lm} | asdict(self.estimator), FORMAT_VERSION, path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with stored_json(path, FORMAT_VERSION, "a calibration", "calibrate") as stored:
            method, kind = stored["method"], Network if stored["method"] == "learned" else Curve
            estimator = kind(*(stored[each.name] for each in fields(kind)))
            loaded = cls(method, estimator, stored["lm"] and list(map(int, stored["lm"])))
            if method not in METHODS or not _is_sound(estimator):
                raise ValueError("its method or numbers are impossible")
            example = Span("a", 0, 1, 1, (), Evidence._make([1] * len(Evidence._fields)))
            (_,) = loaded.confidences([[example]])  # fails unless the names and shapes fit
            return loaded


@dataclass(frozen=True)
class CalibrationFit:
    """Each method's figures are on words that were held out of its fit."""

    method: str
    raw: Confidence
    methods: Mapping[str, Confidence]
    held_out: str  # speakers, recordings, utterances or stretches
    clusters: int
    features: tuple[str, ...]
    calibration: Calibration = field(repr=False)


def spans_of(hypothesis: Hypothesis) -> list[Span]:
    evidence = hypothesis.evidence or itertools.repeat(Evidence())
    return [Span(*word, (), each) for word, each in zip(hypothesis.words, evidence, strict=False)]


def calibrated(hypothesis: Hypothesis, spans: Sequence[Span], confidences: Sequence[float]) -> Hypothesis:
    words = (Word(*word[:3], p) for word, p in zip(hypothesis.words, confidences, strict=True))
    evidence = (
        span.evidence._replace(probability=span.confidence)
        if span.evidence.probability is None
        else span.evidence
        for span in spans
    )
    return hypothesis._replace(words=tuple(words), evidence=tuple(evidence), calibrated=True)


def has_enough(correct: Flags) -> bool:
    return bool(min(correct.sum(), (~correct).sum()) >= FEWEST_OF_EACH)


def fit_calibration(
    features: Features, correct: Flags, clusters: NDArray[np.intp], kind: str, method: str | None = None
) -> CalibrationFit:
    """Cross-validate over `clusters`, of which `kind` says what they are, then fit on all words."""
    if len(correct) > _MOST_WORDS:
        kept = np.sort(np.random.default_rng(0).choice(len(correct), _MOST_WORDS, replace=False))
        features, correct, clusters = _rows(features, kept), correct[kept], clusters[kept]
    if len(np.unique(clusters)) < 2:
        kind, clusters = "stretches", np.arange(len(correct)) * _FOLDS // len(correct)
    folds, results = _folds(clusters), {}
    raw = measure_confidence(sigmoid(features["probability"]).round(4), correct, calibrated=False)
    for name in [method] if method else METHODS:
        predicted = np.zeros(len(correct))
        for held in (folds == fold for fold in np.unique(folds)):
            estimator = METHODS[name](_rows(features, ~held), correct[~held])
            predicted[held] = _probabilities(estimator, _rows(features, held))
        results[name] = measure_confidence(predicted, correct, calibrated=True)
        if isinstance(estimator, Curve):  # it keeps the order, which mixing the folds' curves would hide
            results[name] = replace(
                results[name], auroc=raw.auroc, auprc=raw.auprc, auprc_errors=raw.auprc_errors
            )
    best = max(each.nce or 0 for each in results.values())
    chosen = next(name for name, each in results.items() if (each.nce or 0) >= best - _WORTH_MORE_PARTS)
    estimator = METHODS[chosen](features, correct)
    return CalibrationFit(
        chosen,
        raw,
        results,
        kind,
        len(np.unique(clusters)),
        tuple(estimator.features),
        Calibration(chosen, estimator),
    )


def _is_sound(estimator: Estimator) -> bool:
    arrays = {name: np.array(each) for name, each in vars(estimator).items() if name != "features"}
    if not all((abs(each) < MAX_NUMBER).all() for each in arrays.values()):
        return False
    steps = np.diff(arrays["knots"]) if isinstance(estimator, Curve) else arrays["deviations"]
    return bool((steps > 0).all())


def _probabilities(estimator: Estimator, features: Features) -> NDArray[np.float64]:
    return sigmoid(estimator.log_odds(features)).clip(1 - _SUREST, _SUREST).round(4)


def _rows(features: Features, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Features:
    return {name: column[rows] for name, column in features.items()}


def _folds(clusters: NDArray[np.intp]) -> NDArray[np.intp]:
    """Deal the clusters out, largest first, each to the fold with the fewest words."""
    _, members, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    folds, filled = np.zeros(len(sizes), np.intp), np.zeros(_FOLDS, np.intp)
    for cluster in np.argsort(-sizes, kind="stable"):
        folds[cluster] = filled.argmin()
        filled[folds[cluster]] += sizes[cluster]
    return folds[members]
