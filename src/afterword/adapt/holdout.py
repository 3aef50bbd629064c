"""Keeping what is tuned on apart from what is reported on."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from afterword.errors import InputError, counted, some
from afterword.formats.files import PathLike
from afterword.formats.manifest import check_audio, read_manifest
from afterword.formats.stamps import sha256_of
from afterword.records import Utterance
from afterword.scoring.options import ScoringOptions
from afterword.scoring.references import speakers_of
from afterword.stats.interval import FEWEST_CLUSTERS

Recording: TypeAlias = Callable[[Path | None], Hashable]


class Split(NamedTuple):
    dev: list[Utterance]
    test: list[Utterance]
    notes: list[str]
    warnings: list[str]


def read_labelled(path: PathLike, scoring: ScoringOptions, columns: Sequence[str] | None) -> list[Utterance]:
    utterances = read_manifest(Path(path), ("audio", "text"), columns)
    check_audio(utterances, path)
    return with_speakers(utterances, scoring)


def with_speakers(utterances: Sequence[Utterance], scoring: ScoringOptions) -> list[Utterance]:
    speakers = speakers_of(
        [u.id for u in utterances], [u.speaker for u in utterances], scoring.speaker_pattern
    )
    return [replace(each, speaker=speaker) for each, speaker in zip(utterances, speakers, strict=True)]


def recordings() -> Recording:
    """Return a function that names a file by its bytes, and reads each file once."""
    return functools.cache(_fingerprint)


def split(
    dev: Sequence[Utterance],
    test: Sequence[Utterance] | None,
    dev_path: Path,
    recording: Recording | None = None,
) -> Split:
    """Return sets that share no audio. Without `test`, half of `dev` becomes it."""
    recording = recording or recordings()
    notes, warnings = [], []
    if test is None:
        dev, test, note = _halved(dev, recording, dev_path)
        notes.append(note)
    elif warning := speaker_warning(dev, "dev", test):
        warnings.append(warning)
    if not (apart := apart_from(dev, test, recording)):
        cause = "holds only audio that is also in the test set. Leave out --test to have part of it held out"
        raise InputError(cause, dev_path)
    if len(apart) < len(dev):
        warnings.append(
            f"Left {counted(len(dev) - len(apart), 'dev utterance')} out of tuning, as also in the test set."
        )
    return Split(apart, list(test), notes, warnings)


def speaker_warning(ours: Sequence[Utterance], name: str, test: Sequence[Utterance]) -> str | None:
    """Say which of the test set's speakers are in the named set too, if any are."""
    if not (shared := {u.speaker for u in ours if u.speaker} & {u.speaker for u in test if u.speaker}):
        return None
    return (
        f"Both the {name} and the test set have the speakers {some(sorted(shared))}, "
        "so the gain may not carry over to new speakers."
    )


def apart_from(
    utterances: Sequence[Utterance], others: Sequence[Utterance], recording: Recording
) -> list[Utterance]:
    """Return the utterances whose audio is in none of the others."""
    spans = defaultdict(list)
    for utterance in others:
        spans[recording(utterance.audio)].append(_span(utterance))
    return [
        u
        for u in utterances
        if not any(_overlap(_span(u), other) for other in spans.get(recording(u.audio), ()))
    ]


class Groups:
    """Utterances by speaker if there are enough, else by recording, else one by one."""

    def __init__(self, utterances: Sequence[Utterance], recording: Recording) -> None:
        self.speakers = {utterance.speaker for utterance in utterances} - {None}
        labels: list[Hashable]
        if len(self.speakers) >= FEWEST_CLUSTERS:
            self.kind, labels = "speakers", [utterance.speaker for utterance in utterances]
        elif len(set(labels := [recording(utterance.audio) for utterance in utterances])) > 1:
            self.kind = "recordings"
        else:
            self.kind, labels = "utterances", [utterance.id for utterance in utterances]
        self._labelled = list(zip(utterances, labels, strict=True))
        # By hash: the same split on every run, whatever the order of the rows.
        self._order = sorted(set(labels) - {None}, key=lambda x: hashlib.sha256(str(x).encode()).digest())

    def __len__(self) -> int:
        return len(self._order)

    def hold_out(self, size: int) -> tuple[list[Utterance], list[Utterance]]:
        """Return the rest, and the utterances of this many groups."""
        held = set(self._order[:size])
        sides = [[u for u, label in self._labelled if (label in held) == side] for side in (False, True)]
        return sides[0], sides[1]


def _halved(
    dev: Sequence[Utterance], recording: Recording, path: Path
) -> tuple[list[Utterance], list[Utterance], str]:
    groups = Groups(dev, recording)
    if not (size := len(groups) // 2):
        raise InputError("has one utterance, which cannot serve both to tune and to test. Add more", path)
    if len(groups) >= FEWEST_CLUSTERS + 2:  # keep enough for a verdict, where tuning still gets some
        size = max(size, FEWEST_CLUSTERS)
    held = f"{size} of the {len(groups)} {groups.kind}"
    note = f"No test set was given, so {held} were held out of tuning for the test."
    if groups.kind != "speakers":
        why = f"There are under {FEWEST_CLUSTERS} speakers" if groups.speakers else "No speakers are named"
        note += f" {why}, so the verdict covers these speakers only."
    return *groups.hold_out(size), note


def _fingerprint(audio: Path | None) -> Hashable:
    """Identify a recording by its bytes, so that a copy under another name is still the same one."""
    return (audio and sha256_of(audio)) or str(audio)


def _span(utterance: Utterance) -> tuple[float, float]:
    return utterance.start or 0.0, utterance.end or float("inf")


def _overlap(a: tuple[float, float], b: tuple[float, float]) -> bool:
    """Whether segments share more than their padding."""
    shared = min(a[1], b[1]) - max(a[0], b[0])
    return shared > min(0.5, (a[1] - a[0]) / 2, (b[1] - b[0]) / 2)
