"""Deciding which hypothesis goes with which reference: by id, by position, by time, or by recording."""

import bisect
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from afterword.errors import InputError, counted, some
from afterword.formats.scored.entries import Entry, Layout, Transcripts
from afterword.formats.scored.tabular import audio_name

Group: TypeAlias = Sequence[Entry]  # the entries that are aligned as one text
Stretches: TypeAlias = Mapping[str, Sequence[tuple[float, float]]]

_JITTER = 0.5  # seconds; words so little out of order still stand as they were recognized


class Joined(NamedTuple):
    groups: list[Group]  # one for each of the reference's
    notes: list[str]


def join(
    reference: Transcripts, systems: Sequence[Transcripts]
) -> tuple[list[str], list[Group], list[Joined]]:
    """Return the utterances' names, the reference's groups, and each system's. All are cut alike."""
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
    keys, their_keys = _recording_keys(reference, loose, channels)
    places = _in_time_order(reference, keys)
    ours: list[Group] = [[reference.entries[i] for i in rows] for rows in places.values()]
    joined, pending = [], iter(their_keys)
    for system, rows in itertools.zip_longest(systems, by_row):
        if rows is not None:
            kept = ([i for i in each if not reference.entries[i].ignored] for each in places.values())
            joined.append(
                Joined([[entry for i in each for entry in rows.groups[i]] for each in kept], rows.notes)
            )
            continue
        theirs = _in_time_order(system, next(pending))
        groups: list[Group] = [
            _outside_ignored([system.entries[i] for i in theirs.get(key, ())], group)
            for key, group in zip(places, ours, strict=True)
        ]
        joined.append(
            Joined(groups, _missing([key for key in places if key not in theirs], "recording", system))
        )
    return list(places), [[entry for entry in group if not entry.ignored] for group in ours], joined


def within(transcripts: Transcripts, stretches: Stretches) -> Transcripts:
    """Keep the entries that overlap their recording's stretches."""
    if any(entry.start is None or entry.end is None for entry in transcripts.entries):
        raise InputError("has no times, so a UEM cannot select from it", transcripts.path)
    kept = [
        entry
        for entry, name in zip(transcripts.entries, _recordings(transcripts), strict=True)
        if any(
            start <= (entry.end or 0) and (entry.start or 0) <= end
            for start, end in stretches.get(name.lower(), ())
        )
    ]
    return replace(transcripts, entries=kept)


def _by_row(reference: Transcripts, system: Transcripts) -> Joined | None:
    """Give each of the reference's rows its hypothesis, if the two are cut alike or can be."""
    if reference.layout is Layout.LINES and (system.layout is Layout.LINES or not system.entries):
        return _by_position(reference, system)
    if reference.layout is Layout.IDS and system.layout is Layout.IDS:
        return _by_id(reference, system)
    timed = all(entry.start is not None and entry.end is not None for entry in reference.entries)
    if reference.layout not in (Layout.IDS, Layout.SEGMENTS) or not timed or _shares_ids(reference, system):
        return None
    keys, (their_keys,) = _recording_keys(reference, [system], channels=True)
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
        remedy = "If lines do start with ids, give --columns id,text"
        raise InputError(f"has {sizes}, and no ids to join by. {remedy}", system.path)
    groups: list[Group] = [theirs[i : i + 1] for i in range(len(ours))]
    if not theirs:
        return Joined(groups, [f"{system.path} is empty, so every word counts as deleted."])
    return Joined(groups, ["The files have no ids, so their lines were matched by position."])


def _by_id(reference: Transcripts, system: Transcripts) -> Joined | None:
    ours, theirs = ([entry.id for entry in side.entries] for side in (reference, system))
    if reference.nist or system.nist:
        ours, theirs = (_caseless(ids, side) for ids, side in ((ours, reference), (theirs, system)))
    if ours == theirs:
        return Joined(list(zip(system.entries)), [])
    rows = dict(zip(theirs, zip(system.entries), strict=True))
    if not rows.keys() <= (known := set(ours)):
        whole, cut = (reference, system) if system.entries[0].start is not None else (system, reference)
        if known.isdisjoint(theirs) and not {e.id for e in whole.entries}.isdisjoint(_recordings(cut)):
            return None  # whole recordings, against segments of them
        raise _unknown([name for name in theirs if name not in known], ours, system)
    missing = [entry.id for name, entry in zip(ours, reference.entries, strict=True) if name not in rows]
    return Joined([rows.get(name, ()) for name in ours], _missing(missing, "utterance", system))


def _caseless(ids: list[str], side: Transcripts) -> list[str]:
    lowered = [name.lower() for name in ids]
    if len(set(lowered)) < len(ids):
        raise InputError("has ids that differ only in case, which trn files cannot tell apart", side.path)
    return lowered


def _by_time(reference: Transcripts, keys: list[str], system: Transcripts, their_keys: list[str]) -> Joined:
    """As sclite: a word goes to the first segment that ends after its middle, or else to the last."""
    groups: list[list[Entry]] = [[] for _ in keys]
    places, theirs = _in_time_order(reference, keys), _in_time_order(system, their_keys)
    overlapping = False
    for key, rows in places.items():
        ends = list(itertools.accumulate((reference.entries[i].end or 0 for i in rows), max))
        starts = (reference.entries[i].start or 0 for i in rows[1:])
        overlapping |= any(start < end - 0.5 for start, end in zip(starts, ends, strict=False))
        at = 0
        for word in (system.entries[i] for i in theirs.get(key, ())):
            at = min(bisect.bisect_right(ends, _middle(word) + 1e-9, at), len(rows) - 1)
            groups[rows[at]].append(word)
    notes = _missing([key for key in places if key not in theirs], "recording", system)
    if overlapping:
        notes.append("Reference segments overlap, and words went to the earlier one. See --metric orcwer.")
    return Joined(list(groups), notes)


def _middle(entry: Entry) -> float:
    return ((entry.start or 0) + (entry.end or 0)) / 2


def _outside_ignored(entries: list[Entry], reference: Group) -> list[Entry]:
    holes = [(each.start or 0, each.end or 0) for each in reference if each.ignored]
    return [
        entry
        for entry in entries
        if entry.start is None or not any(start <= _middle(entry) < end for start, end in holes)
    ]


def _recordings(side: Transcripts) -> list[str]:
    if side.layout is Layout.IDS:
        return [audio_name(entry.recording) if entry.recording else entry.id for entry in side.entries]
    return [entry.recording or "" for entry in side.entries]


def _shares_ids(ours: Transcripts, theirs: Transcripts) -> bool:
    """Whether `theirs` names its recordings by the ids of `ours`. A CTM has "_" where an id has a space."""
    known = {_loosely(entry.id) for entry in ours.entries} if ours.layout is Layout.IDS else set()
    names = {entry.id if theirs.layout is Layout.IDS else entry.recording or "" for entry in theirs.entries}
    return 2 * sum(_loosely(name) in known for name in names) > min(len(names), len(known))


def _loosely(name: str) -> str:
    return name.lower().replace(" ", "_")


def _recording_keys(
    reference: Transcripts, systems: Sequence[Transcripts], channels: bool
) -> tuple[list[str], list[list[str]]]:
    """Name each entry's recording, alike on both sides, and with its channel where that matters."""
    sides = [reference, *systems]
    names = [
        [entry.id for entry in side.entries]
        if all(_shares_ids(side, other) for other in (systems if side is reference else [reference]))
        else _recordings(side)
        for side in sides
    ]
    fold: Callable[[str], str] = _loosely if any(side.nist for side in sides) else str
    for each in names:  # one spelling for each recording
        spellings: dict[str, str] = {}
        first = {name: spellings.setdefault(fold(name), name) for name in dict.fromkeys(each)}
        each[:] = map(first.__getitem__, each)
    for system, theirs in zip(systems, names[1:], strict=True):
        nameless = [side for side in (reference, system) if side.layout is Layout.LINES or side.named_by_file]
        if nameless and len(set(names[0])) == 1 and len(set(theirs)) <= 1:
            theirs[:] = names[0][:1] * len(theirs)  # two files of one recording each
        elif lacking := [side for side in nameless if side.layout is Layout.LINES]:
            option = "--columns" if lacking[0] is reference else "--hyp-columns"
            cause = f"has no ids to join by. If its lines start with ids, give {option} id,text"
            raise InputError(
                f"{cause}; if no file's do, give --columns text --hyp-columns text", lacking[0].path
            )
    tracks = {(name, entry.channel) for name, entry in zip(names[0], reference.entries, strict=True)}
    if (
        channels
        and len(tracks) > len(set(names[0]))
        and all(e.channel for side in sides for e in side.entries)
    ):
        names = [
            [f"{name} {entry.channel}" for name, entry in zip(each, side.entries, strict=True)]
            for each, side in zip(names, sides, strict=True)
        ]
    shown = {fold(name): name or reference.path.stem for name in dict.fromkeys(names[0])}
    keys = []
    for side, each in zip(sides, names, strict=True):
        translated = {name: shown.get(fold(name)) for name in dict.fromkeys(each)}
        if unknown := [name for name, key in translated.items() if key is None]:
            raise _unknown(unknown, list(shown.values()), side)
        keys.append([translated[name] or "" for name in each])
    return keys[0], keys[1:]


def _in_time_order(side: Transcripts, keys: Sequence[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for i, key in enumerate(keys):
        places.setdefault(key, []).append(i)
    slack = _JITTER if side.layout is Layout.WORDS else 0
    for rows in places.values():
        starts = {i: start for i in rows if (start := side.entries[i].start) is not None}
        if len(starts) == len(rows) and any(b < a - slack for a, b in itertools.pairwise(starts.values())):
            rows.sort(key=starts.__getitem__)
    return places


def _unknown(names: Sequence[str], known: Sequence[str], system: Transcripts) -> InputError:
    return InputError(
        f"has ids that the references lack: {some(names)}. Theirs are like {some(known[:2])}", system.path
    )


def _missing(names: Sequence[str], noun: str, system: Transcripts) -> list[str]:
    counts = "missed" if system.speech_only else "deleted"
    return (
        [f"{system.path} lacks {counted(len(names), noun)}, counted as {counts}: {some(names)}."]
        if names
        else []
    )
