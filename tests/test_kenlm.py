"""KenLM's binary files, against what KenLM itself scores. kenlm/make.py built those in that folder."""

import json
import math
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import random_emissions

from afterword import CTCDecoder, InputError, NgramModel, Pruning, mix_lms, prune_lm

LN10 = math.log(10)
FOLDER = Path(__file__).parent / "kenlm"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
WORDS = sorted(set((FOLDER / "text.txt").read_text(encoding="utf-8").split()))


def log10s(lm):
    return lm.score_batch(EXPECTED["queries"]) / LN10


@pytest.mark.parametrize("name", EXPECTED["log10"])
def test_every_layout_scores_as_kenlm_does(name, tmp_path):
    lm = NgramModel.load(FOLDER / f"{name}.bin")
    lm.save(tmp_path / "lm.ngram")
    for each in (lm, pickle.loads(pickle.dumps(lm)), NgramModel.load(tmp_path / "lm.ngram")):
        assert log10s(each) == pytest.approx(EXPECTED["log10"][name], abs=1e-4)


def test_a_file_that_ends_in_a_score():
    lines = (FOLDER / "text.txt").read_text(encoding="utf-8").splitlines()
    binary, arpa = (NgramModel.load(FOLDER / name) for name in ("probing-full-no-words.bin", "4.arpa"))
    assert binary.score_batch(lines) == pytest.approx(arpa.score_batch(lines), abs=1e-4)


@pytest.mark.parametrize("name", ["trie", "quantized", "pointers", "trie-no-words"])
def test_a_trie_converts_to_arpa(name, tmp_path):
    NgramModel.load(FOLDER / f"{name}.bin", WORDS).save(tmp_path / "lm.arpa")
    assert log10s(NgramModel.load(tmp_path / "lm.arpa")) == pytest.approx(EXPECTED["log10"][name], abs=1e-4)


@pytest.mark.parametrize("name", ["probing", "pointers", "probing-no-words"])
@pytest.mark.parametrize("pruning", [Pruning(), Pruning.none()])
def test_a_binary_decodes_as_its_arpa_file_does(name, pruning):
    labels = ["", " ", "a", "b", *"cdefghi"]
    binary, arpa = (
        CTCDecoder(labels, lm=NgramModel.load(FOLDER / file, WORDS), pruning=pruning)
        for file in (f"{name}.bin", "4.arpa")
    )
    assert binary.weights == arpa.weights
    batch = [random_emissions(seed, 5 if pruning.beam > 100 else 400, len(labels)) for seed in range(8)]
    for ours, theirs in zip(binary.decode_batch(batch, threads=2), arpa.decode_batch(batch), strict=True):
        assert ours.text == theirs.text and ours.scores == pytest.approx(theirs.scores, abs=1e-3)


def test_a_binary_without_words_needs_a_list_to_decode(tmp_path):
    path = shutil.copy(FOLDER / "trie-no-words.bin", tmp_path)
    with pytest.raises(InputError, match=r"built without its words.*unigrams\.txt"):
        CTCDecoder(["", " ", "a", "b"], lm=path)
    (tmp_path / "unigrams.txt").write_text("\r\n".join([*WORDS, "unseen"]), encoding="utf-8")
    assert sorted(NgramModel.load(path).words[3:]) == WORDS
    NgramModel.load(tmp_path).save(tmp_path / "elsewhere" / "lm")
    assert sorted(NgramModel.load(tmp_path / "elsewhere" / "lm").words[3:]) == WORDS


def test_a_probing_binary_cannot_be_listed(tmp_path):
    lm = NgramModel.load(FOLDER / "probing.bin")
    for job in (
        lambda: lm.save(tmp_path / "x.arpa"),
        lambda: prune_lm(lm, order=2),
        lambda: mix_lms([lm, lm], [1, 1]),
    ):
        with pytest.raises(InputError, match=r"probing\.bin: .*only hashes.*ARPA"):
            job()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "prune"), [("4", []), ("pruned", [0, 1, 1, 2])])
def test_training_equals_lmplz(name, prune):
    ours = NgramModel.train_files(FOLDER / "text.txt", fold=False, prune=prune)
    theirs = NgramModel.load(FOLDER / f"{name}.arpa")
    assert ours.counts == theirs.counts
    assert ours.automaton.arcs["logp"] == pytest.approx(theirs.automaton.arcs["logp"], abs=1e-5)
    assert log10s(ours) == pytest.approx(log10s(theirs), abs=1e-5)


SPOKEN = (
    "i have a good deal of will you remember and what i have set my mind upon "
    "no doubt i shall some day achieve"
)
CAROL = (
    "the register of his burial was signed by the clergyman the clerk the undertaker and the chief mourner"
)


@pytest.mark.parametrize(
    ("file", "text", "bos", "eos", "expected"),
    [
        *(
            (file, *case)
            for file in ("test.bin", "test_no_vocab.bin")
            for case in [
                ("some", False, False, -1.3708712),
                ("some", True, False, -1.6719012),
                ("some", True, True, -3.3438025),
                (SPOKEN, False, False, -4.874725),
                (SPOKEN + " toast", False, False, -7.1395426),
                (SPOKEN + " toast", True, False, -6.0499362),
                (SPOKEN + " toast", True, True, -7.4208074),
            ]
        ),
        ("carol.bin", CAROL, False, False, -23.76212),
        *((file, CAROL, False, False, -35.08542) for file in ("carol_probing_bigram.bin", "lm.arpa")),
        *((file, CAROL, True, True, -34.80418) for file in ("carol_probing_bigram.bin", "lm.arpa")),
    ],
)
def test_published_scores(data, file, text, bos, eos, expected):
    lm = NgramModel.load(data / "kenlm" / "binary" / file)
    assert sum(lm.token_scores(text.split(), bos, eos)) / LN10 == pytest.approx(expected, abs=2e-5)


def test_published_headers(data):
    counts = {
        "test.bin": (24, 24, 24),
        "test_no_vocab.bin": (24, 24, 24),
        "carol.bin": (4415, 18349, 25612),
        "carol_probing_bigram.bin": (4415, 18349),
        "lm_small.arpa": (12, 13, 12),
    }
    assert {name: NgramModel.load(data / "kenlm" / "binary" / name).counts for name in counts} == counts
    lm = NgramModel.load(data / "kenlm" / "binary" / "test.bin")
    assert " ".join(lm.words[i] for i in np.argsort(lm.automaton.arcs["word"])) == (
        "<unk> <s> a will remember set what day mind you </s> deal of have and my some no upon doubt i shall "
        "achieve good"
    )


def test_a_deepspeech_scorer(data):
    words = (data / "kenlm" / "quantized" / "vocab.pruned.txt").read_text().split()
    lm = NgramModel.load(data / "kenlm" / "quantized" / "pruned_lm.scorer", words)
    assert lm.counts == (3543, 13119, 17076, 17231) and set(lm.words[3:]) == set(words)
    for context, bos, expected in [
        ("", True, 0.98918),
        ("she had", False, 1.00304),
        ("she had your", False, 0.9994),
    ]:
        scores = [lm.token_scores([*context.split(), w], bos, False)[-1] for w in lm.words if w != "<s>"]
        assert np.exp(scores).sum() == pytest.approx(expected, abs=1e-4)


def test_the_remaining_published_arpa_scores(data):
    lm, without = (
        NgramModel.load(data / "kenlm" / "arpa" / f"{name}.arpa") for name in ("test", "test_nounk")
    )
    for model, bos, words, expected in [
        (lm, True, ",", -1.7984873),
        (lm, True, "OOV", -2.4106083),
        (lm, True, "looking on a little more", -0.00181395),
        (lm, True, "looking on a little more loin", -0.0432557),
        (lm, False, "higher", -1.509559),
        (lm, False, "higher looking", -1.586971),
        (lm, False, "higher looking not_found", -2.4727562),
        (without, False, "OOV OOV", -100),
    ]:
        assert model.token_scores(words.split(), bos, False)[-1] / LN10 == pytest.approx(expected, rel=1e-5)
