"""A finished picture, and its files. Only rank 0 loads matplotlib."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spectra.formats.output import together, write_in_rank_order
from spectra.options import require
from spectra.parallel.agree import Comm
from spectra.parallel.stages import note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Without dates and random ids, the same picture gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_NO_GLYPH = "the font lacks some characters of the names; only an .svg file can show them"
_WHILE_SAVING: Any = {"svg.hashsalt": "spectra", "svg.fonttype": "none", "pdf.fonttype": 42}


def check_picture_name(path: Path) -> None:
    is_known = path.suffix.lower()[1:] in _METADATA
    require(is_known, f"-o {path}: the name of a picture must end in .png, .svg or .pdf")


@contextmanager
def _noting_warnings() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        yield
    messages = (str(each.message) for each in caught)
    for message in dict.fromkeys(_NO_GLYPH if m.startswith("Glyph") else m for m in messages):
        note(f"warning: {message}")


@dataclass(frozen=True)
class Picture:
    """Rank 0 has the matplotlib `figure`, and the `data` that it was drawn from."""

    comm: Comm
    figure: "Figure | None"
    data: Any

    def _encoded(self, format_name: str) -> bytes:
        if self.figure is None:
            return b""
        from matplotlib import rc_context

        buffer, metadata = io.BytesIO(), _METADATA[format_name]
        with rc_context(_WHILE_SAVING):
            self.figure.savefig(buffer, format=format_name, metadata=metadata, dpi=self.figure.dpi)
        return buffer.getvalue()

    def save(self, *paths: Path | str) -> None:
        """Collective. The extension picks the format. The files appear whole, and all or none."""
        with together(self.comm), _noting_warnings():
            for path in map(Path, paths):
                check_picture_name(path)
                write_in_rank_order(self.comm, path, [self._encoded(path.suffix.lower()[1:])])

    def _repr_png_(self) -> bytes | None:
        """For notebooks."""
        return self._encoded("png") or None
