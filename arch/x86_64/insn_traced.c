/* Intel SDM, volume 3, "Change of Flow Instruction Tracing"; Intel's FRED and APX specifications.
 */
#include "arch/x86_64/insn_traced.h"

#include <string.h>

enum {
    ESCAPE = 0x0f,
    EVEX = 0x62,
    INTO = 0xce,
    JMPABS = 0xa1,
    JMPABS_SIZE = 11,
    REX = 0x40,
    REX_W = 0x08,
    REX2 = 0xd5,
    REX2_ESCAPES = 0x80,
};

static bool is_prefix(enum isa isa, uint8_t byte)
{
    static const bool is_legacy[256] = {
        [0x26] = true,          [0x2e] = true, [0x36] = true, [0x3e] = true,
        [0x64 ... 0x67] = true, [0xf0] = true, [0xf2] = true, [0xf3] = true};
    return is_legacy[byte] || (isa == ISA_X86_64 && (byte & 0xf0) == REX);
}

static size_t count_prefixes(enum isa isa, const uint8_t *bytes, size_t size)
{
    size_t count = 0;
    while (count < size && is_prefix(isa, bytes[count]))
        count++;
    return count;
}

/* FRED's erets and eretu are clac with a prefix. The opcode is `at` bytes in. */
static bool returns_from_event(const uint8_t *bytes, size_t at)
{
    return memcmp(bytes + at, "\x0f\x01\xca", 3) == 0 &&
           (memchr(bytes, 0xf2, at) || memchr(bytes, 0xf3, at));
}

/* For an instruction that is otherwise taken to fall through. */
static uint8_t system_class(enum isa isa, const uint8_t *bytes, size_t size)
{
    size_t at = count_prefixes(isa, bytes, size);
    const uint8_t *opcode = bytes + at;
    if (size - at < 2 || opcode[0] != ESCAPE)
        return INSN_OTHER;
    if (opcode[1] == 0xaa) /* rsm */
        return INSN_FAR;
    if (opcode[1] == 0x22 && (opcode[2] >> 3 & 7) == 3)
        return X86_INSN_WRITES_CR3;
    return size - at == 3 && returns_from_event(bytes, at) ? INSN_FAR : INSN_OTHER;
}

/* REX2 only names more registers, so the same instruction with REX has its class. */
static bool classify_rex2(const uint8_t *bytes, size_t at, uint64_t address, struct insn *insn)
{
    uint8_t payload = bytes[at + 1], plain[2 * INSN_MAX_SIZE];
    if (!(payload & (REX2_ESCAPES | REX_W)) && bytes[at + 2] == JMPABS) {
        *insn = (struct insn){.size = at + JMPABS_SIZE, .class = INSN_FAR};
        return true;
    }
    size_t shorter = !(payload & REX2_ESCAPES);
    memcpy(plain, bytes, at);
    plain[at] = REX | (payload & 0xf);
    plain[at + 1] = ESCAPE;
    memcpy(plain + at + 2 - shorter, bytes + at + 2, INSN_MAX_SIZE);
    if (!insn_classify(ISA_X86_64, plain, INSN_MAX_SIZE, address, insn) || insn_is_direct(insn))
        return false;
    if (insn->class == INSN_OTHER)
        insn->class = system_class(ISA_X86_64, plain, insn->size);
    insn->size += shorter;
    return true;
}

/* In the map of the integer instructions that APX gives an EVEX form. */
static size_t promoted_immediate_size(uint8_t opcode, uint8_t modrm, size_t word_size)
{
    bool is_test = (modrm >> 3 & 7) < 2;
    switch (opcode) {
    case 0x24: /* shld, shrd */
    case 0x2c:
    case 0x6b: /* imul */
    case 0x80: /* arithmetic */
    case 0x83:
    case 0xc0: /* shifts */
    case 0xc1:
        return 1;
    case 0x69:
    case 0x81:
        return word_size;
    case 0xf6:
        return is_test;
    case 0xf7:
        return is_test * word_size;
    default:
        return 0;
    }
}

static size_t evex_immediate_size(const uint8_t *evex)
{
    uint8_t opcode = evex[4];
    bool is_16_bits = (evex[2] & 0x83) == 1;
    switch (evex[1] & 7) {
    case 1:
        return (opcode & ~3) == 0x70 || opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6);
    case 3:
        return 1;
    case 4:
        return promoted_immediate_size(opcode, evex[5], is_16_bits ? 2 : 4);
    case 7:
        return 4;
    default:
        return 0;
    }
}

/* No branch has an EVEX form, so the size is all that matters. */
static bool classify_evex(const uint8_t *bytes, size_t at, struct insn *insn)
{
    static const uint8_t displacement_sizes[] = {0, 1, 4, 0};
    const uint8_t *evex = bytes + at;
    unsigned mod = evex[5] >> 6, has_sib = mod != 3 && (evex[5] & 7) == 4;
    size_t displacement = mod == 0 && (evex[5 + has_sib] & 7) == 5 ? 4 : displacement_sizes[mod];
    *insn = (struct insn){.size = at + 6 + has_sib + displacement + evex_immediate_size(evex)};
    return evex[1] & 7;
}

static bool classify_recent(const uint8_t *bytes, size_t available, uint64_t address,
                            struct insn *insn)
{
    uint8_t padded[3 * INSN_MAX_SIZE] = {0};
    size_t size = MIN(available, (size_t)INSN_MAX_SIZE);
    memcpy(padded, bytes, size);
    size_t at = count_prefixes(ISA_X86_64, padded, size);
    if (padded[at] == REX2)
        return classify_rex2(padded, at, address, insn) && insn->size <= size;
    if (padded[at] == EVEX)
        return classify_evex(padded, at, insn) && insn->size <= size;
    *insn = (struct insn){.size = at + 3, .class = INSN_FAR};
    return returns_from_event(padded, at);
}

bool x86_classify_traced(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                         struct insn *insn)
{
    if (!insn_classify(isa, bytes, available, address, insn))
        return isa == ISA_X86_64 && classify_recent(bytes, available, address, insn);
    if (isa == ISA_A64)
        return true;
    size_t size = insn->size;
    /* `into` writes no packet unless it traps, and then a FUP tells where. */
    if (insn->class == INSN_FAR && bytes[count_prefixes(isa, bytes, size)] == INTO)
        insn->class = INSN_OTHER;
    else if (insn->class == INSN_OTHER && size >= 2 &&
             (bytes[size - 2] == ESCAPE || (size >= 3 && bytes[size - 3] == ESCAPE)))
        insn->class = system_class(isa, bytes, size);
    return true;
}
