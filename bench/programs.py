"""The programs in targets/, built on demand in each of the ways that are compared."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import samples
from harness import ROOT, Bench, Command, Unavailable, run

SOURCES = ROOT / 'bench/targets'
DUKTAPE = Path('/usr/share/duktape/duktape.c')
# With the newer string ABI, afl-clang-fast 4.04c leaves most of a C++ program uninstrumented.
FLAGS = ['-O2', '-w', '-D_GLIBCXX_USE_CXX11_ABI=0', f'-I{SOURCES}']
# gcc-multilib would link the kernel's headers into place, but conflicts with cross compilers.
I386 = ['-m32', '-msse2', '-fno-strict-aliasing', '-idirafter/usr/include/x86_64-linux-gnu']
# kind: (the compiler for C, that for C++, flags). All share one code generator.
TOOLCHAINS: dict[str, tuple[str, str, list[str]]] = {
    'plain': ('clang', 'clang++', []),
    '32-bit': ('clang', 'clang++', I386),
    '32-bit-static': ('clang', 'clang++', [*I386, '-static']),
    # stb and nlohmann are only headers, so the host's serve.
    'aarch64': ('clang', 'clang++', ['--target=aarch64-linux-gnu', '-idirafter/usr/include']),
    'afl': ('afl-clang-fast', 'afl-clang-fast++', []),
    'afl-asan': ('afl-clang-fast', 'afl-clang-fast++', ['-fsanitize=address']),
    'profile': ('clang', 'clang++', ['-fprofile-instr-generate', '-fcoverage-mapping',
                                     '--no-system-header-prefix=stb/',
                                     '--no-system-header-prefix=nlohmann/']),
}


def make(output: Path, inputs: list[Path], command: Command) -> Path:
    """Runs the command unless the output is newer than its inputs and than these rules."""
    for path in inputs:
        if not path.exists():
            raise Unavailable(f'there is no {path}; run scripts/install-packages extra')
    newest = max(path.stat().st_mtime for path in [*inputs, Path(__file__), SOURCES / 'target.h'])
    if not output.exists() or output.stat().st_mtime < newest:
        output.parent.mkdir(parents=True, exist_ok=True)
        run(command)
    return output


def folder(bench: Bench) -> Path:
    return bench.build / 'bench/targets'


def compile_source(bench: Bench, source: Path, kind: str) -> Path:
    generated = folder(bench) / f'{source.name}.c'
    if source.suffix == '.y':
        source = make(generated, [source], ['bison', '-d', '-o', generated, source])
    elif source.suffix == '.l':
        source = make(generated, [source], ['flex', '-o', generated, source])
    c, cpp, flags = TOOLCHAINS[kind]
    output = folder(bench) / kind / f'{source.name}.o'
    return make(output, [source],
                [cpp if source.suffix == '.cpp' else c, *FLAGS, *flags, '-c', source, '-o', output])


@dataclass(frozen=True)
class Program:
    name: str
    sources: list[str | Path]
    sample: Callable[[int], bytes]
    long_rounds: int  # of the large sample, for about half a second

    def build(self, bench: Bench, kind: str, main: str = 'main') -> Path:
        objects = [compile_source(bench, SOURCES / source, kind)
                   for source in [f'{main}.c', *self.sources]]
        c, cpp, flags = TOOLCHAINS[kind]
        linker = cpp if any('.cpp' in path.name for path in objects) else c
        output = folder(bench) / kind / f'{self.name}-{main}'
        return make(output, objects, [linker, *flags, *objects, '-lm', '-o', output])

    def stripped(self, bench: Bench, kind: str = 'plain') -> Path:
        """What hwcov and QEMU get."""
        plain = self.build(bench, kind)
        output = folder(bench) / ('' if kind == 'plain' else kind) / self.name
        return make(output, [plain], ['strip', '-o', output, plain])

    def loop_address(self, bench: Bench) -> str:
        symbols = run(['nm', self.build(bench, 'plain')]).output
        return f"0x{re.findall(r'([0-9a-f]+) T process$', symbols, re.MULTILINE)[0]}"


def small_object(bench: Bench) -> Path:
    """A seed for readelf."""
    source, elf = bench.scratch / 'seed.c', bench.scratch / 'seed.o'
    source.write_text('int count; int next(void) { return ++count; }')
    run(['cc', '-c', source, '-o', elf])
    return elf


def write_corpus(bench: Bench, program: Program, size: int) -> Path:
    corpus = bench.scratch / f'{program.name}-{size}'
    corpus.mkdir()
    for number, variant in enumerate(samples.variants(program.sample(1), size)):
        (corpus / str(number)).write_bytes(variant)
    return corpus


PROGRAMS = [
    Program('image', ['image.c'], samples.png, 400),
    Program('json', ['json.cpp'], samples.json_text, 200),
    Program('script', ['script.c', DUKTAPE], samples.javascript, 100),
    Program('deflate', ['deflate.c'], samples.prose, 150),
    Program('sql', ['sql.y', 'sql.l'], samples.sql, 400),
]
