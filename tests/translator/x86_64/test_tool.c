/* Translates sample.S with tools of its own, and runs the result in this process. */
#include <asm/prctl.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/x86_64/codegen/emit.h"
#include "tests/support/support.h"
#include "translator/tool.h"

long sample(const long *items, long count);
extern const uint8_t sample_load[], sample_return[], sample_done[], sample_add[], sample_end[];
extern const uint8_t enter_agent[];
void reach_agent(uint64_t reason, uint64_t pc, long result);

enum counter {
    INSTRUCTIONS,
    LOADS,
    STORES,
    ADDRESS_SUM,
    TAKEN,
    NOT_TAKEN,
    CALLS,
    RETURNS,
    LANDINGS,
};

enum {
    SITE = 5
};

static const long items[] = {3, -4, 50, 600, -7};

static struct code_cache cache;
static struct region region;
static struct translator *translator;
static struct lookup_tables *tables;
static struct thread_head *head;
static uint64_t *counts;

static jmp_buf back;
static struct {
    uint64_t reason, pc;
    long result;
} last_exit;

void reach_agent(uint64_t reason, uint64_t pc, long result)
{
    last_exit = (__typeof__(last_exit)){reason, pc, result};
    longjmp(back, 1);
}

static void *map(size_t size, int protection, int flags, int fd, size_t offset)
{
    void *memory = mmap(NULL, size, protection, flags, fd, (off_t)offset);
    cr_assert_neq(memory, MAP_FAILED);
    return memory;
}

/* The scope is from the sample's start to `scope_end`. */
static void set_up(const struct tool *const *tools, const uint8_t *scope_end)
{
    const int private = MAP_PRIVATE | MAP_ANONYMOUS, writable = PROT_READ | PROT_WRITE;
    struct space *space;
    static struct numbering *numbering;
    assert_ok(space_create(&space));
    assert_ok(numbering_create(space, 0, &numbering));
    space_destroy(space);
    assert_ok(code_cache_init(&cache, ISA_X86_64, false));
    for (unsigned i = 0; i < AREA_COUNT; i++)
        assert_ok(code_cache_place(&cache, i,
                                   (uint64_t)map(cache.area_size, PROT_READ | PROT_EXEC, MAP_SHARED,
                                                 cache.fd, code_cache_area_offset(&cache, i))));
    region = (struct region){0, {(uint64_t)sample, (uint64_t)sample_end}, (const uint8_t *)sample};
    assert_ok(vec_push(&region.scope, (struct range){(uint64_t)sample, (uint64_t)scope_end}));
    tables = map(sizeof *tables, writable, private | MAP_32BIT, -1, 0);
    head = map(2 * THREAD_LANE_OFFSET, writable, private, -1, 0);
    head->enter = (uint64_t)enter_agent;
    counts = (uint64_t *)((struct lane *)((char *)head + THREAD_LANE_OFFSET))->data;
    cr_assert_eq(syscall(SYS_arch_prctl, ARCH_SET_GS, head), 0);
    struct translator_config config = {
        .numbering = numbering, .cache = &cache, .lookup = (uint64_t)tables, .tools = tools};
    assert_ok(translator_create(&config, &translator));
    for (enum entrance kind = 0; kind < LANDING_KINDS; kind++)
        for (size_t i = 0; i < LOOKUP_SLOTS; i++)
            tables->first[kind][i] = cache.areas[0].stubs.miss[kind];
}

static uint64_t translate(const void *pc, enum entrance entrance)
{
    struct block *block;
    struct translation_request request = {&region, (uint64_t)pc, entrance};
    assert_ok(translator_translate(translator, &request, &block));
    if (entrance < LANDING_KINDS)
        tables->first[entrance][(uint16_t)(uint64_t)pc] = block->entrances[entrance];
    return block->entrances[entrance];
}

/* Runs the translation until it first needs the agent, which is normally at its last return. */
static void run(void)
{
    uint64_t body = translate(sample, ENTRANCE_BODY);
    translate(sample_add, ENTRANCE_CALL);
    translate(sample_add, ENTRANCE_JUMP);
    translate(sample_return, ENTRANCE_RETURN);
    translate(sample_done, ENTRANCE_JUMP);
    if (!setjmp(back))
        ((__typeof__(sample) *)body)(items, COUNT_OF(items));
}

static void run_like_native(void)
{
    run();
    cr_assert_eq(last_exit.reason, EXIT_RETURN);
    cr_assert_eq(last_exit.result, sample(items, COUNT_OF(items)));
}

static bool always(UNUSED struct translation *translation)
{
    return true;
}

static void count(struct translation *translation, uint64_t pc, enum counter counter)
{
    tool_count(translation, pc, counter * sizeof *counts, sizeof *counts);
}

/* Changes both scratch registers and the flags. */
static void add_second(struct emitter *out, enum counter counter)
{
    struct memory sum = memory_in_thread((char *)&counts[counter] - (char *)head);
    emit_move(out, FIRST, SECOND);
    emit_arithmetic_memory(out, ARITHMETIC_ADD, FIRST, sum);
    emit_store(out, sum, FIRST, sizeof *counts);
}

static void count_instruction(struct translation *translation, const struct instruction *op)
{
    count(translation, op->pc, INSTRUCTIONS);
}

static void count_access(struct translation *translation, const struct instruction *op,
                         const struct operand *access)
{
    count(translation, op->pc, access->use & USE_WRITTEN ? STORES : LOADS);
    if (access->use & USE_STACK)
        return;
    unsigned saved = tool_borrow(translation, op->pc, SCRATCH_BOTH);
    codegen_load_address(translation->out, op->pc, access, 0);
    saved |= tool_borrow(translation, op->pc, SCRATCH_FLAGS);
    add_second(translation->out, ADDRESS_SUM);
    codegen_restore(translation->out, saved);
    /* Before the compare they are dead, and need no saving. */
    cr_assert_eq(!!(saved & SCRATCH_FLAGS), op->bytes == sample_load);
}

static void count_edge(struct translation *translation, const struct instruction *op, bool taken)
{
    count(translation, tool_edge(translation, op, taken).to.address, taken ? TAKEN : NOT_TAKEN);
}

static void count_call(struct translation *translation, const struct instruction *op,
                       UNUSED struct route *route)
{
    count(translation, op->pc, CALLS);
}

static void count_return(struct translation *translation, uint64_t pc)
{
    count(translation, pc, RETURNS);
}

static void name_site(UNUSED struct translation *translation, UNUSED const struct instruction *op,
                      struct route *route)
{
    route->site = SITE;
}

static void count_landing(struct translation *translation, UNUSED uint64_t pc)
{
    size_t offset = offsetof(struct lane, data) + LANDINGS * sizeof *counts;
    codegen_count_by_site(translation->out, offset - SITE, true);
}

static const struct tool counter = {.begin = always,
                                    .on_instruction = count_instruction,
                                    .on_access = count_access,
                                    .on_edge = count_edge,
                                    .on_call = count_call,
                                    .on_return = count_return,
                                    .on_dispatch = name_site,
                                    .on_landing = count_landing};

Test(tool, gets_every_event)
{
    set_up((const struct tool *const[]){&counter, NULL}, sample_end);
    run_like_native();
    const uint64_t rounds = COUNT_OF(items), calls = 3;
    cr_assert_eq(counts[INSTRUCTIONS], 3 + 6 * rounds + 3 * calls + 5);
    cr_assert_eq(counts[LOADS], 2 * rounds + calls + 1);
    cr_assert_eq(counts[STORES], calls);
    cr_assert_eq(counts[ADDRESS_SUM], 2 * rounds * (uint64_t)&items[rounds / 2]);
    cr_assert_eq(counts[TAKEN], (rounds - calls) + (rounds - 1));
    cr_assert_eq(counts[NOT_TAKEN], calls + 1);
    cr_assert_eq(counts[CALLS], calls);
    cr_assert_eq(counts[RETURNS], calls);
    cr_assert_eq(counts[LANDINGS], 1);
}

Test(tool, gets_no_edges_out_of_scope)
{
    set_up((const struct tool *const[]){&counter, NULL}, (const uint8_t *)sample);
    run_like_native();
    cr_assert_eq(counts[TAKEN] + counts[NOT_TAKEN], 0);
    cr_assert_eq(counts[CALLS], 3);
}

/* Takes part in the first unit alone. */
static bool begin_once(struct translation *translation)
{
    return (*(unsigned *)translation->state)++ == 0;
}

Test(tool, has_its_own_state_and_may_decline)
{
    const struct tool once = {sizeof(unsigned), begin_once, count_instruction};
    set_up((const struct tool *const[]){&once, &once, NULL}, sample_end);
    run_like_native();
    cr_assert_eq(counts[INSTRUCTIONS], 2 * (3 + 6 * COUNT_OF(items) + 3 + 2));
}

static bool skip_lookup(struct translation *translation)
{
    translation->skips_lookup = true;
    return true;
}

static void divert_call(UNUSED struct translation *translation, UNUSED const struct instruction *op,
                        struct route *route)
{
    route->reason = EXIT_TRACED_CALL;
}

Test(tool, sends_a_call_to_the_agent)
{
    const struct tool tracer = {
        .begin = skip_lookup, .on_call = divert_call, .on_dispatch = name_site};
    set_up((const struct tool *const[]){&tracer, NULL}, sample_end);
    run();
    cr_assert_eq(last_exit.reason, EXIT_TRACED_CALL);
    cr_assert_eq(last_exit.pc, (uint64_t)sample_add);
    cr_assert_eq(head->site, SITE);
}

static void refuse(struct translation *translation, UNUSED const struct instruction *op)
{
    translation_check(translation, fail(ERROR_LIMIT, "no room"));
}

Test(tool, keeps_a_failed_unit_from_the_target)
{
    const struct tool failing = {.begin = always, .on_instruction = refuse};
    set_up((const struct tool *const[]){&failing, NULL}, sample_end);
    struct block *block;
    struct translation_request request = {&region, (uint64_t)sample, ENTRANCE_BODY};
    cr_assert_eq(translator_translate(translator, &request, &block), -ERROR_LIMIT);
    cr_assert_null(catalog_find(&cache.view, region.id, request.pc));
}
