#include "arch/x86_64/probing/screen.h"

#include <string.h>

#include "arch/x86_64/insn_parts.h"
#include "arch/x86_64/probing/terms.h"

enum {
    REX = 0x40,
    REX_W = 8,
    REX_R = 4,
    REX_B = 1,
};

/* Whether an add may follow the mov whose opcode is at `bytes`, with 4 or 8 bytes of value. */
static bool may_add_next(const uint8_t *bytes, size_t available)
{
    for (size_t at = 5; at <= 9 && at + 1 < available; at += 4)
        if ((bytes[at + ((bytes[at] & 0xf0) == REX)] | 2) == 0x03)
            return true;
    return false;
}

bool x86_may_compare(const uint8_t *bytes, size_t available)
{
    enum first_byte {
        NEVER,
        PREFIX,
        ALWAYS,
        XOR,
        ESCAPE,
        GROUP1,
        GROUP1_BYTE,
        LEA,
        MOVE,
        X87
    };
    enum {
        GROUP_ADD = 0,
        GROUP_COMPARE = 2, /* of the x87 */
        GROUP_SBB = 3,
        GROUP_SUB = 5,
        MOD_DISPLACEMENT_32 = 2,
        MOD_REGISTER = 3
    };
    /* clang-format off */
    static const uint8_t kinds[256] = {
        [0x26] = PREFIX, [0x2e] = PREFIX, [0x36] = PREFIX, [0x3e] = PREFIX, 
        [0x64 ... 0x67] = PREFIX, [0xf0] = PREFIX, [0xf2 ... 0xf3] = PREFIX,
        [0x40 ... 0x4f] = PREFIX,                                           /* REX */
        [0x05] = ALWAYS, [0x29] = ALWAYS, [0x2b] = ALWAYS, [0x2d] = ALWAYS, /* add, sub */
        [0x19] = ALWAYS, [0x1b] = ALWAYS, [0x1d] = ALWAYS,                  /* sbb */
        [0x31] = XOR, [0x33] = XOR, [0x35] = ALWAYS,
        [0x39] = ALWAYS, [0x3b] = ALWAYS, [0x3d] = ALWAYS, [0xa6] = ALWAYS, /* cmp, cmpsb */
        [0xc4 ... 0xc5] = ALWAYS,                                           /* VEX */
        [0x0f] = ESCAPE, [0x81] = GROUP1, [0x83] = GROUP1_BYTE, [0x8d] = LEA,
        [0xb8 ... 0xbf] = MOVE, [0xd8 ... 0xdf] = X87,
    };
    /* clang-format on */
    /* ucomis, comis, pcmpeq, cmps and pxor. */
    static const uint8_t escaped[] = {0x2e, 0x2f, 0x74, 0x76, 0xc2, 0xef};
    unsigned rex = 0;
    for (; available > 2 && kinds[*bytes] == PREFIX; available--, bytes++)
        rex = (*bytes & 0xf0) == REX ? *bytes : 0;
    if (available < 2)
        return false;
    unsigned mod = bytes[1] >> 6, group = bytes[1] >> 3 & 7;
    unsigned first = (bytes[1] & 7) + (rex & REX_B ? 8 : 0), second = group + (rex & REX_R ? 8 : 0);
    switch (kinds[*bytes]) {
    case XOR:
        return mod != MOD_REGISTER || first != second;
    case ESCAPE:
        return memchr(escaped, bytes[1], sizeof escaped);
    case GROUP1:
        return group >= GROUP_SUB || group == GROUP_ADD || group == GROUP_SBB;
    case GROUP1_BYTE:
        return (group >= GROUP_SUB || group == GROUP_SBB) &&
               (mod != MOD_REGISTER || first != X86_RSP);
    case LEA:
        return mod == MOD_DISPLACEMENT_32;
    case MOVE:
        return may_add_next(bytes, available);
    case X87:
        /* Those of d9 and dd and the like that name memory are loads and stores. */
        return mod == MOD_REGISTER ? group >= GROUP_COMPARE
                                   : !(*bytes & 1) && (group & ~1U) == GROUP_COMPARE;
    default:
        return kinds[*bytes] == ALWAYS;
    }
}

/* A test, or a comparison with a number. */
static bool may_test_eax(const uint8_t *bytes, const struct x86_parts *parts)
{
    unsigned group = parts->modrm >> 3 & 7, pair = parts->opcode & ~1U;
    bool names_eax = (parts->modrm & 0xc3) == 0xc0; /* or ah */
    if ((*bytes & 0xf8) == (REX | REX_W) && (parts->opcode & 1))
        return false;
    return pair == 0xa8 || pair == 0x3c ||
           (names_eax && (pair == 0x84 || (pair == 0xf6 && group == 0) ||
                          ((pair == 0x80 || pair == 0x82) && group == 7)));
}

bool x86_may_test_result(const struct code_window *code, uint64_t pc, unsigned count)
{
    for (struct x86_parts parts; count > 0; count--) {
        if (!range_holds(code->addresses, pc) || code->addresses.end - pc < INSN_MAX_SIZE)
            return true;
        const uint8_t *bytes = code->bytes + (pc - code->addresses.start);
        if (!x86_parts_without_prefix(bytes, &parts) || may_test_eax(bytes, &parts))
            return true;
        if (parts.insn.class >= INSN_CALL)
            return parts.insn.class > INSN_RETURN;
        pc += parts.insn.class == INSN_JUMP ? parts.insn.target : parts.insn.size;
    }
    return false;
}
