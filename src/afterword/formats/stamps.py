"""Telling whether a file is still the one that some work was done on."""

import hashlib
import os
import stat
import zlib
from pathlib import Path

from afterword.formats.files import files_under

_SAMPLES, _SAMPLE_BYTES = 3, 4096


def stamp(path: Path) -> tuple[int, int, int] | None:
    """Return a file's size, time and a checksum of some of its bytes, since copies can keep the first two."""
    try:
        status, check = path.stat(), 0
        if not stat.S_ISREG(status.st_mode):
            return None
        with path.open("rb", buffering=0) as file:
            for i in range(_SAMPLES):
                file.seek(max(0, status.st_size - _SAMPLE_BYTES) * i // (_SAMPLES - 1))
                check = zlib.crc32(file.read(_SAMPLE_BYTES), check)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, check


def sha256_of(path: Path) -> str | None:
    """Hash a file, or a folder's files with their names. None if it cannot be read."""
    try:
        if os.path.isdir(path):
            lines = (
                f"{sha256_of(file)}  {file.relative_to(path).as_posix()}\n" for file in files_under(path)
            )
            return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
        if os.path.isfile(path):
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        pass
    return None
