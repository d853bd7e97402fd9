"""Sorting crashes into buckets, and minimizing them beside afl-tmin."""

import json
import random
import shutil
from functools import partial
from pathlib import Path
from typing import Iterator

from harness import Bench, Comparison, Failed, Peer, Row, seconds

INPUTS = 1000
LIMIT_SECONDS = 10
# The letters that pick a fault in tests/triage/faults.c.
FAULTS = 'NOWJSCEABDIUF'
TMIN = Peer('afl-tmin', "AFL++'s minimizer", 'afl-tmin')


def crashing_input(dice: random.Random, fault: str, size: int) -> bytes:
    noise = bytes(byte for byte in dice.randbytes(size) if byte != ord('!'))
    place = dice.randrange(len(noise))
    return noise[:place] + f'!{fault}'.encode() + noise[place:]


def triage_seconds(bench: Bench, inputs: Path, options: list[str]) -> float:
    shutil.rmtree(bench.scratch / 'store', ignore_errors=True)
    return seconds([bench.hwcov, 'triage', '-i', inputs, '-o', bench.scratch / 'store',
                    *options, '--', bench.build / 'tests/triage/faults', '@@'])


def bucketing(bench: Bench) -> Iterator[Comparison]:
    bench.built('tests/triage/faults')
    dice, folder = random.Random(1), bench.scratch / 'crashes'
    folder.mkdir()
    for number in range(INPUTS):
        content = crashing_input(dice, FAULTS[number % len(FAULTS)], 1000)
        (folder / str(number)).write_bytes(content)
    times = bench.in_turn({'hwcov': partial(triage_seconds, bench, folder, [])})
    sizes = [len(json.loads(path.read_text())['originals'])
             for path in bench.scratch.glob('store/*/crash.json')]
    if len(sizes) != len(FAULTS) or sum(sizes) != INPUTS:
        raise Failed(f'{len(FAULTS)} faults gave buckets of {sizes}')
    yield Comparison(f'{INPUTS} inputs, {len(FAULTS)} faults', 's', times['hwcov'], 'limit',
                     LIMIT_SECONDS, 1, lower_is_better=True)


def minimizing(bench: Bench) -> Iterator[Comparison]:
    """Each is a whole command. afl-tmin runs the program through `hwcov afl`."""
    program, tmin = bench.built('tests/triage/faults'), bench.peers[TMIN.name]
    crash, theirs = bench.scratch / 'crash', bench.scratch / 'tmin'
    for size in (1000, 16000):
        crash.write_bytes(crashing_input(random.Random(size), 'N', size))
        contenders = {'hwcov': partial(triage_seconds, bench, crash, ['-j', '1'])}
        if tmin:
            contenders[TMIN.name] = partial(seconds, [
                tmin, '-i', crash, '-o', theirs, '--', bench.hwcov, 'afl', '--', program, '@@'])
        times = bench.in_turn(contenders)
        ours, = bench.scratch.glob('store/null-dereference-*/input')
        yield Comparison(f'{size} bytes: time', 's', times['hwcov'], TMIN.name,
                         times.get(TMIN.name), lower_is_better=True)
        yield Comparison(f'{size} bytes: result', 'bytes', ours.stat().st_size, TMIN.name,
                         theirs.stat().st_size if tmin else None, 1, lower_is_better=True)


PEERS = [TMIN]
ROWS = [Row('triage', 'crashes replayed, bucketed and minimized, on every core', bucketing),
        Row('minimize', 'one crash minimized', minimizing)]
