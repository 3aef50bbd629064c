"""HTK's Standard Lattice Format."""

import contextlib
import graphlib
import math
import os
import re
import urllib.parse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from afterword.errors import InputError, counted, some
from afterword.formats.files import (
    PathLike,
    check_output,
    check_parent,
    files_under,
    plain_suffix,
    read_text,
    writing,
)
from afterword.formats.scored.documents import name_of
from afterword.formats.tables import signed
from afterword.grouping import rows_by
from afterword.lattices.graph import ARC
from afterword.lattices.lattice import Lattice, Origin
from afterword.records import Transcript

SUFFIXES = (".slf", ".lat", ".htk")

_OURS = "# afterword"  # a comment to other readers
_FIELD = re.compile(r'\b(\w+)=("(?:[^"\\]|\\.)*"(?!\S)|(?:\\.|\S)*)')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_SHORT = {"UTTERANCE": "U", "NODES": "N", "LINKS": "L", "WORD": "W", "START": "S", "END": "E"}
_SHORT |= {"time": "t", "acoustic": "a", "language": "l", "ngram": "n"}
_NO_WORD = re.compile(
    r"(?i)!(null|sent_start|sent_end|enter|exit|sil)|</?s>|<(sil|eps)>|\[silence\]|\+\+\w+\+\+|"
)
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")  # Sphinx numbers a word's pronunciations

_Fields = dict[str, str]
_Link = tuple[str, str, str, float, float, float]  # an ARC, with its nodes and word as the file has them
_Rows = list[tuple[int, _Fields]]  # with their lines


def holds_lattices(path: Path) -> bool:
    return path.is_dir() or plain_suffix(path) in SUFFIXES


def read_lattices(path: PathLike) -> list[Lattice]:
    """Read a file of one or more lattices, or a folder of such files."""
    path = Path(path)
    files = (
        [each for each in files_under(path) if plain_suffix(each) in SUFFIXES] if path.is_dir() else [path]
    )
    if not files:
        raise InputError(f"is a folder with no lattices ({', '.join(SUFFIXES)}) in it", path)
    lattices = [_lattice(*parts, file) for file in files for parts in _sections(file)]
    if repeated := [name for name, rows in rows_by(each.id for each in lattices).items() if len(rows) > 1]:
        raise InputError(f"repeats the ids {some(repeated)}. Give each lattice its own UTTERANCE", path)
    return lattices


def write_lattices(lattices: Iterable[Lattice], path: PathLike) -> None:
    """Write one file, if the name ends as a lattice's does, and otherwise a folder with a file for each."""
    with _writer(Path(path)) as write:
        for i, each in enumerate(lattices):
            write(each if each.id else replace(each, id=str(i)))


def writing_lattices(
    transcripts: Iterable[Transcript], path: Path, draft: Path | None = None
) -> Iterator[Transcript]:
    """Pass transcripts on, and write their lattices on the way."""
    with _writer(path, draft) as write:
        for each in transcripts:
            if each.lattice:
                write(each.lattice)
            yield each


@contextlib.contextmanager
def _writer(path: Path, draft: Path | None = None) -> Iterator[Callable[[Lattice], object]]:
    if plain_suffix(path) in SUFFIXES:
        with writing(path, draft=draft) as file:
            yield lambda lattice: file.write("".join(_lines(lattice)).encode(errors="backslashreplace"))
    else:
        yield lambda lattice: write_lattices([lattice], _file_in(path, lattice.id))


def check_destination(
    path: Path, names: Iterable[str], inputs: Iterable[Path], output: PathLike | None
) -> None:
    """Refuse, before any work is done, to write the lattices with these ids where they cannot go."""
    if output and Path(output).resolve() == path.resolve():
        raise InputError("cannot hold both the transcripts and the lattices", path)
    is_file = plain_suffix(path) in SUFFIXES
    check_parent(path if is_file else _file_in(path, "any"))
    if not os.path.exists(path):
        return
    taken = {each.resolve() for each in inputs}
    for target in [path] if is_file else (_file_in(path, name) for name in names):
        if os.path.isdir(target) or target.resolve() in taken:
            check_output(target, [target])


def _file_in(folder: Path, name: str) -> Path:
    escaped = re.sub(r'^\.|[\0-\x1f/\\:*?"<>|%]', lambda match: f"%{ord(match[0]):02X}", name)
    return folder / f"{escaped}.slf"


def _sections(path: Path) -> Iterator[tuple[_Rows, _Rows, _Rows]]:
    """Yield each lattice's header, nodes and links."""
    header: _Rows = []
    nodes: _Rows = []
    links: _Rows = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip() or (line.lstrip().startswith("#") and not line.startswith(_OURS)):
            continue
        fields = {_SHORT.get(name, name): value for name, value in _FIELD.findall(line)}
        if not fields:
            raise InputError(
                "is not an HTK lattice, whose lines hold fields such as I=0 or J=0", path, number
            )
        if "SUBLAT" in fields or ("I" in fields and "L" in fields):
            raise InputError("has sub-lattices. Expand them first", path, number)
        rows = links if "J" in fields else nodes if "I" in fields else header
        if rows is header and links:
            yield header, nodes, links
            header, nodes, links = (rows := []), [], []
        rows.append((number, fields))
    yield header, nodes, links


def _lattice(header_rows: _Rows, nodes: _Rows, links: _Rows, path: Path) -> Lattice:
    header = {name: value for _, fields in header_rows for name, value in fields.items()}
    top = header_rows[0][0] if header_rows else 1

    def setting(name: str, default: float) -> float:
        return signed(header.get(name, default), name, path, top)

    if (
        not links
        or setting("L", len(links)) != len(links)
        or (nodes and setting("N", len(nodes)) != len(nodes))
    ):
        cause = f"has {counted(len(nodes), 'node')} and {counted(len(links), 'link')}"
        cause += f", for N={header.get('N')} L={header.get('L')}"
        raise InputError(f"{cause}. It may be cut short" if links else "has no links", path, top)
    if (base := setting("base", math.e)) < 0 or base == 1:
        raise InputError(f"base must be that of a logarithm, or 0, not {base:g}", path, top)

    def score(fields: _Fields, name: str, line: int) -> float:
        if name not in fields:
            return 0.0
        value = signed(fields[name], name, path, line)
        return value * math.log(base) if base else math.log(max(value, 1e-300))

    described = {fields["I"]: (line, fields) for line, fields in nodes}
    scales = setting("acscale", 1), setting("prscale", 1)
    rows: list[_Link] = []
    for line, fields in links:
        source, target = fields.get("S"), fields.get("E")
        if source is None or target is None or (nodes and not (source in described and target in described)):
            raise InputError("a link needs S and E, which name two of the nodes", path, line)
        word = fields.get("W") or (described[target][1].get("W", "") if nodes else "")
        acoustic, lm, bias = (score(fields, name, line) for name in ("a", "l" if "l" in fields else "n", "r"))
        rows.append((source, target, word, scales[0] * acoustic, lm, scales[1] * bias))
    sources, targets = dict.fromkeys(row[0] for row in rows), dict.fromkeys(row[1] for row in rows)
    # One more node at each end, since a file may have several starts and ends, and a word on its start.
    for node in [header["start"]] if "start" in header else [each for each in sources if each not in targets]:
        rows.append((" start", node, described[node][1].get("W", "") if node in described else "", 0, 0, 0))
    for node in [header["end"]] if "end" in header else [each for each in targets if each not in sources]:
        rows.append((node, " end", "", 0, 0, 0))
    numbers = _in_order(rows, path, top)
    spelled = {word: _word(word) for word in dict.fromkeys(row[2] for row in rows)}
    words = {word: i for i, word in enumerate(dict.fromkeys(["", *spelled.values()]))}
    arcs = np.array([(numbers[s], numbers[e], words[spelled[w]], *rest) for s, e, w, *rest in rows], ARC)
    times = np.full(len(numbers), math.nan)
    for node, (line, fields) in described.items():
        if "t" in fields and node in numbers:
            times[numbers[node]] = signed(fields["t"], "t", path, line) * setting("tscale", 1)
    times[0], times[-1] = np.fmin.reduce(times), np.fmax.reduce(times)
    weights = setting("lmscale", 1), setting("wdpenalty", 0) * math.log(base or math.e)
    lattice = Lattice(list(words), arcs[np.argsort(arcs["target"], kind="stable")], times, *weights).pruned(
        math.inf
    )
    if not len(lattice.arcs):
        raise InputError("has no path from its start to its end", path, top)
    own, stated = urllib.parse.unquote(name_of(path)), _unescaped(header.get("U", ""))
    unknown = (setting(name, 0) for name in Origin._fields[2:])
    origin = Origin(header.get("labels", ""), header.get("lm", ""), *unknown)
    return replace(
        lattice, id=own if not stated or PurePosixPath(stated).stem == own else stated, origin=origin
    )


def _in_order(rows: list[_Link], path: Path, line: int) -> dict[str, int]:
    sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for source, target, *_ in rows:
        sorter.add(target, source)
    try:
        inner = [node for node in sorter.static_order() if not node.startswith(" ")]
    except graphlib.CycleError:
        raise InputError(
            "has a loop, as a grammar does. A recognizer's lattice has none", path, line
        ) from None
    return {node: i for i, node in enumerate([" start", *inner, " end"])}


def _word(field: str) -> str:
    word = _unescaped(field)
    return "" if _NO_WORD.fullmatch(word) else _VARIANT.sub("", word)


def _unescaped(field: str) -> str:
    """HTK writes each byte beyond ASCII as a backslash and three octal digits."""
    text = field[1:-1] if len(field) > 1 and field[0] == field[-1] == '"' else field
    plain = _ESCAPE.sub(lambda m: bytes([int(m[1], 8)]) if len(m[1]) == 3 else m[1], text.encode())
    return plain.decode(errors="replace")


def _escaped(text: str) -> str:
    text = re.sub(r"^['\"]|\\", r"\\\g<0>", text)
    return re.sub(r"\s", lambda match: "".join(f"\\{byte:03o}" for byte in match[0].encode()), text)


def _lines(lattice: Lattice) -> Iterator[str]:
    yield f"VERSION=1.0\nUTTERANCE={_escaped(lattice.id)}\n"
    yield f"lmscale={lattice.lm_weight:g} wdpenalty={lattice.length_weight:g}\n"
    if lattice.origin != Origin():
        yield " ".join([_OURS, *(f"{name}={x}" for name, x in lattice.origin._asdict().items())]) + "\n"
    yield f"N={len(lattice.times)} L={len(lattice.arcs)}\n"
    for node, time in enumerate(lattice.times.tolist()):
        yield f"I={node}\n" if math.isnan(time) else f"I={node} t={time:.3f}\n"
    words = [_escaped(word) or "!NULL" for word in lattice.words]
    for link, (source, target, word, acoustic, lm, bias) in enumerate(lattice.arcs.tolist()):
        reward = f" r={bias:.4f}" if bias else ""
        yield f"J={link} S={source} E={target} W={words[word]} a={acoustic:.4f} l={lm:.4f}{reward}\n"
