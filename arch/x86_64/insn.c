/* Sizes and classes of the encodings that compilers mostly emit, from tables (Intel SDM volume 2,
 * appendix A). The tables hold only what is certainly valid; everything else goes to Zydis. */
#include <string.h>

#include "arch/insn_sets.h"
#include "arch/x86_64/insn_parts.h"

enum immediate {
    IMM_NONE,
    IMM_8,
    IMM_16_32,    /* by operand size */
    IMM_16_32_64, /* the same, and 64 bits with REX.W */
};

/* The prefix that selects among the instructions of an opcode. */
enum selector {
    NP = 1 << 0,
    P66 = 1 << 1,
    PF3 = 1 << 2,
    PF2 = 1 << 3,
    ANY = NP | P66 | PF3 | PF2,
};

struct form {
    uint16_t operations; /* a bit for each ModRM.reg with memory, then each with a register */
    uint8_t selectors : 4;
    uint8_t immediate : 2;
    uint8_t has_modrm : 1;
    uint8_t class;
};

/* clang-format off */
#define PLAIN(immediate) {0xffff, ANY, immediate, false}
#define MODRM(immediate) {0xffff, ANY, immediate, true}
#define GROUP(operations, immediate) {operations, ANY, immediate, true}
#define SSE(selectors, immediate) {0xffff, selectors, immediate, true}
#define BRANCH(class, immediate) {0xffff, NP | PF3 | PF2, immediate, false, class}
#define ARITHMETIC(first) \
    [first ... first + 3] = MODRM(IMM_NONE), PLAIN(IMM_8), PLAIN(IMM_16_32)

static const struct form forms[X86_MAP_OTHER] = {
    ARITHMETIC(0x00), ARITHMETIC(0x08), ARITHMETIC(0x10), ARITHMETIC(0x18),
    ARITHMETIC(0x20), ARITHMETIC(0x28), ARITHMETIC(0x30), ARITHMETIC(0x38),
    [0x50 ... 0x5f] = PLAIN(IMM_NONE),               /* push, pop */
    [0x63] = MODRM(IMM_NONE),                        /* movsxd */
    [0x68] = PLAIN(IMM_16_32), MODRM(IMM_16_32),     /* push, imul */
    [0x6a] = PLAIN(IMM_8), MODRM(IMM_8),
    [0x70 ... 0x7f] = BRANCH(INSN_CONDITIONAL, IMM_8),
    [0x80] = MODRM(IMM_8), MODRM(IMM_16_32),         /* arithmetic */
    [0x83] = MODRM(IMM_8),
    [0x84 ... 0x8b] = MODRM(IMM_NONE),               /* test, xchg, mov */
    [0x8d] = GROUP(0x00ff, IMM_NONE),                /* lea */
    [0x90 ... 0x99] = PLAIN(IMM_NONE),               /* nop, xchg, cdqe, cqo */
    [0xa4 ... 0xa7] = PLAIN(IMM_NONE),               /* movs, cmps */
    [0xa8] = PLAIN(IMM_8), PLAIN(IMM_16_32),         /* test */
    [0xaa ... 0xaf] = PLAIN(IMM_NONE),               /* stos, lods, scas */
    [0xb0 ... 0xb7] = PLAIN(IMM_8),                  /* mov */
    [0xb8 ... 0xbf] = PLAIN(IMM_16_32_64),
    [0xc0 ... 0xc1] = MODRM(IMM_8),                  /* shifts */
    [0xc3] = BRANCH(INSN_RETURN, IMM_NONE),
    [0xc6] = GROUP(0x0101, IMM_8), GROUP(0x0101, IMM_16_32), /* mov */
    [0xc9] = PLAIN(IMM_NONE),                        /* leave */
    [0xcc] = BRANCH(INSN_FAR, IMM_NONE),             /* int3 */
    [0xd0 ... 0xd3] = MODRM(IMM_NONE),               /* shifts */
    [0xe8] = BRANCH(INSN_CALL, IMM_16_32), BRANCH(INSN_JUMP, IMM_16_32),
    [0xeb] = BRANCH(INSN_JUMP, IMM_8),
    [0xf6] = GROUP(0xfdfd, IMM_8), GROUP(0xfdfd, IMM_16_32), /* test, not, neg, mul, div */
    [0xfe] = GROUP(0x0303, IMM_NONE),                /* inc, dec */
    [0xff] = GROUP(0x5757, IMM_NONE),                /* inc, dec, call, jmp, push */
    [0x105] = BRANCH(INSN_FAR, IMM_NONE),            /* syscall */
    [0x10b] = BRANCH(INSN_STOP, IMM_NONE),           /* ud2 */
    [0x110 ... 0x111] = SSE(ANY, IMM_NONE),          /* movups */
    [0x112] = {0x00ff, ANY, IMM_NONE, true},         /* movlps */
    [0x114 ... 0x115] = SSE(NP | P66, IMM_NONE),     /* unpck */
    [0x116 ... 0x117] = {0x00ff, NP | P66, IMM_NONE, true}, /* movhps */
    [0x11e ... 0x11f] = MODRM(IMM_NONE),             /* endbr, nop */
    [0x128 ... 0x129] = SSE(NP | P66, IMM_NONE),     /* movaps */
    [0x12a] = SSE(ANY, IMM_NONE),                    /* conversions */
    [0x12c ... 0x12d] = SSE(ANY, IMM_NONE),
    [0x12e ... 0x12f] = SSE(NP | P66, IMM_NONE),     /* comis */
    [0x140 ... 0x14f] = MODRM(IMM_NONE),             /* cmov */
    [0x151] = SSE(ANY, IMM_NONE),                    /* floating-point arithmetic */
    [0x154 ... 0x157] = SSE(NP | P66, IMM_NONE),
    [0x158 ... 0x15a] = SSE(ANY, IMM_NONE),
    [0x15c ... 0x15f] = SSE(ANY, IMM_NONE),
    [0x160 ... 0x16b] = SSE(NP | P66, IMM_NONE),     /* punpck, pack, pcmpgt */
    [0x16c ... 0x16d] = SSE(P66, IMM_NONE),
    [0x16e] = SSE(NP | P66, IMM_NONE), SSE(NP | P66 | PF3, IMM_NONE), /* movd, movdqa */
    [0x170] = SSE(ANY, IMM_8),                       /* pshuf */
    [0x174 ... 0x176] = SSE(NP | P66, IMM_NONE),     /* pcmpeq */
    [0x17e ... 0x17f] = SSE(NP | P66 | PF3, IMM_NONE), /* movd, movdqa */
    [0x180 ... 0x18f] = BRANCH(INSN_CONDITIONAL, IMM_16_32),
    [0x190 ... 0x19f] = MODRM(IMM_NONE),             /* set */
    [0x1a3] = MODRM(IMM_NONE), MODRM(IMM_8), MODRM(IMM_NONE), /* bt, shld */
    [0x1ab] = MODRM(IMM_NONE), MODRM(IMM_8), MODRM(IMM_NONE), /* bts, shrd */
    [0x1af] = MODRM(IMM_NONE),                       /* imul */
    [0x1b6 ... 0x1b7] = MODRM(IMM_NONE),             /* movzx */
    [0x1ba] = GROUP(0xf0f0, IMM_8),                  /* bt */
    [0x1bb ... 0x1bf] = MODRM(IMM_NONE),             /* btc, bsf, bsr, movsx */
    [0x1c6] = SSE(NP | P66, IMM_8),                  /* shufps */
    [0x1c8 ... 0x1cf] = PLAIN(IMM_NONE),             /* bswap */
    [0x1d1 ... 0x1d5] = SSE(NP | P66, IMM_NONE),     /* packed integers */
    [0x1d6] = SSE(P66, IMM_NONE),
    [0x1d8 ... 0x1e5] = SSE(NP | P66, IMM_NONE),
    [0x1e8 ... 0x1ef] = SSE(NP | P66, IMM_NONE),
    [0x1f1 ... 0x1f6] = SSE(NP | P66, IMM_NONE),
    [0x1f8 ... 0x1fe] = SSE(NP | P66, IMM_NONE),
};

#define ODD TRAIT_ODD
#define OPENER TRAIT_OPENER

static const uint8_t opcode_traits[X86_MAP_OTHER + 1] = {
    [0x06 ... 0x07] = ODD, [0x0e] = ODD, [0x16 ... 0x17] = ODD, [0x1e ... 0x1f] = ODD,
    [0x8c] = ODD, [0x8e] = ODD,                      /* segments */
    [0x27] = ODD, [0x2f] = ODD, [0x37] = ODD, [0x3f] = ODD, [0xd4 ... 0xd7] = ODD, /* BCD, xlat */
    [0x60 ... 0x62] = ODD, [0x9c ... 0x9f] = ODD,    /* all registers, flags */
    [0x6c ... 0x6f] = ODD, [0xe4 ... 0xe7] = ODD, [0xec ... 0xef] = ODD, /* ports */
    [0x9a] = ODD, [0xca ... 0xcb] = ODD, [0xce ... 0xcf] = ODD,
    [0xea] = ODD, [0xf1] = ODD,                      /* far */
    [0xac ... 0xad] = ODD, [0xc8] = ODD, [0xe0 ... 0xe2] = ODD, /* lods, enter, loop */
    [0xf5] = ODD, [0xf8 ... 0xfb] = ODD,             /* single flags */
    [0x31] = OPENER, [0x39] = OPENER, [0x53 ... 0x57] = OPENER, [0x80 ... 0x81] = OPENER,
    [0x83] = OPENER, [0x85] = OPENER, [0x89] = OPENER, [0x8b] = OPENER, [0x8d] = OPENER,
    [0x63] = OPENER, [0xc7] = OPENER | TRAIT_CONSTANT, [0xe8 ... 0xe9] = OPENER,
    [0x110] = OPENER, [0x11e] = OPENER, [0x128] = OPENER, [0x1b6 ... 0x1b7] = OPENER,
    [0x1be] = OPENER, [0x1ef] = OPENER, [0x50] = OPENER,
    [0x68] = TRAIT_CONSTANT, [0xb8 ... 0xbf] = OPENER | TRAIT_CONSTANT,
    [0x90] = TRAIT_PADDING, [0xcc] = TRAIT_PADDING, [0x11f] = TRAIT_PADDING,
};

/* What a legacy prefix selects; segment prefixes select nothing. */
static const uint8_t prefixes[256] = {
    [0x66] = P66, [0xf3] = PF3, [0xf2] = PF2, [0x2e] = NP, [0x3e] = NP, [0x64] = NP, [0x65] = NP,
};

/* By kind; then plain, with 66, with REX.W, with both. */
static const uint8_t immediate_sizes[4][4] = {
    [IMM_8] = {1, 1, 1, 1}, [IMM_16_32] = {4, 2, 4, 4}, [IMM_16_32_64] = {4, 2, 8, 8},
};
/* clang-format on */

enum {
    MAX_PREFIXES = 2,      /* which keeps every form in the tables within INSN_MAX_SIZE */
    OPCODE_GROUP_3 = 0xf6, /* and 0xf7 */
    OPCODE_GROUP_5 = 0xff,
};

static inline int32_t int32_at(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* ModRM, SIB and displacement. Arithmetic, as branches on these bytes cannot be predicted. */
static inline unsigned operand_size(unsigned modrm, unsigned sib)
{
    unsigned mod = modrm >> 6, has_sib = (mod != 3) & ((modrm & 7) == 4);
    unsigned base = (modrm ^ ((modrm ^ sib) & -has_sib)) & 7;
    return 1 + has_sib + ((0x0410 >> 4 * mod) & 7) + 4 * ((mod == 0) & (base == 5));
}

/* Whatever the instruction is, as if it were a direct branch with this immediate. */
static inline uint64_t branch_target(enum isa isa, const uint8_t *immediate, unsigned size,
                                     uint64_t next)
{
    unsigned excess = size == 1 ? 24 : 0;
    uint64_t target = next + ((int32_t)((uint32_t)int32_at(immediate) << excess) >> excess);
    return isa == ISA_X86_64 ? target : (uint32_t)target;
}

/* Needs INSN_MAX_SIZE bytes. False for what the tables do not hold. */
static inline __attribute__((always_inline)) bool
parts_from_tables(enum isa isa, const uint8_t *bytes, uint64_t address, struct x86_parts *parts)
{
    const uint8_t *at = bytes;
    unsigned selector = NP;
    for (; UNLIKELY(prefixes[*at]) && at < bytes + MAX_PREFIXES; at++)
        if (prefixes[*at] != NP)
            selector = (selector & ~NP) | prefixes[*at];
    unsigned has_rex = (isa == ISA_X86_64) & (*at >> 4 == 4), is_wide = has_rex & (*at >> 3);
    at += has_rex;
    unsigned is_escaped = *at == 0x0f, opcode = at[is_escaped] + is_escaped * X86_MAP_0F;
    at += is_escaped + 1;

    struct form form = forms[opcode];
    unsigned modrm = *at & -form.has_modrm, operation = (modrm >> 3) & 7;
    if (UNLIKELY((selector & ~form.selectors) |
                 (~form.operations >> (operation + 8 * (modrm >= 0xc0)) & 1)))
        return false;
    /* Of group 3, only test has an immediate. */
    unsigned immediate = form.immediate & -(((opcode & ~1U) != OPCODE_GROUP_3) | (operation == 0));
    unsigned immediate_size = immediate_sizes[immediate][2 * is_wide + !!(selector & P66)];
    at += operand_size(modrm, at[1]) & -form.has_modrm;
    unsigned size = at - bytes + immediate_size;

    *parts = (struct x86_parts){{0, size, form.class}, opcode, modrm, immediate_size};
    parts->insn.target = branch_target(isa, at, immediate_size, address + size) &
                         -(uint64_t)insn_is_direct(&parts->insn);
    if (UNLIKELY((opcode == OPCODE_GROUP_5) & ((operation == 2) | (operation == 4))))
        parts->insn.class = operation == 2 ? INSN_INDIRECT_CALL : INSN_INDIRECT_JUMP;
    return true;
}

static inline __attribute__((always_inline)) bool take_apart(enum isa isa, const uint8_t *bytes,
                                                             size_t available, uint64_t address,
                                                             struct x86_parts *parts)
{
    if (LIKELY(available >= INSN_MAX_SIZE && isa != ISA_X86_16 &&
               parts_from_tables(isa, bytes, address, parts)))
        return true;
    struct x86_parts slow; /* so that `parts` can stay in registers */
    if (!x86_parts_from_zydis(isa, bytes, available, address, &slow))
        return false;
    *parts = slow;
    return true;
}

bool x86_classify(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                  struct insn *insn)
{
    struct x86_parts parts;
    if (!take_apart(isa, bytes, available, address, &parts))
        return false;
    *insn = parts.insn;
    return true;
}

bool x86_examine(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                 struct instruction *op)
{
    struct x86_parts parts;
    if (!take_apart(isa, bytes, available, address, &parts))
        return false;
    const uint8_t *immediate = bytes + parts.insn.size - parts.immediate_size;
    unsigned traits = opcode_traits[parts.opcode];
    bool is_zeros = (parts.opcode | parts.modrm) == 0;
    op->pc = address;
    op->bytes = bytes;
    op->insn.target = parts.insn.target;
    op->insn.size = parts.insn.size;
    op->insn.class = parts.insn.class;
    op->reference = 0;
    if (isa == ISA_X86_64 && (parts.modrm & 0xc7) == 0x05 && immediate - bytes > 4) {
        op->reference = address + parts.insn.size + int32_at(immediate - 4);
        traits |= parts.opcode == X86_OPCODE_LEA ? TRAIT_ADDRESS : TRAIT_ACCESS;
    } else if (isa == ISA_X86_32) {
        struct x86_parts copy = parts; /* so that `parts` can stay in registers */
        traits |= i386_examine(&copy, op);
    }
    op->constant = parts.immediate_size >= 4 ? int32_at(immediate) : 0;
    op->traits = traits | (is_zeros ? TRAIT_ODD : 0);
    return true;
}

bool x86_parts_without_prefix(const uint8_t *bytes, struct x86_parts *parts)
{
    return !prefixes[*bytes] && parts_from_tables(ISA_X86_64, bytes, 0, parts);
}

/* [endbr64;] [mov r11d, index;] jmp [rip + slot]. The mov is the mold linker's. */
bool x86_find_stub_slot(const uint8_t *bytes, size_t available, uint64_t address, uint64_t *slot)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa}, mov_r11d[] = {0x41, 0xbb};
    size_t at = 0;
    if (available >= sizeof endbr64 && memcmp(bytes, endbr64, sizeof endbr64) == 0)
        at += sizeof endbr64;
    if (available >= at + 6 && memcmp(bytes + at, mov_r11d, sizeof mov_r11d) == 0)
        at += 6;
    struct instruction op;
    if (!x86_examine(ISA_X86_64, bytes + at, available - at, address + at, &op))
        return false;
    *slot = op.reference;
    return op.insn.class == INSN_INDIRECT_JUMP && (op.traits & TRAIT_ACCESS);
}
