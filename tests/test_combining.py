"""ROVER voting."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import afterword as aw


def combined(*texts, **options):
    return aw.combine(*texts, **options)[0].text


def ctm(*words, name="r"):
    return "".join(f"{name} A {i}.0 0.5 {word}\n" for i, word in enumerate(words))


def test_the_majority_wins_each_slot_and_the_first_wins_ties():
    (best,) = aw.combine("the cat sat on mat", "a cat sat on the mat", "the bat sat down on the mat")
    assert best.text == "the cat sat on the mat"
    assert [word.confidence for word in best.words] == pytest.approx([2 / 3, 2 / 3, 1, 1, 2 / 3, 1], abs=0.02)
    assert (combined("a b c", "a x c"), combined("a b c", "a x c", weights=[1, 2])) == ("a b c", "a x c")
    assert (combined("", "a", ""), combined("我想去", "我像去", "你想去")) == ("", "我想去")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(*[st.lists(st.sampled_from("abcd"), max_size=12).map(" ".join)] * 2)
def test_two_that_agree_outvote_a_third(text, other):
    assert combined(other, text, text) == combined(text, other, text) == text


def test_formats_vote_together_and_the_first_sets_the_style():
    written, spoken = "Uh, it cost $5 million in 2020.", "UH IT LOST FIVE MILLION DOLLARS IN TWENTY TWENTY"
    third = "it cost 5 million dollars <unk> in 2021"
    assert combined(written, spoken, third, language="en") == written
    assert combined(spoken, written, third, language="en") == spoken.replace("LOST", "COST")
    assert (
        combined("Take 15 mg.", "TAKE FIFTY MILLIGRAMS", "take 50 mg", language="en")
        == "Take fifty milligrams."
    )


@pytest.mark.parametrize("language", ["en", None])
@pytest.mark.parametrize(
    "doses",
    [
        ("25", "30", "40"),
        ("1.5", "2.7", "2.6"),
        ("twenty", "thirty five", "forty five"),
        ("二十", "三十五", "四十五"),
    ],
)
def test_a_number_is_voted_on_whole(doses, language):
    assert combined(*(f"take {dose} mg" for dose in doses), language=language) == f"take {doses[0]} mg"


@pytest.mark.parametrize(
    "text", ["Bonjour ! « Ça va ? »", "a day — okay?", "[laughter] e.g. yes", "用iPhone打电话", "สวัสดี ครับ"]
)
def test_what_all_systems_agree_on_stays_as_it_is(text):
    assert combined(text, text, text) == combined(text, text, text, language="en") == text


@pytest.mark.parametrize(
    ("first", "others", "expected"),
    [
        ("The cat sat.", "a cat sat down", "A cat sat down."),
        ("We met Ann. Then left.", "we met dan then left", "We met dan. Then left."),
        ("Good, well. So we left.", "good we left", "Good. We left."),
        ("So we left. We met.", "so we left and we met", "So we left. And we met."),
        ("i can go", "i can't go", "i can't go"),
        ("a cat b", "a [inaudible] b", "a [inaudible] b"),
    ],
)
def test_punctuation_keeps_its_place(first, others, expected):
    assert combined(first, others, others, language="en") == expected


@pytest.mark.parametrize(
    ("files", "name", "expected"),
    [
        ({"a.ctm": ctm("x", "y"), "b.txt": "x z", "c.txt": "x z"}, "o.txt", "x z\n"),
        ({"a.txt": "x y\nw\n", "b.txt": "x z\nw\n", "c.txt": "x z\nv\n"}, "o.txt", "x z\nw\n"),
        ({"a.tsv": "id\ttext\nr\tx\n", "b.ctm": ctm("x") + ctm("y", name="s")}, "o.txt", "r\tx\ns\ty\n"),
        (
            {
                "a.ctm": "r A 0.0 1.0 x\n",
                "b.ctm": "r 1 0.0 1.0 x\nr 2 0.0 1.0 y\n",
                "c.ctm": "r B 0.0 1.0 y\nr A 0.0 1.0 x\n",
            },
            "o.txt",
            "r A\tx\nr B\ty\n",
        ),
        (
            dict.fromkeys(["a.srt", "b.srt"], cue := "1\n00:00:01,000 --> 00:00:02,000\nHello there.\n\n"),
            "o.srt",
            cue,
        ),
    ],
)
def test_mixed_formats(run, write, tmp_path, files, name, expected):
    outcome = run(
        "combine",
        "--weights",
        *[1] * len(files),
        *(write(*each) for each in files.items()),
        "-o",
        tmp_path / name,
    )
    assert outcome.status == 0 and (tmp_path / name).read_text() == expected


def test_confidences_decide_and_times_come_from_any_system(run, write, tmp_path):
    a, b = (
        write("a.ctm", ctm("call 1", "ann 0.3", "now 0.9")),
        write("b.ctm", ctm("call 1", "dan 0.9", "no 0.4")),
    )
    assert json.loads(run("combine", a, b).out)["text"] == "call dan now"
    untimed = [write(f"{name}.tsv", "id\ttext\nr\tcall my ann now\n") for name in "cd"]
    assert run("combine", *untimed, a, "-o", tmp_path / "out.ctm").status == 0
    rows = [line.split() for line in (tmp_path / "out.ctm").read_text().splitlines()]
    assert [(row[0], row[4], float(row[2])) for row in rows] == [
        ("r", "call", 0),
        ("r", "my", 0.67),
        ("r", "ann", 1),
        ("r", "now", 2),
    ]
    assert (
        "no times" in run("combine", *untimed, "-o", tmp_path / "none.ctm").err
        and not (tmp_path / "none.ctm").exists()
    )


def test_a_system_that_lacks_an_utterance_has_no_vote_on_it(run, write):
    rows = {"a": {"u1": "a b", "u2": "c"}, "b": {"u3": "d e", "u1": "a x"}, "c": {"u1": "a x"}}
    files = [
        write(f"{name}.jsonl", [{"id": i, "text": t} for i, t in texts.items()])
        for name, texts in rows.items()
    ]
    outcome = run("combine", *files)
    assert {row["id"]: row["text"] for row in map(json.loads, outcome.out.splitlines())} == {
        "u1": "a x",
        "u2": "c",
        "u3": "d e",
    }
    assert "has no vote" in outcome.err
    assert (
        "2 to 50 systems" in run("combine", files[0]).err
        and "3 weights" in run("combine", *files, "--weights", "1,2").err
    )
    assert "never overwritten" in run("combine", *files, "-o", files[2]).err


def test_a_poor_system_gets_little_weight():
    rng = np.random.default_rng(0)
    said = rng.integers(500, size=3000)

    def heard(rate):
        return " ".join(
            f"w{word}" for word in np.where(rng.random(3000) < rate, rng.integers(500, size=3000), said)
        )

    systems = heard(0.45), heard(0.1), heard(0.1), heard(0.15)
    estimated, even = (aw.score(heard(0), combined(*systems, weights=w)).wer for w in (None, [1] * 4))
    assert estimated < even < 0.04


@pytest.mark.slow
def test_earnings_21_beats_its_best_system(data, tmp_path):
    folder = data / "scoring" / "earnings21"
    names = (
        "rev/kaldi/ctm",
        "amazon",
        "google",
        "microsoft",
        "speechmatics",
        "rev/espnet/nlp",
        "kaldi_org/librispeech/ctm",
    )
    systems = [folder / "output" / name for name in names]
    aw.combine_files(*systems, output=tmp_path / "all.ctm", language="en")
    best, voted = aw.compare_files(
        folder / "transcripts" / "nlp_references", systems[0], tmp_path / "all.ctm", language="en"
    ).systems
    assert voted.errors < 0.92 * best.errors
