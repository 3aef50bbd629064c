"""Measures of confidence, and calibration."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import LETTERS, random_emissions, speak

import afterword as aw
from afterword.confidence.survey import Survey
from afterword.metrics.confidence import measure_confidence
from afterword.records import Chunk
from afterword.search.pieces import pieces

STORED = Path(__file__).parent / "stored"


def test_measures_equal_their_definitions_with_ties():
    rng = np.random.default_rng(0)
    given = rng.integers(0, 21, 400) / 20
    right = rng.random(400) < 0.3 + 0.6 * given
    found = measure_confidence(given, right, deletions=50)
    assert found.auroc == pytest.approx(np.mean(np.sign(given[right][:, None] - given[~right]) + 1) / 2)
    assert found.auprc == pytest.approx(np.mean([right[given >= x].mean() for x in given[right]]))
    assert found.auprc_errors == pytest.approx(np.mean([(~right)[given <= x].mean() for x in given[~right]]))
    bins = np.minimum(np.round(given * 20) // 2, 9)
    assert found.ece == pytest.approx(sum(abs((given - right)[bins == i].sum()) for i in range(10)) / 400)
    for threshold, *shares in found.review:
        read = given <= threshold
        assert shares == pytest.approx(
            [read.mean(), read[~right].mean(), read[~right].sum() / (found.wrong + 50)]
        )


def test_score_reports_them(run, write):
    said = write("r.stm", "r A s 0 9 a b c d e\n")
    heard = write(
        "h.ctm", "".join(f"r A {i}.0 0.5 {w}\n" for i, w in enumerate(["a 0.9", "x 0.2", "c 0.8", "d 0.1"]))
    )
    found = run("score", said, heard, "--json").json["confidence"]
    assert (found["auroc"], found["ece"], found["calibrated"]) == (
        pytest.approx(2 / 3),
        pytest.approx(0.35),
        None,
    )
    assert found["review"][-1] == {"threshold": 0.2, "reviewed": 0.5, "caught": 1, "errors_caught": 0.5}
    assert "Review the 25% least sure words to catch 0% of the wrong ones" in run("score", said, heard).out


@pytest.fixture
def system(write):
    """Write a system whose log-odds are 2.5 times too large. `by_length` also makes its long words safer."""

    def system(name, seed, by_length=0.0, size=3000):
        rng = np.random.default_rng(seed)
        odds, lengths = rng.normal(1.5, 1.2, size), rng.uniform(0.1, 0.8, size)
        right = rng.random(size) < 1 / (1 + np.exp(-odds - by_length * (lengths - 0.45)))
        stated, rows = 1 / (1 + np.exp(-2.5 * odds)), range(size)
        said = "".join(f"r{k} A s{k} 0 9999 {' '.join(f'w{i:04}' for i in rows[k::10])}\n" for k in range(10))
        heard = (
            f"r{i % 10} A {i}.125 {lengths[i]:.3f} {'xw'[right[i].item()]}{i:04} {stated[i]:.4f}\n"
            for i in rows
        )
        return write(f"{name}.stm", said), write(f"{name}.ctm", ";; a comment\n" + "".join(heard))

    return system


def test_the_simplest_method_that_fits_is_chosen(system, run, tmp_path):
    fit = run("calibrate", *system("dev", 0), "-o", tmp_path / "cal", "--json").json
    assert (fit["method"], fit["held_out"], fit["clusters"]) == ("temperature", "speakers", 10)
    assert aw.Calibration.load(tmp_path / "cal").estimator.values[1] == pytest.approx(10 / 2.5, rel=0.1)
    said, heard = system("test", 1)
    assert run("calibrate", "--apply", tmp_path / "cal", heard, "-o", tmp_path / "out.ctm").status == 0
    raw, new = (aw.score_files(said, each).confidence for each in (heard, tmp_path / "out.ctm"))
    assert (
        raw.nce < 0 < new.nce and new.ece < 0.03 < raw.ece and new.auroc == pytest.approx(raw.auroc, abs=1e-3)
    )
    before, after = (
        [line.split()[:5] for line in each.read_text().splitlines()] for each in (heard, tmp_path / "out.ctm")
    )
    assert before == after


def test_the_learned_estimator_finds_what_the_confidence_lacks(system, tmp_path, write):
    fit = aw.calibrate(*system("dev", 0, by_length=6), tmp_path / "cal")
    said, heard = system("test", 1, by_length=6)
    for source, name in ((heard, "once.jsonl"), (tmp_path / "once.jsonl", "twice.jsonl")):
        aw.apply_calibration(tmp_path / "cal", source, tmp_path / name)
    raw, new = (aw.score_files(said, each).confidence for each in (heard, tmp_path / "twice.jsonl"))
    assert fit.method == "learned" and new.auroc > raw.auroc + 0.05 and new.ece < 0.03 and new.calibrated
    assert (tmp_path / "once.jsonl").read_text() == (tmp_path / "twice.jsonl").read_text()
    untimed = write("u.jsonl", [{"id": "u", "text": "a", "words": [{"word": "a", "confidence": 0.5}]}])
    with pytest.raises(aw.InputError, match="needs each word's 'start'"):
        aw.apply_calibration(fit.calibration, untimed)


def test_an_lm_in_fitting_is_needed_in_applying(system):
    lm, (said, heard) = aw.NgramModel.train([f"w{i:04}" for i in range(600)], 2), system("dev", 0, size=600)
    fit = aw.calibrate(said, heard, lm=lm)
    assert fit.methods["learned"].auroc > 0.95
    assert len(aw.apply_calibration(fit.calibration, heard, lm=lm)) == 10
    with pytest.raises(aw.InputError, match="Give the same one"):
        aw.apply_calibration(fit.calibration, heard)


def test_bad_input(system, run, write):
    said, heard = system("dev", 0, size=20)
    for arguments, message in [
        ((said, heard), "too few words"),
        ((said, write("p.ctm", "r0 A 0.0 1.0 w 87\n")), "has the confidence 87"),
        ((said, write("n.ctm", "r0 A 0.0 1.0 w\n")), "lacks words' confidences"),
        ((said, heard, "-o", heard), "never overwritten"),
        ((said, heard, "--method", "best"), "no method 'best'"),
        ((heard,), "give REF HYP"),
        (("--apply", said, heard), "is not a calibration"),
        (("--apply", write("c", '{"format_version": 99}'), heard), "later Afterword"),
    ]:
        outcome = run("calibrate", *arguments)
        assert outcome.status == 2 and message in outcome.err


@pytest.mark.parametrize("method", ["piecewise", "learned"])
def test_format_version_1_still_opens(method):
    expected = json.loads((STORED / "calibration-v1" / "expected.json").read_text())[method]
    words = aw.Word("call", 0, 0.4, 0.99), aw.Word("Siobhan", 0.5, 1.2, 0.6)
    evidence = aw.Evidence(0.99, 0.1, 1, None, -6), aw.Evidence(0.6, 1.2, 0.5, None, -14)
    calibration = aw.Calibration.load(STORED / "calibration-v1" / f"{method}.json")
    best = calibration.apply(aw.Hypothesis("call Siobhan", words, None, (), evidence))
    assert [word.confidence for word in best.words] == expected and best.calibrated


def test_rev_kaldi_goes_from_negative_to_positive_nce_on_another_call(data, tmp_path):
    said, heard = (
        data / "scoring" / "earnings21" / each
        for each in ("transcripts/nlp_references", "output/rev/kaldi/ctm")
    )
    fit = aw.calibrate(said / "4387332.nlp", heard / "4387332.ctm", scoring=aw.ScoringOptions(language="en"))
    aw.apply_calibration(fit.calibration, heard / "4366522.ctm", tmp_path / "4366522.ctm")
    raw, new = (
        aw.score_files(said / "4366522.nlp", each / "4366522.ctm", language="en").confidence
        for each in (heard, tmp_path)
    )
    assert raw.nce < 0 and new.nce > 0.2


def test_ctc_evidence_is_the_same_in_a_long_recording():
    sentence = speak(LETTERS, "call ", {"d": 0.6, "<pad>": 0.4}, "an now ", *[{"<pad>": 1}] * 20)
    decoder, evidence = aw.CTCDecoder(LETTERS), []
    for times in (1, 60):
        frames, survey = np.tile(sentence, (times, 1)), Survey(decoder, keep_lattices=True)
        parts = np.array_split(frames, 3)
        stretches = list(
            pieces([Chunk(aw.Utterance("u", start=5), each, each is parts[-1]) for each in parts], 0, 0.02)
        )
        assert np.array_equal(np.concatenate([each.frames for each in stretches]), frames)
        assert max(each.seconds for each in stretches) <= 30 and len(stretches) == (1 if times == 1 else 3)
        stream = decoder.stream(start=5)
        for each in stretches:
            survey.add(each)
            stream.feed(each.frames)
        found = survey.finish(stretches[-1], stream.finish())
        assert found.lattice.nbest(1).text == found.text
        evidence.append(np.array([each[:3] for each in found.hypothesis.evidence]))
    assert evidence[0][1] == pytest.approx([0.6, 0.673, 0.6**0.4 / (0.6**0.4 + 0.4**0.4)], abs=1e-3)
    assert evidence[1] == pytest.approx(np.tile(evidence[0], (60, 1)), abs=1e-3)


def surveyed(decoder, frames):
    survey, chunk = Survey(decoder), Chunk(aw.Utterance("u"), frames, True)
    survey.add(chunk)
    return survey.finish(chunk, decoder.decode(frames)).hypothesis


@pytest.mark.parametrize(
    ("labels", "frames", "phrases"),
    [
        (LETTERS, ["call shiv on now"], [aw.Phrase("Siobhan", sounds_like=["shiv on"])]),
        (LETTERS, ["call ah now"], [aw.Phrase("A B", sounds_like=["ah"])]),
        (["_", "我们", "在", "中国"], [["我们", "在", "中国"]], []),
        (["_", "▁", "a", "<0x0A>"], [["a", "▁", "<0x0A>", "a"]], []),
    ],
)
def test_clear_words_have_a_high_posterior_however_they_are_written(labels, frames, phrases):
    best = surveyed(aw.CTCDecoder(labels, 0, phrases=phrases), speak(labels, *frames, rest=1e-30))
    assert [each.posterior for each in best.evidence] == pytest.approx([1] * len(best.words), abs=1e-3)


def test_noise_gives_a_lattice_of_bounded_size():
    lm = aw.NgramModel.train(
        [" ".join("".join(word) for word in np.random.default_rng(0).choice(LETTERS[2:], (3000, 4)))],
        6,
        "char",
    )
    decoder, noise = (
        aw.CTCDecoder(LETTERS, lm=lm, pruning=aw.Pruning.thorough()),
        random_emissions(0, 300, len(LETTERS), 1),
    )
    assert len(decoder.lattice(noise).arcs) < 32 * 32 * 300
    best = surveyed(decoder, noise)
    assert len(best.evidence) == len(best.words) > 0
