#include <capstone.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/disassembler_sets.h"

struct a64_disassembler {
    struct disassembler base;
    csh handle;
    cs_insn *insn;
};

static const cs_insn *decode(struct disassembler *base, const uint8_t *bytes, size_t available,
                             uint64_t address)
{
    struct a64_disassembler *self = (struct a64_disassembler *)base;
    return cs_disasm_iter(self->handle, &bytes, &available, &address, self->insn) ? self->insn
                                                                                  : NULL;
}

static bool a64_text(struct disassembler *self, const uint8_t *bytes, size_t available,
                     uint64_t address, char *text)
{
    const cs_insn *insn = decode(self, bytes, available, address);
    if (insn)
        snprintf(text, DISASSEMBLY_MAX_SIZE, "%.30s%s%.120s", insn->mnemonic,
                 insn->op_str[0] ? " " : "", insn->op_str);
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
    return name == ARM64_REG_X29 ? 29 : name == ARM64_REG_X30 ? 30 : REGISTER_NONE;
}

static uint8_t operand_register(const cs_arm64 *detail, unsigned index)
{
    return index < detail->op_count && detail->operands[index].type == ARM64_OP_REG
               ? register_number(detail->operands[index].reg)
               : REGISTER_NONE;
}

static void note_written(struct insn_effect *effect, uint8_t number)
{
    if (number != REGISTER_NONE)
        effect->written |= 1u << number;
}

/* Capstone 4 gets the access modes of many operands wrong, so this goes by their places. */
static void describe_operands(const cs_insn *insn, struct insn_effect *effect)
{
    const cs_arm64 *detail = &insn->detail->arm64;
    bool is_store = strncmp(insn->mnemonic, "st", 2) == 0;
    bool is_compare = insn->id == ARM64_INS_CMP || insn->id == ARM64_INS_CMN ||
                      insn->id == ARM64_INS_TST || insn->id == ARM64_INS_CCMP ||
                      insn->id == ARM64_INS_CCMN || strncmp(insn->mnemonic, "fcmp", 4) == 0;
    bool is_register_branch = insn->id == ARM64_INS_CBZ || insn->id == ARM64_INS_CBNZ ||
                              insn->id == ARM64_INS_TBZ || insn->id == ARM64_INS_TBNZ;
    effect->sets_flags = is_compare || detail->update_flags;
    effect->tests_flags = detail->cc != ARM64_CC_INVALID && !is_register_branch;
    if (!is_store && !is_compare && !is_register_branch)
        note_written(effect, effect->destination = operand_register(detail, 0));
    for (unsigned i = effect->destination != REGISTER_NONE; i < detail->op_count; i++)
        if (operand_register(detail, i) != REGISTER_NONE)
            effect->read |= 1u << operand_register(detail, i);
    if (insn->id == ARM64_INS_LDP || insn->id == ARM64_INS_LDPSW)
        note_written(effect, operand_register(detail, 1));
    for (unsigned i = 0; i < detail->op_count && is_store; i++) {
        if (detail->operands[i].type == ARM64_OP_MEM) {
            effect->action = ACTION_STORE;
            effect->operand = register_number(detail->operands[i].mem.base);
            effect->index = register_number(detail->operands[i].mem.index);
            effect->displacement = detail->operands[i].mem.disp;
        }
    }
}

static void describe_value(const cs_insn *insn, struct insn_effect *effect)
{
    const cs_arm64 *detail = &insn->detail->arm64;
    const cs_arm64_op *last = &detail->operands[detail->op_count - 1];
    bool is_immediate = last->type == ARM64_OP_IMM;
    effect->source = operand_register(detail, 1);
    if (is_immediate)
        effect->constant = (uint64_t)last->imm << (last->shift.value & 63);
    switch (insn->id) {
    case ARM64_INS_MOV:
    case ARM64_INS_MOVZ:
    case ARM64_INS_SXTW:
        effect->value = is_immediate ? VALUE_NUMBER : VALUE_OFFSET;
        break;
    case ARM64_INS_MOVN:
        effect->value = VALUE_NUMBER;
        effect->constant = ~effect->constant;
        break;
    case ARM64_INS_ORR: /* from the zero register, it loads a bit pattern */
        effect->value =
            is_immediate && effect->source == REGISTER_NONE ? VALUE_NUMBER : VALUE_UNKNOWN;
        break;
    case ARM64_INS_MOVK: /* compilers use it only to fill bits that are 0 */
        effect->value = VALUE_OFFSET;
        effect->source = effect->destination;
        break;
    case ARM64_INS_ADR:
    case ARM64_INS_ADRP:
        effect->value = VALUE_ADDRESS;
        break;
    case ARM64_INS_ADD:
        effect->value = is_immediate ? VALUE_OFFSET : VALUE_SUM;
        effect->addend = operand_register(detail, 2);
        break;
    case ARM64_INS_SDIV:
    case ARM64_INS_UDIV:
        effect->action = ACTION_DIVIDE;
        effect->operand = operand_register(detail, 2);
        break;
    default:
        break;
    }
}

static bool a64_effect(struct disassembler *self, const uint8_t *bytes, size_t available,
                       uint64_t address, struct insn_effect *effect)
{
    const cs_insn *insn = decode(self, bytes, available, address);
    if (!insn)
        return false;
    describe_operands(insn, effect);
    if (insn->detail->arm64.op_count >= 2)
        describe_value(insn, effect);
    effect->is_padding = strcmp(insn->mnemonic, "nop") == 0;
    return true;
}

static void a64_finish(struct disassembler *base)
{
    struct a64_disassembler *self = (struct a64_disassembler *)base;
    if (self->insn)
        cs_free(self->insn, 1);
    cs_close(&self->handle);
}

struct disassembler *disassembler_create_a64(void)
{
    struct a64_disassembler *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->base = (struct disassembler){
        .text = a64_text,
        .effect = a64_effect,
        .finish = a64_finish,
        .arguments = {0, 1, 2, 3, 4, 5, 6, 7},
        .argument_count = 8,
        .preserved = 0x7ffu << 19, /* x19 to x29 */
    };
    if (cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &self->handle) == CS_ERR_OK &&
        cs_option(self->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
        self->insn = cs_malloc(self->handle);
    if (self->insn)
        return &self->base;
    disassembler_destroy(&self->base);
    return NULL;
}
