#include "probes/plant.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/process.h"
#include "probes/redirects.h"
#include "probes/sites.h"

struct planting {
    struct probe_set *set;
    const struct region *region;
    struct code_area *area;
    bool is_alone, may_jump; /* the process has one thread; and comparisons may jump */
    struct range addresses, changed;
    uint8_t *bytes; /* of `addresses`, as the process has them */
};

struct code_area *plant_nearest_area(struct code_cache *cache, uint64_t address)
{
    struct code_area *nearest = cache->areas;
    for (struct code_area *area = nearest; area < cache->areas + AREA_COUNT; area++)
        if (llabs((int64_t)(area->addresses.start - address)) <
            llabs((int64_t)(nearest->addresses.start - address)))
            nearest = area;
    return nearest;
}

static bool watches_decision(const struct probe_set *set, const struct probe_site *probe)
{
    while (probe->kind != PROBE_DECISION && probe->next)
        probe = &set->cache->view.probes[probe->next - 1];
    return probe->kind == PROBE_DECISION;
}

/* A branch that runs elsewhere is hidden from the trace unit, so the agent has to report it. */
static int watch_decision(struct planting *planting, const struct code_window *code, uint64_t pc)
{
    const struct region *region = planting->region;
    struct probe_set *set = planting->set;
    struct decision decision;
    const struct probe_site *first =
        &set->cache->view.probes[code_cache_find_probe(set->cache, region, pc) - 1];
    const struct probe_site *redirect =
        code_cache_find_redirect(set->cache, first - set->cache->view.probes + 1);
    if (redirect && !(redirect->traits & PROBE_KEEPS_ORIGINAL))
        return 0;
    /* The entry point alone is lifted before anything is traced. */
    if (!set->is_traced || watches_decision(set, first) ||
        (first->kind == PROBE_ENTRY && !first->next) || !probing_find_decision(code, pc, &decision))
        return 0;
    return probe_set_add(set, region->module, pc - region->base,
                         (struct probe_site){.kind = PROBE_DECISION,
                                             .condition = decision.condition,
                                             .size = decision.size,
                                             .operands = {decision.destination}});
}

/* The block's body is the step; its entrance for jumps, if it has one, is the trampoline. */
static int emit_step(struct planting *planting, const struct code_window *code, size_t size,
                     struct block *block)
{
    struct emitter *out = &planting->area->hot;
    uint32_t probe = code_cache_find_probe(planting->set->cache, planting->region, block->pc);
    uint64_t gate = code_cache_probe_gate(planting->set->cache, probe);
    struct host_code jump;
    if (planting->may_jump && gate &&
        probing_make_jump(code->isa, block->pc, size, out->address, &jump)) {
        block->entrances[ENTRANCE_JUMP] = out->address;
        probing_emit_callout(out, block->pc, probe - 1, gate);
    }
    block->entrances[ENTRANCE_BODY] = out->address;
    if (!probing_emit_step(out, code, block->pc, planting->set->is_traced))
        return fail(ERROR_UNSUPPORTED, "the instruction at %s+%#lx cannot have a probe",
                    planting->region->module->name, block->pc - planting->region->base);
    return 0;
}

/* The block's body is the original function; its entrance for jumps leads to the destination. A
 * decoder follows the file's code, so a trace gets no jump. */
static int emit_redirect(struct planting *planting, const struct code_window *code, size_t size,
                         struct block *block, const struct probe_site *redirect)
{
    const struct probe_set *set = planting->set;
    struct emitter *out = &planting->area->hot;
    uint32_t first = code_cache_find_probe(set->cache, planting->region, block->pc);
    struct host_code jump;
    uint64_t end = 0;
    if (!set->is_traced && !set->cache->view.probes[first - 1].next && !redirect->id &&
        !(redirect->traits & PROBE_IS_RESOLVER) &&
        probing_make_entry_jump(code, block->pc, out->address, &jump))
        end = redirects_find_room(set, planting->region, block->pc, jump.size);
    if (end) {
        block->entrances[ENTRANCE_JUMP] = out->address;
        probing_emit_far_jump(out, redirect->operands[0].constant);
    }
    block->entrances[ENTRANCE_BODY] = out->address;
    if (!probing_emit_original(out, code, block->pc, end ?: block->pc + size, set->is_traced))
        return fail(ERROR_UNSUPPORTED, "the function at %s+%#lx cannot be redirected",
                    planting->region->module->name, block->pc - planting->region->base);
    return 0;
}

static void write_code(struct planting *planting, uint64_t pc, const struct host_code *code)
{
    memcpy(planting->bytes + (pc - planting->addresses.start), code->bytes, code->size);
    planting->changed.start = MIN(planting->changed.start, pc);
    planting->changed.end = MAX(planting->changed.end, pc + code->size);
}

static void patch_redirect(struct planting *planting, const struct code_window *window,
                           const struct block *block)
{
    const struct probe_site *first = &planting->set->cache->view.probes[block->probe - 1];
    struct host_code code;
    if (!planting->is_alone || first->next || !block->entrances[ENTRANCE_JUMP] ||
        !probing_make_entry_jump(window, block->pc, block->entrances[ENTRANCE_JUMP], &code)) {
        code.size = CPU_BREAKPOINT_SIZE;
        memcpy(code.bytes, host_breakpoint(), CPU_BREAKPOINT_SIZE);
    }
    write_code(planting, block->pc, &code);
}

static void patch(struct planting *planting, const struct block *block, const uint8_t *original,
                  size_t size)
{
    uint8_t *live = planting->bytes + (block->pc - planting->addresses.start);
    bool is_optional = code_cache_probe_gate(planting->set->cache, block->probe);
    /* What the loader or the program has changed is not the instruction that was copied. */
    if (is_optional && memcmp(live, original, size) != 0)
        return;
    struct host_code code = {.size = CPU_BREAKPOINT_SIZE};
    if (!is_optional || !planting->may_jump || !block->entrances[ENTRANCE_JUMP] ||
        !probing_make_jump(planting->region->isa, block->pc, size, block->entrances[ENTRANCE_JUMP],
                           &code))
        memcpy(code.bytes, host_breakpoint(), CPU_BREAKPOINT_SIZE);
    write_code(planting, block->pc, &code);
}

static int plant_one(struct planting *planting, uint64_t offset)
{
    const struct region *region = planting->region;
    uint64_t pc = region->base + offset;
    struct code_window code = module_code_window(region->module, offset, region->base);
    if (!code.bytes)
        return 0;
    const uint8_t *original = code.bytes + (pc - code.addresses.start);
    struct insn insn;
    struct block *block;
    if (!insn_classify(code.isa, original, MIN(code.addresses.end, planting->addresses.end) - pc,
                       pc, &insn))
        return 0;
    int result = watch_decision(planting, &code, pc);
    if (result == 0)
        result = code_cache_block(planting->set->cache, region->id, pc, &block);
    uint32_t first = code_cache_find_probe(planting->set->cache, region, pc);
    const struct probe_site *redirect = code_cache_find_redirect(planting->set->cache, first);
    /* Another probe may have been planted there before the redirect was known. */
    if (result == 0 && redirect && !block->past_redirect) {
        block->entrances[ENTRANCE_JUMP] = 0;
        block->past_redirect = 1;
        result = emit_redirect(planting, &code, insn.size, block, redirect);
    }
    if (result == 0 && !block->entrances[ENTRANCE_BODY])
        result = emit_step(planting, &code, insn.size, block);
    if (result < 0)
        return result;
    __atomic_store_n(&block->probe, first, __ATOMIC_RELEASE);
    if (redirect)
        patch_redirect(planting, &code, block);
    else
        patch(planting, block, original, insn.size);
    return 0;
}

static int read_code(struct planting *planting, pid_t pid)
{
    size_t size = planting->addresses.end - planting->addresses.start;
    int fd = process_open(pid, "mem", O_RDONLY);
    if (fd < 0)
        return fd;
    planting->bytes = calloc(1, size);
    int result = planting->bytes ? 0 : fail_memory();
    if (result == 0 && pread(fd, planting->bytes, size, (off_t)planting->addresses.start) < 0)
        result = fail_errno("cannot read the code of process %d", pid);
    close(fd);
    return result;
}

int plant_probes(struct probe_set *set, const struct region *region, struct range addresses,
                 pid_t pid)
{
    struct planting planting = {set, region, plant_nearest_area(set->cache, addresses.start),
                                .addresses = {addresses.end, addresses.start},
                                .changed = {UINT64_MAX, 0}};
    vec_each (place, &set->places) {
        uint64_t pc = region->base + place->offset;
        if (place->module == region->module && range_holds(addresses, pc))
            planting.addresses = (struct range){MIN(planting.addresses.start, pc),
                                                MAX(planting.addresses.end, pc + INSN_MAX_SIZE)};
    }
    if (planting.addresses.start >= planting.addresses.end)
        return 0;
    planting.addresses.end = MIN(planting.addresses.end, addresses.end);
    /* Another thread could run half a jump. */
    planting.is_alone = process_thread_count(pid) <= 1;
    planting.may_jump = set->uses_jumps && planting.is_alone;
    int result = read_code(&planting, pid);
    vec_each (place, &set->places)
        if (result == 0 && place->module == region->module &&
            range_holds(addresses, region->base + place->offset))
            result = plant_one(&planting, place->offset);
    if (result == 0)
        result = code_cache_publish(set->cache, planting.area);
    struct range changed = planting.changed;
    if (result == 0 && changed.end)
        result = process_patch(pid, changed.start,
                               planting.bytes + (changed.start - planting.addresses.start),
                               changed.end - changed.start);
    free(planting.bytes);
    return result;
}

int plant_lift(struct probe_set *set, const struct region *region, uint64_t pc, pid_t pid,
               bool for_now)
{
    size_t available = 0;
    const uint8_t *original = code_cache_find_probe(set->cache, region, pc)
                                  ? module_bytes_at(region->module, pc - region->base, &available)
                                  : NULL;
    if (available < CPU_BREAKPOINT_SIZE || set->lifted.count == PROBE_CAPACITY)
        return 0;
    int result = for_now ? vec_push(&set->lifted, (struct lifted_probe){pid, pc, original}) : 0;
    if (result)
        return result;
    return process_patch(pid, pc, original, CPU_BREAKPOINT_SIZE);
}

int plant_again(struct probe_set *set, pid_t pid)
{
    /* A process that was killed meanwhile needs nothing, nor does code that has been unloaded. */
    int fd = set->lifted.count ? process_open(pid, "mem", O_RDWR) : -1, result = 0;
    vec_each (lifted, &set->lifted) {
        uint8_t live[CPU_BREAKPOINT_SIZE];
        if (fd >= 0 && lifted->pid == pid &&
            pread(fd, live, sizeof live, (off_t)lifted->pc) == sizeof live &&
            memcmp(live, lifted->original, sizeof live) == 0 &&
            pwrite(fd, host_breakpoint(), sizeof live, (off_t)lifted->pc) < 0 &&
            process_is_running(pid))
            result = fail_errno("cannot change the code of process %d", pid);
    }
    if (fd >= 0)
        close(fd);
    set->lifted.count = 0;
    return result;
}
