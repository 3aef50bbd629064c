import itertools

import numpy as np
import pytest
from helpers import systems
from scipy.stats import ttest_1samp, ttest_ind

from afterword import InputError, compare, score
from afterword.stats.interval import choose_clusters
from afterword.stats.paired import Tally, judge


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


def test_the_p_value_is_the_larger_of_an_exact_sign_flip_tests_and_students():
    gains = [3, 1, -1, 2, 0, 4, 2, -2, 1, 3]
    flips = [
        abs(np.dot(signs, gains)) >= sum(gains) for signs in itertools.product((1, -1), repeat=len(gains))
    ]
    assert compare(*systems(gains), speakers=range(10)).p_value == max(
        np.mean(flips), ttest_1samp(gains, 0).pvalue
    )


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


@pytest.mark.parametrize("speakers", [10, 40, 100])
@pytest.mark.slow
def test_the_interval_covers_95_percent_where_resampling_utterances_fails(speakers):
    generator, covered = np.random.default_rng(0), []
    who, words = np.arange(2000) % speakers, np.full(2000, 20)
    kinds = [choose_clusters(labels, None, len(who)) for labels in (who.tolist(), None)]
    for _ in range(3000 // speakers + 100):
        a, b = (
            generator.poisson(words * 0.12),
            generator.poisson(words * generator.gamma(4, 0.025, speakers)[who]),
        )
        intervals = [
            judge([(Tally(a, words, each), Tally(b, words, each))])[0].estimate.interval for each in kinds
        ]
        covered.append([interval.low <= -0.02 <= interval.high for interval in intervals])
    by_speaker, by_utterance = np.mean(covered, 0)
    assert 0.92 <= by_speaker <= 0.99 and by_utterance < 0.8


def test_row_order_and_system_order_do_not_matter():
    references, a, b = systems([1, 2, 0, 2, -1, 2, 3, 4])
    forward, swapped = compare(references, a, b), compare(references[::-1], b[::-1], a[::-1])
    assert (swapped.interval.low, swapped.p_value) == pytest.approx((-forward.interval.high, forward.p_value))


def test_the_standard_error_is_linearized_over_speakers():
    result = score(["a b c d", "a b", "a b c d"], ["a b c x", "x x", "a b c d"], speakers=[1, 2, 3])
    residuals = np.array([1, 2, 0]) - 0.3 * np.array([4, 2, 4])
    assert result.standard_error == pytest.approx(np.sqrt(1.5 * (residuals**2).sum()) / 10)


def test_holms_correction():
    gains = [3, 1, -1, 2, 0, 4, 2, -1, 1, 3, 2, 2]
    references, a, b = systems(gains)
    c = systems([gain + (i % 3 == 0) for i, gain in enumerate(gains)])[2]
    pairs = compare(references, a, b, c, speakers=range(12)).pairs
    assert pairs[0].unadjusted_p_value == compare(references, a, b, speakers=range(12)).p_value
    ranked = sorted(pairs, key=lambda pair: pair.unadjusted_p_value)
    expected = np.maximum.accumulate(
        [pair.unadjusted_p_value * n for pair, n in zip(ranked, (3, 2, 1), strict=True)]
    )
    assert [pair.p_value for pair in ranked] == pytest.approx(expected)
    assert [pair.interval.level for pair in ranked] == pytest.approx([1 - 0.05 / 3, 0.975, 0.95])
    assert [pair.verdict for pair in pairs] == ["better", "better", "undecided"]
    assert [pair.interval.high < 0 for pair in pairs] == [True, True, False]


def test_mapsswe_cuts_at_two_words_that_both_have_right():
    test = compare("a b c d e f g h i j", "x b x d e f g h i j y", "a b c d e x g h i j").pairs[0].mapsswe
    assert (test.segments, test.mean) == (3, pytest.approx(np.mean([2, -1, 1])))
    assert test.z == pytest.approx(test.mean / (np.std([2, -1, 1], ddof=1) / np.sqrt(3)))


def test_systems_may_choose_different_alternatives():
    references = ["{ we are / we're } all here now"] * 8
    result = compare(references, ["we are all x now"] * 8, ["we're all x now"] * 8, alternatives=True)
    assert (result.difference, result.verdict) == (pytest.approx(1 / 4 - 1 / 5), "undecided")
    assert (result.pairs[0].mapsswe.segments, result.pairs[0].mapsswe.mean) == (8, 0)


def test_groups_and_their_gap():
    references, _, hypotheses = systems([0, 1, 0, 1, 4, 5, 4, 3, 2])
    ward = ["east"] * 4 + ["west"] * 4 + [None]
    result = score(references, hypotheses, speakers=range(9), by={"ward": ward})
    groups, gap = result.groups["ward"], result.gaps["ward"]
    assert {name: group.errors for name, group in groups.items()} == {"east": 18, "west": 4, "(none)": 3}
    assert (groups["east"].interval.resampled, groups["east"].interval.clusters) == ("speakers", 4)
    assert (gap.best, gap.worst, gap.difference) == ("west", "east", pytest.approx(14 / 80))
    assert gap.p_value == pytest.approx(ttest_ind([5, 4, 5, 4], [1, 0, 1, 2], equal_var=False).pvalue)


def test_systems_are_compared_within_groups():
    gains = [2, 3] * 5 + [1, -1] * 5
    pair = compare(*systems(gains), speakers=range(20), by={"age": [70] * 10 + [9.0] * 10}).pairs[0]
    assert {age: each.verdict for age, each in pair.groups["age"].items()} == {
        "9": "undecided",
        "70": "better",
    }


def test_speakers_needed_is_the_textbook_sample_size():
    gains = [3, -3] * 10
    # A paired t-test needs 199 pairs for an effect of a fifth of a standard deviation, at 80% power.
    size = (
        compare(*systems(gains), speakers=range(20), gain=0.2 * np.std(gains, ddof=1) / 20)
        .pairs[0]
        .sample_size
    )
    assert (size.needed, size.of) == (199, "speakers")
