"""What real campaigns find, by two judges that no contender uses.

gcov counts the edges of gcc's flow graph. clang's source coverage counts branches, and takes each
`case` label for one, even where many share an edge.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Iterator

from fuzzing import QEMU, Setup, fuzz, under_hwcov
from harness import Bench, Comparison, Row, run
from programs import PROGRAMS, Program
from topics import coverage
from topics.throughput import AFL_FORK, PEER_SETUPS, QEMU_MODE

SECONDS = 120
CAMPAIGNS = 3
RIVALS = (AFL_FORK, QEMU_MODE)


def replay(judge: Path, out: Path, environment: dict[str, str]) -> None:
    run(['find', out / 'queue', '-maxdepth', '1', '-type', 'f', '-exec', 'timeout', '10', judge,
         '{}', ';'], environment)


def edges_in(bench: Bench, program: Program, out: Path) -> float:
    judge, pattern = coverage.build(bench, program, '-O0', True), f'{program.name}-*.gcda'
    for counts in judge.parent.glob(pattern):
        counts.unlink()
    replay(judge, out, {})
    reports = [json.loads(run(['gcov', '-b', '--json-format', '--stdout', counts]).output)
               for counts in judge.parent.glob(pattern)]
    return len([edge for report in reports for file in report['files']
                for line in file['lines'] for edge in line['branches'] if edge['count']])


def branches_in(bench: Bench, program: Program, out: Path) -> float:
    judge, merged = program.build(bench, 'profile'), out / 'merged'
    replay(judge, out, {'LLVM_PROFILE_FILE': str(out / '%m.profraw')})
    run(['llvm-profdata', 'merge', '-o', merged, *out.glob('*.profraw')])
    report = run(['llvm-cov', 'export', '-summary-only', '-instr-profile', merged, judge])
    return float(json.loads(report.output)['data'][0]['totals']['branches']['covered'])


JUDGES = [('gcov', 'edges', edges_in), ('clang', 'branches', branches_in)]


def setups_of(bench: Bench, program: Program) -> dict[str, Setup]:
    setups = {peer: PEER_SETUPS[peer](bench, program) for peer in RIVALS}
    setups['hwcov'] = under_hwcov(bench, '', [program.stripped(bench), '@@'])
    return {name: setup for name, setup in setups.items() if setup}


def contest(bench: Bench, program: Program, setups: dict[str, Setup],
            core: int) -> dict[str, list[Path]]:
    """The output folders of each contender."""
    outs: dict[str, list[Path]] = {name: [] for name in setups}
    for _ in range(CAMPAIGNS):
        for name, setup in setups.items():
            outs[name].append(
                fuzz(bench, setup, program.sample(1), ['-V', str(SECONDS)], {}, core)[0])
    return outs


def campaigns(bench: Bench) -> Iterator[Comparison]:
    """Each program's contenders take turns on a core of their own, if there are two."""
    programs, cores = PROGRAMS[:2], len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        contests = list(pool.map(partial(contest, bench), programs,
                                 [setups_of(bench, program) for program in programs],
                                 [-1, -1 - 1 % cores]))
    for program, outs in zip(programs, contests):
        for tool, unit, judge in JUDGES:
            found = {name: median(judge(bench, program, out) for out in outs[name])
                     for name in outs}
            for peer in RIVALS:
                yield Comparison(f'{program.name}, by {tool}', unit, found['hwcov'], peer,
                                 found.get(peer), 1)


PEERS = [QEMU]
ROWS = [Row('campaigns', f'coverage found in {SECONDS} s, median of {CAMPAIGNS}', campaigns, True)]
