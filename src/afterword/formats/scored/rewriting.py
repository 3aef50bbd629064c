"""Turning transcripts that were read, in any format, into ones that can be written."""

import math
from collections.abc import Sequence
from pathlib import Path

from afterword.formats.manifest import find_columns, locate
from afterword.formats.scored.entries import LOOSE, Entry, Layout, Transcripts
from afterword.formats.scored.joining import Group, in_time_order
from afterword.records import Scores, Utterance

UNSCORED = Scores(math.nan, math.nan, 0.0, 0, 0.0, 0, 0)


def utterances_in(side: Transcripts) -> list[list[Entry]]:
    """Group a side's entries: each row by itself, but a recording's words or passages together."""
    if side.layout not in LOOSE:
        return [[entry] for entry in side.entries]
    tracks = in_time_order(side, [f"{entry.recording} {entry.channel}" for entry in side.entries])
    return [[side.entries[i] for i in rows] for rows in tracks.values()]


def utterance_of(name: str, group: Group, side: Transcripts, without: Sequence[str] = ()) -> Utterance:
    """A row keeps its columns, and a recording its name and channel."""
    first = group[0] if group else Entry(name, "")
    if len(group) != 1 or side.layout in LOOSE:
        whole = {"recording": first.recording, "channel": first.channel} if first.channel else {}
        return Utterance(name, columns=whole)
    columns = {key: cell for key, cell in first.columns.items() if key not in without}
    if side.layout is Layout.SEGMENTS:
        stated = {key: getattr(first, key) for key in ("recording", "channel", "speaker", "start", "end")}
        columns = {key: cell for key, cell in stated.items() if cell is not None} | columns
    audio = columns.get(find_columns(columns).get("audio", ""))
    file: Path | None = locate(str(audio), side.path.parent) if audio else None
    return Utterance(name, file, None, first.speaker, first.start, first.end, columns=columns)
