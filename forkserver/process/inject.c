/* Loads the agent into a process that is stopped at its entry point.
 *
 * - The tracee makes each system call itself, in a few bytes patched over its entry point. Those
 *   are put back before its code is examined.
 * - It opens shared memory through the supervisor's /proc/PID/fd, and closes it once it is mapped,
 *   so the program meets no descriptor of hwcov's.
 * - All that is mapped is listed in `agent_memory`, which snapshots leave alone.
 * - The boot block is written last, as each step before adds to it. */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "config.h"
#include "forkserver/process/companions.h"
#include "forkserver/process/heap.h"
#include "forkserver/process/layouts.h"
#include "forkserver/process/loop.h"
#include "forkserver/process/state.h"
#include "forkserver/process/timeline.h"
#include "forkserver/process/vdso.h"

/* Translated code reaches the look-up tables by a 32-bit address. */
#define LOW_MEMORY_END 0x7f000000ULL
#define BOOT_STACK_SIZE (16 * KIB)

/* A 32-bit program has hwcov's memory in its midst. That lies where no text leads, if it is taken
 * for a pointer, and leaves the program's largest gap whole: below a position-independent
 * executable, and otherwise high above the heap. The catalog comes lowest, as the agent maps its
 * own memory below that. */
#define LOW_ZONE_END 0x20000000ULL
#define HIGH_ZONE_END 0xc0000000ULL

extern const uint8_t agent_image[], agent_i386_image[];

struct injection {
    struct session *session;
    struct tracee *tracee;
    struct program *program;
    struct process_view process;
    struct agent_boot boot;
    uint64_t image, boot_address, stack_top, thread_records;
    uint64_t heap_start; /* of what brk may add: nothing is mapped there yet */
};

static bool is_32_bit(const struct injection *injection)
{
    return injection->tracee->isa == ISA_X86_32;
}

static const Elf64_Ehdr *image_for(const struct injection *injection)
{
    return (const Elf64_Ehdr *)(HAVE_I386 && is_32_bit(injection) ? agent_i386_image : agent_image);
}

static uint64_t zone_end(const struct injection *injection)
{
    return injection->tracee->entry > LOW_ZONE_END ? LOW_ZONE_END : HIGH_ZONE_END;
}

/* On either side of hwcov's memory, so that a stray access still faults. */
static uint64_t gap_size(const struct injection *injection)
{
    return is_32_bit(injection) ? LOOKUP_ALIGNMENT : 16 * MIB;
}

/* The highest free `size` bytes below `limit`, with their gaps. 0 if there are none. */
static uint64_t find_room(const struct injection *injection, uint64_t limit, size_t size)
{
    const uint64_t gap = gap_size(injection);
    for (bool moved = true; moved && limit > size + 2 * gap;) {
        struct range room = {limit - size - 2 * gap, limit};
        moved = false;
        vec_each (mapping, &injection->process.mappings.list)
            if (!moved && (moved = range_overlaps(mapping->addresses, room)))
                limit = mapping->addresses.start;
        vec_each (taken, &injection->program->agent_memory)
            if (!moved && (moved = range_overlaps(*taken, room)))
                limit = taken->start;
        if (!moved && (moved = range_holds(room, injection->heap_start)))
            limit = injection->heap_start;
        if (!moved)
            return ALIGN_DOWN(room.start + gap, LOOKUP_ALIGNMENT);
    }
    return 0;
}

static int remote_map(struct injection *injection, uint64_t address, size_t size, int protection,
                      int flags, uint64_t fd, size_t offset, uint64_t *mapped)
{
    if (!address && is_32_bit(injection))
        address = find_room(injection, zone_end(injection), size);
    const uint64_t arguments[6] = {address, size, protection, flags | MAP_NORESERVE, fd, offset};
    return tracee_syscall(injection->tracee, "map hwcov's memory", SYS_mmap, arguments, mapped)
               ?: vec_push(&injection->program->agent_memory,
                           (struct range){*mapped, *mapped + size});
}

static int remote_map_private(struct injection *injection, uint64_t address, size_t size,
                              uint64_t *mapped)
{
    return remote_map(injection, address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                      -1, 0, mapped);
}

/* By its name in /proc, so that the target need inherit nothing. */
static int remote_open(struct injection *injection, int own_fd, int access, uint64_t *fd)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), own_fd);
    const uint64_t arguments[6] = {AT_FDCWD, injection->boot_address, access | O_CLOEXEC};
    return process_write(injection->tracee->tid, injection->boot_address, path, sizeof path)
               ?: tracee_syscall(injection->tracee, "open hwcov's memory through /proc", SYS_openat,
                                 arguments, fd);
}

static int remote_close(struct injection *injection, uint64_t fd, int result)
{
    int closed = tracee_syscall(injection->tracee, "close a file", SYS_close,
                                (const uint64_t[6]){fd}, &(uint64_t){0});
    return result ?: closed;
}

static int load_image(struct injection *injection)
{
    const Elf64_Ehdr *header = image_for(injection);
    const uint8_t *file = (const uint8_t *)header;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(file + header->e_phoff);
    size_t size = 0, code_size = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type == PT_LOAD)
            size = ALIGN_UP(segment->p_vaddr + segment->p_memsz, 64);
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            code_size = segment->p_vaddr + segment->p_memsz;
    }
    size_t whole = ALIGN_UP(size + sizeof injection->boot + BOOT_STACK_SIZE, CHANNEL_UNIT);
    int result = remote_map_private(injection, 0, whole, &injection->image);
    injection->boot_address = injection->image + size;
    injection->stack_top = injection->image + whole;
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++)
        if (result == 0 && segment->p_type == PT_LOAD)
            result = process_write(injection->tracee->tid, injection->image + segment->p_vaddr,
                                   file + segment->p_offset, segment->p_filesz);
    const uint64_t arguments[6] = {injection->image, code_size, PROT_READ | PROT_EXEC};
    return result
               ?: tracee_syscall(injection->tracee, "make hwcov's agent executable", SYS_mprotect,
                                 arguments, &(uint64_t){0});
}

/* The section of this name is code that the program runs as its own, such as a signal's return. */
static int offer_callable_code(struct injection *injection)
{
    const Elf64_Ehdr *header = image_for(injection);
    const char *file = (const char *)header;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + header->e_shoff);
    const char *names = file + sections[header->e_shstrndx].sh_offset;
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        uint64_t start = injection->image + section->sh_addr;
        if (strcmp(names + section->sh_name, ".callable") == 0)
            return vec_push(&injection->program->cache.functions,
                            (struct range){start, start + section->sh_size});
    }
    return 0;
}

static int load_wide_hook(struct injection *injection)
{
    struct session *session = injection->session;
    const Elf64_Ehdr *header = image_for(injection);
    const struct module *agent;
    if (!injection->boot.loop.is_hook_wide)
        return 0;
    /* The section headers end the file. */
    size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    return module_store_add_bytes(session->context.modules, "[agent]", header, size, &agent)
               ?: loop_load_wide_hook(session->hook, injection->program, injection->tracee, agent,
                                      injection->image, &injection->boot.loop);
}

/* Nothing is mapped if `own_fd` is 0. */
static int map_shared(struct injection *injection, int own_fd, uint64_t hint, size_t size,
                      uint64_t *address)
{
    uint64_t fd;
    int result = own_fd ? remote_open(injection, own_fd, O_RDWR, &fd) : 0;
    if (!own_fd || result < 0)
        return result;
    result = remote_map(injection, hint, ALIGN_UP(size, CHANNEL_UNIT), PROT_READ | PROT_WRITE,
                        MAP_SHARED, fd, 0, address);
    return remote_close(injection, fd, result);
}

static int map_channel(struct injection *injection)
{
    return map_shared(injection, injection->session->channel.fd, 0, CHANNEL_LANES_OFFSET,
                      &injection->boot.channel);
}

static int map_findings(struct injection *injection)
{
    return map_shared(injection, injection->session->feedback->probes.fd, 0,
                      sizeof(struct findings), &injection->program->cache.findings);
}

static int map_layouts(struct injection *injection)
{
    return map_shared(injection, layouts_fd(injection->session), 0, sizeof(struct layout_table),
                      &injection->boot.layouts);
}

/* Far from the program, whose stray writes should not reach it. */
static int map_labels(struct injection *injection)
{
    size_t size = ALIGN_UP(sizeof(struct label_store), CHANNEL_UNIT);
    uint64_t aside = is_32_bit(injection)
                         ? find_room(injection, zone_end(injection) + size + 16 * MIB, size)
                         : ALIGN_DOWN(injection->boot.catalog.catalog, GIB) + 4 * GIB;
    return map_shared(injection, injection->session->feedback->labels.fd, aside, size,
                      &injection->boot.labels);
}

static int pass_filters(struct injection *injection)
{
    const struct tracee *tracee = injection->tracee;
    uint64_t *address = &injection->boot.filters;
    if (!tracee->filters_size)
        return 0;
    return remote_map_private(injection, 0, ALIGN_UP(tracee->filters_size, CHANNEL_UNIT), address)
               ?: process_write(tracee->tid, *address, tracee->filters, tracee->filters_size);
}

static int map_thread_records(struct injection *injection)
{
    size_t count = injection->boot.thread_count = injection->tracee->companions.count;
    injection->boot.rseq = companions_rseq(injection->tracee->tid);
    return count ? remote_map_private(injection, 0, count * BOOT_THREAD_SIZE,
                                      &injection->thread_records)
                 : 0;
}

/* ASLR may put it anywhere in a gigabyte, and a static program dies at once if it is taken. */
static int find_heap(struct injection *injection)
{
    return tracee_syscall(injection->tracee, "find the heap", SYS_brk, (const uint64_t[6]){0},
                          &injection->heap_start);
}

/* Where jumps are short, the heap may start in the middle of all that an executable at a low
 * address can reach. The area then follows the heap, so that its start, which fills first, is
 * still within reach. */
static uint64_t find_room_near_executable(const struct injection *injection, size_t size)
{
    uint64_t near = MAX(injection->tracee->entry, MIN(LOW_MEMORY_END, CPU_JUMP_REACH));
    uint64_t past_heap =
        ALIGN_UP(injection->heap_start + 1, CHANNEL_UNIT) + size + 2 * gap_size(injection);
    return find_room(injection, near, size) ?: find_room(injection, past_heap, size);
}

/* The first area lies near the executable, away from its heap; the second near the libraries. */
static int map_code_cache(struct injection *injection)
{
    struct code_cache *cache = &injection->program->cache;
    uint64_t fd, address = 0;
    int result = remote_open(injection, cache->fd, O_RDONLY, &fd);
    if (result < 0)
        return result;
    for (unsigned i = 0; result == 0 && i < AREA_COUNT; i++) {
        bool is_near = i == 0 && !is_32_bit(injection);
        uint64_t hint = is_near ? find_room_near_executable(injection, cache->area_size) : 0;
        result = remote_map(injection, hint, cache->area_size, PROT_READ | PROT_EXEC, MAP_SHARED,
                            fd, code_cache_area_offset(cache, i), &address);
        result = result ?: code_cache_place(cache, i, address);
        injection->boot.areas[i] = cache->areas[i].addresses;
    }
    /* Out of the way, so that libraries loaded later stay within reach of their area. */
    uint64_t aside = injection->boot.areas[AREA_COUNT - 1].start;
    aside = is_32_bit(injection) ? aside : aside - MIN(aside, 64 * GIB);
    aside = find_room(injection, aside, cache->catalog_size);
    result = result
                 ?: remote_map(injection, aside, cache->catalog_size, PROT_READ, MAP_SHARED, fd, 0,
                               &address);
    cache->address = address;
    injection->boot.catalog = code_cache_layout_at(cache, address);
    return remote_close(injection, fd, result);
}

static int map_lookup_tables(struct injection *injection)
{
    size_t size = sizeof(struct lookup_tables);
    uint64_t address = 0;
    if (!injection->session->context.coverage)
        return 0;
    uint64_t limit = is_32_bit(injection) ? zone_end(injection) : LOW_MEMORY_END;
    int result = remote_map_private(injection, find_room(injection, limit, size), size, &address);
    injection->boot.lookup = address;
    if (result == 0 && address + size > INT32_MAX && !is_32_bit(injection))
        return fail(ERROR_UNSUPPORTED, "the program leaves no room in the lowest 2 GiB, which the "
                                       "software source needs; use --source none or hardware");
    return result;
}

static int prepare_vdso(struct injection *injection)
{
    bool is_mapped = mappings_find(&injection->process.mappings, injection->tracee->vdso);
    return is_mapped ? vdso_prepare(injection->tracee, &injection->boot) : 0;
}

static int add_code(struct injection *injection, struct range addresses)
{
    struct agent_boot *boot = &injection->boot;
    int result = 0;
    while (result == 0 && addresses.start < addresses.end) {
        struct resolution found;
        result = program_resolve(injection->program, &injection->process, addresses.start, &found);
        if (result == 0 && boot->range_count < CODE_RANGE_CAPACITY)
            boot->ranges[boot->range_count++] = found.range;
        addresses.start = found.range.addresses.end;
    }
    return result;
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct code_range *)a)->addresses.start,
                   ((const struct code_range *)b)->addresses.start);
}

/* The executable comes first, and the libraries in the order of loading, for those who look a
 * symbol up. */
static int find_code(struct injection *injection)
{
    const struct mappings *mappings = &injection->process.mappings;
    const struct mapping *first = mappings_find(mappings, injection->tracee->entry);
    const struct handover *handover = &injection->tracee->handover;
    struct program_context *context = &injection->session->context;
    int result = 0;
    if (handover->unpacked)
        result = unpacked_add(&context->unpacked, context->modules, context->scope,
                              injection->tracee->tid, &handover->image, handover->unpacked,
                              handover->unpacked_size);
    if (result == 0 && first)
        result = add_code(injection, first->addresses);
    if (result == 0 && !injection->program->executable)
        return fail(ERROR_INPUT, "cannot read the program's own file: %s", error_message());
    for (size_t i = mappings->list.count; result == 0 && i-- > 0;) {
        const struct mapping *mapping = &mappings->list.items[i];
        if (mapping != first && (mapping->protection & PROT_EXEC) &&
            (mapping->protection & PROT_READ))
            result = add_code(injection, mapping->addresses);
    }
    qsort(injection->boot.ranges, injection->boot.range_count, sizeof(struct code_range),
          compare_ranges);
    return result;
}

static int start_translator(struct injection *injection)
{
    struct session *session = injection->session;
    struct program *program = injection->program;
    if (!session->context.coverage)
        return 0;
    struct translator_config config = {
        .coverage = session->context.coverage,
        .return_compression = session->target->soft_pt.return_compression,
        .counts_nothing = session->options->logs_comparisons,
        .follows_labels = session->options->labels,
        .keeps_marks = injection->boot.keeps_marks,
        .numbering = session->feedback->numbering,
        .counter_capacity = session->channel.counter_capacity,
        .cache = &program->cache,
        .lookup = injection->boot.lookup,
        .heap = program->heap_address ? &program->heap : NULL,
    };
    layouts_configure(session, &config);
    int result = translator_create(&config, &program->translator);
    for (enum entrance kind = 0; result == 0 && kind < LANDING_KINDS; kind++)
        injection->boot.lookup_miss[kind] = program->cache.areas[0].stubs.miss[kind];
    return result;
}

static void describe_task(struct injection *injection, enum agent_role role, uint32_t lane)
{
    const struct session *session = injection->session;
    const struct soft_pt_options *pt = &session->target->soft_pt;
    struct agent_boot *boot = &injection->boot;
    boot->version = ABI_VERSION;
    boot->role = role;
    boot->coverage = session->context.coverage;
    boot->program = injection->program->id;
    boot->lane = lane;
    boot->pid = injection->tracee->tid;
    boot->is_hosted = boot->pid == session->keeper.news->root || boot->pid == session->state.worker;
    boot->page_size = getpagesize();
    boot->start = role == ROLE_DESCENDANT ? START_AT_ENTRY : session->start;
    boot->fixed_clock = session->target->clock == CLOCK_KIND_FIXED;
    boot->fixed_random = session->target->has_fixed_random;
    boot->inheritance = injection->tracee->inheritance;
    boot->reports_crashes = session->options->on_crash || session->options->exact;
    boot->crash_exit_code =
        session->options->on_crash ? target_crash_exit_code(session->target) : 0;
    boot->reports_end = session->options->on_visit != NULL;
    boot->stops_at_input = session->options->stops_at_input;
    delivery_describe(session->delivery, boot);
    file_store_describe(&session->files, boot->pid, boot);
    boot->sysroot = injection->tracee->sysroot.current.view;
    boot->forces_filter = getenv("HWCOV_SECCOMP") != NULL;
    boot->patches_calls = getenv("HWCOV_NO_PATCHES") == NULL;
    boot->is_traced = session->context.is_traced;
    boot->may_spin = session->service.may_spin;
    memcpy(boot->cpu, &injection->tracee->cpu, sizeof injection->tracee->cpu);
    boot->pt = (struct pt_writer_options){pt->return_compression, pt->timing, pt->interrupt_period,
                                          pt->overflow_period};
    if (role != ROLE_DESCENDANT)
        boot->loop = session->loop;
}

static int build(struct injection *injection)
{
    struct session *session = injection->session;
    struct program *program = injection->program;
    struct agent_boot *boot = &injection->boot;
    int result = replace_load(&session->replacements, injection->tracee);
    result = result ?: heap_load(session, injection->tracee);
    /* The mappings are read first, so that they hold none of the agent's. */
    result = result ?: mappings_init(&injection->process.mappings, injection->tracee->tid);
    result = result ?: load_image(injection);
    result = result ?: map_channel(injection);
    result = result ?: map_findings(injection);
    result = result ?: map_layouts(injection);
    result = result ?: find_heap(injection);
    result = result ?: map_lookup_tables(injection);
    result = result ?: pass_filters(injection);
    result = result ?: map_thread_records(injection);
    result = result ?: map_code_cache(injection);
    result = result ?: offer_callable_code(injection);
    result = result ?: map_labels(injection);
    result = result ?: load_wide_hook(injection);
    result = result ?: tracee_restore_entry(injection->tracee);
    result = result ?: prepare_vdso(injection);
    result = result ?: find_code(injection);
    result = result
                 ?: replace_attach(&session->replacements, program, &injection->process,
                                   session_root(session)->executable);
    result = result ?: heap_attach(session, program, injection->tracee, &injection->process, boot);
    if (result == 0 && boot->role != ROLE_DESCENDANT)
        result = launch_loaded(session, program, &boot->loop);
    result = result ?: start_translator(injection);
    result = result ?: session_assign_lane(session, boot->lane, injection->tracee->tid, program, 0);
    if (result < 0)
        return result;
    boot->findings = (struct findings_options){
        program->cache.findings, session->options->logs_comparisons,
        session->feedback->probes.matched_size, session->feedback->probes.annotated_size};
    boot->injected_size = program_agent_size(program);
    boot->lane_size = session->channel.lane_size;
    boot->hashed_start = numbering_layout(session->feedback->numbering)->hashed_start;
    return process_write(injection->tracee->tid, injection->boot_address, boot, sizeof *boot);
}

int inject_agent(struct session *session, struct tracee *tracee, enum agent_role role,
                 uint32_t lane)
{
    struct injection injection = {session, tracee, .process.pid = tracee->tid};
    int result = vec_reserve(&session->programs, session->programs.count + 1)
                     ?: program_create(&session->context, session->next_program_id++, tracee->entry,
                                       tracee->isa, &injection.program);
    if (result < 0)
        return result;
    session->programs.items[session->programs.count++] = injection.program;
    describe_task(&injection, role, lane);
    result = companions_stop(tracee) ?: build(&injection);
    mappings_finish(&injection.process.mappings);
    if (result == 0 && session->in_run)
        result = feedback_code_changed(session->feedback, tracee->tid,
                                       injection.program->spaces.items[0]);
    if (result < 0)
        return result;
    if (role != ROLE_DESCENDANT)
        timeline_enter(&session->channel.block->timeline);
    struct cpu_state cpu = tracee->cpu;
    cpu.pc = injection.image + image_for(&injection)->e_entry;
    *cpu_sp(&cpu) = injection.stack_top - 64 - CPU_ENTRY_MISALIGNMENT;
    *cpu_argument(&cpu, 0) = injection.boot_address;
    *cpu_argument(&cpu, 1) = 0;
    result = companions_redirect(tracee, injection.thread_records, &cpu);
    if (result < 0)
        return result;
    host_set_mode(tracee->tid, host_isa());
    tracee_detach(tracee, &cpu);
    return 0;
}
