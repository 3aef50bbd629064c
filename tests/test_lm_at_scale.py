"""Training in parts and on threads, pruning, mixing and batch scoring."""

import itertools
import math
import os
import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from test_lm import NOTES, random_lines, sentences

from afterword import InputError, NgramModel, mix_lms, prune_lm
from afterword.formats import files
from afterword.lm import counting, workspace
from afterword.lm.listing import list_ngrams


def ngrams_of(lm):
    pieces = (piece for n in range(1, lm.order + 1) for piece in list_ngrams(lm.automaton, lm.counts, n))
    return {tuple(lm.words[i] for i in row) for piece in pieces for row in piece.ngrams}


def probability(lm, ngram):
    return math.exp(lm.token_scores(ngram, bos=False, eos=False)[-1])


def assert_normalized(lm):
    contexts = sorted(ngram for ngram in ngrams_of(lm) if len(ngram) < lm.order and ngram[-1] != "</s>")
    for context in [(), *random.Random(0).sample(contexts, min(len(contexts), 40))]:
        total = sum(probability(lm, (*context, word)) for word in lm.words if word != "<s>")
        assert total == pytest.approx(1, abs=1e-4), context


@pytest.mark.parametrize(("order", "prune"), [(1, []), (2, []), (5, []), (4, [0, 0, 1])])
def test_parts_blocks_threads_and_scratch_files_change_nothing(order, prune, write, tmp_path, monkeypatch):
    text = write(
        "text.txt", "\n".join(line + "." * (i % 3 == 0) for i, line in enumerate(random_lines(0, 400)))
    )
    NgramModel.train_files(text, order, prune=prune, threads=1).save(tmp_path / "whole")
    monkeypatch.setattr(counting, "PART_ROWS", 150)
    monkeypatch.setattr(files, "_BLOCK_BYTES", 40)
    monkeypatch.setattr(workspace, "_KEPT_IN_MEMORY", 1)
    NgramModel.train_files(text, order, prune=prune, threads=3, memory="2G", output=tmp_path / "parts")
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "parts").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"text.txt", "whole", "parts"}


def test_white_space_and_chinese_split_as_in_a_short_line():
    assert sentences("a\u00a0b\x01c\u3000我想去Paris玩。好") == ["a b c 我 想 去 paris 玩", "好"]


@pytest.mark.skipif(sys.platform != "linux", reason="measures memory as Linux does")
@pytest.mark.slow
def test_the_memory_limit_holds(data, tmp_path):
    NgramModel.train(NOTES, prune=[0, 1]).save(tmp_path / "compiled.arpa")
    train = [
        sys.executable,
        "-m",
        "afterword",
        "lm",
        "train",
        data / "text" / "books.txt.xz",
        "--memory",
        "420M",
    ]
    measure = (
        "import os, subprocess as s, sys; print(*os.wait4(s.Popen(sys.argv[1:], stdout=2).pid, 0)[2][2:3])"
    )
    done = subprocess.run([sys.executable, "-c", measure, *train, "-o", tmp_path / "lm"], capture_output=True)
    assert NgramModel.load(tmp_path / "lm").counts == (97_447, 2_685_516, 8_909_246, 13_781_652)
    assert int(done.stdout) < 420 * 1024 and os.stat(tmp_path / "lm").st_size < 530e6  # noqa: PTH116
    (tmp_path / "lm").unlink()


def test_count_pruning_keeps_the_ngrams_seen_often_enough():
    lines, rare = random_lines(0, 300), [0, 1, 2, 2]
    lm = NgramModel.train(lines, prune=rare[:3])
    padded = [("<s>", *line.split(), "</s>") for line in lines]
    seen = Counter(
        words[i : i + n] for words in padded for n in range(1, 5) for i in range(len(words) - n + 1)
    )
    assert ngrams_of(lm) == {("<unk>",), *(g for g, times in seen.items() if times > rare[len(g) - 1])}
    assert_normalized(lm)
    assert NgramModel.train(NOTES, prune=[0, 9]).order == 1


@pytest.mark.parametrize("limits", [{"ngrams": 200}, {"threshold": 1e-4}, {"order": 2}, {"ngrams": 33}])
def test_entropy_pruning_leaves_a_whole_normalized_model(limits, tmp_path):
    lm = NgramModel.train(random_lines(0, 500))
    prune_lm(lm, **limits).save(tmp_path / "lm.arpa")
    small = NgramModel.load(tmp_path / "lm.arpa")
    kept = ngrams_of(small)
    assert small.words == lm.words and len(kept) < sum(lm.counts)
    assert 0.9 * limits.get("ngrams", 0) <= len(kept) <= limits.get("ngrams", math.inf)
    assert all(g[1:] in kept and g[:-1] in kept for g in kept if len(g) > 1)
    assert [probability(small, g) for g in kept] == pytest.approx(
        [probability(lm, g) for g in kept], rel=1e-4
    )
    assert_normalized(small)


def test_the_threshold_is_the_rise_in_perplexity():
    """For bigrams the rise can be worked out exactly, from the chain's stationary distribution."""
    lm = NgramModel.train(random_lines(0, 300, vocabulary=8), 2)
    contexts, words = ["<s>", "<unk>", *lm.words[3:]], ["</s>", "<unk>", *lm.words[3:]]
    table = np.array([[probability(lm, (h, w)) for w in words] for h in contexts])
    visits, unigrams = np.linalg.matrix_power(table, 100)[0], np.array([probability(lm, (w,)) for w in words])
    listed, rises = ngrams_of(lm), {}
    for (i, h), w in itertools.product(enumerate(contexts), words):
        if (h, w) in listed:
            backs_off = np.array([(h, v) not in listed or v == w for v in words])
            after = np.where(
                backs_off, unigrams * table[i, backs_off].sum() / unigrams[backs_off].sum(), table[i]
            )
            rises[h, w] = math.expm1(visits[i] * (table[i] * np.log(table[i] / after)).sum())
    for threshold in np.quantile(list(rises.values()), [0.3, 0.6, 0.9]):
        kept = ngrams_of(prune_lm(lm, threshold=threshold))
        assert all((g in kept) == (x > threshold) for g, x in rises.items() if abs(x / threshold - 1) > 0.02)


def test_a_mixture_holds_every_ngram_at_its_weighted_probability():
    models = [
        NgramModel.train(random_lines(s, 150, v), n) for s, v, n in [(1, 20, 3), (2, 30, 2), (3, 10, 4)]
    ]
    mixed = mix_lms(models, [5, 3, 2]).model
    assert ngrams_of(mixed) == set().union(*map(ngrams_of, models))
    for ngram in ngrams_of(mixed):
        shares = [probability(lm, ngram) if ngram[-1] in lm.words else 0 for lm in models]
        assert probability(mixed, ngram) == pytest.approx(np.dot(shares, [0.5, 0.3, 0.2]), rel=1e-4)
    assert_normalized(mixed)


def test_a_model_without_sentence_ends_cannot_be_mixed(write):
    endless = write("lm.arpa", "\\data\\\nngram 1=2\n\\1-grams:\n-0.3 a\n-0.3 b\n\\end\\\n")
    with pytest.raises(InputError, match=r"lm\.arpa: has no </s>"):
        mix_lms([endless, NgramModel.train(NOTES)], [1, 1])


def test_fitted_weights_follow_the_dev_text():
    texts = [[line.replace("w", letter) for line in random_lines(0, 300)] for letter in "xy"]
    models = [NgramModel.train(text[:200]) for text in texts]
    mixture = mix_lms(models, dev=texts[0][200:290] + texts[1][200:230])
    assert mixture.weights == pytest.approx((0.75, 0.25), abs=0.05)
    assert mix_lms(models, dev=texts[0][200:]).weights[1] == pytest.approx(0.01, abs=1e-3)


def test_another_tools_words_are_folded_to_meet_ours():
    general = NgramModel.train(["THE CAT SAT", "ON THE DOG", "the end , WELL-KNOWN"], fold=False)
    mixed = mix_lms([general, NgramModel.train(NOTES)], [1, 1]).model
    assert mixed.perplexity("The cat sat. Take aspirin.").unknown_rate == 0
    assert probability(mixed, ("the", "cat")) == pytest.approx(probability(general, ("THE", "CAT")) / 2)
    assert_normalized(mixed)


@pytest.mark.parametrize("unit", ["word", "char"])
@pytest.mark.parametrize("fold", [True, False])
def test_batch_scores_equal_single_ones(unit, fold):
    lm = NgramModel.train([*random_lines(0, 200), *NOTES, "take a b c d 5 mg 北京"], 4, unit, fold)
    odd = [
        "",
        " ",
        "...",
        "U.S.北京",
        "Take 7 mg. Stop!",
        "a\nb",
        "w1 w2\n",
        "<s> <unk> 北京",
        "take a b c d 5 mg\nw1. w2",
        "",
    ]
    texts = [*odd, *random_lines(1, 700, 35), *NOTES, "w1 " * 600, *odd]
    expected = list(map(lm.score, texts))
    for threads in (1, 3):
        assert lm.score_batch(iter(texts), threads) == pytest.approx(expected, abs=1e-9)
    assert lm.score_batch([]).shape == (0,)


def test_the_commands(run, write, tmp_path):
    a, b, dev = (write(f"{i}.txt", "\n".join(random_lines(i, 200, 20 + 5 * i))) for i in range(3))
    one, two, out = (tmp_path / name for name in ("one.arpa.gz", "two", "out"))
    assert run("lm", "train", a, "-o", one, "--prune", 0, 0, 1, "--memory", "1g", "--threads", 2).status == 0
    whole = run("lm", "train", b, "-o", two, "--json").json["counts"]
    assert run("lm", "convert", two, "-o", tmp_path / "two.arpa", "--json").json["counts"] == whole
    assert sum(run("lm", "prune", two, "--ngrams", 100, "-o", out, "--json").json["counts"]) in range(90, 101)
    mixed = run("lm", "mix", one, two, "--dev", dev, "-o", out, "--json").json
    assert (
        sum(mixed["weights"]) == pytest.approx(1)
        and mixed["dev"] == run("lm", "perplexity", out, dev, "--json").json
    )
    assert mixed["dev"]["known_perplexity"] < mixed["dev"]["perplexity"] and mixed["dev"]["unknown_rate"] > 0
    assert "Mixed" in run("lm", "mix", one, two, "--dev", dev, "-o", out).out
    run("lm", "train", a, "--unit", "char", "-o", letters := tmp_path / "letters")
    for arguments, message in [
        (("train", a, "--memory", "10M"), "too low"),
        (("train", a, "--memory", "lots"), "such as 500M"),
        (("train", a, "--threads", 0), "1 or more"),
        (("train", a, "--prune", "1,2"), "start at 0"),
        (("train", a, "--prune", "0,x"), "takes numbers"),
        (("mix", one, two), "either --dev"),
        (("mix", one, "--weights", 1), "from 2 to"),
        (("mix", one, two, "--weights", "1,0"), "over 0"),
        (("mix", one, letters, "--weights", "1,1"), "characters"),
        (("mix", one, two, "--dev", write("other.txt", "no such words")), "none of the models"),
        (("prune", two), "how far"),
        (("prune", two, "--ngrams", 3), "every word stays"),
        (("convert", a), "not an n-gram model"),
        (("convert", tmp_path / "missing.arpa"), "cannot be read"),
    ]:
        outcome = run("lm", *arguments, "-o", tmp_path / "never")
        assert outcome.status == 2 and message in outcome.err, arguments
    assert (
        "never overwritten" in run("lm", "convert", two, "-o", two).err and not (tmp_path / "never").exists()
    )


def test_a_full_disk_is_one_message(monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("tempfile.SpooledTemporaryFile.write", full)
    with pytest.raises(InputError, match="scratch files of training: No space left"):
        NgramModel.train(NOTES)


def test_listed_weights_may_have_exponents(run, write, tmp_path):
    for name, text in [("one", "a b c\n"), ("two", "a c b\n")]:
        run("lm", "train", write(f"{name}.txt", text), "-o", tmp_path / name)
    mix = ("lm", "mix", tmp_path / "one", tmp_path / "two")
    run(*mix, "--weights", "0.9", "1e-1", "-o", listed := tmp_path / "listed.arpa")
    run(*mix, "--weights", "0.9,0.1", "-o", joined := tmp_path / "joined.arpa")
    assert listed.read_text() == joined.read_text()
