"""Whether time and memory grow in step with the work, up to ten times the usual."""

from functools import partial
from typing import Callable, Iterator

from harness import Bench, Command, Comparison, Row, on_one_core, peak_mib, run, seconds
from programs import PROGRAMS, SOURCES, folder, make, write_corpus

FACTOR = 10
IN_STEP = f'{FACTOR} times the usual'
USUAL_ROUNDS = 20
USUAL_FUNCTIONS = 10000  # 2 MB of code
USUAL_INPUTS = 1000


def decoding(bench: Bench, factor: int) -> Command:
    program, recording = PROGRAMS[1], bench.scratch / f'recording-{factor}'
    sample = bench.scratch / 'sample'
    sample.write_bytes(program.sample(100))
    run([bench.hwcov, 'run', '--source', 'soft-pt', '--record', recording, '--',
         program.stripped(bench), sample, str(USUAL_ROUNDS * factor)])
    return [bench.hwcov, 'decode', '--edges', bench.scratch / 'edges', recording]


def translating(bench: Bench, factor: int) -> Command:
    source, program = SOURCES / 'wide.S', folder(bench) / f'wide-{factor}'
    make(program, [source], ['cc', '-s', f'-DCOUNT={USUAL_FUNCTIONS * factor}', source,
                             '-o', program])
    return [bench.hwcov, 'run', '--source', 'soft', '--map', bench.scratch / 'map', '--', program]


def profiling(bench: Bench, factor: int) -> Command:
    return [bench.hwcov, 'cov', '-i', write_corpus(bench, PROGRAMS[0], USUAL_INPUTS * factor),
            '-o', bench.scratch / 'report', '--', PROGRAMS[0].stripped(bench), '@@']


def scaling(bench: Bench) -> Iterator[Comparison]:
    measures: dict[str, Callable[[Command], float]] = {'s': seconds, 'MiB': peak_mib}
    for case, job in ('trace', decoding), ('program', translating), ('corpus', profiling):
        usual, large = on_one_core(job(bench, 1)), on_one_core(job(bench, FACTOR))
        for unit, measure in measures.items():
            best = bench.in_turn({'usual': partial(measure, usual),
                                  'large': partial(measure, large)})
            yield Comparison(f'{case}: {"time" if unit == "s" else "memory"}', unit, best['large'],
                             IN_STEP, FACTOR * best['usual'], target=0.8, lower_is_better=True)


ROWS = [Row('scaling', f'{FACTOR} times the usual trace, program and corpus', scaling)]
