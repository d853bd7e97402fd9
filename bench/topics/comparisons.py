"""CmpLog: what a run costs, and how soon afl-fuzz gets past a comparison with it."""

import os
import re
import shutil
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Iterator

import samples
from fuzzing import Setup, fuzz, under_hwcov
from harness import ROOT, Bench, Command, Comparison, Failed, Row, on_one_core, run
from programs import folder, make, small_object

PUZZLES = ['chained', 'big-endian', 'switch', 'memcmp', 'inlined', 'strcmp', 'strncasecmp',
           'own-strcmp', 'checksum', 'floats']
SEED = b'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuv'
SECONDS = 10  # what a puzzle counts as if it stays unsolved
RUNS = 300
PEER = 'afl-clang-fast, CmpLog'


def run_time(bench: Bench, mode: str, command: Command) -> float:
    """In microseconds."""
    timer = bench.built('bench/serve-time')
    output = run(on_one_core([timer, mode, str(RUNS), *command])).output
    return float(re.findall(r'^(\S+) microseconds$', output, re.MULTILINE)[0])


def run_costs(bench: Bench) -> Iterator[Comparison]:
    elf, xml = small_object(bench), bench.scratch / 'seed.xml'
    xml.write_bytes(samples.xml(1))
    for name, option, path in [('readelf', '-a', elf), ('xmllint', '--noent', xml)]:
        command: Command = [shutil.which(name) or name, option, path]
        for case, options in [(name, ''), (f'{name}, forking', '--reset fork')]:
            times = bench.in_turn({
                'cmplog': partial(run_time, bench, 'cmplog',
                                  under_hwcov(bench, options, command).command),
                'plain': partial(run_time, bench, 'plain',
                                 under_hwcov(bench, '--source none --reset fork', command).command),
                'soft': partial(run_time, bench, 'plain',
                                under_hwcov(bench, '--reset fork', command).command)})
            # The faster of the two kinds of plain run is the harder peer.
            yield Comparison(case, 'µs', times['cmplog'], 'a plain fork run',
                             min(times['plain'], times['soft']), 0.25, lower_is_better=True)


def solving_time(bench: Bench, setup: Setup) -> float:
    out, _ = fuzz(bench, setup, SEED, ['-V', str(SECONDS)], {'AFL_BENCH_UNTIL_CRASH': '1'})
    times = [re.findall(r'time:(\d+)', crash.name) for crash in out.glob('crashes/id*')]
    if not all(times):
        raise Failed('afl-fuzz names its crashes in an unknown way')
    return min((int(time[0]) / 1000 for time in times), default=SECONDS)


def build_puzzles(bench: Bench, name: str, compiler: Command) -> str:
    source, output = ROOT / 'tests/probes/programs/puzzles.c', folder(bench) / name
    return os.fspath(make(output, [source], [*compiler, '-O2', '-s', source, '-o', output]))


def solving_times(bench: Bench) -> Iterator[Comparison]:
    plain = build_puzzles(bench, 'puzzles', ['clang'])
    logging = build_puzzles(bench, 'puzzles-cmplog', ['env', 'AFL_LLVM_CMPLOG=1', 'afl-clang-fast'])
    for puzzle in PUZZLES:
        setups = {way: replace(under_hwcov(bench, f'--probes {way}', [plain, puzzle, '@@']),
                               options=['-c', '0']) for way in ['auto', 'traps']}
        # Debian's afl-fuzz 4.04c runs the main program as both servers, whatever -c names.
        setups[PEER] = Setup([logging, puzzle, '@@'], ['-c', '0'])
        times = bench.in_turn({name: partial(solving_time, bench, setup)
                               for name, setup in setups.items()}, median)
        for case, way in [(puzzle, 'auto'), (f'{puzzle}, traps', 'traps')]:
            yield Comparison(case, 's', times[way], PEER, times[PEER], lower_is_better=True)


ROWS = [
    Row('cmplog-run', 'a run of the CmpLog server, at no more than 4 plain ones', run_costs),
    Row('cmplog-solve', 'the time that afl-fuzz -c needs for a puzzle, median', solving_times),
]
