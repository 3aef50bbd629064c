"""Giving arcs their n-gram and phrase scores. A node is split for each context that can change a score."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import HASH_FACTOR, Records, hot, kernel
from afterword.errors import InputError
from afterword.fusion.advance import Fusion, set_parts, state_of
from afterword.fusion.batched import END_OF_TEXT, FUSED, Characters, addresses, advance_each, begin
from afterword.fusion.phrases import PhraseList
from afterword.fusion.weights import NO_PARTS
from afterword.lattices.graph import ARC, NO_WORD, Values

MAX_ARCS = 10_000_000


class _Expanded(NamedTuple):
    arcs: Records
    fused: Records  # each new node's state
    best: Values  # each new node's best path
    firsts: NDArray[np.int64]  # by old node: its first new one
    slots: NDArray[np.int64]  # new nodes by the hash of their state
    token: NDArray[np.int64]  # [1]


def expand(
    arcs: Records,
    times: Values,
    fusion: Fusion,
    words: Characters,
    called: PhraseList,
    margin: float,
    width: int,
) -> tuple[Records, Values]:
    """`words` end in a space. A node keeps about `width` contexts, within `margin` of its best."""
    ending = np.zeros(1, ARC)
    ending["source"], ending["target"] = len(times) - 1, len(times)
    arcs, times, room = np.append(arcs, ending), np.append(times, times[-1]), 4 * len(arcs) + 256
    while True:
        out = _Expanded(
            np.empty(room, ARC),
            np.zeros(room + 1, FUSED),
            np.zeros(room + 1),
            np.zeros(len(times) + 1, np.int64),
            np.zeros(2 << room.bit_length(), np.int64),
            np.zeros(1, np.int64),
        )
        begin(fusion, out.fused[:1])
        if count := _expand(arcs, fusion, words, addresses([called]), margin, width, out):
            new = out.arcs[:count]
            return new[np.argsort(new["target"], kind="stable")], np.repeat(times, np.diff(out.firsts))
        if room >= MAX_ARCS:
            raise InputError(f"with its contexts, a lattice has over {MAX_ARCS:,} arcs. Prune it first")
        room = min(4 * room, MAX_ARCS)


@hot
def _node_like(out: _Expanded, new: int, first: int) -> int:
    """Return the node from `first` on that has the state of `new`, which is `new` if there is no other."""
    state, key = state_of(out.fused[new]), first
    for part in state:
        key = (key + part) * HASH_FACTOR
    slot = (key >> 32) & (len(out.slots) - 1)
    while out.slots[slot] >= first and state_of(out.fused[out.slots[slot]]) != state:
        slot = (slot + 1) & (len(out.slots) - 1)
    if out.slots[slot] < first:
        out.slots[slot] = new
    return int(out.slots[slot])


@hot
def _narrow(out: _Expanded, first: int, last: int, top: float, margin: float, width: int) -> None:
    """Close the margin until few enough of a node's contexts are left. The rest lead nowhere."""
    left = last - first
    while left > width and margin > 1e-3:
        left, margin = 0, 0.8 * margin
        for node in range(first, last):
            if out.best[node] + out.fused[node].credit < top - margin:
                out.best[node] = -np.inf
            left += out.best[node] > -np.inf


@kernel("the lattice tools")
def _expand(
    arcs: Records,
    fusion: Fusion,
    words: Characters,
    called: Records,
    margin: float,
    width: int,
    out: _Expanded,
) -> int:
    """Return how many arcs were written, or 0 if they do not fit."""
    weights, count, nodes, target, top = fusion.weights, 0, 1, 0, 0.0
    for i in range(len(arcs)):
        old, ends = arcs[i], i == len(arcs) - 1
        if old.target != target:
            _narrow(out, out.firsts[target], nodes, top, margin, width)
            target, top = old.target, -np.inf
            out.firsts[target] = nodes
        for source in range(out.firsts[old.source], out.firsts[old.source + 1]):
            if out.best[source] == -np.inf:
                continue
            if count == len(out.arcs):
                return 0
            out.fused[nodes], out.arcs[count] = out.fused[source], old
            now, arc = out.fused[nodes], out.arcs[count]
            set_parts(now, NO_PARTS)
            out.token[0] = END_OF_TEXT if ends else old.word
            advance_each(fusion, words, called, out.fused[nodes : nodes + 1], out.token)
            # A file has no field for the cost of an unknown word, so that counts as the LM's.
            unknown = weights.unknown_word * now.unknown_words
            unknown += weights.unknown_character * now.unknown_characters
            with_lm = weights.lm != 0 and not fusion.closed
            arc.lm = now.lm + (unknown / weights.lm if with_lm else 0.0)
            arc.bias += weights.bias * now.bias + (0.0 if with_lm else unknown)
            score = out.best[source] + arc.acoustic + weights.lm * arc.lm + arc.bias
            score += weights.length * (arc.word != NO_WORD)
            if score + now.credit < top - margin:
                continue
            first = out.firsts[target]
            arc.source, arc.target = source, first if ends else _node_like(out, nodes, first)
            out.best[arc.target] = score if arc.target == nodes else max(out.best[arc.target], score)
            count, nodes, top = count + 1, nodes + (arc.target == nodes), max(top, score)
    out.firsts[-1] = nodes
    return count
