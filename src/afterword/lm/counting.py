"""Counting a corpus's n-grams in bounded memory.

Each position of the text becomes a row: the words that start there, then the word before. The vocabulary is
cut into parts, and one part's rows, once sorted, hold all that is known of the n-grams that begin in it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records, kernel
from afterword.lm.corpus import Corpus
from afterword.lm.rows import Exchange, Rows, sort_rows
from afterword.lm.units import Ids
from afterword.lm.vocabulary import END, START
from afterword.lm.workspace import Scratch, Stored, Workspace
from afterword.threads import in_order, slices

# Below the top order, `count` is of the distinct words to the left, where there can be any.
NGRAM = np.dtype([("word", "<i4"), ("count", "<i4"), ("flags", "u1")])
OPENS_CONTEXT, KEPT, IS_STATE, HAS_LEFTS = 1, 2, 4, 8

PART_ROWS = 1 << 18  # small enough for the CPU's cache
_MOST_PARTS = 256  # past this parts grow, since every pair of them costs a read
_PURPOSE = "the n-gram trainer"


class Counted(NamedTuple):
    """One part's n-grams of one order, sorted. The unigrams are all of the part's words."""

    ngrams: Stored
    lefts: Stored  # each n-gram's distinct words to the left
    kept: int
    states: int  # n-grams that are the context of a kept one
    seen: NDArray[np.int64]  # how many have a count of 0 to 4


class Counts(NamedTuple):
    orders: list[tuple[Counted, ...]]  # [order][part]
    part_of: Ids  # by word
    scratch: Scratch


def count(corpus: Corpus, rare: Sequence[int], workspace: Workspace) -> Counts:
    """Count all orders. An n-gram is not kept if it occurs no more often than its order's entry in `rare`."""
    total, vocabulary, order = int(corpus.frequency.sum()), len(corpus.words), len(rare)
    size = max(PART_ROWS, total // _MOST_PARTS)
    edges = _cut(corpus.frequency, size)
    part_of = np.repeat(np.arange(len(edges) - 1, dtype=np.int32), np.diff(edges))
    largest = max(min(size, total), int(np.add.reduceat(corpus.frequency, edges[:-1]).max()))
    threads = workspace.threads_for(largest * max(8 * (order + 1), 4 * order + 24) + 8 * vocabulary)
    exchange, scratch = Exchange(part_of, order + 1, workspace), Scratch(workspace)

    def send(piece: slice) -> None:
        before = min(piece.start, 1)
        rows = np.empty((piece.stop - piece.start, order + 1), np.int32)
        _windows(corpus.tokens(piece.start - before, piece.stop + order), before, rows)
        exchange.send(piece.start, rows)

    def count_part(part: int) -> list[Counted]:
        rows = sort_rows(exchange.receive(part), [vocabulary] * order)
        shared = np.empty(len(rows), np.uint8)
        _compare(rows, shared)
        return [
            count_order(rows, shared, n, range(edges[part], edges[part + 1])) for n in range(1, order + 1)
        ]

    def count_order(rows: Rows, shared: NDArray[np.uint8], n: int, words: range) -> Counted:
        ngrams, lefts = np.empty(len(rows), NGRAM), np.empty(len(rows), np.int32)
        last_seen, limits = np.full(vocabulary, -1, np.int32), (rare[n - 1], rare[min(n, order - 1)])
        distinct, left_count = _count(rows, shared, n, limits, last_seen, ngrams, lefts)
        ngrams = ngrams[:distinct] if n > 1 else _every_word(ngrams[:distinct], words)
        kept, states = (int(np.count_nonzero(ngrams["flags"] & flag)) for flag in (KEPT, IS_STATE))
        seen = np.array([np.count_nonzero(ngrams["count"] == times) for times in range(5)])
        return Counted(scratch.put(ngrams), scratch.put(lefts[:left_count]), kept, states, seen)

    list(in_order(send, slices(total, size), threads))
    parts = in_order(count_part, range(len(edges) - 1), threads)
    return Counts(list(zip(*parts, strict=True)), part_of, scratch)


def _cut(frequency: NDArray[np.int64], size: int) -> list[int]:
    """Return the edges of parts that occur at most `size` times, or hold one word."""
    before, edges = np.append(0, np.cumsum(frequency)), [0]
    while edges[-1] < len(frequency):
        edges.append(max(edges[-1] + 1, int(np.searchsorted(before, before[edges[-1]] + size, "right")) - 1))
    return edges


def _every_word(found: Records, words: range) -> Records:
    unigrams = np.zeros(len(words), NGRAM)
    unigrams[found["word"] - words.start] = found
    unigrams["word"], unigrams["flags"] = words, unigrams["flags"] | KEPT
    unigrams["count"][unigrams["word"] == START] = 0
    return unigrams


@kernel(_PURPOSE)
def _windows(tokens: Ids, before: int, rows: Rows) -> None:
    """Fill in a row for each position from `before` on. Past its sentence's end, a row repeats END."""
    order = rows.shape[1] - 1
    for row in range(len(rows)):
        at = before + row
        rows[row, order] = tokens[max(at - 1, 0)]
        for k in range(order):
            rows[row, k] = tokens[np.uint64(at)]
            at += tokens[np.uint64(at)] != END


@kernel(_PURPOSE)
def _compare(rows: Rows, shared: NDArray[np.uint8]) -> None:
    """Count the first words that each row has in common with the one before."""
    for row in range(len(rows)):
        same, length = row > 0, 0
        for k in range(rows.shape[1] - 1):
            same &= rows[row, k] == rows[max(row - 1, 0), k]
            length += same
        shared[row] = length


@kernel(_PURPOSE)
def _count(
    rows: Rows,
    shared: NDArray[np.uint8],
    n: int,
    rare: tuple[int, int],  # for this order and the next
    last_seen: Ids,
    ngrams: Records,
    lefts: Ids,
) -> tuple[int, int]:
    """List the distinct n-grams of one order, and the words to their left. Return how many of each."""
    order, distinct, left_count, row = rows.shape[1] - 1, 0, 0, 0
    while row < len(rows):
        first, first_left, row = row, left_count, row + 1
        if n > 1 and rows[first, n - 2] == END:
            continue
        while row < len(rows) and shared[row] >= n:
            row += 1
        flags = OPENS_CONTEXT * (shared[first] < n - 1) | KEPT * (row - first > rare[0])
        if n < order:
            run = longest = 0  # of rows that share the next word too
            for i in range(first, row):
                run = run * (shared[i] > n) + 1
                longest, left = max(longest, run), np.uint32(rows[i, order])
                lefts[left_count] = left
                left_count += rows[first, 0] != START and last_seen[left] != distinct
                last_seen[left] = distinct
            flags |= IS_STATE * (longest > rare[1] and rows[first, n - 1] != END)
        ngram = ngrams[distinct]
        ngram.word, ngram.flags = rows[first, n - 1], flags | HAS_LEFTS * (left_count > first_left)
        ngram.count, distinct = (
            left_count - first_left if left_count > first_left else row - first,
            distinct + 1,
        )
    return distinct, left_count
