"""`submit` and the scripts in slurm/, without a SLURM. tests/slurm has them with one."""

import re
import time

import pytest

from spectra.cli.main import execute
from spectra.errors import InputError
from spectra.options.submitting import Submitting
from tests.launching import ENVIRONMENT, ROOT, launch

ODD = ["a b", "it's", "$(touch x)", "`touch x`", '";touch x;"', "*", "a\n#SBATCH -N9\n", "\\"]


@pytest.fixture
def script(capsys):
    def dry_run(*arguments):
        execute(["submit", "--dry-run", *map(str, arguments)], time.perf_counter())
        return capsys.readouterr().out

    return dry_run


def test_every_word_reaches_the_launcher_as_typed(script, fake, tmp_path):
    env = fake("srun", r"printf '%s\0' " + '"$@"')
    words = ["pagerank", *ODD, "--", "-log_view"]
    run = launch("bash", input=script("--", "spectra", *words), env=env, cwd=tmp_path)
    assert run.stdout.split("\0")[-len(words) - 1 : -1] == words
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    ("saving", "code", "said"),
    [("touch c.h5", 75, "requeue 17\n"), (":", 75, ""), ("touch c.h5", 3, ""), (":", 0, "")],
)
def test_only_a_stop_that_saved_progress_requeues(script, fake, tmp_path, saving, code, said):
    fake("srun", f"{saving}; exit {code}")
    env = fake("scontrol", 'echo "$@"') | {"SLURM_JOB_ID": "17"}
    text = script("-t", 4, "--", "pagerank", "g.h5", "--checkpoint", "c.h5")
    assert "#SBATCH --signal=USR1@60\n" in text
    run = launch("bash", input=text, env=env, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (code, said)


@pytest.mark.parametrize("name", ["pagerank", "cocluster"])
@pytest.mark.parametrize(
    ("words", "saved", "said"),
    [
        ("", "checkpoint-17.h5", True),
        ("", "other.h5", False),
        ("--checkpoint c.h5", "c.h5", True),
        ("--checkpoint=c.h5", "c.h5", True),
    ],
)
def test_the_ready_scripts_requeue_by_the_same_rule(fake, tmp_path, name, words, saved, said):
    fake("srun", f"touch {saved}; exit 75")
    env = fake("scontrol", 'echo "$@"') | {"SLURM_JOB_ID": "17"}
    run = launch("bash", ROOT / f"slurm/{name}.sbatch", *words.split(), "g", env=env, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (75, "requeue 17\n" * said)


@pytest.mark.parametrize(
    ("ranks", "code", "said"),
    [
        ("trap 'exit 75' USR1; sleep 0.5; kill -USR1 $PPID; while sleep 0.1; do :; done", 75, True),
        ("exit 3", 3, False),
    ],
)
def test_the_shell_passes_the_warning_on_to_mpirun(script, fake, tmp_path, ranks, code, said):
    fake("mpirun", f"touch c.h5; {ranks}")
    env = fake("scontrol", 'echo "$@"') | {"SLURM_JOB_ID": "17"}
    text = script("--launcher", "mpirun", "--", "pagerank", "g.h5", "--checkpoint", "c.h5")
    assert "#SBATCH --signal=B:USR1@180\n" in text
    run = launch("bash", input=text, env=env, timeout=20, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (code, "requeue 17\n" * said)


def test_sbatch_gets_the_flags_and_only_the_users_own_variables(fake, tmp_path):
    env = fake("sbatch", '{ echo "$@"; env; } > seen; echo Submitted batch job 7')
    env |= {"SLURM_CONF": "site.conf", "SLURM_JOB_ID": "6", "SLURM_NTASKS": "1"}
    run = launch("spectra", "submit", "-A", "lab", "--", "doctor", env=env, cwd=tmp_path)
    assert run.stdout == "Submitted batch job 7\n"
    flags, _, variables = (tmp_path / "seen").read_text().partition("\n")
    assert "--account=lab" in flags.split()  # in the script, SBATCH_ACCOUNT would override it
    inherited = set(re.findall(r"^(?:FI|UCX|HWLOC|SLURM)_\w+", variables, re.M))
    assert inherited - ENVIRONMENT.keys() == {"SLURM_CONF"} - ENVIRONMENT.keys()


def test_memory_follows_the_graph_the_solver_and_the_ranks(script, tmp_path):
    def megabytes(*arguments):
        return int(re.search(r"--mem-per-cpu=(\d+)M", script(*arguments))[1])

    graph = tmp_path / "graph.h5"
    making = ["generate", "web", "--vertices", "20000", "--edges", "200000", "-o", str(graph), "-q"]
    execute(making, time.perf_counter())
    job = ["--", "pagerank", graph]
    assert megabytes("-n", 9, *job) < megabytes(*job) < megabytes(*job, "--preconditioner", "asm")
    assert megabytes("--", "generate", "web", "--vertices", 10**7, "--edges", 10**9) > 8000
    assert "--mem-per-cpu" not in script("--mem", "4G", *job)
    assert megabytes("--sbatch=--mem-bind=local", *job) == megabytes(*job)
    assert "--mem" not in script("--", "pagerank", "links.tsv")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "after --"),
        (["--", "pagrank", "g.h5"], "pagerank"),
        (["--", "pagerank", "g.h5", "--damping", 2], "--damping"),
        (["-J", "a\ntouch x", "--", "doctor"], "line break"),
        (["--time", "soon", "--", "doctor"], "--time"),
        (["--sbatch=x; touch x", "--", "doctor"], "long option"),
    ],
)
def test_slips_are_refused_before_the_queue(script, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        script(*arguments)


def test_time_limits_are_read_as_slurm_reads_them():
    expected = {"5": 300, "5:30": 330, "1:00:01": 3601, "1-2": 93600, "1-0:2": 86520, "0": None}
    assert {text: Submitting(time=text).seconds for text in expected} == expected
