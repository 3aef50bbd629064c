"""A trie stored as one hash table of nodes, keyed on parent and symbol. A node is its slot's index."""

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import HASH_FACTOR, Records, hot, index, prefetch

ROOT = 0  # the start of a word
OUTSIDE = 1  # inside a word that is not in the trie
RESERVED = 4  # slots below this are never hashed to

KEY_FIELDS = [("parent", "<u4"), ("symbol", "<u4")]  # symbol 0 marks an empty slot


def table_size(nodes: int) -> int:
    return RESERVED + (1 << (nodes + nodes // 2 + 1).bit_length())


@hot
def _first_try(nodes: Records, parent: int, symbol: int) -> int:
    """Siblings lie close together."""
    return ((parent * HASH_FACTOR >> 32) + symbol) & (len(nodes) - RESERVED - 1)


@hot
def expect_path(nodes: Records, node: int, symbols: NDArray[np.uint32]) -> None:
    """Start loading the slots that these symbols lead through, if none of them is taken by another node."""
    for symbol in symbols:
        node = RESERVED + _first_try(nodes, node, index(symbol))
        prefetch(nodes, node)


@hot
def _slot(nodes: Records, parent: int, symbol: int) -> int:
    """Return the child's slot, or the empty one where it belongs."""
    slot, mask = _first_try(nodes, parent, symbol), len(nodes) - RESERVED - 1
    while True:
        node = nodes[RESERVED + slot]
        if node.symbol == 0 or (node.symbol == symbol and node.parent == parent):
            return RESERVED + slot
        slot = (slot + 1) & mask


@hot
def child(nodes: Records, parent: int, symbol: int) -> int:
    slot = _slot(nodes, parent, symbol)
    return slot if nodes[slot].symbol else OUTSIDE


@hot
def add_child(nodes: Records, parent: int, symbol: int) -> tuple[int, bool]:
    """Return the child, and whether it is new."""
    slot = _slot(nodes, parent, symbol)
    new = nodes[slot].symbol == 0
    nodes[slot].parent, nodes[slot].symbol = np.uint32(parent), np.uint32(symbol)
    return slot, new
