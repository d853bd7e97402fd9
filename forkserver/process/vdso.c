#include "forkserver/process/vdso.h"

#include <string.h>

#include "arch/host.h"
#include "base/error.h"
#include "base/process.h"
#include "image/symbols.h"

#define LARGEST_VDSO (64 * KIB)

/* A store of its own needs no lock, and each program may have another vDSO. */
static int read_vdso(const struct tracee *tracee, struct module_store **store,
                     const struct module **vdso)
{
    uint8_t bytes[LARGEST_VDSO];
    size_t size = process_read(tracee->tid, tracee->vdso, bytes, sizeof bytes);
    return module_store_create(store)
               ?: module_store_add_bytes(*store, "[vdso]", bytes, size, vdso);
}

/* Gives the range that those functions span. */
static struct range divert(const struct tracee *tracee, const struct module *vdso,
                           bool includes_random)
{
    struct range span = {UINT64_MAX, 0};
    for (const struct host_vdso_function *function = host_vdso_functions(tracee->isa);
         function->name; function++) {
        const struct symbol *symbol = symbols_find(vdso, function->name);
        if (!symbol || (!includes_random && strstr(function->name, "getrandom")))
            continue;
        struct host_code code = host_syscall_function(tracee->isa, function->number);
        uint64_t address = tracee->vdso + symbol->offset;
        if (process_patch(tracee->tid, address, code.bytes, code.size) < 0)
            log_warning_once("the clock cannot be fixed, so maps may be unsteady: %s",
                             error_message());
        span = (struct range){MIN(span.start, address), MAX(span.end, address + code.size)};
    }
    return span;
}

int vdso_divert_early(const struct tracee *tracee)
{
    struct module_store *store = NULL;
    const struct module *vdso;
    int result = read_vdso(tracee, &store, &vdso);
    if (result == 0)
        divert(tracee, vdso, false);
    module_store_destroy(store);
    return result;
}

static uint64_t address_of(const struct tracee *tracee, const struct module *vdso, const char *name)
{
    const struct symbol *symbol = symbols_find(vdso, name);
    return symbol ? tracee->vdso + symbol->offset : 0;
}

int vdso_prepare(const struct tracee *tracee, struct agent_boot *boot)
{
    struct module_store *store = NULL;
    const struct module *vdso;
    int result = read_vdso(tracee, &store, &vdso);
    if (result == 0 && boot->fixed_clock)
        boot->vdso = divert(tracee, vdso, true);
    if (result == 0)
        boot->signal_returns =
            (struct signal_returns){address_of(tracee, vdso, "__kernel_sigreturn"),
                                    address_of(tracee, vdso, "__kernel_rt_sigreturn")};
    module_store_destroy(store);
    return result;
}
