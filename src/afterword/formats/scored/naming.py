"""Recognizing one utterance or recording under the names that different files give it."""

import re
import unicodedata
from collections.abc import Container, Sequence
from typing import TypeVar

from afterword.errors import InputError, some
from afterword.formats.scored.entries import Layout, Transcripts

Name = TypeVar("Name", bound=str | None)

_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z\d]{1,3}$")
_AUDIO_EXTENSION = re.compile(r"(?i)\.(wav|flac|mp[34]|m4a|ogg|opus|sph|webm)$")
_LEADING_ZEROS = re.compile(r"/(?=\d+$)0*(?=\d)")
_MOST_FOLDERS = 32  # that one side's name may have before the other's


def recordings_of(side: Transcripts) -> list[str]:
    """Name each entry's recording. An audio file goes by its path, without the extension."""
    given = [entry.recording or entry.id * (side.layout is not Layout.LINES) for entry in side.entries]
    if not side.by_audio:
        return given
    names = {path: _EXTENSION.sub("", path.replace("\\", "/")) for path in dict.fromkeys(given)}
    return list(map(names.__getitem__, given))


def translate(theirs: Sequence[str], ours: Sequence[str], caseless: bool) -> dict[str, str]:
    """Map their names that are ours too, give or take an audio extension, leading folders or zeros."""
    known = dict.fromkeys(ours)
    found = {name: name for name in theirs if name in known}
    if not (rest := [name for name in dict.fromkeys(theirs) if name not in known]):
        return found

    def plain(name: str) -> str:
        name = "/" + _AUDIO_EXTENSION.sub("", name).replace("\\", "/").removeprefix("./").lstrip("/")
        return name.lower().replace(" ", "_") if caseless else name  # NIST's formats cannot hold a space

    def endings(path: str) -> list[str]:
        """The whole comes first. A spreadsheet makes 7 of 007."""
        path = _LEADING_ZEROS.sub("/", path)
        parts = path.rsplit("/", _MOST_FOLDERS)[1:]
        return list(dict.fromkeys([path, *("/" + "/".join(parts[i:]) for i in range(len(parts)))]))

    whole: dict[str, list[str]] = {}
    partial: dict[str, list[str]] = {}
    for name in known:
        forms = endings(plain(name))
        whole.setdefault(forms[0], []).append(name)
        for ending in forms:
            partial.setdefault(ending, []).append(name)
    taken = {name: plain(name) for name in found}
    for name in rest:
        path = plain(name)
        forms = endings(path)
        candidates = next(filter(None, map(whole.get, forms)), None) or partial.get(forms[0], [])
        if len(candidates) > 1:  # 07 and 007 may both be there
            candidates = [
                each for each in candidates if plain(each).endswith(path) or path.endswith(plain(each))
            ]
        if len(candidates) == 1 and taken.setdefault(candidates[0], path) == path:
            found[name] = candidates[0]
    return found


def names_utterances(side: Transcripts, other: Transcripts) -> bool:
    """Whether `other` calls its recordings by the utterance ids of `side`, as a CTM per utterance does."""
    if side.layout is not Layout.IDS or (
        other.layout is Layout.IDS and other.entries and other.entries[0].recording
    ):
        return False
    names = set(recordings_of(other))
    shared = translate(list(names), [entry.id for entry in side.entries], side.nist or other.nist)
    return 2 * len(shared) > min(len(names), len(side.entries))


def recording_keys(
    reference: Transcripts, systems: Sequence[Transcripts], channels: bool
) -> tuple[list[str], list[list[str]]]:
    """Name each entry's recording, alike on all sides, and with its channel where that matters."""
    sides = [reference, *systems]
    caseless = any(side.nist for side in sides)
    names = [
        [entry.id for entry in side.entries]
        if all(names_utterances(side, other) for other in (systems if side is reference else [reference]))
        else recordings_of(side)
        for side in sides
    ]
    names = [one_spelling(each) if caseless else each for each in names]
    for system, theirs in zip(systems, names[1:], strict=True):
        nameless = [side for side in (reference, system) if side.layout is Layout.LINES or side.named_by_file]
        if nameless and len(set(names[0])) == 1 and len(set(theirs)) <= 1:
            theirs[:] = names[0][:1] * len(theirs)  # two files of one recording each
        elif lacking := [side for side in nameless if side.layout is Layout.LINES]:
            raise _no_ids(lacking[0], lacking[0] is reference)
        else:
            theirs[:] = _translated(theirs, names[0], caseless, system)
    names = [[name or reference.path.stem for name in each] for each in names]
    if channels and all(entry.channel for side in sides for entry in side.entries):
        tracks = [
            [f"{name} {entry.channel}" for name, entry in zip(each, side.entries, strict=True)]
            for each, side in zip(names, sides, strict=True)
        ]
        # With one channel each, "1" and "A" are the same.
        if any(len(set(a)) > len(set(b)) for a, b in zip(tracks, names, strict=True)):
            ours = one_spelling(tracks[0])
            return ours, [_translated(a, ours, True, b) for a, b in zip(tracks[1:], systems, strict=True)]
    return names[0], names[1:]


def _translated(theirs: Sequence[str], ours: Sequence[str], caseless: bool, system: Transcripts) -> list[str]:
    found = translate(theirs, ours, caseless)
    if not found.keys() >= set(theirs):
        raise unknown_names(theirs, found, ours, system)
    return list(map(found.__getitem__, theirs))


def unknown_names(
    theirs: Sequence[str], found: Container[str], ours: Sequence[str], system: Transcripts
) -> InputError:
    unknown = some([name for name in dict.fromkeys(theirs) if name not in found])
    examples = some(list(dict.fromkeys(ours))[:2])
    return InputError(f"has ids that the references lack: {unknown}. Theirs are like {examples}", system.path)


def one_spelling(names: Sequence[Name]) -> list[Name]:
    """Give names that differ only in case, spacing or Unicode form the spelling that comes first."""
    spellings: dict[object, Name] = {}
    first = {
        name: spellings.setdefault(name and unicodedata.normalize("NFKC", str(name)).casefold().strip(), name)
        for name in dict.fromkeys(names)
    }
    return list(map(first.__getitem__, names))


def _no_ids(side: Transcripts, is_reference: bool) -> InputError:
    ours, theirs = ("--columns", "--hyp-columns")[:: 1 if is_reference else -1]
    return InputError(
        f"has no ids, and the other side has. If its lines do start with ids, give {ours} id,text; "
        f"or if the other side is plain text whose first words are not ids, give {theirs} text",
        side.path,
    )
