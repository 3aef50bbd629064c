"""Adapt a speech recognizer with text and phrases, and prove the gain.

Names are imported when first used, so Numba and torch start only when they are needed.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from afterword.adapt.job import adapt_model as adapt_model
    from afterword.adapt.results import Adaptation as Adaptation
    from afterword.batch.job import transcribe_files as transcribe_files
    from afterword.combining.job import combine as combine
    from afterword.combining.job import combine_files as combine_files
    from afterword.confidence.calibration import Calibration as Calibration
    from afterword.confidence.job import apply_calibration as apply_calibration
    from afterword.confidence.job import calibrate as calibrate
    from afterword.errors import AfterwordError as AfterwordError
    from afterword.errors import AfterwordWarning as AfterwordWarning
    from afterword.errors import InputError as InputError
    from afterword.evaluation.job import evaluate as evaluate
    from afterword.evaluation.results import Evaluation as Evaluation
    from afterword.fusion.weights import Weights as Weights
    from afterword.lattices.confusion import ConfusionNetwork as ConfusionNetwork
    from afterword.lattices.lattice import Lattice as Lattice
    from afterword.lattices.slf import read_lattices as read_lattices
    from afterword.lattices.slf import write_lattices as write_lattices
    from afterword.lm.model import NgramModel as NgramModel
    from afterword.lm.reshaping import mix_lms as mix_lms
    from afterword.lm.reshaping import prune_lm as prune_lm
    from afterword.recognizer import Recognizer as Recognizer
    from afterword.records import Evidence as Evidence
    from afterword.records import Hypothesis as Hypothesis
    from afterword.records import Partial as Partial
    from afterword.records import Phrase as Phrase
    from afterword.records import Transcript as Transcript
    from afterword.records import Update as Update
    from afterword.records import Utterance as Utterance
    from afterword.records import Word as Word
    from afterword.report.listening import make_listening_test as make_listening_test
    from afterword.report.page import write_report as write_report
    from afterword.rescoring.correction import Corrector as Corrector
    from afterword.rescoring.job import rescore_files as rescore_files
    from afterword.rescoring.rescorer import Rescorer as Rescorer
    from afterword.scoring.calls import compare as compare
    from afterword.scoring.calls import compare_files as compare_files
    from afterword.scoring.calls import normalize as normalize
    from afterword.scoring.calls import score as score
    from afterword.scoring.calls import score_files as score_files
    from afterword.scoring.comparison import Comparison as Comparison
    from afterword.scoring.options import ScoringOptions as ScoringOptions
    from afterword.scoring.results import DiarizationScore as DiarizationScore
    from afterword.scoring.results import Score as Score
    from afterword.search.decoder import CTCDecoder as CTCDecoder
    from afterword.search.pruning import Pruning as Pruning
    from afterword.training.job import finetune as finetune
    from afterword.training.pretraining import pretrain as pretrain
    from afterword.training.results import Finetuning as Finetuning
    from afterword.voice.corpus import speak_corpus as speak_corpus
    from afterword.voice.diarization import Diarizer as Diarizer
    from afterword.voice.diarization import diarize as diarize
    from afterword.voice.embedding import embed_voices as embed_voices
    from afterword.voice.language import detect_language as detect_language
    from afterword.voice.listening.analysis import score_listening_test as score_listening_test
    from afterword.voice.listening.round_trip import round_trip as round_trip
    from afterword.voice.prints import VoicePrints as VoicePrints
    from afterword.voice.speakers import enroll as enroll
    from afterword.voice.speakers import identify as identify
    from afterword.voice.speakers import verify as verify
    from afterword.voice.synthesis import speak as speak
    from afterword.voice.trials import score_trials as score_trials
    from afterword.voice.wake.measuring import measure_wake_word as measure_wake_word
    from afterword.voice.wake.spotting import WakeWord as WakeWord
    from afterword.voice.wake.training import train_wake_word as train_wake_word

__version__ = "0.9.0"

_EXPORTS = {
    "adapt.job": ("adapt_model",),
    "adapt.results": ("Adaptation",),
    "batch.job": ("transcribe_files",),
    "combining.job": ("combine", "combine_files"),
    "confidence.calibration": ("Calibration",),
    "confidence.job": ("apply_calibration", "calibrate"),
    "errors": ("AfterwordError", "AfterwordWarning", "InputError"),
    "evaluation.job": ("evaluate",),
    "evaluation.results": ("Evaluation",),
    "fusion.weights": ("Weights",),
    "lattices.confusion": ("ConfusionNetwork",),
    "lattices.lattice": ("Lattice",),
    "lattices.slf": ("read_lattices", "write_lattices"),
    "lm.model": ("NgramModel",),
    "lm.reshaping": ("mix_lms", "prune_lm"),
    "recognizer": ("Recognizer",),
    "records": ("Evidence", "Hypothesis", "Partial", "Phrase", "Transcript", "Update", "Utterance", "Word"),
    "report.listening": ("make_listening_test",),
    "report.page": ("write_report",),
    "rescoring.correction": ("Corrector",),
    "rescoring.job": ("rescore_files",),
    "rescoring.rescorer": ("Rescorer",),
    "scoring.calls": ("compare", "compare_files", "normalize", "score", "score_files"),
    "scoring.comparison": ("Comparison",),
    "scoring.options": ("ScoringOptions",),
    "scoring.results": ("DiarizationScore", "Score"),
    "search.decoder": ("CTCDecoder",),
    "search.pruning": ("Pruning",),
    "training.job": ("finetune",),
    "training.pretraining": ("pretrain",),
    "training.results": ("Finetuning",),
    "voice.corpus": ("speak_corpus",),
    "voice.diarization": ("Diarizer", "diarize"),
    "voice.embedding": ("embed_voices",),
    "voice.language": ("detect_language",),
    "voice.listening.analysis": ("score_listening_test",),
    "voice.listening.round_trip": ("round_trip",),
    "voice.prints": ("VoicePrints",),
    "voice.speakers": ("enroll", "identify", "verify"),
    "voice.synthesis": ("speak",),
    "voice.trials": ("score_trials",),
    "voice.wake.measuring": ("measure_wake_word",),
    "voice.wake.spotting": ("WakeWord",),
    "voice.wake.training": ("train_wake_word",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = list(_MODULES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'afterword' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"afterword.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
