/* While the bytes of a jump change, a breakpoint leads them; a thread that meets it waits for
 * the agent's lock and tries again. The jump goes into the forkserver too, and snapshots leave
 * code alone, so it lasts. A stub has code points as a translation has, so handlers see original
 * addresses. */
#include "forkserver/process/patches.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi/channel.h"
#include "base/error.h"
#include "forkserver/process/program.h"
#include "image/sweep.h"
#include "probes/plant.h"
#include "probes/sites.h"

static struct range range_of(const struct site_patch *site)
{
    return (struct range){site->patch.pc, site->patch.pc + site->patch.jump.size};
}

static bool has_probe(const struct program *program, const struct region *region,
                      struct range range)
{
    for (uint64_t pc = range.start; region->module && pc < range.end; pc++)
        if (code_cache_find_probe(&program->cache, region, pc))
            return true;
    return false;
}

/* Bytes do not tell where an instruction starts, so that has to be proven. */
static int find_previous(const struct region *region, struct call_site *site)
{
    const struct sweep *sweep;
    int result = sweep_get(region->module, &sweep);
    for (uint64_t size = 1; result == 0 && size <= INSN_MAX_SIZE && !site->previous; size++)
        if (sweep_is_instruction(sweep, site->pc - size - region->base))
            site->previous = site->pc - size;
    return result;
}

static bool has_code(pid_t pid, const struct host_call_code *written, uint64_t pc)
{
    const struct host_code *code = &written->code;
    uint8_t live[HOST_STUB_CAPACITY];
    return code->size && process_read(pid, pc - written->call, live, code->size) == code->size &&
           memcmp(live, code->bytes, code->size) == 0;
}

/* The vDSO has no file, so only the code that hwcov has written there is known. */
static void find_in_vdso(pid_t pid, enum isa isa, struct call_site *site,
                         struct host_call_code *written)
{
    *written = host_kernel_entry(isa);
    for (const struct host_vdso_function *next = host_vdso_functions(isa);
         !has_code(pid, written, site->pc); next++) {
        if (!next->name)
            return;
        *written = host_syscall_function(isa, next->number);
    }
    uint64_t start = site->pc - written->call;
    site->previous = start + written->previous;
    site->code =
        (struct code_window){written->code.bytes, {start, start + written->code.size}, isa};
}

static int publish(struct program *program, const struct region *region, uint64_t pc,
                   const struct site_patch *made)
{
    struct catalog *catalog = program->cache.view.catalog;
    struct patch_set *set = &program->patches;
    int result = vec_push(&set->patches, *made);
    if (result < 0)
        return result;
    catalog->patches[catalog->patch_count] =
        (struct patched_call){pc, made->patch.pc, made->patch.covered, made->patch.covered_copy};
    __atomic_store_n(&catalog->patch_count, catalog->patch_count + 1, __ATOMIC_RELEASE);
    return table_set(&set->sites, region->id, pc, set->patches.count);
}

static int make_patch(struct program *program, const struct region *region, struct call_site site,
                      pid_t pid)
{
    struct host_call_code written;
    int result = table_set(&program->patches.sites, region->id, site.pc, 0);
    if (result < 0 || program->patches.patches.count == PATCH_CAPACITY)
        return result;
    if (region->module)
        site.code = module_code_window(region->module, site.pc - region->base, region->base);
    else
        find_in_vdso(pid, program->isa, &site, &written);
    if (region->module && site.code.bytes && patching_needs_room())
        result = find_previous(region, &site);
    if (site.previous && has_probe(program, region, (struct range){site.previous, site.pc}))
        site.previous = 0;
    struct code_area *area = plant_nearest_area(&program->cache, site.pc);
    struct site_patch made = {0};
    if (result < 0 || !site.code.bytes || !patching_emit(&area->hot, &site, &made.patch))
        return result;
    made.original.size = made.patch.jump.size;
    memcpy(made.original.bytes, site.code.bytes + (made.patch.pc - site.code.addresses.start),
           made.original.size);
    /* The program may have one page read from the file again, which must not leave half a jump. */
    struct range range = range_of(&made);
    bool spans_pages = range.start / getpagesize() != (range.end - 1) / getpagesize();
    result = code_cache_publish(&program->cache, area);
    range.end = MAX(range.end, site.pc + 1);
    if (result < 0 || spans_pages || has_probe(program, region, range))
        return result;
    return publish(program, region, site.pc, &made);
}

static bool write_code(int fd, uint64_t pc, const uint8_t *bytes, size_t size)
{
    return pwrite(fd, bytes, size, (off_t)pc) == (ssize_t)size;
}

/* Other threads may run these bytes. While they are part old and part new, a breakpoint leads each
 * instruction, and the agent holds back whoever meets one. */
static bool write_in_steps(int fd, const struct patch *patch, const struct host_code *code)
{
    const size_t size = CPU_BREAKPOINT_SIZE;
    const uint64_t pc = patch->pc, last = patch->covered ?: pc;
    if (code->size == size)
        return write_code(fd, pc, code->bytes, size);
    struct host_code guarded = *code;
    memcpy(guarded.bytes, host_breakpoint(), size);
    memcpy(guarded.bytes + (last - pc), host_breakpoint(), size);
    return write_code(fd, pc, host_breakpoint(), size) &&
           write_code(fd, last, host_breakpoint(), size) &&
           write_code(fd, pc, guarded.bytes, guarded.size) &&
           write_code(fd, last, code->bytes + (last - pc), size) &&
           write_code(fd, pc, code->bytes, size);
}

/* What the loader or the program has changed is left alone. So is a process that has ended, or
 * that the kernel does not let us write to: its calls trap as before. */
static void set_patch(pid_t pid, const struct site_patch *site, bool is_wanted)
{
    const struct host_code *old = is_wanted ? &site->original : &site->patch.jump;
    uint8_t live[HOST_STUB_CAPACITY];
    int fd = pid ? process_open(pid, "mem", O_RDWR) : -1;
    if (fd < 0)
        return;
    if (pread(fd, live, old->size, (off_t)site->patch.pc) == (ssize_t)old->size &&
        memcmp(live, old->bytes, old->size) == 0)
        write_in_steps(fd, &site->patch, is_wanted ? &site->patch.jump : &site->original);
    close(fd);
}

/* The mapping at `pc`; or empty if it may change, as a stub would not follow changes to the
 * instruction that it has copied. */
static struct range find_fixed_code(pid_t pid, uint64_t pc)
{
    struct mappings mappings;
    const struct mapping *found =
        mappings_init(&mappings, pid) ? NULL : mappings_find(&mappings, pc);
    bool is_fixed = found && !found->shared && found->protection == (PROT_READ | PROT_EXEC) &&
                    (found->inode || strcmp(found->path, "[vdso]") == 0);
    struct range code = is_fixed ? found->addresses : (struct range){0};
    mappings_finish(&mappings);
    return code;
}

/* Otherwise they lie among the code, which then has to stay readable. */
static bool keeps_constants_apart(const struct module *module)
{
    vec_each (segment, &module->segments)
        if (segment->flags == PF_R)
            return true;
    return false;
}

/* Tells the forkserver, unless it knows. False if there is no room for that. */
static bool note_hiding(struct program *program, struct range code, bool hides)
{
    struct catalog *catalog = program->cache.view.catalog;
    for (uint32_t i = catalog->hiding_count; i-- > 0;) {
        if (!range_overlaps(catalog->hidings[i].code, code))
            continue;
        if (catalog->hidings[i].hides == hides)
            return true;
        break;
    }
    if (catalog->hiding_count == HIDING_CAPACITY)
        return false;
    catalog->hidings[catalog->hiding_count] = (struct hiding_change){code, hides};
    __atomic_store_n(&catalog->hiding_count, catalog->hiding_count + 1, __ATOMIC_RELEASE);
    return true;
}

int patches_apply(struct program *program, const struct region *region, struct call_site call,
                  enum patch_step step, struct patch_targets targets, struct range *to_hide)
{
    struct patch_set *set = &program->patches;
    int result = 0;
    if (!table_find(&set->sites, region->id, call.pc))
        result = make_patch(program, region, call, targets.asker);
    uint64_t number = result == 0 ? *table_find(&set->sites, region->id, call.pc) : 0;
    struct site_patch *site = number ? &set->patches.items[number - 1] : NULL;
    if (!site || site->is_withdrawn)
        return result;
    struct range code = find_fixed_code(targets.asker, call.pc);
    if (step == PATCH_PREPARE && region->module && keeps_constants_apart(region->module))
        *to_hide = code;
    /* The vDSO's functions are not the kernel's own in any case. */
    bool is_visible = step == PATCH_WRITE_VISIBLE && region->module;
    if (step == PATCH_PREPARE || !code.end || (is_visible && !targets.visible))
        return 0;
    if (is_visible) {
        targets.visible->count += !site->visible_since;
        site->visible_since = site->visible_since ?: targets.visible->run;
    }
    set_patch(targets.asker, site, true);
    code = targets.server ? find_fixed_code(targets.server, call.pc) : (struct range){0};
    if (!code.end || (step == PATCH_WRITE_HIDDEN && !note_hiding(program, code, true)))
        return 0;
    set_patch(targets.server, site, true);
    site->is_in_server = true;
    return 0;
}

void patches_withdraw(struct program *program, struct range addresses, bool reveals,
                      struct patch_targets targets)
{
    vec_each (site, &program->patches.patches) {
        if (!range_overlaps(range_of(site), addresses))
            continue;
        site->is_withdrawn = true;
        set_patch(targets.asker, site, false);
        set_patch(targets.server, site, false);
    }
    if (reveals && targets.server)
        note_hiding(program, addresses, false);
}

void patches_show(struct program *program, pid_t server, uint64_t before, uint8_t *trap_counts)
{
    const struct patched_call *call = program->cache.view.catalog->patches;
    vec_each (site, &program->patches.patches) {
        uint64_t pc = call++->pc;
        if (!site->visible_since || site->is_withdrawn)
            continue;
        bool is_wanted = site->visible_since < before;
        if (!is_wanted || site->is_in_server)
            set_patch(server, site, is_wanted);
        if (!is_wanted)
            trap_counts[trap_count_index(pc)] = TRAPS_BEFORE_PATCH - 1;
    }
}

void patches_finish(struct patch_set *set)
{
    table_finish(&set->sites);
    vec_finish(&set->patches);
}
