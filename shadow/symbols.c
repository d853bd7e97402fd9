#include "shadow/symbols.h"

#include "shadow/bytes.h"
#include "shadow/libc.h"
#include "shadow/libdw.h"
#include "shadow/options.h"
#include "shadow/runtime.h"
#include "shadow/system.h"

/* There is one report at most, so these need not burden the stack of the thread at fault. */
static struct heap_frame frame;
static struct module module;

static const char *executable_path(void)
{
    static char path[PATH_MAX];
    /* Without an interpreter, the kernel has started the loader, and the link names that. */
    if (!path[0] && (!getauxval(AT_BASE) ||
                     sys(SYS_readlinkat, 0, "/proc/self/exe", path, sizeof(path) - 1) < 0))
        return (const char *)getauxval(AT_EXECFN);
    return path;
}

static void describe(uintptr_t pc)
{
    frame.address = pc;
    frame.depth = 1;
    frame.access_size = 0;
    frame.places[0].function[0] = frame.places[0].file[0] = '\0';
    if (!module_find(pc, &module)) {
        module.path = NULL;
        return;
    }
    if (!module.path[0])
        module.path = executable_path();
    if (options.symbolize && control.has_agent)
        sys(HEAP_DESCRIBE_CALL, &frame);
    else if (options.symbolize)
        libdw_describe(&module, &frame);
}

static void print_location(const struct heap_place *place)
{
    /* Of the checker's own frames, the exported name says all. */
    if (place->file[0] && !runtime_owns_code(frame.address))
        say("%s:%d", place->file, place->line);
    else if (module.path)
        say("(%s+0x%zx)", module.path, (uintptr_t)frame.address - module.bias);
    else
        say("(<unknown module>)");
}

void symbols_print_stack(const struct heap_stack *stack)
{
    size_t number = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        describe(stack->frames[i]);
        bool is_ours = runtime_owns_code(frame.address);
        for (size_t j = is_ours ? frame.depth - 1 : 0; j < frame.depth; j++) {
            const char *name = frame.places[j].function;
            bool is_interceptor = is_ours && *name && !bytes_start_with(name, "operator ") &&
                                  heap_is_interceptor(name);
            say("    #%zu 0x%zx %s%s%s ", number++, (uintptr_t)frame.address, *name ? "in " : "",
                is_interceptor ? HEAP_INTERCEPTOR_PREFIX : "", name);
            print_location(&frame.places[j]);
            say("\n");
        }
    }
    say("\n");
}

void symbols_print_summary(const struct heap_stack *stack)
{
    size_t first = 0;
    while (first + 1 < stack->depth && runtime_owns_code(stack->frames[first]))
        first++;
    describe(stack->frames[first]);
    print_location(frame.places);
    if (frame.places[0].function[0])
        say(" in %s", frame.places[0].function);
    say("\n");
}

size_t symbols_access_size(uintptr_t pc)
{
    if (!control.has_agent)
        return options.symbolize ? libdw_access_size(pc) : 0;
    describe(pc);
    return frame.access_size;
}

void symbols_call(void (*print)(void))
{
    if (options.symbolize && !control.has_agent && libdw_call(print))
        return;
    options.symbolize &= control.has_agent;
    print();
}
