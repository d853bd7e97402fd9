/* The expected values are those of the Intel SDM and the Arm ARM. */
#include "arch/instruction.h"
#include "tests/support/support.h"

enum {
    AT = 0x401000
};

enum {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
};

#define BYTES(text) (const uint8_t *)text, sizeof text - 1
#define X86(text) ISA_X86_64, BYTES(text)
#define A64(text) ISA_A64, BYTES(text)

static struct instruction op;

static struct operands decode(enum isa isa, const uint8_t *bytes, size_t size)
{
    struct operands operands;
    cr_assert(instruction_decode(isa, bytes, size, AT, &op, &operands));
    cr_assert_eq(instruction_next(&op), AT + size);
    return operands;
}

static struct operand first_access(struct operands operands)
{
    size_t i = 0;
    while (i < operands.count && operands.items[i].kind != OPERAND_MEMORY)
        i++;
    cr_assert_lt(i, operands.count);
    return operands.items[i];
}

Test(instruction, keeps_its_instruction_set_without_operands)
{
    cr_assert(instruction_decode(A64("\x22\x68\x20\xb8"), AT, &op, NULL)); /* str w2, [x1, x0] */
    cr_assert(op.isa == ISA_A64 && op.form.accesses_memory);
}

Test(instruction, describes_accesses)
{
    static const struct {
        enum isa isa;
        const uint8_t *bytes;
        size_t length;
        uint8_t base, size, use;
        int64_t constant;
    } cases[] = {
        {X86("\x01\x44\x8b\x08"), RBX, 4, USE_READ | USE_WRITTEN, 8},         /* add */
        {X86("\x8a\x05\x10\0\0\0"), OPERAND_PC, 1, USE_READ, 0x16},           /* mov */
        {X86("\x48\x8d\x47\xff"), RDI, 8, 0, -1},                             /* lea */
        {X86("\x50"), RSP, 8, USE_WRITTEN | USE_IMPLICIT | USE_STACK, -8},    /* push */
        {X86("\x58"), RSP, 8, USE_READ | USE_IMPLICIT | USE_STACK},           /* pop */
        {X86("\xf3\xaa"), RDI, 1, USE_WRITTEN | USE_IMPLICIT | USE_REPEATED}, /* rep stosb */
        {X86("\xf2\xae"), RDI, 1, USE_READ | USE_IMPLICIT | USE_SEARCHED},    /* repne scasb */
        {X86("\x66\x0f\x74\x06"), RSI, 16, USE_READ | USE_SCANNED},           /* pcmpeqb */
        {X86("\x0f\x18\x08"), RAX, 1, USE_READ | USE_PARTIAL},                /* prefetcht0 */
        {A64("\x20\x04\x00\xf9"), 1, 8, USE_WRITTEN, 8},                      /* str */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct operand access = first_access(decode(cases[i].isa, cases[i].bytes, cases[i].length));
        cr_expect(access.base == cases[i].base && access.size == cases[i].size &&
                      access.use == cases[i].use && access.constant == cases[i].constant,
                  "case %zu: %u %u %#x %ld", i, access.base, access.size, access.use,
                  access.constant);
    }
}

Test(instruction, describes_results)
{
    static const struct {
        enum isa isa;
        const uint8_t *bytes;
        size_t length;
        struct operand result;
    } cases[] = {
        {X86("\x31\xc0"), {0, OPERAND_CONSTANT}},                          /* xor eax, eax */
        {X86("\x30\xe0"), {0}},                                            /* xor al, ah */
        {X86("\x48\x83\xc1\xfe"), {-2, OPERAND_SUM, RCX, OPERAND_ABSENT}}, /* add */
        {X86("\x48\x03\x0a"), {0, OPERAND_SUM, RCX, OPERAND_UNKNOWN}},     /* add rcx, [rdx] */
        {X86("\x48\x8d\x05\x01\0\0\0"), {8, OPERAND_SUM, OPERAND_PC, OPERAND_ABSENT}}, /* lea */
        {A64("\x00\x00\x80\x92"), {-1, OPERAND_CONSTANT}},                             /* movn */
        {A64("\x20\x00\x02\x8b"), {0, OPERAND_SUM, 1, 2}},                             /* add */
        {A64("\x40\x00\x00\x10"), {8, OPERAND_SUM, OPERAND_PC, OPERAND_ABSENT}},       /* adr */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct operand got = decode(cases[i].isa, cases[i].bytes, cases[i].length).result;
        struct operand wanted = cases[i].result;
        cr_expect(got.kind == wanted.kind && got.constant == wanted.constant &&
                      got.base == wanted.base && got.index == wanted.index,
                  "case %zu", i);
    }
}

Test(instruction, describes_registers_and_flags)
{
    struct operands operands = decode(X86("\x48\xf7\xf3")); /* div rbx */
    cr_assert(op.form.operation == OPERATION_DIVIDE && operands.amount == RBX);
    cr_assert_eq(operands.read, 1 << RAX | 1 << RDX | 1 << RBX);
    cr_assert_eq(operands.written, 1 << RAX | 1 << RDX);
    decode(X86("\xd3\xe0")); /* shl eax, cl: the count may be 0 */
    cr_assert(op.form.flags_written && !op.form.flags_killed);
    operands = decode(A64("\x1f\x00\x01\xeb")); /* cmp x0, x1 */
    cr_assert(op.form.flags_written && operands.read == 3 && !operands.written);
}

Test(instruction, unknown_bytes_write_every_register)
{
    struct operands operands;
    char text[DISASSEMBLY_MAX_SIZE];
    cr_assert_not(instruction_decode(X86("\x06"), AT, &op, &operands));
    cr_assert(operands.written == UINT32_MAX && !operands.count);
    instruction_format(X86("\x06"), AT, text);
    cr_assert_str_eq(text, "(unknown)");
}
