#!/usr/bin/env python3
"""Writes the assembly of a random `exercise` function. Usage: random_program.py SEED

Branches go forward, calls go to later functions, and a counter bounds the loops, so it ends.
Only instructions that define every flag they touch are used, so the checksum is well defined.
"""

import random
import sys

FUNCTIONS, BLOCKS, LOOP_BUDGET = 24, 10, 200
REGISTERS = ['%rax', '%rcx', '%rdx', '%rsi', '%rdi', '%r8', '%r9', '%r10', '%r11']
CONDITIONS = 'o no b ae e ne be a s ns p np l ge le g'.split()
choice, randrange = random.choice, random.randrange


def computation():
    a, b = choice(REGISTERS), choice(REGISTERS)
    cell = f'cells + {8 * randrange(8)}(%rip)'
    return choice([
        f'{choice(["add", "sub", "adc", "sbb", "cmp", "xchg"])} {choice([a, cell])}, {b}',
        f'{choice(["add", "sub", "adc", "cmp"])}q ${randrange(-2**31, 2**31)}, {choice([a, cell])}',
        f'{choice(["inc", "dec", "neg", "not", "bswap", "rol", "rcr"])} {a}',
        f'cmov{choice(CONDITIONS)} {a}, {b}',
        f'set{choice(CONDITIONS)}b {cell}',
        f'lea {randrange(100)}({a}, {b}, 4), {a}',
        f'mov {a}, -{8 * randrange(2, 17)}(%rsp); mov {a}, {cell}',
        f'mix {a}',
        choice(['stc', 'cmc', 'lahf', 'sahf', 'mix_flags', 'nop']),
    ])


def transfer(function, block):
    def ahead():
        return f'f{function}_{randrange(block + 1, min(block + 4, BLOCKS) + 1)}'

    behind = f'f{function}_{randrange(block + 1)}'
    callee = f'f{randrange(function + 1, FUNCTIONS + 1)}_0'
    return choice([
        f'j{choice(CONDITIONS)} {ahead()}',
        f'j{choice(CONDITIONS)} {ahead()}; j{choice(CONDITIONS)} {ahead()}',
        f'jmp {ahead()}',
        f'{choice(["loop", "loope", "loopne", "jrcxz"])} 1f; jmp {ahead()}; 1:',
        f'decq budget(%rip); jg {behind}',
        f'lea {ahead()}(%rip), %r12; lea {ahead()}(%rip), %r13; '
        f'cmov{choice(CONDITIONS)} %r13, %r12; jmp *%r12',
        f'call {callee}',
        f'lea {callee}(%rip), %r12; mov %r12, pointer(%rip); call *pointer(%rip)',
        f'j{choice(CONDITIONS)} {callee}',
        f'lea {ahead()}(%rip), %r12; push %r12; ret',
        '',
    ])


def lines():
    yield '#include "tests/programs/x86_64/macros.inc"'
    yield 'begin_exercise; push %r12; push %r13; push %r14; mov $5, %r14d'
    yield from (f'movabs ${random.getrandbits(64)}, {register}' for register in REGISTERS)
    yield 'again:'
    yield from (f'cmp %rax, %rcx; call f{function}_0; mix_flags' for function in range(FUNCTIONS))
    yield 'dec %r14d; jnz again'
    yield from (f'mix {register}' for register in REGISTERS)
    yield 'pop %r14; pop %r13; pop %r12; end_exercise'
    for function in range(FUNCTIONS):
        for block in range(BLOCKS):
            yield f'f{function}_{block}:'
            yield from (computation() for _ in range(randrange(4)))
            yield transfer(function, block)
        yield f'f{function}_{BLOCKS}: ret'
    yield f'f{FUNCTIONS}_0: ret'
    yield f'.data; cells: .zero 64; pointer: .quad 0; budget: .quad {LOOP_BUDGET}'


random.seed(int(sys.argv[1]))
print('\n'.join(lines()))
