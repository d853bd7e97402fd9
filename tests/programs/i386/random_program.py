#!/usr/bin/env python3
"""Writes the 32-bit assembly of a random `exercise` function. Usage: random_program.py SEED

Branches go forward, calls go to later functions, and a counter bounds the loops, so it ends. The
checksum is in ebx, and edi holds addresses. Most computations are ones that 64-bit mode lacks, or
encodes differently. Flags that one leaves undefined are set again, so the checksum is well defined.
"""

import random
import sys

FUNCTIONS, BLOCKS, LOOP_BUDGET = 24, 10, 200
REGISTERS = ['%eax', '%ecx', '%edx', '%esi', '%ebp']
BYTES = ['%al', '%ah', '%cl', '%ch', '%dl', '%dh']
CONDITIONS = 'o no b ae e ne be a s ns p np l ge le g'.split()
MACROS = r"""
.macro mix register
    lea (%ebx, %ebx, 2), %ebx
    lea (%ebx, \register), %ebx
.endm
.macro mix_flags
    pushf; pop %eax; and $0x8d5, %eax; mix %eax
.endm
.section .note.GNU-stack, "", @progbits
.text
"""
choice, randrange = random.choice, random.randrange


def memory():
    """What has to come first, and the operand. Sums wrap at 4 GiB."""
    at, far = 4 * randrange(8), randrange(2**31)
    return choice([
        ('', f'cells + {at}'),
        ('', f'%gs:locals@ntpoff + {at}'),
        (f'mov $locals@ntpoff + {at}, %edi', '%gs:(%edi)'),
        (f'mov ${at // 4}, %edi', '%gs:locals@ntpoff(, %edi, 4)'),
        (f'mov $cells + {far}, %edi', f'{at - far}(%edi)'),
        (f'mov ${2**30 + at // 4}, %edi', 'cells(, %edi, 4)'),
        ('mov %gs:0, %edi; not %edi; lea cells + 1(%edi), %edi', f'%gs:{at}(%edi)'),
    ])


def computation():
    a, b = choice(REGISTERS), choice(REGISTERS)
    before, cell = memory()
    return before + '; ' + choice([
        f'{choice(["add", "sub", "adc", "sbb", "cmp", "xchg", "mov"])} {choice([a, cell])}, {b}',
        f'{choice(["add", "sub", "cmp", "mov"])}l ${randrange(2**32)}, {choice([a, cell])}',
        f'{choice(["inc", "dec", "neg", "not", "rol", "rcr"])}l {choice([a, cell])}',
        f'{choice(["inc", "dec"])} {choice(["%ax", "%si"])}',
        f'mov {choice([a, "%eax", "%ax"] + BYTES)}, {cell}',
        f'mov {cell}, {choice(["%eax", "%ax"] + BYTES)}',
        f'movzbl {cell}, {a}; cmov{choice(CONDITIONS)} {cell}, {b}',
        f'set{choice(CONDITIONS)}b {cell}',
        f'lea {randrange(2**32)}({a}, {b}, 4), {a}',
        f'pushl {choice([a, cell, "$-3", "$123456"])}; pushl (%esp); pop {b}; popl {cell}',
        f'push {a}; pushw $7; popw %dx; pop {b}; mov -6(%esp), {a}',
        f'push %esp; pop %esp; push %ds; pop {a}; mov %cs, %dx; mov %es, %cx; movzwl %ax, {a}',
        f'pusha; mov {a}, 28(%esp); popa',
        f'enter $8, $0; mov %edx, -4(%ebp); leave; mov -8(%esp), {a}',
        f'cmp {a}, {b}; {choice(["aaa", "aas", "daa", "das", "aam", "aad"])}; cmp {a}, {b}',
        'push %esi; mov $cells, %esi; lea 16(%esi), %edi; mov $3, %ecx; rep movsl; pop %esi',
        f'fildl {cell}; fchs; fistpl {cell}',
        f'movd {a}, %xmm1; movd {cell}, %xmm2; paddb %xmm1, %xmm2; movd %xmm2, {b}',
        f'call 1f; 1: pop {a}; call thunk; mov -4(%esp), {b}',
        f'mix {a}',
        f'mix {b}',
        choice(['stc', 'cmc', 'lahf', 'sahf', 'mix_flags', 'nop']),
    ])


def transfer(function, block):
    def ahead():
        return f'f{function}_{randrange(block + 1, min(block + 4, BLOCKS) + 1)}'

    behind = f'f{function}_{randrange(block + 1)}'
    callee = f'f{randrange(function + 1, FUNCTIONS + 1)}_0'
    loop = choice(['', '', 'addr16 ']) + choice(['loop', 'loope', 'loopne'])
    return choice([
        f'j{choice(CONDITIONS)} {ahead()}',
        f'j{choice(CONDITIONS)} {ahead()}; j{choice(CONDITIONS)} {ahead()}',
        f'jmp {ahead()}',
        f'{choice([loop, loop, "jecxz", "jcxz"])} 1f; jmp {ahead()}; 1:',
        f'decl budget; jg {behind}',
        f'mov ${ahead()}, %edi; movl ${ahead()}, pointer; '
        f'cmov{choice(CONDITIONS)} pointer, %edi; jmp *%edi',
        f'call {callee}',
        f'movl ${callee}, pointer; call *pointer',
        f'movl ${callee}, %gs:own@ntpoff; call *%gs:own@ntpoff',
        f'push ${callee}; call *(%esp); call pops_one',
        f'j{choice(CONDITIONS)} {callee}',
        f'push ${ahead()}; ret',
        '',
    ])


def lines():
    yield MACROS
    yield '.globl exercise; .type exercise, @function; exercise: pusha; xor %ebx, %ebx'
    yield f'movl ${LOOP_BUDGET}, budget; movl $5, rounds'
    for at in range(0, 32, 4):
        yield f'movl ${randrange(2**32)}, cells + {at}; movl ${at}, %gs:locals@ntpoff + {at}'
    yield from (f'mov ${randrange(2**32)}, {register}' for register in REGISTERS)
    yield 'again:'
    yield from (f'cmp %eax, %ecx; call f{function}_0; mix_flags' for function in range(FUNCTIONS))
    yield 'decl rounds; jnz again'
    yield from (f'mix {register}' for register in REGISTERS)
    yield 'mov %ebx, 28(%esp); popa; ret'
    yield 'thunk: mov (%esp), %ecx; ret; pops_one: ret $4'
    for function in range(FUNCTIONS):
        for block in range(BLOCKS):
            yield f'f{function}_{block}:'
            yield from (computation() for _ in range(randrange(4)))
            yield transfer(function, block)
        yield f'f{function}_{BLOCKS}: ret'
    yield f'f{FUNCTIONS}_0: ret'
    yield '.data; cells: .zero 32; pointer: .long 0; budget: .long 0; rounds: .long 0'
    yield '.section .tdata, "awT", @progbits; locals: .zero 32; own: .long 0'


random.seed(int(sys.argv[1]))
print('\n'.join(lines()))
