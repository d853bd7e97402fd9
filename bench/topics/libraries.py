"""--call beside a harness that someone has written, on the system's own zlib."""

import zlib
from typing import Iterator

import samples
from fuzzing import Setup, under_hwcov
from harness import Bench, Comparison, Row, run
from programs import SOURCES
from topics.throughput import compare_rates

CALL = 'uncompress(buffer:65536, ref:65536, data, size)'


def on_zlib(bench: Bench) -> Iterator[Comparison]:
    harness = bench.scratch / 'uncompress'
    run(['cc', '-O2', SOURCES / 'uncompress.c', '-o', harness, '-l:libz.so.1'])
    called = Setup([bench.hwcov, 'afl', '--call', CALL, '--', 'libz.so.1'])
    looped = under_hwcov(bench, '--persistent consume --input-args 1,2', [harness])
    yield compare_rates(bench, 'libz.so.1', zlib.compress(samples.xml(1)), called,
                        'a harness under --persistent', looped, 0.9)


ROWS = [Row('run-call', 'afl-fuzz with --call on a library', on_zlib)]
