"""What --uninit costs, beside Valgrind's Memcheck."""

from functools import partial
from pathlib import Path
from typing import Iterator

from fuzzing import replay_rate, under_hwcov
from harness import Bench, Command, Comparison, Row, mean_of, peak_mib, run, seconds
from programs import PROGRAMS

MEMCHECK = ['valgrind', '-q']  # without origins, which would slow it further
TARGET = 5


def rate(command: Command) -> float:
    return 1 / seconds(command)


def cpu_seconds(command: Command) -> float:
    return run(command).cpu_seconds


def fuzzing(bench: Bench) -> Iterator[Comparison]:
    """Memcheck has no forkserver, so it starts the program for each input."""
    lines, sample = [], bench.scratch / 'sample'
    for program in PROGRAMS:
        sample.write_bytes(program.sample(1))
        plain = [program.stripped(bench), sample]
        ours = under_hwcov(bench, '--uninit', [plain[0], '@@'])
        rates = bench.in_turn({
            'hwcov': partial(replay_rate, bench, ours, program.sample(1), input_count=20),
            'Memcheck': partial(rate, [*MEMCHECK, *plain])}, max)
        lines.append(Comparison(program.name, 'exec/s', rates['hwcov'], 'Memcheck',
                                rates['Memcheck']))
        yield lines[-1]
        yield Comparison(program.name, 'MiB',
                         peak_mib([bench.hwcov, 'run', '--uninit', '--', *plain]), 'Memcheck',
                         peak_mib([*MEMCHECK, *plain]), lower_is_better=True)
    yield mean_of(lines, TARGET)


def single_runs(bench: Bench) -> Iterator[Comparison]:
    numbers = bench.scratch / 'numbers'
    numbers.write_text(''.join(f'{i * i % 1000003}\n' for i in range(300_000)))
    commands: list[list[str | Path]] = [['gzip', '-kf', numbers], ['bzip2', '-kf', numbers],
                                        ['sort', '--parallel=1', numbers]]
    for command in commands:
        times = bench.in_turn({
            'hwcov': partial(cpu_seconds, [bench.hwcov, 'run', '--uninit', '--', *command]),
            'Memcheck': partial(cpu_seconds, [*MEMCHECK, *command])})
        yield Comparison(str(command[0]), 's', times['hwcov'], 'Memcheck', times['Memcheck'],
                         lower_is_better=True)


ROWS = [
    Row('uninit', 'afl-fuzz with --uninit, and the peak memory of one run', fuzzing),
    Row('uninit-single', 'CPU time of one long run with --uninit', single_runs),
]
