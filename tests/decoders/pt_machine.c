#include "tests/decoders/pt_machine.h"

#include <string.h>

/* The program is a row of slots, each some nops and then one instruction, in three regions: in
 * scope, out of scope, and not in the space. Direct jumps and calls only go forward. */
enum {
    SLOT_SIZE = 8,
    REGION_SLOTS = 96,
    SLOTS = 3 * REGION_SLOTS,
    REGION_SIZE = REGION_SLOTS * SLOT_SIZE,
    STACK_SIZE = 256,
    HARDWARE_STACK_SIZE = 64,
    MAX_DEFERRED = 8,
};

enum operation {
    PLAIN,
    CONDITIONAL,
    JUMP,
    CALL,
    CALL_NEXT,
    INDIRECT_JUMP,
    INDIRECT_CALL,
    RETURN,
    SYSTEM_CALL,
};

static const struct {
    const char *opcode;
    uint8_t size;
} encodings[] = {
    [PLAIN] = {"\x90", 1},
    [CONDITIONAL] = {"\x0f\x84", 6},
    [JUMP] = {"\xe9", 5},
    [CALL] = {"\xe8", 5},
    [CALL_NEXT] = {"\xe8", 5},
    [INDIRECT_JUMP] = {"\xff\xe0", 2},
    [INDIRECT_CALL] = {"\xff\xd0", 2},
    [RETURN] = {"\xc3", 1},
    [SYSTEM_CALL] = {"\xcd\x80", 2},
};

struct stack {
    unsigned slots[STACK_SIZE];
    size_t top, depth;
};

struct machine {
    struct machine_run *run;
    struct pt_writer *trace;
    uint64_t seed, base;
    unsigned features, at;
    enum isa isa;
    struct {
        enum operation operation;
        unsigned target;
        bool habit;
    } program[SLOTS];
    struct stack calls, hardware_calls;
    uint64_t outcomes, deferred[MAX_DEFERRED];
    unsigned outcome_count, deferred_count;
};

uint64_t next_random(uint64_t *seed)
{
    uint64_t mixed = *seed += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 31) * 0xd6e8feb86659fd93;
    return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93 >> 16;
}

static unsigned below(struct machine *machine, unsigned limit)
{
    return next_random(&machine->seed) % limit;
}

static bool sometimes(struct machine *machine, enum machine_feature feature, unsigned period)
{
    return machine->features & feature && !below(machine, period);
}

static uint64_t address_of(const struct machine *machine, unsigned slot)
{
    return machine->base + (uint64_t)slot * SLOT_SIZE;
}

static void encode(const struct machine *machine, unsigned slot)
{
    enum operation operation = machine->program[slot].operation;
    uint8_t *end = machine->run->code + (size_t)(slot + 1) * SLOT_SIZE;
    memset(end - SLOT_SIZE, 0x90, SLOT_SIZE);
    uint8_t *next = end - encodings[operation].size;
    for (const char *opcode = encodings[operation].opcode; *opcode; opcode++)
        *next++ = *opcode;
    int32_t distance = ((int)machine->program[slot].target - (int)slot - 1) * SLOT_SIZE;
    if (encodings[operation].size >= 5)
        memcpy(end - sizeof distance, &distance, sizeof distance);
    /* dec eax; mov eax, imm32: as 64-bit code, this would run into the next slot. */
    if (operation == PLAIN && machine->isa == ISA_X86_32)
        memcpy(end - 6, (const uint8_t[]){0x48, 0xb8}, 2);
}

static void make_program(struct machine *machine)
{
    static const uint8_t mix[] = {
        PLAIN,         PLAIN,         CONDITIONAL, CONDITIONAL, CONDITIONAL, CONDITIONAL,
        CONDITIONAL,   CONDITIONAL,   JUMP,        CALL,        CALL,        CALL_NEXT,
        INDIRECT_JUMP, INDIRECT_CALL, RETURN,      RETURN,      RETURN,      SYSTEM_CALL};
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        enum operation operation = mix[below(machine, COUNT_OF(mix))];
        if (slot % REGION_SLOTS >= REGION_SLOTS - 2)
            operation = INDIRECT_JUMP;
        /* Missing code is entered and left only by indirect branches. */
        unsigned first = slot < 2 * REGION_SLOTS ? 0 : 2 * REGION_SLOTS;
        unsigned end = first ? SLOTS : 2 * REGION_SLOTS, target = slot + 1;
        if (operation == CONDITIONAL && sometimes(machine, LOOPS, 2))
            target = slot - below(machine, MIN(slot - first + 1, 3));
        else if (operation == CONDITIONAL)
            target = first + below(machine, end - first);
        else if (operation == JUMP || operation == CALL)
            target = slot + 2 + below(machine, MIN(end - slot - 2, 24));
        machine->program[slot].operation = operation;
        machine->program[slot].target = target;
        machine->program[slot].habit = below(machine, 4);
        encode(machine, slot);
    }
}

static unsigned any_slot(struct machine *machine)
{
    unsigned regions = 1 + below(machine, machine->features & MISSING_CODE ? 3 : 2);
    return below(machine, regions * REGION_SLOTS);
}

static bool is_traced(const struct machine *machine, unsigned slot)
{
    return !(machine->features & FILTER) || slot < REGION_SLOTS;
}

static void push(struct stack *stack, unsigned slot, size_t limit)
{
    stack->slots[stack->top++ % STACK_SIZE] = slot;
    stack->depth = MIN(stack->depth + 1, limit);
}

static bool pop(struct stack *stack, unsigned *slot)
{
    if (!stack->depth)
        return false;
    stack->depth--;
    *slot = stack->slots[--stack->top % STACK_SIZE];
    return true;
}

static void write_any_ip(struct machine *machine, enum pt_opcode opcode, uint64_t ip)
{
    write_ip_in(machine->trace, opcode, ip, below(machine, 4) ? 0 : below(machine, 9));
}

static void flush(struct machine *machine)
{
    if (machine->outcome_count)
        write_outcomes(machine->trace, machine->outcomes, machine->outcome_count,
                       sometimes(machine, LONG_TNT, 4));
    for (unsigned i = 0; i < machine->deferred_count; i++)
        write_any_ip(machine, TIP, machine->deferred[i]);
    machine->outcomes = machine->outcome_count = machine->deferred_count = 0;
}

static void send_ip(struct machine *machine, enum pt_opcode opcode, unsigned slot)
{
    flush(machine);
    write_any_ip(machine, opcode, address_of(machine, slot));
}

static void send_outcome(struct machine *machine, bool taken)
{
    machine->outcomes = machine->outcomes << 1 | taken;
    if (++machine->outcome_count == (machine->features & LONG_TNT ? 47 : 6))
        flush(machine);
}

static void send_target(struct machine *machine, unsigned slot)
{
    if (machine->features & DEFERRED_TIPS && machine->outcome_count &&
        machine->deferred_count < MAX_DEFERRED)
        machine->deferred[machine->deferred_count++] = address_of(machine, slot);
    else
        send_ip(machine, TIP, slot);
}

static void send_return(struct machine *machine, unsigned slot)
{
    unsigned expected;
    if (machine->features & RETURN_COMPRESSION && pop(&machine->hardware_calls, &expected) &&
        expected == slot) {
        send_outcome(machine, true);
        return;
    }
    machine->hardware_calls.depth = 0;
    send_ip(machine, TIP, slot);
}

static void count_edge(struct machine *machine, unsigned to)
{
    if (machine->features & SCOPED && MAX(machine->at, to) >= REGION_SLOTS)
        return;
    uint64_t from = address_of(machine, machine->at + 1) -
                    encodings[machine->program[machine->at].operation].size;
    struct edge edge = {{from, NULL, from}, {address_of(machine, to)}, 1, EDGE_INDIRECT};
    edge.to.offset = edge.to.address;
    if (machine->program[machine->at].operation == CONDITIONAL)
        edge.kind = to == machine->at + 1 ? EDGE_NOT_TAKEN : EDGE_TAKEN;
    if (edge_set_add(&machine->run->edges, &edge) < 0)
        abort();
}

static void trace_instruction(struct machine *machine, unsigned to, bool taken)
{
    enum operation operation = machine->program[machine->at].operation;
    if (operation == CALL || operation == INDIRECT_CALL)
        push(&machine->hardware_calls, machine->at + 1, HARDWARE_STACK_SIZE);
    if (operation == CONDITIONAL) {
        count_edge(machine, to);
        send_outcome(machine, taken);
    } else if (operation == INDIRECT_JUMP || operation == INDIRECT_CALL) {
        count_edge(machine, to);
        send_target(machine, to);
    } else if (operation == RETURN) {
        send_return(machine, to);
    } else if (operation == SYSTEM_CALL) {
        flush(machine);
        write_ip(machine->trace, TIP_PGD, 0);
        send_ip(machine, TIP_PGE, to);
    }
}

static void execute(struct machine *machine, bool silently)
{
    enum operation operation = machine->program[machine->at].operation;
    bool taken = machine->features & LOOPS && below(machine, 300)
                     ? machine->program[machine->at].habit
                     : below(machine, 2);
    unsigned to =
        operation == CONDITIONAL && !taken ? machine->at + 1 : machine->program[machine->at].target;
    if (operation == INDIRECT_JUMP || operation == INDIRECT_CALL ||
        (operation == RETURN && (!pop(&machine->calls, &to) || !below(machine, 20))))
        to = any_slot(machine);
    if (operation == CALL || operation == INDIRECT_CALL)
        push(&machine->calls, machine->at + 1, STACK_SIZE);
    bool was_traced = !silently && is_traced(machine, machine->at);
    bool stays_traced = !silently && is_traced(machine, to);
    if (was_traced && stays_traced)
        trace_instruction(machine, to, taken);
    else if (was_traced != stays_traced)
        send_ip(machine, was_traced ? TIP_PGD : TIP_PGE, to);
    machine->at = to;
}

static void send_psb(struct machine *machine)
{
    flush(machine);
    machine->hardware_calls.depth = 0;
    write_psb(machine->trace, machine->isa,
              is_traced(machine, machine->at) ? address_of(machine, machine->at) : 0);
}

static void send_noise(struct machine *machine)
{
#define PACKET(literal) {literal, sizeof(literal) - 1}
    static const struct {
        const char *bytes;
        size_t size;
    } packets[] = {
        PACKET("\0"),
        PACKET("\0\0\0\0\0\0\0\0\0\0\0"),
        PACKET("\x19\x0d\x02\x82\x04\x05\x06\x00\x02\x73\x04\x00\x00\x06\x00"), /* TSC and TMA */
        PACKET("\x59\x2d"),                                                     /* MTC */
        PACKET("\x1b"),
        PACKET("\x1f\x06"),
        PACKET("\xff\x2d\x04"),                 /* CYC */
        PACKET("\x02\x03\x22\x00"),             /* CBR */
        PACKET("\x02\x22\x00\x10"),             /* PWRE */
        PACKET("\x02\xa2\x01\x01\x00\x00\x00"), /* PWRX */
    };
    size_t choice = below(machine, COUNT_OF(packets));
    write_bytes(machine->trace, packets[choice].bytes, packets[choice].size);
}

static void interrupt(struct machine *machine)
{
    send_ip(machine, FUP, machine->at);
    if (below(machine, 2)) {
        write_ip(machine->trace, TIP_PGD, 0);
        if (below(machine, 2))
            write_mode(machine->trace, machine->isa);
        send_ip(machine, TIP_PGE, machine->at);
        return;
    }
    machine->at = any_slot(machine);
    send_ip(machine, is_traced(machine, machine->at) ? TIP : TIP_PGD, machine->at);
}

/* A transaction begins, commits or aborts. */
static void transact(struct machine *machine)
{
    uint8_t bits = below(machine, 3);
    flush(machine);
    write_bytes(machine->trace, (const uint8_t[]){0x99, 0x20 | bits}, 2);
    send_ip(machine, FUP, machine->at);
    if (bits == 2) {
        machine->at = below(machine, REGION_SLOTS);
        send_ip(machine, TIP, machine->at);
    }
}

static void overflow(struct machine *machine)
{
    flush(machine);
    for (unsigned lost = below(machine, 30); lost; lost--)
        execute(machine, true);
    write_overflow(machine->trace);
    machine->run->overflows++;
    machine->hardware_calls.depth = 0;
    if (is_traced(machine, machine->at))
        send_ip(machine, FUP, machine->at);
}

static void disturb(struct machine *machine)
{
    if (!below(machine, 700))
        send_psb(machine);
    if (sometimes(machine, TIMING, 10))
        send_noise(machine);
    if (!is_traced(machine, machine->at))
        return;
    if (sometimes(machine, INTERRUPTS, 100))
        interrupt(machine);
    else if (sometimes(machine, TRANSACTIONS, 100))
        transact(machine);
    else if (sometimes(machine, OVERFLOWS, 500))
        overflow(machine);
}

static void make_space(const struct machine *machine)
{
    struct machine_run *run = machine->run;
    int result = space_create(&run->space);
    for (size_t region = 0; region < 2 && result == 0; region++) {
        uint64_t start = machine->base + region * REGION_SIZE;
        result = space_add(run->space, &(struct placement){{start, start + REGION_SIZE},
                                                           run->code + region * REGION_SIZE,
                                                           .in_scope = region == 0});
    }
    if (result < 0)
        abort();
}

void machine_run(uint64_t seed, unsigned features, size_t instructions, struct machine_run *run)
{
    /* Each crosses a boundary of IP compression. */
    static const uint64_t bases[] = {0x40ff00, 0x7ffeffffff00, 0xffffffff8100ff00};
    *run = (struct machine_run){.code = calloc(SLOTS, SLOT_SIZE)};
    struct machine machine = {run, &run->trace, seed, .features = features};
    machine.isa = features & MODE_32 ? ISA_X86_32 : ISA_X86_64;
    machine.base = bases[features & MODE_32 ? 0 : below(&machine, COUNT_OF(bases))];
    make_program(&machine);
    make_space(&machine);
    send_psb(&machine);
    for (size_t i = 0; i < instructions; i++) {
        disturb(&machine);
        execute(&machine, false);
    }
    flush(&machine);
}

void machine_run_finish(struct machine_run *run)
{
    space_destroy(run->space);
    edge_set_finish(&run->edges);
    vec_finish(&run->trace.bytes);
    free(run->code);
}
