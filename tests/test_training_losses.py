"""MWER, and each family's likelihood against brute force and transformers."""

import itertools
import math

import numpy as np
import pytest
import torch
import transformers as tf
from tiny_models import build_any
from transformers.loss.loss_tdt import tdt_loss

from afterword import InputError, Utterance
from afterword.models.families import load_trainable
from afterword.models.second_pass import Question, SecondPass
from afterword.training import mwer_loss
from afterword.training.learners.families import learner_for
from afterword.training.learners.paths import moves_of, sum_over_paths
from afterword.training.options import TrainingOptions
from afterword.training.weights import TrainedWeights

pytestmark = pytest.mark.usefixtures("all_is_speech")


def clip(seconds, seed=0):
    return np.random.default_rng(seed).normal(size=round(16000 * seconds)).astype(np.float32) / 10


def test_the_gradient_of_the_worked_example():
    scores = torch.tensor([0.4, 0.3, 0.3]).log().requires_grad_()
    loss = mwer_loss(scores - 7, torch.tensor([1, 0, 1]))
    loss.backward()
    assert loss.item() == pytest.approx(0.7 - 2 / 3, abs=1e-6)
    assert scores.grad.tolist() == pytest.approx([0.12, -0.21, 0.09], abs=1e-6)


@pytest.mark.parametrize("by_mask", [True, False])
def test_padded_batches_equal_their_lists_one_by_one(by_mask):
    torch.manual_seed(0)
    scores = torch.randn(2, 3, 5, dtype=torch.float64, requires_grad=True)
    errors, mask = torch.randint(0, 9, (2, 3, 5)).double(), torch.rand(2, 3, 5) < 0.7
    mask[0, 0] = False
    given = scores.masked_fill(~mask, math.nan if by_mask else -math.inf), errors.masked_fill(~mask, math.nan)
    given += (mask,) * by_mask
    expected = [
        (own[kept].softmax(0) * (count[kept] - count[kept].mean())).sum()
        for own, count, kept in zip(*(each.flatten(0, 1) for each in (scores, errors, mask)), strict=True)
    ]
    assert torch.allclose(mwer_loss(*given, reduction="none").flatten(), torch.stack(expected))
    assert torch.allclose(mwer_loss(*given, reduction="sum"), sum(expected))
    ours, theirs = (torch.autograd.grad(loss, scores)[0] for loss in (mwer_loss(*given), sum(expected) / 5))
    assert torch.allclose(ours, theirs)


def test_half_precision_and_huge_scores_stay_finite():
    scores = torch.tensor([[-3000.0, -3040.0]], dtype=torch.bfloat16, requires_grad=True)
    (loss := mwer_loss(scores, [[0, 2]])).backward()
    assert loss.item() == pytest.approx(-1, abs=1e-5) and scores.grad.isfinite().all()


def test_shapes_must_agree():
    with pytest.raises(InputError, match=r"errors has the shape \[3\], and log_probs has \[3, 3\]"):
        mwer_loss(torch.zeros(3, 3), torch.zeros(3))


@pytest.mark.parametrize("durations", [(), (0, 1, 2), (1, 3)])
@pytest.mark.parametrize(("frames", "labels"), [(1, 0), (1, 2), (4, 0), (5, 3)])
def test_the_transducer_sum_equals_all_paths(durations, frames, labels):
    torch.manual_seed(0)
    moves = moves_of(durations)
    weights = torch.randn(frames, labels + 1, len(moves), dtype=torch.float64, requires_grad=True)

    def paths(t, u):
        for k, (ahead, writes) in enumerate(moves):
            if (t + ahead, u, writes) == (frames, labels, 0):
                yield weights[t, u, k]
            elif t + ahead < frames and u + writes <= labels:
                yield from (weights[t, u, k] + rest for rest in paths(t + ahead, u + writes))

    total, every = sum_over_paths(weights, moves), list(paths(0, 0))
    (gradient,) = torch.autograd.grad(total, weights)
    if not every:
        assert total == -math.inf and not gradient.any()
        return
    expected = torch.stack(every).logsumexp(0)
    assert torch.allclose(total, expected) and torch.allclose(
        gradient, torch.autograd.grad(expected, weights)[0]
    )


@pytest.mark.parametrize("most_logits", [1 << 23, 40])
def test_tdt_equals_transformers(tmp_path, monkeypatch, most_logits):
    monkeypatch.setattr("afterword.training.learners.transducer._MOST_LOGITS", most_logits)
    name, lists = build_any(tmp_path, "tdt"), [[[0, 1, 2], [3]], [[2, 2]]]
    learner = learner_for(load_trainable(name, "cpu"))
    clips, network = [clip(1), clip(0.7, 1)], tf.AutoModelForTDT.from_pretrained(name).eval()
    learner.model.network.requires_grad_()
    ours, expected = learner.log_likelihoods(learner.hear(clips, [None] * 2), lists), []
    for samples, texts in zip(clips, lists, strict=True):
        inputs = tf.AutoFeatureExtractor.from_pretrained(name)(
            samples, sampling_rate=16000, return_tensors="pt"
        )
        for tokens in texts:
            logits = network(**inputs, decoder_input_ids=torch.tensor([[4, *tokens]])).logits
            sizes = network.get_audio_features(**inputs).attention_mask.sum(1), torch.tensor([len(tokens)])
            parts = logits[..., :5], logits[..., 5:], torch.tensor([tokens])
            expected.append(-tdt_loss(*parts, *sizes, 4, [0, 1, 2], reduction="sum"))
    assert torch.allclose(ours, torch.stack(expected), atol=1e-3)
    assert torch.autograd.grad(ours.sum(), learner.model.network.joint.head.weight)[0].abs().sum() > 0


def test_ctc_equals_transformers_and_refuses_what_does_not_fit(tmp_path):
    name = build_any(tmp_path, "wav2vec2")
    learner, samples = learner_for(load_trainable(name, "cpu")), clip(0.5)
    scores = learner.log_likelihoods(learner.hear([samples], [None]), [[[2, 3, 3], [], [2] * 13]])
    inputs = tf.AutoFeatureExtractor.from_pretrained(name)(samples, sampling_rate=16000, return_tensors="pt")
    expected = (
        tf.AutoModelForCTC.from_pretrained(name).eval()(**inputs, labels=torch.tensor([[2, 3, 3]])).loss
    )
    assert scores[0].item() == pytest.approx(-expected.item(), rel=1e-4)
    assert scores[1].isfinite() and scores[2] == -math.inf


@pytest.mark.parametrize("few", [0, 100])
def test_whisper_and_its_gradients_equal_transformers(tmp_path, monkeypatch, few):
    monkeypatch.setattr("afterword.training.learners.whisper._FEW_TOKENS", few)
    learner = learner_for(model := load_trainable(build_any(tmp_path, "whisper"), "cpu"))
    for name, weights in model.network.named_parameters():
        if name.endswith("bias"):
            weights.normal_(std=0.3)
    trained = list(TrainedWeights(model.network, TrainingOptions(rank=2), False, False).named.values())
    for weights in trained:
        torch.nn.init.normal_(weights, std=0.2)
    heard, lists = learner.hear([clip(1), clip(2, 1)], ["en", "de"]), [[[0, 1, 3], [0, 1], [2], []], [[2, 1]]]
    ours, expected = learner.log_likelihoods(heard, lists), []
    for each, texts in zip(heard, lists, strict=True):
        for tokens in texts:
            given = torch.tensor([[*model.opening(each.language, ""), *tokens]])
            logits = model.network(encoder_outputs=(each.states[None],), decoder_input_ids=given).logits[
                0, 3:
            ]
            expected.append(logits.log_softmax(1)[range(len(logits)), [*tokens, model.end]].sum())
    assert torch.allclose(ours, torch.stack(expected), atol=1e-3)
    for a, b in zip(
        *(torch.autograd.grad(total, trained) for total in (ours.sum(), sum(expected))), strict=True
    ):
        assert torch.allclose(a, b, atol=2e-3, rtol=1e-2)


@pytest.mark.parametrize("family", ["moonshine", "speech-llm"])
def test_other_attention_models_equal_their_own_search_steps(tmp_path, monkeypatch, family):
    monkeypatch.setattr("afterword.models.pretrained.best_dtype", lambda _: torch.float32)
    name, texts = build_any(tmp_path, family), [" a Ab.", " ab", "b"]
    learner = learner_for(model := load_trainable(name, "cpu"))
    ours = learner.log_likelihoods(learner.hear([clip(1)], [None]), [list(map(model.tokens_of, texts))])
    (expected,) = SecondPass(name, "cpu").score([Question(Utterance("a"), texts, clip(1))])
    assert ours.tolist() == pytest.approx(expected.tolist(), abs=1e-3)


def test_rnnt_gives_a_distribution_over_texts(tmp_path):
    learner = learner_for(model := load_trainable(build_any(tmp_path, "rnnt"), "cpu"))
    model.network.joint.head.bias[4] += 7  # so that long texts are rare
    texts = [list(each) for size in range(4) for each in itertools.product(range(4), repeat=size)]
    total = learner.log_likelihoods(learner.hear([clip(0.5)], [None]), [texts]).exp().sum()
    assert total.item() == pytest.approx(1, abs=1e-3)
