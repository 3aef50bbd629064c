"""A CTC model whose output is written by hand."""

from helpers import LETTERS, speak

from afterword.models.ctc import CTCModel

ENDINGS = [
    *("alfa", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel"),
    *("india", "juliett", "kilo", "lima", "mike", "oscar", "papa", "quebec"),
]


class ScriptedModel(CTCModel):
    """Hears "take metformen" and the ending that a clip's length names."""

    name, labels, blank, rate, hop, can_pad = "scripted", LETTERS, 0, 16000, 320, False

    hardware = "paper"

    class device:
        type = "cpu"

    def __init__(self):
        self.heard = []

    def log_probs(self, clips):
        self.heard += map(len, clips)
        unsure = {"e": 0.7, "i": 0.3}
        return [speak(LETTERS, "take metform", unsure, "n " + ENDINGS[len(clip) % 16]) for clip in clips]
