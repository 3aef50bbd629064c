"""Deciding which hypothesis goes with which reference: by id, by position, by time, or by recording."""

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from afterword.errors import InputError, counted, some
from afterword.formats.scored.entries import Entry, Layout, Transcripts
from afterword.formats.scored.naming import (
    names_utterances,
    recording_keys,
    recordings_of,
    translate,
    unknown_names,
)
from afterword.formats.scored.stretches import Cover, middle
from afterword.grouping import rows_by

Group: TypeAlias = Sequence[Entry]  # the entries that are aligned as one text

_JITTER = 0.5  # seconds; words so little out of order still stand as they were recognized


class Joined(NamedTuple):
    groups: list[Group]  # one for each of the reference's
    notes: list[str]


def join(
    reference: Transcripts, systems: Sequence[Transcripts], whole: bool = False
) -> tuple[list[str], list[Group], list[Joined]]:
    """Return the utterances' names, the reference's groups, and each system's. All are cut alike."""
    if whole:
        return by_recording(reference, systems)
    by_row = [_by_row(reference, system) for system in systems]
    if None not in by_row:
        scored = [not entry.ignored for entry in reference.entries]
        rows = list(itertools.compress(reference.entries, scored))
        joined = [
            each._replace(groups=list(itertools.compress(each.groups, scored))) for each in by_row if each
        ]
        return [entry.id for entry in rows], list(zip(rows)), joined
    names, ours, joined = by_recording(reference, systems, by_row)
    if any(len(group) > 1 for group in ours) and reference.layout in (Layout.IDS, Layout.SEGMENTS):
        joined[0].notes.append("The sides are cut differently, so each recording was aligned as a whole.")
    return names, ours, joined


def by_recording(
    reference: Transcripts,
    systems: Sequence[Transcripts],
    by_row: Sequence[Joined | None] = (),
    channels: bool = True,
) -> tuple[list[str], list[Group], list[Joined]]:
    """Group by recording, in order of time. Systems already joined `by_row` follow the reference's rows."""
    loose = [system for system, rows in itertools.zip_longest(systems, by_row) if rows is None]
    keys, their_keys = recording_keys(reference, loose, channels)
    places = in_time_order(reference, keys)
    ours: list[Group] = [[reference.entries[i] for i in rows] for rows in places.values()]
    joined, pending = [], iter(their_keys)
    for system, rows in itertools.zip_longest(systems, by_row):
        if rows is not None:
            kept = ([i for i in each if not reference.entries[i].ignored] for each in places.values())
            joined.append(
                Joined([[entry for i in each for entry in rows.groups[i]] for each in kept], rows.notes)
            )
            continue
        theirs = in_time_order(system, next(pending))
        groups: list[Group] = [
            _outside_ignored([system.entries[i] for i in theirs.get(key, ())], group)
            for key, group in zip(places, ours, strict=True)
        ]
        joined.append(
            Joined(groups, _missing([key for key in places if key not in theirs], "recording", system))
        )
    return list(places), [[entry for entry in group if not entry.ignored] for group in ours], joined


def _by_row(reference: Transcripts, system: Transcripts) -> Joined | None:
    """Give each of the reference's rows its hypothesis, if the two are cut alike or can be."""
    if reference.layout is Layout.LINES and (system.layout is Layout.LINES or not system.entries):
        return _by_position(reference, system)
    if reference.layout is Layout.IDS and system.layout is Layout.IDS:
        return _by_id(reference, system)
    timed = all(entry.start is not None and entry.end is not None for entry in reference.entries)
    if (
        reference.layout not in (Layout.IDS, Layout.SEGMENTS)
        or not timed
        or names_utterances(reference, system)
    ):
        return None
    keys, (their_keys,) = recording_keys(reference, [system], channels=True)
    if system.layout is Layout.WORDS or not system.entries:
        return _by_time(reference, keys, system, their_keys)
    rows = {
        (key, entry.start, entry.end): entry for key, entry in zip(their_keys, system.entries, strict=True)
    }
    cuts = [(key, entry.start, entry.end) for key, entry in zip(keys, reference.entries, strict=True)]
    if len(rows) < len(system.entries) or len(set(cuts)) < len(cuts) or not rows.keys() <= set(cuts):
        return None
    missing = [
        each.id
        for cut, each in zip(cuts, reference.entries, strict=True)
        if not (cut in rows or each.ignored)
    ]
    return Joined([[rows[cut]] if cut in rows else [] for cut in cuts], _missing(missing, "segment", system))


def _by_position(reference: Transcripts, system: Transcripts) -> Joined:
    ours, theirs = reference.entries, system.entries
    if theirs and any(entry.text for entry in (*ours[len(theirs) :], *theirs[len(ours) :])):
        sizes = f"{counted(len(theirs), 'line')} for {len(ours):,} of references"
        remedy = "If each file is one recording, give --whole-recordings"
        remedy += "; if lines start with ids, give --columns id,text"
        raise InputError(f"has {sizes}, and no ids to join by. {remedy}", system.path)
    groups: list[Group] = [theirs[i : i + 1] for i in range(len(ours))]
    if not theirs:
        return Joined(groups, [f"{system.path} is empty, so every word counts as deleted."])
    return Joined(groups, ["The files have no ids, so their lines were matched by position."])


def _by_id(reference: Transcripts, system: Transcripts) -> Joined | None:
    ours, theirs = ([entry.id for entry in side.entries] for side in (reference, system))
    if ours == theirs:
        return Joined(list(zip(system.entries)), [])
    caseless = reference.nist or system.nist
    found = translate(theirs, ours, caseless)
    if len(found) < len(theirs):
        cut_apart = system.derived_ids and all(
            side.entries[0].start is not None for side in (reference, system)
        )
        whole, cut = (reference, system) if system.entries[0].start is not None else (system, reference)
        segments = cut.entries[0].recording and translate(
            recordings_of(cut), [e.id for e in whole.entries], caseless
        )
        if cut_apart or (segments and not found):
            return None
        raise unknown_names(theirs, found, ours, system)
    rows = dict(zip(map(found.__getitem__, theirs), zip(system.entries), strict=True))
    if len(rows) < len(theirs):
        raise InputError("has ids that differ only in case, which trn files cannot tell apart", system.path)
    return Joined(
        [rows.get(name, ()) for name in ours],
        _missing([n for n in ours if n not in rows], "utterance", system),
    )


def _by_time(reference: Transcripts, keys: list[str], system: Transcripts, their_keys: list[str]) -> Joined:
    """As sclite: a word goes to the first segment that ends after its middle, or else to the last."""
    groups: list[list[Entry]] = [[] for _ in keys]
    places, theirs = in_time_order(reference, keys), in_time_order(system, their_keys)
    overlapping = False
    for key, rows in places.items():
        ends = list(itertools.accumulate((reference.entries[i].end or 0 for i in rows), max))
        starts = (reference.entries[i].start or 0 for i in rows[1:])
        overlapping |= any(start < end - 0.5 for start, end in zip(starts, ends, strict=False))
        at = 0
        for word in (system.entries[i] for i in theirs.get(key, ())):
            at = min(bisect.bisect_right(ends, middle(word) + 1e-9, at), len(rows) - 1)
            groups[rows[at]].append(word)
    notes = _missing([key for key in places if key not in theirs], "recording", system)
    if overlapping:
        notes.append("Reference segments overlap, and words went to the earlier one. See --metric orcwer.")
    return Joined(list(groups), notes)


def _outside_ignored(entries: list[Entry], reference: Group) -> list[Entry]:
    holes = [(each.start, each.end) for each in reference if each.ignored]
    return list(itertools.filterfalse(Cover(holes).__contains__, entries)) if holes else entries


def in_time_order(side: Transcripts, keys: Sequence[str]) -> dict[str, list[int]]:
    places = rows_by(keys)
    slack = _JITTER if side.layout is Layout.WORDS else 0
    for rows in places.values():
        starts = {i: start for i in rows if (start := side.entries[i].start) is not None}
        if len(starts) == len(rows) and any(b < a - slack for a, b in itertools.pairwise(starts.values())):
            rows.sort(key=starts.__getitem__)
    return places


def _missing(names: Sequence[str], noun: str, system: Transcripts) -> list[str]:
    counts = "missed" if system.speech_only else "deleted"
    return (
        [f"{system.path} lacks {counted(len(names), noun)}, counted as {counts}: {some(names)}."]
        if names
        else []
    )
