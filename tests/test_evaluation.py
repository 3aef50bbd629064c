"""`evaluate`: its sets, conditions and figures over several sets."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import write_audio

import afterword as aw
from afterword.audio.conditions import samples_of
from afterword.formats.cells import as_text_cell
from afterword.recipe import Recipe
from afterword.records import Condition, Degradation, Phrase, Utterance
from afterword.stats.across_sets import effective_robustness, judge_averages, macro_average
from afterword.stats.interval import numbered
from afterword.stats.paired import Tally

RATE = 16_000


def heard(utterance, condition=None, **part):
    degradation = condition and Degradation(condition, utterance.start, utterance.end)
    return np.concatenate(list(samples_of(replace(utterance, degradation=degradation, **part), RATE)))


@pytest.fixture
def speech(tmp_path):
    samples = np.sin(np.arange(5 * RATE) / 7) * np.linspace(0, 0.5, 5 * RATE)
    return Utterance("u", write_audio(tmp_path / "u.wav", samples, codec="pcm_f32le"), start=0.5, end=4.25)


@pytest.fixture
def recording(tmp_path):
    """Shorter than the speech, and far from steady."""
    samples = np.random.default_rng(0).normal(size=2 * RATE) * np.geomspace(0.2, 1e-3, 2 * RATE)
    return str(write_audio(tmp_path / "babble.wav", samples, codec="pcm_f32le"))


@pytest.mark.parametrize("snr", [-5, 0, 20])
@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize("end", [1.0, 4.25])
def test_noise_has_the_stated_snr(speech, recording, snr, recorded, end):
    speech = replace(speech, end=end)
    clean = heard(speech)
    added = heard(speech, Condition(recording if recorded else "white", snr)) - clean
    assert 10 * np.log10(clean.var() / added.var()) == pytest.approx(snr, abs=0.01)


def test_noise_follows_from_the_id_alone(speech):
    loud, soft = (heard(speech, Condition("white", snr)) - heard(speech) for snr in (0, 20))
    other = heard(replace(speech, id="v"), Condition("white", 0)) - heard(speech)
    assert loud == pytest.approx(10 * soft, abs=1e-5) and abs(np.corrcoef(loud, other)[0, 1]) < 0.05


@pytest.mark.parametrize("kind", ["white", "noise", "room", "response"])
def test_a_second_pass_hears_the_same_part(speech, recording, kind):
    condition = {
        "white": Condition("white", 5),
        "noise": Condition(recording, 5),
        "room": Condition(reverb=0.4),
        "response": Condition(reverb=recording),
    }[kind]
    whole = heard(speech, condition)
    assert len(whole) == len(heard(speech))
    assert heard(speech, condition, start=3.0, end=4.0) == pytest.approx(whole[40_000:56_000], abs=1e-4)


@pytest.mark.parametrize("rt60", [0.3, 1.2])
def test_a_room_has_the_stated_reverberation_time(tmp_path, rt60):
    click = Utterance("c", write_audio(tmp_path / "c.wav", np.arange(2 * RATE) == 0, codec="pcm_f32le"))
    energy = np.cumsum(heard(click, Condition(reverb=rt60))[:0:-1].astype(float) ** 2)[::-1]  # Schroeder's
    down_5, down_35 = (np.argmax(energy < energy[0] * 10 ** (-db / 10)) for db in (5, 35))
    assert 2 * (down_35 - down_5) / RATE == pytest.approx(rt60, rel=0.05)


def test_a_recorded_response_is_a_convolution_without_its_delay(speech, tmp_path):
    response = np.zeros(3000)
    response[[1000, 2500]] = 0.8, 0.6
    path = str(write_audio(tmp_path / "r.wav", response, codec="pcm_f32le"))
    clean = heard(speech)
    expected = np.convolve(clean, response[960:])[: len(clean)]
    assert heard(speech, Condition(reverb=path)) == pytest.approx(expected, abs=1e-5)


def simulated(random, speakers, rates):
    """Tallies of systems with these true rates. Speakers differ, and so does what each gains."""
    clusters = numbered("speakers", np.repeat(np.arange(speakers), 5).tolist())
    sizes, hardness = random.integers(10, 30, 5 * speakers), random.gamma(8, 1 / 8, speakers)
    own = (hardness * random.gamma(40, 1 / 40, speakers) * rate for rate in rates)
    return [Tally(random.poisson(sizes * each[clusters.of]), sizes, clusters) for each in own]


@pytest.mark.slow
def test_intervals_over_sets_cover_95_percent():
    random, hits = np.random.default_rng(0), []
    for _ in range(600):
        sets = [simulated(random, n, r) for n, r in ((30, (0.1, 0.15)), (10, (0.4, 0.3)), (60, (0.2, 0.2)))]
        a, b = zip(*sets, strict=True)
        found = macro_average(a)[1], judge_averages([(a, b)])[0].estimate, effective_robustness(a, b)[2]
        truths = 0.7 / 3, -0.05 / 3, 1 / (1 + (0.85 / 0.15) * (0.7 / 0.3) / 9) - 0.25
        hits.append(
            [each.interval.low < x < each.interval.high for each, x in zip(found, truths, strict=True)]
        )
    assert np.mean(hits, 0) == pytest.approx(0.95, abs=0.025)


def test_sets_without_errors_do_not_make_the_average_certain():
    perfect = [simulated(np.random.default_rng(seed), 8, [0])[0] for seed in (0, 1)]
    assert macro_average(perfect)[1].interval.high > 1e-3
    assert judge_averages([(perfect, perfect)])[0].estimate.interval.high > 1e-3
    assert effective_robustness(perfect, perfect) is None


def test_a_few_changed_speakers_give_no_verdict_on_the_average():
    a = [simulated(np.random.default_rng(seed), 20, [0.3])[0] for seed in (0, 1)]
    b = [each._replace(errors=each.errors * (each.clusters.of > 1)) for each in a]
    (judged,) = judge_averages([(a, b)])
    assert (judged.verdict, judged.differing) == ("undecided", 4) and judged.estimate.interval.high >= 0


@pytest.fixture
def evaluate(run, model, manifest, tmp_path, monkeypatch):
    """The model writes "metformen", which is right in the first set. The recipe writes "metformin"."""
    monkeypatch.chdir(tmp_path)
    Recipe("m", phrases=(Phrase("metformin"),)).save(tmp_path / "recipe")
    sets = manifest("read", range(8), drug="metformen some"), manifest("clinic", range(8, 32))
    return lambda *more: run("evaluate", *sets, "--model", "m", "--model", "recipe", *more)


def test_per_set_rates_their_macro_average_and_robustness(evaluate, run, tmp_path):
    result = evaluate("--json").json
    assert [[each["wer"] for each in one["systems"]] for one in result["sets"]] == [
        [1 / 4, 2 / 4],
        [1 / 3, 0],
    ]
    assert [each["wer"] for each in result["systems"]] == pytest.approx([7 / 24, 1 / 4])
    assert result["pairs"][0]["difference"] == pytest.approx(-1 / 24)
    assert [one["pairs"][0]["verdict"] for one in result["sets"]] == ["worse", "better"]
    assert result["systems"][1]["robustness"]["effective"] == pytest.approx(0.6)  # odds 1 x 1/2 / (1/3)
    assert result["sets"][0]["seconds"] == pytest.approx(sum(range(1600, 1608)) / RATE)
    assert result["systems"][0]["rtfx"] > 0 and result["in_distribution"] == "read"
    kept = tmp_path / "afterword-evaluation"
    alone = run("score", "clinic.jsonl", kept / "m/clean/clinic.jsonl", "--json").json
    assert alone["interval"] == result["sets"][1]["systems"][0]["interval"]
    assert kept.stat().st_mode & 0o077 == 0
    turned = evaluate("--json", "--in-distribution", "clinic.jsonl").json["systems"][1]["robustness"]
    assert (turned["expected"], turned["effective"]) == (0, -0.5)


def test_finished_work_is_reused_and_changed_work_is_not(evaluate, model, tmp_path, recording):
    def counts(*more):
        model.heard.clear()
        result = evaluate("--json", *more).json
        return result["transcribed"], result["reused"]

    first = evaluate("--json").json
    assert evaluate("--json").json == first | {"transcribed": 0, "reused": 64}
    assert counts("--normalizer", "lower", "--by", "speaker") == (0, 64) and not model.heard
    assert counts("--noise", recording, "--snr", "10") == (64, 64)
    assert counts("--noise", recording, "--snr", "10,-5", "--reverb", "0.3") == (128, 128)
    write_audio(recording, np.sin(np.arange(999)))
    assert counts("--noise", recording, "--snr", "10") == (64, 64)
    Recipe("m", phrases=(Phrase("metformin", 2),)).save(tmp_path / "recipe")
    assert counts() == (32, 32)
    assert counts("--beam", 4) == (64, 0)


def test_conditions_reach_the_model(evaluate, model, monkeypatch):
    powers, log_probs = [], model.log_probs
    monkeypatch.setattr(model, "log_probs", lambda clips: powers.append(clips[0].var()) or log_probs(clips))
    outcome = evaluate("--noise", "White", "--snr", "0", "-10", "--json")
    assert [each["name"] for each in outcome.json["sets"][0]["conditions"]] == ["white 0 dB", "white -10 dB"]
    assert np.reshape(powers[1:97], (3, -1)).mean(1) == pytest.approx([1 / 8, 2 / 8, 11 / 8], rel=0.02)
    assert "clinic with white noise" in evaluate("--noise", "white", "--snr", "0").out


def test_contaminated_utterances_are_named_and_scored_apart(evaluate, write):
    text = write("train.txt", "Take metformin india.\nSomething else entirely.")
    read, clinic = evaluate("--training-text", text, "--json").json["sets"]
    assert (read["contamination"]["utterances"], clinic["contamination"]["ids"]) == (
        0,
        ["clinic8", "clinic24"],
    )
    assert clinic["systems"][0]["groups"]["training text"]["seen"]["utterances"] == 2
    assert "clinic: the training text holds sentences of 2 utterances" in evaluate("--text", text).out


def test_a_column_is_grouped_by_where_it_exists_and_formulas_stay_text(evaluate, write, tmp_path):
    rows = list(map(json.loads, (tmp_path / "clinic.jsonl").read_text().splitlines()))
    write("clinic.jsonl", [row | {"@Ward": ["=1+1", "-2", "a;=3"][i % 3]} for i, row in enumerate(rows)])
    read, clinic = evaluate("--by", "@ward", "--json").json["sets"]
    assert not read["systems"][0]["groups"] and "=1+1" in clinic["systems"][0]["groups"]["@ward"]
    with (tmp_path / "afterword-evaluation" / "results.csv").open(encoding="utf-8-sig") as file:
        table = list(csv.DictReader(file))
    assert {(row["column"], row["group"]) for row in table if row["group"]} == {
        ("'@ward", group) for group in ("'=1+1", "'-2", "a;'=3")
    }
    assert float(table[0]["wer"]) == 0.25


@pytest.mark.parametrize("text", ["=A1", "+1", "-1", "@x", "\t=A1", " =A1", "＝A1", '"=A1'])
def test_no_cell_starts_a_formula(text):
    assert as_text_cell(text).startswith("'") and as_text_cell("a-b 1+1") == "a-b 1+1"


def test_unreadable_audio_is_left_out_for_every_system(evaluate, write):
    write("clinic9.wav", b"oops")
    outcome = evaluate("--json", "--noise", "white", "--snr", "5")
    clinic = outcome.json["sets"][1]
    assert outcome.status == 1 and len(outcome.json["failures"]) == 1
    assert {each["utterances"] for each in (*clinic["systems"], *clinic["conditions"][0]["systems"])} == {23}


def test_each_segment_of_a_missing_file_counts(evaluate, write, tmp_path):
    gone = [{"audio": "gone.wav", "start": i, "end": i + 1, "text": "a"} for i in range(5)]
    write("read.jsonl", [*gone, *map(json.loads, (tmp_path / "read.jsonl").read_text().splitlines())])
    outcome = evaluate("--json")
    assert (outcome.json["sets"][0]["left_out"], outcome.json["transcribed"]) == (5, 64)
    assert "5 utterances that could not be read" in outcome.err


def test_clips_of_one_recording_are_resampled_together(evaluate, write, tmp_path):
    rows = list(map(json.loads, (tmp_path / "clinic.jsonl").read_text().splitlines()))
    write(
        "clinic.jsonl", [row | {"speaker": None, "recording": f"call{i % 6}"} for i, row in enumerate(rows)]
    )
    interval = evaluate("--json").json["sets"][1]["systems"][0]["interval"]
    assert (interval["resampled"], interval["clusters"]) == ("recordings", 6)


def test_the_folder_survives_a_failed_start_and_holds_nothing_stale(evaluate, tmp_path):
    (folder := tmp_path / "afterword-evaluation").mkdir(0o755)
    assert "takes no prompt" in evaluate("--prompt", "hello").err and folder.stat().st_mode & 0o077 == 0
    assert evaluate("--reverb", "0.3").status == evaluate().status == 0
    assert len(list(folder.glob("m/*/*.jsonl"))) == 4
    evaluate("--beam", 3)
    assert {path.parent.name for path in folder.glob("*/*/*.jsonl")} == {"clean"}


def test_gates_judge_the_average(evaluate):
    assert [evaluate("--fail-above", limit).status for limit in ("24%", "26%")] == [1, 0]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (("--snr", "5"), "--snr needs --noise"),
        (("--noise", "white", "--snr", "loud"), "numbers of dB"),
        (("--noise", "white", "--snr", "nan"), "an SNR must be"),
        (("--noise", "gone.wav"), "gone.wav: does not exist"),
        (("--noise", "silence.wav"), "is silent"),
        (("--reverb", "500"), "up to 10 seconds"),
        (("--by", "accent"), "no test set has the column 'accent'"),
        (("--in-distribution", "other"), "is not one of the test sets"),
        (("read.jsonl",), "given twice"),
        (("-o", "."), "not Afterword's"),
        (("--report", "read.jsonl"), "End the name in .html"),
    ],
)
def test_bad_input_is_refused_before_any_work(evaluate, model, tmp_path, more, message):
    write_audio(tmp_path / "silence.wav", np.zeros(999))
    outcome = evaluate(*more)
    assert outcome.status == 2 and message in outcome.err
    assert not model.heard and not (tmp_path / "afterword-evaluation").exists()


def test_from_python_with_one_model_and_one_set(model, manifest, tmp_path):
    result = aw.evaluate(
        manifest("a", range(8)), "m", output=tmp_path / "e", reverb=0.3, phrases=["metformin"]
    )
    assert result.systems[0].wer == 0 and result.systems[0].interval == result.sets[0].systems[0].interval
    assert [each.name for each in result.sets[0].conditions] == ["reverb 0.3 s"] and not result.pairs
