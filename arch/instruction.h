/* A decoded instruction. Plain data work, so every host has every set. Each depth costs several
 * times the one before, so a caller asks for what it needs:
 *
 *     insn_scan()            notes on a run of instructions   sweeps of whole modules
 *     insn_classify()        `insn`: size and control flow    trace decoders
 *     instruction_examine()  also the addresses that it names code discovery
 *     instruction_decode()   also its form and operands       the translator, probes and reports */
#pragma once

#include "abi/operand.h"
#include "arch/insn.h"

enum insn_trait {
    TRAIT_PADDING = 1 << 0,  /* fills the space between functions */
    TRAIT_ODD = 1 << 1,      /* compilers all but never emit it, so it suggests data */
    TRAIT_OPENER = 1 << 2,   /* functions commonly start with it */
    TRAIT_ACCESS = 1 << 3,   /* reads or writes the data at `reference` */
    TRAIT_ADDRESS = 1 << 4,  /* computes the address `reference` */
    TRAIT_CONSTANT = 1 << 5, /* loads or stores `constant`, which may be an address */
    /* In 32-bit x86 code: the same from `displacement` and a register, which may hold the GOT. */
    TRAIT_BASED_ACCESS = 1 << 6,
    TRAIT_BASED_ADDRESS = 1 << 7,
};

enum operation {
    OPERATION_OTHER,
    OPERATION_NOP,
    OPERATION_BRANCH_TARGET, /* only marks where an indirect branch may land */
    OPERATION_BREAKPOINT,
    OPERATION_SYSCALL,
    OPERATION_DIVIDE,
    OPERATION_REPEAT, /* a string instruction with a count */
};

/* What is the same for all instructions that begin with the same `key_size` bytes. */
struct instruction_form {
    /* In the set's own bits. Those that are killed lose their old values on every path. */
    uint16_t flags_read, flags_written, flags_killed;
    uint8_t operation; /* enum operation */
    uint8_t key_size;
    bool accesses_memory;
    /* For the code generator: */
    bool may_use_scratch; /* SCRATCH_SECOND */
    uint8_t opcode_offset, modrm_offset;
    uint8_t relative_offset; /* of a displacement from the program counter, or 0 */
    uint8_t widening;        /* of 32-bit x86 code: an enum widening */
};

struct instruction {
    uint64_t pc;
    const uint8_t *bytes; /* borrowed */
    struct insn insn;
    uint64_t reference;
    uint32_t constant;
    int32_t displacement;
    uint8_t traits; /* enum insn_trait */
    uint8_t isa;
    struct instruction_form form;
};

/* What an instruction makes of its first operand, where that is linear in the others. */
enum calculation {
    CALCULATION_OTHER,
    CALCULATION_COPY,    /* of the second, which it may extend */
    CALCULATION_EXTEND,  /* of itself */
    CALCULATION_ADDRESS, /* of the second */
    CALCULATION_ADD,
    CALCULATION_SUBTRACT,
    CALCULATION_INCREMENT,
    CALCULATION_DECREMENT,
    CALCULATION_SHIFT,
    CALCULATION_MULTIPLY,   /* of the second and the third */
    CALCULATION_DIFFERENCE, /* of the second, and the third with its shift */
    CALCULATION_PAGE,       /* an address that the next step completes */
};

enum {
    MAX_OPERANDS = 10,
    DISASSEMBLY_MAX_SIZE = 160,
    REGISTER_RESULT = 0, /* of a function, in every calling convention here */
};

/* These are apart from the instruction, as the translator holds thousands of those. */
struct operands {
    size_t count;
    struct operand items[MAX_OPERANDS]; /* in the manual's order; implicit ones come last */
    uint32_t read, written; /* a bit for each general register, but not for forming an address */
    /* What the first operand becomes: OPERAND_CONSTANT, OPERAND_SUM, or else OPERAND_NONE. A sum
     * takes no account of widths and shifts. */
    struct operand result;
    uint8_t calculation; /* enum calculation */
    int16_t advance;     /* what is added to the base of the memory operand */
    bool reads_canary;   /* the second operand is the thread's */
    uint8_t amount;      /* the register that holds the divisor or the count, or OPERAND_UNKNOWN */
};

static inline bool operands_access_memory(const struct operands *operands)
{
    for (size_t i = 0; i < operands->count; i++)
        if (operands->items[i].kind == OPERAND_MEMORY && operands->items[i].use)
            return true;
    return false;
}

/* Both have the contract of insn_classify(). The first leaves `form` undefined. */
bool instruction_examine(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                         struct instruction *op);
/* `operands` may be NULL. Bytes that it cannot read are taken to write every register. */
bool instruction_decode(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                        struct instruction *op, struct operands *operands);
/* Gives "(unknown)" for bytes that it cannot read. */
void instruction_format(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                        char text[DISASSEMBLY_MAX_SIZE]);

static inline uint64_t instruction_next(const struct instruction *op)
{
    return op->pc + op->insn.size;
}

static inline bool instruction_does_nothing(const struct instruction *op)
{
    return op->form.operation == OPERATION_NOP || op->form.operation == OPERATION_BRANCH_TARGET;
}

/* Whether it computes with values, or branches by one. */
static inline bool instruction_has_values(const struct instruction *op)
{
    enum insn_class class = op->insn.class;
    return !instruction_does_nothing(op) &&
           (class == INSN_OTHER || class == INSN_CONDITIONAL || class == INSN_INDIRECT_JUMP ||
            class == INSN_INDIRECT_CALL);
}

/* The register of a function's argument, counted from 0; OPERAND_UNKNOWN if it is on the stack. */
uint8_t isa_argument_register(enum isa isa, unsigned number);
/* A bit for each register that a call preserves. */
uint32_t isa_preserved_registers(enum isa isa);

enum {
    I386_STACK_POINTER = 4,
    I386_CALL = 0xe8, /* the first byte of a direct one */
};

/* What an instruction of 32-bit x86 code does to the stack, where arguments lie. */
struct stack_effect {
    bool is_known;  /* by how much it moves the stack pointer */
    int32_t change; /* of that */
    bool pushes, pops;
    bool stores; /* at `place`, from the stack pointer afterwards */
    int32_t place;
    const struct operand *source; /* of what it stores; or NULL */
};

struct stack_effect instruction_stack_effect(const struct instruction *op,
                                             const struct operands *operands);
/* The register to which a function of 32-bit x86 code only gives its return address; or
 * OPERAND_UNKNOWN. */
uint8_t insn_find_pc_thunk(const uint8_t *bytes, size_t available);

enum {
    INSN_MAX_RUN = 56
};

/* An instruction that branches, pads, is odd, or has a reference. */
struct insn_note {
    uint8_t at, size;
    uint8_t class, traits; /* without TRAIT_OPENER and TRAIT_CONSTANT */
    int32_t distance;      /* from its end to its target or reference, if it has one */
};

/* Instructions in a row. */
struct insn_run {
    size_t size;
    uint64_t starts; /* a bit for the offset of each */
    size_t note_count;
    struct insn_note notes[INSN_MAX_RUN];
};

/* Several times as quick as instruction_examine(), but it may stop early, even at once. It takes no
 * instruction that starts at or past `limit` or INSN_MAX_RUN. */
void insn_scan(enum isa isa, const uint8_t *bytes, size_t available, size_t limit,
               struct insn_run *run);

static inline bool insn_falls_through(const struct insn *insn)
{
    return !(1U << insn->class &
             (1U << INSN_JUMP | 1U << INSN_INDIRECT_JUMP | 1U << INSN_RETURN | 1U << INSN_STOP));
}

/* Whether control leaves, and may or may not come back to the next instruction. */
static inline bool insn_may_resume(const struct insn *insn)
{
    return insn->class == INSN_CALL || insn->class == INSN_INDIRECT_CALL || insn->class == INSN_FAR;
}

/* An instruction on a path through the code. */
struct insn_step {
    const uint8_t *bytes;
    uint64_t address;
    uint8_t size;
};

/* Arm i is at base + (entry i << shift). */
struct jump_table {
    uint64_t address, base, count;
    uint8_t entry_size, shift;
    bool is_signed;
};

/* Recognizes the dispatch of a switch statement, with its bounds check. `path` starts at the
 * indirect jump and goes back through the instructions that led to it. Only 32-bit x86 code needs
 * the address of the `got`, here and below. */
bool insn_find_jump_table(enum isa isa, const struct insn_step *path, size_t length, uint64_t got,
                          struct jump_table *table);

/* Where a set makes an address in two steps: the page that each register holds, or 0. */
struct insn_pages {
    uint64_t pages[REGISTER_COUNT];
};

struct insn_half {
    uint64_t address; /* 0 for the first step */
    bool is_taken;    /* the second only computes it, and accesses nothing */
};

/* Whether the instruction is such a step. It takes a function's instructions in the order of their
 * addresses, and so may miss what a jump carries. */
bool insn_follow_pages(enum isa isa, const struct instruction *op, struct insn_pages *pages,
                       struct insn_half *half);

/* Whether the code is a PLT entry, and the address of the slot through which it jumps. */
bool insn_find_stub_slot(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                         uint64_t got, uint64_t *slot);
