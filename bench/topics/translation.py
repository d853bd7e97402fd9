"""What the translator costs: in long runs, and before the first one."""

import re
import shlex
from functools import partial
from typing import Iterator

import samples
from harness import Bench, Command, Comparison, Failed, Row, mean_of, on_one_core, run, seconds
from programs import PROGRAMS, Program

LARGE_SCALE = 100


def cpu_time(command: Command, checksums: set[str]) -> float:
    finished = run(on_one_core(command))
    checksums.update(re.findall(r'checksum \d+', finished.output))
    return finished.cpu_seconds


def compare_long_run(bench: Bench, program: Program) -> Comparison:
    sample = bench.scratch / program.name
    sample.write_bytes(program.sample(LARGE_SCALE))
    job: Command = [sample, str(program.long_rounds)]
    commands: dict[str, Command] = {
        'hwcov': [bench.hwcov, 'run', '--source', 'soft', '--map', bench.scratch / 'map', '--',
                  program.stripped(bench), *job],
        'afl': [program.build(bench, 'afl'), *job],
    }
    checksums: set[str] = set()
    times = bench.in_turn({name: partial(cpu_time, command, checksums)
                           for name, command in commands.items()})
    if len(checksums) != 1 or 'checksum 0' in checksums:
        raise Failed(f'{program.name} gave {sorted(checksums)}')
    return Comparison(program.name, 'CPU s', times['hwcov'], 'afl-clang-fast', times['afl'],
                      target=0.8, lower_is_better=True)


def long_runs(bench: Bench) -> Iterator[Comparison]:
    lines = []
    for program in PROGRAMS:
        lines.append(compare_long_run(bench, program))
        yield lines[-1]
    yield mean_of(lines, target=1)


def start_up(bench: Bench) -> Iterator[Comparison]:
    client, page = bench.built('tests/run/afl-drive'), bench.scratch / 'page.xml'
    page.write_bytes(samples.xml(1))
    server = shlex.join(['exec', str(bench.hwcov), 'afl', '--', 'xmllint', str(page)])
    command = on_one_core(['env', '-C', bench.scratch, client, 'plain', '1', server])
    best = bench.in_turn({'hwcov': partial(seconds, command)})['hwcov']
    yield Comparison('xmllint', 'ms', 1000 * best, 'limit', 100, target=1, lower_is_better=True)


ROWS = [
    Row('soft-compute', 'long, compute-bound runs with --source soft', long_runs),
    Row('start-up', 'starting a forkserver, its first run, and stopping it', start_up),
]
