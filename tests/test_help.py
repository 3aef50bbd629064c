"""Every command's --help."""

import pytest
import typer

from afterword.cli import commands as listed


def commands(command, *path):
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, *path, name)


COMMANDS = dict(commands(typer.main.get_command(listed.app_with(listed.COMMANDS))))


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_all_is_explained_and_nothing_is_cut_short(run, monkeypatch, path):
    monkeypatch.setenv("COLUMNS", "80")
    assert all(parameter.help for parameter in COMMANDS[path].params)
    assert "..." not in run(*path, "--help").out.partition("Commands:")[2]
