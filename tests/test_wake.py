"""Wake words: the search against brute force, windows and streams, measures, and the classifier."""

import itertools
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import LETTERS, random_emissions, speak, write_audio
from scripted_ctc import ScriptedModel

import afterword as aw
from afterword.audio.reading import read_blocks
from afterword.search.spotting import PhraseSearch
from afterword.stats.counts import count_interval, share_interval
from afterword.voice.wake.spotting import times_said

STORED = Path(__file__).parent / "stored"
QUIET = {"<pad>": 1}


def scores(phrase, *frames, labels=LETTERS):
    return [
        round(each.score, 2)
        for each in PhraseSearch(labels, 0, 0.02, [phrase]).spots(speak(labels, *frames), 0.3)
    ]


@pytest.mark.parametrize("seed", range(12))
def test_the_best_spot_is_that_of_all_paths(seed):
    labels, frames = ["<pad>", "▁", "a", "b", "▁a", "ab"], random_emissions(seed, 6, 6)
    relative, best = frames - frames.max(1, keepdims=True), -np.inf
    # Pauses are too long to fit, so only the edges of the audio and spaces part words.
    search = PhraseSearch(labels, 0, 1e-3, ["aab"])
    silent = np.append(0, np.cumsum(frames.argmax(1) != 0)) == 0
    for first, last in itertools.combinations(range(7), 2):
        closing = 0 if last == 6 or silent[last] else relative[last, [1, 4]].max()
        for path in itertools.product(range(6), repeat=last - first):
            text = "".join(labels[token] for token, _ in itertools.groupby(path) if token)
            if re.fullmatch(("▁*" if silent[first] else "▁+") + "a▁*a▁*b", text):
                best = max(best, relative[range(first, last), path].sum() + closing)
    assert max(each.score for each in search.spots(frames, 0)) == pytest.approx(np.exp(best / 3), rel=1e-4)


def test_a_phrase_is_found_as_whole_words_however_it_is_spaced():
    assert scores("Smart-Mirror!", "a smart mirror and smartmirror") == [1, 1]
    assert scores("art", "start artist") == []
    assert scores("art", "st", *[QUIET] * 9, "art", *[QUIET] * 9, "is") == [1]
    assert scores("room 12", "in room twelve") == [1]
    assert scores("café", "cafe") == [1]
    assert scores("ab", "a", {"b": 0.2, "c": 0.8}) == [0.5]
    assert scores("小爱", "你小爱好", labels=["<pad>", *"你好小爱"]) == [1]
    with pytest.raises(aw.InputError, match="cannot write"):
        scores("привет", "a")


class Spelled(ScriptedModel):
    """Each 20 ms of audio is a tone whose height is a label, so any window reads as it should."""

    def log_probs(self, clips):
        self.heard += map(len, clips)
        found = [
            (abs(clip[: len(clip) // 320 * 320]).reshape(-1, 320).max(1) * 40).round().astype(int)
            for clip in clips
        ]
        return [np.where(np.eye(len(LETTERS))[tokens], 0, -20).astype(np.float32) for tokens in found]


def spelled(text):
    """A character takes 80 ms, and a full stop is silence."""
    tokens = [
        token for c in text for token in [0 if c == "." else LETTERS.index(c.replace(" ", "|"))] * 3 + [0]
    ]
    return (np.repeat(tokens, 320) * np.resize([1, -1], 320 * len(tokens)) / 40).astype(np.float32)


@pytest.fixture
def speller(monkeypatch, all_is_speech):
    model = Spelled()
    monkeypatch.setattr("afterword.voice.wake.typed.load_model", lambda *_: model)
    return model


@pytest.mark.parametrize("shift", [0, 3, 7, 12])
def test_files_and_streams_find_each_saying_once(speller, tmp_path, shift):
    text = "." * shift + "jarvis jarvis and jarvisian or ajarvis " * 16 + "." * 40 + "jarvis"
    expected = [0.08 * match.start() for match in re.finditer(r"\bjarvis\b", text)]
    word, samples = aw.WakeWord("jarvis"), spelled(text)
    found = word.find(write_audio(tmp_path / "a.wav", samples))
    assert [each.start for each in found] == pytest.approx(expected, abs=0.03)
    results = []
    for size in (1001, 100_000):
        stream = word.stream()
        results.append(
            [d for i in range(0, len(samples), size) for d in stream.feed(samples[i : i + size])]
            + stream.finish()
        )
    assert results[0] == results[1]
    assert [each.start for each in results[0]] == pytest.approx(expected, abs=0.09)


def test_the_model_rests_in_silence(speller):
    stream = aw.WakeWord("jarvis").stream()
    assert stream.feed(np.zeros(160_000, np.int16)) + stream.finish() == speller.heard == []


def test_raw_audio_on_standard_input(run, speller, monkeypatch, write):
    with write("raw", (spelled("..oh jarvis..") * 32767).astype("<i2").tobytes()).open("rb") as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert run("wake", "jarvis", "-").json == {"id": "stream", "start": 0.4, "end": 0.86, "score": 1}


def test_misses_and_false_alarms(run, speller, tmp_path, write):
    def row(name, heard, text):
        return {"audio": write_audio(tmp_path / f"{name}.wav", spelled(heard)).name, "text": text}

    listed = [
        row("a", "jarvis", "Jarvis!"),
        row("b", "travis", "jarvis"),
        row("c", "jarvis".ljust(45, "."), "service"),
    ]
    found = run("wake", "jarvis", write("m.jsonl", listed), "--measure", "--json").json
    assert (found["sayings"], found["missed"], found["false_alarms"]) == (2, 0.5, 1)
    assert found["false_alarms_per_hour"] == pytest.approx(1000)
    shown = run(
        "wake", "jarvis", tmp_path / "a.wav", "--negatives", tmp_path / "b.wav", tmp_path / "gone.wav"
    )
    assert shown.status == 1 and "Missed: 0 of 1" in shown.out and "False alarms: 0" in shown.out
    assert "phrase comes first" in run("wake", tmp_path / "a.wav", tmp_path / "b.wav").err


def test_counting_sayings():
    assert times_said(["room 12"], "Room twelve, room 12; room 120 or bedroom 12") == 2
    assert times_said(["what's up", "sup"], "WhatsUp, sup") == 2


def test_exact_intervals():
    assert share_interval(0, 60) == pytest.approx((0, 0.0596), abs=1e-4)
    assert share_interval(5, 20) == pytest.approx((0.0866, 0.4910), abs=1e-4)
    assert count_interval(3, 2) == pytest.approx((0.619 / 2, 8.767 / 2), abs=1e-3)


def test_a_stored_classifier_hears_its_phrase_in_files_and_streams(clinic):
    word, clip = aw.WakeWord(STORED / "symptoms-v1.wake"), clinic / "audio" / "test-04.opus"
    (found,) = word.find([clip, clinic / "audio" / "test-01.opus"])
    samples, stream = np.concatenate(list(read_blocks(clip, 16000))), word.stream()
    assert found.id == "test-04" and found.end == pytest.approx(len(samples) / 16000 - 0.3, abs=0.4)
    (live,) = [each for block in np.array_split(samples, 37) for each in stream.feed(block)] + stream.finish()
    assert live.end == pytest.approx(found.end, abs=0.3)


def test_the_classifier_rests_in_steady_sound(monkeypatch):
    word, heard = aw.WakeWord(STORED / "symptoms-v1.wake"), []
    features = word.detector.features
    monkeypatch.setattr(
        word.detector, "features", lambda samples: heard.append(len(samples)) or features(samples)
    )
    assert word.stream().feed(np.random.default_rng(0).normal(size=320_000) / 100) == []
    assert heard == [15_360]


@pytest.mark.slow
def test_training_from_recorded_examples(run, clinic, tmp_path, monkeypatch, all_is_speech):
    monkeypatch.setattr("afterword.voice.wake.fitting.SCENES", 20)
    monkeypatch.setattr("afterword.voice.wake.fitting.STEPS", 50)
    time, negatives = np.arange(8000) / 16000, [clinic / "audio" / f"dev-0{i}.opus" for i in (1, 2, 3)]
    (tmp_path / "in").mkdir()
    for i in range(6):
        write_audio(
            tmp_path / "in" / f"{i}.wav",
            np.pad(np.sin(2 * np.pi * (500 + 20 * i + 900 * time) * time) / 3, 4000),
        )
    held = (tmp_path / "in" / "3.wav").rename(tmp_path / "held.wav")
    command = (
        "wake-train",
        "whistle",
        "--examples",
        tmp_path / "in",
        "--negatives",
        *negatives,
        "-o",
        tmp_path / "w.wake",
    )
    assert "Give at least 5" in run(*command).err
    monkeypatch.setattr("afterword.voice.wake.training.FEWEST_NEGATIVE_MINUTES", 0)
    assert run(*command).status == 0
    found = run(
        "wake", tmp_path / "w.wake", held, "--negatives", clinic / "audio" / "test-01.opus", "--json"
    ).json
    assert (found["misses"], found["false_alarms"]) == (0, 0)
    stored = json.loads((tmp_path / "w.wake").read_text())
    (tmp_path / "w.wake").write_text(json.dumps(stored | {"weights": {}}))
    assert "damaged" in run("wake", os.fspath(tmp_path / "w.wake"), held).err


def test_other_words_never_hold_the_phrase():
    from afterword.voice.wake.examples import _other_texts

    texts = _other_texts(["hey doctor"], np.random.default_rng(0))
    assert not any(times_said(["hey doctor"], text) or "doctors" in text for text in texts)
    assert any(text.startswith("hey ") for text in texts) and any(text.endswith(" doctor") for text in texts)
