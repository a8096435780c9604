"""What every function does around its job: taking its inputs, keeping its notes, and its result."""

import logging
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from spectra import __version__
from spectra.api import results
from spectra.api.holding import Holding
from spectra.api.inputs.graphs import Input, input_of, paths_in
from spectra.api.inputs.sharing import are_copies
from spectra.api.inputs.side_tables import held_table
from spectra.api.keywords import TABLES, stand_in
from spectra.api.messages import Vocabulary, for_python
from spectra.errors import InputError, NotConvergedError
from spectra.formats.inputs import expand_inputs
from spectra.jobs.preparing import STAGES, check_job, checkpoint_in, peak_memory, side_files_in
from spectra.jobs.results import NodeResult, Result
from spectra.jobs.task import Task
from spectra.options import Reading, require
from spectra.parallel.agree import Comm, anywhere, total
from spectra.parallel.stages import stage, timeline

_R = TypeVar("_R", bound=results.Result)
_WARNING = "warning: "


class Call:
    """One function on all its ranks. Collective throughout."""

    def __init__(
        self, name: str, callers: Comm, comm: Comm, vocabulary: Vocabulary, began: float
    ) -> None:
        self.name, self.comm = name, comm
        self._callers, self._vocabulary, self._began = callers, vocabulary, began
        self.held: dict[str, Any] = {}  # options whose values are in memory
        self.arguments: list[Any] = []
        self.figures: dict[str, Any] = {"command": name, "version": __version__, "ranks": comm.size}
        self.notes: list[str] = []
        self._input = Input([])
        self._paths: list[Path] = []
        self._scratch = ExitStack()

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Like `agreeing`, for the TypeErrors of a wrong call too."""
        failure = None
        try:
            yield
        except (InputError, TypeError) as error:
            failure = error
        if first := next(filter(None, self.comm.allgather(failure)), None):
            raise failure or first

    def task(self, graph: Any, outputs: Sequence[Path] = ()) -> Task:
        """Begin a job on a graph."""
        reading = next((each for each in self.arguments if isinstance(each, Reading)), Reading())
        self._input = found = input_of(self.comm, graph, reading, self.held)
        self._paths = [] if found.graph else expand_inputs(self.comm, found.names)
        return self._task(self._paths or list(map(Path, found.names)), outputs)

    def task_on(self, *things: Any, outputs: Sequence[Path] = ()) -> Task:
        """Begin a job on earlier results, saved or not."""
        paths = [path for thing in things for path in self.files_of(thing)]
        if things and isinstance(first := things[0], results.Result):
            self._input = Input([], naming=first._holding.naming, is_whole=first.is_whole)
        return self._task(paths, outputs)

    def _task(self, paths: Sequence[Path], outputs: Sequence[Path]) -> Task:
        check_job(self.comm, self.name, self.arguments, self._paths, outputs)
        held = {
            stand_in(name): held_table(self.comm, name, self.held[name], self._input.naming)
            for name in sorted(self.held.keys() & set(TABLES))
        }
        return Task(self.comm, paths, self.figures, held=held, graph=self._input.graph)

    def files_of(self, thing: Any, with_record: bool = False) -> list[Path]:
        """A result in memory is saved for the job, for as long as that takes."""
        if not isinstance(thing, results.Result):
            names = paths_in(thing)
            require(
                names is not None, f"a {type(thing).__name__} is no result; give one, or a path"
            )
            are_copies(self.comm, names, "the path")
            self._paths += (paths := expand_inputs(self.comm, names or []))
            return paths
        comm, holding = self.comm, thing._holding
        made = comm.rank == 0 and self._scratch.enter_context(tempfile.TemporaryDirectory())
        folder = Path(comm.bcast(made))
        require(
            not anywhere(comm, not folder.is_dir()),
            "the ranks share no temporary folder; set TMPDIR, or save the result and pass its path",
        )
        table, record = (folder / (thing.figures["command"] + end) for end in (".h5", ".json"))
        if thing.is_whole and comm.rank:
            holding = holding.without_rows()
        holding.save(comm, [table], record if with_record else None, thing.figures)
        return [table, record] if with_record else [table]

    def deliver(self, kind: type[_R], outcome: Result | NodeResult) -> _R:
        self.figures |= outcome.figures
        inputs = [path.absolute() for path in (*self._paths, *side_files_in(self.arguments))]
        holding = Holding(self.comm, outcome, self._input.naming, inputs)
        with stage(self.comm, "write"):
            if self._input.is_whole or kind.is_small:
                holding = holding.gathered(self.comm)
            for view in () if holding.is_whole else kind.views:
                getattr(holding, view)  # while the ranks are together
        return kind(holding, self._callers, self.figures, self.notes)

    @contextmanager
    def _keeping_notes(self) -> Iterator[None]:
        """They reach the caller's logging only if that asks for them."""
        logger = logging.getLogger("spectra")
        level, is_wanted = logger.level, logger.isEnabledFor(logging.INFO)

        def keep(record: logging.LogRecord) -> bool:
            record.msg, record.args = for_python(record.getMessage(), self._vocabulary), ()
            self.notes.append(record.msg)
            return is_wanted and self.comm.rank == 0

        logger.addFilter(keep)
        logger.setLevel(logging.INFO)
        try:
            yield
        finally:
            logger.setLevel(level)
            logger.removeFilter(keep)

    def _conclude(self) -> None:
        seconds = {name: timeline.seconds[name] for name in STAGES}
        seconds["total"] = time.perf_counter() - self._began
        # The job's imports fall between the stages.
        seconds["startup"] = max(0.0, 2 * seconds["total"] - sum(seconds.values()))
        self.figures |= {"seconds": seconds, "peak_memory_bytes": total(self.comm, peak_memory())}
        self.notes[:] = self.comm.bcast(self.notes)

    @contextmanager
    def recording(self, settings: list[str]) -> Iterator[None]:
        """`settings` are the options that were given, as text."""
        are_copies(self.comm, (self.name, settings), "an option")
        self.figures["arguments"] = [self.name, *settings]
        timeline.seconds.clear()
        with self._scratch, self._keeping_notes():
            try:
                yield
            except NotConvergedError as error:
                self._conclude()
                error.figures = self.figures | {"converged": False} | error.figures
                raise
            self._conclude()
        if (checkpoint := checkpoint_in(self.arguments)) and self.comm.rank == 0:
            checkpoint.resolve().unlink(missing_ok=True)

    def warn(self) -> None:
        for line in self.notes if self.comm.rank == 0 else ():
            if line.startswith(_WARNING):
                warnings.warn(line.removeprefix(_WARNING), stacklevel=3)
