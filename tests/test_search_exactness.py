"""With no pruning, the search equals a sum over every path, scored by a plain rewrite of the formula."""

import itertools
from collections import Counter, defaultdict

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


def pieces_of(text):
    """What phrases are matched in. They can end at an apostrophe, and begin after one that is an elision."""
    return [
        piece
        for word in text.split()
        for piece in "".join(c if c != "'" else " # " if i <= 2 else " #" for i, c in enumerate(word)).split()
    ]


def parts_of(folded, lm, phrases):
    words, pieces = folded.split(), pieces_of(folded)
    listed = {word for phrase in phrases for word in phrase.split()}
    bias = sum(
        {1: 0.5, 2: 0.5, 3: 2, 4: 8}[len(phrase.replace(" ", ""))]
        for phrase in phrases
        for i in range(len(pieces))
        if pieces[i : i + len(phrase.split())] == phrase.split()
    )
    unknown = [w for w in words if lm and lm.unit == "word" and w[0] > "9" and w not in lm.words]
    unknown = [w for w in unknown if pieces_of(w)[-1] not in listed]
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
            words = pieces_of(folded)
            gains = [
                [parts_of(" ".join(words[:n]), None, p)[2] for n in range(len(words) + 1)]
                for p in (listed, called)
            ]
            unknown = parts_of(folded, lm, listed + called)[3:]
            parts = (*parts[:2], np.diff(gains).max(0).sum(), *unknown)
            total = expected[folded] + np.dot(parts, [0.7, 0.4, 0.3, -1.1, -0.2])
            assert hypothesis.scores == pytest.approx(
                (total, expected[folded], *parts, *[0] * 6), abs=1e-4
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


def test_a_closed_vocabulary_gives_the_best_text_of_its_words():
    labels, words, lm = ALPHABETS["letters"], {"ab", "b", "aab"}, NgramModel.train(TEXT, 3)
    decoder = CTCDecoder(labels, 0, lm, WEIGHTS, vocabulary=words)
    for seed in range(8):
        acoustic = acoustic_by_folded_text(labels, emissions := random_emissions(seed, 6, len(labels)))
        allowed = [text for text in acoustic if words.issuperset(text.split())]
        best = max(allowed, key=lambda text: acoustic[text] + 0.7 * lm.score(text) + 0.4 * len(text.split()))
        assert decoder.decode(emissions).text.split() == best.split()


@pytest.fixture
def handwriting(data):
    folder = data / "logits" / "handwriting"
    labels = " !\"#&'()*+,-./0123456789:;?ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
    line, word = (
        np.genfromtxt(folder / f"{name}_logits.csv", delimiter=";")[:, :-1] for name in ("line", "word")
    )
    return labels, line, word, folder


def test_real_handwriting_logits(handwriting):
    characters, line, word, folder = handwriting
    labels, lexicon = [*characters, ""], (folder / "word_corpus.txt").read_text().split()
    assert CTCDecoder(labels, beam=1).decode(line).text == "the fak friend of the fomly hae tC"
    assert CTCDecoder(labels).decode(line).text == "the fak friend of the fomcly hae tC"
    assert CTCDecoder(labels, beam=1).decode(word).text == "aircrapt"
    assert CTCDecoder(labels, phrases=["aircraft"]).decode(word).text == "aircraft"
    assert CTCDecoder(labels, vocabulary=lexicon).decode(word).text == "aircraft"


def test_published_handwriting_figures_that_tell_case_and_punctuation_apart(handwriting, write):
    """Each label becomes a letter of its own, so that folding merges none."""
    characters, line, _, folder = handwriting
    letters = "".join(chr(0xA000 + i) for i in range(len(characters)))
    there, back, labels = (
        str.maketrans(characters, letters),
        str.maketrans(letters, characters),
        [*letters, ""],
    )
    truth = "the fake friend of the family, like the".translate(there)
    wide = Pruning(5000, 60, 60)
    found = CTCDecoder(labels, vocabulary=[truth], pruning=wide).decode(line)
    assert (found.text, found.scores.acoustic) == (truth, pytest.approx(-28.090721774903226, abs=1e-3))

    # The publisher's model is unsmoothed character bigrams, at a weight of 0.01.
    text = (folder / "line_corpus.txt").read_text().strip("\n").translate(there)
    pairs = Counter(itertools.pairwise(text))
    unigrams = [f"{np.log10(text.count(c) / len(text)) if c in text else -9e4} {c} -9e4" for c in letters]
    bigrams = [f"{np.log10(times / text[:-1].count(a))} {a} {b}" for (a, b), times in pairs.items()]
    arpa = [
        "\\data\\",
        f"ngram 1={len(letters) + 1}",
        f"ngram 2={len(pairs)}",
        "\\1-grams:",
        "-1 |",
        *unigrams,
    ]
    lm = write("lm.arpa", "\n".join([*arpa, "\\2-grams:", *bigrams, "\\end\\"]))
    decoder = CTCDecoder(
        labels, lm=lm, weights=Weights(0.01, 0), sentences=False, pruning=Pruning(25, 60, 60)
    )
    assert decoder.decode(line).text.translate(back) == "the fake friend of the family, lie th"
