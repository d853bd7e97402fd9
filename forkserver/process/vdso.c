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
        struct host_code code = host_syscall_function(tracee->isa, function->number).code;
        uint64_t address = tracee->vdso + symbol->offset;
        if (process_patch(tracee->tid, address, code.bytes, code.size) < 0)
            log_warning_once("the clock cannot be fixed, so maps may be unsteady: %s",
                             error_message());
        span = (struct range){MIN(span.start, address), MAX(span.end, address + code.size)};
    }
    return span;
}

void vdso_divert_early(const struct tracee *tracee)
{
    struct module_store *store = NULL;
    const struct module *vdso;
    if (read_vdso(tracee, &store, &vdso) == 0)
        divert(tracee, vdso, false);
    module_store_destroy(store);
}

/* Sets `*address` to where the agent is to let handlers return, if the vDSO has such code. */
static int move_signal_return(const struct tracee *tracee, const struct module *vdso,
                              const char *name, uint64_t *address)
{
    const struct symbol *symbol = symbols_find(vdso, name);
    if (!symbol || tracee->isa == host_isa())
        return 0;
    uint64_t start = tracee->vdso + symbol->offset;
    struct host_code code = {0};
    code.size = process_read(tracee->tid, start, code.bytes, sizeof code.bytes);
    if (!code.size)
        return fail(ERROR_TARGET, "the program was killed while hwcov entered it");
    *address = start + host_move_signal_return(&code);
    return process_patch(tracee->tid, start, code.bytes, code.size);
}

int vdso_prepare(const struct tracee *tracee, struct agent_boot *boot)
{
    struct module_store *store = NULL;
    const struct module *vdso;
    int result = read_vdso(tracee, &store, &vdso);
    if (result == 0 && boot->fixed_clock)
        boot->vdso = divert(tracee, vdso, true);
    struct signal_returns *returns = &boot->signal_returns;
    result = result ?: move_signal_return(tracee, vdso, "__kernel_sigreturn", &returns->plain);
    result =
        result ?: move_signal_return(tracee, vdso, "__kernel_rt_sigreturn", &returns->with_info);
    module_store_destroy(store);
    return result;
}
