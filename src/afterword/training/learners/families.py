"""Choosing the learner for a model."""

from typing import Any

from afterword.errors import InputError
from afterword.models.ctc import CTCModel
from afterword.models.families import Model
from afterword.models.generative import GenerativeModel
from afterword.models.transducer import TransducerModel
from afterword.models.whisper import WhisperModel
from afterword.training.learners.base import Learner
from afterword.training.learners.ctc import CTCLearner
from afterword.training.learners.generative import GenerativeLearner
from afterword.training.learners.transducer import TransducerLearner
from afterword.training.learners.whisper import WhisperLearner


def learner_for(model: Model, encoder: bool | None = None) -> Learner[Any]:
    """`encoder` says whether to train it. By default an attention model's is frozen."""
    if isinstance(model, CTCModel):
        if encoder is False:
            raise InputError("is a CTC model, which is all encoder. Leave out --freeze-encoder", model.name)
        return CTCLearner(model)
    if isinstance(model, TransducerModel):
        return TransducerLearner(model, encoder is not False)
    if isinstance(model, WhisperModel):
        return WhisperLearner(model, bool(encoder))
    assert isinstance(model, GenerativeModel)
    return GenerativeLearner(model, bool(encoder))
