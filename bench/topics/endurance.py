"""Whether memory stays flat in a long campaign on a program that leaves files behind."""

import contextlib
import glob
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import samples
from fuzzing import fuzz, in_memory, under_hwcov
from harness import Bench, Comparison, Failed, Row
from programs import SOURCES, folder, make

RUNS = 1_000_000
PART = RUNS // 5
SAMPLE_SECONDS = 0.2
WRITER_FAILURE = 3


@dataclass(frozen=True)
class Sample:
    runs: int
    process_kib: int
    file_kib: int


def descendants(parent: int) -> list[int]:
    children = [int(child) for listing in Path(f'/proc/{parent}').glob('task/*/children')
                for child in listing.read_text().split()]
    return children + [pid for child in children for pid in descendants(child)]


def process_kib(pid: int) -> int:
    """Pages of mapped files are left out: our share of them changes with other programs."""
    text = Path(f'/proc/{pid}/status').read_text()
    if 'VmPTE' not in text:  # it has ended, and is not reaped yet
        return 0
    text += Path(f'/proc/{pid}/smaps_rollup').read_text()
    return sum(map(int, re.findall(r'^(?:Pss_Anon|Pss_Shmem|VmPTE):\s*(\d+)', text, re.MULTILINE)))


def file_kib(temporary: str, pids: list[int]) -> int:
    """What lies below the folder, and open files that have no name. An inode takes about 1 KiB."""
    named = [os.path.join(parent, name) for parent, folders, files in os.walk(temporary)
             for name in folders + files]
    opened = [path for pid in pids for path in glob.glob(f'/proc/{pid}/fd/*')]
    sizes = {}
    for path in named + opened:
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(path)
            if path.startswith(temporary) or status.st_nlink == 0:
                sizes[status.st_dev, status.st_ino] = 1 + status.st_blocks // 2
    return sum(sizes.values())


def take_sample(bench: Bench, temporary: str) -> Iterator[Sample]:
    """Gives none before the first run, or if a process ends meanwhile."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for status in bench.scratch.glob('*/default/hwcov-status.json'):
            below_the_fuzzer = descendants(os.getpid())[1:]
            yield Sample(json.loads(status.read_text())['runs'],
                         sum(map(process_kib, below_the_fuzzer)),
                         file_kib(temporary, below_the_fuzzer))


def watch_campaign(bench: Bench) -> list[Sample]:
    source, writer = SOURCES / 'writer.c', folder(bench) / 'writer'
    make(writer, [source], ['cc', '-O2', source, '-o', writer])
    taken: list[Sample] = []
    with in_memory() as temporary, ThreadPoolExecutor(1) as pool:
        campaign = pool.submit(fuzz, bench, under_hwcov(bench, '', [writer, '@@']),
                               samples.prose(1), ['-t', '2000', '-E', str(RUNS)],
                               {'TMPDIR': temporary, 'AFL_CRASH_EXITCODE': str(WRITER_FAILURE)})
        while not wait([campaign], SAMPLE_SECONDS).done:
            taken += take_sample(bench, temporary)
        if any(campaign.result()[0].glob('crashes/id*')):
            raise Failed('a run could not write its files, or found those of another')
        if left := os.listdir(temporary):
            raise Failed(f'hwcov has left {len(left)} entries in TMPDIR, such as {left[0]}')
    return taken


def memory_over_time(bench: Bench) -> Iterator[Comparison]:
    taken = watch_campaign(bench)
    first = [each for each in taken if each.runs <= PART]
    last = [each for each in taken if each.runs >= RUNS - PART]
    if not first or not last:
        raise Failed(f'of {len(taken)} samples, none is from the start or none from the end')
    for case, field in [('processes', 'process_kib'), ('files in /dev/shm', 'file_kib')]:
        before, after = (max(getattr(each, field) for each in part) for part in (first, last))
        yield Comparison(case, 'KiB', after, f'the first {PART:,} runs', before, 0.9, True)


ROWS = [Row('run-memory', f'peak memory in the last fifth of {RUNS:,} runs that write files',
            memory_over_time, long=True)]
