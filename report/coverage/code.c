#include "report/coverage/code.h"

#include <string.h>

#include "image/symbols.h"

bool code_decode(const struct module *module, uint64_t offset, struct insn *insn)
{
    size_t available;
    const uint8_t *bytes = module_bytes_at(module, offset, &available);
    return bytes && insn_classify(module->isa, bytes, available, offset, insn);
}

const char *code_callee_name(const struct module *module, uint64_t offset)
{
    const char *import = symbols_import_at(module, offset);
    const struct symbol *symbol = import ? NULL : symbols_at(module, offset);
    return symbol && symbol->offset == offset ? symbol->name : import;
}

bool code_callee_exits(const struct module *module, uint64_t offset)
{
    static const char *const names[] = {
        "abort",
        "exit",
        "_exit",
        "_Exit",
        "quick_exit",
        "pthread_exit",
        "err",
        "errx",
        "longjmp",
        "_longjmp",
        "siglongjmp",
        "__longjmp_chk",
        "__assert_fail",
        "__cxa_throw",
        "__cxa_rethrow",
        "__stack_chk_fail",
        "_Unwind_Resume",
        "_ZSt9terminatev",
        "__libc_start_main",
    };
    const char *name = code_callee_name(module, offset);
    for (size_t i = 0; name && i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    /* std::__throw_length_error and its kin. */
    return name && strncmp(name, "_ZSt", 4) == 0 && strstr(name, "__throw_");
}
