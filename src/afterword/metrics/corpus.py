"""The alignments of a whole test set. Every count and every display is read from these."""

import functools
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.metrics.alignment import KINDS, Alignment, Edit, Rules, unit_alignment, unit_edits
from afterword.metrics.compounds import may_have_compounds
from afterword.metrics.long_texts import as_characters
from afterword.text import markup
from afterword.text.normalizers import Tokenizer

_BLOCK_LINES = 4096  # a block's text stays in the CPU's cache
_WORTH_STARTING_NUMBA = 60_000  # lines
_WORTH_CALLING_NUMBA = 100
_LONG_LINE = 5000  # characters
_CODES = {kind: code for code, kind in enumerate(KINDS)}


class Block(NamedTuple):
    """Some utterances' normalized texts, a line each, and their alignments."""

    references: str
    hypotheses: str
    lengths: NDArray[np.int64]
    edits: NDArray[np.int32]  # line, kind, reference position, hypothesis position; in no order


class Alignments(Sequence[Alignment]):
    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self.lengths = np.concatenate([block.lengths for block in blocks])
        # Substitutions, deletions and insertions, per utterance.
        self.counts = np.concatenate([_count(block) for block in blocks])

    @classmethod
    def of(cls, alignments: Sequence[Alignment]) -> "Alignments":
        return cls([_as_block(alignments)])

    @functools.cached_property
    def edits(self) -> NDArray[np.int32]:
        """Utterance, kind, reference position and hypothesis position, in order."""
        edits = np.concatenate([block.edits for block in self._blocks])
        firsts = np.cumsum([0] + [len(block.lengths) for block in self._blocks[:-1]], dtype=np.int32)
        edits[:, 0] += np.repeat(firsts, [len(block.edits) for block in self._blocks])
        return edits[
            np.argsort((edits[:, 0].astype(np.int64) << 32) + edits[:, 2] + edits[:, 3], kind="stable")
        ]

    @functools.cached_property
    def references(self) -> list[str]:
        return "\n".join([block.references for block in self._blocks]).split("\n")

    @functools.cached_property
    def hypotheses(self) -> list[str]:
        return "\n".join([block.hypotheses for block in self._blocks]).split("\n")

    @functools.cached_property
    def first_edits(self) -> list[int]:
        return [0, *np.cumsum(self.counts.sum(1)).tolist()]

    def words_of(self, utterances: Iterable[int]) -> Iterator[tuple[list[str], list[str]]]:
        """Yield each one's reference and hypothesis. A run of the same utterance is split once."""
        references, hypotheses, current = self.references, self.hypotheses, -1
        for u in utterances:
            if u != current:
                words, current = (references[u].split(), hypotheses[u].split()), u
            yield words

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, i: int) -> Alignment:  # type: ignore[override]
        i = range(len(self))[i]
        rows = self.edits[self.first_edits[i] : self.first_edits[i + 1]].tolist()
        edits = [Edit(KINDS[kind], ours, theirs) for _, kind, ours, theirs in rows]
        return Alignment(self.references[i].split(), self.hypotheses[i].split(), edits)


def in_blocks(texts: Sequence[str], tokenizer: Tokenizer) -> Iterator[str]:
    return (tokenizer.lines(texts[i : i + _BLOCK_LINES]) for i in range(0, len(texts), _BLOCK_LINES))


def align(references: Iterable[str], hypotheses: Iterable[str], lines: int, rules: Rules) -> Alignments:
    """Align two corpora of so many lines, each as `in_blocks` gives it."""
    sizes = [min(_BLOCK_LINES, lines - first) for first in range(0, lines, _BLOCK_LINES)]
    enough = _WORTH_CALLING_NUMBA if f"{__package__}.bulk" in sys.modules else _WORTH_STARTING_NUMBA
    in_bulk = lines >= (enough if rules.costs == "unit" else _WORTH_CALLING_NUMBA)
    if not in_bulk or rules.merge_compounds or rules.fragments:
        return Alignments([_one_by_one(*texts, rules) for texts in zip(references, hypotheses, strict=True)])
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:  # this thread normalizes while those align
        return Alignments(list(pool.map(_in_bulk, references, hypotheses, sizes, itertools.repeat(rules))))


def align_pair(reference: str, hypothesis: str, rules: Rules) -> Alignment:
    ours, theirs = reference.split(), hypothesis.split()
    if not (markup.has_marks(reference) or markup.has_marks(hypothesis)):
        if ours == theirs:
            return Alignment(ours, theirs, [])
        if rules.merge_compounds and not (
            may_have_compounds(ours, set(theirs)) or may_have_compounds(theirs, set(ours))
        ):
            rules = replace(rules, merge_compounds=False)
        if rules == Rules():
            return unit_alignment(ours, theirs)
    from afterword.metrics.graph_alignment import align_graphs

    return align_graphs(ours, theirs, rules)


def _one_by_one(references: str, hypotheses: str, rules: Rules) -> Block:
    pairs = zip(references.split("\n"), hypotheses.split("\n"), strict=True)
    if rules != Rules() or markup.has_marks(references) or markup.has_marks(hypotheses):
        return _as_block([align_pair(reference, hypothesis, rules) for reference, hypothesis in pairs])
    lengths = []

    def edits_of(reference: str, hypothesis: str) -> Sequence[tuple[str, int, int]]:
        if len(reference) > _LONG_LINE and (coded := as_characters(reference, hypothesis)):
            lengths.append(len(coded[0]))
            return unit_edits(*coded)
        lengths.append(len(words := reference.split()))
        return () if reference == hypothesis else unit_edits(words, hypothesis.split())

    edits = _as_rows(itertools.starmap(edits_of, pairs))  # the usual case keeps no object for long
    return Block(references, hypotheses, np.array(lengths, np.int64), edits)


def _in_bulk(references: str, hypotheses: str, lines: int, rules: Rules) -> Block:
    from afterword.metrics.bulk import LEFT_OUT, align_lines

    if markup.has_marks(references) or markup.has_marks(hypotheses):
        return _one_by_one(references, hypotheses, rules)
    lengths, edits = align_lines(references, hypotheses, lines, rules.costs)
    if len(left_out := np.flatnonzero(lengths == LEFT_OUT)):
        sides = (text.split("\n") for text in (references, hypotheses))
        ours, theirs = ("\n".join([side[i] for i in left_out]) for side in sides)
        rest = _one_by_one(ours, theirs, rules)
        lengths[left_out], rest.edits[:, 0] = rest.lengths, left_out[rest.edits[:, 0]]
        edits = np.concatenate([edits, rest.edits])
    return Block(references, hypotheses, lengths, edits)


def _as_block(alignments: Sequence[Alignment]) -> Block:
    return Block(
        "\n".join([" ".join(each.reference) for each in alignments]),
        "\n".join([" ".join(each.hypothesis) for each in alignments]),
        np.array([len(each.reference) for each in alignments], np.int64),
        _as_rows([each.edits for each in alignments]),
    )


def _as_rows(edits: Iterable[Sequence[tuple[str, int, int]]]) -> NDArray[np.int32]:
    flat: list[Any] = []
    sizes = []
    for each in edits:
        sizes.append(len(each))
        flat += itertools.chain.from_iterable(each)
    flat[::3] = map(_CODES.__getitem__, flat[::3])
    lines = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return np.column_stack([lines, np.fromiter(flat, np.int32, len(flat)).reshape(-1, 3)])


def _count(block: Block) -> NDArray[np.int64]:
    cells = block.edits[:, 0] * len(KINDS) + block.edits[:, 1]
    return np.bincount(cells, minlength=len(block.lengths) * len(KINDS)).reshape(-1, len(KINDS))
