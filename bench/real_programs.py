"""Debian's programs that are measured here, and checked by tests/differential/mutants."""

from dataclasses import dataclass
from functools import partial
from typing import Callable

import formats
import samples


@dataclass(frozen=True)
class RealProgram:
    name: str
    command: str  # @@ stands for the input
    seed: Callable[[], bytes]
    input_count: int  # to time it on; few, where a native start or a run in QEMU mode is slow
    target: float | None = None  # with no options, as a multiple of its native starts
    is_slow_in_qemu: bool = False  # a round takes a minute, so it gets only one


WITH_TARGETS = [
    RealProgram('pdftotext', 'pdftotext @@ -', formats.pdf, 16, 5.7),
    RealProgram('identify', 'identify @@', partial(samples.png, 1), 16, 3.5),
    RealProgram('exiv2', 'exiv2 @@', formats.jpeg, 16, 8.2),
    RealProgram('ffprobe', 'ffprobe @@', formats.wav, 8, 21),
    RealProgram('jq', 'jq . @@', partial(samples.json_text, 1), 8, 179),
]
OTHERS = [
    RealProgram('tshark', 'tshark -n -r @@', formats.pcap, 2, is_slow_in_qemu=True),
    RealProgram('xz', 'xz -T2 -dc @@', formats.xz, 16),
    # The 7z on PATH is a shell script, which QEMU mode cannot run.
    RealProgram('7z', '/usr/lib/p7zip/7z t @@', formats.seven_zip, 16),
    RealProgram('unzip', 'unzip -o @@', formats.zip_archive, 16),
]
