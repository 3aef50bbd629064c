"""Voice prints, trials and diarization. Most tests use tones as voices, and an encoder that hears pitch."""

import itertools
import json
import stat
from pathlib import Path

import numpy as np
import pytest
from helpers import LETTERS, speak, write_audio

import afterword as aw
from afterword.audio.reading import read_blocks
from afterword.formats.trials import read_trials
from afterword.metrics.detection import Tradeoff
from afterword.models.speakers import load_encoder, unit_length
from afterword.records import Turn
from afterword.voice import clustering
from afterword.voice.attribution import speaker_runs
from afterword.voice.matching import Matcher

STORED = Path(__file__).parent / "stored"


class Pitch:
    name, rate, window_seconds = "resemblyzer", 16000, 1.6

    def __init__(self, device="cpu"):
        pass

    def embed(self, clips):
        return np.array(
            [np.square(abs(np.fft.rfft(clip, 32768))[:4096]).reshape(32, -1).sum(1) for clip in clips]
        )


def tone(voice, seconds=2.0):
    return np.sin(2 * np.pi * (160 + 250 * voice) * np.arange(int(seconds * 16000)) / 16000) / 2


@pytest.fixture
def voice(tmp_path, monkeypatch, all_is_speech):
    monkeypatch.setattr("afterword.models.resemblyzer.Resemblyzer", Pitch)
    monkeypatch.chdir(tmp_path)
    return lambda name, *turns: write_audio(
        tmp_path / f"{name}.wav", np.concatenate([tone(*each) for each in turns])
    )


def rows(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


@pytest.mark.parametrize("seed", range(5))
def test_the_tradeoff_is_that_of_trying_every_threshold(seed):
    random = np.random.default_rng(seed)
    targets = random.random(60) < 0.4
    scores = (random.normal(size=60) + targets).round(1)  # with ties
    curve = Tradeoff.of(np.sort(scores), targets[scores.argsort()])
    tried = [
        ((scores[targets] < at).mean(), (scores[~targets] >= at).mean())
        for at in [*np.unique(scores), np.inf]
    ]
    assert np.allclose(np.column_stack(curve[1:]), tried)
    assert curve.min_dcf() == pytest.approx(min(missed + 99 * accepted for missed, accepted in tried))
    assert max(map(min, tried)) - 1e-9 <= curve.equal_error_rate <= min(map(max, tried)) + 1e-9
    assert curve.at(0.1)[1] == pytest.approx(min(missed for missed, accepted in tried if accepted <= 0.1))


def test_enroll_verify_identify_and_remove(run, voice, tmp_path):
    assert run("speaker", "enroll", voice("a", (0,)), "--name", "007", "-o", "p.json").status == 0
    assert stat.S_IMODE((tmp_path / "p.json").stat().st_mode) == 0o600
    tests = voice("same", (0, 1)), voice("other", (1,)), voice("stranger", (2,)), voice("brief", (0, 0.2))
    assert [row["accepted"] for row in rows(run("speaker", "verify", *tests, "--prints", "p.json"))] == [
        True,
        *[False] * 3,
    ]
    for _ in range(2):
        run("speaker", "enroll", voice("b", (1,)), "--name", "Ann Lee", "-o", "p.json")
    assert {name: len(each) for name, each in aw.VoicePrints.load("p.json").speakers.items()} == {
        "007": 1,
        "Ann Lee": 1,
    }
    found = run("speaker", "identify", *tests, "gone.wav", "--prints", "p.json")
    assert [row["speaker"] for row in rows(found)] == ["007", "Ann Lee", "unknown", "unknown"]
    assert found.status == 1 and "gone.wav" in found.err
    assert aw.identify(tests[2], "p.json", false_accept=1)[0].speaker != "unknown"
    named = run("speaker", "identify", tests[2], "--prints", "p.json", "--false-accept", "100%")
    assert rows(named)[0]["speaker"] != "unknown"
    assert "Give --name" in run("speaker", "verify", tests[0], "--prints", "p.json").err
    run("speaker", "remove", "007", "--prints", "p.json")
    assert aw.identify(tests[0], "p.json")[0].speaker == "unknown"


def test_enrolling_never_loses_a_file(run, voice, write):
    clip, notes = voice("a", (0,)), write("notes.json", '{"keep": 1}')
    assert run("speaker", "enroll", clip, "--name", "a", "-o", notes).status == 2
    assert notes.read_text() == '{"keep": 1}'
    before = aw.enroll(clip, "p.json", name="a") and Path("p.json").read_text()
    for arguments in ([clip, "gone.wav", "--name", "b"], [clip], [clip, "--name", "Unknown"]):
        assert run("speaker", "enroll", *arguments, "-o", "p.json").status == 2
    assert Path("p.json").read_text() == before


def test_enrolling_warns_of_another_voice_and_keeps_what_came_meanwhile(voice):
    class Meanwhile(Pitch):
        def embed(self, clips):
            if not Path("p.json").exists():
                aw.enroll(voice("b", (1,)), "p.json", name="Ben", impostors=voice("secret", (3,)))
            return super().embed(clips)

    aw.enroll(voice("a", (0, 24)), "p.json", name="Ann", model=Meanwhile())
    with pytest.warns(aw.AfterwordWarning, match="'c' is unlike the other clips of 'Ann'"):
        prints = aw.enroll(voice("c", (2,)), "p.json", name="ANN")
    assert {name: len(each) for name, each in prints.speakers.items()} == {"Ben": 1, "Ann": 4}
    assert len(prints.impostors) == 1 and "secret" not in Path("p.json").read_text()


def test_prints_refuse_another_encoder_and_damage(voice, write):
    class Other(Pitch):
        def embed(self, clips):
            return super().embed(clips)[:, ::-1]

    clip = voice("a", (0,))
    aw.enroll(clip, "p.json", name="a")
    with pytest.raises(aw.InputError, match="not the model that made"):
        aw.verify(clip, "p.json", model=Other())
    stored = json.loads(Path("p.json").read_text())
    for change, cause in [
        ({"format_version": 2}, "later"),
        ({"speakers": {"a": []}}, "damaged"),
        ({"probe": "AAAA"}, "damaged"),
    ]:
        with pytest.raises(aw.InputError, match=cause):
            aw.VoicePrints.load(write("bad.json", json.dumps(stored | change)))


@pytest.mark.parametrize(("searched", "rate"), [(False, 0.01), (False, 0.1), (True, 0.1)])
def test_thresholds_from_a_cohort_hold_for_new_strangers(searched, rate):
    random, shares = np.random.default_rng(0), []

    def people(count, clips):
        return unit_length(
            2 + random.normal(size=(count, 1, 64)) + 0.5 * random.normal(size=(count, clips, 64))
        )

    for _ in range(10):
        prints = aw.VoicePrints("own", np.ones(64), {str(i): each for i, each in enumerate(people(25, 3))})
        matcher = Matcher(prints, rate, None, searched)
        passed = np.array([matcher.scores(clip) >= matcher.thresholds for clip in people(300, 1)])
        shares.append(passed.any(1).mean() if searched else passed.mean())
    assert np.mean(shares) == pytest.approx(rate, rel=0.3)


def test_an_unknown_encoder_needs_a_cohort_or_a_threshold():
    prints = aw.VoicePrints("own", np.ones(4), {"a": unit_length(np.ones((1, 4)))})
    with pytest.raises(aw.InputError, match="no known thresholds"):
        Matcher(prints, 0.01, None, False)
    assert Matcher(prints, 0.01, 0.5, False).thresholds.tolist() == [0.5]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.txt", "1 a b\n0 a c\n"),
        ("t", "\ufeffa b target\r\n\r\na  c NONTARGET\r\n"),
        ("t.csv", "My trials;;\nEnroll;Test;Label\na;b;TRUE\n;;\na;c;FALSE\n"),
        ("u.csv", "file1,file2,same\na,b,1\na,c,0\n"),
        ("w.csv", "enroll,label,note,test\na,1,x,b\na,0,,c\n"),
        ("v.csv", "a,b,target\na,b,1\na,c,0\n"),
        ("t.tsv", "label\tfirst\tsecond\n1\ta\tb\n0\ta\tc\n"),
    ],
)
def test_forms_of_trial_lists(write, name, text):
    assert [each[:3] for each in read_trials(write(name, text))] == [("a", "b", True), ("a", "c", False)]


@pytest.mark.parametrize(
    ("text", "line"), [("1 a b\n2 a c\n", 2), ("2 a c\n1 a b\n", 1), ("1 a\n1 a b\n", 1)]
)
def test_a_bad_trial_is_named(write, text, line):
    with pytest.raises(aw.InputError, match=f"line {line}"):
        read_trials(write("t.txt", text))


def test_trials_and_all_pairs(run, voice, write):
    people = [(who, session, take) for who in range(6) for session, take in ((0, 0), (0, 1), (1, 0))]
    listed = [{"audio": voice(f"{w}-{s}-{t}", (w, 1)).name, "speaker": w} for w, s, t in people]
    found = run("speaker", "verify", write("m.jsonl", listed), "--recording-pattern", r"\d-\d", "--json").json
    assert (found["targets"], found["nontargets"], found["eer"], found["min_dcf"]) == (12, 135, 0, 0)
    assert found["interval"]["clusters"] == 6
    trials = write(
        "t.txt",
        "1 0-0-0.wav 0-1-0.wav\n1 0-0-0.wav 1-0-0.wav\n0 0-0-0.wav 0-0-1.wav\n0 1-0-0.wav 2-0-0.wav\n",
    )
    assert "EER 50.00%" in run("speaker", "verify", "--trials", trials).out
    assert "line 1" in run("speaker", "verify", "--trials", write("u.txt", "1 x y\n0 x z")).err


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_finds_the_best_labels(seed):
    random = np.random.default_rng(seed)
    scores, costs = random.random((6, 3)), random.random(6) / 2

    def total(path):
        return scores[range(6), path].sum() - costs[1:] @ (np.diff(path) != 0)

    best = max(itertools.product(range(3), repeat=6), key=total)
    assert clustering._best_labels(scores, costs).tolist() == np.unique(best, return_inverse=True)[1].tolist()


@pytest.mark.parametrize(("speakers", "turns"), [(1, 20), (2, 20), (6, 40), (30, 400)])
def test_clustering_finds_the_speakers(speakers, turns):
    random = np.random.default_rng(0)
    truth = np.resize(random.permutation(speakers), turns).repeat(10)
    vectors = unit_length(
        random.normal(size=(speakers, 64))[truth] + random.normal(size=(len(truth), 64)) / 2
    )
    ones = np.ones(len(truth))
    for given in (None, speakers):
        labels = clustering.cluster(vectors, ones, 0.8 * ones, np.arange(len(truth)) % 5 == 0, given)
        assert len(set(zip(truth, labels, strict=True))) == labels.max() + 1 == speakers


def test_diarize_writes_rttm_that_scores(run, voice, write):
    call = voice("a call", (0, 20), (1, 20), (0, 8), (2, 8))
    lines = [
        f"SPEAKER a_call 1 {start} {length} <NA> <NA> {who} <NA> <NA>\n"
        for start, length, who in [(0, 20, 0), (20, 20, 1), (40, 8, 0), (48, 8, 2)]
    ]
    assert run("diarize", call, "gone.wav", "-o", "out.rttm").status == 1
    assert (
        run("score", write("ref.rttm", "".join(lines)), "out.rttm", "--collar", "0.5", "--json").json["der"]
        < 0.01
    )
    assert len(aw.diarize(call, speakers=2)[0].speakers) == 2
    aw.enroll(voice("b", (1,)), "p.json", name="Ann")
    assert aw.diarize(call, prints="p.json")[0].speakers == ["speaker1", "Ann", "speaker2"]
    assert run("diarize", call, "-o", call).status == run("diarize", call, "--speakers", "0").status == 2


def test_segments_of_a_file_share_their_labels(voice, write):
    call = voice("call", (0, 6), (1, 6), (0, 6))
    listed = write(
        "m.jsonl", [{"audio": call.name, "start": start, "end": start + 4} for start in (13, 1, 7, 99)]
    )
    with pytest.warns(aw.AfterwordWarning, match="ends before"):
        _, found = aw.diarize(listed)
    assert found.id == "call"
    assert [(round(t.start), round(t.end), t.speaker[-1]) for t in found.turns] == [
        (1, 5, "1"),
        (7, 11, "2"),
        (13, 17, "1"),
    ]


def test_silence_has_no_speakers(voice, tmp_path):
    assert aw.diarize(write_audio(tmp_path / "s.wav", np.zeros(16000)))[0].turns == ()


def test_a_change_of_speaker_moves_to_the_gap_beside_it():
    words = [
        aw.Word(text, start, start + 0.25, 1)
        for text, start in [("how", 0), ("are", 0.3), ("you?", 0.6), ("fine", 1.4), ("thanks", 1.7)]
    ]
    assert speaker_runs(words, [Turn(-1, 0.5, "a"), Turn(0.5, 2, "b")]) == [
        ("a", slice(0, 3)),
        ("b", slice(3, 5)),
    ]
    assert speaker_runs(words, [Turn(-9, -8, "b"), Turn(0, 2, "a"), Turn(8, 9, "b")]) == [("a", slice(0, 5))]


@pytest.mark.parametrize("suffix", ["jsonl", "srt", "vtt"])
def test_diarized_transcripts_score_by_speaker(run, voice, model, write, suffix):
    said = ["how are you ", "fine thanks "]
    frames = np.concatenate(
        [part for text in said for part in (speak(LETTERS, text), speak(LETTERS, *[{"<pad>": 1}] * 188))]
    )
    model.log_probs = lambda clips: [np.roll(frames, 150, 0)]
    call = voice("call", (0, 8), (1, 8))
    assert run("transcribe", call, "--model", "m", "--diarize", "-o", f"call.{suffix}").status == 0
    reference = write("ref.stm", "call 1 x 0 8 how are you\ncall 1 y 8 16 fine thanks\n")
    found = run("score", reference, f"call.{suffix}", "--metric", "cpwer", "--json").json
    assert (found["errors"], found["reference_words"]) == (0, 5)
    assert "speaker2" in Path(f"call.{suffix}").read_text()
    assert "lose the speakers" in run("transcribe", call, "--model", "m", "--diarize", "-o", "call.ctm").err


def test_the_real_encoder_opens_stored_prints_and_tells_synthetic_voices_apart(clinic, tmp_path):
    listed = [json.loads(line) for line in (clinic / "test.jsonl").read_text().splitlines()]
    john, cori = (
        [clinic / r["audio"] for r in listed if name in r["speaker"]][-2:] for name in ("john", "cori")
    )
    found = aw.identify([john[0], cori[0]], STORED / "voice-prints-v1.json")
    assert [each.speaker for each in found] == ["en_US-john-medium", "unknown"]
    clips = [np.concatenate(list(read_blocks(path, 16000))) for path in (john[0], cori[0], john[1], cori[1])]
    (call,) = aw.diarize(write_audio(tmp_path / "call.wav", np.concatenate(clips)))
    assert [turn.speaker for turn in call.turns] == ["speaker1", "speaker2"] * 2
    assert np.allclose([turn.end for turn in call.turns], np.cumsum(list(map(len, clips))) / 16000, atol=0.5)


def test_the_features_are_those_that_resemblyzer_was_trained_on():
    import librosa.filters

    from afterword.models.resemblyzer import _mel_filters

    assert np.allclose(
        _mel_filters(16000)[::2].T, librosa.filters.mel(sr=16000, n_fft=400, n_mels=40), atol=1e-7
    )


def test_an_x_vector_model_in_a_folder(tmp_path):
    import torch
    import transformers as tf

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    torch.manual_seed(0)
    network = tf.WavLMForXVector(
        tf.WavLMConfig(
            **sizes, conv_dim=[8] * 7, tdnn_dim=[8] * 5, xvector_output_dim=6, initializer_range=0.5
        )
    ).eval()
    network.save_pretrained(tmp_path)
    (features := tf.Wav2Vec2FeatureExtractor()).save_pretrained(tmp_path)
    clips = [tone(i, seconds).astype(np.float32) for i, seconds in enumerate((1, 0.7, 1, 0.1))]
    found = unit_length(load_encoder(tmp_path, "cpu").embed(clips))
    for clip, vector in zip(clips[:3], found, strict=False):
        expected = (
            network(**features(clip, sampling_rate=16000, return_tensors="pt")).embeddings[0].detach().numpy()
        )
        assert vector @ unit_length(expected) > 0.99
    assert np.isfinite(found).all()
