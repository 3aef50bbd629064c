"""Transcripts in tables: manifests, n-best lists and SegLST."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from afterword.errors import InputError
from afterword.formats.cells import entries, structured
from afterword.formats.manifest import Manifest
from afterword.formats.scored.documents import document
from afterword.formats.scored.entries import Entry, Layout, Transcripts, json_words, stretch
from afterword.grouping import rows_by


def read_table(manifest: Manifest, hypotheses: bool) -> Transcripts:
    if manifest.cells and {"session_id", "words"} <= manifest.cells[0].keys() and not manifest.has("text"):
        return _read_seglst(manifest)
    path, size = manifest.path, len(manifest.rows)
    texts = manifest.required("text")
    ranked = hypotheses and (manifest.has("rank") or manifest.has("score"))
    whisper_segments = not manifest.has("audio") and manifest.cells and "avg_logprob" in manifest.cells[0]
    if (manifest.has("id") and not whisper_segments) or manifest.has("audio") or not size:
        layout, ids = Layout.IDS, manifest.ids(unique=not ranked)
    else:
        layout = Layout.SEGMENTS if manifest.has("recording") else Layout.LINES
        ids, ranked = [f"line {row.line}" for row in manifest.rows], False

    def parsed(column: str, read: Any, default: Any) -> list[Any]:
        if not manifest.has(column):
            return [default] * size
        cells = zip(manifest.values(column), manifest.rows, strict=True)
        return [read(structured(cell, column, path, row.line), row.line) or default for cell, row in cells]

    columns = zip(
        ids,
        texts,
        manifest.labels("speaker"),
        manifest.labels("recording" if manifest.has("recording") else "audio"),
        *manifest.times,
        manifest.labels("channel"),
        parsed("words", lambda listed, _: json_words(listed), ()),
        itertools.repeat(None) if hypotheses else manifest.lists("keywords"),
        itertools.repeat(None)
        if hypotheses
        else parsed("entities", lambda c, n: _entities(c, manifest, n), None),
        parsed("nbest", lambda listed, line: _nbest(listed, manifest, line), ()),
        manifest.labels("language"),
        manifest.cells,
        itertools.repeat(False),
    )
    rows = list(map(Entry._make, columns))
    if layout is Layout.LINES and rows and all(row.start is not None for row in rows):
        return document(path, rows)  # as Whisper's TSV
    by_audio = manifest.has("audio") and not manifest.has("recording")
    rows = _gather_nbest(rows, manifest) if ranked else rows
    return Transcripts(path, layout, rows, by_audio=by_audio, derived_ids=not manifest.has("id"))


def _read_seglst(manifest: Manifest) -> Transcripts:
    segments: list[Entry] = []
    for line, cells in manifest.rows:
        if cells.get("session_id") is None or not isinstance(cells.get("words"), str):
            raise InputError(
                f"segment {len(segments) + 1} needs a session_id, and words as one text", manifest.path
            )
        recording, speaker = str(cells["session_id"]).strip(), cells.get("speaker")
        times: tuple[float, float] | tuple[None, None] = None, None
        if cells.get("start_time") is not None:
            times = stretch(cells["start_time"], cells.get("end_time"), manifest.path, line)
        name = f"{recording} {len(segments) + 1 if times[0] is None else format(times[0], '.2f')}"
        speaker = None if speaker is None else str(speaker)
        segments.append(Entry(name, cells["words"], speaker, recording, times[0], times[1], columns=cells))
    return Transcripts(manifest.path, Layout.SEGMENTS, segments)


def _nbest(listed: Any, manifest: Manifest, line: int) -> Sequence[str]:
    if not isinstance(listed, list):
        return ()
    texts = [each.get("text") if isinstance(each, dict) else each for each in listed]
    if not all(isinstance(text, str) for text in texts):
        raise InputError('nbest must be a list of texts, or of objects with a "text"', manifest.path, line)
    return texts  # type: ignore[return-value]


def _entities(cell: Any, manifest: Manifest, line: int) -> Mapping[str, Sequence[str]]:
    by_type: dict[str, list[str]] = {}
    if isinstance(cell, dict):
        return {str(kind): entries(each, "entities", manifest.path, line) for kind, each in cell.items()}
    for entity in cell if isinstance(cell, list) else []:  # other shapes are some other tool's column
        if (
            isinstance(entity, dict)
            and "text" in entity
            and (kind := entity.get("type", entity.get("label")))
        ):
            by_type.setdefault(str(kind), []).append(str(entity["text"]))
    return by_type


def _gather_nbest(rows: list[Entry], manifest: Manifest) -> list[Entry]:
    """Make one entry of the rows that share an id."""
    if len(set(ids := [row.id for row in rows])) == len(rows):
        return rows
    return [rows[each[0]]._replace(nbest=[rows[i].text for i in each]) for each in ranked_rows(manifest, ids)]


def ranked_rows(manifest: Manifest, ids: Sequence[str], by_score: bool = True) -> list[list[int]]:
    """Return each id's rows, best first: by rank, or else by score, or else as they stand."""
    lists = list(rows_by(ids).values())
    if manifest.has("rank"):
        ranks = manifest.numbers("rank", finite=False)
        for rows in lists:
            rows.sort(key=ranks.__getitem__)
            if again := [b for a, b in itertools.pairwise(rows) if ranks[a] == ranks[b]]:
                cause = f"repeats the id {ids[again[0]]!r} at rank {ranks[again[0]]:g}. Ranks must differ"
                raise InputError(cause, manifest.path, manifest.rows[again[0]].line)
    elif by_score:
        scores = manifest.numbers("score", finite=False)  # a decoder may give -inf, which sorts last
        for rows in lists:
            rows.sort(key=scores.__getitem__, reverse=True)
    return lists
