"""Refusing, before it allocates, a job that cannot fit the index width or the memory."""

import math
from collections.abc import Sequence

from spectra.errors import InputError
from spectra.formats.sizes import GraphSize
from spectra.jobs.memory import RANK, Demand, demand, gigabytes
from spectra.parallel.agree import Comm
from spectra.parallel.hosts import Host, survey_hosts
from spectra.parallel.ownership import check_index_width
from spectra.parallel.stages import counted, note


def _mend(needed: Demand, hosts: Sequence[Host]) -> str:
    smallest = min(hosts, key=lambda host: host.memory)
    ranks = sum(host.ranks for host in hosts)
    more_memory = f"give each rank {gigabytes(needed.proposal(ranks))}"
    overhead = Demand(0, 0).proposal(1)
    spare = smallest.memory - smallest.ranks * overhead
    if spare <= 0:
        return more_memory
    count = math.ceil((needed.proposal(1) - overhead) / spare)
    return f"run on {count} such nodes ({count * smallest.ranks} ranks), or {more_memory}"


def check_room(comm: Comm, job: str, size: GraphSize, options: Sequence[object] = ()) -> None:
    """Collective. Refuses only what cannot fit, and warns of what is unlikely to."""
    check_index_width(size.nodes, -(-size.links // comm.size), size.links)
    needed, hosts = demand(job, size, options), survey_hosts(comm)
    room = sum(host.memory for host in hosts)
    least, usual = needed.least + comm.size * RANK.least, needed.usual + comm.size * RANK.usual
    if usual <= room:
        return
    shortage = (
        f"{job} on {counted(size.nodes, 'node')} and {counted(size.links, 'link')} takes about "
        f"{gigabytes(usual)} of memory, and {hosts[0].memory_set_by} allows {gigabytes(room)} on "
        f"{counted(len(hosts), 'host')}; {_mend(needed, hosts)}"
    )
    if least > room:
        raise InputError(shortage)
    note(f"warning: {shortage}")
