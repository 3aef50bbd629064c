"""From the token paths that a search found to hypotheses: text, words, times and score parts."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from afterword.compiled import Record, Records, array_at, hot, index, kernel, read_only
from afterword.fusion.advance import Fusion, advance, initial_state, weigh
from afterword.fusion.phrases import Capitals
from afterword.fusion.weights import Parts
from afterword.records import Hypothesis, Scores, Word
from afterword.search.ctc import Output
from afterword.text.scripts import UNSPACED

_UNSEEN_BREAK = "\x1f"  # starts a word in scripts without spaces
_BEFORE_UNSPACED = regex.compile(rf"(?=[{UNSPACED}])(?=\p{{L}})")
_SPACE, _APOSTROPHE = b" '"
_EVEN_ODDS = -0.7

_SUMMARY = np.dtype(
    [
        *((name, "<f8" if kind is float else "<i8") for name, kind in Scores.__annotations__.items()),
        ("text_end", "<i8"),
        ("words_end", "<i8"),
    ]
)


class Surface(NamedTuple):
    """The bytes that each label writes, in the model's own case and punctuation."""

    text: NDArray[np.uint8]
    starts: NDArray[np.int64]  # [labels + 1]
    longest: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Surface":
        marked = (_BEFORE_UNSPACED.sub(_UNSEEN_BREAK, regex.sub(r"[\s\0-\x1f]", " ", text)) for text in texts)
        encoded = [text.encode(errors="surrogateescape") for text in marked]
        starts = read_only(np.cumsum([0, *map(len, encoded)], dtype=np.int64))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), starts, max(map(len, encoded)))


def hypotheses_of(
    output: Output,
    jobs: Records,
    fusion: Fusion,
    surface: Surface,
    frame_seconds: float,
    start: float,
    capitals: Sequence[Sequence[Capitals]],
    searched: bool,
) -> list[Hypothesis]:
    """Return each job's best hypothesis, which holds the others."""
    results, tokens = output.results[: output.used[0]], int(output.used[1])
    summaries = np.empty(len(results), _SUMMARY)
    text = np.empty(tokens * surface.longest, np.uint8)
    timing = np.empty((3, tokens * (surface.longest // 2 + 1)))
    _describe(results, output.tokens, jobs, fusion, surface, summaries, text, timing, searched)

    text_ends, word_ends = summaries["text_end"].tolist(), summaries["words_end"].tolist()
    written = text[: text_ends[-1]].tobytes()
    starts, ends = (timing[:2, : word_ends[-1]] * frame_seconds + start).round(3).tolist()
    confidences = np.exp(timing[2, : word_ends[-1]]).round(4).tolist()
    found: list[list[Hypothesis]] = [[] for _ in jobs]
    first_byte = first = 0
    for job, summary, last_byte, last in zip(
        results["job"].tolist(), summaries.tolist(), text_ends, word_ends, strict=True
    ):
        line = written[first_byte:last_byte].decode(errors="replace")
        for phrases in capitals[job]:
            line = phrases.apply(line)
        spelled = line.replace(_UNSEEN_BREAK, " ").split(" ")
        rows = zip(spelled, starts[first:last], ends[first:last], confidences[first:last], strict=False)
        words = tuple(map(_new_tuple, itertools.repeat(Word), rows))
        found[job].append(Hypothesis(line.replace(_UNSEEN_BREAK, ""), words, Scores(*summary[:-2])))
        first_byte, first = last_byte, last
    return [best._replace(alternatives=tuple(others)) if others else best for best, *others in found]


_new_tuple = tuple.__new__  # twice as fast as calling Word, which would be a tenth of the whole search


@hot
def _replay(fusion: Fusion, phrases: Records, path: Records, acoustic: float, summary: Record) -> None:
    """Add up the score parts, which the search does not carry."""
    state = initial_state(fusion)
    lm = words = bias = unknown_words = unknown_characters = 0.0
    for i in range(len(path) - 1, -2, -1):
        token = index(path[i].token) if i >= 0 else fusion.spelling.steps.shape[1] - 1
        state, parts = advance(fusion, phrases, state, token)
        lm, words, bias = lm + parts.lm, words + parts.length, bias + parts.bias
        unknown_words += parts.unknown_word
        unknown_characters += parts.unknown_character
    summary.total = acoustic + weigh(
        fusion.weights, Parts(lm, words, bias, unknown_words, unknown_characters)
    )
    summary.acoustic, summary.lm, summary.words, summary.bias = acoustic, lm, words, bias
    summary.unknown_words, summary.unknown_characters = unknown_words, unknown_characters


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


@kernel("the CTC search")
def _describe(
    results: Records,
    tokens: Records,
    jobs: Records,
    fusion: Fusion,
    surface: Surface,
    summaries: Records,
    text: NDArray[np.uint8],
    timing: NDArray[np.float64],  # [3, words]: start frame, end frame, least peak
    searched: bool,
) -> None:
    at, word = 0, -1
    for r in range(len(results)):
        path = tokens[results[r].first : results[r].last]
        job = jobs[results[r].job]
        _replay(
            fusion,
            array_at(job.phrases, job.phrase_nodes, fusion.listed),
            path,
            results[r].acoustic,
            summaries[r],
        )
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
        summaries[r].text_end, summaries[r].words_end = at, word + 1
