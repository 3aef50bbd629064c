"""What becomes a training text: spelling, style, self-training and spoken text."""

import json
import types
from pathlib import Path

import numpy as np
import pytest
import transformers as tf
from helpers import write_audio
from tiny_models import build_any

import afterword as aw
from afterword.models import DEFAULT_MODEL
from afterword.models.families import load_model
from afterword.models.pretrained import labels_of, plain_tokens
from afterword.progress import Progress
from afterword.scoring.references import References
from afterword.scoring.scorer import Scorer
from afterword.training.clips import Audit
from afterword.training.examples import examples_of
from afterword.training.sets import Sets, divide
from afterword.training.spelling import Speller
from afterword.training.spoken import sentences_in
from afterword.training.unlabelled import self_labelled
from afterword.training.work import working_towards


def speller_of(name):
    """With the tokenizer alone."""
    tokenizer = tf.AutoTokenizer.from_pretrained(name)
    model = types.SimpleNamespace(tokenizer=tokenizer, labels=labels_of(tokenizer, len(tokenizer)), end=-1)
    model.transduction, model.tokens_of = True, lambda text: plain_tokens(tokenizer, text)
    return Speller(model), tokenizer


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Take 2.5 mg, twice-daily.", "take two point five milligrams twice daily"),
        ("It’s a café (open)!", "it's a cafe open"),
        ("5% & more", "five percent and more"),
    ],
)
def test_a_model_of_letters_gets_the_spoken_form(tmp_path, text, expected):
    speller = Speller(load_model(build_any(tmp_path, "wav2vec2"), "cpu"))
    assert speller.writable(text, "en") == expected
    assert speller.tokens(expected) and speller.tokens(speller.writable("2,5 mg", "de")) is None


def test_parakeet_keeps_the_space_before_a_figure(data):
    speller, tokenizer = speller_of(DEFAULT_MODEL)
    pieces = tokenizer.convert_ids_to_tokens(speller.tokens("take 500 mg, not 20."))
    assert "".join(pieces).replace("▁", " ").strip() == "take 500 mg, not 20."


@pytest.fixture(scope="module")
def whisper():
    return speller_of("openai/whisper-tiny")[0]


@pytest.mark.parametrize(
    ("reference", "own", "expected"),
    [
        ("ANDY LIKES BROWN", "And he likes brown.", "Andy likes brown."),
        (
            "WELL I MET ANNA AT NASA DID YOU",
            "Well, I met Anna at NASA. Did you?",
            "Well, I met Anna at NASA. Did you?",
        ),
        ("so i took the metformin", "So, eye took. Met Forman.", "So I took the metformin."),
        ("HE SAID THE END", "He sad. The end.", "He said the end."),
        ("We gave Bob warfarin", "We gave bob, warfarin.", "We gave Bob, warfarin."),
        ("Fine, thanks. And you?", "fine thanks and you", "Fine, thanks. And you?"),
        ("ANDY [noise] LIKES IT", "andy likes it", "andy likes it"),
        ("请做CT检查", "请做ct", "请做CT检查"),
        ("यह ठीक है।", "यह ठीक है.", "यह ठीक है।"),
    ],
)
def test_bare_references_take_the_model_s_style(whisper, reference, own, expected):
    (example,), _ = examples_of([aw.Utterance("a", text=reference)], ["en"], whisper, lambda _: [own])
    assert example.text == expected


def test_sources_of_different_styles_are_dressed_apart(whisper):
    utterances = [aw.Utterance("", text=text) for text in ("GO HOME AT ONCE", "Stay, OK?", "go far far away")]
    examples, _ = examples_of(utterances, ["en"] * 3, whisper, lambda some: ["Go there."] * len(some))
    assert [each.text for each in examples] == ["Go home at once.", "Stay, OK?", "Go far far away."]


def test_a_lone_acronym_keeps_its_capitals_and_blank_rows_are_left_out(whisper):
    utterances = [aw.Utterance(text, text=text) for text in ("MRI", "She had a scan.", "[unclear]", "")]
    examples, warnings = examples_of(utterances, ["en"] * 4, whisper, lambda some: ["Emery."] * len(some))
    assert [each.text for each in examples] == ["MRI", "She had a scan."] and "no words" in warnings[0]


def test_a_sentence_within_a_test_utterance_is_a_leak():
    test = [aw.Utterance("a", text="The patient has a high fever. Start the amoxicillin later today.")]
    texts = ["Start the amoxicillin later today.", "The patient has a rash on both arms."]
    assert Sets([], [], test, []).repeated(texts) == [True, False]


@pytest.mark.parametrize("speakers", [6, 13, 251])
def test_sets_that_are_held_out_share_no_speaker(speakers):
    rows = [aw.Utterance(str(i), Path(f"{i}.wav"), "a", f"s{i % speakers}") for i in range(20 * speakers)]
    sets = divide(lambda _: rows, ["train"], None, None, None)
    train, dev, test = ({each.speaker for each in part} for part in (sets.train, sets.dev, sets.test))
    assert len(train) + len(dev) + len(test) == speakers and dev and len(test) >= (6 if speakers > 20 else 1)


def test_the_test_set_cannot_serve_as_the_general_set():
    def read(paths):
        return [aw.Utterance(str(i), Path(f"{paths[0]}{i}.wav"), "a") for i in range(3)]

    with pytest.raises(aw.InputError, match="must not choose the checkpoint"):
        divide(read, ["train"], "dev", "test", "test")


def test_notes_are_cut_into_sentences(write):
    notes = "Plan\nThe patient saw Dr. Rao about her type 2 diabetes and takes\n"
    notes += "metformin 2.5 mg. Stop.\n\n---\nStop.\n"
    sentences, notes = sentences_in([write("notes.txt", notes + "word " * 70 + ".")])
    assert sentences == [
        "Plan",
        "The patient saw Dr. Rao about her type 2 diabetes and takes metformin 2.5 mg.",
        "Stop.",
    ]
    assert "1 sentence" in notes[0]


@pytest.mark.usefixtures("all_is_speech")
def test_long_recordings_are_cut_into_pieces_that_cover_them(tmp_path):
    audio = write_audio(tmp_path / "a.wav", np.random.default_rng(0).normal(size=40 * 16000) / 9)
    pieces = Audit(Progress()).pieces([aw.Utterance("a", audio, start=2)], "audio")
    assert [each.start for each in pieces] == pytest.approx([2, *(each.end for each in pieces[:-1])])
    assert pieces[-1].end == pytest.approx(40) and max(each.end - each.start for each in pieces) <= 15


class Overconfident:
    """Its words are right when it says 0.999, and wrong half the time when it says 0.95."""

    def __init__(self):
        self.engine = types.SimpleNamespace(calibration=None)

    def transcripts(self, utterances, **_):
        from afterword.search.joining import NOTHING

        for each in utterances:
            sure = int(each.id) % 2
            texts = ["a", "a", "a", "a"] if sure else ["a", "b", "a", "b"]
            words = tuple(aw.Word(text, i, i + 1, 0.999 if sure else 0.95) for i, text in enumerate(texts))
            best, calibration = NOTHING._replace(text=" ".join(texts), words=words), self.engine.calibration
            yield aw.Transcript(each, calibration.apply(best) if calibration else best)


def test_self_training_filters_by_calibrated_and_not_by_raw_confidence(tmp_path):
    def label(dev_size):
        dev = [aw.Utterance(str(i), text="a a a a") for i in range(dev_size)]
        scorer = Scorer(References.of_utterances(dev, aw.ScoringOptions(), tmp_path), aw.ScoringOptions())
        with working_towards(tmp_path / "out") as work:
            pieces = [aw.Utterance(str(i)) for i in range(100, 106)]
            return self_labelled(pieces, Overconfident(), 0, dev, scorer, 0.9, work, Progress())

    kept, result = label(60)
    assert [(each.id, each.text) for each in kept] == [(i, "a a a a") for i in ("101", "103", "105")]
    assert (result.pieces, result.dev_wer, result.dev_wer_kept) == (6, 0.25, 0)
    with pytest.raises(aw.InputError, match="needs calibrated confidences"):
        label(2)


def test_text_is_spoken_and_trained_on(tmp_path, run, write, part_of):
    dev = part_of("dev.jsonl", slice(2))
    notes = write("notes.txt", f"Take 5 mg. Rest well.\n{json.loads(dev.open().readline())['text']}\n")
    model = build_any(tmp_path, "wav2vec2")
    outcome = run(
        "finetune",
        "--model",
        model,
        "--text",
        notes,
        "--dev",
        dev,
        "--epochs",
        1,
        "-o",
        tmp_path / "out",
        "--json",
    )
    assert outcome.json["synthetic"] == outcome.json["training"]["examples"] == 2
    assert "would say a dev or test sentence" in outcome.err
