"""The conditions that a user asks for, and their names."""

import numbers
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from afterword.errors import InputError, needs_extra
from afterword.formats.files import PathLike
from afterword.formats.short_names import short_names
from afterword.records import WHITE_NOISE, Condition, Degradation, Utterance, Utterances

USUAL_SNRS = (20.0, 10.0, 5.0, 0.0)
MAX_CONDITIONS, MAX_SNR, MAX_RT60 = 200, 100, 10


def named_conditions(
    noise: PathLike | Iterable[PathLike],
    snr: float | Iterable[float],
    reverb: float | PathLike | Iterable[float | PathLike],
) -> dict[str, tuple[Condition, Condition]]:
    """Return each condition as it is shown, with short names for files, and as it is applied."""
    noises, levels, rooms = as_items(noise), sorted(map(float, as_items(snr)), reverse=True), as_items(reverb)
    if levels and not noises:
        raise InputError("--snr needs --noise: white, or a recording")
    if wrong := [level for level in levels if not abs(level) <= MAX_SNR]:
        raise InputError(f"an SNR must be from -{MAX_SNR} to {MAX_SNR} dB, not {wrong[0]:g}")
    times = sorted(float(each) for each in rooms if isinstance(each, numbers.Real))
    if wrong := [time for time in times if not 0 < time <= MAX_RT60]:
        raise InputError(
            f"a reverberation time must be over 0 and up to {MAX_RT60} seconds, not {wrong[0]:g}"
        )
    conditions = {}
    for name, source in _sources(noises, WHITE_NOISE).items():
        for level in levels or USUAL_SNRS:
            conditions[f"{name} {level + 0:g} dB"] = Condition(name, level + 0), Condition(source, level + 0)
    for time in times:
        conditions[f"reverb {time:g} s"] = Condition(reverb=time), Condition(reverb=time)
    for name, source in _sources(
        [each for each in rooms if not isinstance(each, numbers.Real)], None
    ).items():
        conditions[f"reverb {name}"] = Condition(reverb=name), Condition(reverb=source)
    if len(conditions) > MAX_CONDITIONS:
        raise InputError(f"there are {len(conditions):,} conditions; the limit is {MAX_CONDITIONS}")
    with needs_extra("models"):
        from afterword.audio.conditions import check_condition

    for _, applied in conditions.values():
        if applied.file and os.path.isdir(applied.file):
            raise InputError("is a folder. Name one recording, or join its files into one", applied.file)
        check_condition(applied)
    return conditions


def as_items(given: object) -> list[Any]:
    """One name or number is a list of one. Repeats are dropped."""
    is_one = isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
    return [given] if is_one else list(dict.fromkeys(given))  # type: ignore[call-overload]


def _sources(given: Sequence[PathLike], made: str | None) -> dict[str, str]:
    """Map short names to absolute paths. The sound called `made` is in no file."""
    paths = list(
        dict.fromkeys(made if str(each).lower() == made else str(Path(each).absolute()) for each in given)
    )
    return dict(zip(short_names(list(map(Path, paths))), paths, strict=True))


@dataclass(frozen=True)
class Degraded:
    utterances: Utterances
    condition: Condition

    def __len__(self) -> int:
        return len(self.utterances)

    def __iter__(self) -> Iterator[Utterance]:
        for each in self.utterances:
            yield replace(each, degradation=Degradation(self.condition, each.start, each.end))
