"""Normalizing a file. Ids stay as they are, and so do a manifest's other columns."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from afterword.formats.manifest import find_columns, locate
from afterword.formats.scored.entries import LOOSE, Entry, Layout, Transcripts
from afterword.formats.scored.joining import by_recording
from afterword.formats.scored.reading import read_lines, read_transcripts
from afterword.formats.transcripts import rebased
from afterword.scoring.calls import normalize
from afterword.scoring.options import ScoringOptions
from afterword.scoring.references import texts_of
from afterword.text.markup import mark_optional


def normalize_source(
    source: Path | str,
    options: ScoringOptions,
    columns: Sequence[str] | None,
    as_json: bool,
    output: Path | None,
) -> tuple[str, list[str]]:
    """Return the normalizer's name and the lines to write. `source` is a path, or the text itself."""
    read = read_lines(source, columns) if isinstance(source, str) else read_transcripts(source, columns)
    entries = [entry for entry in read.entries if not entry.ignored]
    if read.layout in LOOSE:
        names, groups, _ = by_recording(read, [])
        entries = list(map(Entry, names, texts_of(groups)))
    normalizer = options.tokenizer(entry.language for entry in entries).normalizer
    texts = normalize(
        [mark_optional(entry.text) if read.nist else entry.text for entry in entries], normalizer
    )
    if as_json:
        rows = (_row(entry, text, read, output) for entry, text in zip(entries, texts, strict=True))
        return normalizer.name, [json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in rows]
    if read.layout is Layout.LINES or read.named_by_file:
        return normalizer.name, [text + "\n" for text in texts]
    between = "\t" if any(" " in entry.id for entry in entries) else " "
    return normalizer.name, [
        f"{entry.id}{between}{text}\n" for entry, text in zip(entries, texts, strict=True)
    ]


def _row(entry: Entry, text: str, read: Transcripts, output: Path | None) -> dict[str, Any]:
    names = find_columns(list(entry.columns))
    stale = {names.get(name) for name in ("id", "text", "words", "nbest")}
    row: dict[str, Any] = {} if read.layout is Layout.LINES else {"id": entry.id}
    row |= {name: cell for name, cell in entry.columns.items() if name not in stale}
    if row.get(audio := names.get("audio", "")) and output:
        row[audio] = rebased(locate(str(row[audio]), read.path.parent), output.resolve().parent)
    if entry.speaker and "speaker" not in names:
        row["speaker"] = entry.speaker
    return row | {"text": text}
