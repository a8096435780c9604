"""What a job asks of SLURM."""

import re
from dataclasses import dataclass
from typing import Literal

from spectra.options.base import Options, option, require

_TIME = re.compile(r"(?:(\d+)-)?(\d+(?::\d+){0,2})")
_MEMORY = re.compile(r"\d+([KMGT]B?)?", re.IGNORECASE)


@dataclass(frozen=True)
class Submitting(Options):
    panel = "SLURM"

    nodes: int | None = option(None, "Nodes to run on.", "N", "--nodes -N", least=1)
    ntasks: int | None = option(
        None, "Ranks in all; one a node by default.", "N", "--ntasks -n", least=1
    )
    ntasks_per_node: int | None = option(None, "Ranks on each node.", "N", least=1)
    time: str | None = option(None, "Time limit, such as 90 or 1-12:00:00.", "TIME", "--time -t")
    mem: str | None = option(None, "Memory of each node, such as 64G.", "SIZE")
    mem_per_cpu: str | None = option(
        None, "Memory of each rank; by default, proposed from a stored graph's size.", "SIZE"
    )
    partition: str | None = option(None, "The queue.", "NAME", "--partition -p")
    account: str | None = option(None, "The account to charge.", "NAME", "--account -A")
    qos: str | None = option(None, "The quality of service.", "NAME")
    job_name: str | None = option(None, "What squeue shows.", "NAME", "--job-name -J")
    sbatch: tuple[str, ...] = option(
        (), "Any other option, as in --sbatch=--dependency=afterok:17. Repeatable.", "OPTION"
    )
    launcher: Literal["srun", "mpirun"] = option("srun", "What starts the ranks.")
    mpi: str = option("pmi2", "srun's --mpi: pmi2 for MPICH, pmix for Open MPI.", "TYPE")
    wait: bool = option(False, "Wait for the job, and fail if it does.", flag="--wait -W")
    dry_run: bool = option(False, "Print the script and submit nothing.")

    def check(self) -> None:
        for flag, size in (("--mem", self.mem), ("--mem-per-cpu", self.mem_per_cpu)):
            is_size = size is None or bool(_MEMORY.fullmatch(size))
            require(is_size, f"{flag} {size!r}: give a whole number and a unit, such as 64G")
        require(not (self.mem and self.mem_per_cpu), "give --mem or --mem-per-cpu, not both")
        require(
            self.time in (None, "UNLIMITED", "infinite") or bool(_TIME.fullmatch(str(self.time))),
            f"--time {self.time!r}: give minutes, HOURS:MM:SS or DAYS-HOURS:MM:SS",
        )
        for extra in self.sbatch:
            is_option = bool(re.match(r"--[a-z][a-z-]*(=|$)", extra))
            require(is_option, f"--sbatch {extra!r}: give a long option, as --name or --name=value")

    @property
    def ranks(self) -> int:
        return self.ntasks or (self.nodes or 1) * (self.ntasks_per_node or 1)

    @property
    def seconds(self) -> int | None:
        """The time limit, if one is given."""
        if not (match := _TIME.fullmatch(self.time or "")):
            return None
        days, clock = match[1], list(map(int, match[2].split(":")))
        units = (3600, 60, 1) if days or len(clock) == 3 else (60, 1)
        return int(days or 0) * 86400 + sum(map(int.__mul__, clock, units)) or None
