"""The model adapter, on tiny models of each architecture built from a config."""

import tracemalloc

import numpy as np
import pytest
import torch
import transformers as tf
from helpers import write_audio
from tiny_models import WAVE, build_ctc

from afterword import InputError, Recognizer, Utterance
from afterword.models import emissions as pipeline
from afterword.models.ctc import CTCModel


def noise(seconds, seed=0):
    return np.random.default_rng(seed).normal(size=round(16000 * seconds)).astype(np.float32) / 10


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))],
)
@pytest.mark.parametrize(
    ("family", "hop"), [("wav2vec2", 320), ("hubert", 320), ("parakeet", 1280), ("w2v-bert", 320)]
)
def test_batching_does_not_change_the_output(tmp_path, monkeypatch, family, hop, device):
    monkeypatch.setattr(pipeline, "_is_speechless", lambda *_: False)
    model = CTCModel(build_ctc(tmp_path, family), device)
    assert (model.hop, model.can_pad) == (hop, family != "wav2vec2")
    lengths = [2.0, 0.01, 1.83, 2.0, 1.71]
    files = [
        write_audio(tmp_path / f"{i}.wav", noise(s, i), codec="pcm_f32le") for i, s in enumerate(lengths)
    ]
    chunks = list(pipeline.emissions(model, [Utterance(file.stem, file) for file in files], lambda _: None))
    assert [chunk.utterance.audio for chunk in chunks] == files
    for i, chunk in enumerate(chunks):
        assert chunk.frames == pytest.approx(model.log_probs([noise(lengths[i], i)])[0], abs=0.05)


def test_long_audio_keeps_its_frames_and_its_memory_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr("afterword.models.batching.POOL_SECONDS", 60)
    model, peaks = CTCModel(build_ctc(tmp_path, "wav2vec2"), "cpu"), []
    for seconds in (150, 600):
        utterance = Utterance("long", write_audio(tmp_path / "long.wav", noise(seconds)))
        heard = []
        tracemalloc.start()
        frames = sum(len(chunk.frames) for chunk in pipeline.emissions(model, [utterance], heard.append))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert (frames, sum(heard)) == (seconds * 50 - 1, seconds)
    assert peaks[1] < 1.2 * peaks[0]


def test_models_that_cannot_serve_are_explained(tmp_path):
    tf.BertConfig().save_pretrained(tmp_path / "bert")
    tf.Wav2Vec2Model(tf.Wav2Vec2Config(**WAVE)).save_pretrained(tmp_path / "encoder")
    for name, message in [
        ("bert", "is a bert model"),
        ("encoder", "fine-tuned for CTC"),
        ("no", "not a folder"),
    ]:
        with pytest.raises(InputError, match=message):
            Recognizer.load(tmp_path / name)
    with pytest.raises(InputError, match="cannot be loaded"):
        Recognizer.load(tmp_path)
    with pytest.raises(InputError, match="no device 'gpu'"):
        Recognizer.load(tmp_path, device="gpu")


@pytest.mark.parametrize("family", ["wav2vec2", "hubert", "parakeet", "w2v-bert"])
def test_packing_does_not_change_the_output(tmp_path, family):
    model = CTCModel(build_ctc(tmp_path, family), "cpu", torch.float32)
    (before,) = model.log_probs([noise(1)])
    model.pack()
    assert model.log_probs([noise(1)])[0] == pytest.approx(before, abs=1e-4)
