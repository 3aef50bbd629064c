"""Whisper and Parakeet TDT themselves, on audio."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as tf
from helpers import write_audio

from afterword import AfterwordWarning, InputError, NgramModel, Phrase, Recognizer, Utterance, Weights, score
from afterword.audio.reading import read_blocks
from afterword.formats.manifest import read_manifest
from afterword.models import DEFAULT_MODEL
from afterword.models.families import load_model
from afterword.recipe import Recipe
from afterword.search.label_decoder import LabelDecoder

WHISPER = "openai/whisper-tiny"

pytestmark = pytest.mark.usefixtures("heard_once")


def samples_of(path):
    return np.concatenate(list(read_blocks(path, 16000)))


def texts(transcripts):
    return [each.text for each in transcripts]


def is_ordered(words, seconds):
    return (
        np.diff([0, *(time for word in words for time in (word.start, word.end)), seconds]) > -0.081
    ).all()


@pytest.fixture(scope="module")
def models():
    loaded = {}
    return lambda name: loaded.get(name) or loaded.setdefault(name, load_model(name, "cpu"))


@pytest.fixture
def whisper(models):
    return lambda beam=None, **recipe: Recognizer(models(WHISPER), Recipe(WHISPER, **recipe), "en", beam)


@pytest.fixture(scope="module")
def clips(clinic):
    return read_manifest(clinic / "dev.jsonl")[:8]


@pytest.mark.filterwarnings("ignore:Using the model-agnostic")
@pytest.mark.parametrize("name", [WHISPER, DEFAULT_MODEL])
@pytest.mark.slow
def test_beam_1_is_transformers_greedy_on_real_audio(data, name):
    utterances = [
        u for u in read_manifest(data / "librispeech" / "eval.jsonl")[::80] if u.columns["duration"] < 9
    ]
    found = Recognizer(load_model(name, "cpu", torch.float32), Recipe(name), "en", beam=1).transcribe(
        utterances
    )
    kind, options = (
        (tf.AutoModelForSpeechSeq2Seq, {"language": "en"}) if name == WHISPER else (tf.AutoModelForTDT, {})
    )
    network, processor = (
        kind.from_pretrained(name, dtype=torch.float32),
        tf.AutoProcessor.from_pretrained(name),
    )
    for utterance, transcript in zip(utterances, found, strict=True):
        output = network.generate(
            **processor(samples_of(utterance.audio), sampling_rate=16000, return_tensors="pt"), **options
        )
        assert (
            transcript.text
            == processor.decode(getattr(output, "sequences", output), skip_special_tokens=True)[0].strip()
        )


@pytest.mark.parametrize("name", [WHISPER, DEFAULT_MODEL])
@pytest.mark.slow
def test_lists_fix_rare_words_and_times_agree_with_greedy(data, models, name):
    utterances = read_manifest(data / "librispeech" / "eval.biasing.jsonl")[:: 24 if name == WHISPER else 48]
    recognizer = Recognizer(models(name), Recipe(name), "en")
    chunks = list(recognizer.listen(utterances, "", None))
    greedy, beam, _ = recognizer.engine.baselines(chunks)
    biased = list(recognizer.engine.transcripts(chunks))
    references, keywords = [u.text for u in utterances], [u.keywords for u in utterances]
    greedy, beam, listed = (
        score(references, each, normalizer="english", keywords=keywords)
        for each in (greedy, texts(beam), texts(biased))
    )
    assert beam.errors <= greedy.errors + 1
    assert (
        listed.keywords.b_wer < 0.7 * greedy.keywords.b_wer
        and listed.keywords.u_wer < greedy.keywords.u_wer + 0.005
    )
    gaps = []
    for a, b in zip(
        Recognizer(models(name), Recipe(name), "en", 1).engine.transcripts(chunks), biased, strict=True
    ):
        assert is_ordered(b.words, b.utterance.columns["duration"])
        gaps += (
            [abs(x.start - y.start) for x, y in zip(a.words, b.words, strict=True)]
            if a.text == b.text
            else []
        )
    assert np.percentile(gaps, 98) < 0.17


@pytest.mark.filterwarnings("ignore:Part of")
@pytest.mark.parametrize("name", [WHISPER, DEFAULT_MODEL, "facebook/wav2vec2-base-960h"])
@pytest.mark.slow
def test_recorded_noise_gives_no_text(data, models, name):
    recipe = Recipe(name, phrases=(Phrase("metformin"), Phrase("thank you")))
    assert texts(Recognizer(models(name), recipe, "en").transcribe(data / "noise")) == ["", "", ""]


@pytest.mark.slow
def test_a_child_whom_the_detector_barely_hears_is_transcribed(data, whisper):
    clips = [data / "speechocean" / "audio" / f"0140400{number}.opus" for number in (81, 88, 89)]
    assert all(texts(whisper().transcribe(clips)))


@pytest.mark.slow
def test_a_given_language_keeps_parakeet_to_its_script(data, models):
    utterances = read_manifest(data / "speechocean" / "tune.jsonl")[:1]
    detected, told = (Recognizer(models(DEFAULT_MODEL), Recipe(DEFAULT_MODEL), code) for code in (None, "en"))
    assert not detected.transcribe(utterances)[0].text.isascii()
    assert told.transcribe(utterances)[0].text.isascii() and told.transcribe(utterances)[0].words
    with pytest.raises(InputError, match="has no language 'ja', which the utterance"):
        detected.transcribe([replace(utterances[0], language="ja")])


@pytest.mark.slow
def test_whisper_detects_each_recording_s_language(data, models):
    utterances = [u for u in read_manifest(data / "languages" / "clips.jsonl") if u.language in ("de", "en")]
    recognizer = Recognizer(models(WHISPER), Recipe(WHISPER))
    chunks = recognizer.listen([replace(u, language=None) for u in utterances], "", None)
    assert sum(chunk.language == u.language for chunk, u in zip(chunks, utterances, strict=True)) >= 11


def test_whisper_follows_a_recording_into_another_language(data, models, clips, tmp_path):
    german = next(u for u in read_manifest(data / "languages" / "clips.jsonl") if u.language == "de")
    parts = [samples_of(german.audio), np.zeros(16000 * 30), *(samples_of(clip.audio) for clip in clips[:4])]
    audio = Utterance("both", write_audio(tmp_path / "both.wav", np.concatenate(parts)))
    chunks = Recognizer(models(WHISPER), Recipe(WHISPER)).listen([audio], "", None)
    assert [chunk.language for chunk in chunks if chunk.seconds] == ["de", "en"]


@pytest.mark.parametrize("level", [0, 1e-3, 0.1])
def test_silence_and_hiss_give_no_text(whisper, tmp_path, level):
    audio = write_audio(tmp_path / "a.wav", level * np.random.default_rng(0).normal(size=16000 * 35))
    (found,) = whisper(phrases=(Phrase("thank you"),)).transcribe(audio, nbest=3)
    assert (found.text, found.words, len(found.nbest)) == ("", (), 1)


@pytest.mark.slow
def test_a_long_recording_equals_its_clips(whisper, clips, tmp_path):
    apart, parts, starts = whisper().transcribe(clips), [], []
    for i, clip in enumerate(clips):
        parts += [np.zeros(16000 * (40 if i == 5 else 2), np.float32)]
        starts += [sum(map(len, parts)) / 16000]
        parts += [samples_of(clip.audio)]
    (whole,) = whisper().transcribe(write_audio(tmp_path / "long.wav", np.concatenate(parts)), nbest=5)
    assert score(" ".join(texts(apart)), whole.text, unit="char").wer < 0.12
    assert len(set(texts(whole.nbest))) == 5 and is_ordered(whole.words, sum(map(len, parts)) / 16000)
    spans = [
        (start - 0.4, start + len(part) / 16000 + 0.4)
        for start, part in zip(starts, parts[1::2], strict=True)
    ]
    inside = [any(a <= word.start and word.end <= b for a, b in spans) for word in whole.words]
    assert np.mean(inside) > 0.97


def test_nbest_holds_different_texts_whose_parts_add_up(whisper, clips, clinic):
    lm = NgramModel.train_files([clinic / "notes.txt"])
    weights = Weights(0.2, 0.5, 0.3, -1, -0.1, ilm=0.1, shortfall=1)
    for found in whisper(lm=lm, weights=weights).transcribe(clips[:3], nbest=10):
        assert len(set(texts(found.nbest))) == len(found.nbest) > 4
        for each in found.nbest:
            parts = each.scores
            assert parts.total == pytest.approx(
                np.dot(parts[1:], [1, 0.2, 0.5, 0.3, -1, -0.1, -0.1, 0, 0, -1, 0, 0])
            )
            assert parts.ilm < 0


@pytest.mark.slow
def test_a_prompt_and_a_neural_lm_reach_the_search(whisper, clips):
    plain = whisper().transcribe(clips[:2])
    prompted = whisper(prompt="NOTES ARE TYPED IN CAPITALS. <|de|>").transcribe(clips[:2])
    assert [each.hypothesis.scores.acoustic for each in prompted] != [
        each.hypothesis.scores.acoustic for each in plain
    ]
    assert score(texts(plain), texts(prompted), unit="char").wer < 0.2
    fused = whisper(neural_lm="distilbert/distilgpt2").transcribe(clips[:2])
    assert all(-12 < each.hypothesis.scores.neural_lm / len(each.words) < -2 for each in fused)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", WHISPER, "--language", "klingon"], "has no language 'klingon'"),
        (["--model", WHISPER, "--prompt", "word " * 300], "Whisper takes 223"),
        (["--model", WHISPER, "--patience", "0"], "patience must be over 0"),
        (["--model", "facebook/wav2vec2-base-960h", "--language", "German"], "Use one of the codes en"),
        (["--model", "facebook/wav2vec2-base-960h", "--prompt", "Hello"], "takes no prompt"),
    ],
)
def test_options_that_cannot_hold_are_explained(run, clips, options, message):
    outcome = run("transcribe", clips[0].audio, *options)
    assert (outcome.status, outcome.out) == (2, "") and message in outcome.err


@pytest.mark.slow
def test_threads_and_processes_share_a_recognizer(whisper, clips):
    recognizer = whisper(phrases=(Phrase("metformin"),), prompt="A visit.")
    expected = [texts(recognizer.transcribe(clip)) for clip in clips[:2]]
    with ThreadPoolExecutor(4) as pool:
        assert list(map(texts, pool.map(recognizer.transcribe, clips[:2] * 2))) == expected * 2
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert texts(pool.submit(recognizer.transcribe, clips[0]).result()) == expected[0]


@pytest.mark.slow
def test_adapt_encodes_once_decodes_a_few_times_and_its_recipe_repeats_it(
    run, clinic, tmp_path, monkeypatch, write, part_of
):
    dev, test = part_of("dev.jsonl", slice(10)), part_of("test.jsonl", slice(8))
    monkeypatch.setattr("afterword.adapt.spool.MEMORY_BYTES", 1 << 20)
    calls, transcripts = [], LabelDecoder.transcripts
    monkeypatch.setattr(LabelDecoder, "transcripts", lambda *a: calls.append(1) or transcripts(*a))
    result = run(
        *("adapt", "--model", WHISPER, "--text", clinic / "notes.txt", "--phrases", clinic / "drugs.txt"),
        *("--source-text", write("general.txt", "We met on the way to the station."), "--language", "en"),
        *("--dev", dev, "--test", test, "-o", tmp_path / "r", "--json"),
    ).json
    (before, after), (beam, _) = result["systems"], result["over_beam"]["systems"]
    assert result["adapted"] and after["errors"] < 0.8 * min(before["errors"], beam["errors"])
    assert len(calls) <= 10
    found = Recognizer.load(tmp_path / "r").transcribe(test)
    assert (
        score([each.utterance.text for each in found], texts(found), language="en").errors == after["errors"]
    )
    assert json.loads((tmp_path / "r" / "recipe.json").read_text())["language"] == "en"


def test_an_unreadable_file_costs_only_itself(whisper, clips, write):
    with pytest.warns(AfterwordWarning, match="bad.wav"):
        found = whisper().transcribe([clips[0], write("bad.wav", b"oops"), clips[1]])
    assert [(bool(each.text), bool(each.error)) for each in found] == [
        (True, False),
        (False, True),
        (True, False),
    ]


def test_format_version_2_still_opens():
    recipe = Recipe.load(Path(__file__).parent / "stored" / "recipe-v2")
    assert (recipe.model, recipe.neural_lm, recipe.language, recipe.prompt) == (
        WHISPER,
        "distilbert/distilgpt2",
        "en",
        "A visit.",
    )
    assert recipe.weights == Weights(0.25, 1, 0.5, -2, -0.25, 0.125, 0.0625, 0.1, 2)
    assert (recipe.pruning.patience, recipe.lm.order, recipe.source_lm.order) == (2, 3, 2)
    assert recipe.phrases == (Phrase("metformin", 2),)
