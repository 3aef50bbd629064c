"""Phrases as an Aho-Corasick automaton whose matches begin and end at word boundaries.

A match in progress holds a credit, which is lost when it breaks. A whole match earns a reward.
"""

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Record, Records, hot, index, item, kernel, prefetch
from afterword.fusion import trie

# `children` has a bit for each child's symbol, modulo 32: most lookups fail, and then load no more memory.
NODE = np.dtype(
    [*trie.KEY_FIELDS, ("children", "<u4"), ("fallback", "<u4"), ("credit", "<f4"), ("reward", "<f4")]
)
ENTRY = np.dtype(
    [
        ("weight", "<f8"),
        ("share", "<f8"),  # how much of the full reward it earns
        ("unpaid", "<f8"),  # or, if that is more, it earns by the letter after this many
        ("wait", "<f8"),  # how many of its first letters hold no credit
        ("carrier", "<i8"),  # how many symbols come before the phrase itself
        ("flat", "?"),  # it earns only the least reward
        ("plural", "?"),  # it is a phrase and an "s"
    ]
)

BOUNDARY, APOSTROPHE = b" '"

# In nats, at a bias weight of 1.
PER_LETTER = 2.0
# By the number of letters. Short phrases get little: "ER" and "Tim" are one slip from common words.
REWARDS = (0.5, 0.5, 0.5, 2.0, 8.0, 13.0, 16.0, 18.0, 20.0, 21.0)
PLURAL_COST = 4.0  # a plural earns nearly as much, or the search would drop its "s" for the reward
MOST_CREDIT = 16.0  # a long phrase must not buy its ending with what its beginning earned
LEAST_REWARD = 0.5  # all that a phrase with a number earns: enough to break a tie, not to change a dose

_NEWLINE = ord("\n")
_LONGEST_ELISION = 2  # letters. With more, an apostrophe would glue listed words together
_IDEOGRAPH_WORTH = 3  # in letters, for a character that writes a whole syllable


@hot
def follow(nodes: Records, node: int, symbol: int) -> int:
    """Return the longest match in progress after `symbol`."""
    while node != trie.OUTSIDE:
        if index(item(nodes, node).children) >> (symbol & 31) & 1:
            target = trie.child(nodes, node, symbol)
            if target != trie.OUTSIDE:
                return target
        node = index(item(nodes, node).fallback)
    return trie.ROOT if symbol == BOUNDARY else trie.OUTSIDE


@hot
def reward(nodes: Records, node: int) -> float:
    """Return what the phrases that end at this boundary earn."""
    total = 0.0
    while node != trie.ROOT:
        total += nodes[node].reward
        node = index(nodes[node].fallback)
    return total


@hot
def unfinished(nodes: Records, node: int) -> int:
    """At a boundary, drop the matches that cannot go on, so that more hypotheses have equal states."""
    while node != trie.ROOT and not nodes[node].children:
        node = index(nodes[node].fallback)
    return node


@hot
def past_apostrophe(nodes: Records, node: int, letters_before: int) -> tuple[int, float]:
    """Return the match after one, and any reward. A phrase may end at it, or begin after an elision.

    Otherwise the search would break up "Apollo's" and "l'aspirine" to earn the reward.
    """
    if not len(nodes):
        return node, 0.0
    inside = follow(nodes, node, index(APOSTROPHE))
    if inside != trie.OUTSIDE:
        return inside, 0.0
    earned = reward(nodes, follow(nodes, node, index(BOUNDARY)))
    return trie.ROOT if letters_before <= _LONGEST_ELISION else trie.OUTSIDE, earned


@hot
def _reward_at(entry: Record, letters: int) -> float:
    full = REWARDS[min(letters, len(REWARDS) - 1)]
    return min(full, float(max(entry.share * full, PER_LETTER * (letters - entry.unpaid))))


@hot
def _insert(nodes: Records, phrase: NDArray[np.uint32], entry: Record, path: NDArray[np.uint32]) -> None:
    node, letters, weight = trie.ROOT, 0, entry.weight
    for i in range(len(phrase)):
        symbol = BOUNDARY if i == len(phrase) - 1 else index(phrase[i])
        nodes[node].children |= 1 << (symbol & 31)
        trie.expect_path(nodes, node, phrase[i : i + 4])
        node, new = trie.add_child(nodes, node, symbol)
        path[i] = node
        if new:
            nodes[node].fallback = trie.ROOT if symbol == BOUNDARY else trie.OUTSIDE
        if symbol != BOUNDARY and i >= entry.carrier and not entry.flat:
            letters += _IDEOGRAPH_WORTH if 0x2E80 <= symbol < 0xD800 or symbol >= 0x20000 else 1
        if i < len(phrase) - 1:
            hoped_for = _reward_at(entry, max(letters, len(REWARDS)))
            credit = min(PER_LETTER * (letters - entry.wait), hoped_for, MOST_CREDIT)
            nodes[node].credit = max(nodes[node].credit, weight * credit)
    earned = max(_reward_at(entry, letters - entry.plural), LEAST_REWARD)
    nodes[node].reward = max(nodes[node].reward, weight * (earned - PLURAL_COST * entry.plural))


@hot
def _link(nodes: Records, phrase: NDArray[np.uint32], path: NDArray[np.uint32]) -> None:
    """Point each of the phrase's nodes at its longest suffix that starts at a word and is in the trie."""
    for start in range(len(phrase) - 1, 0, -1):  # shortest first, so that longer suffixes overwrite
        if phrase[start - 1] == BOUNDARY:
            suffix = trie.ROOT
            for i in range(start, len(phrase)):
                prefetch(nodes, index(path[min(i + 4, len(phrase) - 1)]))
                trie.expect_path(nodes, suffix, phrase[i : i + 4])
                suffix = trie.child(nodes, suffix, BOUNDARY if i == len(phrase) - 1 else index(phrase[i]))
                if suffix == trie.OUTSIDE:
                    break
                node = nodes[path[i]]
                node.fallback, node.credit = np.uint32(suffix), max(node.credit, nodes[suffix].credit)


@kernel("the phrase automaton")
def build(nodes: Records, symbols: NDArray[np.uint32], entries: Records, paths: NDArray[np.uint32]) -> None:
    """Fill zeroed `nodes` with newline-ended phrases. `paths` is scratch space, a node for each symbol."""
    nodes[trie.ROOT].fallback = trie.OUTSIDE
    for linking in (False, True):
        start, entry = 0, 0
        for end in range(1, len(symbols) + 1):
            if symbols[end - 1] == _NEWLINE:
                wanted = not entries[entry].plural or (entries[entry].weight > 0 and not entries[entry].flat)
                if wanted and linking:
                    _link(nodes, symbols[start:end], paths[start:end])
                elif wanted:
                    _insert(nodes, symbols[start:end], entries[entry], paths[start:end])
                start, entry = end, entry + 1
