"""Words as rows of numbers, for an estimator. Nothing depends on how a recording was cut into utterances."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.records import Evidence, Span

Column: TypeAlias = NDArray[np.float64]  # one value for each word; NaN where it is not known
Features: TypeAlias = Mapping[str, Column]

LARGEST_LOGIT = 10.0

_WITH_NEIGHBOURS = ("probability", "entropy", "posterior", "rescored")
_AROUND = 5  # words on each side
_LONG_PAUSE = 0.5  # seconds


def logit(probabilities: Column) -> Column:
    with np.errstate(divide="ignore"):
        odds: Column = np.log(probabilities.clip(0, 1)) - np.log1p(-probabilities.clip(0, 1))
    return odds.clip(-LARGEST_LOGIT, LARGEST_LOGIT)


def features_of(sequences: Sequence[Sequence[Span]]) -> Features:
    """`sequences` hold words in the order in which they were said."""
    words = list(itertools.chain.from_iterable(sequences))
    owner = np.repeat(np.arange(len(sequences)), list(map(len, sequences)))
    rows = [(word.start, word.end, word.confidence, *word.evidence) for word in words]
    starts, ends, stated, *columns = np.array(rows, np.float64).reshape(-1, 3 + len(Evidence._fields)).T
    known = dict(zip(Evidence._fields, columns, strict=True))

    def shifted(column: Column, by: int) -> Column:
        places = np.arange(len(column)) + by
        inside = places.clip(0, len(column) - 1)
        return np.where((places == inside) & (owner[inside] == owner), column[inside], np.nan)

    def pause(gaps: Column) -> Column:
        seconds = np.nan_to_num(gaps, nan=_LONG_PAUSE).clip(0, _LONG_PAUSE)
        return np.where(np.isnan(starts), np.nan, np.log(seconds + 0.02))

    features = {
        "probability": logit(np.where(np.isnan(known["probability"]), stated, known["probability"])),
        "entropy": np.log(known["entropy"].clip(0) + 0.01),
        "posterior": logit(known["posterior"]),
        "rescored": logit(known["rescored"]),
        "lm": known["lm"].clip(-30, 0),
        "letters": np.log1p([float(sum(map(str.isalnum, word.text))) for word in words]),
        "duration": np.log((ends - starts).clip(0, 5) + 0.02),
        "pause_before": pause(starts - shifted(ends, -1)),
        "pause_after": pause(shifted(starts, 1) - ends),
    }
    for name in _WITH_NEIGHBOURS:
        own = features[name]
        near = np.stack([shifted(own, by) for by in range(-_AROUND, _AROUND + 1)])
        features[f"{name}_before"], features[f"{name}_after"] = (
            np.where(np.isnan(near[side]), own, near[side]) for side in (_AROUND - 1, _AROUND + 1)
        )
        with np.errstate(invalid="ignore"):
            features[f"{name}_around"] = np.nansum(near, 0) / np.isfinite(near).sum(0)
    return features


def source_of(feature: str) -> str:
    """Name what a file must hold to give this feature."""
    name = feature.partition("_")[0]
    return {"probability": "confidence", "duration": "start", "pause": "start"}.get(name, name)
