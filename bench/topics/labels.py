"""What it costs to follow the input through a program."""

import shutil
from pathlib import Path
from typing import Iterator

import formats
import samples
from harness import Bench, Comparison, Row, Unavailable, on_one_core, run

RUNS_A_ROUND = 5
MOST_TIMES_PLAIN = 30


def slowdown(bench: Bench, command: str, content: bytes) -> float:
    """A labelled run, as a multiple of a plain one with the source soft."""
    name, *arguments = command.split()
    if not shutil.which(name):
        raise Unavailable(f'{name} is not installed; run scripts/install-packages extra')
    path = bench.scratch / 'input'
    path.write_bytes(content)
    output = run(on_one_core([bench.built('bench/label-time'), str(RUNS_A_ROUND * bench.rounds),
                              path, name, *arguments])).output
    figures = dict(line.split() for line in output.splitlines() if len(line.split()) == 2)
    return int(figures['labelled']) / int(figures['plain'])


def cost(bench: Bench) -> Iterator[Comparison]:
    for command, content in [('readelf -a @@', Path('/bin/true').read_bytes()),
                             ('xmllint @@', samples.xml(1)),
                             ('pdftotext @@ -', formats.pdf()),
                             ('jq . @@', samples.json_text(1)),
                             ('exiv2 @@', formats.jpeg())]:
        name = command.split()[0]
        yield Comparison(name, 'x plain', slowdown(bench, command, content), 'limit',
                         MOST_TIMES_PLAIN, 1 if name == 'readelf' else None, lower_is_better=True)
    # gzip works on another file, and so meets no label.
    other = bench.scratch / 'prose'
    other.write_bytes(samples.prose(100))
    yield Comparison('gzip, on data without labels', 'x plain',
                     slowdown(bench, f'gzip -c @@ {other}', b'x'), 'limit', MOST_TIMES_PLAIN,
                     lower_is_better=True)


ROWS = [Row('labels', 'a labelled run, beside a plain one', cost)]
