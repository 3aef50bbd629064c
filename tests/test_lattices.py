"""Lattices against a list of all their paths, and against the search that made them."""

import json
import math

import numpy as np
import pytest
from helpers import LETTERS, speak
from rapidfuzz.distance import Levenshtein

import afterword as aw
from afterword.lattices.graph import ARC
from afterword.lattices.lattice import in_series

WORDS = ["", "a", "b", "ab", "ba"]
CALLS = """# words on nodes, as HVite writes them
VERSION=1.0
UTTERANCE=data/call.mfc
lmscale=1.0 wdpenalty=0.0
N=8 L=9
I=0 t=0.00 W=!NULL
I=7 t=1.50 W=</s>
I=1 t=0.40 W=call
I=2 t=0.90 W=ann
I=3 t=0.90 W=dan(2)
I=4 t=1.40 W=now
I=5 t=1.40 W=no
I=6 t=1.50 W=!NULL
J=0 S=6 E=7
J=1 S=0 E=1 a=0.0
J=2 S=1 E=2 a={}
J=3 S=1 E=3 a={}
J=4 S=2 E=4
J=5 S=3 E=4 a={}
J=6 S=3 E=5 a={}
J=7 S=4 E=6
J=8 S=5 E=6
"""
SHARES = 0.4, 0.6, 0.5, 0.5


def random_lattice(seed, nodes=7):
    rng = np.random.default_rng(seed)
    pairs = [(max(0, end - step), end) for end in range(1, nodes) for step in (1, *rng.integers(1, 4, 2))]
    arcs = [(*pair, rng.integers(len(WORDS)), *-rng.random(2) * 2, 0) for pair in pairs]
    return aw.Lattice(WORDS, np.array(arcs, ARC), np.arange(nodes) / 10, 0.6, 0.3, f"u {seed}")


def paths_of(lattice, node=0):
    """Yield each path's words, acoustic score and total."""
    if node == len(lattice.times) - 1:
        yield (), 0.0, 0.0
    for _, target, word, acoustic, lm, bias in lattice.arcs[lattice.arcs["source"] == node].tolist():
        total = acoustic + lattice.lm_weight * lm + bias + lattice.length_weight * bool(word)
        for words, more, rest in paths_of(lattice, target):
            yield (lattice.words[word],) * bool(word) + words, acoustic + more, total + rest


def best_by_text(scored):
    return {" ".join(words): total for words, total in sorted(scored, key=lambda each: each[1])}


def totals_of(best):
    return {each.text: each.scores.total for each in best.nbest}


@pytest.mark.parametrize("seed", range(8))
def test_nbest_oracle_and_rescoring_equal_brute_force(seed):
    lattice = random_lattice(seed)
    paths = list(paths_of(lattice))
    listed = totals_of(lattice.nbest(10_000))
    assert listed == pytest.approx(best_by_text((words, total) for words, _, total in paths))
    assert (np.diff(list(listed.values())) < 1e-6).all()
    near = {text for text, total in listed.items() if total >= max(listed.values()) - 1}
    assert near <= totals_of(lattice.pruned(1).nbest(10_000)).keys() < listed.keys()

    said = ["ab", "a", "c", "b", "b"][: seed % 6]
    fewest = min(Levenshtein.distance(said, words) for words, *_ in paths)
    assert Levenshtein.distance(said, lattice.oracle(" ".join(said)).text.split()) == fewest

    lm = aw.NgramModel.train(["a b ab", "ab ab ba", "b a", "a b a ba"], order=3)
    rescored = lattice.rescored(lm, aw.Weights(lm=0.8, length=-0.2))

    def lm_score(words):
        return sum(lm.token_scores(words)) if words else 0

    expected = best_by_text((w, acoustic + 0.8 * lm_score(w) - 0.2 * len(w)) for w, acoustic, _ in paths)
    assert totals_of(rescored.nbest(10_000)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_slots_add_up_and_hold_no_more_of_a_word_than_the_paths_do(seed):
    lattice = random_lattice(seed)
    paths = list(paths_of(lattice))
    shares = np.exp([total for *_, total in paths])
    slots = [dict(slot.choices) for slot in lattice.confusion_network().slots]
    assert [sum(slot.values()) for slot in slots] == pytest.approx([1] * len(slots), abs=1e-3)
    for word in WORDS[1:]:
        expected = shares @ [words.count(word) for words, *_ in paths] / shares.sum()
        assert expected / 2 <= sum(slot.get(word, 0) for slot in slots) <= expected + 1e-6


@pytest.mark.parametrize(("header", "log"), [("", math.log), ("base=10\n", math.log10), ("base=0\n", float)])
def test_the_worked_list_as_a_lattice(write, header, log):
    (lattice,) = aw.read_lattices(write("call.lat", header + CALLS.format(*map(log, SHARES))))
    network = lattice.confusion_network()
    assert (lattice.id, lattice.nbest().text, network.text) == ("call", "call ann now", "call dan now")
    assert [word[1:] for word in network.words] == [(0, 0.4, 1), (0.4, 0.9, 0.6), (0.9, 1.4, 0.7)]
    long = in_series([lattice] * 300, "long").confusion_network()
    assert [word.confidence for word in long.words] == [1, 0.6, 0.7] * 300


@pytest.mark.parametrize("name", ["all.slf.gz", "folder"])
def test_files_hold_a_lattice_whole(tmp_path, name):
    odd = ["", "'tis", 'a\\b="c"', "naïve", "#x y"]
    lattices = [random_lattice(0), aw.Lattice(odd, *[*vars(random_lattice(1)).values()][1:5], "../é/1")]
    aw.write_lattices(lattices, tmp_path / name)
    read = {each.id: totals_of(each.nbest(50)) for each in aw.read_lattices(tmp_path / name)}
    assert [path.name for path in tmp_path.iterdir()] == [name]
    for each in lattices:
        assert read[each.id] == pytest.approx(totals_of(each.nbest(50)), abs=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("J=8 S=5 E=6\n", "", "cut short"),
        ("J=8 S=5 E=6", "J=8 S=6 E=5\nJ=9 S=5 E=6", "L=9"),
        ("J=8 S=5 E=6", "J=8 S=6 E=1", "loop"),
        ("J=8 S=5 E=6", "J=8 S=5 E=66", "line 22: a link needs"),
        ("a=0.0", "a=nan", "line 15: a must be a number"),
        ("N=8", "start=2 end=3 N=8", "no path"),
        ("VERSION=1.0", "SUBLAT=digits", "sub-lattices"),
        ("VERSION=1.0", "hello there", "line 2: is not an HTK lattice"),
    ],
)
def test_bad_files(write, old, new, message):
    with pytest.raises(aw.InputError, match=message):
        aw.read_lattices(write("x.slf", CALLS.format(*SHARES).replace(old, new)))


@pytest.mark.parametrize(
    ("labels", "frames", "texts"),
    [
        (LETTERS, ["call ", {"d": 0.6, "<pad>": 0.4}, "an no", {"w": 0.7, "<pad>": 0.3}], "call dan now"),
        (["_", "▁a", "▁b", "c", "d"], [["▁a"], {"c": 0.6, "d": 0.4}, {"▁b": 0.7, "▁a": 0.3}], "ac b"),
        (["_", *"我想去你"], [{"我": 0.6, "你": 0.4}, "想", {"去": 0.7, "想": 0.3}], "我想去"),
    ],
)
def test_the_ctc_search_emits_its_alternatives_with_their_probabilities(labels, frames, texts):
    decoder, emissions = aw.CTCDecoder(labels, 0), speak(labels, *frames)
    lattice = decoder.lattice(emissions)
    assert np.exp(list(totals_of(lattice.nbest()).values())) == pytest.approx(
        [0.42, 0.28, 0.18, 0.12], abs=1e-3
    )
    assert lattice.nbest().text == texts
    assert totals_of(lattice.nbest()) == pytest.approx(
        totals_of(decoder.decode(emissions, nbest=4)), abs=1e-3
    )
    assert sorted(word.confidence for word in lattice.confusion_network().words)[:2] == pytest.approx(
        [0.6, 0.7], abs=1e-3
    )
    assert decoder.lattice(emissions[:0]).nbest().text == decoder.lattice(emissions[1:2]).nbest().text == ""


def test_a_lattice_has_the_searchs_lm_and_phrases():
    lm = aw.NgramModel.train(["take metformin", "take it"])
    emissions = speak(LETTERS, "take ", {"e": 0.7, "i": 0.3}, "l", {"e": 0.8, "i": 0.2}, "quis")
    decoder = aw.CTCDecoder(LETTERS, lm=lm)
    best, found = decoder.decode(emissions, ["eliquis"]), decoder.lattice(emissions, ["eliquis"]).nbest()
    assert (found.text, found.scores.total) == ("take eliquis", pytest.approx(best.scores.total, abs=1e-3))


def test_its_own_lm_changes_nothing_and_another_gets_the_searchs_weights(tmp_path):
    own, other = (aw.NgramModel.train(text) for text in (["take metformin", "take it"], ["take it"] * 500))
    emissions = speak(LETTERS, "take ", {"e": 0.7, "i": 0.3}, "t")
    made = aw.CTCDecoder(LETTERS, lm=own, weights=aw.Weights(0.6, 1, None, 2, -1)).lattice(emissions)
    aw.write_lattices([made], tmp_path / "a.slf")
    (read,) = aw.read_lattices(tmp_path / "a.slf")
    for lm, expected in (
        (own, made.nbest()),
        (other, aw.CTCDecoder(LETTERS, lm=other).decode(emissions, nbest=2)),
    ):
        assert totals_of(read.rescored(lm).nbest()) == pytest.approx(totals_of(expected), abs=1e-3)


def test_real_lattices_hold_the_best_text_and_far_better_ones(data):
    folder = data / "emissions"
    rows = [json.loads(line) for line in (folder / "dev-other.jsonl").read_text().splitlines()][::12]
    decoder, arrays = (
        aw.CTCDecoder(json.loads((folder / "labels.json").read_text())),
        np.load(folder / "dev-other.npz"),
    )
    said, lattices = [row["text"] for row in rows], [decoder.lattice(arrays[row["id"]]) for row in rows]
    searched = aw.score(said, [decoder.decode(arrays[row["id"]]).text for row in rows]).errors
    assert abs(aw.score(said, [each.nbest(1).text for each in lattices]).errors - searched) <= 3
    assert (
        aw.score(said, [each.oracle(text).text for each, text in zip(lattices, said, strict=True)]).errors
        < 0.6 * searched
    )


def test_rescoring_lattices_from_the_command_line(run, write, tmp_path):
    for name in "abcdef":
        text = CALLS.format(*map(math.log, SHARES)).replace("data/call.mfc", name)
        write(f"{'dev' if name < 'e' else 'test'}/{name}.slf", text)
    said = write("ref.tsv", "id\ttext\n" + "".join(f"{name}\tcall dan no\n" for name in "abcdef"))
    aw.NgramModel.train(["call dan no"] * 3 + ["ann now"]).save(tmp_path / "lm")
    options = "--lm", tmp_path / "lm", "--tune-on", tmp_path / "dev", said, "--reference", said
    result = run("rescore", tmp_path / "test", *options, "--lattices", tmp_path / "new.slf", "--json").json
    first, rescored = result["comparison"]["systems"]
    assert (first["errors"], first["oracle"]["errors"], rescored["errors"]) == (4, 0, 0)
    assert [each.nbest().text for each in aw.read_lattices(tmp_path / "new.slf")] == ["call dan no"] * 2
    row = json.loads(run("rescore", tmp_path / "test" / "e.slf", "--mbr").out)
    assert (row["text"], row["slots"][1]["words"]) == ("call dan now", {"dan": 0.6, "ann": 0.4})
    assert "never overwritten" in run("rescore", tmp_path / "test", "--lattices", tmp_path / "test").err
