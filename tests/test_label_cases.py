"""Inputs on which transducer and attention searches go wrong, on scripted models."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scripted_models import Scripted, decode, either

from afterword import AfterwordWarning, Hypothesis, InputError, NgramModel, Pruning, Weights
from afterword.records import Scores
from afterword.search.joining import Joiner
from afterword.search.token_times import _align

both = pytest.mark.parametrize("transducer", [False, True], ids=["attention", "transducer"])


def in_bytes(text):
    return "|".join(f"<0x{byte:02X}>" for byte in text.encode())


@both
def test_a_cased_punctuating_model_gains_from_plain_text_and_phrases(transducer):
    model = either({" Take| Met|form|en|,| please|.": 0.6, " Take| Met|form|in|,| please|.": 0.4}, transducer)
    assert decode(model).text == "Take Metformen, please."
    lm = NgramModel.train(["take metformin please", "take two"])
    assert decode(model, lm).text == decode(model, None, ("metformin",)).text == "Take Metformin, please."


@both
@pytest.mark.parametrize(
    "tokens", [" We| met|.| Then| we| l|e|ft|.", " we| m|et|!| then|,| we| left", " we|.|.|."]
)
def test_each_word_and_each_sentence_end_is_scored_once(transducer, tokens):
    lm = NgramModel.train(["We met. Then we left.", "we left then"], 3)
    found = decode(either({tokens: 1.0}, transducer), lm)
    assert found.scores.lm == pytest.approx(lm.score(found.text), abs=1e-4)
    assert found.scores.words == len(found.words) == len(found.text.split())


@both
def test_the_lm_pays_for_stopping(transducer):
    model = either({" take| it| with": 0.6, " take| it| with| food": 0.4}, transducer)
    weights = Weights(lm=0.5, length=0)
    assert decode(model, weights=weights).text == "take it with"
    assert (
        decode(model, NgramModel.train(["take it with food"] * 3), weights=weights).text
        == "take it with food"
    )


@pytest.mark.parametrize("notes", ["ask mr lee", "ask mister lee", "Ask Mr. Lee"])
def test_a_title_is_scored_as_the_text_wrote_it(notes):
    lm = NgramModel.train([notes] * 3 + ["ask again", "lee left"], 3)
    found = decode(either({" Ask| Mr|.| Lee|.": 1.0}), lm)
    assert (found.scores.lm, found.scores.unknown_words) == (pytest.approx(lm.score(notes), abs=1e-4), 0)


@both
@pytest.mark.parametrize(
    ("wrong", "right", "unit"),
    [("北京天汽", "北京天气", "char"), ("कातिब", "किताब", "word"), ("Émule", "Émile", "word")],
)
def test_characters_split_over_tokens_gain_too(transducer, wrong, right, unit):
    model = either({in_bytes(wrong): 0.55, in_bytes(right): 0.45}, transducer)
    lm = NgramModel.train([right] * 3, 3, unit)
    assert decode(model).text == wrong
    assert decode(model, lm).text == decode(model, None, (right.lower(),)).text == right
    assert decode(model, lm).scores.lm == pytest.approx(lm.score(right), abs=1e-4)


@both
def test_a_phrase_counts_only_whole_and_leaves_a_dose_alone(transducer):
    for rival, wins in [(" new| york", True), (" new", False), (" new|t", False), (" new| york|ers", False)]:
        found = decode(either({" knew| more": 0.7, rival: 0.3}, transducer), None, ("new york",))
        assert (found.text == "new york", found.scores.bias > 0) == (wins, wins)
    model = either({" 2|5| mg": 0.7, " 2|.|5| mg": 0.3}, transducer)
    lm = NgramModel.train(["2.5 mg"] * 5)
    assert decode(model, lm, ("2.5 mg",)).text == "25 mg"


@both
def test_a_large_bias_leaves_no_half_phrase(transducer):
    rivals = {f" met|for{'mnrst'[i]}|{letter}": 0.02 for i in range(5) for letter in "abc"}
    model = either({" me|t| Tom": 0.7, **rivals}, transducer)
    found = decode(model, None, tuple(f"metfor{letter}in" for letter in "mnrst"), weights=Weights(bias=20))
    assert (found.text, found.scores.bias) == ("met Tom", 0)


def test_what_the_model_cannot_spell_is_reported():
    model = either({" take| it": 1.0})
    with pytest.warns(AfterwordWarning, match="cannot spell 1 phrase"):
        decode(model, None, ("北京",))
    with pytest.raises(InputError, match="cannot spell"):
        decode(model, NgramModel.train(["привет мир"]))


@both
def test_variants_of_case_and_punctuation_do_not_fill_the_beam(transducer):
    openings = [f" {word}{mark}" for word in ("so", "So", "SO") for mark in ("", "|,", "|;")]
    texts = {
        f"{opening}| we| then| {w}": share
        for opening in openings
        for w, share in [("sea", 0.6), ("see", 0.4)]
    }
    found = decode(either(texts, transducer), nbest=10, pruning=Pruning(beam=3))
    assert [each.text.split()[-1] for each in found.nbest] == ["sea", "see"]


def test_a_transducer_does_not_skip_a_clause_to_spare_the_lm():
    words = [" we", " saw", " quokkas", " nibbling", " saltbush", " today"]

    def rule(said, frame):
        # Once it has missed a word it stays silent for free, and picks up again at the last.
        if frame >= len(words) or (said and said[-1] == words[frame]):
            return {None: 1.0}
        if frame == 5 or len(said) == frame:
            return {words[frame]: 0.9, None: 0.1} if frame == 2 else {words[frame]: 1.0}
        return {None: 1.0}

    model, lm = Scripted(words, rule, transducer=True), NgramModel.train(["we saw today"] * 9)
    settings = {"weights": Weights(lm=1.0, length=0), "frames": 7}
    assert (
        decode(model, lm, pruning=Pruning(5, 50), **settings).text == "we saw quokkas nibbling saltbush today"
    )
    exact = replace(Pruning.none(), token_margin=5, phrase_margin=5)
    assert decode(model, lm, pruning=exact, **settings).text == "we saw today"


def test_an_attention_model_does_not_stop_early_to_spare_the_rest():
    def rule(said, _):
        if len(said) == 12:
            return {None: 1.0}
        return {f" a{len(said)}": 0.5, f" b{len(said)}": 0.45, None: 0.05}

    model = Scripted([f" {letter}{i}" for letter in "ab" for i in range(12)], rule)
    assert len(decode(model, weights=Weights(length=0, shortfall=0), seconds=4).words) == 12


def test_a_word_is_too_little_for_seconds_of_speech():
    model = either({" I": 0.9, " they| all| smiled| at| us": 0.1})
    assert (decode(model).text, decode(model, seconds=3).text) == ("I", "they all smiled at us")


@pytest.mark.parametrize(("beam", "expected"), [(1, "say it again"), (5, "say it again slowly")])
def test_a_loop_is_left_where_it_starts(beam, expected):
    def rule(said, _):
        if said[-1:] == (" again",):
            return {" it": 0.9, " slowly": 0.1} if len(said) == 3 else {" it": 1.0}
        return {{(): " say", (" say",): " it", (" it",): " again", (" slowly",): None}[said[-1:]]: 1.0}

    model = Scripted([" say", " it", " again", " slowly"], rule)
    assert decode(model, seconds=2, pruning=Pruning(beam)).text == expected


def test_what_a_speaker_repeats_is_kept():
    tokens = "|".join([" test|ing"] * 14)
    assert decode(either({tokens: 1.0}), seconds=7).text == " ".join(["testing"] * 14)


def test_doubtful_speech_needs_a_sure_model():
    unsure, sure = (
        either({" Thank| you": share, " Yeah": 0.9 - share, " Oh| no": 0.1}) for share in (0.35, 0.85)
    )
    assert decode(unsure).text
    assert decode(sure, speech=0.6).text == "Thank you" and decode(unsure, speech=0.6, keep_faint=True).text
    with pytest.warns(AfterwordWarning, match="noise or faint speech"):
        assert decode(unsure, speech=0.6).text == ""


def test_patience_lets_more_hypotheses_end():
    model = either({" a": 0.4, " b": 0.3, " c| d| elephant| f": 0.3})
    settings = {"phrases": ("elephant f",), "weights": Weights(length=0, bias=1)}
    texts = [
        decode(model, pruning=Pruning(beam=4, patience=patience), **settings).text for patience in (0.5, 1)
    ]
    assert texts == ["a", "c d elephant f"]


def test_a_recording_has_the_best_combinations_of_its_stretches():
    rng, joiner, lists = np.random.default_rng(0), Joiner(7), []
    for part in range(4):
        totals = sorted(rng.normal(size=3), reverse=True)
        lists.append(
            [Hypothesis(f"w{part}{i}", (), Scores(x, x, 0, 1, 0, 0, 0)) for i, x in enumerate(totals)]
        )
        joiner.add(lists[-1][0]._replace(alternatives=tuple(lists[-1][1:])))
    every = [
        (sum(h.scores.total for h in each), " ".join(h.text for h in each))
        for each in itertools.product(*lists)
    ]
    expected = [(pytest.approx(total), text) for total, text in sorted(every, reverse=True)[:7]]
    assert [(each.scores.total, each.text) for each in joiner.finish().nbest] == expected


def test_token_times_equal_brute_force():
    for seed in range(20):
        affinity = np.random.default_rng(seed).normal(size=(4, 7))

        def gain(edges, affinity=affinity):
            return sum(
                row[a:b].sum() for row, (a, b) in zip(affinity, itertools.pairwise((*edges, 7)), strict=True)
            )

        best = max(gain((0, *edges)) for edges in itertools.combinations_with_replacement(range(8), 3))
        assert gain(_align(affinity)) == pytest.approx(best)


def test_at_the_token_limit_the_long_text_is_kept_and_the_user_told():
    words = [f" w{i}" for i in range(201)]
    model = Scripted(words, lambda said, _: {words[len(said)]: 0.7, None: 0.3 if len(said) == 2 else 1e-9})
    with pytest.warns(AfterwordWarning, match="limit of 200 tokens"):
        assert len(decode(model, seconds=30).words) == 200


def test_an_lm_cannot_make_an_attention_model_drop_a_clause():
    whole = " she| walks| quokkas| daily| without| wheezing| at| all"
    model = either({whole: 0.8, " she| walks| at| all": 0.2})
    lm, weights = NgramModel.train(["she walks at all"] * 5), Weights(lm=1, unknown_word=-4)
    assert decode(model, lm, weights=weights).text == whole.replace("|", "").strip()
    assert (
        decode(model, lm, weights=weights, pruning=replace(Pruning.none(), token_margin=5)).text
        == "she walks at all"
    )


def test_an_lm_cannot_swap_a_word_for_stray_bytes():
    model = either({" take| quokka": 0.8, " take|<0x80>": 0.2})
    assert (
        decode(model, NgramModel.train(["take"] * 5), weights=Weights(lm=1, unknown_word=-4)).text
        == "take quokka"
    )


def test_a_length_reward_cannot_buy_words_faster_than_speech():
    model = Scripted(
        [" a"], lambda said, frame: {" a": 0.2, None: 0.8} if frame < 2 else {None: 1.0}, transducer=True
    )
    assert len(decode(model, weights=Weights(length=3)).words) == 3
    assert len(decode(model, weights=Weights(length=3), pruning=Pruning.none(), frames=2).words) == 10
