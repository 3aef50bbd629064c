"""Maps from a word's features to the log-odds that it is right, and how each is fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.confidence.features import LARGEST_LOGIT, Column, Features
from afterword.metrics.confidence import Flags
from afterword.minimizing import minimize

_PIECES = 6
_LEAST_SLOPE = 1e-3  # so that a map keeps the words' order
_HIDDEN = 8
_RIDGE, _HIDDEN_RIDGE = 10.0, 12.0  # in nats of the whole set's loss, so they fade as it grows
_FARTHEST = 5.0  # standard deviations
_MOST_STEPS = 80
_SUREST_ODDS = 80.0  # in nats; single precision overflows soon after


@dataclass(frozen=True)
class Curve:
    """A rising broken line from the raw confidence's log-odds to the true ones."""

    knots: Sequence[float]
    values: Sequence[float]

    @property
    def features(self) -> Sequence[str]:
        return ("probability",)

    def log_odds(self, features: Features) -> Column:
        return np.interp(features["probability"], self.knots, self.values)


@dataclass(frozen=True)
class Network:
    """Logistic regression on standardized features and on a few hidden units of them."""

    features: Sequence[str]
    means: Sequence[float]
    deviations: Sequence[float]
    hidden: Sequence[Sequence[float]]  # [units, features + 1]: the last is the bias
    weights: Sequence[float]  # of the features, the bias, then the units

    def log_odds(self, features: Features) -> Column:
        inputs = _standardized(features, self.features, self.means, self.deviations)
        units = np.tanh(inputs @ np.reshape(self.hidden, (-1, inputs.shape[1])).T)
        odds: Column = np.hstack([inputs, units]) @ np.array(self.weights)
        return odds


Estimator: TypeAlias = Curve | Network


def fit_temperature(features: Features, correct: Flags) -> Curve:
    (slope,) = _regress(features["probability"][:, None], correct, 1)
    return _line(slope, 0.0)


def fit_platt(features: Features, correct: Flags) -> Curve:
    return _line(*_regress(np.column_stack([features["probability"], np.ones(len(correct))]), correct, 1))


def fit_piecewise(features: Features, correct: Flags) -> Curve:
    """Knots go where the wrong words are, since few of those have the confidences that most words have."""
    raw = features["probability"]
    inner = np.quantile(raw[~correct] if not correct.all() else raw, np.linspace(0, 1, _PIECES + 1)[1:-1])
    knots = np.unique([-LARGEST_LOGIT, *inner, raw[raw < LARGEST_LOGIT].max(initial=0), LARGEST_LOGIT])
    ramps = (raw[:, None] - knots[:-1]).clip(0, np.diff(knots))
    # Centred, so that the penalty on the intercept does not bend the line.
    inputs = np.column_stack([ramps - ramps.mean(0), np.ones(len(raw))])
    *slopes, middle = _regress(inputs, correct, len(knots) - 1)
    values = middle - ramps.mean(0) @ slopes + np.cumsum([0, *(slopes * np.diff(knots))])
    return Curve(knots.tolist(), values.tolist())


def fit_learned(features: Features, correct: Flags) -> Network:
    """With few errors the penalty silences the hidden units, which leaves logistic regression."""
    names = [name for name, column in features.items() if np.isfinite(column).mean() > 0.5]
    means = [float(np.nanmean(features[name])) for name in names]
    deviations = [max(float(np.nanstd(features[name])), 0.1) for name in names]
    # A row for each feature, in single precision: NumPy's vector units then do the work.
    inputs = np.ascontiguousarray(_standardized(features, names, means, deviations).T, np.float32)
    width = len(inputs)
    ridges = np.repeat([_RIDGE, 0.01, _RIDGE, _HIDDEN_RIDGE], [width - 1, 1, _HIDDEN, _HIDDEN * width]) / 2

    def loss(point: Column) -> tuple[float, Column]:
        direct, outer, hidden = np.split(point.astype(np.float32), [width, width + _HIDDEN])
        units = np.tanh(hidden.reshape(_HIDDEN, width) @ inputs)
        total, slope = _log_loss(direct @ inputs + outer @ units, correct)
        inward = ((1 - units * units) * slope) @ inputs.T * outer[:, None]
        gradient = np.concatenate([inputs @ slope, units @ slope, inward.ravel()])
        return total + float(ridges @ point**2), gradient + 2 * ridges * point

    start = np.random.default_rng(0).normal(0, 0.3, len(ridges)) * (np.arange(len(ridges)) >= width)
    weights, hidden = np.split(minimize(loss, start, most_steps=_MOST_STEPS), [width + _HIDDEN])
    return Network(names, means, deviations, hidden.reshape(_HIDDEN, width).tolist(), weights.tolist())


# Simplest first.
METHODS: dict[str, Callable[[Features, Flags], Estimator]] = {
    "temperature": fit_temperature,
    "platt": fit_platt,
    "piecewise": fit_piecewise,
    "learned": fit_learned,
}


def sigmoid(log_odds: Column) -> Column:
    probabilities: Column = (1 + np.tanh(log_odds / 2)) / 2
    return probabilities


def _line(slope: float, intercept: float) -> Curve:
    knots = [-LARGEST_LOGIT, LARGEST_LOGIT]
    return Curve(knots, [slope * knot + intercept for knot in knots])


def _standardized(
    features: Features, names: Sequence[str], means: Sequence[float], deviations: Sequence[float]
) -> NDArray[np.float64]:
    """What is not known counts as average. A column of ones follows."""
    inputs = (np.column_stack([features[name] for name in names]) - means) / deviations
    return np.pad(np.nan_to_num(inputs).clip(-_FARTHEST, _FARTHEST), ((0, 0), (0, 1)), constant_values=1)


def _log_loss(log_odds: NDArray[Any], correct: Flags) -> tuple[float, NDArray[Any]]:
    """Also return its slope for each word."""
    log_odds = log_odds.clip(-_SUREST_ODDS, _SUREST_ODDS)
    odds = np.exp(log_odds)
    total = 1 + odds
    return float((np.log(total) - log_odds * correct).sum(dtype=np.float64)), odds / total - correct


def _regress(inputs: NDArray[np.float64], correct: Flags, rising: int) -> list[float]:
    """Logistic regression in which the first weights are positive."""
    ridges = np.where(np.arange(inputs.shape[1]) < rising, 0.5, 0.01)

    def loss(point: Column) -> tuple[float, Column]:
        total, slope = _log_loss(inputs @ point, correct)
        return total + float(ridges @ point**2), slope @ inputs + 2 * ridges * point

    bounds = [(_LEAST_SLOPE if i < rising else None, None) for i in range(len(ridges))]
    weights: list[float] = minimize(loss, np.full(len(ridges), 0.3), bounds).tolist()
    return weights
