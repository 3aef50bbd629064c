"""Damaged files give a result or an InputError, and nothing else.

For a longer run, set AFTERWORD_FUZZ to the number of cases for each file, and AFTERWORD_FUZZ_SEED.
"""

import contextlib
import copy
import json
import os
import random
import re
import shutil
import warnings
from pathlib import Path

import pytest
from test_transcript_files import CTM, ONE_RECORDING, STM

from afterword import AfterwordWarning, InputError, NgramModel, score_files
from afterword.confidence.calibration import Calibration
from afterword.formats.manifest import read_manifest
from afterword.formats.nbest import read_lists
from afterword.formats.phrase_file import read_phrases
from afterword.formats.scored.nist import read_uem
from afterword.formats.transcripts import save_transcripts
from afterword.formats.trials import read_trials
from afterword.lattices.slf import read_lattices
from afterword.recipe import Recipe
from afterword.records import Evidence, Span, Transcript
from afterword.voice.listening.key import ListeningKey
from afterword.voice.listening.ratings import read_ratings
from afterword.voice.prints import VoicePrints

CASES, SEED = int(os.environ.get("AFTERWORD_FUZZ", 10)), os.environ.get("AFTERWORD_FUZZ_SEED", "")
STORED = Path(__file__).parent / "stored"

NUMBERS = [
    "0",
    "-1",
    "1e29",
    "-1e29",
    "1e14",
    "1e308",
    "1e999",
    "nan",
    "-inf",
    "9" * 400,
    "9" * 5000,
    "1,234",
    "²",
    "٣",
]
PIECES = [
    *NUMBERS,
    *"\n\t \"',;|:=(){}[]/@\\<>*#.-_\0\x0c\ufeff\u2028\ufdd0\ufdd1\ufdd2\ufdd3İ中",
    "",
    "\n\n",
    "[" * 2000,
]
PIECES += ["null", "text", "id", "start", "-->", "=>", "<ALT>", "<ALT_END>", "<s>", "&#99999999;", "x" * 300]
VALUES = [
    None,
    True,
    0,
    -1,
    0.5,
    1e29,
    1e308,
    10**400,
    float("nan"),
    float("inf"),
    "",
    " ",
    "x",
    "1",
    "\0",
    "\ud800",
    "/",
]
VALUES += ["x" * 300, "a\nb", "[", [], {}, [[]], [None], [1, 2], ["a"], {"a": None}, [{}], {"text": 1}]

WORDS = [{"word": word, "start": i, "end": i + 1, "confidence": 0.5} for i, word in enumerate(["the", "cat"])]
NBEST = [{"text": "the cat", "scores": {"total": -1, "lm": -2}}, {"text": "a cat", "score": -2}]
ROW = {
    "id": "visit",
    "audio": "visit.wav",
    "start": 0,
    "end": 4,
    "text": "the cat",
    "speaker": "A",
    "language": "en",
}
ROW |= {"words": WORDS, "nbest": NBEST, "keywords": ["cat"], "entities": {"pet": ["cat"]}}
RTTM = "SPEAKER visit 1 0.5 2 <NA> <NA> Ann <NA> <NA>\nSPEAKER visit 1 2 1.5 <NA> <NA> Bo <NA> <NA>\n"
TRANSCRIPTS = ONE_RECORDING | {
    "choices.stm": "visit 1 A 0 4 { the / a { b / @ } } (cat) sat\n"
    "visit 1 A 4 5 IGNORE_TIME_SEGMENT_IN_SCORING\n",
    "choices.ctm": "visit 1 * * <ALT_BEGIN>\n"
    + CTM.replace("\n", "\nvisit 1 * * <ALT>\n", 1)
    + "visit 1 * * <ALT_END>\n",
    "rows.json": json.dumps([ROW]),
    "ids.txt": "1 the cat\n2 sat on\n3 it\n",
    "ids.tsv": 'visit\t"the\ncat"\nother\ta cat\n',
    "turns.rttm": RTTM,
}
SLF = """VERSION=1.0 UTTERANCE=a base=10 lmscale=2 wdpenalty=-1 acscale=1 tscale=1
start=0 end=2 N=3 L=3
I=0 t=0
I=1 t=0.5 W="the"
I=2 t=1
J=0 S=0 E=1 a=-1 l=-0.5
J=1 S=1 E=2 W=caf\\303\\251(2) a=-2 l=-1 r=1
J=2 S=0 E=2 W=!NULL a=-9
"""
ARPA = """\\data\\
ngram 1=4
ngram 2=2
\\1-grams:
-99 <s> -0.3
-0.6 </s>
-0.5 the -0.2
-0.7 cat
\\2-grams:
-0.1 <s> the
-0.2 the cat
\\end\\
"""
TOML = """extends = "basic"
skip = ["tags"]
[[step]]
replace = { "cat" = "hat", "sat on" = "" }
remove = ["uh"]
[[step]]
name = "notes"
before = "punctuation"
pattern = '(t)h{1,2}e'
with = '\\1'
"""
GLM = """;; rules
* copy_no_hit = 'T'
CAT => { CAT / HAT } / [ ] __ [ ]
;; INPUT_DEPENDENT_APPLICATION = "ctm"
[ ON] => [ (IN)]
"""


def beside(path, name, text):
    path.with_name(name).write_text(text, "utf-8")
    return path.with_name(name)


def scored(path):
    score_files(path, path)
    for sides in [
        (beside(path, "clean" + path.suffix, TRANSCRIPTS[path.name]), path),
        (path, beside(path, "words.ctm", CTM)),
    ]:
        with contextlib.suppress(InputError):
            score_files(*sides)


def normalized(path):
    score_files(beside(path, "r.stm", STM), beside(path, "h.ctm", CTM), normalizer=path)


def passed_on(path):
    save_transcripts([Transcript(each, None) for each in read_manifest(path)], path.with_name("out.jsonl"))


def ranked(path):
    lists = read_lists(path)
    save_transcripts(lists, path.with_name("out.jsonl"))
    with contextlib.suppress(InputError):
        save_transcripts(lists, path.with_name("out.srt"))


def searched(path):
    for lattice in read_lattices(path):
        lattice.nbest(3)
        lattice.confusion_network()


def recipe(path):
    if not path.with_name("lm.ngram").exists():
        shutil.copytree(STORED / "recipe-v4", path.parent, ignore=lambda *_: [path.name], dirs_exist_ok=True)
    Recipe.load(path.parent)


def calibrated(path):
    word = Span("a", 0, 1, 0.5, (), Evidence._make([0.5] * len(Evidence._fields)))
    assert 0 < Calibration.load(path).confidences([[word]])[0] < 1


def rated(path):
    read_ratings(ListeningKey.load(STORED / "listening-v1.key.json"), path)


def stored(name):
    return (STORED / name).read_text("utf-8")


FILES = {name: (text, scored) for name, text in TRANSCRIPTS.items()} | {
    "manifest.json": (json.dumps([ROW]), passed_on),
    "manifest.csv": ('Id;Audio;Start;Duration;Text;Phrases\n007;a.wav;0,5;2;"a; b";"[""a""]"\n', passed_on),
    "nbest.json": (json.dumps([ROW]), ranked),
    "nbest.csv": ("id,rank,acoustic,lm,text\na,1,-1,-2,the cat\na,2,-3,-1,a cat\n", ranked),
    "nbest.tsv": (
        "a\t1\t-1.5\tthe cat\na\t2\t-2\ta cat\n",
        lambda path: score_files(beside(path, "r.tsv", "a\tcat"), path),
    ),
    "phrases.txt": ("phrase,weight,sounds_like\nSiobhan,2,Shivon; shiv on\n", read_phrases),
    "phrases.json": (json.dumps(["a", {"phrase": "b", "weight": 2, "carriers": ["c"]}]), read_phrases),
    "trials.csv": ("label,enroll,test\n1,a,b\n0,a,c\n", read_trials),
    "trials.txt": ("a b target\na c nontarget\n", read_trials),
    "ratings.csv": ("rater,clip,rating\nAnn,c000000000000k,4\nBo,c000000000001k,2\n", rated),
    "scored.uem": ("visit 1 0 4.5\n", lambda path: read_uem(path.read_text("utf-8", "replace"), path)),
    "lattice.slf": (SLF, searched),
    "lm.arpa": (ARPA, NgramModel.load),
    "rules.toml": (TOML, normalized),
    "rules.glm": (GLM, normalized),
    "recipe.json": (stored("recipe-v4/recipe.json"), recipe),
    "learned.json": (stored("calibration-v1/learned.json"), calibrated),
    "piecewise.json": (stored("calibration-v1/piecewise.json"), calibrated),
    "prints.json": (stored("voice-prints-v1.json"), VoicePrints.load),
    "key.json": (stored("listening-v1.key.json"), ListeningKey.load),
}


def damaged_text(text, chance):
    parts = re.findall(r"-?\d[\d.]*|\w+|\W", text) or [""]
    at, end = sorted(chance.choices(range(len(parts)), k=2))
    numbers = [i for i, part in enumerate(parts) if part[-1:].isdigit()] or [at]
    match chance.randrange(7):
        case 0:
            del parts[at : chance.choice([end, None])]
        case 1:
            parts[at:at] = parts[at:end]
        case 2 | 3:
            parts[chance.choice(numbers)] = chance.choice(NUMBERS)
        case 4:
            parts[at], parts[end] = parts[end], parts[at]
        case _:
            parts[at : at + chance.randrange(2)] = [chance.choice(PIECES)]
    return "".join(parts)


def damaged_value(value, chance):
    if not (value and isinstance(value, list | dict)) or chance.random() < 0.1:
        return copy.deepcopy(chance.choice(VALUES))
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.1:
        del value[key]
    else:
        value[key] = damaged_value(value[key], chance)
    return value


def damaged(name, chance):
    text, as_value = FILES[name][0], name.endswith(".json") and chance.random() < 0.8
    for _ in range(chance.choice([1, 1, 2, 3])):
        text = json.dumps(damaged_value(json.loads(text), chance)) if as_value else damaged_text(text, chance)
    return text


@pytest.mark.parametrize("name", FILES)
def test_damage_gives_a_result_or_an_input_error(write, name):
    read, chance, faults = FILES[name][1], random.Random(name + SEED), {}
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", AfterwordWarning)
        read(write(name, FILES[name][0]))
        for text in (damaged(name, chance) for _ in range(CASES)):
            try:
                read(write(name, text))
            except InputError:
                pass
            except Exception:
                failure = pytest.ExceptionInfo.from_current()
                ours = [
                    each for each in failure.traceback if "afterword" in each.path.parts
                ] or failure.traceback
                place = f"{ours[-1].path.name}:{ours[-1].lineno + 1}"
                faults.setdefault(place, f"{place}: {failure.exconly()[:200]}, for {text!r:.600}")
    if faults:
        pytest.fail("\n".join(faults.values()), pytrace=False)
