"""Writing transcripts: manifests, plain text, CTM and subtitles."""

import html
import itertools
import json
import math
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from afterword.errors import InputError
from afterword.formats.files import is_compressed, plain_suffix, writing
from afterword.formats.manifest import PREDICTED_TEXT, find_columns
from afterword.formats.tables import column_key
from afterword.records import Evidence, Hypothesis, Scores, Transcript, Utterances, Word
from afterword.text.scripts import join_words

FORMATS = (".jsonl", ".txt", ".ctm", ".srt", ".vtt")

_CUE_LINE, _CUE_CHARACTERS, _CUE_SECONDS, _CUE_PAUSE = 42, 76, 7.0, 0.8
_WORD_KEYS = (*Word._fields, *Evidence._fields)

Writer = Callable[[Iterable[Transcript]], Iterator[str]]


def writer_for(path: Path, utterances: Utterances, turns: bool = False) -> Writer:
    """Choose the format by extension. One that cannot hold these utterances is refused before any work.

    With `turns`, the transcripts will be speakers' turns in the utterances.
    """
    suffix = plain_suffix(path)
    if suffix not in FORMATS:
        raise InputError(f"has no known format. End the name in one of: {', '.join(FORMATS)}", path)
    if suffix in (".srt", ".vtt"):
        recordings = (each.audio or each.columns.get("recording", each.id) for each in utterances)
        if any(a != b for a, b in itertools.pairwise(recordings)):
            raise InputError("subtitles are for one recording. Transcribe one at a time, or write .ctm", path)
        return lambda transcripts: _subtitles(transcripts, suffix == ".vtt", turns)
    if suffix == ".txt":
        return lambda transcripts: text_lines(transcripts, len(utterances) > 1, turns)
    if suffix == ".ctm":
        if turns:
            raise InputError("would lose the speakers, as CTM has no place for them. Write .jsonl", path)
        return _ctm_lines
    return lambda transcripts: manifest_lines(transcripts, path.resolve().parent)


def check_writable(transcripts: Sequence[Transcript], path: Path) -> None:
    """Refuse, before any work on them, a format that cannot hold such transcripts."""
    writer_for(path, [each.utterance for each in transcripts])
    for transcript in transcripts if plain_suffix(path) not in (".jsonl", ".txt") else ():
        _timed(transcript)


def save_transcripts(transcripts: Sequence[Transcript], path: Path) -> None:
    write_lines(writer_for(path, [each.utterance for each in transcripts])(transcripts), path)


def write_lines(lines: Iterable[str], path: Path, draft: Path | None = None) -> None:
    """A `draft` can be read while it grows."""
    watched = draft and not is_compressed(path)
    with writing(path, draft=draft) as file:
        for line in lines:
            file.write(line.encode(errors="backslashreplace"))
            if watched:
                file.flush()


def text_lines(transcripts: Iterable[Transcript], with_ids: bool, turns: bool = False) -> Iterator[str]:
    for transcript in transcripts:
        name, speaker = re.sub(r"[^\S ]", " ", transcript.id), turns and transcript.utterance.speaker
        text = f"{speaker}: {transcript.text}" if speaker else transcript.text
        yield f"{name}\t{text}\n" if with_ids and name else text + "\n"


def manifest_lines(transcripts: Iterable[Transcript], folder: Path | None) -> Iterator[str]:
    """Yield JSON Lines. Audio paths are relative to `folder`, or absolute without one."""
    for transcript in transcripts:
        utterance = transcript.utterance
        replaced = ("id", "text", PREDICTED_TEXT, "words", "calibrated", "nbest")
        row: dict[str, Any] = {"id": utterance.id} if utterance.id else {}
        row |= {name: cell for name, cell in utterance.columns.items() if column_key(name) not in replaced}
        if utterance.audio:
            row[find_columns(utterance.columns).get("audio", "audio")] = rebased(utterance.audio, folder)
        row["text"] = transcript.text
        best = transcript.hypothesis
        row["words"], row["calibrated"] = word_rows(best) if best else [], bool(best and best.calibrated)
        if best and best.corrections:
            row["corrections"] = [each._asdict() for each in best.corrections]
        if not best:
            row["nbest"] = []
        elif not math.isnan(best.scores.total):
            row["nbest"] = [
                {"text": each.text, "scores": _rounded(each.scores)} for each in (best, *best.alternatives)
            ]
        elif "nbest" in utterance.columns:  # a transcript that was read, and not searched for
            row["nbest"] = utterance.columns["nbest"]
        yield json.dumps(row, ensure_ascii=False, default=str) + "\n"


def _rounded(scores: Scores) -> dict[str, float]:
    return dict(zip(Scores._fields, [x and round(x, 4) for x in scores], strict=True))


def word_rows(hypothesis: Hypothesis) -> list[dict[str, Any]]:
    """Return each word with its evidence, without what is not known."""
    pairs = zip(hypothesis.words, hypothesis.evidence or itertools.repeat(()), strict=False)
    return [
        {name: x for name, x in zip(_WORD_KEYS, (*word, *evidence), strict=False) if x is not None and x == x}
        for word, evidence in pairs
    ]


def rebased(audio: Path, folder: Path | None) -> str:
    absolute = audio.parent.resolve() / audio.name
    if folder is None or absolute.drive != folder.drive:
        return str(absolute)
    return Path(os.path.relpath(absolute, folder)).as_posix()


def _ctm_lines(transcripts: Iterable[Transcript]) -> Iterator[str]:
    for transcript in transcripts:
        utterance = transcript.utterance
        # Times count from the start of the file, so a segment goes under its recording's name.
        name = utterance.audio.stem if utterance.audio and utterance.start is not None else utterance.id
        given = {} if utterance.audio else utterance.columns  # transcripts that were read, not heard
        track = [
            re.sub(r"\s", "_", str(each))
            for each in (given.get("recording") or name, given.get("channel") or 1)
        ]
        for word, start, end, confidence in _timed(transcript):
            stated = "" if math.isnan(confidence) else f" {confidence:.4f}"
            yield f"{track[0]} {track[1]} {start:.2f} {end - start:.2f} {word}{stated}\n"


def _timed(transcript: Transcript) -> Sequence[Word]:
    if (transcript.text and not transcript.words) or any(
        math.isnan(word.start + word.end) for word in transcript.words
    ):
        raise InputError(f"the words of {transcript.id!r} have no times. Write .jsonl or .txt")
    return transcript.words


def _subtitles(transcripts: Iterable[Transcript], web: bool, turns: bool) -> Iterator[str]:
    def clock(seconds: float) -> str:
        minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
        time = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
        return time if web else time.replace(".", ",")

    if web:
        yield "WEBVTT\n\n"
    cues = [(cue, turns and each.utterance.speaker) for each in transcripts for cue in _cues(_timed(each))]
    for number, (cue, speaker) in enumerate(sorted(cues, key=lambda each: each[0][0].start), 1):
        text = textwrap.fill(join_words(word.word for word in cue), _CUE_LINE, break_on_hyphens=False)
        heading = f"{number}\n{clock(cue[0].start)} --> {clock(cue[-1].end)}"
        if web:
            text = (f"<v {html.escape(speaker, quote=False)}>" if speaker else "") + html.escape(
                text, quote=False
            )
        elif speaker:
            text = f"[{speaker}]: {text}"
        yield f"{heading}\n{text}\n\n"


def _cues(words: Sequence[Word]) -> Iterator[list[Word]]:
    cue: list[Word] = []
    for word in words:
        if cue and (
            word.start - cue[-1].end > _CUE_PAUSE
            or word.end - cue[0].start > _CUE_SECONDS
            or sum(len(each.word) + 1 for each in cue) + len(word.word) > _CUE_CHARACTERS
        ):
            yield cue
            cue = []
        cue.append(word)
    if cue:
        yield cue
