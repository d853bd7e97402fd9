"""The tuned PT decoder against libxdc and libipt, and what its speed means for fuzzing."""

import configparser
import json
import os
import platform
import random
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Iterable, Iterator

import pt_shapes
import samples
from fuzzing import fuzz, under_hwcov, write_files
from harness import (Bench, Command, Comparison, Failed, Peer, Row, Unavailable, mean_of,
                     on_one_core, run, seconds)
from programs import PROGRAMS, Program
from topics.capture import set_up_cost
from topics.throughput import AFL_FORK, PEER_SETUPS, compare_rates

LIBXDC = Peer('libxdc', 'libxdc.so')
TRACE_COUNT = 1000
LARGE_FILE_COPIES = 700
ESTIMATE_TRACES = 30  # for each program; recording one takes a start of hwcov
CAMPAIGN_SECONDS = 20
STEPPED = {'script': 2, 'sql': 10}  # and the scale of the input


def best_times(bench: Bench, arguments: Command) -> dict[str, float]:
    """In milliseconds."""
    command = [bench.built('bench/pt-decode'), bench.peers[LIBXDC.name] or '-', *arguments]
    best: dict[str, float] = {}
    for _ in range(bench.rounds):
        for name, value in map(str.split, run(on_one_core(command)).output.splitlines()):
            best[name] = min(float(value) / 1000, best.get(name, float('inf')))
    return best


def compare(bench: Bench, case: str, arguments: Command) -> Iterator[Comparison]:
    best = best_times(bench, arguments)
    for state, word, target in (('warm', 'warm', 2.5), ('cold', 'first time', 1)):
        yield Comparison(f'{case}, {word}', 'ms', best[f'hwcov-{state}'], 'libxdc',
                         best.get(f'libxdc-{state}'), target, lower_is_better=True)
    if 'libipt' in best:
        yield Comparison(f'{case}, warm', 'ms', best['hwcov-warm'], 'libipt', best['libipt'],
                         lower_is_better=True)


def recorded_code(folder: Path) -> Command:
    case = configparser.ConfigParser()
    case.read(folder / 'case.ini')
    return [*case['case']['range'].split('-'), 'pages', folder / 'pages']


def recordings(bench: Bench) -> Iterator[Comparison]:
    for name in ('mruby', 'unzip'):
        folder = bench.recording(f'pt/{name}')
        yield from compare(bench, name, [*recorded_code(folder), folder / 'trace.pt'])


def shapes(bench: Bench) -> Iterator[Comparison]:
    folder, made = bench.recording('pt/mruby'), bench.scratch / 'trace.pt'
    whole = (folder / 'trace.pt').read_bytes()
    part = pt_shapes.part_with_exits(29000, 700, whole)
    for case, trace in ((f'{pt_shapes.exits(part)} exits from the filter', part),
                        ('a PSB every 160 bytes', pt_shapes.with_psb_every(160, part)),
                        ('a PSB every 160 bytes', pt_shapes.with_psb_every(160, whole))):
        made.write_bytes(trace)
        yield from compare(bench, f'made: {len(trace) / 1e3:.0f} kB, {case}',
                           [*recorded_code(folder), made])


def all_cores(bench: Bench) -> Iterator[Comparison]:
    folder, made = bench.recording('pt/mruby'), bench.scratch / 'trace.pt'
    whole = (folder / 'trace.pt').read_bytes()
    with made.open('wb') as file:
        file.writelines([whole] * LARGE_FILE_COPIES)
    one, every = bench.scratch / 'one', bench.scratch / 'every'
    command: Command = [bench.hwcov, 'decode', '--pages', folder / 'pages', made]
    best = bench.in_turn({'one': lambda: seconds([*command, '--edges', one, '-j', '1']),
                          'every': lambda: seconds([*command, '--edges', every])})
    if one.read_bytes() != every.read_bytes():
        raise Failed('all cores give other edges than one')
    yield Comparison(f'made: {made.stat().st_size / 1e6:.0f} MB, on '
                     f'{len(os.sched_getaffinity(0))} cores', 's', best['every'], 'one core',
                     best['one'], lower_is_better=True)


def code_of(program: Path) -> tuple[str, str, str]:
    """Of a program that is linked at an address: its code's start and end, and FILE@BASE."""
    headers = run(['readelf', '--segments', '--wide', program]).output
    base = re.findall(r'LOAD +\S+ (\S+)', headers)[0]
    start, size = re.findall(r'LOAD +\S+ (\S+) \S+ (\S+) \S+ R E', headers)[0]
    return start, hex(int(start, 16) + int(size, 16)), f'{program}@{base}'


def stepped(bench: Bench) -> Iterator[Comparison]:
    """There is no recording of 32-bit code, so the traces are written from single steps."""
    if platform.machine() != 'x86_64':
        raise Unavailable('this machine cannot run 32-bit x86 programs')
    sample, trace, edges = (bench.scratch / name for name in ('input', 'trace.pt', 'edges'))
    for program in (each for each in PROGRAMS if each.name in STEPPED):
        built = program.build(bench, '32-bit-static')
        start, end, image = code_of(built)
        sample.write_bytes(program.sample(STEPPED[program.name]))
        run(on_one_core([bench.built('bench/pt-step'), trace, edges, built, sample]))
        taken = Counter(edges.read_text().splitlines())
        run([bench.hwcov, 'decode', '--format', 'pt', '--image', image, '--edges', edges, trace])
        if set(edges.read_text().splitlines()) != {f'{edge} {n}' for edge, n in taken.items()}:
            raise Failed(f'the edges decoded for {program.name} are not those that were stepped')
        yield from compare(bench, f'{program.name}, {trace.stat().st_size / 1e3:.0f} kB',
                           [start, end, 'image', image, trace])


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


def record(bench: Bench, command: Command,
           inputs: Iterable[bytes]) -> Iterator[tuple[Command, bytes]]:
    """Gives where the code is, and a trace. libxdc needs the code at one address in all."""
    folder, sample, program = bench.scratch / 'recording', bench.scratch / 'input', command[0]
    run(['setarch', '-R', 'true'])
    for content in inputs:
        sample.write_bytes(content)
        finished = subprocess.run(
            ['setarch', '-R', 'timeout', '10', bench.hwcov, 'run', '--source', 'soft-pt',
             '--module', Path(program).name, '--record', folder, '--', *command, sample],
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
        if finished.returncode in (0, 1) and (folder / 'recording.json').exists():
            code = json.loads((folder / 'recording.json').read_text())['map']['placements'][0]
            yield ([code['start'], code['end'], 'image', f'{program}@{code["base"]}'],
                   (folder / 'stream-0.pt').read_bytes())


def campaign(bench: Bench) -> Iterator[Comparison]:
    readelf = shutil.which('readelf')
    if not readelf:
        raise Unavailable('readelf is not installed')
    command: Command = [Path(readelf).resolve(), '-a']
    traces: dict[bytes, None] = {}
    for code, trace in record(bench, command, campaign_inputs(bench, command)):
        traces[trace] = None
        if len(traces) == TRACE_COUNT:
            files = write_files(bench, list(traces)).iterdir()
            return compare(bench, f'{TRACE_COUNT} traces, {sum(map(len, traces)) / 1e6:.0f} MB',
                           [*code, *files])
    raise Failed(f'only {len(traces)} different traces of readelf could be recorded')


def estimate_rates(bench: Bench, program: Program) -> Comparison:
    """A run on native code, the perf events of a run, and decoding what it would trace. It leaves
    out what the trace unit and its driver cost, which only hardware can tell."""
    seed, stripped = program.sample(1), program.stripped(bench)
    recorded = list(record(bench, [stripped], samples.variants(seed, ESTIMATE_TRACES)))
    traces = [trace for _, trace in recorded]
    decoding = best_times(bench, [*recorded[0][0], *write_files(bench, traces).iterdir()])
    native = compare_rates(bench, program.name, seed,
                           under_hwcov(bench, '--source none', [stripped, '@@']), AFL_FORK,
                           PEER_SETUPS[AFL_FORK](bench, program), None)
    events = next(iter(set_up_cost('software', bench))).ours
    each = 1 / native.ours + events / 1e6 + decoding['hwcov-warm'] / 1e3 / len(traces)
    kilobytes = sum(map(len, traces)) / len(traces) / 1e3
    return replace(native, case=f'{program.name}, {kilobytes:.0f} kB a run', ours=1 / each)


def estimate(bench: Bench) -> Iterator[Comparison]:
    lines = []
    for program in PROGRAMS:
        lines.append(estimate_rates(bench, program))
        yield lines[-1]
    yield mean_of(lines, 4.5)


PEERS = [LIBXDC]
ROWS = [Row('pt-decode', 'PT decoding of real recordings, to the map', recordings),
        Row('pt-shapes', 'PT decoding of traces made from the mruby recording', shapes),
        Row('pt-cores', 'hwcov decode on a file made of copies of the mruby recording', all_cores),
        Row('pt-32-bit', 'PT decoding of 32-bit programs, traced by single-stepping', stepped,
            long=True),
        Row('pt-campaign', 'PT decoding of different soft-pt traces from a campaign', campaign,
            long=True),
        Row('pt-estimate', 'AN ESTIMATE of afl-fuzz on Intel PT hardware', estimate, long=True)]
