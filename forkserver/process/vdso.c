#include "forkserver/process/vdso.h"

#include <sys/syscall.h>

#include "arch/host.h"
#include "base/error.h"
#include "base/process.h"
#include "image/symbols.h"

#define LARGEST_VDSO (64 * KIB)

int vdso_divert(struct module_store *modules, const struct module **vdso, pid_t pid,
                uint64_t address, bool includes_random)
{
    uint8_t bytes[LARGEST_VDSO];
    int result = 0;
    if (!*vdso)
        result = module_store_add_bytes(modules, "[vdso]", bytes,
                                        process_read(pid, address, bytes, sizeof bytes), vdso);
    for (const struct host_vdso_function *function = host_vdso_functions();
         result == 0 && function->name; function++) {
        const struct symbol *symbol = symbols_find(*vdso, function->name);
        struct host_code code = host_syscall_function(function->number);
        if (symbol && (includes_random || function->number != SYS_getrandom) &&
            process_patch(pid, address + symbol->offset, code.bytes, code.size) < 0)
            log_warning_once("the clock cannot be fixed, so maps may be unsteady: %s",
                             error_message());
    }
    return result;
}
