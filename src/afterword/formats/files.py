"""Reading text, and writing files so that nothing is ever lost."""

import bz2
import gzip
import lzma
import os
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

from afterword.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

_COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_BLOCK_BYTES = 1 << 22
MAX_LINE_BYTES = 1 << 28
MAX_PACKING, _ANY_PACKING_BYTES = 500, 1 << 25  # real text packs 3 to 50 times


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _COMPRESSED


def plain_suffix(path: Path) -> str:
    """Return the extension under any compression: ".arpa" for "lm.ARPA.gz"."""
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def files_under(folder: Path) -> list[Path]:
    """List a folder's files at any depth, in order, without hidden ones."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return sorted(p for p in paths if not any(part.startswith(".") for part in p.relative_to(folder).parts))


def files_in(inputs: Iterable[object]) -> list[Path]:
    """List the files that are named, and those in the folders that are. Inputs in memory have none."""
    paths = (Path(each) for each in inputs if isinstance(each, str | os.PathLike))
    return [file for each in paths for file in (files_under(each) if os.path.isdir(each) else [each])]


@contextmanager
def reading(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, decompressing by extension. Failures become an `InputError` that names it."""
    try:
        with _COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}", path) from None


def check_unpacked(size: int, packed: int, path: Path) -> None:
    """Keep a small file from filling the memory."""
    if size > max(_ANY_PACKING_BYTES, MAX_PACKING * packed):
        raise InputError(f"unpacks to over {MAX_PACKING} times its size. Give it as uncompressed text", path)


def byte_blocks(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield a few megabytes of whole lines at a time, each with the number of its first line."""
    line, size = 1, 0
    with reading(path) as file:
        while block := file.read(_BLOCK_BYTES):
            rest = file.readline(MAX_LINE_BYTES)
            if len(rest) == MAX_LINE_BYTES:
                raise InputError(f"has a line of over {MAX_LINE_BYTES >> 20} MB. Break it into lines", path)
            block += rest
            size += len(block)
            if is_compressed(path) and path.is_file():
                check_unpacked(size, os.lseek(file.fileno(), 0, os.SEEK_CUR), path)
            yield line, block
            line += block.count(b"\n")


def text_blocks(path: Path) -> Iterator[str]:
    """Yield a UTF-8 file in blocks of whole lines."""
    return (decode(block, path, line) for line, block in byte_blocks(path))


def decode(data: bytes, source: PathLike, line: int = 1) -> str:
    """Return UTF-8 text with every line end as "\\n"."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line += data.count(b"\n", 0, error.start)
        raise InputError("is not UTF-8 text. Save it with the UTF-8 encoding", source, line) from None
    if "\0" in text:
        line += text.count("\n", 0, text.index("\0"))
        raise InputError("holds zero bytes, as UTF-16 does. Save it with the UTF-8 encoding", source, line)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\n\ufeff", "\n")  # files that were joined keep their byte-order marks


def read_text(path: Path) -> str:
    return "".join(text_blocks(path))


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, a file name that cannot or must not be written."""
    if path.is_dir():
        raise InputError("is a folder. Name a file to write", path)
    if path.exists() and any(os.path.exists(source) and path.samefile(source) for source in inputs):
        raise InputError("is also an input, and inputs are never overwritten. Choose another name", path)
    check_parent(path)


def check_replaceable(folder: Path, own: Iterable[Path], inputs: Iterable[Path], kind: str) -> None:
    """Refuse a folder whose replacement would lose anything but the `own` files of an earlier result."""
    check_parent(folder)
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"is a file, but a {kind} is a folder. Choose another name", folder)
    if not {path for path in folder.iterdir() if path.name != ".DS_Store"} <= set(own):
        raise InputError(f"holds files that are not a {kind}'s. Choose a new or empty folder", folder)
    if folder.resolve() == Path.cwd():
        raise InputError(f"is the current folder. Name a new folder for the {kind}", folder)
    for source in inputs:
        if source.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"holds the input {source}, and inputs are never overwritten", folder)


def check_parent(path: Path) -> None:
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"cannot be written: {parent} is not a writable folder", path)


def temporary_name(path: Path) -> Path:
    """Return an unused name beside `path`, so that renaming is atomic."""
    return path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.part")


@contextmanager
def writing(path: Path, *, private: bool = False, draft: Path | None = None) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all, compressing by extension.

    A long job names the `draft` that it grows in, so that a kill leaves nothing that a rerun cannot find.
    """
    target = path.resolve()
    temporary = draft or temporary_name(target)
    try:
        if target.exists() and not target.is_file():
            raise InputError("is not a regular file. Name a file to write", path)
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.unlink(missing_ok=True)
        temporary.touch(0o600 if private else 0o666, exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        compressed = _COMPRESSED.get(path.suffix.lower())
        with compressed(temporary, "wb") if compressed else temporary.open("w+b") as file:
            yield file
        if draft:  # the work that it came from is about to be deleted
            with temporary.open("r+b") as written:
                os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", path) from None
    finally:
        if temporary.exists():
            temporary.unlink()


@contextmanager
def writing_folder(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Fill a folder that appears whole or not at all, in place of any earlier one."""
    target = path.resolve()
    new, old = temporary_name(target), temporary_name(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        new.mkdir(0o700 if private else 0o777)
        yield new
        if target.exists():
            target.rename(old)
        new.rename(target)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", path) from None
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
