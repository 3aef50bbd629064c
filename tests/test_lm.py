import gzip
import math
import pickle
import random
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

from afterword import AfterwordWarning, InputError, NgramModel
from afterword.lm.corpus import as_document, tokenize

LN10 = math.log(10)
NOTES = ["Take aspirin daily.", "Take metformin twice daily.", "Stop aspirin.", "No fever today."]


def random_lines(seed, count, vocabulary=30):
    generator = random.Random(seed)
    words = [f"w{i}" for i in range(vocabulary)]
    odds = [1 / (rank + 1) for rank in range(vocabulary)]
    return [" ".join(generator.choices(words, odds, k=generator.randint(1, 8))) for _ in range(count)]


def textbook_kneser_ney(lines, order):
    """The definition, over dictionaries."""
    raw = Counter()
    for line in lines:
        words = ("<s>", *line.split(), "</s>")
        raw.update(words[i : i + n] for n in range(1, order + 1) for i in range(len(words) - n + 1))
    left = Counter(ngram[1:] for ngram in raw)
    counts = {g: raw[g] if len(g) == order or g[0] == "<s>" else left[g] for g in raw if g != ("<s>",)}
    discounts, after = {}, defaultdict(list)
    for n in range(1, order + 1):
        seen = Counter(count for ngram, count in counts.items() if len(ngram) == n)
        found = [0.0]
        if seen[1] and seen[2] and seen[3]:
            found = [
                k - (k + 1) * seen[1] / (seen[1] + 2 * seen[2]) * seen[k + 1] / seen[k] for k in (1, 2, 3)
            ]
        discounts[n] = [0, *(found if min(found) > 0 else (0.5, 1, 1.5))]
    for ngram, count in counts.items():
        after[ngram[:-1]].append(count)

    def probability(ngram):
        lower = probability(ngram[1:]) if len(ngram) > 1 else 1 / (len(after[()]) + 1)
        if not (siblings := after.get(ngram[:-1])):
            return lower
        count, discount = counts.get(ngram, 0), discounts[len(ngram)]
        freed = sum(discount[min(sibling, 3)] for sibling in siblings)
        return (count - discount[min(count, 3)] + freed * lower) / sum(siblings)

    return probability


@pytest.mark.parametrize(("order", "size"), [(1, 50), (2, 4), (3, 300), (4, 4), (5, 500)])
def test_training_equals_the_definition(order, size):
    lines = random_lines(order, size)
    lm, probability = NgramModel.train(lines, order), textbook_kneser_ney(lines, order)
    for line in random_lines(99, 20, vocabulary=35) + lines[:10]:
        words = ("<s>", *line.split(), "</s>")
        expected = [math.log(probability(words[max(0, i - order + 1) : i + 1])) for i in range(1, len(words))]
        assert lm.token_scores(line.split()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("context", [[], ["take"], ["take", "aspirin"], ["never", "seen"]])
def test_four_lines_make_a_valid_model(context):
    lm = NgramModel.train(NOTES)
    scores = [lm.token_scores([*context, word], eos=False)[-1] for word in lm.words if word != "<s>"]
    assert np.exp(scores).sum() == pytest.approx(1, abs=1e-5)


def sentences(text, unit="word"):
    corpus = tokenize([as_document(text)], unit)
    line = " ".join(corpus.words[token] for token in corpus.tokens())
    return [sentence.removeprefix("<s>").strip() for sentence in map(str.strip, line.split("</s>"))][:-1]


def test_raw_text_is_split_as_a_reader_would():
    text = (
        "Dr. Lee saw her (e.g. on Monday) and then gave her 2.5 mg of the\nnew drug. It helped!\n\n"
        "Plan\n- rest [noise]\n- fluids\n"
    )
    first = "dr lee saw her e g on monday and then gave her <num> mg of the new drug"
    assert sentences(text) == [first, "it helped", "plan", "rest", "fluids"]


def test_unpunctuated_lines_are_sentences():
    lines = ["yes I think that is what he said to me", "and then we all went home for the day"]
    assert sentences(lines) == [line.lower() for line in lines]


def test_character_units():
    assert sentences("Go on. 去 Oz 15", "char") == ["g o <space> o n", "去 o z <space> <num>"]


def test_pasting_a_text_many_times_does_not_make_it_look_large():
    assert NgramModel.train(NOTES * 500).unknown_rate == NgramModel.train(NOTES).unknown_rate > 0.3


@pytest.mark.parametrize("name", ["lm.bin", "lm.arpa", "lm.arpa.gz"])
@pytest.mark.parametrize("unit", ["word", "char"])
def test_files_round_trip(tmp_path, name, unit):
    lm = NgramModel.train([*random_lines(1, 200), "Ünïcödé 词 12 mg"], 3, unit)
    lm.save(tmp_path / name)
    for copy in (loaded := NgramModel.load(tmp_path / name), pickle.loads(pickle.dumps(loaded))):
        assert (copy.counts, copy.unit, copy.unknown_rate) == (lm.counts, unit, lm.unknown_rate)
        for line in [*random_lines(2, 20, 35), "ÜNÏCÖDÉ 词 7 mg"]:
            assert copy.score(line) == pytest.approx(lm.score(line), abs=1e-4)


def test_unfolded_digits_survive_arpa(tmp_path):
    lm = NgramModel.train(["take 5 mg", "take 10 mg"], fold=False)
    lm.save(tmp_path / "lm.arpa")
    assert NgramModel.load(tmp_path / "lm.arpa").score("take 5 mg") == pytest.approx(lm.score("take 5 mg"))
    assert (tmp_path / "lm.arpa").stat().st_mode & 0o077 == 0


def test_a_path_is_not_taken_for_text(write):
    path = write("notes.txt", NOTES[0])
    assert "aspirin" in NgramModel.train_files(str(path)).words
    with pytest.raises(InputError, match="train_files"):
        NgramModel.train(str(path))


def test_format_version_1_still_opens():
    lm = NgramModel.load(Path(__file__).parent / "stored" / "recipe-v1" / "lm.ngram")
    assert lm.score("Take metformin daily.") == pytest.approx(
        NgramModel.train(NOTES).score("take metformin daily")
    )


def arpa_entries(path):
    rows = [line.split("\t") for line in path.read_text().split("\n") if "\t" in line]
    return {row[1]: (float(row[0]), float(row[2]) if len(row) > 2 else 0) for row in rows}


@pytest.mark.parametrize(
    ("name", "lines"), [("toy0", ["a a b a", "b a a b"]), ("toy1", ["a a b b b b b b b", "c"])]
)
def test_arpa_output_equals_lmplz(data, tmp_path, name, lines):
    NgramModel.train(lines, 3).save(tmp_path / "lm.arpa")
    ours, theirs = arpa_entries(tmp_path / "lm.arpa"), arpa_entries(data / "kenlm" / "arpa" / f"{name}.arpa")
    assert ours.keys() == theirs.keys()
    for ngram, values in theirs.items():
        assert ours[ngram] == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(
    ("bos", "words", "expected"),
    [
        (
            True,
            "looking on a little the biarritz not_found more . </s>",
            "-0.484652 -0.348837 -0.0155266 -0.00306122 -4.04005 "
            "-1.9889 -2.29666 -21.20632 -0.51363 -0.0191651",
        ),
        (False, "also would consider higher looking", "-1.687872 -2 -3 -4 -5"),
        (False, "also would consider not_found", "-1.687872 -2 -3 -9.296665"),
        (False, "would consider higher looking", "-1.687872 -1.988902 -1.810589 -1.586971"),
        (False, "not_found not_found2 not_found3", "-1.995635 -15 -17"),
        (False, "not_found however not_found3", "-1.995635 -4 -6"),
        (False, "foo bar bar", "-3.141592 -6 0.281719"),
        (False, "to look a", "-1.687872 -0.2922095 -7"),
    ],
)
def test_scores_equal_kenlm_on_an_irregular_model(data, tmp_path, bos, words, expected):
    NgramModel.load(data / "kenlm" / "arpa" / "test.arpa").save(tmp_path / "again.arpa")
    scores = NgramModel.load(tmp_path / "again.arpa").token_scores(words.split(), bos=bos, eos=False)
    assert np.array(scores) / LN10 == pytest.approx([float(x) for x in expected.split()], rel=1e-4)


def test_perplexity_counts_tokens_as_kenlm_does():
    lm = NgramModel.train(NOTES)
    result = lm.perplexity(["Take aspirin.", "no cough"])
    total = sum(lm.token_scores(["take", "aspirin"])) + sum(lm.token_scores(["no", "cough"]))
    assert (result.tokens, result.sentences, result.unknown_rate) == (6, 2, 0.25)
    assert result.perplexity == pytest.approx(math.exp(-total / 6))


ARPA = (
    "\\data\\\nngram 1=4\nngram 2=2\n\n\\1-grams:\n-99\t<s>\t-5e-1\n-1\t</s>\n-0.5\tA\t-0.25\n-1\tB\n\n"
    "\\2-grams:\n-0.1\t<s> A\n-0.2\tA B\n\n\\end\\\n"
)


@pytest.mark.parametrize(
    "text", [ARPA, "\ufeff" + ARPA.replace("\n", "\r\n"), "by x\n" + ARPA.replace("\t", "  ")]
)
def test_arpa_dialects(write, text):
    lm = NgramModel.load(write("lm.txt", text))
    assert lm.score("A B") / LN10 == pytest.approx(-1.3)
    assert lm.score("B Z") / LN10 == pytest.approx(-102.5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-0.2\tA B", "-0.2\tA C", "line 13: has a word that is not among"),
        ("-0.2\tA B", "oops\tA B", "line 13: expected a log-probability"),
        ("-0.2\tA B", "-0.2\tA", "line 13: expected"),
        ("-0.2\tA B", "-0.2\t<s> A", "'<s> A' is listed twice"),
        ("ngram 2=2", "ngram 2=1", "has 2 2-grams, where .* declares 1"),
        ("ngram 2=2", "ngram 2=3", "truncated"),
        ("ngram 2=2", "ngram 2=99999999999", "limits"),
        ("\\end\\\n", "", "truncated"),
        ("\\data\\", "notes", "afterword lm train"),
    ],
)
def test_bad_arpa_is_explained(write, old, new, message):
    with pytest.raises(InputError, match=message):
        NgramModel.load(write("lm.arpa", ARPA.replace(old, new)))


def test_training_from_folders_tables_and_compressed_files(tmp_path, write):
    write("notes/a.txt", NOTES[0] + "\r\n" + NOTES[1])
    write("notes/deep/b.txt.gz", gzip.compress(NOTES[2].encode()))
    write("notes/c.jsonl", [{"id": "x", "text": NOTES[3]}])
    write("notes/.hidden", b"\xff")
    write("notes/scan.pdf", b"\xff")
    with pytest.warns(AfterwordWarning, match="scan.pdf"):
        lm = NgramModel.train_files([tmp_path / "notes"])
    assert lm.score(NOTES[1]) == NgramModel.train(NOTES).score(NOTES[1])


def test_the_commands(run, write, tmp_path):
    text = write("notes.txt", "\n".join(NOTES))
    assert (
        run("lm", "train", text, "--order", 2, "-o", tmp_path / "lm.arpa", "--json").json["counts"][0] == 12
    )
    assert run("lm", "perplexity", tmp_path / "lm.arpa", text, "--json").json["tokens"] == 16
    for arguments, message in [
        ((text, "-o", text), "never overwritten"),
        ((text, "-o", tmp_path / "x", "--order", 0), "order must be"),
        ((write("empty.txt", "...\n"), "-o", tmp_path / "x"), "empty.txt: holds no words"),
        ((write("latin.txt", b"ok\ncaf\xe9"), "-o", tmp_path / "x"), "latin.txt, line 2: is not UTF-8"),
    ]:
        outcome = run("lm", "train", *arguments)
        assert outcome.status == 2 and message in outcome.err
    assert not (tmp_path / "x").exists() and text.read_text().startswith("Take")
