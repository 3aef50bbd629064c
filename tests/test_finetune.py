"""`finetune` on tiny models, with tones for speech."""

import itertools
import json
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as tf
from helpers import write_audio
from safetensors.torch import load_file
from tiny_models import build_any, build_encoder

import afterword as aw
from afterword.formats.manifest import read_manifest
from afterword.models.families import load_trainable
from afterword.progress import Progress
from afterword.training import loop, objectives
from afterword.training.examples import examples_of
from afterword.training.folder import check_destination
from afterword.training.learners.families import learner_for
from afterword.training.options import TrainingOptions
from afterword.training.selection import Measures, Selection
from afterword.training.spelling import Speller
from afterword.training.weights import TrainedWeights
from afterword.training.work import working_towards

pytestmark = pytest.mark.usefixtures("all_is_speech")

FAMILIES = ["wav2vec2", "parakeet", "rnnt", "tdt", "whisper", "moonshine", "speech-llm"]
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
TONES = {"a": 400, "ab": 2500}
ENGLISH = aw.ScoringOptions(language="en", normalizer="lower")


@pytest.fixture
def tones(tmp_path, write):
    """A manifest in which each word is a tone. Every row has its own speaker and noise."""
    rows = itertools.count()

    def tones(name, count, words=2, **columns):
        made = []
        for text in itertools.islice(itertools.cycle(itertools.product(TONES, repeat=words)), count):
            i, time = next(rows), np.arange(4000) / 16000
            sound = np.concatenate([np.pad(np.sin(2 * np.pi * TONES[word] * time), 1200) for word in text])
            noise = np.random.default_rng(i).normal(size=len(sound))
            audio = write_audio(tmp_path / f"{i}.wav", sound / 3 + noise / 100)
            made.append({"audio": audio.name, "text": " ".join(text), "speaker": f"s{i}", **columns})
        return write(f"{name}.jsonl", made)

    return tones


@pytest.fixture
def finetune(tmp_path, tones):
    sets = {"train": tones("train", 4), "dev": tones("dev", 4), "test": tones("test", 4)}

    def finetune(model, **options):
        usual = {"output": tmp_path / "out", "scoring": ENGLISH, "epochs": 2, "device": "cpu"}
        return aw.finetune(model, **sets | usual | options)

    return finetune


@pytest.fixture
def last_wins(monkeypatch):
    """A few steps do not help a random model, and the test is about what is written."""
    monkeypatch.setattr(Selection, "_lowest", lambda _, places: places[-1])


def weights_of(folder):
    return load_file(Path(folder) / "model.safetensors")


def changed(before, after):
    old, new = weights_of(before), weights_of(after)
    assert old.keys() == new.keys()
    return {name for name in old if not torch.equal(old[name], new[name])}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
@pytest.mark.parametrize("family", FAMILIES)
def test_mwer_alone_lowers_expected_errors(tmp_path, tones, monkeypatch, family, device):
    monkeypatch.setattr(objectives, "LIKELIHOOD_WEIGHT", 0)
    model = load_trainable(build_any(tmp_path, family), device)
    learner, speller, utterances = learner_for(model), Speller(model), read_manifest(tones("train", 2))
    examples, _ = examples_of(utterances, ["en"] * 2, speller, None)
    torch.manual_seed(0)
    weights = TrainedWeights(model.network, TrainingOptions(), learner.trains_encoder, False)
    losses = objectives.ExpectedErrors(
        learner, examples, speller, aw.ScoringOptions(unit="char").tokenizer(), 4
    )
    optimizer, expected = torch.optim.Adam(weights.named.values(), 0.01), []
    # A random CTC model's hypotheses are all equally wrong, so there is nothing to rank.
    warm_up = [objectives.Likelihood(learner, examples)] * (20 if family in FAMILIES[:2] else 0)
    for objective in (*warm_up, *[losses] * 15):
        parts = list(objective([0, 1]))
        expected.append(sum(each.shown for each in parts))
        optimizer.zero_grad()
        sum(each.value for each in parts).backward()
        optimizer.step()
    assert expected[-1] < 0.9 * expected[-15], expected


@pytest.mark.usefixtures("last_wins")
@pytest.mark.filterwarnings("ignore:The text of")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
@pytest.mark.parametrize(
    ("family", "options"),
    [
        *((family, {}) for family in FAMILIES),
        ("hubert", {"objective": "mwer", "full": True}),
        ("tdt", {"objective": "mwer", "full": True}),
        ("rnnt", {"objective": "mwer", "encoder": False}),
        ("whisper", {"objective": "mwer", "encoder": True}),
    ],
)
def test_the_folder_is_the_trained_model(tmp_path, finetune, family, options, device):
    start, out = build_any(tmp_path, family), tmp_path / "out"
    rate = 0.001 if options.get("full") else 0.005
    result = finetune(start, device=device, learning_rate=rate, epochs=3, **options)
    run = result.training
    assert result.finetuned and not out.with_name("out.unfinished").exists()
    assert device == "cpu" or run.hardware.endswith("bfloat16")
    moved = changed(start, out)
    encoder = {name for name in moved if "encoder." in name or "audio_tower" in name}
    assert moved and bool(encoder) == options.get("encoder", family not in FAMILIES[-3:])
    assert not any("running_" in name or "feature_extractor" in name for name in moved)
    found = aw.Recognizer.load(out, language="en", device=device).transcribe(tmp_path / "test.jsonl")
    texts = [each.utterance.text for each in found], [each.text for each in found]
    assert aw.score(*texts, normalizer="lower").errors == result.systems[1].errors
    kind = getattr(tf, tf.AutoConfig.from_pretrained(out).architectures[0])
    assert not any(kind.from_pretrained(out, output_loading_info=True)[1].values())


@pytest.mark.parametrize("family", ["parakeet", "whisper"])
def test_merging_keeps_what_the_adapters_learned(tmp_path, family):
    learner = learner_for(model := load_trainable(build_any(tmp_path, family), "cpu"), True)
    weights = TrainedWeights(model.network, TrainingOptions(), True, False)

    def score():
        return learner.log_likelihoods(
            learner.hear([np.sin(np.arange(9000, dtype="f"))], ["en"]), [[[2, 1]]]
        ).item()

    plain = score()
    for each in weights.named.values():
        torch.nn.init.normal_(each, std=0.2)
    adapted = score()
    weights.merged()
    assert score() == pytest.approx(adapted, abs=1e-3) and abs(adapted - plain) > 1e-2


@pytest.mark.usefixtures("last_wins")
@pytest.mark.parametrize("family", ["wav2vec2", "tdt", "whisper"])
def test_mixed_precision_on_a_cpu(tmp_path, finetune, monkeypatch, family):
    monkeypatch.setattr(loop, "best_dtype", lambda _: torch.bfloat16)
    start = build_any(tmp_path, family)
    assert finetune(start, objective="mwer", epochs=1).training.hardware.endswith("bfloat16")
    assert changed(start, tmp_path / "out")
    assert {each.dtype for each in weights_of(tmp_path / "out").values()} <= {torch.float32, torch.int64}


def test_a_bare_encoder_gets_a_head_and_learns_to_hear(tmp_path, tones, run):
    start, out = build_encoder(tmp_path, tf.HubertModel), tmp_path / "out"
    config = json.loads(Path(start, "config.json").read_text())
    Path(start, "config.json").write_text(
        json.dumps(config | {key: 0.0 for key in config if key.endswith(("_prob", "dropout"))})
    )
    sets = "--train", tones("train", 4), "--dev", tones("dev", 4), "--test", tones("test", 8)
    options = "--full", "--epochs", 120, "--learning-rate", 0.01, "--unit", "char", "--device", "cpu"
    result = run("finetune", "--model", start, *sets, *options, "-o", out, "--json").json
    assert result["systems"][0]["wer"] == 1 and result["systems"][1]["wer"] < 0.4
    assert result["pairs"][0]["verdict"] == "better"
    assert set(tf.AutoProcessor.from_pretrained(out).tokenizer.get_vocab()) == {
        "<pad>",
        "<unk>",
        "|",
        "a",
        "b",
    }


def test_contrastive_training_lowers_its_loss_and_can_be_given_a_head(tmp_path, tones, run, finetune):
    start, out = build_encoder(tmp_path, tf.Wav2Vec2ForPreTraining), tmp_path / "encoder2"
    command = "finetune", "--objective", "contrastive", "--unlabelled", tones("audio", 20, words=4), "-o", out
    outcome = run(*command, "--model", start, "--learning-rate", 0.01, "--device", "cpu", "--json")
    assert outcome.json["after"] < outcome.json["before"] and outcome.json["interval"]["clusters"] == 6
    moved = changed(start, out)
    assert moved and not any("quantizer" in name or "project_q" in name for name in moved)
    assert finetune(out).finetuned
    assert "not a CTC model" in run(*command, "--model", tmp_path / "out").err


@pytest.mark.slow
def test_a_killed_run_ends_with_the_same_bytes(tmp_path, finetune, last_wins):
    start = build_any(tmp_path, "wav2vec2")
    options = {"epochs": 5, "batch_size": 2}
    whole = finetune(start, output=tmp_path / "whole", **options)
    script = f"""
import os, signal, numpy as np, afterword as aw
from afterword.models import vad
from afterword.training import loop, selection
vad._detector = type("Detector", (), {{"audio_forward": lambda _, x: np.ones(-(-len(x) // 512), "f")}})
loop._SAVE_SECONDS, loop._SAVE_SHARE, train = 0, 1e9, loop.Trainer._train
selection.Selection._lowest = lambda _, places: places[-1]
loop.Trainer._train = lambda self: os.kill(os.getpid(), signal.SIGKILL) if self._step == 5 else train(self)
aw.finetune({start!r}, train="train.jsonl", dev="dev.jsonl", test="test.jsonl", output="out", device="cpu",
    scoring=aw.ScoringOptions(language="en", normalizer="lower"), **{options!r})
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    assert not (tmp_path / "out").exists()
    assert stat.S_IMODE((tmp_path / "out.unfinished").stat().st_mode) == 0o700
    shutil.copytree(tmp_path / "out.unfinished", tmp_path / "other.unfinished")
    resumed = finetune(start, **options)
    assert resumed.training.resumed_at == 5 and resumed.training.checks == whole.training.checks
    assert not changed(tmp_path / "whole", tmp_path / "out")
    assert finetune(start, output=tmp_path / "other", seed=1, **options).training.resumed_at == 0


def test_a_frozen_encoder_hears_each_clip_once(tmp_path, finetune, last_wins, monkeypatch):
    from afterword.models.whisper import WhisperModel

    monkeypatch.setattr("afterword.models.pretrained.best_dtype", lambda _: torch.float32)
    heard, encode = [], WhisperModel.encode
    monkeypatch.setattr(
        WhisperModel, "encode", lambda self, clips: heard.extend(clips) or encode(self, clips)
    )
    finetune(build_any(tmp_path, "whisper"))
    assert len(heard) == 12


def test_no_model_is_loaded_for_transcripts_that_are_stored(tmp_path, tones, model):
    utterances, recognizer = read_manifest(tones("test", 2)), aw.Recognizer.load("scripted")
    with working_towards(tmp_path / "out") as work:
        first = work.transcribe(lambda: recognizer, "same", utterances, "", Progress())
        assert work.transcribe(pytest.fail, "same", utterances, "", Progress()) == first


class Scalar:
    """Stands for a network with one weight."""

    def __init__(self):
        self.value = torch.zeros(())

    def snapshot(self):
        return {"w": self.value.clone()}

    def restore(self, snapshot):
        self.value = snapshot["w"].clone()


@pytest.mark.parametrize(
    ("limit", "steps", "best"),
    [(1, [1, 4], 4), (0.1, [1, 4], 1), (0.25, [1, 4], 2), (0.1, [4], 1), (0.01, [4], 0), (1, [-1], 0)],
)
def test_the_best_checkpoint_respects_the_general_set(limit, steps, best):
    """Each unit of the weight gains a point on dev, and loses a tenth on the general set."""
    weights, selection = Scalar(), Selection(limit, False)

    def check(step, strength):
        value = float(weights.value)
        return selection.add(
            step, strength, None, Measures(0.5 - value / 100, 0.1 + value / 100, []), weights
        )

    for step, value in enumerate([0, *steps]):
        weights.value = torch.tensor(float(value))
        check(step, 1.0)
    selection.scale_back(weights, check)
    assert selection.snapshots[selection.best]["w"] == best


def test_forgetting_is_shown_and_nothing_worse_is_written(tmp_path, tones, run, monkeypatch):
    rates = iter([(0.5, 0.1), *[(0.2, 0.3)] * 9])
    add = Selection.add
    monkeypatch.setattr(
        Selection, "add", lambda *a: add(*a[:4], Measures(*next(rates), a[4].general_texts), a[5])
    )
    start, out, page = build_any(tmp_path, "wav2vec2"), tmp_path / "out", tmp_path / "report.html"
    sets = "--train", tones("train", 10), "--general", tones("general", 2)
    outcome = run("finetune", "--model", start, *sets, "--epochs", 1, "-o", out, "--report", page)
    assert outcome.status == 0 and not changed(start, out)
    for expected in (
        "forgets too much",
        "cost too much on the general set",
        "Of the 10 speakers, 2 were held out",
    ):
        assert expected in outcome.out and expected in page.read_text()
    assert stat.S_IMODE(out.stat().st_mode) == 0o700


def test_it_never_trains_on_what_it_measures(tmp_path, tones, finetune, write):
    rows = [json.loads(line) for name in ("train", "test") for line in (tmp_path / f"{name}.jsonl").open()]
    shutil.copy(tmp_path / rows[-1]["audio"], tmp_path / "copy.wav")
    rows[-1] |= {"audio": "copy.wav"}
    with pytest.warns(aw.AfterwordWarning, match="Left 4 training utterances out"):
        result = finetune(build_any(tmp_path, "wav2vec2"), train=write("both.jsonl", rows), epochs=1)
    assert result.training.examples == 4


def test_synthetic_speech_is_never_held_out_and_never_says_a_test_sentence(tmp_path, tones, finetune):
    start, synthetic = build_any(tmp_path, "wav2vec2"), tones("synthetic", 5, words=4, synthetic=True)
    with pytest.raises(aw.InputError, match="too little real speech"):
        finetune(start, train=synthetic, dev=None)
    with pytest.warns(aw.AfterwordWarning, match="Left out 2 synthetic utterances"):
        result = finetune(start, train=synthetic, test=tones("long", 2, words=4), epochs=1)
    assert result.synthetic == result.training.examples == 3


def test_unusable_rows_are_left_out_and_named(tmp_path, tones, run, write):
    rows = [json.loads(line) for line in tones("train", 6).open()]
    rows[0]["text"], rows[1]["text"] = "привет a", "a b " * 100
    rows[2]["audio"] = write("broken.wav", b"oops").name
    rows[3]["audio"] = write_audio(tmp_path / "long.wav", np.zeros(31 * 16000)).name
    sets = "--train", write("train.jsonl", rows), "--dev", tones("dev", 2)
    model = build_any(tmp_path, "wav2vec2")
    outcome = run("finetune", "--model", model, *sets, "--epochs", 1, "-o", tmp_path / "out", "--json")
    assert outcome.status == 1 and "broken.wav" in outcome.json["failures"][0]
    for expected in ("cannot write 'привет'", "over 30 s: 'long'", "too long for the audio: '1'"):
        assert expected in " ".join(outcome.json["warnings"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--objective", "wer"], "there is no objective"),
        (["--epochs", 0], "epochs must be"),
        (["--learning-rate", "nan"], "the learning rate must be"),
        (["--teacher", "x"], "none is given"),
        (["--freeze-encoder"], "all encoder"),
        (["--new-head", "--objective", "mwer"], "no hypotheses to rank"),
        (["--objective", "contrastive", "--as-written"], "has no transcripts"),
        (["--device", "tpu9"], "no device"),
    ],
)
def test_options_that_cannot_hold_are_explained(tmp_path, tones, run, options, message):
    model = build_any(tmp_path, "wav2vec2")
    outcome = run(
        "finetune", "--model", model, "--train", tones("train", 4), "-o", tmp_path / "out", *options
    )
    assert outcome.status == 2 and message in outcome.err and not list(tmp_path.glob("out*"))


def test_only_an_earlier_run_s_folder_is_replaced(tmp_path, finetune):
    start, out = build_any(tmp_path, "wav2vec2"), tmp_path / "out"
    with pytest.raises(aw.InputError, match="not a fine-tuned model's"):
        finetune(start, output=start)
    for _ in range(2):
        finetune(start, epochs=1)
    with pytest.raises(aw.InputError, match="holds the input"):
        finetune(out)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(aw.InputError, match="not a fine-tuned model's"):
        finetune(start)


def test_format_version_1_is_still_known(tmp_path):
    shutil.copy(Path(__file__).parent / "stored" / "finetune-v1.json", tmp_path / "finetune.json")
    (tmp_path / "model.safetensors").touch()
    assert check_destination(tmp_path, ()) is None


def test_a_step_that_is_not_finite_changes_nothing(tmp_path, finetune, last_wins, monkeypatch):
    surprise, calls = objectives.Likelihood._surprise, itertools.count()
    monkeypatch.setattr(
        objectives.Likelihood, "_surprise", lambda *a: surprise(*a) * (np.nan if next(calls) == 1 else 1)
    )
    start = build_any(tmp_path, "hubert")
    finetune(start, epochs=3)
    assert all(each.isfinite().all() for each in weights_of(tmp_path / "out").values())
    monkeypatch.setattr(objectives.Likelihood, "_surprise", lambda *a: surprise(*a) * np.nan)
    with pytest.raises(aw.InputError, match="lower --learning-rate"):
        finetune(start, epochs=9)
