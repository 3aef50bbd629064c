"""Telling the formats apart, by extension and then by content, in files and in folders."""

import itertools
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from afterword.errors import InputError, some
from afterword.formats import plain_text
from afterword.formats.files import files_under, plain_suffix, read_text
from afterword.formats.manifest import Manifest, columns_option, find_columns, is_plain_text, open_manifest
from afterword.formats.scored import documents, nist, subtitles
from afterword.formats.scored.entries import Entry, Layout, Transcripts
from afterword.formats.scored.naming import one_spelling, recordings_of
from afterword.formats.scored.tabular import read_table
from afterword.formats.sources import is_media
from afterword.formats.tables import TABLE_SUFFIXES

_READERS: dict[str, Callable[[str, Path], Transcripts]] = {
    ".trn": nist.read_trn,
    ".stm": nist.read_stm,
    ".ctm": nist.read_ctm,
    ".rttm": nist.read_rttm,
    ".srt": subtitles.read_subtitles,
    ".vtt": subtitles.read_subtitles,
    ".nlp": documents.read_nlp,
}
_IN_FOLDERS = {*_READERS, *TABLE_SUFFIXES, ".txt", ".text", ".lab", ".ref", ".hyp"}
_NOT_TRANSCRIPTS = re.compile(r"(?i)(readme|licen[cs]e)(\.txt)?|.*\.(wer_tag|norm)\.json")
_SAMPLED_LINES = 50


class _PlainText(NamedTuple):
    """Lines that may start with ids. The other side helps to tell."""

    path: Path
    lines: list[str]


def read_sides(
    reference: Path,
    hypotheses: Sequence[Path],
    columns: Sequence[str] | None = None,
    hypothesis_columns: Sequence[str] | None = None,
) -> tuple[Transcripts, list[Transcripts]]:
    ours = _read(reference, columns, False)
    theirs = [_read(path, hypothesis_columns, True) for path in hypotheses]
    ours, settled = _settle_all(ours, theirs, False)
    if not ours.entries:
        raise InputError("has no rows", reference)
    return _tidy_speakers(ours), list(map(_tidy_speakers, settled))


def _settle_all(
    first: Transcripts | _PlainText, others: Sequence[Transcripts | _PlainText], is_hypothesis: bool
) -> tuple[Transcripts, list[Transcripts]]:
    twin = first
    if isinstance(first, _PlainText):
        first = _settle(first, others[0], is_hypothesis) if others else _settle_alone(first)
        twin = twin if first.layout is Layout.LINES else first
    return first, [_settle(each, twin, True) if isinstance(each, _PlainText) else each for each in others]


def _tidy_speakers(side: Transcripts) -> Transcripts:
    given = [entry.speaker for entry in side.entries]
    if (speakers := one_spelling(given)) == given:
        return side
    return replace(
        side, entries=[each._replace(speaker=name) for each, name in zip(side.entries, speakers, strict=True)]
    )


def read_transcripts(path: Path, columns: Sequence[str] | None = None) -> Transcripts:
    read = _read(path, columns, False)
    return read if isinstance(read, Transcripts) else _settle_alone(read)


def read_references(path: Path, columns: Sequence[str] | None, system: Transcripts) -> Transcripts:
    read = _read(path, columns, False)
    return _tidy_speakers(read if isinstance(read, Transcripts) else _settle(read, system, False))


def read_systems(paths: Sequence[Path], columns: Sequence[str] | None) -> list[Transcripts]:
    """Read hypotheses that have no references. Plain text is told from ids by the other systems."""
    first, *others = (_read(path, columns, True) for path in paths)
    first, settled = _settle_all(first, others, True)
    return [first, *settled]


def read_lines(text: str, columns: Sequence[str] | None) -> Transcripts:
    plain = _PlainText(Path("standard input"), plain_text.lines_of(text))
    return _as_rows(plain, columns, False) if columns else _settle_alone(plain)


def _settle_alone(plain: _PlainText) -> Transcripts:
    """With no other side to ask, lines have ids only if several plainly do."""
    firsts = plain_text.first_words(plain.lines)
    with_ids = len(firsts) > 1 and plain_text.start_with_ids(firsts)
    return _as_rows(plain, plain_text.WITH_IDS if with_ids else plain_text.WITHOUT_IDS, False)


def _read(path: Path, columns: Sequence[str] | None, hypotheses: bool) -> Transcripts | _PlainText:
    if path.is_dir():
        return _read_folder(path, columns, hypotheses)
    if is_media(path):
        raise InputError("is audio, not a transcript. Run transcribe on it first", path)
    suffix = plain_suffix(path)
    if suffix == ".uem":
        raise InputError("says which stretches to score. Give it with --uem", path)
    text = None if suffix == ".xlsx" else read_text(path)
    if text is not None:
        if suffix not in (*_READERS, *TABLE_SUFFIXES) and not columns:
            suffix = _suffix_by_content(text, path)
        if suffix in _READERS:
            return _READERS[suffix](text, path)
        if suffix == ".json" and (whole := _one_object(text, path)):
            return whole
        if suffix != ".json" and not columns and is_plain_text(path, text, columns):
            return _PlainText(path, plain_text.lines_of(text))
    return read_table(open_manifest(path, columns, hypotheses, text, as_json=suffix == ".json"), hypotheses)


def _suffix_by_content(text: str, path: Path) -> str:
    lines = [" ".join(line.split()) for _, line in itertools.islice(nist.content_lines(text), _SAMPLED_LINES)]
    if not lines:
        return ""
    if lines[0].startswith("WEBVTT") or any(map(subtitles.CUE_TIMES.fullmatch, lines[:2])):
        return ".srt"
    if lines[0].lower().startswith("token|speaker"):
        return ".nlp"
    if re.match(r'\[?\s*\{\s*"[^"]*"\s*:', text.lstrip()):
        return ".json"
    for suffix, signature in nist.SIGNATURES.items():
        fitting = [bool(signature.fullmatch(line)) for line in lines]
        if 2 * sum(fitting) > len(lines):  # a faulty line is then reported, and not scored as words
            return suffix
    endings = [match[1] for line in lines if (match := re.search(r"\(([^\s()]+)\)$", line))]
    if len(set(endings)) == len(lines) > 1:
        raise InputError(
            "its lines may end in ids. If so, end its name in .trn; if not, give --columns text", path
        )
    return ""


def _one_object(text: str, path: Path) -> Transcripts | None:
    """Read JSON that is not rows: one recording's transcript, or texts by id."""
    repeated: list[str] = []

    def checked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        keys = sorted(key for key, _ in pairs)
        repeated[:] = [a for a, b in itertools.pairwise(keys) if a == b]  # the outermost object comes last
        return dict(pairs)

    try:
        value = json.loads(text, object_pairs_hook=checked) if text.lstrip().startswith("{") else None
    except (ValueError, RecursionError) as error:
        if text.lstrip().startswith("{\n"):
            raise InputError(f"is not valid JSON: {error}", path) from None
        return None
    if not isinstance(value, dict) or "session_id" in value:
        return None
    named = find_columns(list(value))
    if documents.segments_key(value) or ("text" in value and not {"id", "audio"} & named.keys()):
        return documents.read_whisper(value, path)
    if "text" in named or not all(isinstance(each, str) for each in value.values()):
        return None
    if repeated:
        raise InputError(f"repeats the ids {some(repeated)}. Ids must differ", path)
    return Transcripts(path, Layout.IDS, [Entry(name, said) for name, said in value.items()])


def _settle(plain: _PlainText, other: Transcripts | _PlainText, hypotheses: bool) -> Transcripts:
    firsts = plain_text.first_words(plain.lines)
    with_ids: bool | None
    if isinstance(other, _PlainText):
        with_ids = plain_text.start_with_ids(firsts, twin=plain_text.first_words(other.lines))
    else:
        with_ids = plain_text.start_with_ids(firsts, _names_in(other))
        if with_ids is None and (other.layout is Layout.LINES or other.named_by_file):
            with_ids = False
    if not firsts:
        with_ids = not (isinstance(other, _PlainText) or other.layout is Layout.LINES)
    return _as_rows(
        plain, plain_text.columns_for(with_ids, columns_option(hypotheses), plain.path), hypotheses
    )


def _names_in(other: Transcripts) -> set[str]:
    if other.layout is Layout.LINES:
        return set()
    names = {name.rpartition("/")[2] for name in set(recordings_of(other))}
    return names.union([entry.id for entry in other.entries]) if other.layout is Layout.IDS else names


def _as_rows(plain: _PlainText, columns: Sequence[str], hypotheses: bool) -> Transcripts:
    rows = plain_text.rows_of(plain.lines, columns)
    read = read_table(Manifest(rows, plain.path, hypotheses), hypotheses)
    return read if "id" in columns else replace(read, layout=Layout.LINES)


def _read_folder(folder: Path, columns: Sequence[str] | None, hypotheses: bool) -> Transcripts:
    """A file is the transcript of the recording that it is named after, unless it has ids of its own."""
    if (folder / "text").is_file():  # one of Kaldi's
        return read_transcripts(folder / "text", columns or plain_text.WITH_IDS)
    files = [
        file
        for file in files_under(folder)
        if plain_suffix(file) in _IN_FOLDERS and not _NOT_TRANSCRIPTS.fullmatch(file.name)
    ]
    if not files:
        raise InputError("is a folder with no transcripts in it", folder)
    read = [_read(file, columns, hypotheses) for file in files]
    plain = [each for each in read if isinstance(each, _PlainText)]
    firsts = [word for each in plain for word in plain_text.first_words(each.lines)]
    own_names = {documents.name_of(each.path) for each in plain}
    with_ids = bool(firsts) and plain_text.start_with_ids(
        firsts, own_names if set(firsts) <= own_names else ()
    )
    chosen = plain_text.columns_for(with_ids, columns_option(hypotheses), folder)
    parts = [_as_rows(each, chosen, hypotheses) if isinstance(each, _PlainText) else each for each in read]
    parts = [
        documents.document(part.path, part.entries) if part.layout is Layout.LINES else part for part in parts
    ]
    return _merge(_one_per_recording(parts, folder), folder)


def _one_per_recording(parts: list[Transcripts], folder: Path) -> list[Transcripts]:
    """Whisper writes each transcript in five formats. Subfolders are part of a recording's name."""
    by_place: dict[object, Transcripts] = {}
    for part in parts:
        place = (part.path.parent, documents.name_of(part.path)) if part.named_by_file else part.path
        kept = by_place.setdefault(place, part)
        if kept is not part and _letters(kept) != _letters(part):
            raise InputError(
                f"is a second transcript of the recording in {kept.path.name}. Keep one", part.path
            )
    return [
        documents.renamed(part, part.path.parent.relative_to(folder).as_posix())
        if part.named_by_file and part.path.parent != folder
        else part
        for part in by_place.values()
    ]


def _letters(part: Transcripts) -> str:
    return "".join([word for entry in part.entries for word in entry.text.split()])


def _merge(parts: list[Transcripts], folder: Path) -> Transcripts:
    parts = [part for part in parts if part.entries] or parts[:1]
    first = parts[0]
    if other := next(
        (p for p in parts if (p.layout, p.speech_only) != (first.layout, first.speech_only)), None
    ):
        cause = f"mixes kinds of transcript, such as {first.path.name} and {other.path.name}. Keep one kind"
        raise InputError(cause, folder)
    entries = [entry for part in parts for entry in part.entries]
    if first.layout is Layout.WORDS:  # a CTM names no speaker, so a file stands for one
        entries = [each._replace(columns={"file": part.path.name}) for part in parts for each in part.entries]
    if first.layout is Layout.IDS:
        seen: dict[str, Path] = {}
        for part in parts:
            for entry in part.entries:
                if seen.setdefault(entry.id, part.path) != part.path:
                    raise InputError(
                        f"repeats the id {entry.id!r} of {seen[entry.id]}. Ids must differ", part.path
                    )
    return replace(
        first, path=folder, entries=entries, named_by_file=False, files=[part.path for part in parts]
    )
