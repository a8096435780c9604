"""A real SLURM of two nodes, on this machine.

It runs in namespaces of its own. Its only network is loopback, and its daemons and jobs all end
with the namespaces' first process, which ends when its standard input closes.
"""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from tests.launching import ENVIRONMENT, launch

_PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter")
_ISOLATION = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
_START = """
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # name look-ups want an address other than 127.0.0.1
mungekey --create --keyfile=key
munged --force --key-file=$PWD/key --socket=$PWD/socket --pid-file=$PWD/munged.pid \
    --log-file=$PWD/munged.log --seed-file=$PWD/seed
slurmctld
for node in left right; do slurmd -N $node; done
echo started
read -r _
"""


def obstacle():
    """Why no cluster can be started here, if so."""
    if os.geteuid() != 0:
        return "only root can start a SLURM"
    if missing := [name for name in _PROGRAMS if not shutil.which(name)]:
        return f"{missing[0]} is not installed; .ci/run names Debian's packages"
    if launch(*_ISOLATION, "true").returncode:
        return "this machine does not allow the private namespaces that the test SLURM runs in"
    return None


def _configuration(home):
    host = socket.gethostname().partition(".")[0]
    settings = {
        "ClusterName": "spectra",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmUser": "root",
        # A requeued job waits for its old credential to expire.
        "AuthInfo": f"socket={home}/socket,cred_expire=5",
        "StateSaveLocation": home,
        "SlurmctldPidFile": f"{home}/controller.pid",
        "SlurmctldLogFile": f"{home}/controller.log",
        "SlurmdSpoolDir": f"{home}/%n",
        "SlurmdPidFile": f"{home}/%n.pid",
        "SlurmdLogFile": f"{home}/%n.log",
        "SlurmdParameters": "config_overrides",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU_Memory",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "MailProg": "/bin/true",
        "KillWait": 5,
    }
    lines = [f"{name}={value}" for name, value in settings.items()]
    lines += [
        f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} CPUs=2 RealMemory=4000"
        for name, port in (("left", 16818), ("right", 16819))
    ]
    return "\n".join([*lines, "PartitionName=all Nodes=ALL Default=YES DefMemPerCPU=1000\n"])


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


class Cluster:
    def __init__(self, pid, configuration):
        self._entry = [
            "nsenter",
            f"--net=/proc/{pid}/ns/net",
            f"--pid=/proc/{pid}/ns/pid_for_children",
        ]
        # Its four cores are more than the machine may have.
        self._env = {"SLURM_CONF": str(configuration), "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"}

    def run(self, *command, cwd=None):
        """What a command prints on the login node. It must succeed."""
        done = launch(*self._entry, *command, env=self._env, cwd=cwd)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def submit(self, *command, cwd):
        """Run a command that submits a job, and return the job's id."""
        return self.run(*command, cwd=cwd).split()[-1]

    def field(self, job, name):
        """One of squeue's fields, for a job or for each job of an array."""
        return self.run("squeue", "-h", "--states=all", "-j", job, "-O", f"{name}:200").split()

    def wait(self, job):
        """The states that a job, or the jobs of an array, ended in."""
        unfinished = {"PENDING", "RUNNING", "COMPLETING"}
        wait_until(lambda: unfinished.isdisjoint(self.field(job, "State")))
        return set(self.field(job, "State"))


@contextmanager
def running_cluster(home):
    configuration = home / "slurm.conf"
    configuration.write_text(_configuration(home))
    for node in ("left", "right"):
        (home / node).mkdir()
    with subprocess.Popen(
        [*_ISOLATION, "bash", "-ec", _START],
        cwd=home,
        env=ENVIRONMENT | {"SLURM_CONF": str(configuration)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as first:
        assert first.stdout.readline() == "started\n"
        cluster = Cluster(first.pid, configuration)
        wait_until(lambda: cluster.run("sinfo", "-h", "--states=idle", "-o", "%D") == "2", 30)
        yield cluster
