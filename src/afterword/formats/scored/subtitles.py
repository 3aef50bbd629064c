"""SRT and VTT, and the lines with times that Whisper prints."""

import html
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from afterword.errors import InputError
from afterword.formats.scored.documents import document
from afterword.formats.scored.entries import Entry, Transcripts, stretch

_CLOCK = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?(?:[.,]\d{1,9})?)"
CUE_TIMES = re.compile(rf"[ \t]*{_CLOCK} *--> *{_CLOCK}(?:[ \t].*)?|\[{_CLOCK} --> {_CLOCK}\](.*)")

_STYLE = re.compile(
    r"<rt>[^<]*</rt>|</?(?:[bciusv]|font|span|em|strong|lang|ruby|rt)(?:[ .][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}",
    re.I,
)
_ENTITY = re.compile(r"&#?\w{1,32};")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)? ++([^<>]+)>")
_NAME = re.compile(r"\s*(?:\[([^][]{1,40})\]|((?:[^\W\d_][\w.'()-]* ){0,3}[^\W_][\w.'()-]*)): ")
_COMMENT = re.compile(r"\n\n(?:NOTE|STYLE|REGION)\b")
_WORD_TIME = re.compile(r"<[\d:.]+><c>")


def read_subtitles(text: str, path: Path) -> Transcripts:
    cues = list(_cues(text, path))
    if _WORD_TIME.search(text):
        cues = _unrolled(cues)
    # Zoom and WhisperX start every cue with its speaker. A colon in one cue or two is only speech.
    names = [_NAME.match(cue.text) for cue in cues]
    labelled = sum(map(bool, names)) > max(1, 0.8 * len(cues))
    passages, shown, underlining, begun = [], "", "<u>" in text, False
    for cue, name in zip(cues, names, strict=True):
        speaker, said = None, cue.text
        if name and (labelled or name[1]):
            speaker, said = name[1] or name[2], said[name.end() :]
        # To underline word after word, Whisper repeats the whole cue.
        previous, shown = shown, _plain(said)
        repeated = underlining and shown == previous
        starts_again = repeated and begun and said.lstrip().startswith("<u>")
        begun = "<u>" in said or (repeated and begun)
        if repeated and not starts_again:
            continue
        parts = _VOICE.split(said)
        voices = zip([speaker, *parts[1::2]], map(_plain, parts[::2]), strict=True)
        passages += [cue._replace(text=words, speaker=voice) for voice, words in voices if words]
    return document(path, passages)


def _cues(text: str, path: Path) -> Iterator[Entry]:
    lines = text.split("\n")
    timings = [i for i, line in enumerate(lines) if "-->" in line]
    if not timings and text.strip() and not text.lstrip().startswith("WEBVTT"):
        raise InputError("has no line of times, such as 00:00:01,000 --> 00:00:02,500", path)
    for at, following in itertools.pairwise([*timings, len(lines)]):
        if not (times := CUE_TIMES.fullmatch(lines[at])):
            raise InputError("has times that are not like 00:00:01,000 --> 00:00:02,500", path, at + 1)
        *clocks, inline = times.groups()
        clocks = clocks[:6] if inline is None else clocks[6:]
        start, end = stretch(_seconds(clocks[:3]), _seconds(clocks[3:]), path, at + 1)
        body = [inline or "", *lines[at + 1 : following]]
        if (
            len(body) > 1
            and following < len(lines)
            and (body[-1].strip().isdecimal() or (len(body) > 2 and not body[-2].strip()))
        ):
            body.pop()  # the next cue's number or name
        said = _COMMENT.split("\n".join(line.strip() for line in body))[0].strip()
        yield Entry("", said, None, None, start, end)


def _unrolled(cues: Sequence[Entry]) -> list[Entry]:
    """YouTube's captions roll: a cue starts with the line that the one before it ended on."""
    unrolled, last = [], None
    for cue in cues:
        lines = cue.text.split("\n")
        repeats = _plain(lines[0]) == last and not _WORD_TIME.search(lines[0])
        unrolled.append(cue._replace(text="\n".join(lines[repeats:])))
        last = _plain(lines[-1]) or last
    return unrolled


def _plain(text: str) -> str:
    return " ".join(_ENTITY.sub(lambda entity: html.unescape(entity[0]), _STYLE.sub("", text)).split())


def _seconds(parts: Sequence[str | None]) -> float:
    hours, minutes, rest = (float((part or "0").replace(",", ".")) for part in parts)
    return 3600 * hours + 60 * minutes + rest
