"""Executions a second of the same programs, built for 32-bit x86."""

from functools import partial
from typing import Iterator

from fuzzing import Setup, replay_rate, under_hwcov, under_qemu
from harness import Bench, Command, Comparison, Peer, Row, mean_of
from programs import PROGRAMS, Program
from topics.throughput import AFL_FORK

QEMU_I386 = Peer('qemu-i386', 'afl-qemu-trace, built with CPU_TARGET=i386')
TARGETS = {f'{AFL_FORK}, 64-bit': 3, 'QEMU mode for i386': None}


def measure_program(bench: Bench, program: Program) -> list[Comparison]:
    command: Command = [program.stripped(bench, '32-bit'), '@@']
    setups = dict(zip(['hwcov', *TARGETS], [
        under_hwcov(bench, '', command), Setup([program.build(bench, 'afl'), '@@']),
        under_qemu(bench, command, peer=QEMU_I386)]))
    rates = bench.in_turn({name: partial(replay_rate, bench, setup, program.sample(1))
                           for name, setup in setups.items() if setup}, max)
    return [Comparison(program.name, 'exec/s', rates['hwcov'], peer, rates.get(peer), target)
            for peer, target in TARGETS.items()]


def on_programs(bench: Bench) -> Iterator[Comparison]:
    by_program = [measure_program(bench, program) for program in PROGRAMS]
    for lines, variant in zip(zip(*by_program), ['fork', 'QEMU']):
        yield from lines
        yield mean_of(lines, lines[0].target, variant)


PEERS = [QEMU_I386]
ROWS = [Row('run-32-bit', 'afl-fuzz with no options, on programs built with -m32', on_programs)]
