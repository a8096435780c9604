"""Writing an sbatch script, and handing it to SLURM."""

import math
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from spectra.cli.commands import HOMES
from spectra.cli.invocation import Errand, Parsed
from spectra.cli.launch import USERS_ENVIRONMENT
from spectra.cli.parsing import parse
from spectra.errors import InputError, SpectraError, StoppedError
from spectra.options import require
from spectra.options.base import flag_for
from spectra.options.submitting import Submitting

_PASSED_ON = (
    *("job_name", "nodes", "ntasks", "ntasks_per_node", "time"),
    *("mem", "mem_per_cpu", "partition", "account", "qos"),
)
_WARNING_SECONDS = 180  # between the signal to save a checkpoint and the time limit
_STRAGGLER_SECONDS = 10
_OF_A_JOB = re.compile(r"PMIX?_(?!MCA)|SLURM_(?!CONF|CLUSTERS|JWT|MPI_TYPE)")  # its variables

# SLURM signals job steps, and the ranks that mpirun starts on its own node may be in none. So the
# shell takes the signal, which cuts its wait short, and passes it on.
_FORWARDING = """ &
trap 'signalled=1; kill -USR1 $!' USR1
while signalled=0; wait $!; status=$?; ((signalled)); do :; done\
"""
# A job whose time is too short to save anything would go round the queue for ever.
_REQUEUEING = """\
saved_at() {{ stat -L -c %y -- {checkpoint} 2>&1; }}
earlier=$(saved_at)
{launch}
if ((status == {stopped})) && [[ $(saved_at) != "$earlier" ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"\
"""


def _asked(errand: Errand, slurm: Submitting) -> list[str]:
    """The options of sbatch that the user has given."""
    values = [(flag_for(name), getattr(slurm, name)) for name in _PASSED_ON]
    values += [("--output", path) for path in errand.common.output]
    return [*(f"{flag}={value}" for flag, value in values if value is not None), *slurm.sbatch]


def _directive(option: str) -> str:
    flag, equals, value = option.partition("=")
    require(
        value.isprintable(), f"{flag} {value!r}: SLURM takes no line break or control character"
    )
    # sbatch reads quotes as a shell does, but a backslash escapes even inside them.
    return f"#SBATCH {flag}{equals}" + shlex.quote(value.replace("\\", "\\\\")) * bool(equals)


def _script(
    slurm: Submitting, options: list[str], command: Sequence[str], checkpoint: Path | None
) -> str:
    by_srun = slurm.launcher == "srun"
    # srun's --kill-on-bad-exit would race the ranks to their exit, and lose the exit code.
    srun = ["srun", f"--mpi={slurm.mpi}", "--kill-on-bad-exit=0", f"--wait={_STRAGGLER_SECONDS}"]
    body = shlex.join([*(srun if by_srun else ["mpirun"]), *command])
    if checkpoint:
        warning = min(_WARNING_SECONDS, slurm.seconds // 4) if slurm.seconds else _WARNING_SECONDS
        signal = f"{'' if by_srun else 'B:'}USR1@{warning}"
        options = [f"--signal={signal}", "--requeue", "--open-mode=append", *options]
        body = _REQUEUEING.format(
            checkpoint=shlex.quote(str(checkpoint)),
            launch=body + ("\nstatus=$?" if by_srun else _FORWARDING),
            stopped=StoppedError.exit_code,
        )
    return "\n".join(["#!/bin/bash", *map(_directive, options), "", body, ""])


def _proposed_memory(errand: Errand, job: Parsed, ranks: int) -> list[str]:
    from spectra.formats.sizes import GraphSize, stored_size  # slow to import
    from spectra.jobs.memory import demand

    given, size = job.arguments, None
    if job.name == "generate":
        sides = [int(side) for side in given["vertices"].lower().split("x") if side.isdecimal()]
        size = GraphSize(sum(sides), given["edges"])
    elif given.get("inputs"):
        size = stored_size(Path(given["inputs"][0]))
    if size is None:
        errand.note("no stored graph to size the job by, so SLURM's default memory applies")
        return []
    megabytes = math.ceil(demand(job.name, size, list(given.values())).proposal(ranks) / 2**20)
    errand.note(f"{size.nodes:,} nodes, {size.links:,} links: asking for {megabytes:,} MB a rank")
    return [f"--mem-per-cpu={megabytes}M"]


def script_for(errand: Errand, slurm: Submitting) -> str:
    """The script that runs the words after `--`. With a checkpoint, it requeues itself."""
    words = errand.invocation.passed_on
    require(bool(words), "give the command after --, as in `spectra submit -N 2 -- pagerank ...`")
    require(len(errand.common.output) <= 1, "-o names the job's log; give it once")
    options = _asked(errand, slurm)
    if words[0] not in ("spectra", *HOMES) and shutil.which(words[0]):
        return _script(slurm, options, words, None)
    words = words[1:] if words[0] == "spectra" else words
    job = parse(words)  # a slip shows now, not after hours in the queue
    flags = {option.partition("=")[0] for option in options}
    if "--job-name" not in flags:
        options.append(f"--job-name=spectra-{job.name}")
    if flags.isdisjoint(["--mem", "--mem-per-cpu", "--mem-per-gpu"]):
        options += _proposed_memory(errand, job, slurm.ranks)
    return _script(slurm, options, [sys.executable, "-P", "-m", "spectra", *words], job.checkpoint)


def _inherited() -> dict[str, str]:
    """The user's variables: ours suit one host, and srun would obey those of an enclosing job."""
    if "SLURM_JOB_ID" not in USERS_ENVIRONMENT:
        return USERS_ENVIRONMENT
    return {name: value for name, value in USERS_ENVIRONMENT.items() if not _OF_A_JOB.match(name)}


def submit_script(errand: Errand, slurm: Submitting, script: str) -> int:
    """Returns the job's id."""
    # Without --ignore-pbs, a line of a quoted file name could pass for a directive. The options
    # come again because variables such as SBATCH_ACCOUNT override a script's, but not these.
    command = ["sbatch", "--ignore-pbs", *["--wait"] * slurm.wait, *_asked(errand, slurm)]
    try:
        done = subprocess.run(
            command,
            input=script,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            env=_inherited(),
        )
    except FileNotFoundError:
        raise InputError(
            "there is no sbatch here; submit from a login node, or print the script with --dry-run"
        ) from None
    if not (job := re.search(r"\d+", done.stdout.rpartition("Submitted batch job")[2])):
        raise InputError(f"SLURM did not take the job: {done.stderr.strip()}")
    if done.returncode:
        raise SpectraError(f"job {job[0]} ended with exit code {done.returncode}; see its log")
    return int(job[0])
