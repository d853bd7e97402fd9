#include "tests/image/fixtures.h"

struct verdict {
    size_t instructions, missed; /* padding aside */
};

/* Fails if the sweep has an instruction or a branch that the disassembly lacks. Counts the
 * instructions that it missed between two offsets. */
static struct verdict judge(const struct module *module, struct range counted)
{
    const struct sweep *sweep = sweep_of(module);
    require_program("llvm-objdump");
    const char *listing =
        shell("llvm-objdump -dz --no-show-raw-insn '%s' | awk '/^ +[0-9a-f]+:/ {"
              " kind = $2 ~ /^(j[^m]|loop|b\\.|[ct]bn?z)/ ? \"B\" : /nop|int3/ ? \"P\" : \"I\";"
              " if (!locked) print $1 kind; locked = $2 == \"lock\" && NF == 2 }'",
              module->path)
            .out;
    struct verdict verdict = {0};
    size_t confirmed = 0, branch = 0;
    for (char *end; *listing; listing = end + 3) {
        uint64_t offset = strtoull(listing, &end, 16) - module->link_base;
        bool is_proven = sweep_is_instruction(sweep, offset);
        confirmed += is_proven;
        if (is_proven && end[1] == 'B' &&
            (branch == sweep->branches.count || sweep->branches.items[branch++] != offset))
            cr_assert_fail("%s: the branches differ at %#lx", module->name, offset);
        if (end[1] != 'P' && range_holds(counted, offset)) {
            verdict.instructions++;
            verdict.missed += !is_proven;
        }
    }
    for (uint64_t offset = sweep->code.start; offset < sweep->code.end; offset++)
        confirmed -= sweep_is_instruction(sweep, offset);
    cr_assert_eq(confirmed, 0, "%s: starts that are no instructions", module->name);
    cr_assert_eq(branch, sweep->branches.count);
    cr_assert_gt(verdict.instructions, 0);
    return verdict;
}

static void assert_finds_flow(const char *name, const char *compiler)
{
    const struct module *module = build_module(name, format("%s " PROGRAMS "/flow.c", compiler));
    static const char *const functions[] = {"main", "dispatch", "by_data", "by_code"};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        const struct symbol *symbol = symbols_find(module, functions[i]);
        struct range range = {symbol->offset, symbol->offset + symbol->size};
        cr_assert_eq(judge(module, range).missed, 0, "%s of %s", functions[i], compiler);
        const struct range *found = sweep_function_at(sweep_of(module), range.end - 1);
        cr_assert(found && found->start == range.start, "%s of %s", functions[i], compiler);
    }
}

#define NO_TABLES "-fno-asynchronous-unwind-tables -fno-unwind-tables "

Test(sweep, finds_code_with_and_without_unwind_tables)
{
    assert_finds_flow("usual", "cc -O2");
    assert_finds_flow("unoptimized", "cc -O0 " NO_TABLES);
    assert_finds_flow("packed", "cc -O2 -Wl,-z,pack-relative-relocs " NO_TABLES);
    assert_finds_flow("fixed", "cc -O2 -fno-pie -no-pie " NO_TABLES);
    assert_finds_flow("one-segment", "cc -O2 -Wl,-z,noseparate-code " NO_TABLES);
    assert_finds_flow("clang", "clang -O2 -fuse-ld=lld " NO_TABLES);
    assert_finds_flow("musl", "musl-gcc -O2 -static " NO_TABLES);
}

Test(sweep, finds_code_of_other_machines)
{
    assert_finds_flow("i386", CROSS("i386") "-O2 -static -fno-pie -Wl,-emain");
    assert_finds_flow("a64", CROSS("aarch64") "-O2 -static -Wl,-emain");
    assert_finds_flow("a64-bare", CROSS("aarch64") "-O2 -pie -fpie -Wl,-emain " NO_TABLES);
}

Test(sweep, agrees_with_objdump_on_real_libraries)
{
    static const char *const names[] = {"libz.so.1", "libstdc++.so.6"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct module *module = open_module(system_library(names[i]));
        struct verdict verdict = judge(module, sweep_of(module)->code);
        cr_assert_leq(verdict.missed, verdict.instructions / 500, "%s", names[i]);
    }
}

Test(sweep, leaves_data_among_the_code_alone)
{
    const struct module *module =
        build_module("data", CROSS("x86_64") "-static " PROGRAMS "/data_in_text.s");
    const struct sweep *sweep = sweep_of(module);
    const struct symbol *label, *next;
    size_t i = 0;
    for (; (label = symbols_nth(module, i)) && (next = symbols_nth(module, i + 1)); i++) {
        if (strncmp(label->name, "data_", 5) != 0)
            cr_assert(sweep_is_instruction(sweep, label->offset), "%s", label->name);
        else
            for (uint64_t offset = label->offset; offset < next->offset; offset++)
                cr_assert_not(sweep_is_instruction(sweep, offset), "%s", label->name);
    }
    cr_assert_gt(i, 15);
}

Test(sweep, leaves_the_tables_of_openssl_alone)
{
    static const uint8_t sha256[] = {0x98, 0x2f, 0x8a, 0x42, 0x91, 0x44, 0x37, 0x71};
    static const char credit[] = "CRYPTOGAMS by <appro@";
    const struct {
        const void *bytes;
        size_t size, extent;
    } tables[] = {{sha256, sizeof sha256, 256}, {credit, sizeof credit - 1, sizeof credit}};
    const struct module *module = open_module(system_library("libcrypto.so.3"));
    const struct sweep *sweep = sweep_of(module);
    size_t size, found = 0;
    const uint8_t *code = module_bytes_at(module, sweep->code.start, &size), *end = code + size;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const uint8_t *at = code; (at = memmem(at, end - at, tables[i].bytes, tables[i].size));
             at++, found++)
            for (size_t byte = 0; byte < tables[i].extent; byte++)
                cr_assert_not(sweep_is_instruction(sweep, sweep->code.start + (at - code) + byte));
    if (!found)
        cr_skip_test("this libcrypto keeps its tables out of its code");
}

static void assert_same_sweep(const struct module *a, const struct module *b)
{
    const struct sweep *left = sweep_of(a), *right = sweep_of(b);
    cr_assert_eq(a->identity, b->identity);
    cr_assert_eq(left->branches.count, right->branches.count);
    cr_assert_eq(left->functions.count, right->functions.count);
    cr_assert_eq(memcmp(left->starts, right->starts, (left->code.end - left->code.start) / 8), 0);
}

Test(sweep, is_the_same_without_symbols_or_sections)
{
    static const char *const options[] = {"-static", "-Wl,--build-id=none " NO_TABLES};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const struct module *whole = build_module(
            format("whole%zu", i), format("cc -O2 %s " PROGRAMS "/flow.c", options[i]));
        cr_assert(sweep_is_instruction(sweep_of(whole), offset_of(whole, "dispatch")));
        assert_same_sweep(whole,
                          build_module(format("stripped%zu", i), format("strip whole%zu", i)));
        shell("cp stripped%1$zu bare%1$zu; for at in 40 60; do"
              " dd if=/dev/zero of=bare%1$zu bs=1 seek=$at count=4 conv=notrunc; done",
              i); /* e_shoff, e_shnum */
        assert_same_sweep(whole, open_module(scratch(format("bare%zu", i))));
    }
}
