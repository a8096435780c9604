"""Which rank reads which bytes of which text file."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from spectra.formats.text.files import TO_THE_END, TextFile
from spectra.parallel.stages import note

_LARGEST_SHARE = 1.5  # times the mean


class Piece(NamedTuple):
    """The rows of a file that start at a byte in this range."""

    file: int
    start: int = 0
    stop: int = TO_THE_END


def share_out(sizes: Sequence[int], plain: Sequence[bool], rank_count: int) -> list[list[Piece]]:
    """Each rank's pieces: about as many bytes for all, and in the order of the files.

    A file that is not plain costs each of its ranks a decoding, so only a large one is cut.
    """
    shares: list[list[Piece]] = [[] for _ in range(rank_count)]
    quota = sum(sizes) // rank_count + 1
    for file, (size, first) in enumerate(zip(sizes, accumulate(sizes, initial=0), strict=False)):
        if size <= (0 if plain[file] else _LARGEST_SHARE * quota):
            shares[(first + size // 2) // quota if file else 0].append(Piece(file))
            continue
        for rank in range(first // quota, (first + size - 1) // quota + 1):
            start, stop = max(0, rank * quota - first), (rank + 1) * quota - first
            shares[rank].append(Piece(file, start, stop if stop < size else TO_THE_END))
    return shares


def pieces_by_rank(files: Sequence[TextFile], rank_count: int) -> list[list[Piece]]:
    """Looks at the files, and notes what will slow the reading."""
    if rank_count == 1 or any(file.is_pipe for file in files):  # pipes lead to rank 0 only
        if rank_count > 1:
            note("ranks cannot share a pipe, so one reads it all; a file would be faster")
        return [[Piece(k) for k in range(len(files))]] + [[]] * (rank_count - 1)
    obstacles = [file.obstacle() for file in files]
    sizes = [file.path.stat().st_size for file in files]
    shares = share_out(sizes, [not each for each in obstacles], rank_count)
    cut = (piece.file for share in shares for piece in share if piece.start)
    if (k := next((k for k in cut if obstacles[k]), None)) is not None:
        note(
            f"{files[k].name}: ranks cannot jump into a {obstacles[k]} file, so each decodes all "
            "before its share; plain UTF-8 text or more part files would be faster"
        )
    return shares
