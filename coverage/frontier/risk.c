#include "coverage/frontier/risk.h"

#include <string.h>

#include "base/text.h"
#include "image/code.h"

#define ARGUMENT(number) (1u << (number))

const char *const risk_names[RISK_KIND_COUNT] = {"copy",   "allocation", "string",
                                                 "format", "division",   "indexed_store"};

/* A call is risky if any of `arguments` is computed, or always if none is named. */
static const struct rule {
    const char *name;
    enum risk_kind kind;
    unsigned arguments;
} rules[] = {
    {"memcpy", RISK_COPY, ARGUMENT(2)},
    {"memmove", RISK_COPY, ARGUMENT(2)},
    {"mempcpy", RISK_COPY, ARGUMENT(2)},
    {"memset", RISK_COPY, ARGUMENT(2)},
    {"bcopy", RISK_COPY, ARGUMENT(2)},
    {"wmemcpy", RISK_COPY, ARGUMENT(2)},
    {"wmemmove", RISK_COPY, ARGUMENT(2)},
    {"strncpy", RISK_COPY, ARGUMENT(2)},
    {"strncat", RISK_COPY, ARGUMENT(2)},
    {"stpncpy", RISK_COPY, ARGUMENT(2)},
    {"wcsncpy", RISK_COPY, ARGUMENT(2)},
    {"read", RISK_COPY, ARGUMENT(2)},
    {"pread", RISK_COPY, ARGUMENT(2)},
    {"pread64", RISK_COPY, ARGUMENT(2)},
    {"recv", RISK_COPY, ARGUMENT(2)},
    {"recvfrom", RISK_COPY, ARGUMENT(2)},
    {"fread", RISK_COPY, ARGUMENT(1) | ARGUMENT(2)},
    {"malloc", RISK_ALLOCATION, ARGUMENT(0)},
    {"calloc", RISK_ALLOCATION, ARGUMENT(0) | ARGUMENT(1)},
    {"realloc", RISK_ALLOCATION, ARGUMENT(1)},
    {"reallocarray", RISK_ALLOCATION, ARGUMENT(1) | ARGUMENT(2)},
    {"aligned_alloc", RISK_ALLOCATION, ARGUMENT(1)},
    {"memalign", RISK_ALLOCATION, ARGUMENT(1)},
    {"posix_memalign", RISK_ALLOCATION, ARGUMENT(2)},
    {"_Znwm", RISK_ALLOCATION, ARGUMENT(0)},
    {"_Znam", RISK_ALLOCATION, ARGUMENT(0)},
    {"_ZnwmRKSt9nothrow_t", RISK_ALLOCATION, ARGUMENT(0)},
    {"_ZnamRKSt9nothrow_t", RISK_ALLOCATION, ARGUMENT(0)},
    {"_Znwj", RISK_ALLOCATION, ARGUMENT(0)},
    {"_Znaj", RISK_ALLOCATION, ARGUMENT(0)},
    {"_ZnwjRKSt9nothrow_t", RISK_ALLOCATION, ARGUMENT(0)},
    {"_ZnajRKSt9nothrow_t", RISK_ALLOCATION, ARGUMENT(0)},
    {"strcpy", RISK_STRING},
    {"stpcpy", RISK_STRING},
    {"strcat", RISK_STRING},
    {"wcscpy", RISK_STRING},
    {"wcscat", RISK_STRING},
    {"gets", RISK_STRING},
    {"sprintf", RISK_STRING},
    {"vsprintf", RISK_STRING},
    {"printf", RISK_FORMAT, ARGUMENT(0)},
    {"vprintf", RISK_FORMAT, ARGUMENT(0)},
    {"fprintf", RISK_FORMAT, ARGUMENT(1)},
    {"vfprintf", RISK_FORMAT, ARGUMENT(1)},
    {"dprintf", RISK_FORMAT, ARGUMENT(1)},
    {"sprintf", RISK_FORMAT, ARGUMENT(1)},
    {"vsprintf", RISK_FORMAT, ARGUMENT(1)},
    {"asprintf", RISK_FORMAT, ARGUMENT(1)},
    {"vasprintf", RISK_FORMAT, ARGUMENT(1)},
    {"syslog", RISK_FORMAT, ARGUMENT(1)},
    {"snprintf", RISK_FORMAT, ARGUMENT(2)},
    {"vsnprintf", RISK_FORMAT, ARGUMENT(2)},
    /* _FORTIFY_SOURCE moves these arguments. Its other functions match their plain names. */
    {"__fread_chk", RISK_COPY, ARGUMENT(2) | ARGUMENT(3)},
    {"__sprintf_chk", RISK_STRING},
    {"__vsprintf_chk", RISK_STRING},
    {"__printf_chk", RISK_FORMAT, ARGUMENT(1)},
    {"__vprintf_chk", RISK_FORMAT, ARGUMENT(1)},
    {"__fprintf_chk", RISK_FORMAT, ARGUMENT(2)},
    {"__vfprintf_chk", RISK_FORMAT, ARGUMENT(2)},
    {"__dprintf_chk", RISK_FORMAT, ARGUMENT(2)},
    {"__asprintf_chk", RISK_FORMAT, ARGUMENT(2)},
    {"__vasprintf_chk", RISK_FORMAT, ARGUMENT(2)},
    {"__syslog_chk", RISK_FORMAT, ARGUMENT(2)},
    {"__sprintf_chk", RISK_FORMAT, ARGUMENT(3)},
    {"__vsprintf_chk", RISK_FORMAT, ARGUMENT(3)},
    {"__snprintf_chk", RISK_FORMAT, ARGUMENT(4)},
    {"__vsnprintf_chk", RISK_FORMAT, ARGUMENT(4)},
};

static struct known_value value_of(const struct risk_scanner *scanner, uint8_t number)
{
    return number < REGISTER_COUNT ? scanner->registers[number] : (struct known_value){0};
}

static bool is_constant(const struct risk_scanner *scanner, uint8_t number)
{
    enum value_kind kind = value_of(scanner, number).kind;
    return kind == VALUE_NUMBER || kind == VALUE_ADDRESS;
}

static bool is_writable(const struct risk_scanner *scanner, uint64_t address)
{
    return module_is_writable(scanner->module->module,
                              address - scanner->module->module->link_base);
}

static bool rule_holds(const struct risk_scanner *scanner, const struct rule *rule)
{
    const struct module *module = scanner->module->module;
    for (unsigned left = rule->arguments; left; left &= left - 1) {
        unsigned number = __builtin_ctz(left);
        struct known_value value =
            module->isa == ISA_X86_32
                ? scanner->stack[number]
                : value_of(scanner, isa_argument_register(module->isa, number));
        if ((value.kind != VALUE_NUMBER && value.kind != VALUE_ADDRESS) ||
            (rule->kind == RISK_FORMAT && is_writable(scanner, value.constant)))
            return true;
    }
    return !rule->arguments;
}

/* Gives false if no rule has the first `length` bytes of `name` as its name. */
static bool apply_rules(const struct risk_scanner *scanner, const char *name, size_t length,
                        unsigned *risks)
{
    bool is_known = false;
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (rule->name[0] == name[0] && strncmp(rule->name, name, length) == 0 &&
            !rule->name[length]) {
            is_known = true;
            *risks |= rule_holds(scanner, rule) << rule->kind;
        }
    }
    return is_known;
}

/* __NAME_chk, and in a static program __NAME and __libc_NAME, are other names of NAME. */
static unsigned judge_call(const struct risk_scanner *scanner, const char *name)
{
    unsigned risks = 0;
    if (apply_rules(scanner, name, strlen(name), &risks) || !text_starts_with(name, "__"))
        return risks;
    name += text_starts_with(name, "__libc_") ? strlen("__libc_") : 2;
    const char *suffix = strstr(name, "_chk");
    apply_rules(scanner, name, suffix ? (size_t)(suffix - name) : strlen(name), &risks);
    return risks;
}

static bool is_indexed(const struct risk_scanner *scanner, const struct operand *store)
{
    const struct module *module = scanner->module->module;
    if (store->index < REGISTER_COUNT && scanner->registers[store->index].kind != VALUE_NUMBER)
        return true;
    /* In a program with a fixed place, the displacement can be the array, and the base its index.
     */
    if (module->link_base && store->base < REGISTER_COUNT && is_writable(scanner, store->constant))
        return !is_constant(scanner, store->base);
    return value_of(scanner, store->base).kind == VALUE_SUM;
}

static unsigned judge_operation(struct risk_scanner *scanner, const struct instruction *op,
                                const struct operands *operands)
{
    if (op->form.operation == OPERATION_DIVIDE)
        return !is_constant(scanner, operands->amount) << RISK_DIVISION;
    if (op->form.operation == OPERATION_REPEAT && (operands->items[0].use & USE_WRITTEN))
        return !is_constant(scanner, operands->amount) << RISK_COPY;
    for (const struct operand *at = operands->items; at < operands->items + operands->count; at++) {
        if (at->kind != OPERAND_MEMORY || (at->use & (USE_WRITTEN | USE_IMPLICIT)) != USE_WRITTEN)
            continue;
        unsigned risks = is_indexed(scanner, at) << RISK_STORE;
        /* The fields of one array element are one site. */
        if (value_of(scanner, at->base).kind == VALUE_SUM)
            scanner->registers[at->base].kind = VALUE_UNKNOWN;
        return risks;
    }
    return 0;
}

static struct known_value evaluate(const struct risk_scanner *scanner, uint64_t pc,
                                   const struct operand *result)
{
    if (result->kind != OPERAND_SUM)
        return (struct known_value){result->kind ? VALUE_NUMBER : VALUE_UNKNOWN, result->constant};
    if (result->base == OPERAND_PC && result->index == OPERAND_ABSENT)
        return (struct known_value){VALUE_ADDRESS, pc + result->constant};
    struct known_value base = value_of(scanner, result->base);
    struct known_value index = value_of(scanner, result->index);
    if (result->index == OPERAND_ABSENT)
        return (struct known_value){base.kind, base.constant + result->constant};
    if (index.kind == VALUE_NUMBER)
        return (struct known_value){base.kind, base.constant + index.constant};
    return (struct known_value){VALUE_SUM};
}

static void forget(struct risk_scanner *scanner, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        scanner->registers[__builtin_ctz(registers)] = (struct known_value){0};
}

/* Gives what the instruction puts there. */
static struct known_value follow_stack(struct risk_scanner *scanner, const struct instruction *op,
                                       const struct operands *operands)
{
    const int32_t word = sizeof(uint32_t);
    struct stack_effect effect = instruction_stack_effect(op, operands);
    struct known_value before[RISK_STACK_WORDS], stored = {0};
    memcpy(before, scanner->stack, sizeof before);
    if (effect.source && effect.source->kind == OPERAND_CONSTANT)
        stored = (struct known_value){VALUE_NUMBER, (uint32_t)effect.source->constant};
    else if (effect.source)
        stored = value_of(scanner, operand_term(*effect.source));
    for (int32_t i = 0; i < RISK_STACK_WORDS; i++) {
        uint32_t from = i + effect.change / word;
        scanner->stack[i] =
            effect.is_known && from < RISK_STACK_WORDS ? before[from] : (struct known_value){0};
        if (effect.stores && effect.place == i * word)
            scanner->stack[i] = stored;
    }
    return stored;
}

static struct risk_finding scan_transfer(struct risk_scanner *scanner, const struct insn *insn,
                                         const struct instruction *op)
{
    const struct module *module = scanner->module->module;
    bool is_direct = insn->class == INSN_CALL || insn->class == INSN_JUMP;
    /* Without a PLT, a call goes straight through its GOT slot. */
    uint64_t slot = op->traits & TRAIT_ACCESS ? op->reference - module->link_base : 0;
    struct risk_finding finding = {.referent = is_direct ? insn->target : slot};
    const char *name =
        finding.referent ? analysis_callee_name(scanner->module, finding.referent) : NULL;
    /* The arguments of a tail call lie above the return address. */
    if (!insn_may_resume(insn))
        memmove(scanner->stack, scanner->stack + 1, sizeof scanner->stack - sizeof *scanner->stack);
    if (name)
        finding.risks = judge_call(scanner, name);
    memset(scanner->stack, 0, sizeof scanner->stack);
    forget(scanner, ~isa_preserved_registers(module->isa));
    /* A translated message is as good as a constant. */
    if (name && strstr(name, "gettext"))
        scanner->registers[REGISTER_RESULT].kind = VALUE_NUMBER;
    return finding;
}

struct risk_finding risk_scan(struct risk_scanner *scanner, uint64_t offset,
                              const struct insn *insn)
{
    struct instruction op;
    struct operands operands;
    const struct module *module = scanner->module->module;
    if (code_only_gets_pc(module, offset, insn))
        return (struct risk_finding){0};
    analysis_decode(scanner->module, offset, &op, &operands);
    if (insn->class == INSN_CALL || insn->class == INSN_JUMP || insn->class == INSN_INDIRECT_CALL ||
        insn->class == INSN_INDIRECT_JUMP)
        return scan_transfer(scanner, insn, &op);
    struct known_value value = evaluate(scanner, op.pc, &operands.result);
    struct risk_finding finding = {judge_operation(scanner, &op, &operands)};
    if (module->isa == ISA_X86_32) {
        struct known_value stored = follow_stack(scanner, &op, &operands);
        value = operands.result.kind ? value : stored;
    }
    forget(scanner, operands.written);
    if (operands.result.kind != OPERAND_NONE)
        scanner->registers[operands.items[0].base] = value;
    /* Only a program with a fixed place has addresses as plain numbers. */
    if (value.kind == VALUE_ADDRESS || (value.kind == VALUE_NUMBER && module->link_base))
        finding.referent = value.constant - module->link_base;
    if (insn->class == INSN_CONDITIONAL)
        finding.referent = insn->target;
    return finding;
}
