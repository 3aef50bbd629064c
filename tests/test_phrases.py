"""Sounds-like spellings, carriers, closed vocabularies and false alarms."""

import pickle

import pytest
from helpers import LETTERS, speak
from scripted_models import decode, either

from afterword import AfterwordWarning, CTCDecoder, InputError, NgramModel, Phrase, Weights
from afterword.formats.phrase_file import read_phrases

SIOBHAN = Phrase("Siobhan", sounds_like=["Shivon", "shiv on"])
CASED = [*LETTERS, *"ABCDEFGHIJKLMNOPQRSTUVWXYZ,.-0123456789"]


def heard(text, phrases, labels=CASED):
    found = CTCDecoder(labels).decode(speak(labels, text), phrases)
    assert found.text == CTCDecoder(labels, phrases=phrases).decode(speak(labels, text)).text
    assert "".join(word.word for word in found.words) == found.text.replace(" ", "")
    assert all(a.start < a.end <= b.start for a, b in zip(found.words, found.words[1:], strict=False))
    return found.text


@pytest.mark.parametrize(
    ("said", "phrases", "written"),
    [
        ("ask shivon, or Shiv-on", [SIOBHAN], "ask Siobhan, or Siobhan"),
        ("ask shiv on shiv on now", [SIOBHAN], "ask Siobhan Siobhan now"),
        ("shivon's siobhan", [SIOBHAN], "Siobhan's Siobhan"),
        ("shivonne a shiv. On", [SIOBHAN], "shivonne a shiv. On"),
        ("don don't", [Phrase("Dawn", sounds_like="don")], "Dawn don't"),
        (
            "see ed now",
            [Phrase("the emergency department", sounds_like="ed")],
            "see the emergency department now",
        ),
        ("MET FOR MEN", [Phrase("metformin", sounds_like="met for men")], "METFORMIN"),
        ("Met for men", [Phrase("metformin", sounds_like="met for men")], "Metformin"),
        ("new york new", [Phrase("Nguyen", sounds_like="new"), "new york"], "new york Nguyen"),
        ("a b", [Phrase("b", sounds_like="a"), Phrase("c", sounds_like="b")], "b c"),
        ("2.5 or 5", [Phrase("V", sounds_like="5")], "2.5 or V"),
        ("call mark to mark it", [Phrase("Mark", carriers="call")], "call Mark to mark it"),
        ("shivon text shivon", [SIOBHAN._replace(carriers=["call", "text"])], "shivon text Siobhan"),
        ("recall shivon", [SIOBHAN._replace(carriers=["call"])], "recall shivon"),
    ],
)
def test_how_phrases_are_written(said, phrases, written):
    assert heard(said, phrases) == written


@pytest.mark.parametrize(
    ("before", "after", "written"),
    [("apollo", "s", "Apollo's"), ("l", "aspirine", "l'aspirine"), ("o", "brien", "O'Brien")],
)
def test_a_word_is_not_broken_at_its_apostrophe_for_a_reward(before, after, written):
    emissions = speak(LETTERS, before, {"'": 0.6, " ": 0.4}, after)
    found = CTCDecoder(LETTERS, phrases=["Apollo", "aspirine", "O'Brien"]).decode(emissions)
    assert found.text == written and found.scores.bias > 10


def test_an_apostrophe_does_not_glue_listed_words():
    emissions = speak(LETTERS, "sigmund", {"'": 0.6, " ": 0.4}, "bergmann")
    assert CTCDecoder(LETTERS).decode(emissions, ["sigmund", "bergmann"]).text == "sigmund bergmann"


@pytest.mark.parametrize("phrase", ["inhaler", "blue inhaler", Phrase("inhaler", carriers="blue")])
@pytest.mark.parametrize(("sureness", "ending"), [(0.999, "s"), (0.7, "")])
def test_a_clear_plural_keeps_its_ending(phrase, sureness, ending):
    emissions = speak(LETTERS, "blue inhaler", {"s": sureness, "<pad>": 1 - sureness}, " now")
    assert CTCDecoder(LETTERS).decode(emissions, [phrase]).text == f"blue inhaler{ending} now"


def test_what_a_phrase_file_may_have_meant_is_reported(write):
    with pytest.warns(AfterwordWarning, match="ignoring 'boost'"):
        assert read_phrases(write("a.csv", "Phrase,Weights,boost\nx,2,3\n")) == [Phrase("x", 2)]
    with pytest.warns(AfterwordWarning, match="line 2: the number"):
        assert len(read_phrases(write("a.txt", "metformin\nSiobhan:2\n"))) == 2


def test_a_respelling_in_a_script_without_spaces():
    assert heard("找章三去", [Phrase("张三丰", sounds_like="章三")], ["", *"找章三去"]) == "找张三丰去"


def test_a_respelling_is_favoured_and_spans_its_words():
    emissions = speak(LETTERS, "ask sh", {"e": 0.8, "i": 0.2}, "v on")
    plain, found = (CTCDecoder(LETTERS).decode(emissions, phrases, 5) for phrases in ([], [SIOBHAN]))
    assert (plain.text, found.text) == ("ask shev on", "ask Siobhan")
    assert found.words[1][1:3] == (plain.words[1].start, plain.words[2].end)
    assert (
        CTCDecoder(LETTERS, weights=Weights(bias=0)).decode(speak(LETTERS, "shivon"), [SIOBHAN]).text
        == "shivon"
    )


def test_two_spellings_of_a_phrase_are_one_hypothesis():
    emissions = speak(LETTERS, "shiv", {" ": 0.5, "<pad>": 0.5}, "on")
    assert [each.text for each in CTCDecoder(LETTERS).decode(emissions, [SIOBHAN], 5).nbest] == ["Siobhan"]


def test_only_what_cannot_be_spelled_is_reported():
    assert heard("tokyo", [Phrase("東京", sounds_like="tokyo")]) == "東京"
    with pytest.warns(AfterwordWarning, match="2 phrases: 'шивон', 'звони'"):
        CTCDecoder(LETTERS, phrases=[Phrase("Siobhan", 1, ["шивон"], ["звони", "call"])])


def test_a_respelling_cannot_buy_a_dose():
    labels = [*LETTERS, *"0123456789"]
    emissions = speak(labels, "take ", {"2": 0.8, "3": 0.2}, "0 mg")
    assert CTCDecoder(labels).decode(emissions, [Phrase("thirty", sounds_like="30 mg")]).text == "take 20 mg"


@pytest.mark.parametrize(
    ("before", "favoured"),
    [("call ", True), ("please send to ", True), ("tall ", False), ("", False), ("call a ", False)],
)
def test_carriers_switch_a_list_on(before, favoured):
    contacts = [Phrase(name, carriers=("call", "send to")) for name in ("marion", "karen")]
    decoder = CTCDecoder(LETTERS, phrases=[*contacts, "call me maybe"])
    found = decoder.decode(speak(LETTERS, before + "mari", {"a": 0.9, "o": 0.1}, "n"))
    assert found.text == before + ("marion" if favoured else "marian")
    assert decoder.decode(speak(LETTERS, before + "nobody")).scores.bias == 0


def test_a_calls_list_goes_on_top_of_a_large_one():
    large = [f"{a}{b}{c}zzyx" for a in LETTERS[2:28] for b in LETTERS[2:28] for c in LETTERS[2:28]]
    decoder = CTCDecoder(LETTERS, phrases=[*large, "hydrochlorothiazide"])
    unsure = {"e": 0.8, "i": 0.2}
    emissions = speak(LETTERS, "sh", unsure, "von hydrochloroth", unsure, "azide")
    assert decoder.decode(emissions, [SIOBHAN]).text == "Siobhan hydrochlorothiazide"
    assert decoder.decode(emissions).text == "shevon hydrochlorothiazide"


@pytest.mark.parametrize("unit", [None, "word", "char"])
def test_a_closed_vocabulary(unit):
    lm = unit and NgramModel.train(["turn lift now", "turn right"], 3, unit)
    decoder = pickle.loads(pickle.dumps(CTCDecoder(LETTERS, lm=lm, vocabulary=["TURN", "left", "right"])))
    emissions = speak(LETTERS, "turn l", {"i": 0.999, "e": 0.001}, "ft")
    assert decoder.decode(emissions).text == "turn left"
    assert decoder.decode(emissions, ["lift"]).text == "turn lift"
    hopeless = decoder.decode(speak(LETTERS, "turn zzyzx right", rest=1e-30))
    assert hopeless.text == "turn right" == " ".join(word.word for word in hopeless.words)


def test_a_closed_vocabulary_takes_a_respelling_only_whole():
    decoder = CTCDecoder(LETTERS, phrases=[SIOBHAN], vocabulary=["call"])
    assert decoder.decode(speak(LETTERS, "on call shiv on shiv", rest=1e-30)).text == "call Siobhan"


@pytest.mark.parametrize("transducer", [False, True])
def test_the_other_families(transducer):
    model = either({" Call| She|von|.": 0.7, " Call| Shi|von|.": 0.3}, transducer)
    assert decode(model, None, (SIOBHAN._replace(carriers=("call",)),)).text == "Call Siobhan."
    assert decode(model, None, (SIOBHAN._replace(carriers=("text",)),)).text == "Call Shevon."
    assert decode(model, vocabulary=["call", "shivon"]).text == "Call Shivon."
    assert decode(model, vocabulary=["call"]).text == "Call"


@pytest.mark.parametrize(
    "given",
    [
        {"phrases": [Phrase("a", sounds_like=[1])]},
        {"phrases": [Phrase("a", carriers=5)]},
        {"phrases": [("a", 1, (), ())]},
        {"phrases": [Phrase(f"a{i}", carriers=tuple(map(str, range(3000)))) for i in range(2000)]},
        {"vocabulary": "words"},
        {"vocabulary": []},
    ],
)
def test_bad_lists_are_refused(given):
    with pytest.raises(InputError):
        CTCDecoder(LETTERS, **given)


def test_tuning_counts_a_false_alarm_double():
    """The list fixes 30 words and breaks 24, which only a count of plain errors would call a gain."""
    emissions = [speak(LETTERS, "metform", {"e": 0.7, "i": 0.3}, "n")] * 54
    decoder = CTCDecoder(LETTERS, phrases=["metformin"])
    assert (
        decoder.tune(emissions, ["metformin"] * 30 + ["metformen"] * 24).decode(emissions[0]).text
        == "metformen"
    )
    assert (
        decoder.tune(emissions, ["metformin"] * 45 + ["metformen"] * 9).decode(emissions[0]).text
        == "metformin"
    )
