"""What a benchmark topic is made of, and the tools that it measures with.

A topic is a module in topics/ with a list ROWS and, if it needs any, a list PEERS.
"""

import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Callable, Iterable, Mapping, Sequence

ROOT = Path(__file__).resolve().parent.parent
MEAN = 'geometric mean'

Command = Sequence[str | Path]


class Unavailable(Exception):
    """A row cannot be measured on this machine. The table shows the reason."""


class Failed(Exception):
    """Something that should work did not."""


@dataclass(frozen=True)
class Peer:
    """Something to compare with. The option --NAME gives its path."""
    name: str
    help: str
    program: str | None = None  # looked up on PATH without the option


@dataclass(frozen=True)
class Comparison:
    """One line of the table. For a fixed limit, let `peer` be 'limit' and `target` 1."""
    case: str
    unit: str
    ours: float
    peer: str
    theirs: float | None  # None if the peer is missing
    target: float | None = None  # the least ratio that we aim for
    lower_is_better: bool = False

    @property
    def ratio(self) -> float | None:
        """How many times better hwcov is than the peer."""
        if self.theirs is None:
            return None
        over, under = (self.theirs, self.ours) if self.lower_is_better else (self.ours, self.theirs)
        return over / under if under else None


def mean_of(comparisons: Sequence[Comparison], target: float | None,
            variant: str = '') -> Comparison:
    """The geometric mean of comparisons with one peer. `variant` tells a row's means apart."""
    first = comparisons[0]
    theirs = [each.theirs for each in comparisons if each.theirs]
    return Comparison(f'{MEAN}, {variant}' if variant else MEAN, first.unit,
                      geometric_mean(each.ours for each in comparisons), first.peer,
                      geometric_mean(theirs) if len(theirs) == len(comparisons) else None,
                      target, first.lower_is_better)


@dataclass(frozen=True)
class Bench:
    """What a row gets to work with."""
    build: Path
    traces: Path  # the folder of real recordings, which may be absent
    scratch: Path  # empty, and removed after the row
    rounds: int
    peers: Mapping[str, Path | None]  # None for a missing one

    @property
    def hwcov(self) -> Path:
        return self.build / 'hwcov'

    def built(self, target: str) -> Path:
        """Builds a meson target, given by its path in the build folder."""
        run(['ninja', '-C', self.build, target])
        return self.build / target

    def recording(self, name: str) -> Path:
        if not (self.traces / name).exists():
            raise Unavailable(f'no recording {name}; give their folder with --traces')
        return self.traces / name

    def in_turn(self, contenders: Mapping[str, Callable[[], float]],
                best: Callable[[list[float]], float] = min) -> dict[str, float]:
        """The best of several rounds for each. Taking turns spreads a busy spell over all."""
        samples: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, measure in contenders.items():
                samples[name].append(measure())
        return {name: best(values) for name, values in samples.items()}


@dataclass(frozen=True)
class Row:
    name: str
    summary: str
    measure: Callable[[Bench], Iterable[Comparison]]
    long: bool = False  # takes many minutes: run only by name, or with --long


@dataclass(frozen=True)
class Finished:
    output: str  # standard output and standard error
    cpu_seconds: float  # of the process and the descendants that it waited for


def on_one_core(command: Command) -> Command:
    return ['taskset', '-c', str(max(os.sched_getaffinity(0))), *command]


def run(command: Command, environment: Mapping[str, str] | None = None,
        folder: str | None = None) -> Finished:
    """Runs a command that must succeed. `environment` adds to our own."""
    if not shutil.which(command[0]):
        raise Unavailable(f'{command[0]} is not installed')
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                   env={**os.environ, **(environment or {})}, cwd=folder)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read().decode(errors='replace')
    if process.returncode != 0:
        raise Failed(f'{" ".join(map(str, command))} gave {process.returncode}:\n{output[-2000:]}')
    return Finished(output, usage.ru_utime + usage.ru_stime)


def seconds(command: Command) -> float:
    start = time.monotonic()
    run(command)
    return time.monotonic() - start


def peak_mib(command: Command, environment: Mapping[str, str] | None = None) -> float:
    """Resident, in the largest process. Our own child's figure would include this interpreter."""
    variables = map('='.join, (environment or {}).items())
    return int(run(['time', '-f', '%M', 'env', *variables, *command]).output.split()[-1]) / 1024
