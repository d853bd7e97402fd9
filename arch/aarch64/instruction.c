/* The form, the operands and the text of an instruction. The form and the memory operand follow
 * from the encoding, for any word. The rest is Capstone's, to which the stack pointer is
 * OPERAND_UNKNOWN. */
#include <capstone.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "arch/aarch64/fields.h"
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

/* Those that the translator refuses, and that are newer than Capstone. */
static const char *name_of(uint32_t word)
{
    static const struct {
        uint32_t mask, value;
        const char *name;
    } names[] = {
        {0xffffffff, 0xdac1a3fe, "paciasppc"},   {0xffffffff, 0xdac1a7fe, "pacibsppc"},
        {0xffffffff, 0xdac183fe, "pacnbiasppc"}, {0xffffffff, 0xdac187fe, "pacnbibsppc"},
        {0xffe0001f, 0x5500001f, "retaasppc"},   {0xffe0001f, 0x5520001f, "retabsppc"},
        {0xffffffff, 0xd65f0bff, "retaa"},       {0xffffffff, 0xd65f0fff, "retab"},
        {0xffffffe0, 0xd65f0be0, "retaasppcr"},  {0xffffffe0, 0xd65f0fe0, "retabsppcr"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if ((word & names[i].mask) == names[i].value)
            return names[i].name;
    return NULL;
}

bool a64_format(const uint8_t *bytes, size_t available, uint64_t address, char *text)
{
    cs_detail detail;
    cs_insn insn = {.detail = &detail};
    if (available < sizeof(uint32_t))
        return false;
    if (decode(bytes, available, address, &insn))
        snprintf(text, DISASSEMBLY_MAX_SIZE, "%.30s%s%.120s", insn.mnemonic,
                 insn.op_str[0] ? " " : "", insn.op_str);
    else if (name_of(a64_word_at(bytes)))
        snprintf(text, DISASSEMBLY_MAX_SIZE, "%s", name_of(a64_word_at(bytes)));
    else
        snprintf(text, DISASSEMBLY_MAX_SIZE, ".inst 0x%08x", a64_word_at(bytes));
    return true;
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
    case ARM64_INS_SUB:
        return is_constant ? operand_sum(source, OPERAND_ABSENT, -last.constant)
                           : (struct operand){0};
    default:
        return (struct operand){0};
    }
}

static bool only_reads(const cs_insn *insn)
{
    return insn->id == ARM64_INS_CMP || insn->id == ARM64_INS_CMN || insn->id == ARM64_INS_TST ||
           insn->id == ARM64_INS_CCMP || insn->id == ARM64_INS_CCMN || insn->id == ARM64_INS_CBZ ||
           insn->id == ARM64_INS_CBNZ || insn->id == ARM64_INS_TBZ || insn->id == ARM64_INS_TBNZ ||
           strncmp(insn->mnemonic, "fcmp", 4) == 0;
}

/* Capstone 4 gets the access modes of many operands wrong, so this goes by their places. */
static void describe_operands(const cs_insn *insn, struct operands *operands)
{
    const cs_arm64 *detail = &insn->detail->arm64;
    bool is_store = strncmp(insn->mnemonic, "st", 2) == 0;
    unsigned destinations = !is_store && !only_reads(insn);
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

static const struct known_form {
    uint32_t mask, value;
    uint8_t operation;
    bool reads_flags, writes_flags;
} known_forms[] = {
    {0x3f800000, 0x31000000, .writes_flags = true},                      /* adds, subs, cmp */
    {0x3f000000, 0x2b000000, .writes_flags = true},                      /* the same of registers */
    {0x7f800000, 0x72000000, .writes_flags = true},                      /* ands, tst */
    {0x7f000000, 0x6a000000, .writes_flags = true},                      /* the same of registers */
    {0xff20fc00, 0x1e202000, .writes_flags = true},                      /* fcmp */
    {0xff000000, 0x54000000, .reads_flags = true},                       /* b.cond */
    {0x1fe00000, 0x1a800000, .reads_flags = true},                       /* csel and its like */
    {0xff200c00, 0x1e200c00, .reads_flags = true},                       /* fcsel */
    {0x3fe0fc00, 0x1a000000, .reads_flags = true},                       /* adc, sbc */
    {0x3fe0fc00, 0x3a000000, .reads_flags = true, .writes_flags = true}, /* adcs, sbcs */
    {0x3fe00000, 0x3a400000, .reads_flags = true, .writes_flags = true}, /* ccmp, ccmn */
    {0xff200c00, 0x1e200400, .reads_flags = true, .writes_flags = true}, /* fccmp */
    {0x7fe0f800, 0x1ac00800, OPERATION_DIVIDE},
    {0xffffffff, 0xd503201f, OPERATION_NOP},
    {0xffffff3f, 0xd503241f, OPERATION_BRANCH_TARGET},
    {0xffe0001f, 0xd4000001, OPERATION_SYSCALL},
};

void a64_describe_form(struct instruction *op)
{
    uint32_t word = a64_word_at(op->bytes);
    op->form = (struct instruction_form){.key_size = op->insn.size};
    op->form.accesses_memory = a64_find_access(word, &(struct operand){0});
    for (const struct known_form *at = known_forms; at < known_forms + COUNT_OF(known_forms);
         at++) {
        if ((word & at->mask) != at->value)
            continue;
        op->form.operation = at->operation;
        op->form.flags_read = at->reads_flags ? FLAGS_NZCV : 0;
        op->form.flags_written = at->writes_flags ? FLAGS_NZCV : 0;
        return;
    }
}

/* It takes the place of Capstone's, which has no size; or of the address of a literal. */
static void add_access(struct operands *operands, struct operand access)
{
    size_t index = 0;
    while (index < operands->count && operands->items[index].kind != OPERAND_MEMORY &&
           !(access.base == OPERAND_PC && operands->items[index].kind == OPERAND_CONSTANT))
        index++;
    operands->items[index] = access;
    operands->count = MAX(operands->count, index + 1);
}

/* For an atomic access that is newer than Capstone. */
static void guess_operands(uint32_t word, struct operands *operands)
{
    for (uint32_t left = a64_registers_in(word, FIELD_D | FIELD_M) & INT32_MAX; left;
         left &= left - 1) {
        operands->items[operands->count] = operand_register(__builtin_ctz(left));
        operands->items[operands->count++].use = USE_READ | USE_WRITTEN;
    }
}

bool a64_describe(struct instruction *op, struct operands *operands)
{
    cs_detail detail;
    cs_insn insn = {.detail = &detail};
    struct operand access;
    bool accesses = a64_find_access(a64_word_at(op->bytes), &access);
    a64_describe_form(op);
    if (decode(op->bytes, op->insn.size, op->pc, &insn))
        describe_operands(&insn, operands);
    else if (accesses)
        guess_operands(a64_word_at(op->bytes), operands);
    else
        return false;
    if (accesses)
        add_access(operands, access);
    return true;
}
