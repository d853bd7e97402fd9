#include "coverage/frontier/stubs.h"

#include <string.h>

#include "base/text.h"
#include "image/code.h"
#include "image/symbols.h"

enum {
    MAX_STUB_BLOCKS = 20 /* a stripped file's may be found as one function */
};

static const char *const stub_names[] = {
    "__do_global_dtors_aux", "__libc_csu_init",    "_init", "call_weak_fn", "deregister_tm_clones",
    "frame_dummy",           "register_tm_clones", NULL,
};

/* By which they are known in a stripped file. */
static const char *const stub_imports[] = {
    "_ITM_deregisterTMCloneTable",
    "_ITM_registerTMCloneTable",
    "__cxa_finalize",
    "__gmon_start__",
    NULL,
};

static bool is_among(const char *name, const char *const *names)
{
    while (name && *names && strcmp(name, *names) != 0)
        names++;
    return name && *names;
}

static bool names_stub_import(const struct module_analysis *module, const struct block *block)
{
    struct insn insn;
    for (uint64_t offset = block->start;
         offset < block->end && code_decode(module->module, offset, &insn); offset += insn.size) {
        struct instruction op;
        if (code_examine(module->module, offset, &op) && op.traits & TRAIT_ACCESS &&
            is_among(symbols_import_at(module->module, op.reference), stub_imports))
            return true;
    }
    return false;
}

static bool is_stub(const struct module_analysis *module, const struct function *function)
{
    /* A name from a symbol list is not the compiler's. */
    const char *symbol = code_callee_name(module->module, function->offsets.start);
    if (symbol || function->ratios[METRIC_BLOCKS].total > MAX_STUB_BLOCKS)
        return is_among(symbol, stub_names);
    function_each_block (block, module, function)
        if (names_stub_import(module, block))
            return true;
    return false;
}

bool stubs_hold(const struct module_analysis *module, const struct block *block, uint64_t blocked)
{
    const struct block *beyond = analysis_block_at(module, blocked);
    const char *callee = beyond && beyond->class == INSN_CALL && beyond->start == beyond->last
                             ? code_callee_name(module->module, beyond->target)
                             : NULL;
    if (callee && text_starts_with(callee, "__stack_chk_fail"))
        return true;
    const struct function *function = analysis_function_at(module, block->last);
    return function && is_stub(module, function);
}
