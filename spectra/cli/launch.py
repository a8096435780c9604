"""Starting and ending the process, alone or as one of many ranks. Nothing here may hang."""

import gc
import importlib
import os
import signal
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from spectra.errors import InputError, SpectraError, StoppedError
from spectra.parallel.stopping import stop_request

if TYPE_CHECKING:
    from spectra.parallel.agree import Comm

_MEETING_SECONDS = 3.0  # how long a failing rank waits for the others to fail with it
_GRACE_SECONDS = 10  # how long a run that is asked to stop may go on reading
LAUNCH_MEND = (
    "use `srun --mpi=pmi2` (pmix for Open MPI), "
    "or the mpiexec of the MPI that mpi4py was built with"
)


def _from_launcher(*names: str) -> int:
    """The first of these variables that the launcher has set, or 0."""
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdigit()), 0)


def is_first_rank() -> bool:
    """Known without starting MPI, which `--help` must not do."""
    return _from_launcher("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID") == 0


def launched_tasks() -> int:
    """How many processes a launcher says that it started, or 0.

    SLURM comes last: an mpiexec inside a job starts its own helpers as a step of another size.
    """
    return _from_launcher("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def has_terminal() -> bool:
    """Open MPI gives each rank a terminal of its own, wherever the output really goes."""
    return sys.stdout.isatty() and not _from_launcher("OMPI_COMM_WORLD_SIZE")


class WithoutPandas:
    """Arrow imports pandas if it can, only to test types against it. That takes 0.3 s."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def share_cores() -> None:
    """Keep ranks from competing for cores. Libraries read these settings when they load."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ.setdefault(name, "1")  # the ranks are the parallelism
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if _from_launcher("MPI_LOCALNRANKS") > cores > 1 or os.cpu_count() == 1:
        os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")  # or waiting ranks hog the cores


def choose_network() -> None:
    """conda-forge's MPICH 4.3 has two network modules. With UCX, its default, PETSc's receives from
    any source can hang between hosts. Another MPICH may lack the other module, so is left alone.
    """
    if any(Path(sys.prefix, "conda-meta").glob("mpich-4.3.*-h*.json")):
        os.environ.setdefault("MPIR_CVAR_CH4_NETMOD", "ofi")


def start_ranks(petsc_options: Sequence[str]) -> "Comm":
    """Start MPI and PETSc, and return all the ranks."""
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    tasks = launched_tasks()
    if tasks > 1 and world.size == 1:
        raise InputError(
            f"the launcher started {tasks} separate copies of spectra, not {tasks} ranks of one; "
            + LAUNCH_MEND
        )
    import petsc4py

    from spectra.parallel.heap import grow_heap_in_huge_pages

    try:
        petsc4py.init(["spectra", "-no_signal_handler", *petsc_options])
    except RuntimeError:  # PETSc.Error, which cannot be named before PETSc has started
        if not petsc_options:
            raise
        raise InputError(
            f"PETSc cannot start with {' '.join(petsc_options)}; check the options after --"
        ) from None
    grow_heap_in_huge_pages()
    return world


def _remove_unfinished_files() -> None:
    if output := sys.modules.get("spectra.formats.output"):
        getattr(output, "remove_unfinished", lambda: None)()  # it may be half imported


def _has_mpi_started() -> bool:
    mpi: Any = sys.modules.get("mpi4py.MPI")  # it may be half imported
    return hasattr(mpi, "COMM_WORLD") and hasattr(mpi, "Is_initialized") and mpi.Is_initialized()


def _abort(code: int) -> NoReturn:
    """End every rank, whatever the others are doing."""
    _remove_unfinished_files()
    sys.stderr.flush()
    if _has_mpi_started() and (world := sys.modules["mpi4py.MPI"].COMM_WORLD).size > 1:
        time.sleep(0.2)  # for the launcher to pass the message on, and the others to tidy up
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # MPI would add a message from each rank
        world.Abort(code)
    os._exit(code)


def _stop_now(message: str, code: int) -> NoReturn:
    if is_first_rank():
        os.write(2, f"\nspectra: stopped by {message}\n".encode())
    _abort(code)


def _on_signal(number: int, _: object) -> None:
    name = signal.Signals(number).name
    if number == signal.SIGUSR1 or (number == signal.SIGTERM and stop_request.is_possible):
        if not stop_request.reason:
            signal.alarm(_GRACE_SECONDS)
        stop_request.reason = name
    else:
        _stop_now(name, 128 + number)


def _after_grace(*_: object) -> None:
    if stop_request.is_possible and not stop_request.is_heard:
        message = f"{stop_request.reason} before there was progress to save; run it again"
        _stop_now(message, StoppedError.exit_code)


def end_on_signals() -> None:
    """Ctrl-C and `kill` leave no traceback and no half-written file.

    With a checkpoint, SIGUSR1 and SIGTERM make the run save its progress first. One that is still
    reading has nothing to save: unless it is nearly done with that, it just ends, with the same
    exit code.
    """
    signal.signal(signal.SIGALRM, _after_grace)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _on_signal)


def finish(code: int) -> NoReturn:
    """Collective. Ends PETSc before Python's shutdown can destroy its objects out of step."""
    sys.stdout.flush()
    sys.stderr.flush()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handlers cannot run inside MPI
    if _has_mpi_started():
        if petsc := sys.modules.get("petsc4py.PETSc"):
            petsc._finalize()  # this prints -log_view
        sys.modules["mpi4py.MPI"].Finalize()
    sys.stdout.close()  # or numba's colour library adds an escape code to what seems a terminal
    gc.freeze()  # collecting numba's objects one last time takes longer than a small job
    sys.exit(code)  # not os._exit: MPICH signs off from its launcher in an exit handler


def _describe(error: BaseException) -> tuple[str, int]:
    cause: BaseException | None = error
    while cause is not None:  # PETSc wraps what is raised in a callback
        if isinstance(cause, SpectraError):
            return f"spectra: {cause}\n", cause.exit_code
        if isinstance(cause, MemoryError):
            return f"spectra: out of memory; use more nodes or a larger one. {cause}\n", 1
        cause = cause.__cause__
    return "".join(traceback.format_exception(error)) + "spectra: this is a fault in spectra\n", 1


def fail(error: BaseException) -> NoReturn:
    """Show one message and end all ranks, whether the error struck all of them or only some."""
    message, code = _describe(error)
    if launched_tasks() > 1:
        with suppress(ImportError, RuntimeError):  # `doctor` may be reporting just that
            importlib.import_module("mpi4py.MPI")
    if not _has_mpi_started():
        sys.stderr.write(message * (launched_tasks() < 2 or is_first_rank()))
        finish(code)
    world = sys.modules["mpi4py.MPI"].COMM_WORLD
    if isinstance(error, SpectraError) and _all_ranks_arrive(world):
        if world.rank == 0:
            sys.stderr.write(message)
            sys.stderr.flush()
        finish(code)
    # Lower ranks go first, and their abort silences the rest.
    time.sleep(0.5 * world.rank.bit_length() + 0.3 * min(world.rank, 20))
    sys.stderr.write(f"rank {world.rank}: " * (world.size > 1) + message)
    _abort(code)


def _all_ranks_arrive(world: "Comm") -> bool:
    meeting, deadline = world.Ibarrier(), time.monotonic() + _MEETING_SECONDS
    while not meeting.Test():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True
