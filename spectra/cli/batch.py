"""Writing an sbatch script, and handing it to SLURM."""

import re
import shlex
import subprocess
from collections.abc import Sequence

from spectra.errors import InputError, SpectraError, StoppedError
from spectra.options import require
from spectra.options.submitting import Submitting

_PASSED_ON = (
    *("job_name", "nodes", "ntasks", "ntasks_per_node", "time"),
    *("mem", "mem_per_cpu", "partition", "account", "qos"),
)
_WARNING_SECONDS = 180  # between the signal to save a checkpoint and the time limit
_STRAGGLER_SECONDS = 10

# SLURM signals job steps, and the ranks that mpirun starts on its own node may be in none. So the
# shell takes the signal, which cuts its wait short, and passes it on.
_FORWARDING = """ &
trap 'signalled=1; kill -USR1 $!' USR1
while signalled=0; wait $!; status=$?; ((signalled)); do :; done
"""
_REQUEUE = f"""\
if ((status == {StoppedError.exit_code})); then  # stopped at a checkpoint
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
"""


def _directive(option: str) -> str:
    flag, equals, value = option.partition("=")
    require(
        value.isprintable(), f"{flag} {value!r}: SLURM takes no line break or control character"
    )
    # sbatch reads quotes as a shell does, but a backslash escapes even inside them.
    return f"#SBATCH {flag}{equals}" + shlex.quote(value.replace("\\", "\\\\")) * bool(equals)


def batch_script(slurm: Submitting, command: Sequence[str], has_checkpoint: bool) -> str:
    """The script that runs `command` on the ranks. With a checkpoint, it requeues itself."""
    options = [
        f"--{name.replace('_', '-')}={value}"
        for name in _PASSED_ON
        if (value := getattr(slurm, name)) is not None
    ]
    by_srun = slurm.launcher == "srun"
    if has_checkpoint:
        warning = min(_WARNING_SECONDS, slurm.seconds // 4) if slurm.seconds else _WARNING_SECONDS
        signal = f"{'' if by_srun else 'B:'}USR1@{warning}"
        options += [f"--signal={signal}", "--requeue", "--open-mode=append"]
    # srun's --kill-on-bad-exit would race the ranks to their exit, and lose the exit code.
    srun = ["srun", f"--mpi={slurm.mpi}", "--kill-on-bad-exit=0", f"--wait={_STRAGGLER_SECONDS}"]
    launch = shlex.join([*(srun if by_srun else ["mpirun"]), *command])
    lines = ["#!/bin/bash", *map(_directive, [*options, *slurm.sbatch]), "", launch]
    ending = ("\nstatus=$?\n" if by_srun else _FORWARDING) + _REQUEUE if has_checkpoint else "\n"
    return "\n".join(lines) + ending


def submit_script(script: str, wait: bool) -> int:
    """Returns the job's id."""
    # Without --ignore-pbs, a line of a quoted file name could pass for a directive.
    command = ["sbatch", "--ignore-pbs", *["--wait"] * wait]
    try:
        done = subprocess.run(
            command, input=script, capture_output=True, text=True, errors="surrogateescape"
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
