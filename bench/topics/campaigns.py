"""What real campaigns find. The judge is clang's source coverage, which no contender uses."""

import json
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


def branches_found(bench: Bench, program: Program, setup: Setup) -> float:
    out, _ = fuzz(bench, setup, program.sample(1), ['-V', str(SECONDS)], {})
    judge, merged = program.build(bench, 'profile'), out / 'merged'
    run(['find', out / 'queue', '-maxdepth', '1', '-type', 'f', '-exec', 'timeout', '10', judge,
         '{}', ';'], {'LLVM_PROFILE_FILE': str(out / '%m.profraw')})
    run(['llvm-profdata', 'merge', '-o', merged, *out.glob('*.profraw')])
    report = run(['llvm-cov', 'export', '-summary-only', '-instr-profile', merged, judge])
    return float(json.loads(report.output)['data'][0]['totals']['branches']['covered'])


def campaigns(bench: Bench) -> Iterator[Comparison]:
    for program in PROGRAMS[:2]:
        peers = {peer: PEER_SETUPS[peer](bench, program) for peer in (AFL_FORK, QEMU_MODE)}
        setups = peers | {'hwcov': under_hwcov(bench, '', [program.stripped(bench), '@@'])}
        found = replace(bench, rounds=CAMPAIGNS).in_turn(
            {name: partial(branches_found, bench, program, setup)
             for name, setup in setups.items() if setup}, median)
        for peer in peers:
            yield Comparison(program.name, 'branches', found['hwcov'], peer, found.get(peer), 1)


PEERS = [QEMU]
ROWS = [Row('campaigns', f'branches found in {SECONDS} s, median of {CAMPAIGNS}', campaigns, True)]
