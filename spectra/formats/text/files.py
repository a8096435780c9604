"""A text file as chunks of UTF-8, whatever its compression and encoding, and who reads which."""

import bz2
import codecs
import lzma
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate, count
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from isal import igzip, isal_zlib

from spectra.errors import InputError

STANDARD_INPUT = Path("-")
CHUNK_BYTES = 1 << 20
HEAD_BYTES = 1 << 26  # how much may be held to be looked at
TO_THE_END = 1 << 62

_COMPRESSIONS: dict[str, tuple[bytes, Callable[[Any], Any]]] = {
    "gzip": (rb"\x1f\x8b", igzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18", lambda f: pa.CompressedInputStream(f, "zstd")),
}
_FAILURES: Any = (OSError, EOFError, lzma.LZMAError, isal_zlib.error)
_MARKS = {  # UTF-32 first: its little-endian mark starts like UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


def _mark_invalid(error: Any) -> tuple[str, int]:
    """What cannot be decoded becomes invalid UTF-8, which the scanner reports with its line."""
    return "\udcff", error.end


codecs.register_error("spectra.mark", _mark_invalid)


class UnreadableError(Exception):
    """The reading cannot go on. Whoever counts the lines adds the place."""


class TextFile:
    """A file or a pipe. Its start can be looked at any number of times before it is read."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.name = "standard input" if path == STANDARD_INPUT else str(path)
        self.encoding = codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
        self.compression = ""
        self._held: list[bytes] = []
        self._rest: Iterator[bytes] | None = None

    @property
    def is_pipe(self) -> bool:
        return self.path == STANDARD_INPUT or not self.path.is_file()

    @property
    def suffix(self) -> str:
        """The extension that names the format: `.csv` for `links.CSV.zst`."""
        return Path(re.sub(r"\.(gz|bz2|xz|zstd?)$", "", self.path.name.lower())).suffix

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, bytes]]:
        """The decompressed stream, and its first bytes, which have been read from it."""
        try:
            with ExitStack() as stack:
                stream: Any = sys.stdin.buffer
                if self.path != STANDARD_INPUT:
                    stream = stack.enter_context(self.path.open("rb"))
                start = stream.peek(10)
                for name, (signature, decompressed) in _COMPRESSIONS.items():
                    if re.match(signature, start):
                        self.compression, stream = name, stack.enter_context(decompressed(stream))
                start = stream.read(4)
                declared = (name for mark, name in _MARKS.items() if start.startswith(mark))
                self.encoding = next(declared, self.encoding)
                yield stream, start
        except _FAILURES as error:
            if getattr(error, "strerror", None):
                raise InputError(f"cannot read {self.name}: {error.args[1].lower()}") from None
            raise UnreadableError(
                f"the {self.compression} data is damaged or cut short; copy or fetch the file again"
            ) from None

    def _read(self, offset: int) -> Iterator[bytes]:
        with self._opened() as (stream, chunk):
            if offset:
                stream.seek(offset)
                chunk = b""
            chunk += stream.read(CHUNK_BYTES)
            decoder = codecs.getincrementaldecoder(self.encoding)("spectra.mark")
            while chunk:
                yield chunk if self.encoding == "utf-8" else _recoded(decoder, chunk)
                chunk = stream.read(CHUNK_BYTES)
            yield _recoded(decoder, b"")

    def peek(self) -> Iterator[bytes]:
        """The chunks from the start, which stay there to be read."""
        self._rest = self._rest or self._read(0)
        size = 0
        for k in count():
            if size > HEAD_BYTES:
                raise UnreadableError(
                    f"the first {HEAD_BYTES >> 20} MiB hold next to no rows; is this a text table?"
                )
            if k == len(self._held):
                if (chunk := next(self._rest, None)) is None:
                    return
                self._held.append(chunk)
            size += len(self._held[k])
            yield self._held[k]

    def chunks(self, offset: int = 0) -> Iterator[bytes]:
        """The chunks from a byte on, which must be the first unless the file can be split."""
        held, rest, self._held, self._rest = self._held, self._rest, [], None
        if offset or rest is None:
            held, rest = [], self._read(offset)
        yield from held
        yield from rest

    def start(self, size: int) -> bytes:
        """Up to `size` bytes from the start, less any byte-order mark."""
        start = b""
        with self.reporting():
            for chunk in self.peek():
                if len(start := start + chunk) >= size + 3:
                    break
        return start.removeprefix(codecs.BOM_UTF8)[:size]

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            raise InputError(f"{self.name}: {error}") from None

    def obstacle(self) -> str:
        """What keeps ranks from sharing the file by bytes, if anything does."""
        if self.is_pipe:
            return "a pipe"
        with self.reporting(), self._opened():
            return self.compression or ("" if self.encoding == "utf-8" else self.encoding)


def _recoded(decoder: codecs.IncrementalDecoder, chunk: bytes) -> bytes:
    try:
        return decoder.decode(chunk, final=not chunk).encode(errors="surrogatepass")
    except UnicodeError as error:  # UTF-16 without a mark
        raise UnreadableError(f"{error}; name the right --encoding, such as utf-16-le") from None


class Piece(NamedTuple):
    """The rows of a file that start at a byte in this range."""

    file: int
    start: int = 0
    stop: int = TO_THE_END


def share_out(sizes: Sequence[int], splits: Sequence[bool], rank_count: int) -> list[list[Piece]]:
    """Each rank's pieces: about as many bytes for all, and in the order of the files."""
    shares: list[list[Piece]] = [[] for _ in range(rank_count)]
    quota = sum(sizes) // rank_count + 1
    for file, (size, first) in enumerate(zip(sizes, accumulate(sizes, initial=0), strict=False)):
        if not splits[file] or not size:
            shares[(first + size // 2) // quota if file else 0].append(Piece(file))
            continue
        for rank in range(first // quota, (first + size - 1) // quota + 1):
            start, stop = max(0, rank * quota - first), (rank + 1) * quota - first
            shares[rank].append(Piece(file, start, stop if stop < size else TO_THE_END))
    return shares
