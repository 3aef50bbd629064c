"""Selecting entries by time. An entry is where its middle is."""

import bisect
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from afterword.errors import InputError, counted, some
from afterword.formats.scored.entries import Entry, Transcripts
from afterword.formats.scored.naming import recording_keys, translate

Stretches: TypeAlias = Mapping[str, Sequence[tuple[float, float]]]  # by recording


def middle(entry: Entry) -> float:
    return ((entry.start or 0) + (entry.end or 0)) / 2


class Cover:
    """Stretches of time, which may overlap."""

    def __init__(self, stretches: Iterable[tuple[float | None, float | None]]) -> None:
        ordered = sorted((start or 0, end or 0) for start, end in stretches)
        self._starts = [start for start, _ in ordered]
        self._reaches = [0, *itertools.accumulate((end for _, end in ordered), max)]

    def __contains__(self, entry: Entry) -> bool:
        return (
            entry.start is not None
            and middle(entry) < self._reaches[bisect.bisect(self._starts, middle(entry))]
        )


def stretches_for(recordings: Sequence[str], uem: Stretches) -> tuple[Stretches, list[str]]:
    """Return the UEM under the reference's names, and a note on the recordings that it lacks."""
    found = {ours: uem[theirs] for theirs, ours in translate(list(uem), recordings, caseless=True).items()}
    if not found:
        raise InputError(f"the UEM names none of the reference's recordings, such as {some(recordings[:1])}")
    lacking = [name for name in dict.fromkeys(recordings) if name not in found]
    note = f"The UEM lacks {counted(len(lacking), 'recording')}, not scored: {some(lacking)}."
    return found, [note] if lacking else []


def within(sides: Sequence[Transcripts], uem: Stretches) -> tuple[list[Transcripts], list[str]]:
    """Select from the reference, which is first, and the systems. A segment's words go with it."""
    for side in sides:
        if any(entry.start is None or entry.end is None for entry in side.entries):
            raise InputError("has no times, so a UEM cannot select from it", side.path)
    keys, their_keys = recording_keys(sides[0], sides[1:], channels=False)
    stretches, notes = stretches_for(keys, uem)
    scored = {key: Cover(stretches.get(key, ())) for key in set(keys)}
    chosen = [entry in scored[key] for key, entry in zip(keys, sides[0].entries, strict=True)]
    segments: dict[tuple[str, bool], list[Entry]] = {}
    for key, inside, entry in zip(keys, chosen, sides[0].entries, strict=True):
        segments.setdefault((key, inside), []).append(entry)
    covers = {place: Cover((each.start, each.end) for each in entries) for place, entries in segments.items()}

    def is_scored(key: str, entry: Entry) -> bool:
        return entry in covers.get((key, True), ()) or (
            entry in scored[key] and entry not in covers.get((key, False), ())
        )

    selections = [chosen, *(map(is_scored, a, b.entries) for a, b in zip(their_keys, sides[1:], strict=True))]
    if not any(chosen):
        raise InputError("has no speech inside the UEM's stretches", sides[0].path)
    kept = {key for key, inside in segments if inside}
    return [
        replace(
            side,
            entries=[
                entry
                for key, entry, inside in zip(names, side.entries, each, strict=True)
                if inside and key in kept
            ],
        )
        for side, names, each in zip(sides, [keys, *their_keys], selections, strict=True)
    ], notes
