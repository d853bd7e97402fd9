#include "forkserver/process/loop.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "forkserver/process/loader.h"
#include "image/location.h"
#include "image/starter.h"
#include "image/symbols.h"
#include "image/tracking.h"

enum {
    MAX_ARGUMENT = 16
};

static const char hook_name[] = "afl_persistent_hook",
                  hook_init_name[] = "afl_persistent_hook_init";

static int parse_input_arguments(const char *text, struct loop_options *loop)
{
    char copy[64];
    snprintf(copy, sizeof copy, "%s", text);
    char *comma = strchr(copy, ',');
    uint64_t data = 0, size = 0;
    if (comma)
        *comma = '\0';
    if (!comma || !text_to_number(copy, &data) || !text_to_number(comma + 1, &size) ||
        data - 1 >= MAX_ARGUMENT || size - 1 >= MAX_ARGUMENT || data == size)
        return fail(ERROR_USAGE,
                    "--input-args needs two different argument numbers from 1 to %d, "
                    "as in 1,2; not '%s'",
                    MAX_ARGUMENT, text);
    loop->data_argument = data;
    loop->size_argument = size;
    return 0;
}

static int open_hook(const char *path, const struct module *executable,
                     struct program_context *context, const struct module **hook)
{
    char *whole = realpath(path, NULL);
    if (!whole)
        return fail_errno("--hook: cannot open %s", path);
    int result = module_store_open(context->modules, whole, hook);
    result = result ?: scope_forbid(context->scope, whole);
    free(whole);
    if (result == 0 && !symbols_find(*hook, hook_name))
        return fail(ERROR_INPUT, "--hook: %s does not define %s", path, hook_name);
    if (result == 0 && (*hook)->isa != executable->isa && (*hook)->isa != host_isa())
        return fail(ERROR_INPUT, "--hook: %s is for another architecture than %s; build it again",
                    path, executable->path);
    if (result == 0 && (*hook)->isa == executable->isa && !executable->interpreter &&
        !starter_is_packer(executable))
        return fail(ERROR_UNSUPPORTED,
                    "--hook: %s is static, so it cannot load a hook; use --input-args",
                    executable->path);
    return result;
}

/* The first such option that is set, or NULL. */
static const char *option_needing_loop(const struct target *target)
{
    if (target->input_args)
        return "--input-args";
    if (target->hook)
        return "--hook";
    if (target->persistent_end)
        return "--persistent-end";
    return target->loop_count ? "--loop-count" : NULL;
}

int loop_configure(const struct target *target, const struct module *executable,
                   struct program_context *context, struct loop_options *loop,
                   const struct module **hook)
{
    const char *dependent = option_needing_loop(target);
    if (!target->persistent)
        return dependent ? fail(ERROR_USAGE, "%s needs --persistent", dependent) : 0;
    if (target->entry)
        log_info("--entry has no effect beside --persistent: runs start at the loop");
    *loop = (struct loop_options){
        .enabled = true,
        .has_end = target->persistent_end != NULL,
        .restores_memory = target->reset == RESET_SNAPSHOT,
        .takes_input = target->input_args || target->hook,
        .count = target->loop_count,
    };
    int result = target->input_args ? parse_input_arguments(target->input_args, loop) : 0;
    if (result == 0 && target->hook)
        result = open_hook(target->hook, executable, context, hook);
    loop->is_hook_wide = result == 0 && *hook && (*hook)->isa != executable->isa;
    return result;
}

static void place_hook(const struct module *hook, uint64_t base, struct loop_options *loop)
{
    const struct symbol *init = symbols_find(hook, hook_init_name);
    loop->hook = base + symbols_find(hook, hook_name)->offset;
    loop->hook_init = init ? base + init->offset : 0;
}

int loop_load_wide_hook(const struct module *hook, struct program *program, struct tracee *tracee,
                        const struct module *agent, uint64_t base, struct loop_options *loop)
{
    uint64_t at = 0;
    int result = loader_map(tracee, hook, &at);
    result =
        result
            ?: vec_push(&program->agent_memory,
                        (struct range){at, at + ALIGN_UP(hook->extent, (uint64_t)getpagesize())});
    if (result < 0)
        return result;
    place_hook(hook, at, loop);
    result =
        loader_link_to(&(struct provider){agent, base, HOOK_IMPORT_PREFIX}, tracee->tid, hook, at);
    return result < 0 ? fail(-result, "--hook: %s", error_message()) : 0;
}

static int find_hook(const struct module *hook, const struct space *space,
                     struct loop_options *loop)
{
    for (size_t i = 0; i < space_count(space); i++) {
        if (space_at(space, i)->module == hook) {
            place_hook(hook, space_at(space, i)->base, loop);
            return 0;
        }
    }
    return fail(ERROR_TARGET, "--hook: the loader did not load %s; check it with ldd", hook->path);
}

/* A function of a library that comes later is exported, and so takes all on the stack. What is
 * wrong with the location is told where it gets its probe. */
static int find_convention(const char *text, const struct program *program,
                           struct loop_options *loop)
{
    const struct space *space = program->spaces.items[0];
    struct calling_convention convention = {0};
    struct location location;
    int result = location_init(&location, text);
    for (size_t i = 0; result == 0 && i < space_count(space); i++) {
        const struct module *module = space_at(space, i)->module;
        uint64_t offset;
        if (module &&
            location_find(&location, module, module == program->executable, &offset) > 0) {
            convention = tracking_find_convention(module, offset);
            break;
        }
    }
    location_finish(&location);
    memcpy(loop->registers, convention.registers, sizeof loop->registers);
    loop->register_count = convention.register_count;
    loop->stack_size = MIN(convention.stack_size, LOOP_STACK_CAPACITY);
    return result;
}

int loop_attach(const struct target *target, const struct module *hook,
                const struct program *program, struct loop_options *loop)
{
    int result = loop_preloads(hook, loop) ? find_hook(hook, program->spaces.items[0], loop) : 0;
    if (result == 0 && loop->enabled && program->isa == ISA_X86_32)
        result = find_convention(target->persistent, program, loop);
    return result;
}
