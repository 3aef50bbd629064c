"""The n-gram model that users train, load, save and query."""

import functools
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import read_only
from afterword.errors import InputError
from afterword.formats.files import PathLike, as_paths, plain_suffix, reading, writing
from afterword.lm import arpa, native
from afterword.lm.automaton import END, START, UNKNOWN, Automaton, score_words
from afterword.lm.corpus import (
    SPACE,
    Corpus,
    Document,
    Unit,
    as_document,
    read_document,
    text_files,
    tokenize,
)
from afterword.lm.kneser_ney import estimate
from afterword.lm.levels import MAX_ORDER, Level, assemble
from afterword.text.folding import FOLDING, fold, is_number

SPACE_WORDS = (SPACE, "|", "▁", "_")  # how character models, ours and others', write the space
_KENLM_MAGIC = b"mmap lm http"


@dataclass(frozen=True)
class Perplexity:
    perplexity: float
    log_probability: float
    tokens: int  # with one end per sentence, as KenLM counts them
    sentences: int
    unknown_rate: float  # the share of words that the model lacks; they score as <unk>


@dataclass(frozen=True, eq=False, repr=False)
class NgramModel:
    """A back-off n-gram model. Make one with `train` or `load`."""

    automaton: Automaton
    words: list[str]  # by id
    counts: tuple[int, ...]  # n-grams of each order
    unit: Unit
    folding: str | None  # None when the words are as some other tool or the user wrote them
    unknown_rate: float  # the share of new text's words that the model is expected to lack

    @classmethod
    def train(
        cls, lines: str | Iterable[str], order: int = 4, unit: Unit = "word", fold: bool = True
    ) -> Self:
        """Train on raw text. With `fold=False`, lines are sentences and tokens are taken as they are."""
        check_order(order)
        if isinstance(lines, os.PathLike) or (isinstance(lines, str) and os.path.isfile(lines)):
            raise InputError("is a file, and train takes the text itself. Use train_files", lines)
        return cls.from_corpus(tokenize([as_document(lines)], unit, fold), order)

    @classmethod
    def train_files(
        cls, paths: PathLike | Iterable[PathLike], order: int = 4, unit: Unit = "word", fold: bool = True
    ) -> Self:
        """Train on text files and folders of them."""
        check_order(order)
        return cls.from_corpus(read_corpus(as_paths(paths), unit, fold), order)

    @classmethod
    def from_corpus(cls, corpus: Corpus, order: int) -> Self:
        if not corpus.size:
            raise InputError("the text holds no words to train on")
        levels = estimate(corpus.tokens, len(corpus.words), order)
        return cls._from_levels(levels, corpus.words, corpus.unit, FOLDING if corpus.folded else None)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a native or ARPA file, told apart by content. A native file is mapped, not read."""
        path = Path(path)
        with reading(path) as file:
            magic = file.read(len(native.MAGIC))
        if magic == native.MAGIC:
            automaton, words, facts = native.read(path)
            return cls(automaton, words, **facts)
        if magic.startswith(_KENLM_MAGIC):
            raise InputError("is a KenLM binary, which Afterword cannot read. Use its ARPA file", path)
        levels, words = arpa.read(path)
        ordinary = [word for word in words if not (word.startswith("<") and word.endswith(">"))]
        by_character = all(len(word) == 1 for word in ordinary) and not set(SPACE_WORDS).isdisjoint(words)
        folded = all(word in SPACE_WORDS or fold(word).split() == [word] for word in ordinary)
        folded &= by_character or not any(map(is_number, ordinary))  # folding stores those as one class
        unit: Unit = "char" if by_character else "word"
        return cls._from_levels(levels, words, unit, FOLDING if folded else None)

    @classmethod
    def _from_levels(cls, levels: list[Level], words: list[str], unit: Unit, folding: str | None) -> Self:
        counts, unknown_rate = tuple(len(level.word) for level in levels), _expected_unknown_rate(levels)
        return cls(assemble(levels), words, counts, unit, folding, unknown_rate)

    def save(self, path: PathLike) -> None:
        """Write ARPA if the name ends in .arpa (or .arpa.gz, .xz, .bz2), and otherwise the native format."""
        path = Path(path)
        check_model_name(path)
        with writing(path, private=True) as file:
            if plain_suffix(path) == ".arpa":
                arpa.write(file, self.automaton, self.words, self.counts)
            else:
                facts = {name: getattr(self, name) for name in ("counts", "unit", "folding", "unknown_rate")}
                native.write(file, self.automaton, self.words, facts)

    @property
    def order(self) -> int:
        return len(self.counts)

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        ids = {word: i for i, word in enumerate(self.words)}
        if self.unit == "char":
            ids[SPACE] = next((ids[word] for word in SPACE_WORDS if word in ids), UNKNOWN)
        return ids

    def token_scores(self, tokens: Sequence[str], bos: bool = True, eos: bool = True) -> list[float]:
        """Return each token's natural log-probability, then the sentence end's. Tokens are not folded."""
        ids = [START] * bos + [self.ids.get(token, UNKNOWN) for token in tokens] + [END] * eos
        scores: list[float] = self._score(np.array(ids, np.int32))[int(bos) :].tolist()
        return scores

    def score(self, text: str) -> float:
        """Return the natural log-probability of a text, split and folded as the training text was."""
        return float(self._score(self._ids_of([as_document(text)])).sum())

    def perplexity(self, lines: str | Iterable[str]) -> Perplexity:
        return self._perplexity([as_document(lines)])

    def perplexity_of_files(self, paths: PathLike | Iterable[PathLike]) -> Perplexity:
        return self._perplexity(map(read_document, text_files(as_paths(paths))))

    def _perplexity(self, documents: Iterable[Document]) -> Perplexity:
        ids = self._ids_of(documents)
        if not len(ids):
            raise InputError("the text holds no words to score")
        total, sentences = float(self._score(ids).sum()), int(np.count_nonzero(ids == START))
        tokens = len(ids) - sentences
        unknown_rate = int(np.count_nonzero(ids == UNKNOWN)) / (tokens - sentences)
        return Perplexity(math.exp(-total / tokens), total, tokens, sentences, unknown_rate)

    def _ids_of(self, documents: Iterable[Document]) -> NDArray[np.int32]:
        corpus = tokenize(documents, self.unit, self.folding is not None)
        return np.array([self.ids.get(word, UNKNOWN) for word in corpus.words], np.int32)[corpus.tokens]

    def _score(self, ids: NDArray[np.int32]) -> NDArray[np.float64]:
        logps = np.empty(len(ids))
        score_words(self.automaton, ids, logps)
        return logps

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, automaton=Automaton(*map(read_only, state["automaton"])))

    def __repr__(self) -> str:
        return f"NgramModel(order={self.order}, unit={self.unit!r}, counts={self.counts})"


def read_corpus(paths: Sequence[Path], unit: Unit = "word", fold: bool = True) -> Corpus:
    corpus = tokenize(map(read_document, text_files(paths)), unit, fold)
    if not corpus.size:
        raise InputError("holds no words to train on", ", ".join(map(str, paths)))
    return corpus


def check_order(order: int) -> None:
    if not 1 <= order <= MAX_ORDER:
        raise InputError(f"the order must be from 1 to {MAX_ORDER}, not {order}")


def check_model_name(path: Path) -> None:
    if plain_suffix(path) not in (".arpa", path.suffix.lower()):
        raise InputError("a native model is mapped into memory, so only .arpa files can be compressed", path)


def _expected_unknown_rate(levels: list[Level]) -> float:
    """Estimate the Good-Turing rate, singletons over words, from distinct n-grams.

    Counting distinct n-grams gives ARPA files a rate too, and is not fooled by a small text pasted many
    times. A text that is small in distinct n-grams is never trusted to cover the language.
    """
    if len(levels) == 1:
        return 0.5
    singletons = np.count_nonzero(np.bincount(levels[1].word)[END + 1 :] == 1)
    size = max(len(level.word) for level in levels)
    return min(1.0, max(int(singletons) / size, 5 / math.sqrt(size)))
