"""The profiler: against a gcov build, and on a very large binary."""

import json
import os
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Iterator

from harness import Bench, Command, Comparison, Failed, Row, on_one_core, peak_mib, run, seconds
from programs import PROGRAMS, SOURCES, Program, folder, make, write_corpus

CORPUS_SIZE = 10000
AGREEMENT_CORPUS_SIZE = 200
# A C program and a C++ one.
COMPARED = PROGRAMS[:2]
Lines = Counter[tuple[str, int]]


def build(bench: Bench, program: Program, level: str, with_gcov: bool) -> Path:
    """With gcc, as gcov is its tool."""
    sources = [SOURCES / 'main.c', *(SOURCES / source for source in program.sources)]
    output = folder(bench) / f'gcc{level}{"-gcov" if with_gcov else ""}' / program.name
    return make(output, sources, ['gcc', level, '-g', '-w', *(['--coverage'] if with_gcov else []),
                                  *sources, '-Wl,--as-needed', '-lstdc++', '-lm', '-o', output])


def gcov_replay(program: Path, corpus: Path) -> Command:
    for counts in program.parent.glob('*.gcda'):
        counts.unlink()
    return ['find', corpus, '-type', 'f', '-exec', program, '{}', ';']


def hwcov_replay(bench: Bench, program: Path, corpus: Path) -> Command:
    return [bench.hwcov, 'cov', '-i', corpus, '-o', bench.scratch / 'report', '--', program, '@@']


def replay_speed(bench: Bench) -> Iterator[Comparison]:
    """hwcov's time includes its reports; gcov's is the replay alone."""
    for program in COMPARED:
        corpus = write_corpus(bench, program, CORPUS_SIZE)
        commands = {'hwcov': hwcov_replay(bench, build(bench, program, '-O2', False), corpus),
                    'gcov': gcov_replay(build(bench, program, '-O2', True), corpus)}
        times = bench.in_turn({name: partial(seconds, on_one_core(command))
                               for name, command in commands.items()})
        runs = json.loads((bench.scratch / 'report/report.json').read_text())['runs']
        if runs['runs'] != CORPUS_SIZE or runs['timeouts']:
            raise Failed(f'{program.name} gave {runs}')
        yield Comparison(program.name, 's', times['hwcov'], 'gcov build', times['gcov'], target=1,
                         lower_is_better=True)


def lcov_lines(path: Path) -> Lines:
    lines: Lines = Counter()
    file = ''
    for record in path.read_text().splitlines():
        kind, _, value = record.partition(':')
        if kind == 'SF':
            file = os.path.realpath(value)
        elif kind == 'DA':
            line, count = map(int, value.split(','))
            lines[file, line] += count
    return lines


def gcov_lines(program: Path) -> Lines:
    lines: Lines = Counter()
    for counts in program.parent.glob('*.gcda'):
        for file in json.loads(run(['gcov', '--json-format', '--stdout', counts]).output)['files']:
            path = os.path.realpath(file['file'])
            for line in file['lines']:
                lines[path, line['line_number']] += line['count']
    return lines


def agreement(bench: Bench) -> Iterator[Comparison]:
    for program in COMPARED:
        corpus = write_corpus(bench, program, AGREEMENT_CORPUS_SIZE)
        judge = build(bench, program, '-O0', True)
        run(gcov_replay(judge, corpus))
        run(hwcov_replay(bench, build(bench, program, '-O0', False), corpus))
        ours, theirs = lcov_lines(bench.scratch / 'report/lcov.info'), gcov_lines(judge)
        both = ours.keys() & theirs.keys()
        agreeing = sum(bool(ours[key]) == bool(theirs[key]) for key in both)
        for case, part, whole, limit in [
            ("gcov's lines listed", len(both), len(theirs), 90),
            ('lines agree', agreeing, len(both), 99),
        ]:
            yield Comparison(f'{program.name}: {case}', '%', 100 * part / whole, 'limit', limit, 1)
        # gcov counts a statement of several lines again each time that it returns to a line.
        equal = sum(ours[key] == theirs[key] for key in both)
        yield Comparison(f'{program.name}: counts equal', '%', 100 * equal / len(both), 'all', 100)


def large_binary(bench: Bench) -> Iterator[Comparison]:
    """opt is a thin program over libLLVM. The time includes running it."""
    code, report = bench.scratch / 'main.ll', bench.scratch / 'report'
    run(['clang', '-O1', '-S', '-emit-llvm', SOURCES / 'main.c', '-o', code])
    command: Command = [bench.hwcov, 'cov', '--module', 'libLLVM*', '-o', report, '--',
                        'opt', '-O2', '-disable-output', code]
    browser: Command = [
        'chromium', '--headless', '--disable-gpu', '--disable-quic', '--no-first-run',
        '--disable-background-networking', '--disable-component-update', '--disable-sync',
        *(['--no-sandbox'] if os.geteuid() == 0 else []),
        f'--user-data-dir={bench.scratch}/profile', f'--screenshot={bench.scratch}/page.png',
        (report / 'index.html').as_uri()]
    peak = peak_mib(command)
    times = bench.in_turn({'report': partial(seconds, command), 'page': partial(seconds, browser)})
    for case, unit, ours, limit in [('libLLVM: report', 's', times['report'], 30),
                                    ('libLLVM: memory', 'MiB', peak, 2048),
                                    ('libLLVM: page drawn in Chromium', 's', times['page'], 10)]:
        yield Comparison(case, unit, ours, 'limit', limit, target=1, lower_is_better=True)


ROWS = [
    Row('cov-replay', f'profiling {CORPUS_SIZE} inputs on one core', replay_speed),
    Row('cov-gcov', 'lines of -O0 builds, against gcov', agreement),
    Row('cov-large', 'the reports for a library of 100 MB', large_binary),
]
