"""The tuned PT decoder against libxdc and libipt."""

import configparser
import json
import random
import shutil
import subprocess
from pathlib import Path
from typing import Iterator

from fuzzing import fuzz, under_hwcov
from harness import Bench, Command, Comparison, Failed, Peer, Row, Unavailable, on_one_core, run

LIBXDC = Peer('libxdc', 'libxdc.so')
TRACE_COUNT = 1000
CAMPAIGN_SECONDS = 20


def compare(bench: Bench, case: str, arguments: Command) -> Iterator[Comparison]:
    command = [bench.built('bench/pt-decode'), bench.peers[LIBXDC.name] or '-', *arguments]
    best: dict[str, float] = {}
    for _ in range(bench.rounds):
        for name, value in map(str.split, run(on_one_core(command)).output.splitlines()):
            best[name] = min(float(value) / 1000, best.get(name, float('inf')))
    for state, word, target in (('warm', 'warm', 2), ('cold', 'first time', 1)):
        yield Comparison(f'{case}, {word}', 'ms', best[f'hwcov-{state}'], 'libxdc',
                         best.get(f'libxdc-{state}'), target, lower_is_better=True)
    if 'libipt' in best:
        yield Comparison(f'{case}, warm', 'ms', best['hwcov-warm'], 'libipt', best['libipt'],
                         lower_is_better=True)


def recordings(bench: Bench) -> Iterator[Comparison]:
    for name in ('mruby', 'unzip'):
        folder, case = bench.recording(f'pt/{name}'), configparser.ConfigParser()
        case.read(folder / 'case.ini')
        yield from compare(bench, name, [*case['case']['range'].split('-'), 'pages',
                                         folder / 'pages', folder / 'trace.pt'])


def campaign_inputs(bench: Bench, command: Command) -> Iterator[bytes]:
    """What a campaign kept, then mutations of that, which is what a campaign mostly runs."""
    out, _ = fuzz(bench, under_hwcov(bench, '', [*command, '@@']), Path('/bin/true').read_bytes(),
                  ['-V', str(CAMPAIGN_SECONDS)], {})
    queue = [path.read_bytes() for path in sorted(out.glob('queue/id*'))]
    yield from queue
    chance = random.Random(1)
    for _ in range(20 * TRACE_COUNT):
        mutant = bytearray(chance.choice(queue))
        for _ in range(1 << chance.randrange(1, 7)):
            mutant[chance.randrange(len(mutant))] = chance.randrange(256)
        yield bytes(mutant)


def record(bench: Bench, program: str, option: str) -> tuple[Command, list[Path]]:
    """Gives where the code is, and different traces. libxdc needs it at one address in all."""
    folder, sample = bench.scratch / 'recording', bench.scratch / 'input'
    traces: dict[int, Path] = {}
    for content in campaign_inputs(bench, [program, option]):
        sample.write_bytes(content)
        finished = subprocess.run(
            ['setarch', '-R', 'timeout', '10', bench.hwcov, 'run', '--source', 'soft-pt',
             '--module', Path(program).name, '--record', folder, '--', program, option, sample],
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
        if finished.returncode not in (0, 1) or not (folder / 'recording.json').exists():
            continue
        trace = (folder / 'stream-0.pt').read_bytes()
        traces.setdefault(hash(trace), bench.scratch / f'{len(traces)}.pt').write_bytes(trace)
        if len(traces) == TRACE_COUNT:
            code = json.loads((folder / 'recording.json').read_text())['map']['placements'][0]
            return ([code['start'], code['end'], 'image', f'{program}@{code["base"]}'],
                    list(traces.values()))
    raise Failed(f'only {len(traces)} different traces of {program} could be recorded')


def campaign(bench: Bench) -> Iterator[Comparison]:
    readelf = shutil.which('readelf')
    if not readelf:
        raise Unavailable('readelf is not installed')
    run(['setarch', '-R', 'true'])
    code, traces = record(bench, str(Path(readelf).resolve()), '-a')
    megabytes = sum(trace.stat().st_size for trace in traces) / 1e6
    yield from compare(bench, f'{len(traces)} traces of readelf ({megabytes:.0f} MB)',
                       [*code, *traces])


PEERS = [LIBXDC]
ROWS = [Row('pt-decode', 'PT decoding of real recordings, to the map', recordings),
        Row('pt-campaign', 'PT decoding of different soft-pt traces from a campaign', campaign,
            long=True)]
