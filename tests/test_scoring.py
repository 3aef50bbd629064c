import itertools
import json
import random
import subprocess
import sys

import numpy as np
import pytest

from afterword import InputError, compare, score
from afterword.metrics.changes import changed_words
from afterword.stats.interval import choose_clusters, ratio_interval


def distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (x != y)))
    return row[-1]


def test_counts_equal_the_textbook_distance():
    generator = random.Random(0)
    for _ in range(200):
        a, b = (generator.choices(["a", "b", "cc", "dd"], k=generator.randint(low, 9)) for low in (1, 0))
        result = score(" ".join(a), " ".join(b))
        assert result.errors == distance(a, b) == result.substitutions + result.deletions + result.insertions
        assert result.correct + result.substitutions + result.insertions == len(b)


def test_rates_are_pooled_and_empty_references_count():
    assert score(["a", "b " * 9], ["x", "b " * 9]).wer == 0.1
    result = score(["", "[noise]", "c"], ["a b", "d", "c"])
    assert (result.insertions, result.utterances, result.wer) == (3, 3, 3)
    with pytest.raises(InputError, match="no words"):
        score("", "a")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("a\tb\nc\u00a0d", "a b c d"),
        ("café", "cafe\u0301"),
        ("Don’t stop, well-dressed 'man'.", "DON'T STOP WELL DRESSED MAN"),
        ("yes [noise] <unk> no", "yes no"),
        ("50%", "50 %"),
    ],
)
def test_basic_takes_these_as_equal(a, b):
    assert score(a, b).errors == 0


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("किताब", "कातिब"),
        ("ไม้", "ไม่"),
        ("take it (twice daily) with food", "take it with food"),
        ("3.5", "35"),
        ("3.5", "3 5"),
        ("-5", "5"),
        (".5", "5"),
        ("-.5", ".5"),
        ("50%", "50"),
        ("10²", "102"),
        ("um acht", "acht"),
        ("we'll", "well"),
    ],
)
def test_basic_keeps_these_apart(a, b):
    assert score(a, b).errors > 0


def test_units():
    assert [score("我想去 Paris 玩", "", unit=u).reference_words for u in ("mixed", "word", "char")] == [
        5,
        3,
        9,
    ]
    assert [score("A, b", "a b", normalizer=n).errors for n in ("none", "lower", "basic")] == [1, 1, 0]


def test_keywords_are_scored_apart():
    references = ["take metformin in new york", "a new pill", "no drugs"]
    hypotheses = ["take metformin in new work", "a few pill", "no metformin drugs"]
    listed = score(references, hypotheses, keywords=["Metformin", "New York"]).keywords
    assert (listed.b_wer, listed.u_wer, listed.precision, listed.recall) == (2 / 3, 1 / 7, 1 / 2, 1 / 2)
    assert score(references, hypotheses, keywords=[["metformin"], [], []]).keywords.b_wer == 0


def test_changed_words():
    result = compare("take metformin at night", "take met form in at night", "take metformin a night")
    fixed, broken = changed_words(*(system.aligned for system in result.systems))
    assert (fixed, broken) == ([("metformin", "met form in", 1)], [("at", "a", 1)])


def systems(gains, words=20):
    """One utterance per gain: a makes 5 errors, and b that many fewer."""
    spoken = [f"w{i}" for i in range(words)]
    a, b = ([" ".join(spoken[5 - gain :]) for gain in side] for side in ([0] * len(gains), gains))
    return [" ".join(spoken)] * len(gains), a, b


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ([1, 2, 3, 2, 1, 2, 3, 4], "better"),
        ([-1, -2, -3, -2, -1, -2, -3, -4], "worse"),
        ([1, -2, 3, -2, 1, 2, -3, 1], "undecided"),
        ([2] * 6, "better"),
        ([2] * 5, "undecided"),
        ([5] * 5 + [0] * 3, "undecided"),
        ([0] * 8, "undecided"),
        ([3], "undecided"),
    ],
)
def test_interval_p_value_and_verdict_agree(gains, verdict):
    result = compare(*systems(gains), speakers=range(len(gains)))
    assert result.verdict == verdict
    assert result.difference == pytest.approx(-np.mean(gains) / 20)
    assert (
        (result.interval.low <= 0 <= result.interval.high)
        == (result.p_value >= 0.05)
        == (verdict == "undecided")
    )


def test_a_rates_interval_with_few_or_unanimous_clusters():
    references, _, hypotheses = systems([0, 1, 2, 1, 1])
    assert score(references, hypotheses).interval.low == pytest.approx(0.2 - 2.776 * 0.0158, abs=1e-3)
    assert score(references, references).interval.high > 0.02


def test_mappings_are_refused():
    with pytest.raises(InputError, match="not a dict"):
        score({"u1": "a"}, {"u1": "b"})


def test_the_p_value_is_that_of_an_exact_sign_flip_test():
    gains = [3, 1, -1, 2, 0, 4, 2, -2, 1, 3]
    flips = [
        abs(np.dot(signs, gains)) >= sum(gains) for signs in itertools.product((1, -1), repeat=len(gains))
    ]
    assert compare(*systems(gains), speakers=range(10)).p_value == np.mean(flips)


def test_a_gain_for_nearly_everyone_stands_when_a_few_gain_most():
    gains, speakers = (
        [4] * 60 + [1] * 15 + [0] * 30 + [-1] * 2,
        [0, 1, 2] * 20 + [*range(3, 18)] * 3 + [18, 19],
    )
    assert compare(*systems(gains), speakers=speakers).verdict == "better"


def test_one_speakers_gain_is_no_verdict():
    gains, speakers = [2] * 30 + [0, 1, -1] * 3, [0] * 30 + list(range(1, 10))
    assert compare(*systems(gains), speakers=speakers).verdict == "undecided"
    unknown = compare(*systems(gains))
    assert (unknown.verdict, unknown.interval.resampled) == ("better", "utterances")


def test_few_speakers_fall_back_and_say_so():
    clusters = choose_clusters(["x", "y"] * 6, [i // 2 for i in range(12)], 12)
    assert (clusters.kind, clusters.size) == ("recordings", 6) and "these 2 speakers only" in clusters.caveat


def test_the_interval_covers_95_percent_with_ten_speakers():
    generator, covered = np.random.default_rng(0), 0
    clusters = choose_clusters(range(10), None, 10)
    for _ in range(400):
        words = generator.integers(200, 800, 10)
        changes = generator.poisson(words * generator.gamma(4, 0.025, 10)) - generator.poisson(words * 0.12)
        interval = ratio_interval(changes, words, clusters).interval
        covered += interval.low <= -0.02 <= interval.high
    assert 0.93 <= covered / 400 <= 0.985


def test_row_order_and_system_order_do_not_matter():
    references, a, b = systems([1, 2, 0, 2, -1, 2, 3, 4])
    forward, swapped = compare(references, a, b), compare(references[::-1], b[::-1], a[::-1])
    assert (swapped.interval.low, swapped.p_value) == pytest.approx((-forward.interval.high, forward.p_value))


def test_the_commands_join_by_id(run, write):
    ids = [f"s{i}-1" for i in range(8)]
    reference, a, b = (
        write(f"{name}.jsonl", [{"id": i, "text": text} for i, text in zip(ids, texts, strict=True)][::step])
        for name, texts, step in zip("rab", systems([1, 2, 3, 2, 1, 2, 3, 4]), (1, -1, -1), strict=True)
    )
    result = run("compare", reference, a, b, a, "--speaker-pattern", "^(.*)-", "--json").json
    assert [(p["verdict"], p["interval"]["resampled"]) for p in result["pairs"]] == list(
        zip(("better", "undecided", "worse"), itertools.repeat("speakers"))
    )
    assert "b is better than a, with 45.0% fewer errors" in run("compare", reference, a, b).out
    assert "WER 25.00%" in run("score", reference, a).out

    partial = run("score", reference, write("p.jsonl", [{"id": "s0-1", "text": "w0"}]), "--json").json
    assert partial["deletions"] == 159 and "lacks 7 utterances" in partial["notes"][0]
    for rows, message in [
        (["zz"], "ids that the references lack: 'zz'"),
        (["s0-1"] * 2, "line 2: repeats the id"),
    ]:
        outcome = run("score", reference, write("bad.jsonl", [{"id": i, "text": ""} for i in rows]))
        assert (outcome.status, outcome.out) == (2, "") and message in outcome.err


def test_one_utterance_is_valid_json(run, write):
    outcome = run("score", write("r.txt", "a b\n"), write("h.txt", "a\n"), "--json")
    assert json.loads(outcome.out, parse_constant=pytest.fail)["interval"]["high"] is None


def test_names_stay_text_in_the_terminal(run, write):
    reference = write("r.txt", "a b\n")
    outcome = run("compare", reference, write("[bold]x\x1b.txt", "a\n"), reference)
    assert "[bold]x" in outcome.out and "\x1b" not in outcome.out


def test_scoring_starts_neither_numba_nor_torch():
    program = "import sys, afterword.cli.main, afterword as aw; aw.score('a', 'b'); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert {"numba", "torch"}.isdisjoint(loaded.split())


def test_published_biasing_figures(run, data):
    folder = data / "scoring" / "librispeech-biasing"
    result = run(
        *("score", folder / "test-clean.ref.tsv", folder / "test-clean.b1.rnnt_baseline.tsv", "--json"),
        *("--columns", "id,text,keywords,phrases", "--normalizer", "none", "--speaker-pattern", "^[^-]+"),
    ).json
    rates = result["wer"], result["keywords"]["u_wer"], result["keywords"]["b_wer"]
    assert rates == pytest.approx((0.03654, 0.02371, 0.14077), abs=1e-5)
    assert (result["reference_words"], result["interval"]["clusters"]) == (52_576, 40)
