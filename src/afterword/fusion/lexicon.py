"""An n-gram model's vocabulary as a trie over a model's spelling, with look-ahead scores."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records, index, kernel, read_only
from afterword.errors import InputError, some
from afterword.fusion import trie
from afterword.fusion.spelling import UNSPELLABLE, Alphabet, code_points
from afterword.fusion.spoken_forms import BEFORE_A_NAME, stand_ins
from afterword.lm.files import SPACE_WORDS, is_tag
from afterword.lm.model import NgramModel
from afterword.lm.units import NUMBER, SPACE
from afterword.lm.vocabulary import END, UNKNOWN
from afterword.text import folding

IN_NUMBER = 2  # a reserved node: inside a digit string
AFTER_WORD = 3  # a reserved node, for character models: a space is owed if another word follows

# `ahead` is the best unigram score at or below the node; `word` is UNKNOWN where no word ends.
NODE = np.dtype([*trie.KEY_FIELDS, ("ahead", "<f4"), ("word", "<u4")])

_NEWLINE = ord("\n")
_LEAST_SPELLABLE = 0.5  # of the unigram probability


class Lexicon(NamedTuple):
    nodes: Records
    by_character: bool
    space: int  # a character model's word for the space
    unknown_lift: float  # raises <unk> to the rarest word's score, so that new words stay decodable
    titles: NDArray[np.int64]  # the nodes of words such as "dr", whose full stop ends no sentence


def build_lexicon(lm: NgramModel, alphabet: Alphabet) -> Lexicon:
    if not any(lm.words[END + 1 :]) and len(lm.words) > END + 1:
        raise InputError(lm.words_needed, lm.path)
    lm.check()
    unigrams = lm.automaton.arcs["logp"][: len(lm.words)].astype(np.float64)
    folded = [_fold_word(word, lm.folding == folding.FOLDING) for word in lm.words]
    numbers = [i for i, word in enumerate(folded) if word and folding.is_number(word)]
    for i in numbers:
        folded[i] = ""
    spellings = "\n".join(folded).translate(alphabet).split("\n")
    _check_spellable(lm, folded, spellings, unigrams, alphabet, bool(numbers))

    unknown = max(unigrams[UNKNOWN], unigrams[END:].min() - math.log(10))
    number = lm.ids.get(NUMBER, max(numbers, key=unigrams.__getitem__, default=UNKNOWN))
    ids = np.arange(len(spellings), dtype=np.uint32)
    if lm.unit == "word" and (others := stand_ins(folded, unigrams, number)):
        spellings = [
            "" if word in others else spelling for word, spelling in zip(folded, spellings, strict=True)
        ]
        spellings += [word.translate(alphabet) for word in others]
        ids = np.append(ids, np.array(list(others.values()), np.uint32))

    # Likeliest first: then a node's first visitor sets its look-ahead, and of two words that fold alike
    # the likelier is kept.
    order = np.argsort(-unigrams[ids]).tolist()
    ranked = [i for i in order if spellings[i] and UNSPELLABLE not in spellings[i]]
    symbols = code_points("".join([spellings[i] + "\n" for i in ranked]))
    nodes = np.zeros(trie.table_size(len(symbols) // 4), NODE)
    while not _insert_words(nodes, symbols, ids[ranked], unigrams):
        nodes = np.zeros(trie.table_size(len(nodes)), NODE)
    nodes[trie.OUTSIDE]["ahead"] = unknown
    nodes[IN_NUMBER]["ahead"], nodes[IN_NUMBER]["word"] = max(unigrams[number], unknown), number
    if lm.unit == "char":
        nodes["ahead"] = 0  # each character is scored as it comes
    lift = float(unknown - unigrams[UNKNOWN])
    titles = read_only(np.array(_titles(lm, nodes, spellings, ids) if lm.unit == "word" else [], np.int64))
    return Lexicon(read_only(nodes), lm.unit == "char", lm.ids.get(SPACE, UNKNOWN), lift, titles)


def _titles(lm: NgramModel, nodes: Records, spellings: list[str], ids: NDArray[np.uint32]) -> list[int]:
    """Find the titles that the LM's text wrote without a full stop. After the others it expects an end."""
    scored_as = {word: ids[i] for i, word in enumerate(spellings) if word in BEFORE_A_NAME}
    return [
        _find(nodes, code_points(word))
        for word, scored in scored_as.items()
        if lm.token_scores([lm.words[scored]], bos=False)[-1] < math.log(0.5)
    ]


def _fold_word(word: str, already_folded: bool) -> str:
    """Return the word as fusion will see it: empty for tags and punctuation, which it never looks up."""
    if not word or is_tag(word) or word in SPACE_WORDS:
        return ""
    if already_folded or word == "'":
        return word
    pieces = folding.fold(word).split()
    if len(pieces) > 1 or "▁" in word or "##" in word:
        return UNSPELLABLE
    return "".join(pieces)


def _check_spellable(
    lm: NgramModel,
    folded: list[str],
    spellings: list[str],
    unigrams: NDArray[np.float64],
    alphabet: Alphabet,
    has_numbers: bool,
) -> None:
    mass = np.exp(unigrams) * np.array([bool(word) for word in folded])
    spellable = np.array([UNSPELLABLE not in spelling for spelling in spellings])
    if mass.any() and mass[spellable].sum() >= _LEAST_SPELLABLE * mass.sum():
        return
    examples = [lm.words[i] for i in np.argsort(-mass * ~spellable)[:5] if mass[i] and not spellable[i]]
    if has_numbers or NUMBER in lm.ids:
        examples = examples or ["digit strings"]
    letters = "".join(sorted(alphabet.characters)).strip()
    raise InputError(
        f"the model cannot spell most of the language model's words, such as {some(examples)}: it writes "
        f"{some([letters])}. Use a language model of words or characters in that script, not of tokens"
    )


@kernel("the vocabulary trie")
def _find(nodes: Records, symbols: NDArray[np.uint32]) -> int:
    node = trie.ROOT
    for symbol in symbols:
        node = trie.child(nodes, node, index(symbol))
    return node


@kernel("the vocabulary trie")
def _insert_words(
    nodes: Records, symbols: NDArray[np.uint32], words: NDArray[np.uint32], unigrams: NDArray[np.float64]
) -> bool:
    """Insert the newline-ended spellings of `words`. Return False if the table proves too small."""
    node, entry, used = trie.ROOT, 0, 0
    for symbol in symbols:
        if symbol == _NEWLINE:
            if nodes[node].word == UNKNOWN:
                nodes[node].word = words[entry]
            node, entry = trie.ROOT, entry + 1
            continue
        node, new = trie.add_child(nodes, node, index(symbol))
        if new:
            nodes[node].ahead = unigrams[words[entry]]
            used += 1
            if 3 * used > 2 * (len(nodes) - trie.RESERVED):
                return False
    return True
