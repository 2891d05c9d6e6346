"""Atomic file writes: a reader sees the old content or the new, never a part."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]


def write_atomically(path: FilePath, content: str | bytes) -> None:
    """Replace the file at ``path``. A failure or a kill at any moment leaves the old file.

    Text is encoded as UTF-8, with its line endings unchanged.
    """
    with _open_temporary_file(path) as (stream, target):
        stream.write(content.encode() if isinstance(content, str) else content)
        stream.flush()
        os.fsync(stream.fileno())
        stream.close()
        if target.exists():
            shutil.copymode(target, stream.name)
        Path(stream.name).replace(target)


def check_writable(path: FilePath) -> None:
    """Raise the ``OSError`` that writing to ``path`` would, and change nothing."""
    with _open_temporary_file(path):
        pass


@contextmanager
def _open_temporary_file(path: FilePath) -> Iterator[tuple[BinaryIO, Path]]:
    """Open a new file in the directory of the file that ``path`` resolves to."""
    target = Path(os.path.realpath(path))
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if target.exists() and not target.is_file():
            raise OSError(errno.EINVAL, "It is a directory or a device, not a file")
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "The file is read-only")
        with temporary_path.open("xb") as stream:
            try:
                yield stream, target
            finally:
                stream.close()
                temporary_path.unlink(missing_ok=True)
    except OSError as error:
        # Report the caller's path, not the temporary one.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
