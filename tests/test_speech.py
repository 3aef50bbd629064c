"""Synthesis, listening tests and language detection."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import write_audio

import afterword as aw
from afterword.audio.reading import read_blocks
from afterword.text.english.aloud import read_aloud

STORED = Path(__file__).parent / "stored"


def samples(path, rate=16000):
    return np.concatenate(list(read_blocks(Path(path), rate)))


def rows_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Take 1500 mg at 9am.", "Take one thousand five hundred milligrams at nine A-M."),
        ("In 1984, 1,984 came.", "In nineteen eighty four, one thousand nine hundred eighty four came."),
        ("Dr. Lee paid $1,250.50!", "Doctor Lee paid one thousand two hundred fifty dollars fifty cents!"),
        ("5, 10, 15 mg. 2 a day", "five, ten, fifteen milligrams. two a day"),
        ("Tell us (in the US): press # or *.", "Tell us (in the US): press # or *."),
        ("Take .5-.75 mg", "Take zero point five to zero point seven five milligrams"),
        ("20/5 mg or 20-5 mg", "twenty slash five milligrams or twenty dash five milligrams"),
        ("20,5 mg, 100 20 mg", "twenty comma five milligrams, one hundred, twenty milligrams"),
        ("10 mg/5 mL", "ten milligrams per five milliliters"),
        ("50 000 IU, 1:1000", "fifty thousand international units, one to one thousand"),
        ("Safe? No. 5 died in 1500.", "Safe? No. five died in fifteen hundred."),
        ("On 5 May we march 2.5x as far", "On may fifth we march 2.5x as far"),
        ("Do not take\n\n- Aspirin", "Do not take. Aspirin"),
        ("O- at -5°C", "O negative at minus five degrees celsius"),
        ("BP 120/80 on Jan. 5?", "BP one hundred twenty over eighty on january fifth?"),
        ("SEND IT TO US", "send it to us"),
        ("Her résumé isn't here", "Her résumé isn't here"),
    ],
)
def test_reading_aloud(written, spoken):
    assert read_aloud(written) == spoken


@pytest.mark.slow
def test_piper_is_understood(run, tmp_path):
    assert (
        run("speak", "We have 25 of them.", "-o", tmp_path / "a.opus", "--json").json["spoken"]
        == "We have twenty five of them."
    )
    (tmp_path / "m.jsonl").write_text(
        json.dumps({"audio": "a.opus", "text": "We have 25 of them.", "language": "en"})
    )
    assert (
        run("listen", "check", tmp_path / "m.jsonl", "--model", "openai/whisper-tiny", "--json").json[
            "errors"
        ]
        <= 1
    )


class Hum:
    """Stands in for a voice: a tenth of a second a character."""

    rate, language, files = 16000, "en", (Path(__file__),)

    def __init__(self, name, threads):
        self.name = name

    def say(self, text, speed):
        yield np.sin(np.arange(int(1600 * len(text) / speed), dtype=np.float32)) / 2


@pytest.fixture
def hum(monkeypatch, tmp_path):
    monkeypatch.setattr("afterword.models.piper.Voice", Hum)
    monkeypatch.chdir(tmp_path)


def test_a_corpus_has_every_voice_speed_and_noise(run, hum, write):
    source = write(
        "t.csv", "Text;Ward;audio\r\n" + "".join(f"Take {i} mg;007;old.wav\r\n;;\r\n" for i in range(4))
    )
    command = (
        "speak",
        "--from",
        source,
        "--voice",
        "a",
        "--voice",
        "b",
        "--speed",
        "0.5,2",
        "--noise",
        "white",
        "--snr",
        "0,20",
    )
    assert run(*command, "-o", "out", "--json").json["clips"] == 8
    rows = rows_of("out/manifest.jsonl")
    assert len({(row["speaker"], row["speed"], row["condition"]) for row in rows}) == 8
    for row in rows:
        heard = samples(Path("out", row["audio"]))
        assert row["duration"] == pytest.approx(0.4 + len(row["spoken"]) / 10 / row["speed"], abs=0.01)
        snr = 10 * np.log10(heard.var() / heard[:3000].var() - 1)
        assert snr == pytest.approx(float(row["condition"].split()[1]), abs=1.5)
        assert row["synthetic"] and row["Ward"] == "007" and row["text"].endswith(" mg")
    assert run(*command, "-o", "out", "--json").json["reused"] == len(list(Path("out/audio").iterdir())) == 8
    assert aw.speak_corpus(["a", "", "b", "c"], "turns", voices=["x", "y"], rotate=True).clips == 3


def test_speak_refuses_to_lose_or_guess(run, hum, write):
    own, text = write("data/manifest.jsonl", [{"audio": "a.wav", "text": "real"}]), write("t.txt", "hello")
    aw.speak_corpus(text, "made")
    for arguments, cause in [
        (["--from", text, "-o", "data"], "not made by speak"),
        (["--from", own, "-o", "data"], "also an input"),
        (["Other words", "-o", "made"], "this run lacks"),
        (["...", "-o", "a.wav"], "no words"),
        (["hi", "--speed", "9", "-o", "a.wav"], "from 0.5 to 2"),
        (["hi", "--noise", "white", "-o", "a.wav"], "name a folder"),
        (["hi", "-o", "a.m4a"], "no known format"),
        (["-o", "a.wav"], "either"),
    ]:
        outcome = run("speak", *arguments)
        assert outcome.status == 2 and cause in outcome.err
    assert rows_of(own)[0]["text"] == "real"


@pytest.fixture
def systems(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, level, rate in (("plain", 0.01, 8000), ("fancy", 0.9, 22050)):
        Path(name).mkdir()
        for i in range(3):
            write_audio(Path(name, f"line{i}.wav"), level * np.sin(np.arange(rate // 10)), rate)
    return "plain", "fancy"


def test_folders_from_speak_are_systems_and_raters_get_whole_items(hum):
    for voice in "abc":
        aw.speak_corpus(["one", "two", "six"], voice, voices=voice)
    made = aw.make_listening_test(list("abc"), "test", per_rater=4)
    assert (made.systems, made.trials, made.per_rater, made.raters_needed) == (("a", "b", "c"), 9, 6, 7)


def test_listen_make_prints_its_figures_as_json(run, systems):
    made = run("listen", "make", *systems, "-o", "test", "--json").json
    assert (made["systems"], made["trials"], made["key"]) == (list(systems), 6, "test.key.json")


def test_listen_check_has_the_gate_of_compare(run, model, manifest):
    first, second = manifest("a", range(8)), manifest("b", range(8))
    outcome = run(
        "listen", "check", first, second, "--model", "m", "--fail-if-worse", "--gain", "1%", "--json"
    )
    assert outcome.status == 0 and outcome.json["pairs"][0]["verdict"] == "undecided"


def test_a_test_is_blind(run, systems):
    assert run("listen", "make", *systems, "-o", "test", "--question", "</script><b>Clear?").status == 0
    files = [path for path in Path("test").rglob("*") if path.is_file()]
    assert len(files) == 7 and Path("test.key.json").is_file()
    assert not any(
        re.search(rb"plain|fancy|line\d|<b>Clear", path.read_bytes() + bytes(path)) for path in files
    )
    assert [samples(path, 48000).std() for path in Path("test/audio").iterdir()] == pytest.approx(
        [0.05] * 6, rel=0.05
    )
    assert "never replaced" in run("listen", "make", *systems, "-o", "test").err


@pytest.mark.parametrize("kind", ["mos", "ab"])
def test_a_rater_in_a_browser(browser, run, systems, kind):
    made = aw.make_listening_test(systems, "test", test=kind)
    clips, page, problems = json.loads(Path(made.key).read_text())["clips"], browser.new_page(), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.goto(Path(made.page).absolute().as_uri())
    page.click("#begin")
    for i in range(made.trials):
        fancy = clips[Path(page.locator("audio").first.get_attribute("src")).stem]["system"] == "fancy"
        page.click(f"#answers [value='{('25' if kind == 'mos' else 'ba')[fancy]}']")
        if i == 0:
            page.wait_for_timeout(1000)  # the browser commits its storage in the background
            page.reload()
            assert page.inner_text("#count") == f"2 of {made.trials}"
            page.locator("audio").first.evaluate("player => player.play()")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("ratings.csv")
    page.close()
    (pair,) = run("listen", "score", made.key, "ratings.csv", "ratings.csv", "--json").json["pairs"]
    assert (pair["b"], pair["for_b"], pair["for_a"], pair["verdict"]) == ("fancy", 3, 0, "undecided")
    assert not problems


def stored_ratings(write, raters, gain):
    """Each rater has a level of their own, and likes the second system more by `gain`."""
    clips = json.loads((STORED / "listening-v1.key.json").read_text())["clips"]
    lines = [
        f"r{rater};{name};{1 + rater % 3 + gain(rater) * (clip['system'] == 'new')}\n"
        for rater in range(raters)
        for name, clip in clips.items()
    ]
    return write("r.csv", "Results\nRater;Clip;Rating\n" + "".join(lines))


def test_opinions_are_paired_and_resampled_by_rater(run, write):
    key = STORED / "listening-v1.key.json"
    found = aw.score_listening_test(key, stored_ratings(write, 9, lambda rater: 1))
    old, new = found.systems
    assert (old.mos, new.mos, old.interval.clusters, old.interval.resampled) == (2, 3, 9, "raters")
    assert old.interval.high > new.interval.low  # they overlap, yet every rater agrees
    assert (found.pairs[0].difference, found.pairs[0].verdict) == (1, "better")
    assert (
        "new is rated better than old"
        in run("listen", "score", key, stored_ratings(write, 9, lambda rater: 1)).out
    )
    assert (
        aw.score_listening_test(key, stored_ratings(write, 9, lambda rater: 2 * (rater < 2))).pairs[0].verdict
        == "undecided"
    )
    assert "line 3" in run("listen", "score", key, write("x.csv", "rater,clip,rating\n\nr,c00k,3")).err
    assert "from 1 to 5" in run("listen", "score", key, stored_ratings(write, 2, lambda rater: 7)).err


def test_language_of_speech_only(run, clinic, tmp_path):
    speech = samples(clinic / "audio" / "test-01.opus")
    late = write_audio(tmp_path / "late.wav", np.concatenate([np.zeros(40 * 16000), speech]))
    quiet = write_audio(tmp_path / "quiet.wav", np.random.default_rng(0).normal(size=32000) / 100)
    found = run("language", late, quiet, tmp_path / "gone.wav", "--model", "openai/whisper-tiny")
    first, second = map(json.loads, found.out.splitlines())
    assert (first["id"], first["language"], second["language"], found.status) == ("late", "en", None, 1)
    assert first["probability"] > 0.8
    (among,) = aw.detect_language(late, candidates=["German", "zh-CN"], model="openai/whisper-tiny")
    assert among.language in ("de", "zh") and among.probability + sum(
        among.alternatives.values()
    ) == pytest.approx(1, abs=0.011)
    assert (
        "no language 'klingon'"
        in run("language", late, "--candidates", "en,klingon", "--model", "openai/whisper-tiny").err
    )
