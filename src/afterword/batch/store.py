"""A folder of finished work. A shard is in it whole or not at all, whenever the process is killed."""

import contextlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from afterword.errors import InputError
from afterword.formats.files import check_parent

DATABASE, _JOURNAL = "finished.sqlite", "finished.sqlite-journal"


class Stored(NamedTuple):
    data: bytes
    failed: bool  # the audio could not be read


class Store:
    """Only one run at a time can have it open."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / DATABASE
        check_folder(folder)
        with self._explained():
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if not self._path.exists():
                with contextlib.suppress(OSError):  # some file systems have no modes
                    folder.chmod(0o700)
            self._path.touch(0o600)
            self._database = sqlite3.connect(self._path, timeout=0)
            try:
                self._database.executescript(
                    "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; "
                    "CREATE TABLE IF NOT EXISTS outcomes (key BLOB PRIMARY KEY, data BLOB, failed INTEGER); "
                    "CREATE TABLE IF NOT EXISTS written (path TEXT PRIMARY KEY, system TEXT, identity TEXT); "
                    "COMMIT"
                )
            except sqlite3.Error:
                self._database.close()
                raise

    def get(self, key: bytes) -> Stored | None:
        with self._explained():
            row = self._database.execute("SELECT data, failed FROM outcomes WHERE key = ?", [key]).fetchone()
        return Stored(*row) if row else None

    def put(self, rows: Iterable[tuple[bytes, Stored]]) -> None:
        with self._explained(), self._database:
            values = ((key, *stored) for key, stored in rows)
            self._database.executemany("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)", values)

    def expect_files(self, paths: Iterable[Path], system: str, identity: str) -> None:
        """Note the files that a system will write, and delete those that it wrote under other settings."""
        with self._explained(), self._database:
            stale = "FROM written WHERE system = ? AND identity != ?", (system, identity)
            for (name,) in self._database.execute(f"SELECT path {stale[0]}", stale[1]).fetchall():
                if (path := (self.folder / name).resolve()).is_relative_to(self.folder.resolve()):
                    path.unlink(missing_ok=True)
            rows = ((path.relative_to(self.folder).as_posix(), system, identity) for path in paths)
            self._database.execute(f"DELETE {stale[0]}", stale[1])
            self._database.executemany("INSERT OR REPLACE INTO written VALUES (?, ?, ?)", rows)

    @property
    def has_work(self) -> bool:
        with self._explained():
            return bool(self._database.execute("SELECT 1 FROM outcomes WHERE NOT failed LIMIT 1").fetchone())

    def close(self) -> None:
        self._database.close()

    def remove(self, *drafts: Path) -> None:
        """Delete the work and these files. Anything else that was put in the folder stays."""
        self.close()
        with contextlib.suppress(OSError):
            for file in (*drafts, self.folder / _JOURNAL, self._path):
                file.unlink(missing_ok=True)
            self.folder.rmdir()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror or error}", self.folder) from None
        except sqlite3.Error as error:
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise InputError(
                    "is in use by another run. Wait for it, or choose another -o", self.folder
                ) from None
            damaged = error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
            remedy = "Delete it to start again" if damaged else "Check the disk, and run again"
            raise InputError(f"cannot be used: {error}. {remedy}", self._path) from None


def unfinished_beside(output: Path) -> Path:
    """Return the folder for the work towards an output."""
    target = output.resolve()
    name = os.fsencode(target.name)[:240].decode(errors="ignore")  # a name has 255 bytes at most
    return target.with_name(f"{name}.unfinished")


def check_folder(folder: Path) -> None:
    check_parent(folder / DATABASE)
    if folder.exists() and not (folder / DATABASE).is_file() and any(folder.iterdir()):
        raise InputError("holds files that are not Afterword's. Move them, or choose another -o", folder)
