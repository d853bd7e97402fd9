"""What the translator costs on AArch64, in instructions of an emulated guest. It says nothing of
time on silicon, where caches and branch prediction count too."""

import os
import re
from pathlib import Path
from typing import Iterator

from harness import ROOT, Bench, Comparison, Failed, Row, mean_of, run
from programs import PROGRAMS
from topics.translation import LARGE_SCALE

GUEST = ROOT / 'tests/guest'
# The guest's clock advances by this much for each instruction of either CPU, kernel included.
NANOSECONDS_AN_INSTRUCTION = 2

# Its arguments are names and rounds. A first, short run fills the caches of files.
SCRIPT = '''
cp -r /out/bench /tmp && cd /tmp/bench || exit
while [ $# -gt 0 ]; do
    soft="hwcov run --source soft --map map --"
    $soft "./$1" "$1.input" 1 >warming
    for way in native soft; do
        start=$EPOCHREALTIME
        ${!way} "./$1" "$1.input" "$2" >printed
        end=$EPOCHREALTIME
        echo "$1 $way $((${end/./} - ${start/./})) $(<printed)"
    done
    shift 2
done
'''


def instructions(bench: Bench) -> Iterator[Comparison]:
    shared = Path(os.environ.get('HWCOV_GUEST_CACHE', ROOT / 'build/guest'), 'arm64/out/bench')
    settings = {'HWCOV_BUILD': str(bench.build), 'HWCOV_GUEST_TIMEOUT': '3600'}
    run([GUEST / 'build', 'aarch64', 'hwcov'], settings)
    shared.mkdir(parents=True, exist_ok=True)
    jobs = []
    for program in PROGRAMS:
        run(['aarch64-linux-gnu-strip', '-o', shared / program.name,
             program.build(bench, 'aarch64')])
        (shared / f'{program.name}.input').write_bytes(program.sample(LARGE_SCALE))
        jobs += [program.name, str(program.long_rounds)]
    output = run([GUEST / 'boot', 'aarch64', 'bash', '-c', SCRIPT, 'bash', *jobs], settings).output
    lines = []
    for program in PROGRAMS:
        found = re.findall(rf'^{program.name} \w+ (\d+) checksum ([1-9]\d*)', output, re.MULTILINE)
        if len(found) != 2 or found[0][1] != found[1][1]:
            raise Failed(f'{program.name} gave other results under hwcov:\n{output}')
        native, soft = (int(microseconds) / 1000 / NANOSECONDS_AN_INSTRUCTION
                        for microseconds, _ in found)
        lines.append(Comparison(program.name, 'M instr', soft, 'native, by guest clock', native,
                                target=0.5, lower_is_better=True))
    yield from lines
    yield mean_of(lines, target=0.5)


ROWS = [
    Row('soft-aarch64', "instructions under --source soft, counted by an emulated guest's clock",
        instructions, long=True),
]
