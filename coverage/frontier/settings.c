/* Options are known by the global variables that they set: from a table that has each name two
 * words before a pointer to its variable, as getopt_long's does; or from the cases that follow a
 * call of getopt. */
#include "coverage/frontier/settings.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "image/code.h"
#include "image/elf.h"
#include "image/symbols.h"

enum {
    MAX_NAME = 64,
    MAX_OPTION_KIND = 32,
};

struct setting_option {
    const char *name; /* borrowed from the module, or NULL */
    char letter;
    uint32_t size; /* of its case. One that sets many variables stands for other options */
};

struct search {
    struct settings_index *index;
    const struct module_analysis *module;
    struct table long_names; /* by the number that getopt_long gives */
};

static const char *name_at(const struct module *module, uint64_t offset)
{
    size_t available = 0, length = 0;
    const char *text = (const char *)module_bytes_at(module, offset, &available);
    while (length < MIN(available, (size_t)MAX_NAME) &&
           (isalnum((uint8_t)text[length]) || text[length] == '-' || text[length] == '_'))
        length++;
    return length && length < available && !text[length] ? text : NULL;
}

static int note(struct search *search, uint64_t variable, struct setting_option option)
{
    struct settings_index *index = search->index;
    const uint64_t *known = table_find(&index->variables, (uintptr_t)search->module, variable);
    if (known && index->options.items[*known].size <= option.size)
        return 0;
    return vec_push(&index->options, option)
               ?: table_set(&index->variables, (uintptr_t)search->module, variable,
                            index->options.count - 1);
}

static int read_row(struct search *search, uint64_t offset)
{
    const struct module *module = search->module->module;
    uint64_t name, kind, variable, number, word = isa_word_size(module->isa);
    if (!elf_read(module, offset, word, &name) || !elf_read(module, offset + word, 4, &kind) ||
        kind > MAX_OPTION_KIND || !elf_read(module, offset + 2 * word, word, &variable) ||
        !elf_read(module, offset + 3 * word, 4, &number))
        return 0;
    const char *text = name ? name_at(module, name - module->link_base) : NULL;
    if (text && !variable && !table_find(&search->long_names, number, 0))
        return table_set(&search->long_names, number, 0, (uintptr_t)text);
    variable -= module->link_base;
    return text && module_is_writable(search->module->module, variable)
               ? note(search, variable, (struct setting_option){text})
               : 0;
}

/* The last of the block's instructions that has the trait gives it, or 0. */
static uint64_t last_reference(const struct module_analysis *module, const struct block *block,
                               unsigned trait)
{
    uint64_t found = 0;
    struct insn insn;
    for (uint64_t at = block->start; at < block->end && code_decode(module->module, at, &insn);
         at += insn.size) {
        struct instruction op;
        analysis_decode(module, at, &op, NULL);
        if (op.traits & trait && insn.class == INSN_OTHER)
            found = op.reference - module->module->link_base;
    }
    return found;
}

static int note_case(struct search *search, uint64_t offset, uint64_t number)
{
    const struct module_analysis *module = search->module;
    const struct block *block = analysis_block_at(module, offset);
    const uint64_t *long_name = table_find(&search->long_names, number, 0);
    if (!block || (!long_name && (number > 'z' || !isalpha((int)number))))
        return 0;
    struct setting_option option = {long_name ? (const char *)(uintptr_t)*long_name : NULL,
                                    (char)number, block->end - offset};
    int result = 0;
    struct insn insn;
    for (uint64_t at = offset; at < block->end && code_decode(module->module, at, &insn);
         at += insn.size) {
        struct instruction op;
        struct operands operands;
        analysis_decode(module, at, &op, &operands);
        if (result == 0 && op.traits & TRAIT_ACCESS && operands.items[0].kind == OPERAND_MEMORY &&
            operands.items[0].use & USE_WRITTEN)
            result = note(search, op.reference - module->module->link_base, option);
    }
    return result;
}

static int read_switch(struct search *search, const struct block *block)
{
    const struct switch_jump *jump = analysis_switch_of(search->module, block);
    if (!jump || !jump->was_read)
        return 0;
    int result = 0;
    for (size_t i = jump->cases.start; i < jump->cases.end && result == 0; i++) {
        const struct switch_case *each = &search->module->cases.items[i];
        result = note_case(search, each->target, each->value);
    }
    return result;
}

/* Of its two ways, the one that sets a variable at once is taken for the case. */
static int read_comparison(struct search *search, const struct block *block)
{
    struct insn insn;
    for (uint64_t at = block->start;
         at < block->last && code_decode(search->module->module, at, &insn); at += insn.size) {
        struct instruction op;
        struct operands operands;
        analysis_decode(search->module, at, &op, &operands);
        const struct operand *last = &operands.items[1];
        if (at + insn.size == block->last && operands.count > 1 && last->kind == OPERAND_CONSTANT)
            return note_case(search, block->target, last->constant)
                       ?: note_case(search, block->end, last->constant);
    }
    return 0;
}

static bool calls_getopt(const struct module_analysis *module, const struct function *function)
{
    function_each_block (block, module, function) {
        const char *callee =
            block->class == INSN_CALL ? analysis_callee_name(module, block->target) : NULL;
        if (callee && strstr(callee, "getopt"))
            return true;
    }
    return false;
}

static int search_module(struct settings_index *index, const struct module_analysis *module)
{
    struct search search = {index, module};
    int result = table_set(&index->modules, (uintptr_t)module, 0, true);
    uint64_t word = isa_word_size(module->module->isa);
    vec_each (segment, &module->module->segments)
        for (uint64_t at = 0; segment->flags & PF_W && at < segment->file_size; at += word)
            result = result ?: read_row(&search, ALIGN_UP(segment->offsets.start + at, word));
    vec_each (function, &module->functions) {
        if (!function->calls || !calls_getopt(module, function))
            continue;
        function_each_block (block, module, function)
            if (block->class == INSN_INDIRECT_JUMP)
                result = result ?: read_switch(&search, block);
            else if (block->class == INSN_CONDITIONAL)
                result = result ?: read_comparison(&search, block);
    }
    table_finish(&search.long_names);
    return result;
}

static void name_option(const struct setting_option *option, char name[SETTING_NAME_SIZE])
{
    if (option->name)
        snprintf(name, SETTING_NAME_SIZE, "option %s%s", *option->name == '-' ? "" : "--",
                 option->name);
    else
        snprintf(name, SETTING_NAME_SIZE, "option -%c", option->letter);
}

static int name_variable(const struct module *module, uint64_t offset, char name[SETTING_NAME_SIZE])
{
    const struct symbol *symbol = symbols_object_at(module, offset);
    char *text = symbol ? symbols_demangle(symbol->name) : NULL;
    if (text)
        snprintf(name, SETTING_NAME_SIZE, "global %s", text);
    free(text);
    return symbol && !text ? -ERROR_MEMORY : 0;
}

int settings_name(struct settings_index *index, const struct module_analysis *module,
                  const struct block *block, const char *callee, char name[SETTING_NAME_SIZE])
{
    *name = '\0';
    if (callee && strstr(callee, "getenv") && block > module->blocks.items) {
        uint64_t argument = last_reference(module, block - 1, TRAIT_ADDRESS);
        const char *text = argument ? name_at(module->module, argument) : NULL;
        if (text)
            snprintf(name, SETTING_NAME_SIZE, "environment variable %s", text);
        return 0;
    }
    uint64_t variable = last_reference(module, block, TRAIT_ACCESS);
    if (callee || !module_is_writable(module->module, variable))
        return 0;
    int result =
        table_find(&index->modules, (uintptr_t)module, 0) ? 0 : search_module(index, module);
    const uint64_t *option = table_find(&index->variables, (uintptr_t)module, variable);
    if (result < 0 || !option)
        return result ?: name_variable(module->module, variable, name);
    name_option(&index->options.items[*option], name);
    return 0;
}

void settings_finish(struct settings_index *index)
{
    table_finish(&index->modules);
    table_finish(&index->variables);
    vec_finish(&index->options);
}
