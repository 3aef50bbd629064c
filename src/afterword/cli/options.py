"""Options that several commands share, so that they are named and explained once."""

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from afterword.errors import InputError

Audio = Annotated[list[Path], Argument(help="Audio files, folders and manifests.", metavar="AUDIO...")]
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
Language = Annotated[str | None, Option(help="Such as en. Default: the language column.", metavar="CODE")]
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
            rooms += _numbers(text, "s") if _numbers(text, "s") else [Path(text)]
        levels = numbers_in(self.snr, "db", "--snr takes numbers of dB, such as 20,10,0")
        return {"noise": self.noise or (), "snr": levels, "reverb": rooms}


def numbers_in(texts: list[str] | None, unit: str, expected: str) -> list[float]:
    if wrong := [text for text in texts or () if not _numbers(text, unit)]:
        raise InputError(f"{expected}, not {wrong[0]!r}")
    return [number for text in texts or () for number in _numbers(text, unit)]


def _numbers(text: str, unit: str) -> list[float]:
    """Return none unless the text is all numbers."""
    with contextlib.suppress(ValueError):
        return list(map(float, text.lower().replace(unit, " ").replace(",", " ").split()))
    return []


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
