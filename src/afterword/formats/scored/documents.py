"""Files that each hold one recording: Whisper's JSON and Rev's .nlp."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from afterword.errors import InputError
from afterword.formats import tables
from afterword.formats.files import plain_suffix, read_text
from afterword.formats.scored.entries import Entry, Layout, Transcripts, json_words, seconds
from afterword.formats.sources import is_media
from afterword.records import Span

_NLP_TAG = re.compile(r"(\d+)(?::(\w+))?")


def name_of(path: Path) -> str:
    """Return the recording's name: "visit" for visit.srt, visit.wav.json and visit.txt.gz."""
    name = Path(path.stem if plain_suffix(path) != path.suffix.lower() else path.name).with_suffix("")
    return name.stem if is_media(name) else name.name


def document(path: Path, passages: Iterable[Entry]) -> Transcripts:
    """Give passages their recording. Speakers' labels hold within it only."""
    name = name_of(path)
    entries = [
        each._replace(id=name, recording=name, speaker=each.speaker and f"{name}/{each.speaker}")
        for each in list(passages) or [Entry("", "")]
    ]
    return Transcripts(path, Layout.PASSAGES, entries, named_by_file=True)


def renamed(read: Transcripts, folder: str) -> Transcripts:
    """Put a folder's name before that of a document's recording."""
    name = f"{folder}/{read.entries[0].id}"
    entries = [
        each._replace(id=name, recording=name, speaker=each.speaker and f"{folder}/{each.speaker}")
        for each in read.entries
    ]
    return replace(read, entries=entries)


def segments_key(value: dict[str, Any]) -> str:
    """Return the key under which a Whisper program lists segments, or "" if there is none."""
    return next(
        (key for key in ("segments", "chunks", "transcription") if isinstance(value.get(key), list)), ""
    )


def read_whisper(value: dict[str, Any], path: Path) -> Transcripts:
    """Read what openai-whisper, WhisperX, whisper.cpp or a transformers pipeline wrote."""
    passages = []
    for segment in value.get(segments_key(value)) or ([value] if "text" in value else []):
        if not isinstance(segment, dict) or not isinstance(segment.get("text"), str):
            raise InputError("has a segment without a text", path)
        times = [segment.get("start"), segment.get("end")]
        if isinstance(segment.get("timestamp"), list) and len(segment["timestamp"]) == 2:
            times = segment["timestamp"]
        start, end = (tables.number(time, "a segment's time", path, 1) for time in times)
        if isinstance(offsets := segment.get("offsets"), dict):
            start, end = (seconds(offsets.get(side), "an offset", path, 1) / 1000 for side in ("from", "to"))
        speaker = None if segment.get("speaker") is None else str(segment["speaker"])
        passages.append(
            Entry("", segment["text"], speaker, None, start, end, None, json_words(segment.get("words")))
        )
    return document(path, passages)


def read_nlp(text: str, path: Path) -> Transcripts:
    rows = [(number, line.split("|")) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    header = [name.strip().lower() for name in rows[0][1]] if rows else ["token"]
    if "token" not in header:
        raise InputError("lacks the header token|speaker|ts|endTs|punctuation|case|tags", path, rows[0][0])
    types = _entity_types(path) if "wer_tags" in header else None
    words = []
    for number, values in rows[1:]:
        if len(values) > len(header):
            raise InputError(f"has {len(values)} cells for {len(header)} columns", path, number)
        cells = dict(zip(header, values, strict=False))
        start, end, confidence = (
            seconds(cells[name], name, path, number) if cells.get(name, "").strip() else None
            for name in ("ts", "endts", "confidence")
        )
        tags = _NLP_TAG.findall(cells.get("wer_tags" if types else "tags", ""))
        entities = tuple((tag, kind) for tag, own in tags if (kind := types.get(tag) if types else own))
        # Some vendors put a "%" under punctuation.
        word = cells.get("prepunctuation", "") + cells.get("token", "") + cells.get("punctuation", "")
        words.append((cells.get("speaker", "").strip() or None, Span(word, start, end, confidence, entities)))
    turns = [
        (speaker, [span for _, span in run]) for speaker, run in itertools.groupby(words, lambda w: w[0])
    ]
    return document(
        path,
        (
            Entry(
                "",
                " ".join([span.text for span in spans]),
                speaker,
                None,
                spans[0].start,
                spans[-1].end,
                None,
                spans,
            )
            for speaker, spans in turns
        ),
    )


def _entity_types(path: Path) -> dict[str, str] | None:
    """Rev keeps the types of `wer_tags` in a file beside the transcript, or in a sister folder."""
    name = f"{name_of(path)}.wer_tag.json"
    for file in (path.parent / name, path.absolute().parent.parent / "wer_tags" / name):
        if file.is_file():
            try:
                tags = tables.parse_json(read_text(file), file)
                return {tag: str(facts["entity_type"]) for tag, facts in tags.items()}
            except (AttributeError, KeyError, TypeError):
                raise InputError('expected {"0": {"entity_type": ...}, ...}', file) from None
    return None
