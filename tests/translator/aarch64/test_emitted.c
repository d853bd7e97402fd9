/* Reads what the translator emits. An emulator's exclusive monitor outlasts any load or store, so
 * no run there could show a loop that would never end on silicon. Capstone names the words. */
#include <string.h>
#include <unistd.h>

#include "abi/heap.h"
#include "arch/aarch64/codegen/emit.h"
#include "tests/support/support.h"
#include "translator/tool.h"

extern const uint8_t sample[], sample_signs_by_address[], sample_stages[], sample_sums[],
    sample_end[];

enum {
    SAMPLE_LOADS = 5,
    SAMPLE_STORES = 6,
    SAMPLE_SUMS = 4,
    LONGEST_LOOP = 128, /* bytes, for which the architecture promises progress */
};

static struct code_cache cache;

static const uint8_t *start_of(unsigned area)
{
    return cache.areas[area].hot.end - cache.area_size / 2;
}

static bool always(UNUSED struct translation *translation)
{
    return true;
}

static void call_agent(struct translation *translation, const struct instruction *op)
{
    codegen_callout(translation->out, EXIT_PROBE, op->pc, 0);
}

static void count_edge(struct translation *translation, const struct instruction *op,
                       UNUSED bool taken)
{
    tool_count(translation, op->pc, 0, 1);
}

/* Without `is_fixed`, the sample is code that checks itself as it runs. */
static void translate(struct translator_config config, const uint8_t *pc, bool is_fixed)
{
    struct space *space;
    struct numbering *numbering;
    struct translator *translator;
    struct block *block;
    struct region region = {.isa = ISA_A64,
                            .addresses = {(uint64_t)sample, (uint64_t)sample_end},
                            .bytes = is_fixed ? sample : NULL};
    assert_ok(vec_push(&region.scope, region.addresses));
    assert_ok(space_create(&space));
    assert_ok(numbering_create(space, 0, &numbering));
    code_cache_finish(&cache);
    assert_ok(code_cache_init(&cache, ISA_A64, false));
    for (unsigned i = 0; i < AREA_COUNT; i++)
        assert_ok(code_cache_place(&cache, i, (i + 1) * (GIB + sysconf(_SC_PAGESIZE))));
    config.numbering = numbering;
    config.cache = &cache;
    assert_ok(translator_create(&config, &translator));
    struct translation_request request = {&region, (uint64_t)pc, ENTRANCE_BODY,
                                          .end = (uint64_t)sample_end, .pid = getpid()};
    assert_ok(translator_translate(translator, &request, &block));
    translator_destroy(translator);
    numbering_destroy(numbering);
    space_destroy(space);
    vec_finish(&region.scope);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Checks the code from a load-exclusive on. True if a store ends it, and not a clrex. */
static bool check_sequence(const uint8_t *load)
{
    char text[DISASSEMBLY_MAX_SIZE];
    for (const uint8_t *at = load + A64_SIZE; at < load + LONGEST_LOOP; at += A64_SIZE) {
        instruction_format(ISA_A64, at, A64_SIZE, 0, text);
        if (starts_with(text, "clrex"))
            return false;
        if (starts_with(text, "stx") || starts_with(text, "stlx")) {
            struct insn retry;
            cr_assert(
                insn_classify(ISA_A64, at + A64_SIZE, A64_SIZE, (uint64_t)at + A64_SIZE, &retry));
            cr_assert_eq(retry.target, (uint64_t)load, "a failure has to go straight back");
            return true;
        }
        cr_assert(starts_with(text, "eor ") || starts_with(text, "orr ") ||
                      starts_with(text, "cbnz "),
                  "`%s` follows a load-exclusive", text);
    }
    cr_assert_fail("a load-exclusive has no end");
    return false;
}

static void check_exclusives(void)
{
    unsigned loads = 0, loops = 0, stores = 0;
    char text[DISASSEMBLY_MAX_SIZE];
    for (unsigned i = 0; i < AREA_COUNT; i++) {
        for (const uint8_t *at = start_of(i); at < cache.areas[i].hot.cursor; at += A64_SIZE) {
            /* A landing's address might read as anything. */
            uint64_t data;
            memcpy(&data, at, sizeof data);
            if (data >= (uint64_t)sample && data < (uint64_t)sample_end) {
                at += A64_SIZE;
                continue;
            }
            instruction_format(ISA_A64, at, A64_SIZE, 0, text);
            stores += starts_with(text, "stx") || starts_with(text, "stlx");
            if (starts_with(text, "ldx") || starts_with(text, "ldax"))
                ++*(check_sequence(at) ? &loops : &loads);
        }
    }
    cr_assert_eq(loads, SAMPLE_LOADS);
    cr_assert_eq(loops, SAMPLE_STORES);
    cr_assert_eq(stores, SAMPLE_STORES);
}

static void tear_down(void)
{
    code_cache_finish(&cache);
}

Test(emitted, no_access_comes_between_exclusives, .fini = tear_down)
{
    static const struct heap_control heap = {.arena = GIB, .arena_size = GIB, .granule_shift = 16};
    const struct tool busy = {.begin = always, .on_instruction = call_agent, .on_edge = count_edge};
    const struct translator_config configs[] = {
        {COVERAGE_MAP},
        {COVERAGE_EXACT},
        {COVERAGE_MAP, .heap = &heap},
        {.tools = (const struct tool *const[]){&busy, NULL}},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(configs); i++) {
        translate(configs[i / 2], sample, i % 2);
        check_exclusives();
    }
    translate((struct translator_config){COVERAGE_PT}, sample, true);
    check_exclusives();
}

/* No CPU at hand has the instruction, so no run gets past it. */
Test(emitted, what_depends_on_its_address_is_refused_by_name, .fini = tear_down)
{
    const uint32_t refusal = a64_move_part(SECOND, EXIT_UNSUPPORTED, 0, false);
    char text[DISASSEMBLY_MAX_SIZE];
    translate((struct translator_config){COVERAGE_MAP}, sample_signs_by_address, true);

    const uint8_t *copy = NULL, *end = NULL;
    for (unsigned i = 0; i < AREA_COUNT && !copy; i++) {
        const uint8_t *start = start_of(i);
        end = cache.areas[i].hot.cursor;
        copy = memmem(start, end - start, sample_signs_by_address, A64_SIZE);
    }
    cr_assert(copy && memmem(copy, end - copy, &refusal, sizeof refusal));
    instruction_format(ISA_A64, copy, A64_SIZE, 0, text);
    cr_assert_str_eq(text, "paciasppc");
}

/* No CPU at hand has these either. The assembler has encoded the stages that are looked for. */
Test(emitted, the_stages_of_a_copy_stay_neighbours, .fini = tear_down)
{
    const size_t stages = 3, size = stages * A64_SIZE;
    translate((struct translator_config){COVERAGE_MAP}, sample_stages, true);
    for (const uint8_t *group = sample_stages; group < sample_stages + 2 * size; group += size) {
        size_t seen = 0;
        for (unsigned i = 0; i < AREA_COUNT; i++) {
            const uint8_t *at = start_of(i);
            for (; (at = memmem(at, cache.areas[i].hot.cursor - at, group, size)); at += size) {
                struct insn before;
                cr_assert(insn_classify(ISA_A64, at - A64_SIZE, A64_SIZE, 0, &before));
                cr_assert_eq(before.class == INSN_JUMP ? before.target / A64_SIZE - 1 : 0, seen++);
            }
        }
        cr_assert_eq(seen, stages);
    }
}

/* An emulator has no instruction cache that could keep a stale line. */
Test(emitted, code_is_written_where_its_cache_lines_can_be_dropped, .fini = tear_down)
{
    translate((struct translator_config){COVERAGE_MAP}, sample, true);
    for (unsigned i = 0; i < AREA_COUNT; i++) {
        const struct emitter *out = &cache.areas[i].hot;
        cr_assert_eq((uint16_t)(uintptr_t)out->cursor, (uint16_t)out->address);
        cr_assert_arr_eq(start_of(i), cache.memory + code_cache_area_offset(&cache, i),
                         out->cursor - start_of(i));
    }
}

/* An emulator has none of the Cortex-A53's errata. This is number 843419. */
Test(emitted, no_adrp_ends_a_page)
{
    const uint64_t page = 4 * KIB, start = 0x5500000000;
    for (uint64_t offset = 0; offset < page; offset += A64_SIZE) {
        uint8_t code[4 * A64_SIZE];
        char text[DISASSEMBLY_MAX_SIZE];
        struct emitter out = {code, code + sizeof code, start + offset};
        emit_constant(&out, 0, start + MIB + page);
        instruction_format(ISA_A64, code, A64_SIZE, 0, text);
        cr_assert_eq(starts_with(text, "adrp"), offset < 0xff8, "%s at %#lx", text, offset);
    }
}

/* And this is number 835769. A signal must still find each sum at a point. */
Test(emitted, no_wide_sum_follows_an_access, .fini = tear_down)
{
    unsigned sums = 0;
    char text[DISASSEMBLY_MAX_SIZE];
    translate((struct translator_config){COVERAGE_MAP}, sample_sums, true);
    for (unsigned i = 0; i < AREA_COUNT; i++) {
        const struct emitter *out = &cache.areas[i].hot;
        for (size_t point = 0; point < out->point_count; point++) {
            const uint8_t *at = start_of(i) + out->points[point].offset;
            instruction_format(ISA_A64, at, A64_SIZE, 0, text);
            if (!strstr(text, "madd") && !strstr(text, "msub"))
                continue;
            sums++;
            instruction_format(ISA_A64, at - A64_SIZE, A64_SIZE, 0, text);
            cr_assert(!starts_with(text, "ld") && !starts_with(text, "st"), "after `%s`", text);
        }
    }
    cr_assert_eq(sums, SAMPLE_SUMS);
}
