"""What real campaigns find. The judge is clang's source coverage, which no contender uses."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Iterator

from fuzzing import QEMU, Setup, fuzz, under_hwcov
from harness import Bench, Comparison, Row, run
from programs import PROGRAMS, Program
from topics.throughput import AFL_FORK, PEER_SETUPS, QEMU_MODE

SECONDS = 120
CAMPAIGNS = 3
RIVALS = (AFL_FORK, QEMU_MODE)


def branches_found(bench: Bench, program: Program, setup: Setup, core: int) -> float:
    out, _ = fuzz(bench, setup, program.sample(1), ['-V', str(SECONDS)], {}, core)
    judge, merged = program.build(bench, 'profile'), out / 'merged'
    run(['find', out / 'queue', '-maxdepth', '1', '-type', 'f', '-exec', 'timeout', '10', judge,
         '{}', ';'], {'LLVM_PROFILE_FILE': str(out / '%m.profraw')})
    run(['llvm-profdata', 'merge', '-o', merged, *out.glob('*.profraw')])
    report = run(['llvm-cov', 'export', '-summary-only', '-instr-profile', merged, judge])
    return float(json.loads(report.output)['data'][0]['totals']['branches']['covered'])


def setups_of(bench: Bench, program: Program) -> dict[str, Setup | None]:
    program.build(bench, 'profile')
    return {**{peer: PEER_SETUPS[peer](bench, program) for peer in RIVALS},
            'hwcov': under_hwcov(bench, '', [program.stripped(bench), '@@'])}


def campaigns(bench: Bench) -> Iterator[Comparison]:
    """Each program's contenders take turns on a core of their own, if there are two."""
    programs, cores = PROGRAMS[:2], len(os.sched_getaffinity(0))
    contests = [{name: partial(branches_found, bench, program, setup, -1 - index % cores)
                 for name, setup in setups_of(bench, program).items() if setup}
                for index, program in enumerate(programs)]
    hold = partial(replace(bench, rounds=CAMPAIGNS).in_turn, best=median)
    with ThreadPoolExecutor(cores) as pool:
        for program, found in zip(programs, pool.map(hold, contests)):
            for peer in RIVALS:
                yield Comparison(program.name, 'branches', found['hwcov'], peer, found.get(peer), 1)


PEERS = [QEMU]
ROWS = [Row('campaigns', f'branches found in {SECONDS} s, median of {CAMPAIGNS}', campaigns, True)]
