/* The form, the operands and the text of an instruction, from Capstone. Of memory operands it
 * gives only the base, the index and the displacement; the stack pointer is OPERAND_UNKNOWN. */
#include <capstone.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "arch/insn_sets.h"

enum {
    FLAGS_NZCV = 0xf
};

/* A handle is slow to open and builds its tables as it is used, so all threads take turns at one.
 */
static bool decode(const uint8_t *bytes, size_t available, uint64_t address, cs_insn *insn)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static csh handle;
    pthread_mutex_lock(&lock);
    if (!handle && cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &handle) == CS_ERR_OK)
        cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    bool is_known = handle && cs_disasm_iter(handle, &bytes, &available, &address, insn);
    pthread_mutex_unlock(&lock);
    return is_known;
}

bool a64_format(const uint8_t *bytes, size_t available, uint64_t address, char *text)
{
    cs_detail detail;
    cs_insn insn = {.detail = &detail};
    if (decode(bytes, available, address, &insn))
        snprintf(text, DISASSEMBLY_MAX_SIZE, "%.30s%s%.120s", insn.mnemonic,
                 insn.op_str[0] ? " " : "", insn.op_str);
    else if (available >= 4) /* newer than Capstone */
        snprintf(text, DISASSEMBLY_MAX_SIZE, ".inst 0x%02x%02x%02x%02x", bytes[3], bytes[2],
                 bytes[1], bytes[0]);
    return available >= 4;
}

static uint8_t register_number(unsigned name)
{
    if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
        return name - ARM64_REG_W0;
    if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
        return name - ARM64_REG_X0;
    if (name == ARM64_REG_X29 || name == ARM64_REG_X30)
        return 29 + (name == ARM64_REG_X30);
    return name == ARM64_REG_INVALID ? OPERAND_ABSENT : OPERAND_UNKNOWN;
}

static struct operand operand_of(const cs_arm64_op *decoded)
{
    if (decoded->type == ARM64_OP_IMM)
        return operand_constant((int64_t)((uint64_t)decoded->imm << (decoded->shift.value & 63)));
    if (decoded->type == ARM64_OP_MEM)
        return (struct operand){decoded->mem.disp, OPERAND_MEMORY,
                                register_number(decoded->mem.base),
                                register_number(decoded->mem.index)};
    if (decoded->type == ARM64_OP_REG && register_number(decoded->reg) < REGISTER_COUNT)
        return operand_register(register_number(decoded->reg));
    return (struct operand){0};
}

static struct operand result_of(const cs_insn *insn, const struct operands *operands)
{
    struct operand last = operands->items[operands->count - 1];
    uint8_t source = operand_term(operands->items[1]);
    bool is_constant = last.kind == OPERAND_CONSTANT;
    switch (insn->id) {
    case ARM64_INS_MOV:
    case ARM64_INS_MOVZ:
    case ARM64_INS_SXTW:
        return is_constant ? last : operand_sum(source, OPERAND_ABSENT, 0);
    case ARM64_INS_MOVN:
        return operand_constant(~last.constant);
    case ARM64_INS_ORR: /* from the zero register, it loads a bit pattern */
        return is_constant && source == OPERAND_UNKNOWN ? last : (struct operand){0};
    case ARM64_INS_MOVK: /* compilers use it only to fill bits that are 0 */
        return operand_sum(operands->items[0].base, OPERAND_ABSENT, last.constant);
    case ARM64_INS_ADR:
    case ARM64_INS_ADRP:
        return operand_sum(OPERAND_PC, OPERAND_ABSENT, (int64_t)(last.constant - insn->address));
    case ARM64_INS_ADD:
        return is_constant ? operand_sum(source, OPERAND_ABSENT, last.constant)
                           : operand_sum(source, operand_term(last), 0);
    default:
        return (struct operand){0};
    }
}

/* Capstone 4 gets the access modes of many operands wrong, so this goes by their places. */
static void describe_operands(const cs_insn *insn, bool only_reads, struct operands *operands)
{
    const cs_arm64 *detail = &insn->detail->arm64;
    bool is_store = strncmp(insn->mnemonic, "st", 2) == 0;
    unsigned destinations = !is_store && !only_reads;
    if (insn->id == ARM64_INS_LDP || insn->id == ARM64_INS_LDPSW)
        destinations = 2;
    operands->count = detail->op_count;
    for (unsigned i = 0; i < detail->op_count; i++) {
        struct operand *operand = &operands->items[i];
        *operand = operand_of(&detail->operands[i]);
        bool is_written = operand->kind == OPERAND_MEMORY ? is_store : i < destinations;
        operand->use = is_written ? USE_WRITTEN : USE_READ;
    }
    if (operands->count >= 2 && operands->items[0].kind == OPERAND_REGISTER)
        operands->result = result_of(insn, operands);
    operands->amount = operand_term(operands->items[2]);
}

bool a64_describe(struct instruction *op, struct operands *operands)
{
    cs_detail detail;
    cs_insn insn = {.detail = &detail};
    if (!decode(op->bytes, op->insn.size, op->pc, &insn))
        return false;
    bool is_compare = insn.id == ARM64_INS_CMP || insn.id == ARM64_INS_CMN ||
                      insn.id == ARM64_INS_TST || insn.id == ARM64_INS_CCMP ||
                      insn.id == ARM64_INS_CCMN || strncmp(insn.mnemonic, "fcmp", 4) == 0;
    bool is_register_branch = insn.id == ARM64_INS_CBZ || insn.id == ARM64_INS_CBNZ ||
                              insn.id == ARM64_INS_TBZ || insn.id == ARM64_INS_TBNZ;
    op->form.key_size = op->insn.size;
    op->form.flags_written = is_compare || detail.arm64.update_flags ? FLAGS_NZCV : 0;
    op->form.flags_read =
        detail.arm64.cc != ARM64_CC_INVALID && !is_register_branch ? FLAGS_NZCV : 0;
    if (strcmp(insn.mnemonic, "nop") == 0)
        op->form.operation = OPERATION_NOP;
    else if (insn.id == ARM64_INS_SDIV || insn.id == ARM64_INS_UDIV)
        op->form.operation = OPERATION_DIVIDE;
    describe_operands(&insn, is_compare || is_register_branch, operands);
    return true;
}
