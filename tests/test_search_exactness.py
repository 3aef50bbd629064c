"""With no pruning, the search equals a sum over every path, scored by a plain rewrite of the formula."""

import itertools
from collections import defaultdict

import numpy as np
import pytest
from helpers import random_emissions

from afterword import CTCDecoder, NgramModel, Pruning, Weights
from afterword.text.folding import fold

TEXT = ["a b ab", "ab ab ba", "b a", "aab b ab. a", "a'b 1 a"]
WEIGHTS = Weights(lm=0.7, length=0.4, bias=0.3, unknown_word=-1.1, unknown_character=-0.2)
ALPHABETS = {
    "letters": ["", " ", "a", "b"],
    "subwords": ["", "▁a", "b", "▁ab", "a", "▁"],
    "cased and punctuated": ["", " ", "a", "A", "b", ".", "'"],
    "digits": ["", " ", "a", "b", "1", "."],
}


def acoustic_by_folded_text(labels, emissions):
    totals = defaultdict(lambda: -np.inf)
    for path in itertools.product(range(len(labels)), repeat=len(emissions)):
        text = fold("".join(labels[token] for token, _ in itertools.groupby(path)).replace("▁", " "))
        totals[text] = np.logaddexp(totals[text], sum(float(emissions[i, k]) for i, k in enumerate(path)))
    return totals


def parts_of(folded, lm, phrases):
    words = folded.split()
    listed = {word for phrase in phrases for word in phrase.split()}
    bias = sum(
        {1: 0.5, 2: 0.5, 3: 2, 4: 8}[len(phrase.replace(" ", ""))]
        for phrase in phrases
        for i in range(len(words))
        if words[i : i + len(phrase.split())] == phrase.split()
    )
    unknown = [w for w in words if lm and lm.unit == "word" and w[0] > "9" and w not in {*lm.words, *listed}]
    return lm.score(folded) if lm else 0, len(words), bias, len(unknown), sum(map(len, unknown))


@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize("unit", [None, "word", "char"])
@pytest.mark.parametrize(
    ("listed", "called"), [([], []), (["a b", "bb", "b a b", "ab ab"], ["b", "a a", "bb"])]
)
def test_equals_brute_force(alphabet, unit, listed, called):
    labels = ALPHABETS[alphabet]
    lm = unit and NgramModel.train(TEXT, 3, unit)
    decoder = CTCDecoder(labels, 0, lm, WEIGHTS, listed, pruning=Pruning.none())
    for seed in range(2):
        emissions = random_emissions(seed, 7 if len(labels) == 4 else 5, len(labels))
        expected = acoustic_by_folded_text(labels, emissions)
        found = decoder.decode(emissions, called, nbest=10_000).nbest
        assert sorted(fold(hypothesis.text) for hypothesis in found) == sorted(expected)
        for hypothesis in found:
            folded = fold(hypothesis.text)
            parts = parts_of(folded, lm, listed)
            # The two lists are matched apart, and where both end a phrase at one word the greater counts.
            words = folded.split()
            gains = [
                [parts_of(" ".join(words[:n]), None, p)[2] for n in range(len(words) + 1)]
                for p in (listed, called)
            ]
            unknown = parts_of(folded, lm, listed + called)[3:]
            parts = (*parts[:2], np.diff(gains).max(0).sum(), *unknown)
            total = expected[folded] + np.dot(parts, [0.7, 0.4, 0.3, -1.1, -0.2])
            assert hypothesis.scores == pytest.approx(
                (total, expected[folded], *parts, 0, 0, 0, 0), abs=1e-4
            ), folded
        totals = [hypothesis.scores.total for hypothesis in found]
        assert np.diff(totals).max() < 1e-9
        assert decoder.decode(emissions, called).text == found[0].text


def test_default_pruning_nearly_always_finds_the_exact_best():
    labels, lm = ALPHABETS["letters"], NgramModel.train(TEXT, 3)
    batch = [random_emissions(seed, 10, 4, sharpness=3) for seed in range(100)]
    pruned, exact = (CTCDecoder(labels, 0, lm, WEIGHTS, pruning=p) for p in (Pruning(), Pruning.none()))
    same = [
        a.text == b.text for a, b in zip(pruned.decode_batch(batch), exact.decode_batch(batch), strict=True)
    ]
    assert sum(same) >= 90


def test_beam_1_is_greedy_even_with_ties():
    labels = ["a", "b", " ", "'", "<pad>"]
    for seed in range(50):
        emissions = random_emissions(seed, 40, 5).round()
        tokens = [token for token, _ in itertools.groupby(emissions.argmax(1)) if token != 4]
        expected = " ".join("".join(labels[token] for token in tokens).split())
        assert CTCDecoder(labels, beam=1).decode(emissions).text == expected


def test_real_handwriting_logits(data):
    folder = data / "logits" / "handwriting"
    labels = [*" !\"#&'()*+,-./0123456789:;?ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", ""]
    logits = np.genfromtxt(folder / "line_logits.csv", delimiter=";")[:, :-1]
    assert CTCDecoder(labels, -1, beam=1).decode(logits).text == "the fak friend of the fomly hae tC"
    word = np.genfromtxt(folder / "word_logits.csv", delimiter=";")[:, :-1]
    assert CTCDecoder(labels, -1, phrases=["aircraft"]).decode(word).text == "aircraft"
