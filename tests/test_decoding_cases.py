"""Inputs on which other decoders go wrong."""

import json
import multiprocessing
import string
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import LETTERS, random_emissions, speak

from afterword import AfterwordWarning, CTCDecoder, InputError, NgramModel, Phrase, Pruning, Weights, score

NOTES = ["The cat sat on the mat.", "The cat ate.", "A dog sat on the cat.", "The dog ate the food."]
UNSURE = ("the ", {"k": 0.55, "c": 0.45}, "at sat")
CASED = ["<blank>", " ", *string.ascii_letters, *string.digits, *".,-'"]
PIECES = ["<unk>", "▁the", "▁c", "▁k", "at", "▁sat", "▁s", "▁", "t", "a", *"hecsk", "<pad>"]


@pytest.fixture(scope="module")
def lm():
    return NgramModel.train(NOTES)


def test_upper_case_labels_gain_from_a_lower_case_lm_and_phrases(lm):
    labels, emissions = [label.upper() for label in LETTERS], speak(LETTERS, *UNSURE)
    assert CTCDecoder(labels).decode(emissions).text == "THE KAT SAT"
    assert CTCDecoder(labels, lm=lm).decode(emissions).text == "THE CAT SAT"
    assert CTCDecoder(labels).decode(emissions, ["cat"]).text == "THE CAT SAT"


def test_an_upper_case_arpa_serves_lower_case_labels(tmp_path):
    NgramModel.train([line.upper().strip(".") for line in NOTES], fold=False).save(tmp_path / "lm.arpa")
    assert CTCDecoder(LETTERS, lm=tmp_path / "lm.arpa").decode(speak(LETTERS, *UNSURE)).text == "the cat sat"


def test_a_cased_punctuating_model_keeps_its_style_and_gains(lm):
    emissions = speak(CASED, "The ", {"k": 0.55, "c": 0.45}, "at sat. A dog, ate.")
    best = CTCDecoder(CASED, lm=lm).decode(emissions)
    assert best.text == "The cat sat. A dog, ate."
    assert best.scores.lm == pytest.approx(lm.score("the cat sat\na dog ate"), abs=1e-4)


def test_only_capitals_in_a_phrase_override_the_models_case():
    decoder = CTCDecoder(CASED, phrases=["Siobhan O'Neil", "HbA1c", "monday"])
    best = decoder.decode(speak(CASED, "Call siobhan o'neil, Monday, on hba1c"))
    assert best.text == "Call Siobhan O'Neil, Monday, on HbA1c"
    assert [word.word for word in best.words] == best.text.split()


@pytest.mark.parametrize("blank_last", [False, True])
@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x,
        lambda x: x + np.arange(len(x))[:, None] - 3,
        np.exp,
        np.asfortranarray,
        lambda x: x.astype(np.float16),
        lambda x: x.tolist(),
        lambda x: torch.tensor(x[None], requires_grad=True).bfloat16(),
    ],
    ids=["log-probabilities", "logits", "probabilities", "fortran", "float16", "lists", "tensor"],
)
def test_any_kind_of_emissions(lm, blank_last, convert):
    labels = ["<s>", "</s>", "<unk>", *LETTERS[1:]]
    labels = [*labels, "<pad>"] if blank_last else ["<pad>", *labels]
    emissions = speak(labels, ["<s>"], *UNSURE, ["<unk>", "</s>"], blank=labels.index("<pad>"))
    best = CTCDecoder(labels, lm=lm).decode(convert(emissions))
    assert best.text == "the cat sat"
    assert best.scores.acoustic == pytest.approx(np.log(0.45), abs=0.01)


@pytest.mark.parametrize(
    ("labels", "spoken", "text"),
    [
        (["[PAD]", "[UNK]", "the", "c", "##at"], ["the", "c", "##at"], "the cat"),
        (["<pad>", "Ġcaf", "Ã", "©", "Ġau"], ["Ġcaf", "Ã", "©", "Ġau"], "café au"),
        (["<blk>", "▁caf", "<0xC3>", "<0xA9>"], ["▁caf", "<0xC3>", "<0xA9>"], "café"),
        (["_", "a", "<space>"], ["a", "<space>", "a"], "a a"),
    ],
)
def test_label_conventions(labels, spoken, text):
    assert CTCDecoder(labels).decode(speak(labels, spoken)).text == text


def test_bad_emissions_are_explained():
    decoder, emissions = CTCDecoder(LETTERS), speak(LETTERS, "abc")
    with pytest.raises(InputError, match="28 columns, but there are 29 labels"):
        decoder.decode(emissions[:, 1:])
    with pytest.raises(InputError, match="shape"):
        decoder.decode(emissions[0])
    for value in (np.nan, -np.nan, np.inf):
        bad = emissions.copy()
        bad[3, 17] = value
        for kind in (np.float32, np.float16):
            with pytest.raises(InputError, match="frame 3 of utterance 1 holds NaN"):
                decoder.decode_batch([emissions, bad.astype(kind)])
    with pytest.raises(InputError, match="blank"):
        CTCDecoder(["a", "b"])
    with pytest.raises(InputError, match="list of phrases"):
        decoder.decode_batch([emissions], ["abc"])
    assert decoder.decode(emissions[:0]).text == "" and decoder.decode_batch([]) == []


@pytest.mark.parametrize(
    "text",
    ["кот сидел на ковре", "17 203 5 88", "▁the ▁c at ▁s at ▁on", " ".join(map(chr, range(100, 1100)))],
)
@pytest.mark.parametrize("fold", [True, False])
def test_an_lm_that_the_model_cannot_spell_is_an_error(text, fold):
    if fold and "▁" in text:
        text = "猫坐在垫子上"
    with pytest.raises(InputError, match="cannot spell"):
        CTCDecoder(LETTERS, lm=NgramModel.train([text], fold=fold))


def test_accents_that_the_model_lacks_are_dropped():
    emissions = speak(LETTERS, {"k": 0.55, "c": 0.45}, "afe")
    assert CTCDecoder(LETTERS, lm=NgramModel.train(["café"])).decode(emissions).text == "cafe"
    assert CTCDecoder(LETTERS).decode(emissions, ["café"]).text == "cafe"


@pytest.mark.parametrize("weights", [Weights(), Weights(lm=0.5), Weights(lm=1)])
def test_unknown_words_are_decodable_and_not_glued(lm, weights):
    space = {"|": 0.7, "<pad>": 0.3}
    emissions = speak(LETTERS, "the", space, "zebra", space, "quux", space, "sat")
    best = CTCDecoder(LETTERS, lm=lm, weights=weights).decode(emissions)
    assert best.text == "the zebra quux sat"
    assert (best.scores.unknown_words, best.scores.unknown_characters) == (2, 9)


def test_an_arpa_without_unk_leaves_words_decodable(data):
    decoder = CTCDecoder(LETTERS, lm=data / "kenlm" / "arpa" / "test_nounk.arpa", weights=Weights(lm=0.5))
    assert decoder.decode(speak(LETTERS, "loo", {"m": 0.999, "k": 0.001}, "ed on")).text == "loomed on"


def test_a_zero_lm_weight_has_no_effect(lm):
    batch = [random_emissions(seed, 8, len(LETTERS), 6) for seed in range(20)]
    with_lm, without = CTCDecoder(LETTERS, lm=lm, weights=Weights(lm=0)), CTCDecoder(LETTERS)
    assert [h.text for h in with_lm.decode_batch(batch, nbest=2)] == [
        h.text for h in without.decode_batch(batch, nbest=2)
    ]


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("new york", 1),
        ("new", 0),
        ("newt", 0),
        ("new yorker", 0),
        ("anew york", 0),
        ("new new york new york", 2),
    ],
)
def test_a_phrase_matches_as_a_whole(text, matches):
    best = CTCDecoder(LETTERS, phrases=["new york"]).decode(speak(LETTERS, text))
    assert (best.text, best.scores.bias) == (text, 18 * matches)


def test_credit_is_refunded_at_the_end():
    emissions = speak(LETTERS, "ne", {"t": 0.6, "w": 0.4})
    assert CTCDecoder(LETTERS, phrases=["new york"]).decode(emissions).text == "net"


def test_phrase_weights_scale_the_bonus():
    emissions = speak(LETTERS, *UNSURE)
    plain, doubled, off = (CTCDecoder(LETTERS).decode(emissions, [Phrase("cat", w)]) for w in (1, 2, 0))
    assert doubled.scores.bias == 2 * plain.scores.bias > 0 and off.text == "the kat sat"


@pytest.mark.parametrize("phrase", ["2.5 mg", "take 2.5 mg daily", "5 mg"])
def test_a_phrase_does_not_rewrite_a_dose(phrase):
    emissions = speak(CASED, "take ", {"2": 0.9, "<blank>": 0.1}, {"<blank>": 0.9, ".": 0.1}, "5 mg daily")
    assert (
        CTCDecoder(CASED, phrases=[phrase], weights=Weights(bias=2)).decode(emissions).text
        == "take 25 mg daily"
    )


@pytest.mark.parametrize("phrase", ["fifteen units", "fifteen"])
def test_a_phrase_does_not_rewrite_a_spoken_dose(phrase):
    ending = {"y": 0.8, "e": 0.2}, {"<pad>": 0.8, "e": 0.2}, {"<pad>": 0.8, "n": 0.2}
    emissions = speak(LETTERS, "fift", *ending, " units")
    assert CTCDecoder(LETTERS, phrases=[phrase]).decode(emissions).text == "fifty units"


def test_mappings_and_generators_mean_what_they_say():
    vocabulary, emissions = (
        {label: LETTERS.index(label) for label in sorted(LETTERS)},
        speak(LETTERS, *UNSURE),
    )
    assert CTCDecoder(vocabulary, phrases={"cat": 0}).decode(emissions).text == "the kat sat"
    assert CTCDecoder(vocabulary, phrases=iter(["cat"])).phrases == ("cat",)


def test_a_frame_of_padding_is_survived():
    emissions = speak(LETTERS, "ab")
    emissions[-1] = np.finfo(np.float32).min
    assert CTCDecoder(LETTERS).decode(emissions).text == "ab"


def test_a_dose_matches_only_itself():
    decoder = CTCDecoder(CASED, phrases=["2.5 mg"])
    assert (
        decoder.decode(speak(CASED, "25 mg")).scores.bias
        == 0
        < decoder.decode(speak(CASED, "2.5mg")).scores.bias
    )


@pytest.mark.parametrize("unit", ["word", "char"])
def test_an_lm_does_not_change_a_dose(unit):
    lm = NgramModel.train(["Take 50 mg daily.", "Give 60 units for six days."] * 20, unit=unit)
    emissions = speak(CASED, "take ", {"8": 0.55, "5": 0.45}, "0 mg daily")
    assert CTCDecoder(CASED, lm=lm, weights=Weights(lm=2)).decode(emissions).text == "take 80 mg daily"


def test_an_lm_of_digits_does_not_change_a_spoken_dose():
    lm = NgramModel.train(["Give 60 units for six days."])
    emissions = speak(LETTERS, "give six", {"t": 0.6, "<pad>": 0.4}, {"y": 0.6, "<pad>": 0.4}, " units")
    assert CTCDecoder(LETTERS, lm=lm, weights=Weights(lm=2)).decode(emissions).text == "give sixty units"


@pytest.mark.parametrize(
    ("text", "wrong", "phrase"),
    [
        ("यह किताब है", ("ि", "ा"), "किताब"),
        ("我想去北京玩", ("京", "经"), "北京"),
        ("한국 사람", ("국", "극"), "한국"),
    ],
)
@pytest.mark.parametrize("unit", ["word", "char"])
def test_other_scripts_gain_as_english_does(text, wrong, phrase, unit):
    labels = ["<pad>", *sorted({*text, *wrong, " "})]
    before, after = text.split(wrong[0])
    emissions = speak(labels, before, {wrong[1]: 0.53, wrong[0]: 0.47}, after)
    assert CTCDecoder(labels).decode(emissions).text == text.replace(*wrong)
    assert CTCDecoder(labels, lm=NgramModel.train([text], unit=unit)).decode(emissions).text == text
    assert CTCDecoder(labels).decode(emissions, [phrase]).text == text


def test_unspaced_scripts_get_a_time_per_character():
    labels = ["<pad>", *"北京"]
    assert [(w.word, w.start) for w in CTCDecoder(labels).decode(speak(labels, "北京")).words] == [
        ("北", 0),
        ("京", 0.04),
    ]


@pytest.mark.parametrize("bias", [3, 50, 1000])
@pytest.mark.parametrize("beam", [2, 32])
def test_a_large_bias_leaves_no_half_finished_phrase(bias, beam):
    near = [{a: 0.99, b: 0.01} for a, b in zip("mat far", "metform", strict=True)]
    emissions = speak(LETTERS, "the ", *near, " away")
    decoder = CTCDecoder(LETTERS, phrases=["metformin"], weights=Weights(bias=bias), beam=beam)
    for frames, text in ((emissions, "the mat far away"), (emissions[:-10], "the mat far")):
        best = decoder.decode(frames)
        assert (best.text, best.scores.bias) == (text, 0)


def test_a_phrase_that_the_model_cannot_spell_is_reported():
    with pytest.warns(AfterwordWarning, match="2 phrases: 'δ12', '北京'"):
        decoder = CTCDecoder(LETTERS, phrases=["δ12", "cat", "北京", " "])
    with pytest.warns(AfterwordWarning, match="'sat δ'"):
        assert decoder.decode(speak(LETTERS, *UNSURE), ["sat δ"]).text == "the cat sat"
    with pytest.warns(AfterwordWarning, match="'cat 500 δ'"):
        assert CTCDecoder(LETTERS).decode(speak(LETTERS, *UNSURE), ["cat 500 δ"]).text == "the cat sat"


def test_a_list_of_20000_still_finds_its_phrase():
    generator = np.random.default_rng(0)
    others = ["".join(generator.choice(list(string.ascii_lowercase), 8)) for _ in range(20_000)]
    emissions = speak(LETTERS, "take metform", {"e": 0.7, "i": 0.3}, "n")
    assert CTCDecoder(LETTERS, phrases=[*others, "metformin"]).decode(emissions).text == "take metformin"


def test_silence_gives_no_text(lm):
    silence = speak(LETTERS, ["<pad>"] * 100, rest=1e-4)
    assert CTCDecoder(LETTERS, lm=lm, phrases=["metformin"]).decode(silence).text == ""


@pytest.mark.parametrize("nbest", [1, 5])
def test_chunks_of_any_size_give_the_same_result(lm, nbest):
    emissions = random_emissions(0, 3000, len(LETTERS), 4)  # long and unsure enough to outgrow every buffer
    decoder = CTCDecoder(LETTERS, lm=lm, phrases=["cat"], beam=100)
    whole, stream = decoder.decode(emissions, ["dog"], nbest), decoder.stream(["dog"], nbest)
    for size in (1, 7, 1000):
        for first in range(0, len(emissions), size):
            stream.feed(emissions[first : first + size])
        assert stream.finish() == whole


def test_subword_times_are_ordered_and_agree_with_greedy(lm):
    early = {"<pad>": 0.98, "▁sat": 0.02}  # the search meets the word here first, but it is said later
    emissions = speak(PIECES, ["▁the"], {"▁k": 0.55, "▁c": 0.45}, ["at"], early, ["▁sat"], blank=-1)
    best, greedy = (
        CTCDecoder(PIECES, lm=m, beam=b, frame_seconds=0.08).decode(emissions)
        for m, b in ((lm, 8), (None, 1))
    )
    assert (best.text, greedy.text) == ("the cat sat", "the kat sat")
    times = [(0, 0.08), (0.16, 0.4), (0.64, 0.72)]
    assert [word[1:3] for word in best.words] == [word[1:3] for word in greedy.words] == times
    assert best.words[1].confidence == pytest.approx(0.45, abs=1e-3)


def test_nbest_lists_different_texts_with_named_parts(lm):
    decoder = CTCDecoder(CASED, lm=lm)
    nbest = decoder.decode(random_emissions(1, 12, len(CASED), 3), nbest=10).nbest
    assert len({hypothesis.text.lower() for hypothesis in nbest}) == 10
    for hypothesis in nbest:
        parts, w = hypothesis.scores, decoder.weights
        unknown = w.unknown_word * parts.unknown_words + w.unknown_character * parts.unknown_characters
        assert parts.total == pytest.approx(
            parts.acoustic + w.lm * parts.lm + w.length * parts.words + unknown
        )


def test_threads_and_spawned_processes_get_the_same_results(lm, tmp_path):
    lm.save(tmp_path / "lm")
    decoder = CTCDecoder(LETTERS, lm=tmp_path / "lm", phrases=["zebra"], pruning=Pruning(beam=8))
    batch = [random_emissions(seed, 600, len(LETTERS), 5) for seed in range(40)]
    lists = [[f"{letter}at"] for letter in string.ascii_lowercase * 2][:40]
    expected = list(map(decoder.decode, batch, lists))
    assert decoder.decode_batch(batch, lists, threads=3) == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(decoder.decode, batch, lists)) == expected
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(decoder.decode_batch, batch, lists).result() == expected


@pytest.mark.slow
def test_memory_stays_flat(lm):
    decoder, emissions = CTCDecoder(LETTERS, lm=lm), speak(LETTERS, *UNSURE)
    decoder.decode(emissions, ["cat"])
    tracemalloc.start()
    sizes = []
    for count in (1000, 3000):
        for i in range(count):
            decoder.decode(emissions, ["cat", "a" * (1 + i % 400)])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 500_000  # the interpreter's own caches fill up to less than this


def test_tuning_trusts_an_lm_as_far_as_the_references_do(lm):
    batch = [speak(LETTERS, "the ", {"k": p, "c": 1 - p}, "at sat") for p in np.linspace(0.55, 0.97, 30)]
    decoder = CTCDecoder(LETTERS, lm=lm)
    start = decoder.weights
    for truth in ("the cat sat", "the kat sat"):
        assert {h.text for h in decoder.tune(batch, [truth] * 30).decode_batch(batch)} == {truth}
    assert decoder.weights == start


@pytest.fixture(scope="module")
def dev_other(data):
    folder = data / "emissions"
    rows = [json.loads(line) for line in (folder / "dev-other.jsonl").read_text().splitlines()]
    with np.load(folder / "dev-other.npz") as arrays:
        return json.loads((folder / "labels.json").read_text()), [arrays[row["id"]] for row in rows], rows


def measure(rows, hypotheses):
    return score(
        [r["text"] for r in rows], [h.text for h in hypotheses], keywords=[r["keywords"] for r in rows]
    )


@pytest.mark.slow
def test_real_emissions_with_a_large_lm_and_lists(data, dev_other):
    labels, batch, rows = dev_other
    greedy = measure(rows, CTCDecoder(labels, beam=1).decode_batch(batch))
    assert greedy.wer == pytest.approx(0.0993, abs=1e-4)
    decoder = CTCDecoder(labels, lm=NgramModel.train_files([data / "text" / "books.txt.xz"]))
    fused = measure(rows, decoder.decode_batch(batch))
    assert fused.wer <= 0.0770  # pyctcdecode at beam 100 has 7.65
    biased = measure(rows, decoder.decode_batch(batch, [row["phrases"] for row in rows]))
    assert biased.keywords.b_wer <= 0.1303 / 2 and biased.keywords.u_wer <= fused.keywords.u_wer


@pytest.mark.parametrize("size", [None, 200, 20_000])
def test_lists_with_none_of_the_spoken_words_do_no_harm(data, dev_other, size):
    labels, batch, rows = dev_other
    spoken = {word for row in rows for word in row["text"].lower().split()}
    rare = [word for word in (data / "text" / "rare-words.txt").read_text().split() if word not in spoken]
    lists = (
        [rare[:size]] * len(rows)
        if size
        else [[p for p in row["phrases"] if p not in spoken] for row in rows]
    )
    decoder = CTCDecoder(labels)
    harm = (
        measure(rows, decoder.decode_batch(batch, lists)).wer - measure(rows, decoder.decode_batch(batch)).wer
    )
    assert harm < 0.001


@pytest.mark.parametrize("phrases", ["ALS ECG MRI ENT MI BP ER AF PE TIA", "Ana Ian Tim Ali Ted Eva Ann Ida"])
def test_short_phrases_do_no_harm(dev_other, phrases):
    labels, batch, rows = dev_other
    plain, biased = (
        measure(rows, CTCDecoder(labels, phrases=p).decode_batch(batch)) for p in ([], phrases.split())
    )
    assert biased.wer - plain.wer < 0.001


def test_asking_for_nbest_never_gives_a_worse_best(lm):
    decoder, emissions = CTCDecoder(LETTERS, lm=lm, beam=4), random_emissions(3, 2000, len(LETTERS), 4)
    assert decoder.decode(emissions, nbest=2).scores.total >= decoder.decode(emissions).scores.total


@pytest.mark.parametrize("words", [5000, 50_000])
def test_a_small_unrelated_text_does_no_harm_at_default_weights(data, dev_other, words):
    labels, batch, rows = dev_other
    text = " ".join((data / "text" / "consultations.txt").read_text().split()[:words])
    assert (
        measure(rows, CTCDecoder(labels, lm=NgramModel.train(text)).decode_batch(batch)).wer < 0.0993 + 0.001
    )


DOSES = ["Give 500 mg daily.", "Dr. Lee gave 2.5 mg at night.", "Recheck in 20 min."] * 5


@pytest.mark.parametrize(
    ("labels", "speech", "expected"),
    [
        (
            LETTERS,
            ["give five hundred milligr", {"u": 0.6, "a": 0.4}, "ms daily"],
            "give five hundred milligrams daily",
        ),
        (LETTERS, ["doct", {"e": 0.6, "o": 0.4}, "r lee"], "doctor lee"),
        (
            LETTERS,
            ["gave two poin", {"d": 0.6, "t": 0.4}, " five milligrams"],
            "gave two point five milligrams",
        ),
        (CASED, ["give 250 m", {"q": 0.6, "g": 0.4}, " daily"], "give 250 mg daily"),
    ],
)
def test_written_notes_help_models_that_write_words_or_digits(labels, speech, expected):
    emissions = speak(labels, *speech)
    assert CTCDecoder(labels).decode(emissions).text != expected
    assert CTCDecoder(labels, lm=NgramModel.train(DOSES)).decode(emissions).text == expected


def test_neither_notes_nor_phrases_change_a_unit():
    settings = {"lm": NgramModel.train(DOSES), "phrases": ["give 500 mg"], "weights": Weights(lm=2)}
    digits = speak(CASED, "give 250 m", {"c": 0.6, "<blank>": 0.4}, "g daily")
    assert CTCDecoder(CASED, **settings).decode(digits).text == "give 250 mcg daily"
    unsure = {"c": 0.6, "l": 0.4}, {"<pad>": 1.0}, {"r": 0.6, "l": 0.4}, {"o": 0.6, "i": 0.4}
    words = speak(LETTERS, "give fifty mi", *unsure, "grams daily")
    assert CTCDecoder(LETTERS, **settings).decode(words).text == "give fifty micrograms daily"


def test_phrases_match_as_they_are_spoken():
    decoder = CTCDecoder(LETTERS, phrases=["Dr. Nguyen", "B12"])
    assert (
        decoder.decode(speak(LETTERS, "doctor ngu", {"i": 0.7, "y": 0.3}, "en")).text.lower()
        == "doctor nguyen"
    )
    assert decoder.decode(speak(LETTERS, "b twelve")).scores.bias > 0


@pytest.mark.parametrize(
    ("phrase", "speech", "said"),
    [
        ("vitamin b1", ["vitamin b", {"6": 0.9, "1": 0.1}], "vitamin b6"),
        ("mcg/kg", ["5 m", {"<blank>": 0.9, "c": 0.1}, "g kg"], "5 mg kg"),
    ],
)
def test_a_phrase_rewrites_neither_a_code_nor_a_unit(phrase, speech, said):
    assert CTCDecoder(CASED, phrases=[phrase]).decode(speak(CASED, *speech)).text == said
