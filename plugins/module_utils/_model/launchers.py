"""What a node's Open MPI and Slurm need to be told."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class MpiFacts:
    major_version: int = 4
    # Where it is installed, unless that is /usr, and the folders of its libraries there.
    home: str | None = None
    libraries: list[str] = field(default_factory=list)
    # It was built for another folder, as HPC-X is, and finds its own files only through OPAL_PREFIX.
    relocated: bool = False
    # The components for which the site lists interfaces to avoid. They then refuse a list of those to use.
    site_excludes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SlurmNode:
    # The node's state, such as IDLE+DRAIN.
    state: str
    reason: str | None = None
    # The number of CPUs that jobs can have.
    cpus: int = 1
    gpus: int = 0
    partitions: list[str] = field(default_factory=list)
    default_partition: str | None = None
    # The node's NodeName.
    name: str | None = None


@dataclass(frozen=True)
class Launchers:
    mpi: MpiFacts = field(default_factory=MpiFacts)
    # This is None where Slurm does not answer for the node.
    slurm: SlurmNode | None = None
