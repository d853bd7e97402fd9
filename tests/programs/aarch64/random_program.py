#!/usr/bin/env python3
"""Writes the assembly of random functions for random.c. Usage: random_program.py LEVEL COUNT FILE

LEVEL is v8, pac (with the atomic instructions too) or sve. Each function has the seed 1 to COUNT.

Branches go forward, calls go to later routines, and a counter bounds the loops, so each ends. All
of x0 to x30 hold data. A value is added to another before it is overwritten, so that a wrong one
reaches the checksum; and an address is cancelled after use, as it varies from run to run.
"""

import itertools
import random
import sys
from random import choice, randrange

LEVELS = {'v8': 'armv8-a', 'pac': 'armv8.5-a', 'sve': 'armv8.5-a+sve'}
ROUTINES, BLOCKS, LOOP_BUDGET = 10, 7, 12
# Those that a translator is most likely to take, or to save.
COVETED = [0, 1, 16, 17, 17, 18, 18, 19, 27, 28, 28, 29, 30]
CONDITIONS = 'eq ne cs cc mi pl vs vc hi ls ge lt gt le'.split()
VECTORS = [0, 17, 18, 28]
BTI_C, BTI_J = 'hint 34', 'hint 36'
# Offsets in `state`, after the registers.
SAVED_VECTORS, CELLS = 256, 512
numbers = itertools.count()


def new_label():
    return f'.L{next(numbers)}'


def w(register):
    return 'w' + register[1:]


def condition():
    return choice(CONDITIONS)


def cell(alignment=16):
    return f'state + {CELLS + alignment * randrange(64 // alignment)}'


def tag(register):
    """Loads, stores and branches all ignore the top byte."""
    return choice(['', '', f'orr {register}, {register}, 0x{choice("137f")}0 << 56'])


def cancel(register, helper, label):
    """Leaves 0 in both if `register` held `label`, or else the difference."""
    return (f'address_of {helper}, {label}; sub {register}, {register}, {helper}; '
            f'and {register}, {register}, ~(0xff << 56); mov {helper}, {register}')


class Writer:
    """Writes one seed's function, and the routines that it calls."""

    def __init__(self, level, seed):
        self.has_pac, self.has_sve = level != 'v8', level == 'sve'
        self.name = f'seed{seed}'
        self.aside = []  # code and data that nothing falls into
        self.pool = []
        self.routine = self.block = 0
        self.epilogue = ''

    def registers(self, count):
        chosen = []
        while len(chosen) < count:
            chosen = list(dict.fromkeys([*chosen, choice(self.pool)]))
        return [f'x{number}' for number in chosen]

    def borrowing(self, count):
        """Registers to overwrite, with the code that comes before and after that."""
        keeper, *taken = self.registers(count + 1)
        before = '; '.join(f'eor {keeper}, {each}, {keeper}, ror 7' for each in taken)
        after = '; '.join(f'eor {each}, {each}, {keeper}, ror {randrange(1, 64)}' for each in taken)
        return taken, before, after

    def literal(self):
        label = new_label()
        values = ', '.join(str(random.getrandbits(64)) for _ in range(2))
        self.aside.append(f'.balign 16; {label}: .quad {values}')
        return label

    def arithmetic(self):
        a, b, c, d = self.registers(4)
        v = choice(VECTORS)
        return choice([
            f'{choice(["add", "adds", "sub", "subs", "eor"])} {a}, {a}, {b}, lsl {randrange(32)}',
            f'{choice(["adc", "adcs", "sbc", "sbcs"])} {a}, {a}, {b}',
            f'{choice(["add", "adds", "subs"])} {a}, {a}, {choice([28, 896, 1792, 4095])}',
            f'add {a}, {a}, {w(b)}, sxth 2',
            f'{choice(["cmp", "cmn", "tst"])} {choice([f"{a}, {b}", f"{w(a)}, {w(b)}"])}',
            f'ccmp {a}, {choice([b, "28"])}, {randrange(16)}, {condition()}',
            f'{choice(["csinc", "csinv", "csneg"])} {a}, {a}, {a}, {condition()}',
            f'{choice(["madd", "msub"])} {a}, {b}, {c}, {a}',
            f'madd {a}, {b}, {c}, {d}; eor {a}, {a}, {b}, ror 9',
            f'umaddl {a}, {w(b)}, {w(c)}, {a}',
            f'{choice(["rev", "rbit", "mvn"])} {a}, {a}',
            f'extr {a}, {a}, {a}, 28',
            f'bfi {a}, {b}, 28, 4',
            f'movk {a}, {randrange(65536)}, lsl {16 * randrange(4)}',
            f'mov v{v}.d[{randrange(2)}], {a}',
            f'add v{v}.2d, v{v}.2d, v{choice(VECTORS)}.2d',
            f'fcmp d{v}, d{choice(VECTORS)}',
            f'stp {a}, {b}, [sp, -16]!; ldp {b}, {a}, [sp], 16',
            choice(['nop', 'yield', 'dmb ish', 'isb', 'clrex']),
        ])

    def overwriting(self):
        (a, b, c), before, after = self.borrowing(3)
        v, literal, place = choice(VECTORS), self.literal(), cell()
        point = f'address_of {a}, {place}; {tag(a)}'
        forms = [
            f'ldr {choice([a, w(a), f"s{v}", f"d{v}", f"q{v}", "xzr"])}, {literal}',
            f'ldrsw {a}, {literal}; prfm pldl2strm, {literal}',
            f'adr {a}, {literal} + {randrange(8)}; ldrb {w(a)}, [{a}]',
            f'adrp {a}, {literal}; ldr {b}, [{a}, :lo12:{literal}]; mov {a}, {b}',
            f'{point}; stp {b}, {c}, [{a}], 16; {cancel(a, b, place + " + 16")}',
            f'{point}; ldp {b}, {a}, [{a}]',
            f'{point}; ldr {b}, [{a}, 8]!; {cancel(a, c, place + " + 8")}',
            f'{point}; and {b}, {b}, 7; str {c}, [{a}, {b}, lsl 3]; ldrsh {a}, [{a}, {b}]',
            f'{point}; and {b}, {b}, 24; st1 {{v{v}.2d}}, [{a}], {b}; {cancel(a, c, place)}',
            f'{point}; stlr {b}, [{a}]; ldar {w(a)}, [{a}]',
            f'mrs {a}, nzcv; and {b}, {b}, 0xf0000000; msr nzcv, {b}',
            f'mrs {a}, tpidr_el0; mrs {b}, tpidr_el0; sub {a}, {a}, {b}; mov {b}, {a}',
            f'fmov {a}, d{v}; smov {b}, v{v}.h[5]; dup v{choice(VECTORS)}.4s, {w(c)}',
            f'scvtf d{v}, {a}; fcvtzs {b}, d{v}',
            f'csel {a}, {b}, {c}, {condition()}; udiv {w(b)}, {w(c)}, {w(a)}',
            f'mov {a}, sp; sub sp, {a}, 32; add sp, sp, 32; sub {a}, sp, {a}',
        ]
        if self.has_pac:
            forms += [
                f'{point}; {choice(["ldadd", "ldeoral", "swpl", "casa"])} {b}, {c}, [{a}]; '
                f'ldapr {a}, [{a}]',
                f'address_of {a}, {place}; pacda {a}, {b}; autda {a}, {b}; ldr {a}, [{a}]',
                f'address_of {a}, {place}; pacdza {a}; ldraa {a}, [{a}, 8]',
                f'crc32x {w(a)}, {w(b)}, {c}; rmif {a}, 28, {randrange(16)}; cfinv',
            ]
        if self.has_sve:
            forms += [
                f'and {a}, {a}, 3; and {b}, {b}, 7; whilelo p{v % 8}.d, {a}, {b}; '
                f'cntp {c}, p{v % 8}, p{v % 8}.d',
                f'index z{v}.d, {a}, {b}; incd {c}; addvl {a}, {a}, 1',
                f'ptrue p7.d; lastb {a}, p7, z{v}.d; insr z{v}.d, {b}',
                f'{point}; ptrue p4.d, vl2; and {b}, {b}, 3; '
                f'ld1d z{v}.d, p4/z, [{a}, {b}, lsl 3]; mov {a}, {b}',
            ]
        return f'{before}; {choice(forms)}; {after}'

    def fixed_registers(self):
        """Instructions that choose their own."""
        forms = ['eor x9, x8, x9, ror 7; eor x9, x0, x9, ror 7; '
                 'mov x8, SYS_sched_get_priority_max; and x0, x0, 1; svc 0; '
                 'eor x8, x8, x9; eor x0, x0, x9, ror 3']
        if self.has_pac:
            first, second = random.sample([16, 18, 26, 28], 2)
            forms += [
                f'eor x9, x8, x9, ror 7; address_of x8, {cell()}; '
                f'ldp x{first}, x{first + 1}, [x8]; '
                f'casp x{first}, x{first + 1}, x{second}, x{second + 1}, [x8]; mov x8, x9',
                'eor x9, x17, x9, ror 7; and x17, x17, 0xfffffff; pacia1716; autia1716',
            ]
        return choice(forms)

    def exclusive(self):
        """Any interruption fails a store-exclusive. So nothing branches on its status, and a plain
        store follows it."""
        (a, b, c, status), before, after = self.borrowing(4)
        joined, left = new_label(), new_label()
        load, store, plain, data = choice([
            ('ldxr', 'stxr', 'str', b), ('ldaxr', 'stlxr', 'str', w(b)),
            ('ldxrh', 'stlxrh', 'strh', w(b)), ('ldaxp', 'stxp', 'stp', f'{b}, {c}')])
        inside = [choice([f'add {b}, {b}, {c}', f'cmp {b}, {c}', self.branch_on(b, joined),
                          self.branch_on(b, left)]) for _ in range(randrange(4))]
        return '; '.join([
            before, f'address_of {a}, {cell()}', tag(a), f'{load} {data}, [{a}]', *inside,
            f'eor {b}, {b}, {status}', f'{joined}: {store} {w(status)}, {data}, [{a}]',
            f'{plain} {data}, [{a}]', f'address_of {a}, stores_tried', f'ldp {b}, {c}, [{a}]',
            f'add {b}, {b}, 1', f'add {c}, {c}, {status}', f'stp {b}, {c}, [{a}]',
            f'{left}: mov {a}, 1', *(f'mov {each}, 2' for each in (b, c, status)), after])

    def computation(self):
        kinds = [self.arithmetic, self.overwriting, self.exclusive, self.fixed_registers]
        return random.choices(kinds, [10, 8, 2, 1])[0]()

    @staticmethod
    def branch_on(register, label):
        return choice([f'b.{condition()} {label}',
                       f'{choice(["cbz", "cbnz"])} {choice([register, w(register)])}, {label}',
                       f'{choice(["tbz", "tbnz"])} {register}, {randrange(64)}, {label}'])

    def ahead(self):
        block = randrange(self.block + 1, min(self.block + 3, BLOCKS) + 1)
        return f'.L{self.name}_{self.routine}_{block}'

    def callee(self):
        return f'{self.name}_{randrange(self.routine + 1, ROUTINES + 1)}'

    def branch_by(self, operation, target, modifier):
        """br or blr, with any of the ways to sign its target."""
        forms = [f'{tag(target)}; {operation} {target}']
        if self.has_pac:
            key, salt = choice('ab'), choice([modifier, 'sp'])
            forms += [f'paci{key} {target}, {salt}; {operation}a{key} {target}, {salt}',
                      f'paciz{key} {target}; {operation}a{key}z {target}']
        return choice(forms)

    def landing(self, pad, target, helper, then):
        label = new_label()
        strip = f'xpaci {target}' if self.has_pac else ''
        self.aside.append(f'{label}: {pad}; {strip}; {cancel(target, helper, label)}; {then}')
        return label

    def indirect_jump(self):
        (a, b), before, after = self.borrowing(2)
        is_return = randrange(4) == 0
        pad = '' if is_return else BTI_J
        first, second = (self.landing(pad, a, b, f'{after}; b {self.ahead()}') for _ in range(2))
        jump = f'{tag(a)}; ret {a}' if is_return else self.branch_by('br', a, b)
        return (f'{before}; adr {a}, {first}; adr {b}, {second}; '
                f'csel {a}, {a}, {b}, {condition()}; {jump}')

    def call(self):
        keeper, a, b = self.registers(3)
        if 'x30' in (keeper, b):
            return ''
        back, callee = new_label(), self.callee()
        call = f'bl {callee}'
        if randrange(2):
            # blr has put the return address over a target in x30.
            entry = (callee if a == 'x30' else
                     self.landing(BTI_C, a, b, f'add {a}, {a}, {keeper}; b {callee}'))
            call = f'add {keeper}, {keeper}, {a}; adr {a}, {entry}; {self.branch_by("blr", a, b)}'
        # retaa leaves the signature in x30.
        return (f'eor {keeper}, x30, {keeper}, ror 7; {call}; {back}: xpaclri; '
                f'add {keeper}, {keeper}, {b}; {cancel("x30", b, back)}; '
                f'add x30, x30, {keeper}; eor {b}, {b}, {keeper}, ror 5')

    def tail_call(self):
        """x16 and x17 may jump to where calls land."""
        register, callee = choice(['x16', 'x17']), self.callee()
        entry = self.landing(BTI_C, register, 'x9', f'b {callee}')
        return choice([f'{self.epilogue}; b {callee}',
                       f'{self.epilogue}; adr {register}, {entry}; br {register}'])

    def loop(self):
        (a, b), before, after = self.borrowing(2)
        behind, done = f'.L{self.name}_{self.routine}_{randrange(self.block + 1)}', new_label()
        return (f'{before}; address_of {a}, budget; ldr {b}, [{a}]; sub {b}, {b}, 1; '
                f'str {b}, [{a}]; mov {a}, {b}; tbnz {b}, 63, {done}; {after}; b {behind}; {done}:')

    def transfer(self):
        def conditional():
            return self.branch_on(self.registers(1)[0], self.ahead())

        kinds = [conditional, lambda: f'{conditional()}; {conditional()}',
                 lambda: f'b {self.ahead()}', self.indirect_jump, self.loop, self.tail_call, str]
        weights = [6, 3, 1, 5, 2, 1, 1]
        if 30 in self.pool:
            kinds, weights = [*kinds, self.call], [*weights, 6]
        return random.choices(kinds, weights)[0]()

    def frame(self):
        """The first and last instructions of a routine. Sets those that come before a tail call."""
        if 30 not in self.pool:
            self.epilogue = ''
            return BTI_C, 'ret'
        # The hints for signing do nothing where there is no pointer authentication.
        key = choice(['', 'a', 'b'])
        sign, check = (f'paci{key}sp', f'auti{key}sp') if key else (BTI_C, '')
        restore = 'add x2, x2, x30; ldr x30, [sp], 16'
        self.epilogue = f'{restore}; {check}'
        fused = key and self.has_pac and randrange(2)
        return (f'{sign}; str x30, [sp, -16]!; mov x30, x3',
                f'{restore}; reta{key}' if fused else f'{self.epilogue}; ret')

    def routine_lines(self):
        coveted = [number for number in COVETED if randrange(4)]
        self.pool = [*coveted, *random.sample(range(2, 28), 5)]
        first, last = self.frame()
        yield f'function {self.name}_{self.routine}; {first}'
        for self.block in range(BLOCKS):
            yield f'.L{self.name}_{self.routine}_{self.block}:'
            yield from (self.computation() for _ in range(randrange(4)))
            yield self.transfer()
        yield f'.L{self.name}_{self.routine}_{BLOCKS}: {last}'
        yield from self.aside
        self.aside = []

    def lines(self):
        yield f'function {self.name}; {BTI_C}; enter; str x0, [sp, -16]!'
        yield 'address_of x0, is_running; str x0, [x0]; cmp x0, x0'
        # This also takes the page fault that would fail the first store-exclusive.
        yield f'address_of x0, {cell()}; str xzr, [x0]'
        yield from (f'ldr q{number}, {self.literal()}' for number in VECTORS)
        yield from (f'ldr x{number}, {self.literal()}' for number in range(30))
        yield f'.L{self.name}_round: stp x0, x1, [sp, -16]!; address_of x0, budget'
        yield f'mov x1, {LOOP_BUDGET}; str x1, [x0]; ldp x0, x1, [sp], 16'
        yield from (f'bl {self.name}_{routine}' for routine in range(ROUTINES))
        yield f'ldr x30, [sp]; sub x30, x30, 1; str x30, [sp]; cbnz x30, .L{self.name}_round'
        yield 'address_of x30, state'
        yield from (f'str x{number}, [x30, {8 * number}]' for number in range(30))
        yield from (f'str q{number}, [x30, {SAVED_VECTORS + 16 * index}]'
                    for index, number in enumerate(VECTORS))
        yield 'mrs x0, nzcv; str x0, [x30, 240]; address_of x0, is_running; str xzr, [x0]'
        yield 'add sp, sp, 16; leave'
        for self.routine in range(ROUTINES):
            yield from self.routine_lines()
        yield f'function {self.name}_{ROUTINES}; {BTI_C}; ret'


def lines(level, count):
    yield '#include <sys/syscall.h>'
    yield '#include "tests/programs/aarch64/macros.inc"'
    yield f'.arch {LEVELS[level]}'
    yield '.globl guarded_start, guarded_end, exercises, exercise_count, state, is_running'
    yield '.globl stores_tried, stores_failed'
    yield '.balign 65536; guarded_start:'
    for seed in range(1, count + 1):
        random.seed(f'{level} {seed}')
        yield from Writer(level, seed).lines()
    yield '.balign 65536; guarded_end:'
    yield '.data; .balign 1024; state: .zero 1024'
    yield 'stores_tried: .quad 0; stores_failed: .quad 0; is_running: .quad 0; budget: .quad 0'
    yield f'exercise_count: .quad {count}; exercises:'
    yield from (f'.quad seed{seed}' for seed in range(1, count + 1))


with open(sys.argv[3], 'w') as file:
    print('\n'.join(lines(sys.argv[1], int(sys.argv[2]))), file=file)
