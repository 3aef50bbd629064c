"""The main job. Its logic is tested on a model whose output the tests script, then once on a real one."""

import json
import shutil
import stat
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import write_audio
from scripted_ctc import ENDINGS

from afterword import AfterwordWarning, InputError, NgramModel, Phrase, Recognizer, Weights, score
from afterword.audio.reading import read_blocks
from afterword.lm.corpus import as_document, tokenize
from afterword.lm.leaks import found_in
from afterword.recipe import Recipe

WAV2VEC2 = "facebook/wav2vec2-base-960h"
NOTES = "Start metformin today. Increase metformin soon. He stopped metformin."


@pytest.fixture
def adapt(run, write, tmp_path, model):
    def adapt(*options, text=NOTES):
        notes = write("notes.txt", text)
        return run(
            "adapt", "--model", "scripted", "--text", notes, "-o", tmp_path / "recipe", *options, "--json"
        )

    return adapt


def test_a_private_movable_recipe_and_a_verdict(adapt, manifest, model, tmp_path, run):
    test = manifest("test", range(8, 16))
    outcome = adapt("--dev", manifest("dev", range(8)), "--test", test)
    result = outcome.json
    assert (outcome.status, result["pairs"][0]["verdict"], result["warnings"]) == (0, "better", [])
    assert [(system["name"], system["errors"]) for system in result["systems"]] == [
        ("unadapted", 8),
        ("adapted", 0),
    ]
    assert (result["fixed"], result["broken"]) == (
        [{"word": "metformin", "wrong": "metformen", "times": 8}],
        [],
    )
    assert sorted(model.heard) == list(range(1600, 1616))  # each utterance once
    assert "as confidential as" in outcome.err

    moved = (tmp_path / "recipe").rename(tmp_path / "elsewhere")
    (tmp_path / "notes.txt").unlink()
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in (moved, *moved.iterdir()))
    stored = b"".join(path.read_bytes() for path in moved.iterdir())
    assert not any(word.encode() in stored for word in [*ENDINGS, str(tmp_path)])
    assert run("transcribe", test, "--model", moved, "-o", tmp_path / "out.jsonl").status == 0
    assert run("score", test, tmp_path / "out.jsonl", "--json").json["errors"] == 0


@pytest.mark.parametrize(
    ("speakers", "kind", "tested"), [(16, "speakers", 8), (6, "speakers", None), (2, "recordings", 8)]
)
def test_without_a_test_set_part_of_dev_is_held_out(adapt, manifest, speakers, kind, tested):
    result = adapt("--dev", manifest("dev", range(16), lambda i: f"s{i % speakers}")).json
    assert result["tuning"]["utterances"] + result["systems"][0]["utterances"] == 16
    assert tested in (None, result["systems"][0]["utterances"])
    assert f"{kind} were held out" in result["notes"][0]
    assert ("covers these speakers only" in result["notes"][0]) == (kind == "recordings")


def test_it_never_reports_on_what_it_tuned_on(adapt, manifest):
    result = adapt("--dev", manifest("dev", range(10)), "--test", manifest("copies", range(6, 14))).json
    assert result["tuning"]["utterances"] == 6
    assert (
        "speakers 's6', 's7', 's8', 's9'" in result["warnings"][0]
        and "4 dev utterances" in result["warnings"][1]
    )
    same = adapt("--dev", manifest("dev", range(8)), "--test", manifest("copies", range(8)))
    assert same.status == 2 and "also in the test set" in same.err


def test_test_sentences_in_the_text_are_reported(adapt, manifest):
    sets = "--dev", manifest("dev", range(8)), "--test", manifest("test", range(8, 16))
    assert (
        "test sentences, in 1 of 8 utterances ('test10')"
        in adapt(*sets, text=NOTES + " TAKE METFORMIN, KILO!").err
    )


def test_finding_leaks():
    long, dose = " ".join(ENDINGS), "Give him 500 mg of it every other day."
    corpus = tokenize(
        [
            as_document(
                f"Thank you. She has no fever. So he said that the pain is much worse now. {long} {dose}"
            )
        ]
    )
    texts = {
        "thank you": False,
        "she has no fever": True,
        "the pain is": False,
        "That the pain is much worse.": True,
        "that the pain is much better": False,
        "Hello there. He said that the pain is much worse.": True,
        f"{long} and then more": True,
        "Give him five hundred milligrams of it every other day": True,
        "": False,
    }
    assert found_in(corpus, list(texts)) == list(texts.values())


@pytest.mark.parametrize(
    ("dev_drug", "verdict", "note"),
    [("metformen", "undecided", "Nothing helped"), ("metformin", "worse", "worse")],
)
def test_if_nothing_helps_the_recipe_is_the_unadapted_model(
    adapt, manifest, tmp_path, dev_drug, verdict, note
):
    test = manifest("test", range(8, 16), drug="metformen")
    result = adapt("--dev", manifest("dev", range(8), drug=dev_drug), "--test", test).json
    assert (result["adapted"], result["pairs"][0]["verdict"]) == (False, verdict)
    assert note in result["notes"][-1] and "unadapted model" in result["notes"][-1]
    assert [path.name for path in (tmp_path / "recipe").iterdir()] == ["recipe.json"]
    assert Recognizer.load(tmp_path / "recipe").transcribe(test)[0].text == "take metformen india"


def test_unreadable_audio_is_left_out_and_reported(adapt, manifest, tmp_path):
    sets = "--dev", manifest("dev", range(8)), "--test", manifest("test", range(8, 16))
    (tmp_path / "test9.wav").write_bytes(b"oops")
    outcome = adapt(*sets)
    assert (outcome.status, outcome.json["systems"][0]["utterances"]) == (1, 7) and "test9.wav" in outcome.err


def test_only_a_recipe_is_ever_replaced(adapt, manifest, write, model, tmp_path):
    dev = manifest("dev", range(16))
    assert adapt("--dev", dev).status == adapt("--dev", dev).status == 0
    assert not list(tmp_path.glob(".*"))
    model.heard.clear()
    precious = write("recipe/thesis.txt", "mine")
    outcome = adapt("--dev", dev)
    assert (outcome.status, precious.read_text(), model.heard) == (2, "mine", [])


def test_text_takes_several_files(run, manifest, write, model, tmp_path):
    files = write("a.txt", "Start today."), write("b.txt", NOTES), write("c.txt", "Zulu.")
    outcome = run(
        "adapt", "--text", *files, "--model", "m", "--dev", manifest("d", range(16)), "-o", tmp_path / "r"
    )
    assert "metformen -> metformin (x8)" in outcome.out and "zulu" in Recipe.load(tmp_path / "r").lm.words


def test_format_version_1_still_opens(tmp_path):
    stored = Path(__file__).parent / "stored" / "recipe-v1"
    recipe = Recipe.load(stored)
    assert (recipe.model, recipe.weights, recipe.pruning.beam) == (
        WAV2VEC2,
        Weights(0.5, 1, 0.75, -2, -0.25),
        64,
    )
    assert recipe.phrases == (Phrase("metformin", 2), Phrase("Eliquis")) and recipe.lm.order == 4
    settings = shutil.copytree(stored, tmp_path / "copy") / "recipe.json"
    for text, message in [('{"format_version": 99}', "later Afterword"), ("{", "damaged"), ("[]", "damaged")]:
        settings.write_text(text)
        with pytest.raises(InputError, match=message):
            Recipe.load(settings.parent)


def test_transcribe_keeps_the_rest_when_a_file_is_unreadable(run, manifest, write, model, tmp_path):
    sources = write("bad.wav", b"oops"), manifest("m", range(3)), tmp_path / "gone.wav"
    outcome = run("transcribe", *sources, "--nbest", 2)
    rows = [json.loads(line) for line in outcome.out.splitlines()]
    assert (outcome.status, [row["id"] for row in rows]) == (1, ["m0", "m1", "m2"])
    assert "bad.wav: cannot be read" in outcome.err and "gone.wav: does not exist" in outcome.err
    assert rows[0]["speaker"] == "s0" and [each["text"][5:14] for each in rows[0]["nbest"]] == [
        "metformen",
        "metformin",
    ]
    with pytest.warns(AfterwordWarning, match="bad.wav"):
        assert [bool(each.error) for each in Recognizer.load().transcribe(sources[:2])] == [
            True,
            False,
            False,
            False,
        ]
    earlier = write("out.txt", "earlier")
    assert run("transcribe", sources[0], "-o", earlier).status == 1 and earlier.read_text() == "earlier"
    assert "never overwritten" in run("transcribe", sources[1], "-o", sources[1]).err


def test_a_missing_extra_gives_the_install_command(run, write, monkeypatch):
    monkeypatch.delitem(sys.modules, "afterword.models.families", raising=False)
    monkeypatch.delattr("afterword.models.families", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    outcome = run("transcribe", write("a.wav", b""))
    assert outcome.status == 2 and "pip install '.[models]'" in outcome.err


@pytest.fixture(scope="module")
def wav2vec2():
    return Recognizer.load(WAV2VEC2)


def test_the_clinic_example(run, clinic, tmp_path, heard_once, part_of):
    test = part_of("test.jsonl", slice(12))
    result = run(
        *(
            "adapt",
            "--model",
            WAV2VEC2,
            "--text",
            clinic / "notes.txt",
            "--phrases",
            clinic / "drugs.txt",
            "--json",
        ),
        *("--dev", clinic / "dev.jsonl", "--test", test, "-o", tmp_path / "clinic"),
    ).json
    before, after = result["systems"]
    assert (result["pairs"][0]["verdict"], result["warnings"]) == ("better", [])
    assert after["keywords"]["b_wer"] < before["keywords"]["b_wer"] / 2
    transcripts = Recognizer.load(tmp_path / "clinic").transcribe(test)
    assert (
        score([t.utterance.text for t in transcripts], [t.text for t in transcripts]).errors
        == after["errors"]
    )


def test_default_weights_help_with_no_labelled_audio(run, clinic, tmp_path, heard_once):
    run("lm", "train", clinic / "notes.txt", "-o", tmp_path / "lm")
    for name, options in [("a", ()), ("b", ("--lm", tmp_path / "lm", "--phrases", clinic / "drugs.txt"))]:
        run(
            "transcribe",
            clinic / "dev.jsonl",
            "--model",
            WAV2VEC2,
            *options,
            "-o",
            tmp_path / f"{name}.jsonl",
        )
    result = run("compare", clinic / "dev.jsonl", tmp_path / "a.jsonl", tmp_path / "b.jsonl", "--json").json
    assert result["systems"][1]["errors"] < 0.9 * result["systems"][0]["errors"]


@pytest.mark.slow
def test_a_long_recording_and_its_segments(wav2vec2, clinic, tmp_path, write, heard_once):
    clips = wav2vec2.transcribe(clinic / "dev.jsonl")
    samples = [np.concatenate(list(read_blocks(clip.utterance.audio, 16000))) for clip in clips]
    audio = write_audio(tmp_path / "long.flac", np.concatenate(samples), codec="flac")
    (whole,) = wav2vec2.transcribe(audio)
    assert score(" ".join(clip.text for clip in clips), whole.text, unit="char").wer < 0.05
    assert (np.diff([time for word in whole.words for time in word[1:3]]) >= 0).all()
    start = sum(map(len, samples[:-1])) / 16000
    (last,) = wav2vec2.transcribe(write("m.jsonl", [{"audio": audio, "start": start}]))
    assert last.text == clips[-1].text
    for found in (whole, last):
        assert found.words[-1].start == pytest.approx(start + clips[-1].words[-1].start, abs=0.05)


@pytest.mark.parametrize("level", [0, 1e-3, 0.1])
def test_silence_and_noise_give_no_text(wav2vec2, clinic, tmp_path, level):
    audio = write_audio(tmp_path / "a.wav", level * np.random.default_rng(0).normal(size=80_000))
    recipe = Recipe(WAV2VEC2, phrases=tuple(map(Phrase, (clinic / "drugs.txt").read_text().splitlines())))
    assert Recognizer(wav2vec2.model, recipe).transcribe(audio)[0].text == ""


def test_text_and_a_general_lm_are_mixed(adapt, manifest, tmp_path):
    NgramModel.train([f"TAKE IT {ending.upper()}" for ending in ENDINGS], fold=False).save(
        tmp_path / "general.arpa"
    )
    result = adapt("--dev", manifest("dev", range(16)), "--lm", tmp_path / "general.arpa").json
    assert 0.1 < result["text_share"] < 0.9 and result["systems"][1]["errors"] == 0
    assert {"metformin", "take", "quebec"} <= set(Recipe.load(tmp_path / "recipe").lm.words)


def test_a_probing_binary_cannot_be_mixed_and_the_model_never_listens(adapt, manifest, model):
    outcome = adapt(
        "--dev", manifest("dev", range(16)), "--lm", Path(__file__).parent / "kenlm" / "probing.bin"
    )
    assert outcome.status == 2 and "only hashes" in outcome.err and not model.heard


def test_false_alarms_are_reported(run, model, manifest, write, tmp_path):
    rows = [
        json.loads(line)
        for name, clips, drug in (("said", range(8, 14), "metformin"), ("unsaid", range(14, 16), "metformen"))
        for line in manifest(name, clips, drug=drug).read_text().splitlines()
    ]
    arguments = [
        "adapt",
        "--model",
        "scripted",
        "--phrases",
        write("drugs.txt", "metformin\n"),
        "-o",
        tmp_path / "r",
    ]
    arguments += ["--dev", manifest("dev", range(8)), "--test", write("test.jsonl", rows)]
    assert run(*arguments, "--json").json["false_alarms"] == {
        "utterances": 2,
        "unadapted": 0,
        "adapted": 2,
        "phrases": [{"phrase": "metformin", "times": 2, "ids": ["unsaid14", "unsaid15"]}],
    }
    assert "metformin (x2) in 'unsaid14', 'unsaid15'" in run(*arguments).out


def test_a_recipe_keeps_spellings_carriers_and_the_vocabulary(run, model, manifest, write, tmp_path):
    phrases = write("drugs.csv", "phrase,sounds_like\nGlucophage,metformin\n")
    words, dev = (
        write("words.txt", "\n".join(["take", *ENDINGS])),
        manifest("dev", range(16), drug="Glucophage"),
    )
    options = ["--phrases", phrases, "--carrier", "take, give", "--vocabulary", words]
    assert run("adapt", "--model", "scripted", *options, "--dev", dev, "-o", tmp_path / "r").status == 0
    recipe = Recipe.load(tmp_path / "r")
    assert recipe.phrases == (Phrase("Glucophage", 1, ("metformin",), ("take", "give")),)
    assert len(recipe.vocabulary) == 17
    for chosen in (["--model", tmp_path / "r"], ["--model", "scripted", *options]):
        assert (
            json.loads(run("transcribe", tmp_path / "dev1.wav", *chosen).out)["text"]
            == "take Glucophage bravo"
        )


def test_format_version_3_still_opens():
    recipe = Recipe.load(Path(__file__).parent / "stored" / "recipe-v3")
    assert recipe.phrases == (Phrase("Siobhan", 2, ("Shivon", "shiv on"), ("call",)), Phrase("metformin"))
    assert recipe.vocabulary == ("call", "a", "b") and recipe.lm.automaton.kenlm.probing
    assert (recipe.lm.score("a b"), recipe.source_lm.score("Take aspirin.")) == pytest.approx(
        (-5.59234, -2.57543), abs=1e-4
    )


def test_a_recipe_holds_a_tuned_second_pass(run, manifest, model, tmp_path):
    NgramModel.train(NOTES).save(tmp_path / "lm")
    test = manifest("test", range(8, 16))
    sets = "--dev", manifest("dev", range(8)), "--test", test, "-o", tmp_path / "recipe"
    result = run("adapt", "--model", "scripted", "--rescore-lm", tmp_path / "lm", *sets, "--json").json
    assert [system["errors"] for system in result["systems"]] == [8, 0] and result["rescoring_weights"][
        "lm"
    ] > 0
    (tmp_path / "lm").unlink()
    first = json.loads(
        run("transcribe", test, "--model", tmp_path / "recipe", "--nbest", 2).out.splitlines()[0]
    )
    assert [each["text"] for each in first["nbest"]] == ["take metformin india", "take metformen india"]
    assert first["words"][1]["start"] > 0 and first["words"][1]["rescored"] > 0.5


def test_a_second_pass_that_adds_nothing_is_left_out(adapt, manifest, tmp_path):
    NgramModel.train(NOTES).save(tmp_path / "lm")
    result = adapt("--rescore-lm", tmp_path / "lm", "--dev", manifest("dev", range(16))).json
    assert result["adapted"] and Recipe.load(tmp_path / "recipe").rescoring is None


@pytest.mark.parametrize("drug", ["metformin", "warfarin"])
def test_confidences_are_calibrated_on_dev_even_if_nothing_helps(adapt, manifest, run, write, tmp_path, drug):
    def mislabelled(path):
        return write(path.name, path.read_text().replace("Take ", "Make "))

    dev, test = (
        mislabelled(manifest(*each, drug=drug)) for each in (("dev", range(16)), ("test", range(16, 24)))
    )
    result = adapt("--dev", dev, "--test", test).json
    confidence = result["systems"][1]["confidence"]
    assert result["adapted"] == (drug == "metformin") and confidence["calibrated"] and confidence["nce"] > 0.2
    assert run("transcribe", test, "--model", tmp_path / "recipe", "-o", tmp_path / "out.jsonl").status == 0
    assert run("score", test, tmp_path / "out.jsonl", "--json").json["confidence"] == confidence
    changed = run("transcribe", tmp_path / "dev0.wav", "--model", tmp_path / "recipe", "--beam", 3)
    assert not json.loads(changed.out)["calibrated"] and "raw" in changed.err


def test_transcribe_takes_the_columns_that_its_error_asks_for(run, manifest, write, model):
    manifest("clip", range(2))
    table = write("m.tsv", "clip0.wav\tward 1\tAnn\nclip1.wav\tward 2\tBo\n")
    assert "--columns" in run("transcribe", table, "--model", "m").err
    outcome = run("transcribe", table, "--model", "m", "--columns", "audio,ward,speaker")
    assert outcome.status == 0 and "ward 2" in outcome.out
