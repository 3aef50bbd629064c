"""Options that several commands share, so that they are named and explained once."""

import contextlib
import dataclasses
import functools
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, BadParameter, Option

from afterword.errors import InputError

Number = TypeVar("Number", int, float)

_AUDIO = Argument(help="Audio files, folders and manifests.", metavar="AUDIO")
Audio = Annotated[list[Path], _AUDIO]
OptionalAudio = Annotated[list[Path] | None, _AUDIO]
StartingModel = Annotated[str, Option(help="A model's hub name or folder.", metavar="NAME")]
RECOGNIZER_HELP = "A recipe folder, or a model's hub name or folder."
TestSet = Annotated[
    Path | None, Option(help="Labelled audio to judge on. Default: half of --dev.", metavar="MANIFEST")
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON. Rates are fractions.")]
AlwaysJson = Annotated[bool, Option("--json", help="Changes nothing: the output is JSON Lines.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.", metavar="NAME")]
LM_HELP = "An n-gram model: native, ARPA, a KenLM binary, or a pyctcdecode folder or hub repository."
Lm = Annotated[Path | None, Option(help=LM_HELP, metavar="FILE")]
NeuralLm = Annotated[
    str | None, Option(help="A causal LM whose tokenizer is like the model's. Not for CTC.", metavar="NAME")
]
Prompt = Annotated[
    str | None, Option(help="For Whisper: text that the speech seems to follow.", metavar="TEXT")
]
Order = Annotated[int, Option(help="The length of the longest n-grams.", metavar="N")]
PhraseFile = Annotated[
    Path | None,
    Option(
        help="Phrases to favour: one a line, or columns: phrase, weight, sounds_like and carriers.",
        metavar="FILE",
    ),
]
Carriers = Annotated[
    list[str] | None,
    Option(help="Favour the phrases only straight after this, such as call, or call,text.", metavar="WORDS"),
]
Vocabulary = Annotated[
    Path | None, Option(help="Write only these words, one a line, and the phrases.", metavar="FILE")
]
RescoreLm = Annotated[
    list[str] | None,
    Option(
        help="Rescore with an n-gram model or a causal LM. Repeat it for one of each.", metavar="FILE|NAME"
    ),
]
SecondPass = Annotated[
    str | None, Option(help="Rescore against the audio with a model such as Whisper.", metavar="NAME")
]
Lattices = Annotated[
    Path | None, Option(help="Also write HTK lattices: a folder, or one .slf file.", metavar="PATH")
]
TranscriptFile = Annotated[
    Path | None, Option("--output", "-o", help="A .jsonl, .txt, .ctm, .srt or .vtt file.", metavar="FILE")
]
Scheduler = Annotated[
    str | None,
    Option(help="Spread the work over a Dask cluster: its address or scheduler file.", metavar="ADDRESS"),
]
Rate = Annotated[
    int, Option(min=4000, max=384_000, help="Of raw 16-bit mono audio, with - as AUDIO.", metavar="HZ")
]
Speakers = Annotated[
    int | None, Option(help="How many speak in each recording. Default: estimated.", metavar="N")
]
Prints = Annotated[Path | None, Option(help="Name the speakers who have voice prints here.", metavar="FILE")]
RowFile = Annotated[
    Path | None, Option("--output", "-o", help="A .jsonl file. Default: standard output.", metavar="FILE")
]
Voices = Annotated[
    list[str] | None,
    Option("--voice", help="Piper voices: hub names or .onnx files, with any :SPEAKER.", metavar="NAME..."),
]
Report = Annotated[Path | None, Option(help="Also write a report to read in a browser.", metavar="OUT.html")]

Normalizer = Annotated[
    str | None,
    Option(
        help="none, lower, basic, english, whisper, or a .toml or .glm file. Default: by language.",
        metavar="NAME",
    ),
]
Language = Annotated[
    str | None, Option(help="The language spoken, such as en. Default: the language column.", metavar="CODE")
]
Columns = Annotated[
    str | None, Option(help="The columns of references without a header, such as id,text.", metavar="NAMES")
]
HypColumns = Annotated[
    str | None,
    Option(help="The columns of hypotheses without a header, such as id,score,text.", metavar="NAMES"),
]


@dataclasses.dataclass(frozen=True)
class RecognizerOptions:
    """What `transcribe` and `evaluate` can ask of a model."""

    lm: Lm = None
    phrases: PhraseFile = None
    carrier: Carriers = None
    vocabulary: Vocabulary = None
    neural_lm: NeuralLm = None
    rescore_lm: RescoreLm = None
    second_pass: SecondPass = None
    prompt: Prompt = None
    beam: Annotated[int | None, Option(help="Hypotheses kept per step; 1 is greedy.", metavar="N")] = None
    patience: Annotated[
        float | None, Option(help="For attention models: stop once this many beams have ended.", metavar="X")
    ] = None
    keep_faint: Annotated[
        bool, Option("--keep-faint", help="Keep unsure text for what may be only noise.")
    ] = False
    device: Device = "auto"

    def as_settings(self) -> dict[str, Any]:
        given = vars(self) | {"rescore_lm": self.rescore_lm or ()}
        return {"carriers": given.pop("carrier") or ()} | given


@dataclasses.dataclass(frozen=True)
class ConditionOptions:
    """What `evaluate` and `speak` can lay over audio."""

    noise: Annotated[
        list[str] | None, Option(help="Noise to add. May be repeated.", metavar="FILE|white")
    ] = None
    snr: Annotated[
        list[str] | None,
        Option(help="The noise's signal-to-noise ratios. Default: 20,10,5,0.", metavar="DB,..."),
    ] = None
    reverb: Annotated[
        list[str] | None,
        Option(help="Rooms: reverberation times, or an impulse response.", metavar="SECONDS,...|FILE"),
    ] = None

    def as_arguments(self) -> dict[str, Any]:
        rooms: list[float | Path] = []
        for text in self.reverb or ():
            rooms += _numbers(text, float, "s") or [Path(text)]
        levels = numbers_in(self.snr, float, "--snr takes numbers of dB, such as 20,10,0", "db")
        return {"noise": self.noise or (), "snr": levels, "reverb": rooms}


def numbers_in(
    texts: list[str] | None, kind: Callable[[str], Number], expected: str, unit: str = ""
) -> list[Number]:
    """Read an option's numbers, between commas or spaces. Each may be followed by the `unit`."""
    if not texts:
        return []
    if not (numbers := _numbers(text := " ".join(texts), kind, unit)):
        raise InputError(f"{expected}, not {text!r}")
    return numbers


def _numbers(text: str, kind: Callable[[str], Number], unit: str) -> list[Number]:
    """Return none unless the text is all numbers."""
    bare = text.lower().replace(unit, " ") if unit else text
    with contextlib.suppress(ValueError):
        return list(map(kind, bare.replace(",", " ").split()))
    return []


def parse_rate(text: str | float) -> float:
    """Take 12%, 12 and 0.12 alike."""
    text = str(text)  # a default comes as a number
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise BadParameter("give a rate such as 12% or 0.12")
    return value / 100 if text.endswith("%") or value > 1 else value


def column_names(names: str | None) -> list[str] | None:
    return None if names is None else [name.strip().lower() for name in names.split(",")]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take options in groups. Each dataclass in its signature is spread out for Typer."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in own if dataclasses.is_dataclass(each.annotation)
    }
    spread = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for each in own
        for parameter in (
            inspect.signature(groups[each.name]).parameters.values() if each.name in groups else [each]
        )
    ]

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in dataclasses.fields(group)})
        command(**given)

    gathered.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gathered
