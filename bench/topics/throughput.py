"""Executions a second under afl-fuzz: the same inputs for every contender, on one core."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Callable, Iterator

import samples
from fuzzing import QEMU, Setup, replay_rate, replayer, under_hwcov, under_qemu
from harness import Bench, Command, Comparison, Failed, Row, Unavailable, mean_of, run
from programs import PROGRAMS, Program, small_object

AFL_FORK = 'afl-clang-fast, fork'
AFL_LOOP = 'afl-clang-fast, persistent'
QEMU_MODE = 'QEMU mode'

PEER_SETUPS: dict[str, Callable[[Bench, Program], Setup | None]] = {
    AFL_FORK: lambda bench, program: Setup([program.build(bench, 'afl'), '@@']),
    AFL_LOOP: lambda bench, program: Setup([program.build(bench, 'afl', 'main_persistent')]),
    QEMU_MODE: lambda bench, program: under_qemu(bench, [program.stripped(bench), '@@']),
}


def compare_rates(bench: Bench, case: str, seed: bytes, ours: Setup, peer: str,
                  theirs: Setup | None, target: float | None) -> Comparison:
    rates = bench.in_turn({name: partial(replay_rate, bench, setup, seed)
                           for name, setup in [('hwcov', ours), (peer, theirs)] if setup}, max)
    return Comparison(case, 'exec/s', rates['hwcov'], peer, rates.get(peer), target)


def on_programs(bench: Bench, options: str, peer: str, each_target: float | None = None,
                mean_target: float | None = None) -> Iterator[Comparison]:
    """In `options`, {loop} stands for the address of the function that takes the input."""
    lines = []
    for program in PROGRAMS:
        ours = under_hwcov(bench, options.format(loop=program.loop_address(bench)),
                           [program.stripped(bench), '@@'])
        lines.append(compare_rates(bench, program.name, program.sample(1), ours, peer,
                                   PEER_SETUPS[peer](bench, program), each_target))
        yield lines[-1]
    yield mean_of(lines, mean_target)


def stock_programs(bench: Bench) -> Iterator[tuple[str, Command, bytes]]:
    """Gives a name, a command and a seed."""
    elf = small_object(bench)
    for name, option, seed in [('readelf', '-a', elf.read_bytes()),
                               ('xmllint', '--noent', samples.xml(1))]:
        yield name, [shutil.which(name) or name, option, '@@'], seed


def on_stock_programs(bench: Bench) -> Iterator[Comparison]:
    for name, command, seed in stock_programs(bench):
        # The code of xmllint is in libxml2, which QEMU mode leaves out unless it is told.
        yield compare_rates(bench, name, seed, under_hwcov(bench, '', command), QEMU_MODE,
                            under_qemu(bench, command, libraries=name == 'xmllint'), None)


def on_native_code(bench: Bench) -> Iterator[Comparison]:
    """What a trace unit has to start from: the same runs with no translation, and no coverage."""
    cases = list(stock_programs(bench))
    cases += [(each.name, [each.stripped(bench), '@@'], each.sample(1)) for each in PROGRAMS]
    for name, command, seed in cases:
        yield compare_rates(bench, name, seed, under_hwcov(bench, '--source none', command),
                            '--source soft', under_hwcov(bench, '--source soft', command), 1.1)


def on_hardware(bench: Bench) -> Iterator[Comparison]:
    for source in 'pt', 'etm':
        try:
            run([bench.hwcov, 'run', '--source', source, '--', 'true'])
        except Failed:
            continue
        return on_programs(bench, f'--source {source}', AFL_FORK)
    raise Unavailable('this machine has no trace unit that works; see hwcov doctor')


def on_two_cores(bench: Bench) -> Iterator[Comparison]:
    if len(os.sched_getaffinity(0)) < 2:
        raise Unavailable('this machine has one core')
    program = PROGRAMS[0]
    setup = under_hwcov(bench, '', [program.stripped(bench), '@@'])
    rate_on = partial(replay_rate, bench, setup, program.sample(1))
    replayer(bench)
    with ThreadPoolExecutor() as pool:
        rates = bench.in_turn({'two': lambda: sum(pool.map(rate_on, [0, -1])), 'one': rate_on}, max)
    yield Comparison(program.name, 'exec/s', rates['two'], 'one instance', rates['one'], 1.8)


PEERS = [QEMU]
ROWS = [
    Row('run-default', 'afl-fuzz with no options',
        partial(on_programs, options='', peer=AFL_FORK, each_target=3, mean_target=4)),
    Row('run-default-loop', "afl-fuzz with no options, beside the peer's fastest set-up",
        partial(on_programs, options='', peer=AFL_LOOP, mean_target=0.85)),
    Row('run-fork', 'afl-fuzz with --reset fork',
        partial(on_programs, options='--reset fork', peer=AFL_FORK, each_target=0.8)),
    Row('run-persistent', 'afl-fuzz with --persistent and --input-args',
        partial(on_programs, options='--persistent {loop} --input-args 1,2', peer=AFL_LOOP,
                each_target=0.8)),
    Row('run-soft-pt', 'afl-fuzz with --source soft-pt, which writes and decodes a trace',
        partial(on_programs, options='--source soft-pt', peer=QEMU_MODE, mean_target=3)),
    Row('run-stock', "afl-fuzz with no options on the system's own programs", on_stock_programs),
    Row('run-native', 'afl-fuzz with --source none, beside --source soft', on_native_code),
    Row('run-hardware', 'afl-fuzz with Intel PT or CoreSight', on_hardware),
    Row('run-two-cores', 'two instances of afl-fuzz at once', on_two_cores),
]
