"""How long afl-fuzz waits for a large program, with an empty cache and with a filled one."""

import shlex
import shutil
import struct
from typing import Iterator

from harness import Bench, Comparison, Row, Unavailable, on_one_core, seconds

AFL_PATIENCE_SECONDS = 10
# The smallest file of each format.
PROGRAMS = [
    (['ffprobe'], b'.snd' + struct.pack('>5I', 24, 64, 2, 8000, 1) + bytes(64)),
    (['tshark', '-n', '-r'], struct.pack('<IHH4I', 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)),
    (['identify'], b'P5 1 1 255 x'),
]


def start(bench: Bench, options: list[str], words: list[str]) -> Iterator[Comparison]:
    cache = bench.scratch / 'cache'
    server = shlex.join(['exec', str(bench.hwcov), 'afl', *options, '--', *words, 'sample'])
    command = on_one_core(['env', '-C', bench.scratch, f'XDG_CACHE_HOME={cache}',
                           bench.built('tests/run/afl-drive'), 'plain', '1', server])

    def first() -> float:
        shutil.rmtree(cache, ignore_errors=True)
        return seconds(command)

    for turn, best in bench.in_turn({'first': first, 'second': lambda: seconds(command)}).items():
        yield Comparison(f'{" ".join([words[0], *options])}, {turn}', 's', best, 'limit',
                         AFL_PATIENCE_SECONDS, target=1, lower_is_better=True)


def large_starts(bench: Bench) -> Iterator[Comparison]:
    for words, sample in PROGRAMS:
        if not shutil.which(words[0]):
            raise Unavailable(f'{words[0]} is not installed')
        (bench.scratch / 'sample').write_bytes(sample)
        yield from start(bench, [], words)
        yield from start(bench, ['--compcov'], words)


ROWS = [Row('large-start', 'the first and the second start of a large program, with one run',
            large_starts)]
