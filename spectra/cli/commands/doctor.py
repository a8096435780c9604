from pathlib import Path
from typing import Annotated

import typer

from spectra.cli.invocation import Errand
from spectra.options import require


def doctor(
    errand: Errand,
    folder: Annotated[
        Path, typer.Argument(metavar="[FOLDER]", help="A folder that all ranks must share.")
    ] = Path(),
) -> None:
    """Check MPI, PETSc, the launcher, the hosts and a shared folder. Launch it as you would a job.

    Example: srun --mpi=pmi2 -N 2 spectra doctor /scratch/me
    """
    from spectra.cli.checks import Examination

    require(not errand.common.output, "doctor writes no table; for JSON, give --record FILE")
    examination = Examination(folder, errand.invocation.petsc_options)
    findings = examination.findings()
    if examination.is_speaker:
        for finding in findings:
            if not (errand.common.quiet and finding.verdict == "ok"):
                print(finding, flush=True)
        errand.record(ranks=examination.ranks, checks=[vars(finding) for finding in findings])
    examination.conclude(findings)
