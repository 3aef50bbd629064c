"""Manifests: tables with one utterance a row."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from afterword.errors import InputError, some
from afterword.formats import plain_text, tables
from afterword.formats.cells import entries
from afterword.formats.files import PathLike, byte_blocks, decode, plain_suffix, read_text
from afterword.formats.headerless import guess_columns
from afterword.formats.ids import check_unique, name_by_audio
from afterword.formats.sheets import check_as_typed
from afterword.formats.tables import JSON_SUFFIXES, TABLE_SUFFIXES, Grid, Row, column_key
from afterword.records import Utterance

# Our name first, then those of NeMo, Common Voice, Hugging Face audio folders and common usage.
COLUMNS = {
    "id": ("id", "utterance_id", "utt_id"),
    "audio": ("audio", "audio_filepath", "audio_path", "file_name", "path", "filename", "file"),
    "text": ("text", "sentence", "transcription", "transcript", "reference", "ref", "ground_truth"),
    "speaker": ("speaker", "speaker_id", "client_id"),
    "start": ("start", "offset"),
    "end": ("end",),
    "duration": ("duration",),
    "language": ("language", "locale", "lang"),
    "phrases": ("phrases",),
    "keywords": ("keywords",),
    **{name: (name,) for name in ("channel", "entities", "recording", "words", "nbest", "rank", "score")},
}
PREDICTED_TEXT = "pred_text"  # NeMo writes its hypothesis here, and leaves the reference in `text`

_ROWS_AT_ONCE = 10_000
_PREDICTIONS = ("prediction", "pred", "hypothesis", "hyp")
_KEYS = ("key", "utt")  # ids, where there is no audio to name a row by
# By themselves these do not make a row a header.
_NOT_HEADERS = {"language", "channel", "entities", "recording", "words", "nbest", "rank", "score"}
_KNOWN = {
    PREDICTED_TEXT,
    *_PREDICTIONS,
    *_KEYS,
    *(alias for name in COLUMNS.keys() - _NOT_HEADERS for alias in COLUMNS[name]),
}


class Manifest:
    """A table's rows, read a column at a time, so that a column that is not needed costs nothing."""

    def __init__(self, rows: list[Row], path: Path, hypotheses: bool = False) -> None:
        self.rows, self.path = rows, path
        self.cells = [row.cells for row in rows]
        self._hypotheses = hypotheses
        self.names = list(dict.fromkeys(itertools.chain.from_iterable(self.cells)))

    def has(self, column: str) -> bool:
        return bool(self.names_of(column))

    def names_of(self, column: str) -> list[str]:
        return _named(column, self.names, self._hypotheses)

    def values(self, column: str) -> list[Any]:
        names = self.names_of(column)
        if len(names) < 2:
            return [cells.get(names[0]) for cells in self.cells] if names else [None] * len(self.rows)
        return [next((cells[name] for name in names if name in cells), None) for cells in self.cells]

    def texts(self, column: str) -> list[str | None]:
        values = self.values(column)
        if not set(map(type, values)) <= {str, int, float, type(None)}:
            for row, cell in zip(self.rows, values, strict=True):
                if isinstance(cell, list | dict):
                    raise InputError(f"{column} must be text, not a list or object", self.path, row.line)
                if column == "text":
                    check_as_typed(cell, column, self.path, row.line)
        return [None if value is None else str(value).strip() for value in values]

    def required(self, column: str) -> list[str]:
        texts = self.texts(column)
        for blank in (None, "") if column == "audio" else (None,):
            if blank in texts:
                line, cells = self.rows[texts.index(blank)]
                named = self.names_of(column)
                remedy = "Fill it in" if named else f"Its columns are {some(list(cells), 12)}"
                raise InputError(f"has no {(*named, column)[0]!r}. {remedy}", self.path, line)
        return texts  # type: ignore[return-value]

    def numbers(self, column: str, finite: bool = True) -> list[float]:
        cells = zip(*tables.with_decimal_points(self.values(column), scores=True), self.rows, strict=True)
        return [tables.signed(cell, column, self.path, row.line, finite) for cell, row in cells]

    def labels(self, column: str) -> list[str | None]:
        return [text or None for text in self.texts(column)] if self.has(column) else [None] * len(self.rows)

    def lists(self, column: str) -> list[tuple[str, ...] | None]:
        cells = zip(self.values(column), self.rows, strict=True)
        return [None if cell is None else entries(cell, column, self.path, row.line) for cell, row in cells]

    @functools.cached_property
    def audio(self) -> list[Path | None]:
        return [locate(name, self.path.parent) if name else None for name in self.labels("audio")]

    @functools.cached_property
    def times(self) -> tuple[list[float | None], list[float | None]]:
        starts, ends, durations = tables.with_decimal_points(*map(self.values, ("start", "end", "duration")))
        if self.has("start") or self.has("end"):
            for i, (row, duration) in enumerate(zip(self.rows, durations, strict=True)):
                start = starts[i] = tables.number(starts[i], "start", self.path, row.line)
                end = tables.number(ends[i], "end", self.path, row.line)
                if start is not None and end is None:
                    duration = tables.number(duration, "duration", self.path, row.line)
                    end = start + duration if duration else None
                if end is not None and end <= (start or 0):
                    raise InputError(f"ends at {end} s, which is not after its start", self.path, row.line)
                ends[i] = end
        return starts, ends

    def ids(self, unique: bool = True) -> list[str]:
        ids = [text or "" for text in self.texts("id")]
        if "" in ids:
            ids = name_by_audio(ids, self.audio, self.times[0])
        if "" in ids:
            cause = "has no id, and no audio to name it by. Add an 'id' column"
            raise InputError(cause, self.path, self.rows[ids.index("")].line)
        if unique:
            check_unique(ids, [row.line for row in self.rows], self.path)
        return ids

    def utterances(self, ids: Sequence[str] | None = None) -> list[Utterance]:
        fields = zip(
            self.ids() if ids is None else ids,
            self.audio,
            self.texts("text"),
            self.labels("speaker"),
            *self.times,
            [phrases or () for phrases in self.lists("phrases")],
            self.lists("keywords"),
            self.cells,
            self.labels("language"),
            strict=True,
        )
        return [Utterance(*each) for each in fields]


def read_manifest(
    path: Path, needs: Sequence[str] = (), columns: Sequence[str] | None = None
) -> list[Utterance]:
    """Read a table whose rows all have the columns in `needs`. `columns` names those of a headerless one."""
    manifest = open_manifest(path, columns)
    for need in needs:
        manifest.required(need)
    return manifest.utterances()


def open_manifest(
    path: Path,
    columns: Sequence[str] | None = None,
    hypotheses: bool = False,
    text: str | None = None,
    as_json: bool = False,
) -> Manifest:
    """`text` is the file's, if it has been read already."""
    option = columns_option(hypotheses)
    if text is None and plain_suffix(path) != ".xlsx":
        text = read_text(path)
    if as_json or plain_suffix(path) in JSON_SUFFIXES:
        rows = tables.read_json_rows(path, text=text)
    elif text is not None and is_plain_text(path, text, columns):
        lines = plain_text.lines_of(text)
        if columns is None:
            with_ids = plain_text.start_with_ids(plain_text.first_words(lines))
            columns = plain_text.columns_for(with_ids, option, path)
        rows = plain_text.rows_of(lines, columns)
    else:
        rows = _grid_rows(tables.read_grid(path, _KNOWN, text), columns, option, path)
    if not rows and not hypotheses:
        raise InputError("has no rows", path)
    return Manifest(rows, path, hypotheses)


def manifest_blocks(path: Path, columns: Sequence[str] | None = None) -> Iterator[Manifest]:
    """Yield a manifest some thousands of rows at a time. A workbook or a JSON list comes whole."""
    suffix = plain_suffix(path)
    if suffix == ".xlsx" or suffix not in TABLE_SUFFIXES:
        yield open_manifest(path, columns)
        return
    blocks: Iterator[tuple[int, str]] = ((line, decode(data, path, line)) for line, data in byte_blocks(path))
    head = list(itertools.islice(blocks, 2))
    blocks = itertools.chain(head, blocks)
    if len(head) < 2 or (suffix in JSON_SUFFIXES and tables.is_json_list(head[0][1])):
        yield open_manifest(path, columns, text="".join(text for _, text in blocks))
        return
    if suffix in JSON_SUFFIXES:
        parts = (tables.read_json_rows(path, None, text, line) for line, text in blocks)
    else:
        grids = tables.read_grids(path, _KNOWN, (text for _, text in blocks), _ROWS_AT_ONCE)
        parts = (_grid_rows(grid, columns, columns_option(False), path) for grid in grids)
    yield from (Manifest(rows, path) for rows in parts if rows)


def columns_option(hypotheses: bool) -> str:
    return "--hyp-columns" if hypotheses else "--columns"


def is_plain_text(path: Path, text: str, columns: Sequence[str] | None) -> bool:
    """A tab here and there is white space. One in every line, or a header, makes a table."""
    if plain_suffix(path) in TABLE_SUFFIXES:
        return False
    if columns and "id" not in columns and len(columns) == 1:
        return True
    if "\t" not in text:
        lines = [line for line in text.split("\n", 40)[:40] if line.strip()]
        return not (len(lines) > 1 and tables.leading_id_separator(lines))
    if tables.read_grid(path, _KNOWN, "\n".join(text.split("\n", 40)[:40])).header is not None:
        return False
    return any("\t" not in line and " " in line.strip() for line in text.split("\n"))


def find_columns(names: Iterable[str]) -> Mapping[str, str]:
    """Map our column names to the file's."""
    return _columns_among(tuple(names))


@functools.lru_cache(64)  # a file's rows ask one after another
def _columns_among(names: tuple[str, ...]) -> Mapping[str, str]:
    return {column: found[0] for column in COLUMNS if (found := _named(column, names, False))}


def _named(column: str, names: Sequence[str], hypotheses: bool) -> list[str]:
    keys = list(map(column_key, names))

    def among(aliases: Sequence[str]) -> list[str]:
        return [name for alias in aliases for name, key in zip(names, keys, strict=True) if key == alias]

    if column == "text":
        # `transcribe` passes other systems' columns on, and puts its own result in `text`.
        predicted = among([PREDICTED_TEXT, *(() if "nbest" in names and "text" in names else _PREDICTIONS)])
        return predicted[:1] if hypotheses and predicted else among(COLUMNS[column])
    return among(COLUMNS[column]) or (among(_KEYS) if column == "id" and not among(COLUMNS["audio"]) else [])


def recording_of(utterance: Utterance) -> str | None:
    """Return its row's `recording`."""
    named = utterance.columns.get(find_columns(utterance.columns).get("recording", ""))
    return None if named in (None, "") else str(named).strip()


def check_audio(utterances: Sequence[Utterance], path: PathLike) -> None:
    if not any(utterance.audio and os.path.exists(utterance.audio) for utterance in utterances):
        cause = f"none of its audio exists, such as {utterances[0].audio}. Paths are relative to the manifest"
        raise InputError(cause, path)


def _grid_rows(grid: Grid, columns: Sequence[str] | None, option: str, path: Path) -> list[Row]:
    if columns and grid.header is not None:  # the user says there is none, so only a sure one is skipped
        header = grid.rows[grid.header][1]
        if sum(column_key(cell) in _KNOWN for cell in header) < min(2, len(header)):
            grid = grid._replace(header=None)
    if grid.header is None and columns is None and not (columns := guess_columns(grid)):
        cause = f"has no header that names id, audio or text. Add one, or give {option} if the command has it"
        raise InputError(cause, path, grid.rows[0][0])
    rows = tables.name_columns(grid, path, columns)
    if rows and len(rows[0].cells) == 1 and _named("text", list(rows[0].cells), True):
        return _with_blank_rows(rows, 1 if grid.header is None else grid.rows[grid.header][0] + 1)
    return rows


def _with_blank_rows(rows: list[Row], line: int) -> list[Row]:
    """In a lone column of texts a blank row is an empty text, and later rows must keep their places."""
    filled = []
    for row in rows:
        filled += [*(Row(blank, dict.fromkeys(row.cells, "")) for blank in range(line, row.line)), row]
        line = row.line + 1 + sum(str(cell).count("\n") for cell in row.cells.values())
    return filled


def locate(audio: str, folder: Path) -> Path:
    """Find audio beside the manifest, under Windows separators, or in Common Voice's `clips` folder."""
    if os.path.exists(plain := folder / audio):
        return plain
    slashed = folder / audio.replace("\\", "/")
    return next(filter(os.path.exists, (slashed, folder / "clips" / audio)), slashed)
