"""`doctor` without a SLURM. tests/slurm has it with one."""

import json
import re
import sys

from spectra.cli.checks import check_folder, check_one_mpi
from tests.launching import launch


def test_a_broken_mpi_is_diagnosed_and_does_not_hinder_a_dry_run(tmp_path):
    (tmp_path / "mpi4py.py").write_text("raise ImportError('libmpi.so.40: no such file')")
    env = {"PYTHONPATH": str(tmp_path)}
    run = launch("spectra", "submit", "--dry-run", "--", "pagerank", "g.h5", env=env)
    assert (run.returncode, run.stdout[:11]) == (0, "#!/bin/bash")
    run = launch("spectra", "doctor", env=env)
    assert run.returncode == 1
    assert re.search(r"FAILED +MPI: libmpi.so.40.*\n +mend: ", run.stdout)
    assert "Traceback" not in run.stderr


def test_doctor_passes_here_and_catches_a_launcher_of_another_mpi(fake, tmp_path):
    run = launch("spectra", "doctor", tmp_path, "--record", tmp_path / "doctor.json")
    checks = json.loads((tmp_path / "doctor.json").read_text())["checks"]
    assert (run.returncode, [each["verdict"] for each in checks]) == (0, ["ok"] * 5)
    env = fake("mpiexec", 'shift 2; "$@"; "$@"')
    run = launch(sys.executable, "-m", "spectra", "doctor", tmp_path, env=env)
    assert run.returncode == 1
    assert re.search(r"FAILED +launcher: .*separate one-rank copies\n +mend: ", run.stdout)


def test_two_mpi_libraries_in_one_process_fail():
    loaded = "7f00 r-xp /env/lib/libmpi.so.12.5\n7f01 r-xp /env/lib/libmpifort.so.12\n"
    assert check_one_mpi("MPICH", loaded).verdict == "ok"
    assert check_one_mpi("MPICH", loaded + "7f02 r-xp /site/libmpi.so.40\n").verdict == "FAILED"


def test_a_folder_that_each_rank_has_to_itself_fails(comm, folder):
    (own := folder / str(comm.rank)).mkdir()
    assert check_folder(comm, folder).verdict == "ok"
    assert check_folder(comm, own).verdict == ("ok" if comm.size == 1 else "FAILED")
    assert "cannot write" in check_folder(comm, folder / "missing").detail
    assert not list(own.iterdir())
