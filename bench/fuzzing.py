"""Running the real afl-fuzz on hwcov and on its peers."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

import samples
from harness import Bench, Command, Failed, Peer, run
from programs import SOURCES, folder, make

QEMU = Peer('qemu', "afl-qemu-trace, built from AFL++ 4.07 or later", 'afl-qemu-trace')
INPUT_COUNT = 200
REPLAY_SECONDS = 1
RUN_LIMIT_MS = 60_000  # a run of tshark in QEMU mode takes many seconds
# afl-fuzz starts without changes to the system, and stays on the core that it is given.
SETTINGS = {name: '1' for name in ['AFL_SKIP_CPUFREQ', 'AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES',
                                   'AFL_NO_AFFINITY', 'AFL_NO_UI']}


@dataclass(frozen=True)
class Setup:
    """One way to fuzz a program."""
    command: Command
    options: Sequence[str] = ()  # of afl-fuzz
    environment: dict[str, str] = field(default_factory=dict)
    wrapper: Command = ()  # around afl-fuzz; it may change the user


def under_hwcov(bench: Bench, options: str, command: Command) -> Setup:
    return Setup([bench.hwcov, 'afl', *options.split(), '--', *command])


def under_qemu(bench: Bench, command: Command, libraries: bool = False,
               peer: Peer = QEMU) -> Setup | None:
    path, link = bench.peers[peer.name], bench.scratch / 'afl-qemu-trace'
    if not path:
        return None
    if not link.exists():
        link.symlink_to(path)
    scope = {'AFL_INST_LIBS': '1'} if libraries else {}
    # Debian 12's afl-fuzz does not know the newer handshake.
    return Setup(command, ['-Q'],
                 {'AFL_PATH': str(bench.scratch), 'AFL_OLD_FORKSERVER': '1', **scope})


def write_files(bench: Bench, contents: list[bytes]) -> Path:
    made = Path(tempfile.mkdtemp(dir=bench.scratch))
    for number, content in enumerate(contents):
        (made / str(number)).write_bytes(content)
    return made


def in_memory() -> 'tempfile.TemporaryDirectory[str]':
    """For the input file, as AFL++ advises, and what a program writes: the disk is not timed."""
    return tempfile.TemporaryDirectory(dir='/dev/shm')


def open_to_all(*folders: Path | str) -> None:
    """What another user has made there stays theirs."""
    run(['find', *folders, '-user', str(os.getuid()), '!', '-type', 'l',
         '-exec', 'chmod', 'a+rwX', '{}', '+'])


def fuzz(bench: Bench, setup: Setup, seed: bytes, options: list[str], environment: dict[str, str],
         core: int = -1) -> tuple[Path, str]:
    """Gives the instance's output folder and what afl-fuzz printed. `core` indexes our cores."""
    out = Path(tempfile.mkdtemp(dir=bench.scratch))
    with in_memory() as memory, in_memory() as working:
        seeds = write_files(bench, [seed])
        if setup.wrapper:
            open_to_all(bench.scratch, memory, working)
        finished = run(['taskset', '-c', str(sorted(os.sched_getaffinity(0))[core]), *setup.wrapper,
                        'afl-fuzz', '-i', seeds, '-o', out, *options, *setup.options,
                        '--', *setup.command],
                       {**SETTINGS, 'AFL_TMPDIR': memory, **environment, **setup.environment},
                       working)
    return out / 'default', finished.output


def replayer(bench: Bench) -> Path:
    source, output = SOURCES / 'replay.c', folder(bench) / 'replay.so'
    return make(output, [source], ['cc', '-O2', '-shared', '-fPIC', source, '-o', output])


def replay_rate(bench: Bench, setup: Setup, seed: bytes, core: int = -1,
                input_count: int = INPUT_COUNT) -> float:
    """Executions a second of afl-fuzz's own loop, on fixed variants of the seed."""
    inputs = write_files(bench, samples.variants(seed, input_count))
    mutator = shutil.copy(replayer(bench), bench.scratch) if setup.wrapper else replayer(bench)
    out, printed = fuzz(bench, setup, seed, ['-t', str(RUN_LIMIT_MS), '-V', '300'], {
        'AFL_CUSTOM_MUTATOR_LIBRARY': str(mutator), 'AFL_CUSTOM_MUTATOR_ONLY': '1',
        'AFL_DISABLE_TRIM': '1', 'AFL_FAST_CAL': '1', 'REPLAY_INPUTS': str(inputs),
        'REPLAY_SECONDS': str(REPLAY_SECONDS)}, core)
    rate = re.search(r'^replayed (\S+) a second', printed, re.MULTILINE)
    if not rate or any(out.glob('crashes/id*')) or any(out.glob('hangs/id*')):
        raise Failed(f'{" ".join(map(str, setup.command))} crashed or hung:\n{printed[-1000:]}')
    shutil.rmtree(inputs)
    return float(rate[1])
