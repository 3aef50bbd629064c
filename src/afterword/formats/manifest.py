"""Manifests and transcript files: one utterance a row."""

import ast
import contextlib
import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from afterword.errors import InputError, some
from afterword.formats import tables
from afterword.formats.files import plain_suffix, read_text
from afterword.formats.tables import JSON_SUFFIXES, TABLE_SUFFIXES, Row, column_key
from afterword.records import Utterance

# Our name first, then those of NeMo, Common Voice, Hugging Face audio folders and common usage.
COLUMNS = {
    "id": ("id", "utterance_id", "utt_id"),
    "audio": ("audio", "audio_filepath", "audio_path", "file_name", "path", "filename", "file"),
    "text": ("text", "sentence", "transcription", "transcript"),
    "speaker": ("speaker", "speaker_id", "client_id"),
    "start": ("start", "offset"),
    "end": ("end",),
    "duration": ("duration",),
    "phrases": ("phrases",),
    "keywords": ("keywords",),
}
PREDICTED_TEXT = "pred_text"  # NeMo writes its hypothesis here, and leaves the reference in `text`

LINE_ID = "line {}"  # for text without ids

_KNOWN = {PREDICTED_TEXT, *(alias for aliases in COLUMNS.values() for alias in aliases)}
_ID_LIKE = re.compile(r"\S*[\d_]\S*")
_SHORT_NUMBER = re.compile(r"\W?[1-9][\d,.:]{0,4}\W?")


def read_manifest(
    path: Path,
    needs: Sequence[str] = (),
    columns: Sequence[str] | None = None,
    *,
    hypotheses: bool = False,
    unique: bool = True,
) -> list[Utterance]:
    """Read a table whose rows all have the columns in `needs`. `columns` names those of a headerless one."""
    rows = _read_rows(path, columns, "--hyp-columns" if hypotheses else "--columns")
    if not rows and not hypotheses:
        raise InputError("has no rows", path)
    layouts: dict[tuple[str, ...], dict[str, str]] = {}
    utterances = []
    for row in rows:
        names = tuple(row.cells)
        if names not in layouts:
            layouts[names] = find_columns(names, hypotheses)
        values = {ours: row.cells[theirs] for ours, theirs in layouts[names].items()}
        for need in needs:
            if values.get(need) is None or (need == "audio" and not str(values[need]).strip()):
                remedy = "Fill it in" if need in values else f"Its columns are {some(names, 12)}"
                cause = f"has no {need!r}. {remedy}"
                raise InputError(cause, path, row.line)
        utterances.append(_utterance(values, row, path))
    if unique:
        utterances = name_by_audio(utterances)
        _check_ids(utterances, rows, path)
    return utterances


def find_columns(names: Sequence[str], hypotheses: bool = False) -> dict[str, str]:
    """Map our column names to the file's."""
    present = {column_key(name): name for name in names}
    found = {}
    for ours, aliases in COLUMNS.items():
        wanted = (PREDICTED_TEXT, *aliases) if hypotheses and ours == "text" else aliases
        if theirs := next((present[alias] for alias in wanted if alias in present), None):
            found[ours] = theirs
    return found


def name_by_audio(utterances: list[Utterance]) -> list[Utterance]:
    """Give utterances without an id their file's name, with as much of its path as tells them apart."""

    def name(utterance: Utterance, depth: int) -> str:
        assert utterance.audio is not None
        parts = utterance.audio.absolute().parts
        base = "/".join(parts[-depth:]).lstrip("/") if depth else utterance.audio.stem
        return base if utterance.start is None else f"{base}_{utterance.start:.2f}"

    named = list(utterances)
    pending = [i for i, utterance in enumerate(utterances) if utterance.audio and not utterance.id]
    for depth in range(8):
        for i in pending:
            named[i] = replace(utterances[i], id=name(utterances[i], depth))
        if pending:
            uses = Counter(utterance.id for utterance in named)
            pending = [i for i in pending if uses[named[i].id] > 1]
    for i in pending:  # true repeats, which the caller reports
        named[i] = replace(utterances[i], id=name(utterances[i], 0))
    return named


def _read_rows(path: Path, columns: Sequence[str] | None, option: str) -> list[Row]:
    suffix = plain_suffix(path)
    if suffix in JSON_SUFFIXES:
        return tables.read_json_rows(path)
    if suffix not in TABLE_SUFFIXES and "\t" not in (text := read_text(path)):
        return _text_rows(text, columns, option, path)
    grid = tables.read_grid(path, _KNOWN)
    if columns and grid.header is not None:  # the user says there is none, so only a sure one is skipped
        header = grid.rows[grid.header][1]
        if sum(column_key(cell) in _KNOWN for cell in header) < min(2, len(header)):
            grid = grid._replace(header=None)
    if grid.header is None and columns is None:
        narrow = all(len(cells) < 2 for _, cells in grid.rows)
        if grid.rows and (narrow or grid.line_wider_than(2)):
            cause = f"has no header that names id, audio or text. Add one, or name the columns with {option}"
            raise InputError(cause, path, grid.rows[0][0])
        columns = ("id", "text")
    return tables.name_columns(grid, path, columns)


def _text_rows(text: str, columns: Sequence[str] | None, option: str, path: Path) -> list[Row]:
    """Read lines that are each an id and its text, or text alone, which the line number then identifies."""
    lines = text.removesuffix("\n").split("\n") if text else []
    if columns is None:
        firsts = [line.split(None, 1)[0] for line in lines if line.strip()]
        id_like = sum(bool(_ID_LIKE.fullmatch(first)) for first in firsts)
        if id_like == len(firsts) and not any(map(_SHORT_NUMBER.fullmatch, firsts)):
            columns = ("id", "text")
        elif id_like * 2 <= len(firsts):
            columns = ("text",)
        else:
            cause = f"its lines may or may not start with ids. Say which: {option} id,text or {option} text"
            raise InputError(cause, path)
    if "id" not in columns:
        return [Row(n, {"id": LINE_ID.format(n), "text": line}) for n, line in enumerate(lines, 1)]
    split = (
        (n, [*line.split(None, len(columns) - 1), *[""] * len(columns)]) for n, line in enumerate(lines, 1)
    )
    return [Row(n, dict(zip(columns, cells, strict=False))) for n, cells in split if cells[0]]


def _utterance(values: dict[str, Any], row: Row, path: Path) -> Utterance:
    def text(column: str) -> str | None:
        value = values.get(column)
        if isinstance(value, list | dict):
            raise InputError(f"{column} must be text, not a list or object", path, row.line)
        return None if value is None else str(value).strip()

    start = end = None
    if "start" in values or "end" in values:
        start, end = (tables.number(values.get(name), name, path, row.line) for name in ("start", "end"))
        if start is not None and end is None:
            duration = tables.number(values.get("duration"), "duration", path, row.line)
            end = start + duration if duration else None
        if end is not None and end <= (start or 0):
            raise InputError(f"ends at {end} s, which is not after its start", path, row.line)
    audio, keywords = text("audio"), values.get("keywords")
    return Utterance(
        id=text("id") or "",
        audio=_locate(audio, path.parent) if audio else None,
        text=text("text"),
        speaker=text("speaker") or None,
        start=start,
        end=end,
        phrases=_entries(values.get("phrases"), "phrases", path, row.line),
        keywords=None if keywords is None else _entries(keywords, "keywords", path, row.line),
        columns=row.cells,
    )


def _locate(audio: str, folder: Path) -> Path:
    """Find audio beside the manifest, under Windows separators, or in Common Voice's `clips` folder."""
    places = [folder / audio, folder / audio.replace("\\", "/"), folder / "clips" / audio]
    return next((place for place in places if os.path.exists(place)), places[0])


def _entries(value: Any, column: str, path: Path, line: int) -> tuple[str, ...]:
    """Read a list, or a cell that spells one: ["a", "b"], or entries between semicolons, bars or commas."""
    if value is None:
        return ()
    if isinstance(value, str) and value.lstrip().startswith("["):
        for parse in (json.loads, ast.literal_eval):  # pandas writes lists as Python does
            with contextlib.suppress(ValueError, SyntaxError, RecursionError, MemoryError):
                value = parse(value.strip())
                break
        else:
            raise InputError(f'{column} is not a whole list such as ["a", "b"]', path, line)
    if not isinstance(value, list | dict):
        value = re.split(r"[;|\n]|,(?!\d)", str(value))
    if isinstance(value, dict) or not all(isinstance(entry, str) for entry in value):
        raise InputError(f"{column} must be a list of texts", path, line)
    return tuple(filter(None, map(str.strip, value)))


def _check_ids(utterances: list[Utterance], rows: list[Row], path: Path) -> None:
    first_lines: dict[str, int] = {}
    for utterance, row in zip(utterances, rows, strict=True):
        if not utterance.id:
            raise InputError("has no id, and no audio to name it by. Add an 'id' column", path, row.line)
        if utterance.id in first_lines:
            cause = f"repeats the id {utterance.id!r} of line {first_lines[utterance.id]}. Ids must differ"
            raise InputError(cause, path, row.line)
        first_lines[utterance.id] = row.line
