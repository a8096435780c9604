import math
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from spectra.cli.commands import PANEL_OF
from spectra.cli.invocation import Errand, Parsed
from spectra.options import require
from spectra.options.submitting import Submitting


def submit(errand: Errand, slurm: Submitting) -> None:
    """Queue the command after -- as a SLURM job. -o names the job's log.

    Example: spectra submit -N 4 --ntasks-per-node 32 -t 60 -- pagerank graph.h5 -o scores.h5
    """
    from spectra.cli.batch import batch_script, submit_script

    words = errand.invocation.petsc_options
    require(bool(words), "give the command after --, as in `spectra submit -N 2 -- pagerank ...`")
    require(len(errand.common.output) <= 1, "-o names the job's log; give it once")
    logs = [f"--output={path}" for path in errand.common.output]
    slurm = replace(slurm, sbatch=(*logs, *slurm.sbatch))
    has_checkpoint = False
    if words[0] == "spectra" or words[0] in PANEL_OF or not shutil.which(words[0]):
        words = words[words[0] == "spectra" :]
        job = errand.parse(words)  # a slip shows now, not after hours in the queue
        has_checkpoint = job.checkpoint is not None
        slurm = replace(slurm, job_name=slurm.job_name or f"spectra-{job.name}")
        if not (slurm.mem or slurm.mem_per_cpu or any(s.startswith("--mem") for s in slurm.sbatch)):
            slurm = replace(slurm, mem_per_cpu=_proposed_memory(errand, job, slurm.ranks))
        words = [sys.executable, "-P", "-m", "spectra", *words]
    script = batch_script(slurm, words, has_checkpoint)
    number = None if slurm.dry_run else submit_script(script, slurm.wait)
    print(script if number is None else f"Submitted batch job {number}\n", end="")
    errand.record(script=script, job=number)


def _proposed_memory(errand: Errand, job: Parsed, ranks: int) -> str | None:
    from spectra.formats.sizes import GraphSize, stored_size
    from spectra.jobs.memory import demand

    given, size = job.arguments, None
    if job.name == "generate":
        sides = [int(side) for side in given["vertices"].lower().split("x") if side.isdecimal()]
        size = GraphSize(sum(sides), given["edges"])
    elif given.get("inputs"):
        size = stored_size(Path(given["inputs"][0]))
    if size is None:
        errand.note("no stored graph to size the job by, so SLURM's default memory applies")
        return None
    megabytes = math.ceil(demand(job.name, size, list(given.values())).proposal(ranks) / 2**20)
    errand.note(f"{size.nodes:,} nodes, {size.links:,} links: asking for {megabytes:,} MB a rank")
    return f"{megabytes}M"
