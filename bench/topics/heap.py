"""What the heap checker costs, beside other ways to find heap faults while fuzzing."""

import re
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Iterator

from fuzzing import QEMU, Setup, replay_rate, under_hwcov, under_qemu
from harness import Bench, Command, Comparison, Peer, Row, mean_of, peak_mib, run
from programs import PROGRAMS, Program

QASAN = Peer('qasan', "libqasan.so, from the same AFL++ as --qemu")
DISLOCATOR = Path('/usr/lib/afl/libdislocator.so')  # from Debian's afl++
ASAN_BUILD = 'ASan source build'
TARGETS = {'soft': 4, 'none': 1}  # over QASan
ALL_CHECKS, ALL_TARGET = '--heap --stack --globals', 5
PAIRS_LIMIT_MIB = 512
PAIRS_LIMIT_SECONDS = 30


def under_qasan(bench: Bench, command: Command) -> Setup | None:
    setup, library = under_qemu(bench, command), bench.peers[QASAN.name]
    if not setup or not library:
        return None
    link = bench.scratch / 'libqasan.so'
    if not link.exists():
        link.symlink_to(library)
    return replace(setup, environment={**setup.environment, 'AFL_USE_QASAN': '1'})


def other_peers(bench: Bench, program: Program) -> dict[str, Setup | None]:
    dislocated = Setup([program.build(bench, 'afl'), '@@'],
                       environment={'AFL_PRELOAD': str(DISLOCATOR), 'AFL_ALIGNED_ALLOC': '1'})
    return {ASAN_BUILD: Setup([program.build(bench, 'afl-asan'), '@@']),
            'libdislocator': dislocated if DISLOCATOR.exists() else None}


def fuzzing(bench: Bench, source: str, checks: str = '--heap') -> Iterator[Comparison]:
    with_qasan = []
    for program in PROGRAMS:
        peers = {'QASan': under_qasan(bench, [program.stripped(bench), '@@'])}
        if (source, checks) == ('soft', '--heap'):
            peers.update(other_peers(bench, program))
        ours = under_hwcov(bench, f'{checks} --source {source}', [program.stripped(bench), '@@'])
        rates = bench.in_turn({name: partial(replay_rate, bench, setup, program.sample(1))
                               for name, setup in [('hwcov', ours), *peers.items()] if setup}, max)
        lines = [Comparison(program.name, 'exec/s', rates['hwcov'], peer, rates.get(peer),
                            1 if peer == 'QASan' else None) for peer in peers]
        with_qasan.append(lines[0])
        yield from lines
    yield mean_of(with_qasan, ALL_TARGET if checks == ALL_CHECKS else TARGETS[source])


def peak_memory(bench: Bench, checks: str = '--heap') -> Iterator[Comparison]:
    qemu, qasan, sample = bench.peers[QEMU.name], bench.peers[QASAN.name], bench.scratch / 'sample'
    for program in PROGRAMS:
        sample.write_bytes(program.sample(1))
        plain = [program.stripped(bench), sample]
        peers = {
            'QASan': peak_mib([qemu, *plain], {'AFL_USE_QASAN': '1', 'AFL_PATH': str(qasan.parent)})
            if qemu and qasan else None,
        }
        if checks == '--heap':
            peers[ASAN_BUILD] = peak_mib([program.build(bench, 'afl-asan'), sample],
                                         {'ASAN_OPTIONS': 'detect_leaks=0'})
            peers['libdislocator'] = peak_mib(
                plain, {'LD_PRELOAD': str(DISLOCATOR), 'AFL_ALIGNED_ALLOC': '1'}
            ) if DISLOCATOR.exists() else None
        ours = peak_mib([bench.hwcov, 'run', *checks.split(), '--source', 'soft', '--', *plain])
        for peer, theirs in peers.items():
            yield Comparison(program.name, 'MiB', ours, peer, theirs, lower_is_better=True)


def pairs(bench: Bench) -> Iterator[Comparison]:
    program = bench.built('bench/heap-pairs')
    for source in TARGETS:
        start = time.monotonic()
        printed = run([bench.hwcov, 'run', '--heap', '--source', source, '--', program]).output
        yield Comparison(f'--source {source}', 's', time.monotonic() - start, 'limit',
                         PAIRS_LIMIT_SECONDS, 1, True)
        peak = int(re.findall(r'^peak (\d+)', printed, re.MULTILINE)[0]) / 1024
        yield Comparison(f'--source {source}', 'MiB', peak, 'limit', PAIRS_LIMIT_MIB, 1, True)


PEERS = [QEMU, QASAN]
ROWS = [
    Row('heap-soft', 'afl-fuzz with --heap and the software source',
        partial(fuzzing, source='soft')),
    Row('heap-native', 'afl-fuzz with --heap on native code', partial(fuzzing, source='none')),
    Row('heap-memory', 'peak memory of one run with --heap', peak_memory),
    Row('checks-soft', f'afl-fuzz with {ALL_CHECKS}',
        partial(fuzzing, source='soft', checks=ALL_CHECKS)),
    Row('checks-memory', f'peak memory of one run with {ALL_CHECKS}',
        partial(peak_memory, checks=ALL_CHECKS)),
    Row('heap-pairs', 'time and peak memory of ten million allocations and frees', pairs),
]
