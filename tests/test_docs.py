"""The manual: its examples run, its links resolve, and its Python reference agrees with the code.

A page's `sh` and `python` blocks run in order, in a scratch folder of the stand-ins in manual_inputs.py. A
`text` block straight after one is its output, with `...` for what is left out.
"""

import ast
import inspect
import operator
import pkgutil
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import manual_inputs
import pytest
import typer

import afterword as aw
from afterword.cli.commands import COMMANDS, app_with
from afterword.cli.main import _spread_lists

ROOT = Path(__file__).parent.parent
PAGES = [path.relative_to(ROOT).as_posix() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))]

# A line that matches is not run. Any `afterword` command in it is still parsed.
NOT_RUN = {
    r"^(pip install|make) ": "sets up the environment that these tests run in",
    r"^cd benchmarks ": "takes hours, and needs the public data",
    r" --correct-at ": "needs a chat server",
}
CLUSTER_SCRIPT = "dask scheduler"  # nor is a block that holds this: it needs GPUs or SLURM
# These show a real model's output, which the stand-ins cannot give. See test_the_clinic_example.
REAL_OUTPUT = ("README.md", "docs/walkthrough.md")
OTHER_PROGRAMS_OPTIONS = ("--resolution", "--dashboard-address", "--help", "--no-deps")

FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples_of(page):
    return [each for each in FENCE.findall(read(page)) if each[0] in ("sh", "python", "toml")]


def parse(arguments):
    """Raise for an unknown command or option, or a missing value."""
    command, arguments = typer.main.get_command(app_with(COMMANDS)), _spread_lists(arguments)
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    command.make_context("afterword", arguments)


def run_shell(script, run, monkeypatch):
    printed = ""
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if CLUSTER_SCRIPT in script or any(re.search(pattern, line) for pattern in NOT_RUN):
            if "afterword" in words[:1]:
                parse(words[1:])
        elif words[:1] == ["cd"]:
            shutil.copytree(ROOT / words[1], ".", dirs_exist_ok=True)
        elif words:
            printed += run_command(words, run, monkeypatch)
            manual_inputs.rate_any_listening_test()
    return printed


def run_command(words, run, monkeypatch):
    piped = b""
    if "|" in words:
        (source, *arguments), words = words[: words.index("|")], words[words.index("|") + 1 :]
        second_of_sound = (manual_inputs.tone(0, 16_000) * 2**15).astype("<i2").tobytes()
        piped = {"echo": f"{' '.join(arguments)}\n".encode(), "arecord": second_of_sound}[source]
    assert words[0] == "afterword", "run it here, or give the reason in NOT_RUN"
    Path(".piped").write_bytes(piped)
    with Path(".piped").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        outcome = run(*words[1:])
    assert outcome.status == 0, f"{shlex.join(words)}\n{outcome.err}"
    return outcome.out


def run_python(source, variables, capsys):
    capsys.readouterr()
    for statement in ast.parse(source).body:
        try:
            exec(compile(ast.Module([statement], []), "<example>", "exec"), variables)
        except Exception as error:
            error.add_note(f"In the example: {ast.unparse(statement)}")
            raise
        manual_inputs.rate_any_listening_test()
    return capsys.readouterr().out


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return manual_inputs.make_inputs(tmp_path_factory.mktemp("manual"))


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)])
def test_the_examples_run(page, inputs, tmp_path, monkeypatch, run, capsys, all_is_speech):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "scratch", symlinks=True))
    for name, stand_in in manual_inputs.PATCHES.items():
        monkeypatch.setattr(name, stand_in)
    variables = manual_inputs.variables()
    for kind, source, shown in examples_of(page):
        if kind == "toml":  # a file that the page goes on to use, named in its first line
            Path(source.split()[1]).write_text(source)
            continue
        printed = (
            run_shell(source, run, monkeypatch) if kind == "sh" else run_python(source, variables, capsys)
        )
        if shown and page not in REAL_OUTPUT:
            pattern = ".*".join(map(re.escape, shown.split("...\n")))
            assert re.fullmatch(pattern, printed, re.S), f"{source}\nprints:\n{printed}"


def options_of(command):
    yield from (name for each in command.params for name in (*each.opts, *each.secondary_opts))
    for below in getattr(command, "commands", {}).values():
        yield from options_of(below)


def test_the_options_named_in_prose_exist():
    known = {*options_of(typer.main.get_command(app_with(COMMANDS))), *OTHER_PROGRAMS_OPTIONS}
    for page in PAGES:
        quoted = " ".join(re.findall(r"`([^`]+)`", FENCE.sub("", read(page))))
        assert set(re.findall(r"--[a-z][a-z-]*", quoted)) - known == set(), page


def test_the_extras_and_make_targets_exist():
    text = "".join(map(read, PAGES))
    extras = ",".join(re.findall(r"(?:'\.|afterword)\[([\w,]+)\]", text)).split(",")
    assert set(extras) <= tomllib.loads(read("pyproject.toml"))["project"]["optional-dependencies"].keys()
    targets = re.findall(r"(?m)(?:^|`)make (\w+)(?=`| +[#&]|$)", text)
    assert set(targets) <= set(re.findall(r"(?m)^(\w+):", read("Makefile")))


def links_of(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", read(page)))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in link]


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.+)", FENCE.sub("", read(page)))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_links_and_anchors_resolve():
    broken = []
    for page in (*PAGES, "CHANGELOG.md", "examples/clinic/README.md"):
        for link in links_of(page):
            name, _, anchor = link.partition("#")
            target = (ROOT / page).parent / name if name else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= set(links_of("README.md"))


def reference():
    """The first cell of each row of docs/python.md, as names with any parameters."""
    cells = re.findall(r"(?m)^\| (`.*?`) \|", read("docs/python.md"))
    return [each for cell in cells for each in re.findall(r"`([\w.]+)(\(.*?\))?`", cell)]


def find(name):
    return pkgutil.resolve_name(name) if name.startswith("afterword.") else operator.attrgetter(name)(aw)


def test_the_reference_has_every_public_name():
    public = {*aw.__all__, "afterword.pyctcdecode.build_ctcdecoder", "afterword.training.mwer_loss"}
    listed = {each for name, _ in reference() for each in (name, name.partition(".")[0])}
    assert public - listed == set()


def test_the_references_signatures_are_the_codes():
    for name, shown in reference():
        found = find(name)
        if not shown:
            continue
        real = inspect.signature(found).parameters
        listed = {}
        exec(f"def function{shown}: pass", listed)
        listed = inspect.signature(listed["function"]).parameters
        for each in listed.values():
            assert each.name in real, f"{name} has no {each.name}"
            assert each.kind == real[each.name].kind, f"{name}: {each.name}"
            assert each.default in (..., real[each.name].default), f"{name}: {each.name}"
        by_position = [each.name for each in listed.values() if each.kind == each.POSITIONAL_OR_KEYWORD]
        assert by_position == [each for each in real if each != "self"][: len(by_position)], name
