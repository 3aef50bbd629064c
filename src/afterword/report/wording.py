"""How rates and intervals are written."""

import math

from afterword.errors import counted
from afterword.scoring.results import DiarizationScore, Rated, Score
from afterword.stats.interval import Interval

_MEASURES = {"cpwer": "cp{}", "tcpwer": "tcp{}", "orcwer": "ORC-{}"}


def measure(score: Rated) -> str:
    if isinstance(score, DiarizationScore):
        return "DER"
    if not isinstance(score, Score):
        return "error rate"
    return _MEASURES.get(score.metric, "{}").format("CER" if score.unit == "char" else "WER")


def unit(score: Score) -> str:
    return "character" if score.unit == "char" else "word"


def percent(rate: float | None) -> str:
    return "n/a" if rate is None or math.isnan(rate) else f"{rate:.2%}"


def level(interval: Interval) -> str:
    return f"{100 * interval.level:.4g}% interval"


def bounds(interval: Interval, sign: str = "") -> str:
    bounded = math.isfinite(interval.high) and math.isfinite(interval.low)
    return f"{interval.low * 100:{sign}.2f} to {interval.high * 100:{sign}.2f}" if bounded else "unknown"


def over(interval: Interval) -> str:
    return counted(interval.clusters, interval.resampled.removesuffix("s"))


def described(interval: Interval, sign: str = "") -> str:
    return f"{level(interval)} {bounds(interval, sign)}, over {over(interval)}"


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
