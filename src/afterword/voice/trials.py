"""How well an encoder tells speakers apart: EER and minDCF over trials."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError, warn
from afterword.formats.files import PathLike
from afterword.formats.manifest import locate, recording_of
from afterword.formats.sources import Audio, as_sources
from afterword.formats.trials import read_trials
from afterword.metrics.detection import TARGET_PRIOR, Tradeoff
from afterword.models import RESEMBLYZER
from afterword.models.speakers import SpeakerEncoder, load_encoder
from afterword.progress import Progress
from afterword.records import Utterance
from afterword.stats.interval import FEWEST_CLUSTERS, LEVEL, Interval, numbered
from afterword.threads import slices
from afterword.voice.embedding import LEAST_SECONDS, embeddings
from afterword.voice.speakers import VERIFY_FALSE_ACCEPT

MAX_PAIRED = 5_000  # recordings, for all pairs

_RESAMPLES, _MOST_RESAMPLED = 400, 50_000  # trials of each kind
_RATES = (0.1, 0.01, 0.001)


class OperatingPoint(NamedTuple):
    threshold: float
    false_reject: float
    false_accept: float


@dataclass(frozen=True)
class TrialScore:
    model: str
    eer: float
    interval: Interval | None  # of the EER, if enough speakers are named
    min_dcf: float
    target_prior: float
    threshold: float  # this and the next two are at the false-accept rate that was asked for
    false_reject: float
    false_accept: float
    points: tuple[OperatingPoint, ...]
    targets: int
    nontargets: int
    failures: tuple[str, ...]  # recordings whose trials were left out


class _Trials(NamedTuple):
    first: NDArray[np.intp]
    second: NDArray[np.intp]
    targets: NDArray[np.bool_]

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "_Trials":
        return _Trials(self.first[rows], self.second[rows], self.targets[rows])


def score_trials(
    audio: Audio = (),
    trials: PathLike | None = None,
    *,
    recording_pattern: str | None = None,
    false_accept: float = VERIFY_FALSE_ACCEPT,
    model: PathLike | SpeakerEncoder = RESEMBLYZER,
    device: str = "auto",
    progress: Progress | None = None,
) -> TrialScore:
    """Score a list of trials, or else all pairs of a manifest's rows that are from different recordings."""
    if not 0 <= false_accept <= 1:
        raise InputError(f"the false-accept rate must be from 0 to 1, as in 0.01, not {false_accept:g}")
    given = list(as_sources(audio))
    utterances, pairs = (
        _all_pairs(given, recording_pattern) if trials is None else _listed(given, Path(trials))
    )
    _check(pairs, trials)
    encoder = load_encoder(model, device)
    heard = list(embeddings(encoder, utterances, progress))
    failures = tuple(
        each.error or f"{each.utterance.id!r} has under {LEAST_SECONDS} s of speech"
        for each in heard
        if each.vector is None
    )
    for failure in failures[:10]:
        warn(failure)
    usable = np.array([each.vector is not None for each in heard])
    pairs = pairs.take(usable[pairs.first] & usable[pairs.second])
    _check(pairs, trials)
    vectors = np.array([each.vector for each in heard if each.vector is not None])
    rows = np.cumsum(usable) - 1
    scores = np.concatenate(
        [
            np.einsum("ij,ij->i", vectors[rows[pairs.first[part]]], vectors[rows[pairs.second[part]]])
            for part in slices(len(pairs.targets), 1 << 10)
        ]
    )
    order = scores.argsort()
    scores, pairs = scores[order], pairs.take(order)
    curve = Tradeoff.of(scores, pairs.targets)
    return TrialScore(
        encoder.name,
        curve.equal_error_rate,
        _interval(scores, pairs, [each.speaker for each in utterances]),
        curve.min_dcf(),
        TARGET_PRIOR,
        *curve.at(false_accept),
        tuple(OperatingPoint(*curve.at(rate)) for rate in sorted({*_RATES, false_accept}, reverse=True)),
        int(pairs.targets.sum()),
        int((~pairs.targets).sum()),
        failures,
    )


def _all_pairs(utterances: list[Utterance], pattern: str | None) -> tuple[list[Utterance], _Trials]:
    if len(utterances) > MAX_PAIRED:
        raise InputError(f"all pairs are scored for up to {MAX_PAIRED:,} recordings. For more, give --trials")
    if nameless := next((each for each in utterances if not each.speaker), None):
        raise InputError(
            f"{nameless.id!r} has no speaker. Give --prints, --trials, or a manifest with a speaker column"
        )
    speakers = numbered("", [each.speaker for each in utterances]).of
    recordings = numbered("", [_recording_of(each, pattern) for each in utterances]).of
    first, second = np.triu_indices(len(utterances), 1)
    # Within a recording the room and the microphone give a speaker away.
    return utterances, _Trials(first, second, speakers[first] == speakers[second]).take(
        recordings[first] != recordings[second]
    )


def _recording_of(utterance: Utterance, pattern: str | None) -> object:
    if pattern is None:
        return recording_of(utterance) or utterance.audio
    try:
        match = re.search(pattern, utterance.id)
    except re.error as error:
        raise InputError(f"--recording-pattern is not a regular expression: {error}") from None
    if not match:
        raise InputError(f"--recording-pattern does not match the id {utterance.id!r}")
    return match[(match.lastindex and 1) or 0]


def _listed(utterances: list[Utterance], path: Path) -> tuple[list[Utterance], _Trials]:
    """A trial names a recording by its id, or by a path from the list's folder, or by the end of its path."""
    known: dict[str, Utterance] = {}
    for each in utterances:
        parts = each.audio.parts if each.audio else ()
        for name in ("/".join(parts[-depth:]) for depth in range(1, min(len(parts), 5) + 1)):
            known[name] = Utterance("") if name in known else each
    known |= {each.id: each for each in utterances}
    trials, used = read_trials(path), list[Utterance]()
    places: dict[str, int] = {}
    for trial in trials:
        for name in (name for name in trial[:2] if name not in places):
            listed = known.get(name) or known.get(name.replace("\\", "/"))
            found = listed or Utterance(name, locate(name, path.parent))
            if not found.audio or (not listed and not os.path.isfile(found.audio)):
                cause = "fits several recordings" if listed else "is neither an id in AUDIO nor a file"
                raise InputError(f"{name!r} {cause}", path, trial.line)
            places[name] = len(used)
            used.append(found)
    first, second = np.array([(places[each.first], places[each.second]) for each in trials]).T
    return used, _Trials(first, second, np.array([each.target for each in trials]))


def _check(trials: _Trials, path: PathLike | None) -> None:
    if trials.targets.all() or not trials.targets.any():
        lacking = "two speakers" if trials.targets.any() else "one speaker in two recordings"
        raise InputError(f"there is no trial of {lacking}, so there are no error rates", path)


def _interval(
    scores: NDArray[np.floating], trials: _Trials, speakers: Sequence[str | None]
) -> Interval | None:
    """Resample speakers. A trial counts as often as its speaker, or its pair of them, was drawn."""
    people = numbered("speakers", speakers)
    if None in speakers or len(np.unique(people.of[trials.first[trials.targets]])) < FEWEST_CLUSTERS:
        return None
    random = np.random.default_rng(0)
    sides = (
        random.permutation(np.flatnonzero(side))[:_MOST_RESAMPLED]
        for side in (trials.targets, ~trials.targets)
    )
    rows = np.sort(np.concatenate(list(sides)))
    scores, (first, second, targets), rates = scores[rows], trials.take(rows), []
    first, second = people.of[first], people.of[second]
    for drawn in random.multinomial(people.size, np.full(people.size, 1 / people.size), _RESAMPLES):
        weights = drawn[first] * np.where(targets, 1.0, drawn[second])
        if 0 < weights @ targets < weights.sum():
            rates.append(Tradeoff.of(scores, targets, weights).equal_error_rate)
    low, high = np.quantile(rates, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
    return Interval(low, high, LEVEL, people.kind, people.size)
