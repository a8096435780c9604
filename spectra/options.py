"""Every option, defined once: its type, default, help and valid range.

The command line and `--config` files are derived from these classes. This module imports nothing
heavy, so that `--help` answers at once.
"""

import math
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import ClassVar, Literal, TypeVar

from spectra.errors import InputError

_T = TypeVar("_T")


def option(default: _T, description: str, metavar: str | None = None, flag: str = "") -> _T:
    """A field that is also a flag, named like the field unless `flag` says otherwise."""
    metadata = {"help": description, "metavar": metavar, "flag": flag}
    return field(default=default, metadata=metadata)


def require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


@dataclass(frozen=True)
class Options:
    """A group of options, shown under `title` in the help."""

    title: ClassVar[str]

    def given(self) -> list[str]:
        """The flags that differ from their defaults."""
        changed = (each for each in fields(self) if getattr(self, each.name) != each.default)
        return [
            "--" + "no-" * (getattr(self, each.name) is False) + each.name.replace("_", "-")
            for each in changed
        ]

    def files(self) -> list[Path]:
        """The files that these options name."""
        return [value for value in vars(self).values() if isinstance(value, Path)]


@dataclass(frozen=True)
class Common(Options):
    title = "Output"

    output: tuple[Path, ...] = option(
        (), "Where to write; the extension picks the format. Repeatable.", "FILE", "--output -o"
    )
    record: Path | None = option(None, "Write sizes, times and memory as JSON.", "FILE")
    quiet: bool = option(False, "Show no progress and no summary.", flag="--quiet -q")


@dataclass(frozen=True)
class Reading(Options):
    title = "Reading"

    source: str | None = option(None, "Column of link sources: a name, or a number from 1.", "COL")
    target: str | None = option(None, "Column of link targets.", "COL")
    weight: str | None = option(None, "Column of link weights.", "COL")
    bipartite: bool = option(False, "The two ends of a link are separate name spaces.")
    rows: str | None = option(None, "Bipartite: the column that names the rows.", "COL")
    columns: str | None = option(None, "Bipartite: the column that names the columns.", "COL")
    unweighted: bool = option(False, "Ignore weights.")
    undirected: bool = option(False, "Every link counts both ways.")
    nodes: Path | None = option(None, "Declares the nodes; a second column renames them.", "FILE")
    labels: Path | None = option(None, "Line i declares and names node i.", "FILE")
    row_labels: Path | None = option(None, "Bipartite: line i names row i.", "FILE")
    column_labels: Path | None = option(None, "Bipartite: line i names column i.", "FILE")
    first_id: int | None = option(None, "The id that the first line of labels names.", "0|1")
    header: bool | None = option(
        None, "Whether the first row names the columns.", flag="--header/--no-header"
    )
    delimiter: str | None = option(None, "Field separator: a character, tab or space.", "CHAR")
    encoding: str | None = option(None, "Text encoding, if not UTF-8.", "NAME")
    format: Literal["edges", "mtx"] | None = option(None, "Input format, if its name misleads.")
    where: tuple[str, ...] = option((), "Keep rows where COL=VALUE (or != < >).", "TEST")
    duplicates: Literal["once", "sum", "max"] | None = option(
        None, "Repeated links: by default once if unweighted, else sum."
    )
    drop_self_loops: bool = option(False, "Drop links from a node to itself.")
    skip_bad_rows: bool = option(False, "Skip and count bad rows instead of stopping.")

    @property
    def two_sided(self) -> bool:
        """Whether any option says that the graph is bipartite."""
        return self.bipartite or any((self.rows, self.columns, self.row_labels, self.column_labels))

    @property
    def separator(self) -> str | None:
        """The character that --delimiter stands for."""
        words = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
        return self.delimiter and words.get(self.delimiter.lower(), self.delimiter)

    def __post_init__(self) -> None:
        mark = self.separator
        require(
            mark is None
            or (len(mark) == 1 and mark.isascii() and not mark.isalnum() and mark not in '"\r\n'),
            f"--delimiter {self.delimiter!r}: give one punctuation mark, or tab or space",
        )
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding}: unknown; try cp1252, latin-1, utf-16-le or shift-jis"
            ) from None
        labelled = any((self.labels, self.row_labels, self.column_labels))
        require(self.first_id in (None, 0, 1), f"--first-id {self.first_id}: must be 0 or 1")
        require(self.first_id is None or labelled, "--first-id belongs to --labels; drop it")
        given = self.given()
        for one, other in (
            ("--weight", "--unweighted"),
            ("--nodes", "--labels"),
            ("--source", "--rows"),
            ("--target", "--columns"),
        ):
            require(one not in given or other not in given, f"give {one} or {other}, not both")
        require(
            not (self.two_sided and (self.nodes or self.labels)),
            "a bipartite graph has two lists of nodes; pass --row-labels and --column-labels",
        )

    def refuse_table_options(self, reason: str) -> None:
        """For a format that has no columns to choose."""
        flags = ("--source", "--target", "--weight", "--rows", "--columns", "--where", "--header")
        for flag in self.given():
            applies = flag not in (*flags, "--delimiter", "--first-id")
            require(applies, f"{reason}, so {flag} does not apply")


@dataclass(frozen=True)
class Distribution(Options):
    title = "Distribution"

    partition: Literal["rows", "nnz", "weighted", "random"] | None = option(
        None, "What the ranks get equal shares of; weighted by default."
    )
    balance: str | None = option(
        None, "Weighted partition: the cost of a node against a link; 5:1 by default.", "ROWS:NNZ"
    )
    order: Literal["auto", "file", "degree"] = option(
        "auto", "Node order; auto keeps the file's, but stores scattered graphs by degree."
    )

    def __post_init__(self) -> None:
        require(
            self.balance is None or self.partition in (None, "weighted"),
            f"--balance belongs to --partition weighted, not {self.partition}; drop one of them",
        )
        self.costs()

    def costs(self) -> tuple[float, float]:
        """What a node and a link each add to the load of a rank."""
        if self.partition in ("rows", "random"):
            return 1.0, 0.0
        if self.partition == "nnz":
            return 0.0, 1.0
        advice = f"--balance {self.balance}: give two numbers, not both 0, such as 2:1"
        try:
            node, link = map(float, ("5:1" if self.balance is None else self.balance).split(":"))
        except ValueError:
            raise InputError(advice) from None
        require(min(node, link) >= 0 and 0 < node + link < math.inf, advice)
        return node / (node + link), link / (node + link)


Solver = Literal["auto", "power", "jacobi", "gauss-seidel", "gmres", "bicg", "bicgstab"]
Preconditioner = Literal["none", "jacobi", "gauss-seidel", "bjacobi", "asm"]


@dataclass(frozen=True)
class Ranking(Options):
    title = "PageRank"

    damping: float = option(0.85, "Chance of following a link rather than teleporting.", "C")
    tol: float = option(1e-8, "Proven bound on the 1-norm error of the scores.", "BOUND")
    solver: Solver = option("auto", "Method for the linear system.")
    preconditioner: Preconditioner | None = option(
        None, "For gmres, bicg and bicgstab; gauss-seidel by default."
    )
    teleport: Path | None = option(None, "Names to teleport to, with optional weights.", "FILE")
    dangling: str = option(
        "teleport", "Where nodes without links lead: teleport, uniform or a file.", "WHERE"
    )
    start: Path | None = option(None, "Earlier scores to start from, joined on names.", "FILE")
    reverse: bool = option(False, "Follow links backwards.")
    top: int | None = option(None, "Keep only the N best nodes.", "N")
    max_iterations: int | None = option(None, "Give up, with exit code 3, after N steps.", "N")
    iterations: int | None = option(None, "Take exactly N power steps, whatever the error.", "N")

    def __post_init__(self) -> None:
        require(0 <= self.damping < 1, f"--damping {self.damping}: must be at least 0 and below 1")
        require(0 < self.tol < math.inf, f"--tol {self.tol}: must be a positive number")
        for name in ("top", "max_iterations", "iterations"):
            count = getattr(self, name)
            flag = name.replace("_", "-")
            require(count is None or count >= 1, f"--{flag} {count}: must be at least 1")
        built_in = {"power": "none", "jacobi": "jacobi", "gauss-seidel": "gauss-seidel"}
        require(
            self.solver not in built_in or self.preconditioner in (None, built_in[self.solver]),
            f"--solver {self.solver} takes no --preconditioner; use gmres, bicg or bicgstab",
        )
        if self.iterations is not None:
            require(
                self.solver in ("auto", "power") and self.preconditioner in (None, "none"),
                "--iterations counts power steps; for other solvers use --max-iterations",
            )
            require(self.max_iterations is None, "give --iterations or --max-iterations, not both")

    @property
    def dangling_file(self) -> Path | None:
        return None if self.dangling in ("teleport", "uniform") else Path(self.dangling)

    def files(self) -> list[Path]:
        return super().files() + ([self.dangling_file] if self.dangling_file else [])
