/* The heap checker's inline check: is this access within the block of its granule? */
#include "arch/x86_64/codegen/relocate.h"

enum {
    LARGEST_ACCESS = 64,
    VECTOR_SIZE = 16,
    BOUNDS_SHIFT = 4,
};

_Static_assert(sizeof(struct heap_bounds) == 1 << BOUNDS_SHIFT, "the shadow is indexed by shift");

/* These have a memory operand, but leave some or all of it alone. */
static bool may_skip_bytes(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_CLFLUSH:
    case ZYDIS_MNEMONIC_CLFLUSHOPT:
    case ZYDIS_MNEMONIC_CLWB:
    case ZYDIS_MNEMONIC_CLDEMOTE:
    case ZYDIS_MNEMONIC_PREFETCHWT1:
    case ZYDIS_MNEMONIC_MASKMOVQ:
    case ZYDIS_MNEMONIC_XLAT:
        return true;
    default:
        return instruction->meta.category == ZYDIS_CATEGORY_PREFETCH ||
               instruction->avx.mask.reg > ZYDIS_REGISTER_K0;
    }
}

/* For a move whose second operand chooses the elements to move; otherwise 0. */
static uint8_t masked_element_size(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
        return 1;
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
        return 4;
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        return 8;
    default:
        return 0;
    }
}

/* Correct code scans strings by whole vectors, with aligned loads and with byte compares. */
static bool may_read_on(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVUPD:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_LDDQU:
        return false;
    case ZYDIS_MNEMONIC_VMOVAPS:
    case ZYDIS_MNEMONIC_VMOVDQA:
    case ZYDIS_MNEMONIC_VMOVDQA32:
    case ZYDIS_MNEMONIC_VMOVDQA64:
    case ZYDIS_MNEMONIC_VPCMPEQB:
    case ZYDIS_MNEMONIC_VPCMPISTRI:
    case ZYDIS_MNEMONIC_VPMINUB:
        return true;
    default:
        return instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    }
}

/* Globals, thread-local data and the stack frame are never on the heap, or are all of one block. */
static bool may_reach_heap(const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && memory->type == ZYDIS_MEMOP_TYPE_MEM &&
           memory->segment != ZYDIS_REGISTER_FS && memory->segment != ZYDIS_REGISTER_GS &&
           memory->base != ZYDIS_REGISTER_RSP && memory->base != ZYDIS_REGISTER_RIP &&
           (memory->base != ZYDIS_REGISTER_NONE || memory->scale == 1) && operand->size &&
           operand->size / 8 <= LARGEST_ACCESS;
}

static enum heap_repeat repeat_of(const ZydisDecodedInstruction *instruction)
{
    if (instruction->meta.category != ZYDIS_CATEGORY_STRINGOP)
        return HEAP_ONCE;
    if (instruction->attributes & (ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
        return HEAP_SEARCHING;
    return instruction->attributes & ZYDIS_ATTRIB_HAS_REP ? HEAP_REPEATED : HEAP_ONCE;
}

size_t codegen_accesses(const struct op *op, struct op_access *accesses)
{
    struct decoded decoded;
    relocate_decode(op, &decoded);
    const ZydisDecodedInstruction *instruction = &decoded.instruction;
    if (may_skip_bytes(instruction) || instruction->address_width != 64)
        return 0;
    size_t count = 0;
    /* From the last, so that a copy's source comes before its destination. */
    for (unsigned i = instruction->operand_count; i-- > 0 && count < OP_MAX_ACCESSES;) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        if (!may_reach_heap(operand))
            continue;
        struct heap_access access = {
            .size = operand->size / 8,
            .writes = !!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE),
            .repeat = repeat_of(instruction),
            .element_size = masked_element_size(instruction),
        };
        if (access.element_size)
            access.mask = ZydisRegisterGetId(decoded.operands[1].reg.value);
        if (access.size >= VECTOR_SIZE && !access.writes && may_read_on(instruction))
            access.margin = access.size - 1;
        accesses[count++] = (struct op_access){access, relocate_register(operand->mem.base),
                                               relocate_register(operand->mem.index),
                                               operand->mem.scale ?: 1, operand->mem.disp.value};
    }
    return count;
}

void codegen_load_address(struct emitter *out, const struct op_access *access, int32_t bias)
{
    emit_lea(out, SECOND,
             memory_indexed(access->base, access->index, access->scale, access->displacement), 8);
    if (bias)
        emit_lea(out, SECOND, memory_at(SECOND, bias), 8);
}

struct branch codegen_report_access(struct emitter *cold, uint64_t pc, struct heap_access access)
{
    emit_store(cold, THREAD_FIELD(spare[1]), SECOND, 8);
    emit_store_immediate(cold, THREAD_FIELD(site), (int32_t)(union heap_access_word){access}.word,
                         4);
    return sequence_exit(cold, EXIT_BAD_ACCESS, pc);
}

/* Goes to `failure` unless the access lies within the bounds that FIRST points to. The second
 * compare is signed, as the end of a freed block is 0. */
static void emit_compares(struct emitter *out, struct heap_access access, uint64_t failure)
{
    emit_arithmetic_memory(out, ARITHMETIC_CMP, SECOND, memory_at(FIRST, 0));
    codegen_link(emit_jcc(out, CONDITION_BELOW), failure);
    emit_load(out, FIRST, memory_at(FIRST, offsetof(struct heap_bounds, end)), 8);
    for (unsigned i = 0; access.repeat == HEAP_REPEATED && i < access.size; i++)
        emit_arithmetic_memory(out, ARITHMETIC_SUB, FIRST, saved_register(X86_RCX));
    if (access.repeat != HEAP_REPEATED)
        emit_lea(out, FIRST, memory_at(FIRST, 2 * access.margin - access.size), 8);
    emit_compare(out, SECOND, FIRST);
    codegen_link(emit_jcc(out, CONDITION_GREATER), failure);
}

void codegen_check_bounds(struct emitter *out, const struct heap_control *heap, uint64_t literal,
                          struct heap_access access, uint64_t failure)
{
    emit_move(out, FIRST, SECOND);
    emit_shift(out, SHIFT_RIGHT, FIRST, heap->granule_shift);
    emit_arithmetic(out, ARITHMETIC_SUB, FIRST, (int32_t)(heap->arena >> heap->granule_shift));
    emit_arithmetic(out, ARITHMETIC_CMP, FIRST, (int32_t)(heap->arena_size >> heap->granule_shift));
    struct branch outside = emit_jcc(out, CONDITION_NOT_BELOW);
    emit_shift(out, SHIFT_LEFT, FIRST, BOUNDS_SHIFT);
    codegen_link(emit_add_relative(out, FIRST), literal);
    emit_compares(out, access, failure);
    codegen_link(outside, out->address);
}
