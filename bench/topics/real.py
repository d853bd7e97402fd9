"""Debian's programs under afl-fuzz, beside the rate at which they start natively."""

import contextlib
import os
import shutil
import time
from functools import cache, partial
from typing import Callable, Iterator

import samples
from fuzzing import QEMU, REPLAY_SECONDS, in_memory, replay_rate, under_hwcov, under_qemu
from harness import Bench, Comparison, Row, Unavailable, mean_of
from real_programs import OTHERS, WITH_TARGETS, RealProgram
from topics.throughput import QEMU_MODE

NATIVE = 'native starts'
PLAIN, EXIT_AUTO = '', '--exit auto'
MEAN_TARGETS = {PLAIN: 18, EXIT_AUTO: 30}


def command_of(program: RealProgram) -> list[str]:
    name, *arguments = program.command.split()
    path = shutil.which(name)
    if not path:
        raise Unavailable(f'{name} is not installed; run scripts/install-packages extra')
    return [path, *arguments]


@contextlib.contextmanager
def on_the_fuzzers_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def start_each(commands: list[list[str]]) -> None:
    silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
    environment = dict(os.environb)
    for command in commands:
        os.waitpid(os.posix_spawn(command[0], command, environment, file_actions=silence), 0)


def native_rate(command: list[str], inputs: list[bytes]) -> float:
    """Starts a second, in whole passes over the inputs."""
    with in_memory() as folder, contextlib.chdir(folder), on_the_fuzzers_core():
        commands = []
        for number, content in enumerate(inputs):
            with open(f'input-{number}', 'wb') as file:
                file.write(content)
            commands.append([word.replace('@@', file.name) for word in command])
        start_each(commands[:1])
        start, count = time.monotonic(), 0
        while time.monotonic() - start < REPLAY_SECONDS / 2:
            start_each(commands)
            count += len(commands)
        return count / (time.monotonic() - start)


def measure_rates(bench: Bench, program: RealProgram) -> dict[str, float]:
    command, seed = command_of(program), program.seed()
    setups = {PLAIN: under_hwcov(bench, PLAIN, command),
              EXIT_AUTO: under_hwcov(bench, EXIT_AUTO, command),
              # Their work is done in libraries, which QEMU mode leaves out unless it is told.
              QEMU_MODE: under_qemu(bench, command, libraries=True)}
    contenders: dict[str, Callable[[], float]] = {
        name: partial(replay_rate, bench, setup, seed, input_count=program.input_count)
        for name, setup in setups.items() if setup}
    if program.is_slow_in_qemu and QEMU_MODE in contenders:
        contenders[QEMU_MODE] = cache(contenders[QEMU_MODE])
    inputs = samples.variants(seed, program.input_count)
    return bench.in_turn({NATIVE: partial(native_rate, command, inputs), **contenders}, max)


def compare(bench: Bench, program: RealProgram) -> list[Comparison]:
    rates = measure_rates(bench, program)
    return [Comparison(program.name, 'exec/s', rates[PLAIN], NATIVE, rates[NATIVE], program.target),
            Comparison(f'{program.name}, {EXIT_AUTO}', 'exec/s', rates[EXIT_AUTO], NATIVE,
                       rates[NATIVE]),
            Comparison(program.name, 'exec/s', rates[PLAIN], QEMU_MODE, rates.get(QEMU_MODE))]


def on_real_programs(bench: Bench) -> Iterator[Comparison]:
    lines = []
    for program in WITH_TARGETS:
        lines.append(compare(bench, program))
        yield from lines[-1]
    plain, exit_auto, beside_qemu = zip(*lines)
    yield mean_of(plain, MEAN_TARGETS[PLAIN])
    yield mean_of(exit_auto, MEAN_TARGETS[EXIT_AUTO], EXIT_AUTO)
    yield mean_of(beside_qemu, None)
    for program in OTHERS:
        yield from compare(bench, program)


PEERS = [QEMU]
ROWS = [Row('run-real', "afl-fuzz on Debian's programs, with no options and with --exit auto",
            on_real_programs)]
