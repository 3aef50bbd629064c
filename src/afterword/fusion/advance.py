"""`advance`: what one more token does to a hypothesis's LM and phrase scores.

A score has two halves. Finished words and phrases are *settled*, and `advance` returns those as parts. What
an unfinished word or phrase is expected to bring is the `outlook`, a function of the state alone. The
outlook steers pruning and is zero at the end, so look-ahead and refunds never change a final score.
"""

from typing import NamedTuple

import numpy as np

from afterword.compiled import Record, Records, hot, index, prefetch
from afterword.fusion import trie
from afterword.fusion.lexicon import AFTER_WORD, IN_NUMBER, Lexicon
from afterword.fusion.phrase_automaton import (
    APOSTROPHE,
    BOUNDARY,
    follow,
    past_apostrophe,
    reward,
    unfinished,
)
from afterword.fusion.spelling import Spelling
from afterword.fusion.weights import Parts
from afterword.lm.automaton import Automaton, expect_step, start_state, step
from afterword.lm.vocabulary import EMPTY_CONTEXT, END, UNKNOWN

PART_FIELDS = ("lm", "words", "bias", "unknown_words", "unknown_characters")  # as records name the parts

_WORD_END, _SENTENCE_END, _NINE, _FIRST_LETTER = map(ord, " \n9a")


class Fusion(NamedTuple):
    spelling: Spelling
    has_lm: bool
    lm: Automaton
    lexicon: Lexicon
    listed: Records  # the phrases compiled once; empty if none
    weights: Parts
    closed: bool  # the unknown words are those that no phrase holds, whatever the LM knows
    sentences: bool  # the LM scores their starts and ends


class State(NamedTuple):
    """Hypotheses with equal states score every continuation alike."""

    mode: int  # of folding
    context: int  # the LM's state
    node: int  # in the lexicon
    length: int  # of the unfinished word
    listed: int  # in the compiled phrases
    called: int  # in this call's phrases


@hot
def state_of(hypothesis: Record) -> State:
    h = hypothesis
    return State(
        index(h.mode), index(h.context), index(h.node), index(h.length), index(h.listed), index(h.called)
    )


@hot
def set_state(hypothesis: Record, state: State) -> None:
    h = hypothesis
    h.mode, h.context, h.node, h.length, h.listed, h.called = state


@hot
def add_parts(hypothesis: Record, more: Parts) -> Parts:
    h = hypothesis
    return Parts(
        h.lm + more.lm,
        h.words + more.length,
        h.bias + more.bias,
        h.unknown_words + more.unknown_word,
        h.unknown_characters + more.unknown_character,
    )


@hot
def set_parts(record: Record, parts: Parts) -> None:
    record.lm, record.words, record.bias, record.unknown_words, record.unknown_characters = parts


@hot
def initial_state(fusion: Fusion) -> State:
    context = start_state(fusion.lm) if fusion.has_lm and fusion.sentences else EMPTY_CONTEXT
    return State(0, context, trie.ROOT, 0, trie.ROOT, trie.ROOT)


@hot
def weigh(weights: Parts, parts: Parts) -> float:
    return (
        weights.lm * parts.lm
        + weights.length * parts.length
        + weights.bias * parts.bias
        + weights.unknown_word * parts.unknown_word
        + weights.unknown_character * parts.unknown_character
    )


@hot
def _unit_of(lexicon: Lexicon, node: int, length: int, symbol: int) -> tuple[int, int]:
    """For a character model: return the next node, and the LM word that `symbol` is, or -1."""
    if node == IN_NUMBER:
        return node, -1
    if length == 0 and symbol <= _NINE:
        return IN_NUMBER, index(lexicon.nodes[IN_NUMBER].word)
    return trie.ROOT, index(lexicon.nodes[trie.child(lexicon.nodes, trie.ROOT, symbol)].word)


@hot
def _descend(lexicon: Lexicon, node: int, length: int, symbol: int) -> int:
    if length == 0 and symbol <= _NINE:
        return IN_NUMBER
    return node if trie.ROOT < node < trie.RESERVED else trie.child(lexicon.nodes, node, symbol)


@hot
def _is_title(lexicon: Lexicon, node: int) -> bool:
    found = False
    for title in lexicon.titles:
        found |= title == node
    return found


@hot
def advance(
    fusion: Fusion, called_phrases: Records, state: State, token: int, letter: int
) -> tuple[State, Parts]:
    """Return the state after `token`, and the score parts that it settles.

    Where `token` stands for a whole class of letters, `letter` says which. Otherwise it is 0.
    """
    mode, context, node, length, listed, called = state
    lm = words = bias = unknown_words = unknown_characters = 0.0
    lexicon, spelled = fusion.lexicon, fusion.spelling.steps[mode, token]
    ended = trie.ROOT  # the node of the word that this token ended
    for i in range(np.int64(spelled.first), np.int64(spelled.last)):
        symbol = index(fusion.spelling.symbols[i])
        if letter and symbol >= _FIRST_LETTER:
            symbol = letter
        if symbol == APOSTROPHE:
            listed, earned = past_apostrophe(fusion.listed, listed, length)
            called, earned_too = past_apostrophe(called_phrases, called, length)
            bias += max(earned, earned_too)
        elif symbol != _SENTENCE_END:
            if len(fusion.listed):
                listed = follow(fusion.listed, listed, max(symbol, BOUNDARY))
            if len(called_phrases):
                called = follow(called_phrases, called, max(symbol, BOUNDARY))

        space, word = False, -1  # what the LM is to score
        if symbol > _WORD_END:
            if lexicon.by_character:
                space = node == AFTER_WORD
                node, word = _unit_of(lexicon, node, length, symbol)
            elif fusion.has_lm:
                node = _descend(lexicon, node, length, symbol)
            length += 1
        elif symbol == _SENTENCE_END:
            is_last = token == fusion.spelling.steps.shape[1] - 1
            ends = fusion.sentences and (is_last or not _is_title(lexicon, ended))
            node, word = trie.ROOT, END if ends else -1
        else:
            words += 1
            bias += max(reward(fusion.listed, listed), reward(called_phrases, called))
            unknown = fusion.closed
            if lexicon.by_character:
                node = AFTER_WORD if symbol == _WORD_END else trie.ROOT
            elif fusion.has_lm:
                word = index(lexicon.nodes[node].word)
                unknown |= word == UNKNOWN and node != IN_NUMBER
                node, ended = trie.ROOT, node
            if unknown and listed == trie.ROOT and called == trie.ROOT:
                unknown_words += 1
                unknown_characters += length
            length, listed, called = 0, unfinished(fusion.listed, listed), unfinished(called_phrases, called)

        while fusion.has_lm and (space or word >= 0):
            scored, word, space = (lexicon.space, word, False) if space else (word, -1, False)
            context, logp = step(fusion.lm, context, scored)
            lm += logp + (lexicon.unknown_lift if scored == UNKNOWN else 0.0)
            if scored == END:
                context = start_state(fusion.lm)
            prefetch(fusion.lm.states, context)
    after = State(index(spelled.mode), context, node, length, listed, called)
    return after, Parts(lm, words, bias, unknown_words, unknown_characters)


@hot
def expect(fusion: Fusion, state: State) -> None:
    """Start loading the n-grams that a hypothesis will need if its word ends here."""
    word = index(fusion.lexicon.nodes[state.node].word)
    if word != UNKNOWN:
        expect_step(fusion.lm, state.context, word)


@hot
def outlook(fusion: Fusion, called_phrases: Records, state: State) -> Parts:
    """Return the parts that the unfinished word and phrase are expected to settle."""
    credit, exempt = 0.0, False
    if len(fusion.listed):
        credit, exempt = fusion.listed[state.listed].credit, state.listed != trie.OUTSIDE
    if len(called_phrases):
        credit = max(credit, called_phrases[state.called].credit)
        exempt |= state.called != trie.OUTSIDE
    unknown = 1.0 if (state.node == trie.OUTSIDE or fusion.closed) and not exempt else 0.0
    ahead = 0.0 + fusion.lexicon.nodes[state.node].ahead
    return Parts(ahead, 1.0 if state.length else 0.0, credit, unknown, unknown * state.length)
