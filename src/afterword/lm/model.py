"""The n-gram model that users train, load, save and query."""

import functools
import itertools
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import read_only
from afterword.errors import InputError
from afterword.formats.files import PathLike, as_paths, check_output, files_in, writing
from afterword.lm import arpa, automaton, files, kenlm_tables, native, training
from afterword.lm.automaton import Automaton
from afterword.lm.builder import Builder
from afterword.lm.corpus import (
    Corpus,
    Document,
    as_document,
    read_corpus,
    read_document,
    text_files,
    tokenize,
)
from afterword.lm.kenlm_file import WordHashes
from afterword.lm.lanes import score_words
from afterword.lm.listing import Listed, list_ngrams
from afterword.lm.spellings import Spellings
from afterword.lm.units import NUMBER, SPACE, Encoder, Ids, Sentences, Unit, is_prose
from afterword.lm.vocabulary import END, SPECIAL_WORDS, START, UNKNOWN, ids_in, in_id_order
from afterword.lm.workspace import Workspace
from afterword.threads import in_order, slices, thread_count

_SHORT_LINE = 1000  # characters
_FEWEST_TEXTS, _MOST_TEXTS = 200, 30_000  # for a thread at a time


@dataclass(frozen=True)
class Perplexity:
    perplexity: float
    log_probability: float
    tokens: int  # with one end per sentence, as KenLM counts them
    sentences: int
    unknown_rate: float  # the share of words that the model lacks; they score as <unk>
    known_perplexity: float  # without those words


@dataclass(frozen=True, eq=False, repr=False)
class NgramModel:
    """A back-off n-gram model. Make one with `train` or `load`."""

    automaton: Automaton
    words: list[str]  # by id; empty where a KenLM binary does not spell one
    counts: tuple[int, ...]  # n-grams of each order
    unit: Unit
    folding: str | None  # None when the words are as some other tool or the user wrote them
    unknown_rate: float  # the share of new text's words that the model is expected to lack
    path: Path | None = None  # that it was read from
    _hashes: WordHashes | None = None
    _unchecked: list[native.Checksums | None] = field(default_factory=list)  # emptied by `check`

    @classmethod
    def train(
        cls,
        lines: str | Iterable[str],
        order: int = 4,
        unit: Unit = "word",
        fold: bool = True,
        *,
        prune: Sequence[int] = (),
        threads: int | None = None,
        memory: int | str | None = None,
    ) -> Self:
        """Train on raw text. With `fold=False`, lines are sentences and tokens are taken as they are.

        `prune` gives, order by order, the count at or under which n-grams are dropped. `memory` is a limit
        in bytes, or such as "4G".
        """
        rare, workspace = training.rare_counts(prune, order), Workspace(threads, memory)
        if isinstance(lines, os.PathLike) or (isinstance(lines, str) and os.path.isfile(lines)):
            raise InputError("is a file, and train takes the text itself. Use train_files", lines)
        corpus = tokenize([as_document(lines)], unit, fold, workspace)
        return cls._of(training.train(corpus, rare, workspace, None))

    @classmethod
    def train_files(
        cls,
        paths: PathLike | Iterable[PathLike],
        order: int = 4,
        unit: Unit = "word",
        fold: bool = True,
        *,
        prune: Sequence[int] = (),
        threads: int | None = None,
        memory: int | str | None = None,
        output: PathLike | None = None,
    ) -> Self:
        """Train on text files and folders of them. The model goes straight to `output`, if that is given."""
        rare, sources = training.rare_counts(prune, order), as_paths(paths)
        target, folder = None if output is None else Path(output), None
        if target:
            check_destination(target, sources)
            folder = next(parent for parent in target.resolve().parents if parent.exists())
        workspace = Workspace(threads, memory, folder)
        return cls._of(training.train(read_corpus(sources, unit, fold, workspace), rare, workspace, target))

    @classmethod
    def from_corpus(cls, corpus: Corpus, order: int) -> Self:
        return cls._of(training.train(corpus, training.rare_counts((), order), Workspace(), None))

    @classmethod
    def load(cls, path: PathLike, words: Iterable[str] | None = None) -> Self:
        """Open a native, ARPA or KenLM file, a pyctcdecode folder or a hub repository.

        `words` spell a KenLM binary that was built without its own.
        """
        path = files.locate(path)
        model = cls._of(contents := files.read(path, None if words is None else list(words)), path)
        model._unchecked.append(contents.checksums)
        if 0 < len(model.automaton.kenlm.data) <= native.CHECKED_AT_ONCE:
            model.check()
        return model

    @classmethod
    def _of(cls, contents: native.Contents, path: Path | None = None) -> Self:
        return cls(contents.automaton, contents.words, *contents.facts, path, contents.hashes)

    def check(self) -> None:
        """Read the whole file once, and refuse it if it is damaged. Every long job starts with this."""
        for checksums in list(self._unchecked):
            lm = self.automaton
            if (checksums and not checksums.hold()) or not (
                automaton.is_sound(lm, np.array(self.counts))
                if len(lm.states)
                else kenlm_tables.is_sound(lm.kenlm)
            ):
                raise InputError(native.DAMAGED, self.path)
        self._unchecked.clear()

    def save(self, path: PathLike) -> None:
        """Write ARPA if the name ends in .arpa (or .arpa.gz, .xz, .bz2), and otherwise the native format."""
        as_arpa = training.is_arpa_name(Path(path))
        self.check()
        # The native format holds, as it is, a KenLM binary that cannot be converted.
        model = self.listable() if as_arpa or not self._why_unlistable else self
        with writing(Path(path), private=True) as file:
            if as_arpa:
                arpa.write(file, model.automaton, model.words, model.counts)
            else:
                native.write(file, model.automaton, model.words, self.facts)

    def listable(self) -> Self:
        """Return the model as Afterword's own automaton, for the jobs that go through its n-grams."""
        if cause := self._why_unlistable:
            raise InputError(cause, self.path)
        self.check()
        if len(self.automaton.states):
            return self
        words = in_id_order(self.words)
        builder, ids = Builder(words, self.path), ids_in(words, self.words)

        def renumbered(listed: Listed) -> Listed:
            return listed._replace(ngrams=ids.take(listed.ngrams))

        for order in range(1, self.order + 1):
            builder.add(list_ngrams(self.automaton, self.counts, order), renumbered)
        return type(self)(builder.automaton, words, *self.facts, self.path)

    def limited_to(self, words: Iterable[str]) -> Self:
        """Return the model for a decoder that is to take all other words as unknown, in whatever case."""
        known = {*SPECIAL_WORDS, NUMBER, *files.SPACE_WORDS, *map(str.lower, words)}
        if self.unit == "char" or known.isdisjoint(map(str.lower, self.words[END + 1 :])):
            return self
        return replace(self, words=[word if word.lower() in known else "" for word in self.words])

    @property
    def _why_unlistable(self) -> str | None:
        if self.automaton.kenlm.probing:
            return (
                "is a KenLM probing binary. It can be decoded with, but it holds only hashes of its n-grams, "
                "so it cannot be mixed, pruned or written as ARPA. Use the ARPA file that it was built from"
            )
        return None if all(self.words) else self.words_needed

    @property
    def words_needed(self) -> str:
        return (
            f"is a KenLM binary built without its words, and {self.words.count(''):,} of them are not known. "
            f"List them in a {files.UNIGRAMS} beside it"
        )

    @property
    def order(self) -> int:
        return len(self.counts)

    @property
    def facts(self) -> native.Facts:
        return native.Facts(self.counts, self.unit, self.folding, self.unknown_rate)

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        ids = dict(zip(self.words, itertools.count()))
        ids.pop("", None)
        if self.unit == "char":
            ids[SPACE] = next((ids[word] for word in files.SPACE_WORDS if word in ids), UNKNOWN)
        return ids

    def ids_of(self, words: Iterable[str]) -> Ids:
        if self._hashes and self.unit == "word":
            return self._hashes.ids_of(words)
        return np.fromiter(map(self.ids.get, words, itertools.repeat(UNKNOWN)), np.int32)

    def scores_of(self, ids: Ids) -> NDArray[np.float64]:
        """Return the natural log-probability of each word id. START begins a sentence, and scores 0."""
        return score_words(self.automaton, ids)

    def token_scores(self, tokens: Sequence[str], bos: bool = True, eos: bool = True) -> list[float]:
        """Return each token's natural log-probability, then the sentence end's. Tokens are not folded."""
        ids = self.ids_of(["<s>"] * bos + list(tokens) + ["</s>"] * eos)
        scores: list[float] = self.scores_of(ids)[int(bos) :].tolist()
        return scores

    def score(self, text: str) -> float:
        """Return the natural log-probability of a text, split and folded as the training text was."""
        if len(text) < _SHORT_LINE and "\n" not in text:
            units, unwrap = self._encoder.encode_line(text), False
        else:
            block = self._encoder.encode(text)
            units, unwrap = block.units, bool(self.folding) and is_prose(block.stops, block.lines)
        tokens, _ = self._sentences().of(units, unwrap)
        return float(self.scores_of(tokens).sum())

    def score_batch(self, texts: Iterable[str], threads: int | None = None) -> NDArray[np.float64]:
        """Return what `score` would for each text, many times faster."""
        if isinstance(texts, str):
            raise InputError("score_batch takes a list of texts. For one, use score")
        self.check()
        texts, threads = list(texts), thread_count(threads)
        rounds = len(texts) // (threads * _MOST_TEXTS) + 1
        size = max(math.ceil(len(texts) / (rounds * threads)), _FEWEST_TEXTS)
        batches = (texts[part] for part in slices(len(texts), size))
        return np.concatenate([np.zeros(0), *in_order(self._score_lines, batches, threads)])

    def _score_lines(self, texts: list[str]) -> NDArray[np.float64]:
        joined, longer = "\n".join([*texts, ""]), {}
        if joined.count("\n") > len(texts):
            longer = {i: self.score(text) for i, text in enumerate(texts) if "\n" in text.rstrip("\n")}
            joined = "\n".join([*(text.replace("\n", " ") for text in texts), ""])
        tokens, ends = self._sentences().of(self._encoder.encode(joined).units, False)
        starts, totals = np.append(0, ends[:-1]), np.zeros(len(texts))
        totals[starts < ends] = np.add.reduceat(self.scores_of(tokens), starts[starts < ends])
        totals[list(longer)] = list(longer.values())
        return totals

    @functools.cached_property
    def _encoder(self) -> Encoder:
        known = None if self._hashes else Spellings.of(self.words)
        return Encoder(self.unit, self.folding is not None, self.ids_of, known)

    def _sentences(self) -> Sentences:
        return Sentences(self.ids[SPACE] or None if self.unit == "char" else None)

    def perplexity(self, lines: str | Iterable[str]) -> Perplexity:
        return self._perplexity([as_document(lines)])

    def perplexity_of_files(self, paths: PathLike | Iterable[PathLike]) -> Perplexity:
        return self._perplexity(map(read_document, text_files(as_paths(paths))))

    def _perplexity(self, documents: Iterable[Document]) -> Perplexity:
        self.check()
        corpus = tokenize(documents, self.unit, self.folding is not None)
        if not corpus.size and not corpus.frequency[UNKNOWN]:
            raise InputError("the text holds no words to score")
        ids = self.ids_of(corpus.words)

        def sums(tokens: Ids) -> tuple[float, float]:
            logps = self.scores_of(own := ids.take(tokens))
            return logps.sum(), logps[own != UNKNOWN].sum()

        total, known = np.sum(list(in_order(sums, corpus.sentences())), 0).tolist()
        sentences, unknown = int(corpus.frequency[START]), int(corpus.frequency[ids == UNKNOWN].sum())
        tokens = int(corpus.frequency.sum()) - sentences
        every, only_known = (
            math.exp(min(-s / n, 700)) for s, n in ((total, tokens), (known, tokens - unknown))
        )
        return Perplexity(every, total, tokens, sentences, unknown / (tokens - sentences), only_known)

    def __getstate__(self) -> dict[str, Any]:
        self.check()
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        arcs, states, kenlm = state["automaton"]
        self.__dict__.update(state, automaton=Automaton(read_only(arcs), read_only(states), kenlm))
        if not len(states):  # the start of a sentence is the one state that no query leads to
            kenlm_tables.fill_unigrams(kenlm, arcs[[START]])

    def __repr__(self) -> str:
        return f"NgramModel(order={self.order}, unit={self.unit!r}, counts={self.counts})"


def load_lm(lm: NgramModel | PathLike) -> NgramModel:
    """Take a model, or its name."""
    return lm if isinstance(lm, NgramModel) else NgramModel.load(lm)


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, a name under which a model cannot or must not be written."""
    training.is_arpa_name(path)
    check_output(path, files_in(inputs))
