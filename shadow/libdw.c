#include "shadow/libdw.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <sys/mman.h>

#include "shadow/bytes.h"
#include "shadow/functions.h"
#include "shadow/libc.h"
#include "shadow/system.h"

enum {
    STACK_SIZE = 8 * MIB /* libdw needs far more than a signal stack has */
};

static void *libdw;

/* What a report allocates is never freed: the process is about to end. */
#define DW(function) ((__typeof__(&function))dlsym(libdw, #function))

struct place {
    const char *function, *file; /* either may be NULL */
    int line;
};

struct frame {
    size_t depth;
    struct place places[HEAP_INLINED_PLACES + 1]; /* innermost first */
};

/* Separate debug files are looked for by build ID only, which asks no server. */
static Dwfl_Module *open_module(const struct module *wanted, uintptr_t pc)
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
    module = DW(dwfl_report_elf)(session, wanted->path, wanted->path, -1, wanted->bias, true);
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
    for (int i = 0; i < count && frame->depth <= HEAP_INLINED_PLACES; i++) {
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

static void copy_text(char *to, size_t size, const char *text)
{
    *(char *)bytes_copy(to, text ?: "", bytes_before(text ?: "", 0, size - 1)) = '\0';
}

/* A program with C++ names nearly always has the runtime that can read them. */
static void copy_name(struct heap_place *place, const char *name)
{
    char *to = place->function;
    copy_text(to, sizeof(place->function), name);
    to[bytes_before(to, '@', bytes_length(to))] = '\0'; /* without the symbol's version */
    char *(*demangle)(const char *, char *, size_t *, int *) =
        bytes_start_with(to, "_Z") ? dlsym(RTLD_DEFAULT, "__cxa_demangle") : NULL;
    const char *readable = demangle ? demangle(to, NULL, NULL, NULL) : NULL;
    if (readable)
        copy_text(to, sizeof(place->function), readable);
}

void libdw_describe(const struct module *module, struct heap_frame *described)
{
    uintptr_t pc = described->address;
    struct frame frame = {.depth = 1};
    Dwfl_Module *opened = runtime_owns_code(pc) ? NULL : open_module(module, pc);
    Dl_info exported;
    if (opened) {
        GElf_Off offset;
        GElf_Sym symbol;
        frame.places[0].function =
            DW(dwfl_module_addrinfo)(opened, pc, &offset, &symbol, NULL, NULL, NULL);
        add_lines(opened, pc, &frame);
    } else if (dladdr((void *)pc, &exported)) {
        frame.places[0].function = exported.dli_sname;
    }
    described->depth = frame.depth;
    for (size_t i = 0; i < frame.depth; i++) {
        struct heap_place *place = &described->places[i];
        copy_name(place, frame.places[i].function);
        copy_text(place->file, sizeof(place->file), frame.places[i].file);
        place->line = frame.places[i].line;
    }
}

static void *load(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_NOW);
    return handle ? dlsym(handle, name) : NULL;
}

size_t libdw_access_size(uintptr_t pc)
{
    return fault_access_size(pc, load);
}

/* musl has no such contexts. */
bool libdw_call(void (*function)(void))
{
    static ucontext_t roomy, back;
    void *stack = LIBC_HAS(makecontext) ? system_map(STACK_SIZE, PROT_READ | PROT_WRITE) : NULL;
    if (!stack || getcontext(&roomy) != 0)
        return false;
    roomy.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    roomy.uc_link = &back;
    makecontext(&roomy, function, 0);
    return swapcontext(&back, &roomy) == 0;
}
