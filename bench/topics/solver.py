"""`hwcov fuzz -j1` with its solver, beside the same without."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Queue
from statistics import median
from typing import Callable, Iterator

import formats
import samples
from fuzzing import QEMU, in_memory, under_qemu, write_files
from harness import Bench, Command, Comparison, Failed, Peer, Row, Unavailable, mean_of, run
from programs import PROGRAMS, small_object

CHALLENGES = Peer('challenges', 'a folder with the programs of fuzzer-challenges, as test-NAME')
CHALLENGE_SECONDS = 60
SECONDS = 300
CAMPAIGNS = 3
ALONE = 'no solver'


def crashes_natively(program: Path, crash: Path) -> bool:
    return subprocess.run([program, crash], capture_output=True).returncode == -signal.SIGABRT


def first_crash(bench: Bench, program: Path) -> float:
    """Seconds from the command's start, or twice the limit."""
    out, start = Path(tempfile.mkdtemp(dir=bench.scratch)), time.monotonic()
    command: Command = [bench.hwcov, 'fuzz', '-j1', '-i', write_files(bench, [b'hello\n']), '-o',
                        out, '--', program, '@@']
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as campaign:
        while not any(out.glob('*/crashes/id*')) and campaign.poll() is None:
            if time.monotonic() - start > 2 * CHALLENGE_SECONDS:
                break
            time.sleep(0.05)
        seconds = time.monotonic() - start
        campaign.terminate()
    if not any(crashes_natively(program, crash) for crash in out.glob('*/crashes/id*')):
        return 2 * CHALLENGE_SECONDS
    return seconds


def challenges(bench: Bench) -> Iterator[Comparison]:
    folder = bench.peers[CHALLENGES.name]
    if not folder:
        raise Unavailable(f'give the built programs with --{CHALLENGES.name}')
    for program in sorted(path for path in folder.glob('test-*') if not path.suffix):
        seconds = bench.in_turn({'hwcov': partial(first_crash, bench, program)}, median)
        yield Comparison(program.name, 's', seconds['hwcov'], 'limit', CHALLENGE_SECONDS, 1, True)


@dataclass(frozen=True)
class Subject:
    name: str
    command: Command
    seed: bytes


def subjects(bench: Bench) -> list[Subject]:
    elf = small_object(bench)
    real: list[tuple[str, list[str], Callable[[], bytes]]] = [
        ('readelf', ['-a', '@@'], elf.read_bytes),
        ('xmllint', ['--noent', '--nonet', '@@'], partial(samples.xml, 1)),
        ('exiv2', ['-pa', '@@'], formats.jpeg),
        ('unzip', ['-t', '@@'], formats.zip_archive)]
    return [Subject('image', [PROGRAMS[0].stripped(bench), '@@'], PROGRAMS[0].sample(1)),
            *(Subject(name, [shutil.which(name) or name, *words], seed())
              for name, words, seed in real)]


def campaign(bench: Bench, subject: Subject, options: list[str], cores: 'Queue[int]') -> Path:
    """Gives a folder with every input that the campaign has kept."""
    kept, core = Path(tempfile.mkdtemp(dir=bench.scratch)), cores.get()
    with in_memory() as out:
        run(['taskset', '-c', str(core), bench.hwcov, 'fuzz', '-j1', '--time', str(SECONDS),
             *options, '-i', write_files(bench, [subject.seed]), '-o', out, '--',
             *subject.command], {'AFL_NO_AFFINITY': '1'})
        cores.put(core)
        for number, path in enumerate(Path(out).glob('*/queue/id*')):
            shutil.copy(path, kept / str(number))
    return kept


def edges_by_qemu(bench: Bench, subject: Subject, inputs: Path) -> float:
    """The judge shares no code with hwcov."""
    judge = under_qemu(bench, subject.command, libraries=True)
    assert judge
    edges = inputs.with_suffix('.edges')
    subprocess.run(['afl-showmap', '-Q', '-C', '-e', '-q', '-t', '5000', '-i', inputs, '-o', edges,
                    '--', *subject.command], capture_output=True, cwd=bench.scratch,
                   env={**os.environ, **judge.environment})
    if not edges.exists():
        raise Failed(f'afl-showmap -Q gave no edges for {subject.name}')
    return len(edges.read_text().splitlines())


def campaigns(bench: Bench) -> Iterator[Comparison]:
    """Both contenders run at once, if there are two cores."""
    if not bench.peers[QEMU.name]:
        raise Unavailable(f'the judge is QEMU mode; give it with --{QEMU.name}')
    cores: 'Queue[int]' = Queue()
    for core in os.sched_getaffinity(0):
        cores.put(core)
    found = []
    for subject in subjects(bench):
        with ThreadPoolExecutor(cores.qsize()) as pool:
            kept = list(pool.map(partial(campaign, bench, subject, cores=cores),
                                 [[], ['--no-solver']] * min(bench.rounds, CAMPAIGNS)))
        edges = [edges_by_qemu(bench, subject, inputs) for inputs in kept]
        found.append(Comparison(subject.name, 'edges', median(edges[::2]), ALONE,
                                median(edges[1::2]), 1))
        yield found[-1]
    yield mean_of(found, 1.1)


PEERS = [CHALLENGES, QEMU]
ROWS = [
    Row('solver-challenges', 'the time until hwcov fuzz -j1 has a crash, median', challenges),
    Row('solver-campaigns', f'coverage found in {SECONDS} s on one core, median of {CAMPAIGNS}',
        campaigns, True),
]
