"""Raw text to sentences of word ids.

Text is split at white space and each distinct token is folded once, so the slow part grows with the
vocabulary and not with the text.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError, some, warn
from afterword.formats.files import files_under, plain_suffix, text_blocks
from afterword.formats.manifest import open_manifest
from afterword.formats.sources import is_media
from afterword.formats.tables import TABLE_SUFFIXES
from afterword.lm.automaton import END, SPECIAL_WORDS, START
from afterword.lm.levels import MAX_NGRAMS, in_id_order
from afterword.text import folding

Unit: TypeAlias = Literal["word", "char"]
Document: TypeAlias = Iterable[str]  # blocks of whole lines

NUMBER = "<num>"  # stands for every digit string, so that the model prefers no dose to another
SPACE = "<space>"  # between words, in a character model

_LINE_END = "\0"
# Narrower than a normalizer's tags, and fixed: stored models were folded with it.
_TAG = re.compile(r"</?[A-Za-z_]+/?>|\[[A-Za-z_]+\]")
_ABBREVIATION = re.compile(r"\W*(?:(?:dr|mr|mrs|ms|prof|st|vs|approx|cf|fig)\.|(?:[^\W\d]\.){2,})\W*", re.I)
_WRAPPED_LINE_TOKENS = 6  # shorter lines are headings or list items, not wrapped prose
_NOT_TEXT = re.compile(r"\.(docx?|odt|pdf|rtf|xls|pptx?|zip|db|ini|arpa|bin|lm|ngram|png|jpe?g|gif|tiff?)")


class Corpus(NamedTuple):
    words: list[str]  # by id
    tokens: NDArray[np.int32]  # START and END enclose each sentence
    unit: Unit
    folded: bool

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.tokens > END))


def text_files(paths: Sequence[Path]) -> list[Path]:
    """Expand folders. Files in them that are plainly not text are skipped, and reported."""
    files: list[Path] = []
    for path in paths:
        found = files_under(path) if path.is_dir() else [path]
        skipped = {file for file in found if _NOT_TEXT.fullmatch(plain_suffix(file)) or is_media(file)}
        if len(skipped) == len(found):
            raise InputError("holds no plain text. Export the text as UTF-8 .txt", path)
        if skipped:
            names = sorted(file.name for file in skipped)
            warn(f"Skipped what is not plain text: {some(names)}. Export it as .txt to have it used.")
        files += [file for file in found if file not in skipped]
    return files


def read_document(path: Path) -> Document:
    """Read plain text, or the `text` column of a table."""
    if plain_suffix(path) in TABLE_SUFFIXES:
        return as_document(open_manifest(path).required("text"))
    return text_blocks(path)


def as_document(lines: str | Iterable[str]) -> Iterator[str]:
    lines = iter([lines] if isinstance(lines, str) else lines)
    while block := list(itertools.islice(lines, 20_000)):
        yield "".join([line if line.endswith("\n") else line + "\n" for line in block])


def tokenize(documents: Iterable[Document], unit: Unit = "word", fold: bool = True) -> Corpus:
    """Split documents into sentences of units. Without `fold`, lines are sentences and tokens stay as is."""
    if unit not in ("word", "char"):
        raise InputError(f"the unit must be 'word' or 'char', not {unit!r}")
    numbering: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    numbering[_LINE_END]
    texts = [_number_tokens(document, numbering) for document in documents]
    raw = list(numbering)
    expansions = [["</s>"]] + [units_of(token, unit, fold) for token in raw[1:]]
    if fold:
        lower = np.array([token.lstrip("(\"'“‘")[:1].islower() for token in raw])
        closing = np.array([False] + [units[-1:] == ["</s>"] for units in expansions[1:]])
        texts = [_unwrap(text, lower, closing) for text in texts]

    words = in_id_order(itertools.chain.from_iterable(expansions))
    ids = {word: i for i, word in enumerate(words)}
    lengths = np.array([len(units) for units in expansions], np.int32)
    flat = np.array([ids[word] for units in expansions for word in units], np.int32)
    text = np.concatenate([np.zeros(1, np.int32), *texts])
    del texts
    tokens = _expand(text, lengths, flat)
    if unit == "char" and SPACE in ids:
        tokens = tokens[(tokens != ids[SPACE]) | (np.roll(tokens, -1) != END)]
    tokens = tokens[(tokens != END) | (np.roll(tokens, 1) != END)]  # the roll drops the leading END too
    starts = np.flatnonzero(np.roll(tokens, 1) == END)
    return Corpus(words, np.insert(tokens, starts, START), unit, fold)


def units_of(token: str, unit: Unit, fold: bool) -> list[str]:
    """Return the model's units for one token, with "</s>" wherever it ends a sentence."""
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


def _number_tokens(document: Document, numbering: defaultdict[str, int]) -> NDArray[np.int32]:
    blocks = []
    for block in document:
        tokens = block.replace("\n", f" {_LINE_END} ").split()
        blocks.append(np.fromiter(map(numbering.__getitem__, tokens), np.int32, len(tokens)))
    return np.concatenate([*blocks, np.zeros(1, np.int32)])


def _unwrap(
    text: NDArray[np.int32], lower: NDArray[np.bool_], closing: NDArray[np.bool_]
) -> NDArray[np.int32]:
    """In punctuated prose, drop the line ends that only wrap a sentence."""
    line_ends = np.flatnonzero(text == 0)
    if np.count_nonzero(closing[text]) * 10 < len(line_ends):
        return text
    full = np.diff(line_ends, prepend=-1) > _WRAPPED_LINE_TOKENS
    continued = lower[text[np.minimum(line_ends + 1, len(text) - 1)]]
    return np.delete(text, line_ends[full & continued])


def _expand(
    text: NDArray[np.int32], lengths: NDArray[np.int32], flat: NDArray[np.int32]
) -> NDArray[np.int32]:
    """Replace each raw token by its run of `flat`."""
    firsts = np.cumsum(lengths) - lengths
    pieces, total = [], 0
    for first in range(0, len(text), 1 << 16):  # in pieces that stay in the CPU's cache
        piece = text[first : first + (1 << 16)]
        sizes = lengths[piece]
        ends = np.cumsum(sizes)
        pieces.append(flat[np.repeat(firsts[piece] - ends + sizes, sizes) + np.arange(ends[-1])])
        total += ends[-1]
        if total > MAX_NGRAMS // 2:
            raise InputError(f"the text has over {MAX_NGRAMS // 2:,} tokens, which is the limit")
    return np.concatenate(pieces)
