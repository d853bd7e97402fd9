#include "forkserver/process/handover.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/host.h"
#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "image/starter.h"

/* More than the kernel lets a program have. */
#define ARGUMENTS_LIMIT (8 * MIB)

static int watch_loader(struct handover *handover, pid_t pid)
{
    char *words = NULL;
    size_t size = 0;
    text_list argv = {0};
    int result = process_read_file(pid, "cmdline", ARGUMENTS_LIMIT, &words, &size);
    for (size_t at = 0; result == 0 && at < size; at += strlen(words + at) + 1)
        result = vec_push(&argv, words + at);
    result = result ?: vec_push(&argv, NULL);
    if (result == 0 && size && starter_loaded_program(argv.items))
        handover->kind = HANDOVER_LOADER;
    vec_finish(&argv);
    free(words);
    return result;
}

int handover_init(struct handover *handover, pid_t pid, uint64_t entry)
{
    *handover = (struct handover){.own_entry = entry};
    char path[64];
    struct module_store *store = NULL;
    const struct module *module;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    int result = module_store_create(&store);
    /* A file that cannot be read is refused later, by its name. */
    if (result == 0 && module_store_open(store, path, &module) == 0) {
        if (starter_is_packer(module))
            handover->kind = HANDOVER_PACKER;
        else if (starter_is_loader(module))
            result = watch_loader(handover, pid);
    }
    module_store_destroy(store);
    return result;
}

void handover_finish(struct handover *handover)
{
    free(handover->unpacked);
    *handover = (struct handover){0};
}

/* UPX may map the finished code shared, where no breakpoint could be written. */
static int keep_code_private(pid_t pid, uint64_t arguments[6])
{
    struct cpu_state cpu;
    if ((arguments[2] & (PROT_EXEC | PROT_WRITE)) != PROT_EXEC || !(arguments[3] & MAP_SHARED))
        return 0;
    arguments[3] = (arguments[3] & ~MAP_TYPE) | MAP_PRIVATE;
    if (!host_get_registers(pid, &cpu))
        return fail_errno("cannot follow the packer");
    host_load_syscall(&cpu, SYS_mmap, arguments);
    return host_set_registers(pid, &cpu) ? 0 : fail_errno("cannot follow the packer");
}

static uint64_t entry_of(const struct loaded_image *image)
{
    return image->bias + image->header.e_entry;
}

/* A loader maps the program before any other file. What a packer unpacks has none. */
static bool holds_program(struct handover *handover, pid_t pid, const struct mappings *mappings,
                          const struct mapping *mapping)
{
    bool is_packer = handover->kind == HANDOVER_PACKER;
    bool has_file = mapping->path[0] == '/';
    bool is_memory = !mapping->path[0] || text_starts_with(mapping->path, "/memfd:");
    if (!(mapping->protection & PROT_EXEC) || !(is_packer ? is_memory : has_file) ||
        !loaded_find(pid, mappings, mapping->addresses.start, &handover->image))
        return false;
    uint64_t entry = entry_of(&handover->image);
    return range_holds(mapping->addresses, entry) &&
           (is_packer ? loaded_is_whole(&handover->image, mappings) : entry != handover->own_entry);
}

static int look_for_program(struct handover *handover, pid_t pid, uint64_t *entry)
{
    struct mappings mappings = {0};
    int result = mappings_init(&mappings, pid);
    bool found = false;
    vec_each (mapping, &mappings.list)
        found = found || (result == 0 && holds_program(handover, pid, &mappings, mapping));
    mappings_finish(&mappings);
    if (!found)
        return result;
    if (handover->kind == HANDOVER_PACKER)
        result =
            loaded_copy(pid, &handover->image, true, &handover->unpacked, &handover->unpacked_size);
    handover->kind = HANDOVER_NONE;
    *entry = entry_of(&handover->image);
    return result;
}

int handover_step(struct handover *handover, pid_t pid, uint64_t *entry)
{
    struct __ptrace_syscall_info call = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call) < 0)
        return fail_errno("cannot follow the program's loader or packer");
    bool is_packer = handover->kind == HANDOVER_PACKER;
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY) {
        handover->syscall = host_identify_call(call.arch, (long)call.entry.nr).number;
        return is_packer && handover->syscall == SYS_mmap ? keep_code_private(pid, call.entry.args)
                                                          : 0;
    }
    /* Once the program is in place, a loader closes its file, and a packer unmaps the packed form.
     * Nothing is relocated yet. */
    bool may_be_done = handover->syscall == (is_packer ? SYS_munmap : SYS_close);
    return may_be_done ? look_for_program(handover, pid, entry) : 0;
}
