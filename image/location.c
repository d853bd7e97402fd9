#include "image/location.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "image/code.h"
#include "image/pattern.h"
#include "image/suggest.h"
#include "image/sweep.h"
#include "image/symbols.h"

/* A colon that is no half of C++'s "::", nor part of an ABI tag or of a folder's name. */
static char *find_module_colon(char *text)
{
    char *name = strchr(text, '/') && !strstr(text, "operator") ? strrchr(text, '/') : text;
    for (char *at = name; (at = strchr(at, ':')); at += strspn(at, ":"))
        if (at[1] != ':' && !(at - text >= 4 && strncmp(at - 4, "[abi", 4) == 0))
            return at;
    return NULL;
}

static int fail_syntax(const struct location *location)
{
    return fail(ERROR_USAGE,
                "'%s' is not a location; write symbol, module:symbol, module+0xOFFSET or 0xADDRESS",
                location->text);
}

static int copy_part(const struct location *location, char **part, char *text)
{
    text = text_trim(text);
    if (!*text)
        return fail_syntax(location);
    *part = strdup(text);
    return *part ? 0 : fail_memory();
}

static int parse(struct location *location, char *text)
{
    if (text_to_number(text, &location->number))
        return 0;
    char *plus = strrchr(text, '+'), *colon = find_module_colon(text);
    if (plus && text_to_number(plus + 1, &location->number)) {
        *plus = '\0';
        return copy_part(location, &location->module, text);
    }
    char *symbol = text_trim(colon ? colon + 1 : text);
    /* No symbol starts with a digit, or holds a plus unless it is an operator. */
    if (isdigit((unsigned char)*symbol) || (strchr(symbol, '+') && !strstr(symbol, "operator")))
        return fail_syntax(location);
    if (colon)
        *colon = '\0';
    int result = colon ? copy_part(location, &location->module, text) : 0;
    return result ?: copy_part(location, &location->symbol, symbol);
}

int location_init(struct location *location, const char *text)
{
    *location = (struct location){.text = strdup(text)};
    char *copy = strdup(text);
    int result = copy && location->text ? parse(location, copy) : fail_memory();
    free(copy);
    if (result < 0)
        location_finish(location);
    return result;
}

void location_finish(struct location *location)
{
    free(location->text);
    free(location->module);
    free(location->symbol);
    *location = (struct location){0};
}

/* As location_find(), and gives the symbol if the location names one. */
static int find(const struct location *location, const struct module *module, bool is_executable,
                uint64_t *offset, const struct symbol **symbol)
{
    *symbol = NULL;
    if (location->module ? !pattern_matches(location->module, module)
                         : !location->symbol && !is_executable)
        return 0;
    if (!location->symbol) {
        if (!location->module && location->number < module->link_base)
            return fail(
                ERROR_INPUT,
                "%s lies below %s, which starts at %#" PRIx64 "; for an offset, write %s+%#" PRIx64,
                location->text, module->name, module->link_base, module->name, location->number);
        *offset = location->number - (location->module ? 0 : module->link_base);
        return 1;
    }
    int result = symbols_look_up(module, location->symbol, symbol);
    if (result > 0)
        *offset = (*symbol)->offset;
    if (result != 0 || !location->module)
        return result;
    error_set("%s defines no symbol '%s'; if it is stripped, write %s+0xOFFSET", module->path,
              location->symbol, module->name);
    suggest_functions(module, location->symbol);
    return -ERROR_INPUT;
}

int location_find(const struct location *location, const struct module *module, bool is_executable,
                  uint64_t *offset)
{
    const struct symbol *symbol;
    return find(location, module, is_executable, offset, &symbol);
}

/* Code that the sweep did not reach is taken at the user's word, unless it is plainly not code. */
static int check_instruction(const struct location *location, const struct module *module,
                             uint64_t offset)
{
    const struct sweep *sweep;
    struct instruction op;
    int result = sweep_get(module, &sweep);
    if (result < 0 || sweep_is_instruction(sweep, offset))
        return result;
    const struct symbol *function = symbols_at(module, offset);
    uint64_t reached = function ? function->offset : offset;
    while (reached < offset && code_examine_plainly(module, reached, &op))
        reached += op.insn.size;
    if (reached != offset || sweep_is_inside_instruction(module, sweep, offset) ||
        !code_examine_plainly(module, offset, &op) || (!function && (op.traits & TRAIT_ODD)))
        return fail(ERROR_INPUT,
                    "%s is not the start of an instruction in %s; take the address from objdump -d",
                    location->text, module->path);
    if (!function)
        log_warning("cannot prove that an instruction starts at %s; if none does, %s may misbehave",
                    location->text, module->name);
    return 0;
}

int location_resolve(const struct location *location, const struct module *module,
                     bool is_executable, uint64_t *offset)
{
    const struct symbol *symbol;
    int result = find(location, module, is_executable, offset, &symbol);
    if (result <= 0)
        return result;
    if (!symbol && location->module && !module_is_code(module, *offset) &&
        module_is_code(module, *offset - module->link_base))
        return fail(ERROR_INPUT, "%s has an address in place of an offset; write %s+%#" PRIx64,
                    location->text, location->module, *offset - module->link_base);
    if (!module_is_code(module, *offset) || (symbol && !symbol->is_function && symbol->size))
        return fail(ERROR_INPUT,
                    "%s is not in the code of %s; give a function, or an address from objdump -d",
                    location->text, module->path);
    if (symbol && symbol->is_function)
        return 1;
    return check_instruction(location, module, *offset) ?: 1;
}

uint64_t location_from_qemu(enum isa isa, uint64_t address)
{
    static const uint64_t bases[] = {0x4000000000, 0x5500000000}, narrow_base = 0x40000000;
    if (isa == ISA_X86_32)
        return address - narrow_base < narrow_base ? address - narrow_base : address;
    for (size_t i = 0; i < COUNT_OF(bases); i++)
        if (address - bases[i] <= UINT32_MAX)
            return address - bases[i];
    return address;
}
