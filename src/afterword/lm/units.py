"""A block of raw text as a model's units: its words or characters, and the ends of its sentences.

Text is split at white space and each distinct token is folded once, so the slow part grows with the
vocabulary and not with the text.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import kernel
from afterword.lm import spellings
from afterword.lm.vocabulary import END, SPECIAL_WORDS, START, UNKNOWN
from afterword.text import folding

Unit: TypeAlias = Literal["word", "char"]
Ids: TypeAlias = NDArray[np.int32]

NUMBER = "<num>"  # stands for every digit string, so that the model prefers no dose to another
SPACE = "<space>"  # between words, in a character model

LINE_END, WRAP = -1, -2  # the second ends a full line, and the next starts in lower case

# Narrower than a normalizer's tags, and fixed: stored models were folded with it.
_TAG = re.compile(r"</?[A-Za-z_]+/?>|\[[A-Za-z_]+\]")
_ABBREVIATION = re.compile(r"\W*(?:(?:dr|mr|mrs|ms|prof|st|vs|approx|cf|fig)\.|(?:[^\W\d]\.){2,})\W*", re.I)
_WRAPPED_LINE_TOKENS = 6  # shorter lines are headings or list items, not wrapped prose
_CONTROLS = dict.fromkeys(range(32), " ")
_PURPOSE = "the text reader"

# By whether text is folded: the bytes that keep a token from being one word, as it is or in lower case.
_NEEDS_A_LOOK = {
    True: np.array([not (byte == 10 or bytes([byte]).isalpha()) for byte in range(256)]),
    False: np.array([byte == ord("<") or byte > 127 for byte in range(256)]),
}


class Block(NamedTuple):
    units: Ids  # with LINE_END or WRAP after each line
    lines: int
    stops: int  # tokens that end a sentence
    opens_in_lower_case: bool
    ends_in_full_line: bool


class Encoder:
    """Threads can share one. `number` gives the ids of words. `known` is faster, for a fixed vocabulary."""

    def __init__(
        self,
        unit: Unit,
        fold: bool,
        number: Callable[[Iterable[str]], Ids],
        known: spellings.Spellings | None = None,
    ) -> None:
        self._unit, self._fold, self._number, self._known = unit, fold, number, known
        self._units_of = functools.lru_cache(1 << 17)(functools.partial(units_of, unit=unit, fold=fold))

    def encode_line(self, line: str) -> Ids:
        """Return the units of `encode` for one short line, without its fixed costs."""
        line = spellings.BEFORE_HAN.sub(" ", line) if self._fold and not line.isascii() else line
        units = itertools.chain(*map(self._units_of, line.translate(_CONTROLS).split()), ["</s>"])
        return self._number(units)

    def encode(self, lines: str) -> Block:
        data = (lines if lines.endswith("\n") else lines + "\n").encode(errors="surrogatepass")
        tokens, distinct, starts, times = spellings.split(data, self._fold)
        odd = np.logical_or.reduceat(_NEEDS_A_LOOK[self._fold][distinct], starts) | (self._unit == "char")
        plain, text = ~odd, distinct.tobytes()
        odd[0] = plain[0] = False
        words = text.lower() if self._fold else text
        if self._known:
            ids = np.maximum(self._known.find(np.frombuffer(words, np.uint8), starts[plain]), UNKNOWN)
        else:
            ids = self._number(_lines(words, starts, plain))
        others = _lines(text, starts, odd)
        expansions = list(map(self._units_of, others))
        flat = np.append(ids, self._number(itertools.chain(*expansions)))

        lengths, firsts = plain.astype(np.int64), np.cumsum(plain) - 1
        lengths[odd] = list(map(len, expansions))
        firsts[odd] = len(ids) + np.cumsum(lengths[odd]) - lengths[odd]
        lower = distinct[starts] >= ord("a")
        lower[odd] = [token.lstrip("(\"'“‘")[:1].islower() for token in others]
        stops = int(times[odd] @ np.array([units[-1:] == ["</s>"] for units in expansions], np.int64))
        units = np.empty(times @ lengths + times[0], np.int32)
        full = _expand(tokens, firsts, lengths, lower, flat, units)
        return Block(units, int(times[0]), stops, bool(lower[tokens[0]]), full)


def is_prose(stops: int, lines: int) -> bool:
    """Whether a text has sentence punctuation. Only then can a line end merely wrap a sentence."""
    return stops * 10 > lines


def _lines(text: bytes, starts: NDArray[np.int64], chosen: NDArray[np.bool_]) -> list[str]:
    kept = np.frombuffer(text, np.uint8)[np.repeat(chosen, np.diff(starts, append=len(text)))]
    return kept.tobytes().decode(errors="surrogatepass").split("\n")[:-1]


def units_of(token: str, unit: Unit, fold: bool) -> list[str]:
    """Return the model's units for one token, with "</s>" wherever it ends a sentence."""
    if len(pieces := token.split()) != 1 or pieces[0] != token:  # it holds a space beyond ASCII
        return [each for piece in pieces for each in units_of(piece, unit, fold)]
    if not fold:
        return [] if token in SPECIAL_WORDS[START:] else [token] if unit == "word" else [*token, SPACE]
    if token.isascii() and token.isalpha():
        folded = token.lower() + folding.WORD_END
    else:
        folded = folding.fold_piece(folding.Mode(folding.Place.BETWEEN_WORDS), _TAG.sub(" ", token) + " ")[0]
        if _ABBREVIATION.fullmatch(token):
            folded = folded.replace(folding.SENTENCE_END, "")
    units = []
    for word, end in re.findall(r"(\S*)(\s)", folded):
        if not word:
            units.append("</s>")
            continue
        units += [NUMBER] if folding.is_number(word) else [word] if unit == "word" else word
        if unit == "char" and end == folding.WORD_END:
            units.append(SPACE)
    return units


class Sentences:
    """Encloses sentences in START and END, block after block. `space` is the id of SPACE, if there is one."""

    def __init__(self, space: int | None) -> None:
        self._space, self._open = WRAP if space is None else space, np.zeros(2, np.bool_)

    def of(self, units: Ids, unwrap: bool) -> tuple[Ids, Ids]:
        """Return the tokens, and where each line that was not unwrapped ends among them."""
        tokens, ends = np.empty(2 * len(units) + 1, np.int32), np.empty(len(units), np.int32)
        size, lines = _enclose(units, unwrap, self._space, self._open, tokens, ends)
        return tokens[:size], ends[:lines]


@kernel(_PURPOSE)
def _expand(
    tokens: Ids,
    firsts: NDArray[np.int64],
    lengths: NDArray[np.int64],
    lower: NDArray[np.bool_],
    flat: Ids,
    units: Ids,
) -> bool:
    """Replace each token by its run of `flat`. Return whether the last line is full."""
    size, line_start, full = 0, 0, False
    for i in range(len(tokens)):
        token = np.uint32(tokens[i])
        if token == spellings.LINE_END:
            full, line_start = i - line_start >= _WRAPPED_LINE_TOKENS, i + 1
            units[size] = WRAP if full and i + 1 < len(tokens) and lower[tokens[i + 1]] else LINE_END
            size += 1
        elif lengths[token] == 1:
            units[size], size = flat[firsts[token]], size + 1
        else:
            for k in range(firsts[token], firsts[token] + lengths[token]):
                units[size], size = flat[k], size + 1
    return full


@kernel(_PURPOSE)
def _enclose(
    units: Ids, unwrap: bool, space: int, is_open: NDArray[np.bool_], tokens: Ids, ends: Ids
) -> tuple[int, int]:
    size, lines, in_sentence, owes_space = 0, 0, is_open[0], is_open[1]
    for unit in units:
        if unit == WRAP and unwrap:
            continue
        if unit < 0 or unit == END:
            if in_sentence:
                tokens[size], size = END, size + 1
            if unit < 0:
                ends[lines], lines = size, lines + 1
            in_sentence = owes_space = False
        elif unit == space:
            owes_space = in_sentence
        else:
            if owes_space or not in_sentence:
                tokens[size], size = space if owes_space else START, size + 1
            tokens[size], size, in_sentence, owes_space = unit, size + 1, True, False
    is_open[0], is_open[1] = in_sentence, owes_space
    return size, lines
