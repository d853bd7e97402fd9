"""The tuned ETM decoder against OpenCSD."""

from typing import Iterator

from harness import Bench, Comparison, Row, on_one_core, run


def measure(bench: Bench) -> Iterator[Comparison]:
    snapshot = bench.recording('etm/cc1')
    output = run(on_one_core([bench.built('bench/etm-decode'), snapshot, str(bench.rounds)])).output
    lines = map(str.split, output.splitlines())
    milliseconds = {name: float(value) / 1000 for name, value in lines}
    for case, ours, target in (('cc1, warm', 'warm', 50), ('cc1, first time', 'cold', None)):
        yield Comparison(case, 'ms', milliseconds[ours], 'OpenCSD', milliseconds['OpenCSD'], target,
                         lower_is_better=True)


ROWS = [Row('etm-decode', 'ETM decoding, from frames to the map', measure)]
