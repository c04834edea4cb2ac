"""Cache files: replaced whole, and treated as absent when damaged or out of reach."""

import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from strate.project.masking import Mask

Stored = TypeVar("Stored")
ENCODING_ERRORS = (OverflowError, UnicodeEncodeError, TypeError)
"""MessagePack holds no number over 64 bits, no text with a stray byte, and no object that a template made."""


def load_stored(file: Path, kind: type[Stored]) -> Stored | None:
    with suppress(OSError, msgspec.DecodeError):
        data = memoryview(file.read_bytes())
        if data[:4] == zlib.crc32(data[4:]).to_bytes(4):
            return msgspec.msgpack.decode(data[4:], type=kind)
    return None


def store(file: Path, value: Any, mask: Mask) -> None:
    """A value that holds a secret is not kept."""
    with suppress(OSError, *ENCODING_ERRORS):
        data = msgspec.msgpack.encode(value)
        if not mask.is_in(data):
            replace_file(file, zlib.crc32(data).to_bytes(4) + data)


def replace_file(file: Path, data: bytes) -> None:
    """A reader sees the old content or the new, never a part. A link stays a link, and permissions are kept."""
    file = Path(os.path.realpath(file))
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        partial.write_bytes(data)
        with suppress(OSError):
            partial.chmod(file.stat().st_mode)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
