"""Keeping what is tuned on apart from what is reported on."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

from afterword.errors import InputError, counted, some
from afterword.formats.stamps import sha256_of
from afterword.records import Utterance
from afterword.stats.interval import FEWEST_CLUSTERS


class Split(NamedTuple):
    dev: list[Utterance]
    test: list[Utterance]
    notes: list[str]
    warnings: list[str]


def split(dev: Sequence[Utterance], test: Sequence[Utterance] | None, dev_path: Path) -> Split:
    """Return sets that share no audio. Without `test`, half of `dev` becomes it."""
    recording = functools.cache(_fingerprint)
    notes, warnings = [], []
    if test is None:
        dev, test, note = _hold_out(dev, recording, dev_path)
        notes.append(note)
    else:
        tuned = {utterance.speaker for utterance in dev}
        if shared := sorted({u.speaker for u in test if u.speaker and u.speaker in tuned}):
            warnings.append(
                f"Both the dev and the test set have the speakers {some(shared)}, "
                "so the gain may not carry over to new speakers."
            )
    spans = defaultdict(list)
    for utterance in test:
        spans[recording(utterance.audio)].append(_span(utterance))
    apart = [
        u for u in dev if not any(_overlap(_span(u), other) for other in spans.get(recording(u.audio), ()))
    ]
    if not apart:
        cause = "holds only audio that is also in the test set. Leave out --test to have part of it held out"
        raise InputError(cause, dev_path)
    if len(apart) < len(dev):
        warnings.append(
            f"Left {counted(len(dev) - len(apart), 'dev utterance')} out of tuning, as also in the test set."
        )
    return Split(apart, list(test), notes, warnings)


def _hold_out(
    dev: Sequence[Utterance], recording: Callable[[Path | None], Hashable], path: Path
) -> tuple[list[Utterance], list[Utterance], str]:
    speakers = {utterance.speaker for utterance in dev} - {None}
    labels: list[Hashable]
    if len(speakers) >= FEWEST_CLUSTERS:
        kind, labels = "speakers", [utterance.speaker for utterance in dev]
    elif len(set(labels := [recording(utterance.audio) for utterance in dev])) > 1:
        kind = "recordings"
    elif len(dev) > 1:
        kind, labels = "utterances", [utterance.id for utterance in dev]
    else:
        raise InputError("has one utterance, which cannot serve both to tune and to test. Add more", path)
    # By hash: the same split on every run, whatever the order of the rows.
    groups = sorted(set(labels) - {None}, key=lambda label: hashlib.sha256(str(label).encode()).digest())
    size = len(groups) // 2
    if len(groups) >= FEWEST_CLUSTERS + 2:  # keep enough for a verdict, where tuning still gets some
        size = max(size, FEWEST_CLUSTERS)
    held = set(groups[:size])
    note = (
        f"No test set was given, so {size} of the {len(groups)} {kind} were held out of tuning for the test."
    )
    if kind != "speakers":
        why = f"There are under {FEWEST_CLUSTERS} speakers" if speakers else "No speakers are named"
        note += f" {why}, so the verdict covers these speakers only."
    sides = [
        [u for u, label in zip(dev, labels, strict=True) if (label in held) == side] for side in (False, True)
    ]
    return sides[0], sides[1], note


def _fingerprint(audio: Path | None) -> Hashable:
    """Identify a recording by its bytes, so that a copy under another name is still the same one."""
    return (audio and sha256_of(audio)) or str(audio)


def _span(utterance: Utterance) -> tuple[float, float]:
    return utterance.start or 0.0, utterance.end or float("inf")


def _overlap(a: tuple[float, float], b: tuple[float, float]) -> bool:
    """Whether segments share more than their padding."""
    shared = min(a[1], b[1]) - max(a[0], b[0])
    return shared > min(0.5, (a[1] - a[0]) / 2, (b[1] - b[0]) / 2)
