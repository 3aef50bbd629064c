"""From the token paths that a search found to hypotheses: text, words and times."""

import bisect
import itertools
import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from afterword.compiled import Records, hot, kernel, read_only
from afterword.fusion.rewriting import Writing
from afterword.records import Hypothesis, Scores, Word
from afterword.text.scripts import BEFORE_UNSPACED

UNSEEN_BREAK = "\x1f"  # starts a word in scripts without spaces
_BREAK = re.compile(f"([ {UNSEEN_BREAK}])")
_SPACES = regex.compile(r"[\s\0-\x1f]")
_SPACE, _APOSTROPHE = b" '"
_EVEN_ODDS = -0.7


RESULT = np.dtype(
    [
        *((name, "<f8" if kind is float else "<i8") for name, kind in Scores.__annotations__.items()),
        *((name, "<i8") for name in ("job", "first", "last", "text_end", "words_end")),
    ]
)


class Output(NamedTuple):
    results: Records  # each job's, best first
    tokens: Records  # links, in which results are ranges, last token first
    used: Records  # [2] how many of each


class Surface(NamedTuple):
    """The bytes that each label writes, in the model's own case and punctuation."""

    text: NDArray[np.uint8]
    starts: NDArray[np.int64]  # [labels + 1]
    longest: int
    most_words: int  # that one label can start

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Surface":
        marked = (
            text
            if text.isascii() and text.isprintable()
            else BEFORE_UNSPACED.sub(UNSEEN_BREAK, _SPACES.sub(" ", text))
            for text in texts
        )
        encoded = [text.encode(errors="surrogateescape") for text in marked]
        starts = read_only(np.cumsum([0, *map(len, encoded)], dtype=np.int64))
        most_words = 1 + max(sum(byte <= _SPACE for byte in label[1:]) for label in encoded)
        return cls(np.frombuffer(b"".join(encoded), np.uint8), starts, max(map(len, encoded)), most_words)


def hypotheses_of(
    output: Output,
    surface: Surface,
    frame_seconds: float,
    start: float,
    writings: Sequence[Writing],  # for each job
    searched: bool,
) -> list[Hypothesis]:
    """Return each job's best hypothesis, which holds the others."""
    results, tokens = output.results[: output.used[0]], int(output.used[1])
    text = np.empty(tokens * surface.longest, np.uint8)
    timing = np.empty((3, tokens * surface.most_words))
    size, count = _spell(results, output.tokens, surface, searched, text, timing, frame_seconds, start)

    written, (starts, ends, confidences) = text[:size].tobytes(), timing[:, :count].tolist()
    found: list[dict[str, Hypothesis]] = [{} for _ in writings]
    first_byte = first = 0
    for *scores, job, _, _, last_byte, last in results.tolist():
        line, writing = written[first_byte:last_byte].decode(errors="replace"), writings[job]
        times = starts[first:last], ends[first:last], confidences[first:last]
        if line and (writing.rewriters or writing.allowed):
            line = _rewritten(line, times, writing)
        rows = zip(line.replace(UNSEEN_BREAK, " ").split(" "), *times, strict=False)
        words, line = tuple(map(_new_tuple, itertools.repeat(Word), rows)), line.replace(UNSEEN_BREAK, "")
        if line not in found[job]:  # rewriting can make two texts one
            found[job][line] = Hypothesis(line, words, _new_tuple(Scores, scores))
        first_byte, first = last_byte, last
    lists = (each.values() for each in found)
    return [best._replace(alternatives=tuple(others)) if others else best for best, *others in lists]


def _rewritten(line: str, times: tuple[list[float], ...], writing: Writing) -> str:
    """Apply an utterance's lists to its text, and keep its words' starts, ends and confidences in step."""
    if writing.allowed:
        pieces = _BREAK.split(" " + line)[1:]  # a break, a word, a break, ...
        ends_at, edits = list(itertools.accumulate(map(len, pieces), initial=-1))[2::2], writing.edits(line)
        kept = list(map(writing.allows, pieces[1::2]))
        for edit in edits:
            for i in range(bisect.bisect(ends_at, edit.start), bisect.bisect_left(ends_at, edit.end) + 1):
                kept[i] = True
        line = "".join(itertools.compress(map(operator.add, pieces[::2], pieces[1::2]), kept))[1:]
        for column in times:
            column[:] = itertools.compress(column, kept)
    starts, ends, confidences = times
    edits = writing.edits(line)
    breaks = [match.start() for match in _BREAK.finditer(line)] if edits else []
    for edit in reversed(edits):
        text = BEFORE_UNSPACED.sub(UNSEEN_BREAK, edit.text or "").replace(" " + UNSEEN_BREAK, " ")
        text = text.removeprefix(UNSEEN_BREAK)
        line, count = line[: edit.start] + text + line[edit.end :], len(_BREAK.findall(text)) + 1
        old = slice(bisect.bisect(breaks, edit.start), bisect.bisect(breaks, edit.end - 1) + 1)
        if count != old.stop - old.start:
            edges = np.linspace(starts[old.start], ends[old.stop - 1], count + 1).round(3).tolist()
            starts[old], ends[old], confidences[old] = edges[:-1], edges[1:], [min(confidences[old])] * count
    for rewriter in reversed(writing.rewriters):
        line = rewriter.capitals.apply(line)
    return line


_new_tuple = tuple.__new__  # twice as fast as calling Word, which would be a tenth of the whole search


@hot
def _is_stray_apostrophe(surface: Surface, path: Records, i: int, opens_word: bool) -> bool:
    """An apostrophe at a word's edge folds to nothing, so a search can use a doubtful one as a free blank."""
    first, last = surface.starts[path[i].token], surface.starts[path[i].token + 1]
    if last - first != 1 or surface.text[first] != _APOSTROPHE or path[i].peak > _EVEN_ODDS:
        return False
    if opens_word or i == 0:
        return True
    first, last = surface.starts[path[i - 1].token], surface.starts[path[i - 1].token + 1]
    return bool(first < last and surface.text[first] <= _SPACE)


@kernel("the transcript writer")
def _spell(
    results: Records,
    tokens: Records,
    surface: Surface,
    searched: bool,
    text: NDArray[np.uint8],
    timing: NDArray[np.float64],  # [3, words]: start, end, confidence
    frame_seconds: float,
    start: float,
) -> tuple[int, int]:
    """Write every result's text and word times, one after another. Return how many bytes and words."""
    at, word = 0, -1
    for r in range(len(results)):
        path = tokens[results[r].first : results[r].last]
        opening, gap = at, _SPACE  # the break to write before the next byte, or 0
        for i in range(len(path) - 1, -1, -1):
            if searched and _is_stray_apostrophe(surface, path, i, gap != 0):
                continue
            for j in range(surface.starts[path[i].token], surface.starts[path[i].token + 1]):
                if surface.text[j] <= _SPACE:
                    gap = max(gap, surface.text[j])
                    continue
                if gap:
                    if at > opening:
                        text[at], at = gap, at + 1
                    word, gap = word + 1, 0
                    timing[0, word], timing[2, word] = path[i].start, 0.0
                    if at > opening and timing[1, word - 1] > path[i].start:  # one token, several words
                        timing[0, word] = timing[1, word - 1] = (timing[0, word - 1] + path[i].end) / 2
                text[at], at = surface.text[j], at + 1
                timing[1, word], timing[2, word] = path[i].end, min(timing[2, word], path[i].peak)
        results[r].text_end, results[r].words_end = at, word + 1
    for i in range(word + 1):
        for edge in range(2):
            timing[edge, i] = np.rint((start + timing[edge, i] * frame_seconds) * 1e3) / 1e3
        timing[2, i] = np.rint(np.exp(timing[2, i]) * 1e4) / 1e4
    return at, word + 1
