"""Beam search for RNN-T and TDT models, in step with the audio.

A hypothesis's position counts frames, and labels on its frame. Each round expands, in every utterance, the
hypotheses that are furthest behind. The others wait, so paths meet and compare at the same frame.

Once a transducer has missed a word, blanks cost it almost nothing, and an LM charges for every word. So the
best total can belong to a path that skips a clause. The greedy path stays in the beam as an anchor:
what writes nothing while it writes a clause is dropped.
"""

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records
from afterword.search.protocols import Indices, LogProbs, Transduction
from afterword.search.tree import (
    CLAUSE_WORDS,
    Tree,
    best_of_each,
    best_texts,
    joined,
    mix,
    ranks,
    total,
    writing_of,
)

_WORD_FRAMES = 1.5  # of 80 ms: eight words a second


def search(tree: Tree, frames: Indices, model: Transduction, nbest: int) -> tuple[Records, list[Records]]:
    """Return each utterance's best texts and their paths. `frames` holds each utterance's length."""
    waiting, ended = tree.roots(), []
    ends, anchor_words = frames * model.most_symbols, np.zeros(len(frames), np.int64)
    waiting["anchor"] = not tree.exact
    while len(waiting):
        due, waiting = _due(tree, waiting, anchor_words)
        tree.commit(due)
        done = due["position"] == ends[due["utterance"]]
        if done.any():
            ended.append(tree.finish(due.compress(done)))
            due = due.compress(~done)
        if len(due):
            moved = _expand(tree, due, model, anchor_words)
            moved["position"] = np.minimum(moved["position"], ends[moved["utterance"]])
            waiting = joined(waiting, moved)
            waiting = best_of_each(waiting, mix(waiting["tokens"], waiting["position"]), add_up=True)
    best = best_texts(joined(*ended), nbest)
    paths = tree.paths(best)
    for path, utterance in zip(paths, best["utterance"], strict=True):
        path["end"] = np.minimum(path["end"], frames[utterance])
    return best, paths


def _due(tree: Tree, waiting: Records, anchor_words: Indices) -> tuple[Records, Records]:
    """Take out the hypotheses that are furthest behind, and prune them."""
    waiting = waiting.compress(
        waiting["anchor"] | (anchor_words[waiting["utterance"]] - waiting["anchor_words"] < CLAUSE_WORDS)
    )
    earliest = np.full(len(anchor_words), np.iinfo(np.int64).max)
    np.minimum.at(earliest, waiting["utterance"], waiting["position"])
    is_due = waiting["position"] == earliest[waiting["utterance"]]
    # Scores fall as the audio goes by, so one that trails hypotheses further on has already lost to them.
    hopeful = total(waiting) >= tree.cutoffs(waiting)[waiting["utterance"]]
    if not tree.exact:
        hopeful &= _better_texts(waiting) < 2 * tree.pruning.beam
    due = tree.survivors(
        tree.distinct(waiting.compress(is_due & (hopeful | waiting["anchor"]))), tree.pruning.beam
    )
    return due, waiting.compress(~is_due)


def _better_texts(hypotheses: Records) -> Indices:
    """Count the different texts that are ahead of each one's best, with or without phrase credit."""
    utterance, totals = hypotheses["utterance"], total(hypotheses)
    _, firsts, text = np.unique(mix(hypotheses["fused"]["text"], utterance), True, True)
    places = []
    for scores in (totals, totals - hypotheses["fused"]["credit"]):
        best = np.full(len(firsts), -np.inf)
        np.maximum.at(best, text, scores)
        places.append(ranks(utterance[firsts], best)[text])
    return np.minimum(places[0], places[1])


def _expand(tree: Tree, due: Records, model: Transduction, anchor_words: Indices) -> Records:
    """Follow each hypothesis by its likely labels and the blank, each with its likely durations.

    `anchor_words` counts each utterance's words on the greedy path, and is kept up to date.
    """
    frame = due["position"] // model.most_symbols
    proposals = tree.propose(due, frame)
    (labelled, label_rows), (paused, pause_rows) = (
        tree.grow(due, proposals),
        tree.pause(due, proposals, tree.pruning.token_margin),
    )
    moved, rows = joined(labelled, paused), np.append(label_rows, pause_rows)
    skips, greedy = np.zeros(len(moved), np.int64), proposals.tokens[rows, 0]
    moved["anchor"] &= np.where(moved["fresh"], moved["last"]["token"], tree.end) == greedy
    wrote, opens_word = writing_of(moved, due, rows)
    anchor_words[moved["utterance"][moved["anchor"] & opens_word]] += 1
    moved["anchor_words"] = np.where(wrote, anchor_words[moved["utterance"]], moved["anchor_words"])
    moved["spoken_by"] = np.maximum(moved["spoken_by"], frame[rows]) + opens_word * _WORD_FRAMES
    # A length reward could otherwise buy a run of likely words on a single frame.
    sayable = (moved["spoken_by"] - frame[rows] <= CLAUSE_WORDS * _WORD_FRAMES) | moved["anchor"] | tree.exact
    moved, rows, skips = moved.compress(sayable), rows[sayable], skips[sayable]
    if model.durations:
        origins, choices = np.nonzero(_likely(tree, proposals.durations)[rows])
        moved, rows, skips = moved.take(origins), rows[origins], np.array(model.durations)[choices]
        moved["acoustic"] += proposals.durations[rows, choices]
        moved["anchor"] &= choices == proposals.durations.argmax(1)[rows]
    moved["last"]["start"], moved["last"]["end"] = frame[rows], frame[rows] + np.maximum(skips, 1)
    # The blank always advances, and so does a frame's last label: its position is the next frame's.
    stays = moved["fresh"] & (skips == 0)
    moved["position"] = np.where(stays, moved["position"] + 1, moved["last"]["end"] * model.most_symbols)
    return moved


def _likely(tree: Tree, durations: LogProbs) -> NDArray[np.bool_]:
    likely: NDArray[np.bool_] = durations >= durations.max(1, keepdims=True) - tree.pruning.token_margin
    if tree.pruning.beam == 1:
        likely = np.arange(durations.shape[1]) == durations.argmax(1)[:, None]
    return likely
