#include "arch/instruction.h"
#include "arch/x86_64/insn_parts.h"
#include "tests/support/support.h"

enum {
    AT = 0x401000
};

#define BYTES(text) (const uint8_t *)text, sizeof text - 1

Test(insn, classifies_x86)
{
    static const struct {
        enum isa isa;
        const uint8_t *bytes;
        size_t size;
        enum insn_class class;
        uint64_t target;
    } cases[] = {
        {ISA_X86_64, BYTES("\x74\xfe"), INSN_CONDITIONAL, AT},
        {ISA_X86_64, BYTES("\x3e\x0f\x85\x00\x01\x00\x00"), INSN_CONDITIONAL, AT + 0x107},
        {ISA_X86_64, BYTES("\x67\xe3\x01"), INSN_CONDITIONAL, AT + 4},      /* jecxz */
        {ISA_X86_64, BYTES("\xe2\x00"), INSN_CONDITIONAL, AT + 2},          /* loop */
        {ISA_X86_64, BYTES("\xf2\xe9\xfa\xff\xff\xff"), INSN_JUMP, AT},     /* bnd jmp */
        {ISA_X86_64, BYTES("\x66\x66\x48\xe8\0\0\0\0"), INSN_CALL, AT + 8}, /* of TLS */
        {ISA_X86_64, BYTES("\x3e\xff\xe0"), INSN_INDIRECT_JUMP},            /* notrack */
        {ISA_X86_64, BYTES("\xff\x15\0\0\0\0"), INSN_INDIRECT_CALL},
        {ISA_X86_64, BYTES("\xf3\xc3"), INSN_RETURN},
        {ISA_X86_64, BYTES("\xc2\x08\x00"), INSN_RETURN},
        {ISA_X86_64, BYTES("\x48\xcb"), INSN_FAR},
        {ISA_X86_64, BYTES("\xff\x28"), INSN_FAR},
        {ISA_X86_64, BYTES("\x48\xcf"), INSN_FAR},
        {ISA_X86_64, BYTES("\x0f\x05"), INSN_FAR},
        {ISA_X86_64, BYTES("\xcd\x80"), INSN_FAR},
        {ISA_X86_64, BYTES("\x0f\x0b"), INSN_STOP},
        {ISA_X86_64, BYTES("\xf4"), INSN_STOP},
        {ISA_X86_64, BYTES("\xc7\xf8\x10\0\0\0"), INSN_OTHER},           /* xbegin */
        {ISA_X86_64, BYTES("\x62\xf1\x7c\x48\x10\x47\x01"), INSN_OTHER}, /* EVEX */
        {ISA_X86_64, BYTES("\x8f\xe8\x78\xc2\xc1\x03"), INSN_OTHER},     /* XOP */
        {ISA_X86_32, BYTES("\x48"), INSN_OTHER},                         /* dec */
        {ISA_X86_32, BYTES("\xe8\xfb\xef\xaf\xff"), INSN_CALL, 0xfff00000},
        {ISA_X86_32, BYTES("\xea\0\0\0\0\x33\0"), INSN_FAR},
        {ISA_X86_16, BYTES("\x0f\x84\xfc\xdf"), INSN_CONDITIONAL, 0x40f000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t padded[INSN_MAX_SIZE] = {0};
        size_t size = cases[i].size;
        struct insn insn;
        memcpy(padded, cases[i].bytes, size);
        cr_assert_not(insn_classify(cases[i].isa, padded, size - 1, AT, &insn), "case %zu", i);
        for (size_t available = size; available <= sizeof padded; available++)
            cr_assert(insn_classify(cases[i].isa, padded, available, AT, &insn) &&
                          insn.size == size && insn.class == cases[i].class &&
                          insn.target == cases[i].target,
                      "case %zu", i);
    }
}

Test(insn, classifies_a64)
{
    static const struct {
        uint32_t word;
        enum insn_class class;
        int distance;
    } cases[] = {
        {0x17ffffff, INSN_JUMP, -4},        /* b */
        {0x94000400, INSN_CALL, 4096},      /* bl */
        {0x54ffffc1, INSN_CONDITIONAL, -8}, /* b.ne */
        {0x54000050, INSN_CONDITIONAL, 8},  /* bc.eq */
        {0xb5000063, INSN_CONDITIONAL, 12}, /* cbnz */
        {0xb6ffffe0, INSN_CONDITIONAL, -4}, /* tbz */
        {0xf4c13fe0, INSN_CONDITIONAL, -4}, /* cbeq, registers */
        {0x75028040, INSN_CONDITIONAL, 8},  /* cbgt, immediate */
        {0x74e18040, INSN_CONDITIONAL, 8},  /* cbbne */
        {0x74e1c040, INSN_CONDITIONAL, 8},  /* cbhne */
        {0xd61f0220, INSN_INDIRECT_JUMP},   /* br */
        {0xd71f0822, INSN_INDIRECT_JUMP},   /* braa */
        {0xd61f0c3f, INSN_INDIRECT_JUMP},   /* brabz */
        {0xd63f0100, INSN_INDIRECT_CALL},   /* blr */
        {0xd73f0c22, INSN_INDIRECT_CALL},   /* blrab */
        {0xd65f03c0, INSN_RETURN},          /* ret */
        {0xd65f0fff, INSN_RETURN},          /* retab */
        {0xd65f0be1, INSN_RETURN},          /* retaasppcr */
        {0x5520003f, INSN_RETURN},          /* retabsppc */
        {0xd69f03e0, INSN_FAR},             /* eret */
        {0xd4000001, INSN_FAR},             /* svc */
        {0x00000000, INSN_STOP},            /* udf */
        {0xd5033fdf, INSN_OTHER},           /* isb */
        {0x91000420, INSN_OTHER},           /* add */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const uint8_t *bytes = (const uint8_t *)&cases[i].word;
        struct insn insn;
        cr_assert_not(insn_classify(ISA_A64, bytes, 3, AT, &insn));
        cr_assert(insn_classify(ISA_A64, bytes, 4, AT, &insn) && insn.size == 4 &&
                      insn.class == cases[i].class &&
                      insn.target == (cases[i].distance ? (uint64_t)AT + cases[i].distance : 0),
                  "%#x", cases[i].word);
    }
}

static void check_against_zydis(enum isa isa, const uint8_t *bytes, size_t available)
{
    struct x86_parts expected;
    struct insn insn;
    bool is_valid = x86_parts_from_zydis(isa, bytes, available, AT, &expected);
    if (insn_classify(isa, bytes, available, AT, &insn) != is_valid ||
        (is_valid && (insn.size != expected.insn.size || insn.class != expected.insn.class ||
                      insn.target != expected.insn.target)))
        cr_assert_fail("mode %d: %02x %02x %02x %02x %02x %02x", isa, bytes[0], bytes[1], bytes[2],
                       bytes[3], bytes[4], bytes[5]);
}

static bool is_noted(const struct insn_note *note, size_t at, const struct instruction *op)
{
    uint64_t place = insn_is_direct(&op->insn) ? op->insn.target : op->reference;
    return note->at == at && note->size == op->insn.size && note->class == op->insn.class &&
           note->traits == op->traits &&
           (!place || place == AT + note->size + (uint64_t)note->distance);
}

static void check_run(const uint8_t *bytes, size_t available)
{
    struct insn_run run;
    insn_scan(ISA_X86_64, bytes, available, available, &run);
    size_t at = 0, count = 0;
    uint64_t starts = 0;
    for (struct instruction op; at < run.size; at += op.insn.size) {
        if (!instruction_examine(ISA_X86_64, bytes + at, available - at, AT, &op))
            break;
        op.traits &= ~(TRAIT_OPENER | TRAIT_CONSTANT);
        if ((op.insn.class != INSN_OTHER || op.traits) && !is_noted(&run.notes[count++], at, &op))
            break;
        starts |= 1ULL << at;
    }
    if (at != run.size || starts != run.starts || count != run.note_count)
        cr_assert_fail("a run from %02x %02x %02x %02x", bytes[0], bytes[1], bytes[2], bytes[3]);
}

static void fill_randomly(uint8_t *bytes, size_t size)
{
    static uint64_t state = 1;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (state = state * 6364136223846793005ULL + 1) >> 56;
}

Test(insn, tables_agree_with_zydis_on_every_opcode)
{
    static const char *const prefixes[] = {
        "",         "\x66",     "\xf2",     "\xf3",     "\x48",         "\x47",    "\x66\x48",
        "\x66\xf3", "\xf2\x66", "\xf3\xf2", "\xf2\xf3", "\x64\x3e\x4f", "\x48\x66"};
    uint8_t bytes[INSN_MAX_SIZE + 5]; /* with the margin that a scan leaves */
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        for (unsigned code = 0; code < 2 << 16; code++) {
            fill_randomly(bytes, sizeof bytes);
            uint8_t *at = mempcpy(bytes, prefixes[i], strlen(prefixes[i]));
            if (code >> 16)
                *at++ = 0x0f;
            at[0] = code >> 8;
            at[1] = code;
            check_against_zydis(ISA_X86_64, bytes, sizeof bytes);
            check_against_zydis(ISA_X86_32, bytes, sizeof bytes);
            check_run(bytes, sizeof bytes);
        }
    }
}

static void check_every_offset(const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at + INSN_MAX_SIZE <= size; at++) {
        check_against_zydis(ISA_X86_64, bytes + at, size - at);
        check_run(bytes + at, size - at);
    }
}

Test(insn, tables_agree_with_zydis_on_random_bytes)
{
    static uint8_t bytes[512 * KIB];
    fill_randomly(bytes, sizeof bytes);
    check_every_offset(bytes, sizeof bytes);
}

Test(insn, tables_agree_with_zydis_on_the_c_library)
{
    size_t size;
    const char *bytes = read_file(system_library("libc.so.6"), &size);
    check_every_offset((const uint8_t *)bytes, size);
}
