#include "shadow/symbols.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "shadow/options.h"
#include "shadow/runtime.h"

enum {
    MAX_INLINED = 16
};

static void *libdw;

/* What a report allocates is never freed: the process is about to end. */
#define DW(function) ((__typeof__(&function))dlsym(libdw, #function))

struct place {
    const char *function, *file; /* either may be NULL */
    int line;
};

struct frame {
    const char *module; /* or NULL */
    uintptr_t bias, offset;
    bool is_interceptor;
    size_t depth;
    struct place places[MAX_INLINED + 1]; /* innermost first */
};

static const char *executable_path(void)
{
    static char path[PATH_MAX];
    /* Without an interpreter, the kernel has started the loader, and the link names that. */
    if (!path[0] && (!getauxval(AT_BASE) || readlink("/proc/self/exe", path, sizeof(path) - 1) < 0))
        return (const char *)getauxval(AT_EXECFN);
    return path;
}

/* Separate debug files are looked for by build ID only, which asks no server. */
static Dwfl_Module *open_module(const struct frame *frame, uintptr_t pc)
{
    static Dwfl_Callbacks callbacks;
    static Dwfl *session;
    if (!session && (libdw = dlopen("libdw.so.1", RTLD_NOW))) {
        callbacks.find_debuginfo = DW(dwfl_build_id_find_debuginfo);
        session = DW(dwfl_begin)(&callbacks);
    }
    if (!session)
        return NULL;
    Dwfl_Module *module = DW(dwfl_addrmodule)(session, pc);
    if (module)
        return module;
    DW(dwfl_report_begin_add)(session);
    module = DW(dwfl_report_elf)(session, frame->module, frame->module, -1, frame->bias, true);
    DW(dwfl_report_end)(session, NULL, NULL);
    return module;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    DW(dwarf_formudata)(DW(dwarf_attr)(die, name, &attribute), &value);
    return value;
}

static const char *name_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    return DW(dwarf_formstring)(DW(dwarf_attr_integrate)(die, DW_AT_linkage_name, &attribute))
               ?: DW(dwarf_diename)(die);
}

/* Puts a place before the last for each function that was inlined at `address`. */
static void add_inlined(Dwarf_Die *unit, Dwarf_Addr address, struct frame *frame)
{
    Dwarf_Die *scopes;
    Dwarf_Files *files;
    if (DW(dwarf_getscopes)(unit, address, &scopes) <= 0 ||
        DW(dwarf_getsrcfiles)(unit, &files, NULL) != 0)
        return;
    int count = DW(dwarf_getscopes_die)(&scopes[0], &scopes);
    for (int i = 0; i < count && frame->depth <= MAX_INLINED; i++) {
        if (DW(dwarf_tag)(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        struct place *inner = &frame->places[frame->depth - 1];
        frame->places[frame->depth++] = (struct place){
            .function = inner->function,
            .file = DW(dwarf_filesrc)(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL),
            .line = number_of(&scopes[i], DW_AT_call_line),
        };
        inner->function = name_of(&scopes[i]);
    }
}

/* Units are searched one by one where the index of addresses is missing, as clang leaves it. */
static void add_lines(Dwfl_Module *module, uintptr_t pc, struct frame *frame)
{
    Dwarf_Addr bias;
    Dwarf_Die *unit = DW(dwfl_module_addrdie)(module, pc, &bias);
    if (!unit || DW(dwarf_haspc)(unit, pc - bias) <= 0) {
        unit = NULL;
        do
            unit = DW(dwfl_module_nextcu)(module, unit, &bias);
        while (unit && DW(dwarf_haspc)(unit, pc - bias) <= 0);
    }
    Dwarf_Line *line = unit ? DW(dwarf_getsrc_die)(unit, pc - bias) : NULL;
    if (!line)
        return;
    frame->places[0].file = DW(dwarf_linesrc)(line, NULL, NULL);
    DW(dwarf_lineno)(line, &frame->places[0].line);
    add_inlined(unit, pc - bias, frame);
}

static void describe(uintptr_t pc, struct frame *frame)
{
    *frame = (struct frame){.depth = 1};
    struct dl_find_object object;
    if (_dl_find_object((void *)pc, &object) != 0)
        return;
    const struct link_map *map = object.dlfo_link_map;
    frame->module = map->l_name[0] ? map->l_name : executable_path();
    frame->bias = map->l_addr;
    frame->offset = pc - map->l_addr;
    if (!options.symbolize)
        return;
    /* Of the checker's own frames, the exported name says all. */
    Dwfl_Module *module = runtime_owns_code(pc) ? NULL : open_module(frame, pc);
    Dl_info exported;
    if (module) {
        GElf_Off offset;
        GElf_Sym symbol;
        frame->places[0].function =
            DW(dwfl_module_addrinfo)(module, pc, &offset, &symbol, NULL, NULL, NULL);
        add_lines(module, pc, frame);
    } else if (dladdr((void *)pc, &exported)) {
        frame->places[0].function = exported.dli_sname;
        frame->is_interceptor = runtime_owns_code(pc) && heap_is_interceptor(exported.dli_sname);
    }
}

/* A program with C++ names nearly always has the runtime that can read them. */
static const char *demangled(const char *name)
{
    name = strndup(name, strcspn(name, "@")) ?: name; /* without the symbol's version */
    if (strncmp(name, "_Z", 2) != 0)
        return name;
    char *(*demangle)(const char *, char *, size_t *, int *) =
        dlsym(RTLD_DEFAULT, "__cxa_demangle");
    return (demangle ? demangle(name, NULL, NULL, NULL) : NULL) ?: name;
}

static void print_location(const struct frame *frame, const struct place *place)
{
    if (place->file)
        say("%s:%d", place->file, place->line);
    else if (frame->module)
        say("(%s+0x%lx)", frame->module, frame->offset);
    else
        say("(<unknown module>)");
}

void symbols_print_stack(const struct heap_stack *stack)
{
    size_t number = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        struct frame frame;
        describe(stack->frames[i], &frame);
        for (const struct place *place = frame.places; place < frame.places + frame.depth;
             place++) {
            say("    #%zu 0x%lx %s%s%.2000s ", number++, stack->frames[i],
                place->function ? "in " : "", frame.is_interceptor ? HEAP_INTERCEPTOR_PREFIX : "",
                demangled(place->function ?: ""));
            print_location(&frame, place);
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
    struct frame frame;
    describe(stack->frames[first], &frame);
    print_location(&frame, frame.places);
    if (frame.places[0].function)
        say(" in %.2000s", demangled(frame.places[0].function));
    say("\n");
}
