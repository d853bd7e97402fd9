/* Where a C library has no unwind tables, as musl has none, the stack is searched for its
 * caller. Code in scope without them, such as a stripped Rust program with panic=abort, is
 * passed by searching for a call of the very function. At most 50,000 frames are unwound. */
#include "forkserver/stack/unwind.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/host.h"
#include "arch/postmortem.h"
#include "base/error.h"
#include "base/process.h"
#include "image/symbols.h"
#include "translator/code_cache.h"

enum {
    WINDOW_SIZE = 4096,
    MAX_SEARCHES = 64,
    MAX_VDSO_SIZE = 64 << 10,
    SEARCHED_WORDS = 1024, /* of the stack, where there are no unwind rules */
};

struct unwinder {
    Dwfl *dwfl; /* or NULL */
    /* What it is set up for. The header only tells libdw the machine. */
    enum isa isa;
    const struct postmortem_machine *machine;
    Elf64_Ehdr header;
    Elf *elf;
    struct module_store *copies; /* of the vDSO; or NULL */
    /* Of the walk under way. */
    struct range vdso;
    const struct runner_crash *state;
    frame_list *frames;
    size_t limit;
    int result;
    uint64_t last_sp; /* of the outermost frame so far, or 0 */
    bool has_met_guard;
    struct runner_crash past_guard;
    struct range window; /* the target's memory that `bytes` holds */
    uint8_t bytes[WINDOW_SIZE];
};

static uint64_t strip_if_code(const struct unwinder *unwinder, uint64_t word)
{
    uint64_t stripped = postmortem_strip_pointer(word);
    return stripped != word && space_find(unwinder->state->space, stripped) ? stripped : word;
}

static bool read_word(UNUSED Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *argument)
{
    struct unwinder *unwinder = argument;
    struct range *window = &unwinder->window;
    size_t size = isa_word_size(unwinder->isa);
    if (!range_holds(*window, address) || window->end - address < size) {
        size_t got = process_read(unwinder->state->tid, address, unwinder->bytes, WINDOW_SIZE);
        *window = (struct range){address, address + got};
        if (got < size)
            return false;
    }
    *word = 0;
    memcpy(word, unwinder->bytes + (address - window->start), size);
    *word = strip_if_code(unwinder, *word);
    return true;
}

static pid_t list_no_threads(UNUSED Dwfl *dwfl, UNUSED void *argument, UNUSED void **thread)
{
    return 0;
}

static bool find_thread(UNUSED Dwfl *dwfl, UNUSED pid_t tid, void *argument, void **thread)
{
    *thread = argument;
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *argument)
{
    const struct unwinder *unwinder = argument;
    Dwarf_Word registers[REGISTER_CAPACITY];
    for (unsigned i = 0; i < unwinder->machine->register_count; i++)
        registers[i] = strip_if_code(unwinder, unwinder->state->registers[i]);
    dwfl_thread_state_register_pc(thread, unwinder->state->pc);
    return dwfl_thread_state_registers(thread, 0, unwinder->machine->register_count, registers);
}

static int open_module(UNUSED Dwfl_Module *handle, void **data, UNUSED const char *name,
                       UNUSED Dwarf_Addr base, char **path, Elf **elf)
{
    const struct module *module = *data;
    /* libdw unpacks compressed sections in place, so a file's read-only bytes will not do. */
    if (strcmp(module->path, "[vdso]") == 0) {
        *elf = elf_memory((char *)module->bytes, module->size);
        return -1;
    }
    int fd = open(module->path, O_RDONLY | O_CLOEXEC);
    *path = fd < 0 ? NULL : strdup(module->path);
    return fd;
}

/* Not dwfl_standard_find_debuginfo, which may go to the network. */
static int open_debug_file(Dwfl_Module *handle, void **data, const char *name, Dwarf_Addr base,
                           const char *file, const char *link, GElf_Word checksum, char **path)
{
    const char *found = symbols_debug_path(*data);
    Dwarf_Addr bias;
    dwfl_module_info(handle, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
    /* Once it has the module's DWARF, libdw asks for the file that dwz has factored out of it. */
    if (!found || bias != (Dwarf_Addr)-1)
        return dwfl_build_id_find_debuginfo(handle, data, name, base, file, link, checksum, path);
    *path = strdup(found);
    return open(found, O_RDONLY | O_CLOEXEC);
}

/* libdw takes one machine for good. */
static bool set_up(struct unwinder *unwinder, enum isa isa)
{
    static const Dwfl_Callbacks files = {.find_elf = open_module,
                                         .find_debuginfo = open_debug_file};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = list_no_threads,
                                                  .get_thread = find_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    Dwfl *dwfl = dwfl_begin(&files);
    if (!dwfl)
        return false;
    dwfl_end(unwinder->dwfl);
    elf_end(unwinder->elf);
    unwinder->dwfl = dwfl;
    unwinder->isa = isa;
    unwinder->machine = postmortem_machine_of(isa);
    /* The two classes of header begin alike. */
    unwinder->header =
        (Elf64_Ehdr){{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,
                      isa_word_size(isa) == 4 ? ELFCLASS32 : ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                     ET_EXEC,
                     unwinder->machine->elf_machine,
                     EV_CURRENT};
    unwinder->elf = elf_memory((char *)&unwinder->header, sizeof unwinder->header);
    return unwinder->elf && dwfl_attach_state(dwfl, unwinder->elf, 1, &threads, unwinder);
}

int unwinder_create(struct unwinder **created)
{
    struct unwinder *unwinder = calloc(1, sizeof *unwinder);
    if (!unwinder)
        return fail_memory();
    if (!set_up(unwinder, host_isa())) {
        unwinder_destroy(unwinder);
        return fail(ERROR_SYSTEM, "cannot set up libdw for unwinding: %s", dwfl_errmsg(-1));
    }
    *created = unwinder;
    return 0;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    dwfl_end(unwinder->dwfl);
    elf_end(unwinder->elf);
    module_store_destroy(unwinder->copies);
    free(unwinder);
}

static void report_module(Dwfl *dwfl, const struct module *module, uint64_t base)
{
    Dwfl_Module *handle = dwfl_report_module(dwfl, module->path, base, base + module->extent);
    void **data;
    if (dwfl_module_info(handle, &data, NULL, NULL, NULL, NULL, NULL, NULL))
        *data = (void *)module;
}

/* libdw keeps what it has read of a module that is reported again. */
void unwinder_load(struct unwinder *unwinder, const struct space *space)
{
    const struct module *first = space_count(space) ? space_at(space, 0)->module : NULL;
    if (first && first->isa != unwinder->isa)
        set_up(unwinder, first->isa);
    Dwfl *dwfl = unwinder->dwfl;
    dwfl_report_begin(dwfl);
    for (size_t i = 0; i < space_count(space); i++)
        if (space_at(space, i)->module)
            report_module(dwfl, space_at(space, i)->module, space_at(space, i)->base);
    dwfl_report_end(dwfl, NULL, NULL);
}

static bool has_unwind_rule(Dwfl *dwfl, uint64_t address)
{
    Dwarf_Addr bias;
    Dwarf_CFI *rules = dwfl_module_eh_cfi(dwfl_addrmodule(dwfl, address), &bias);
    Dwarf_Frame *rule = NULL;
    bool found = rules && dwarf_cfi_addrframe(rules, address - bias, &rule) == 0;
    free(rule);
    return found;
}

/* Generated code is in no space. */
static bool is_executable(pid_t pid, uint64_t address)
{
    struct mappings mappings = {0};
    const struct mapping *mapping =
        mappings_init(&mappings, pid) == 0 ? mappings_find(&mappings, address) : NULL;
    bool found = mapping && mapping->protection & PROT_EXEC;
    mappings_finish(&mappings);
    return found;
}

/* Without a rule libdw guesses, and outside the scope lie the ends of coroutines. */
static bool proves_smashing(const struct unwinder *unwinder, uint64_t return_address)
{
    const struct frame *callee = &unwinder->frames->items[unwinder->frames->count - 1];
    return callee->in_scope && has_unwind_rule(unwinder->dwfl, callee->address) &&
           !is_executable(unwinder->state->tid, return_address);
}

static bool is_in_code_cache(pid_t pid, uint64_t address)
{
    struct mappings mappings = {0};
    const struct mapping *mapping =
        mappings_init(&mappings, pid) == 0 ? mappings_find(&mappings, address) : NULL;
    bool found = mapping && strstr(mapping->path, "memfd:" CODE_CACHE_NAME);
    mappings_finish(&mappings);
    return found;
}

/* The code that keeps a replaced function's registers has only a frame pointer. */
static bool step_over_guard(struct unwinder *unwinder, Dwfl_Frame *step, uint64_t pc)
{
    struct runner_crash caller = *unwinder->state;
    uint64_t *registers = caller.registers;
    if (!is_in_code_cache(caller.tid, pc))
        return false;
    for (unsigned i = 0; i < unwinder->machine->register_count; i++)
        dwfl_frame_reg(step, i, &registers[i]);
    uint64_t frame = registers[unwinder->machine->frame_pointer];
    uint64_t size = isa_word_size(unwinder->isa);
    registers[unwinder->machine->stack_pointer] = frame + 2 * size;
    if (!read_word(NULL, frame, &registers[unwinder->machine->frame_pointer], unwinder) ||
        !read_word(NULL, frame + size, &caller.pc, unwinder))
        return false;
    caller.pc--;
    unwinder->past_guard = caller;
    return true;
}

static int add_frame(Dwfl_Frame *step, void *argument)
{
    struct unwinder *unwinder = argument;
    Dwarf_Addr pc;
    bool is_exact = false;
    if (!dwfl_frame_pc(step, &pc, NULL))
        return DWARF_CB_ABORT;
    /* This unwinds one step further, and so may fail at the last frame. */
    if (!dwfl_frame_pc(step, &pc, &is_exact))
        is_exact = false;
    is_exact = is_exact || pc == unwinder->state->pc;
    if (range_holds(unwinder->vdso, pc))
        return DWARF_CB_OK;
    struct frame frame = frame_at(unwinder->state->space, pc - !is_exact);
    if (!frame.module && !is_exact && unwinder->frames->count) {
        unwinder->has_met_guard = step_over_guard(unwinder, step, pc);
        if (!unwinder->has_met_guard && proves_smashing(unwinder, pc))
            unwinder->result = UNWIND_SMASHED;
        return DWARF_CB_ABORT;
    }
    if (dwfl_frame_reg(step, unwinder->machine->stack_pointer, &unwinder->last_sp) != 0)
        unwinder->last_sp = 0;
    unwinder->result = vec_push(unwinder->frames, frame);
    return unwinder->result < 0 || unwinder->frames->count >= unwinder->limit ? DWARF_CB_ABORT
                                                                              : DWARF_CB_OK;
}

/* A C library without unwind rules, such as musl, hides the frame that called it. The nearest
 * return address behind a call that leaves the scope is the best guess. */
static int search_for_caller(struct unwinder *unwinder)
{
    const struct runner_crash *state = unwinder->state;
    uint64_t top = state->registers[unwinder->machine->stack_pointer];
    Dwarf_Word word;
    for (size_t i = 0; i < SEARCHED_WORDS &&
                       read_word(NULL, top + i * isa_word_size(unwinder->isa), &word, unwinder);
         i++) {
        struct frame frame = frame_at(state->space, word - 1);
        if (frame.in_scope && frame_calls_runtime(&frame))
            return vec_push(unwinder->frames, frame);
    }
    return 0;
}

static bool calls_function_of(struct unwinder *unwinder, const struct frame *caller,
                              const struct frame *callee)
{
    Dwarf_Word target;
    bool is_slot;
    if (!frame_call_operand(caller, &target, &is_slot) ||
        (is_slot && !read_word(NULL, target, &target, unwinder)))
        return false;
    return target == callee->address - callee->offset + frame_function(callee).start;
}

/* Code in scope may lack unwind rules too, as Rust's does with panic=abort. The stack is full of
 * stale return addresses, so only one behind a call of this very function will do. */
static bool find_verified_caller(struct unwinder *unwinder, struct runner_crash *caller)
{
    const frame_list *frames = unwinder->frames;
    if (unwinder->result != UNWIND_DONE || !frames->count || frames->count >= unwinder->limit)
        return false;
    const struct frame *callee = &frames->items[frames->count - 1];
    if (!callee->in_scope || has_unwind_rule(unwinder->dwfl, callee->address))
        return false;
    Dwarf_Word word;
    uint64_t slot = unwinder->last_sp;
    for (size_t i = 0; slot && i < SEARCHED_WORDS; i++) {
        /* On a stack that has run out, the search starts in the guard page. */
        bool is_readable = read_word(NULL, slot, &word, unwinder);
        slot += isa_word_size(unwinder->isa);
        if (!is_readable)
            continue;
        struct frame frame = frame_at(caller->space, word - 1);
        if (calls_function_of(unwinder, &frame, callee)) {
            *caller = (struct runner_crash){caller->pid, caller->tid, .pc = frame.address,
                                            .space = caller->space, .isa = caller->isa};
            caller->registers[unwinder->machine->stack_pointer] = slot;
            return true;
        }
    }
    return false;
}

static bool is_stuck_out_of_scope(const struct unwinder *unwinder)
{
    const frame_list *frames = unwinder->frames;
    vec_each (frame, frames)
        if (frame->in_scope)
            return false;
    return frames->count && frames->count < unwinder->limit && frames->items->module &&
           !has_unwind_rule(unwinder->dwfl, frames->items->address);
}

/* `start` is the unwinder's state. Each round adds a frame, so the limit on those ends it. */
static void walk_from(struct unwinder *unwinder, struct runner_crash *start)
{
    for (;; *start = unwinder->past_guard) {
        unwinder->has_met_guard = false;
        dwfl_getthread_frames(unwinder->dwfl, start->tid, add_frame, unwinder);
        if (!unwinder->has_met_guard)
            return;
    }
}

/* A 32-bit program makes its system calls there, and comes back from signals. Such frames are only
 * passed through, so that stacks are as in 64 bits. */
static int load_vdso(struct unwinder *unwinder, pid_t tid)
{
    struct mappings mappings = {0};
    unwinder->vdso = (struct range){0};
    if (unwinder->isa == ISA_X86_32 && mappings_init(&mappings, tid) == 0)
        vec_each (mapping, &mappings.list)
            if (strcmp(mapping->path, "[vdso]") == 0)
                unwinder->vdso = mapping->addresses;
    mappings_finish(&mappings);
    struct range vdso = unwinder->vdso;
    if (!vdso.end || dwfl_addrmodule(unwinder->dwfl, vdso.start))
        return 0;
    uint8_t bytes[MAX_VDSO_SIZE];
    size_t size = process_read(tid, vdso.start, bytes, MIN(vdso.end - vdso.start, sizeof bytes));
    const struct module *module;
    if (!unwinder->copies && module_store_create(&unwinder->copies) < 0)
        return -ERROR_MEMORY;
    if (module_store_add_bytes(unwinder->copies, "[vdso]", bytes, size, &module) < 0)
        return 0;
    dwfl_report_begin_add(unwinder->dwfl);
    report_module(unwinder->dwfl, module, vdso.start);
    dwfl_report_end(unwinder->dwfl, NULL, NULL);
    return 0;
}

int unwinder_walk(struct unwinder *unwinder, const struct runner_crash *state, size_t limit,
                  frame_list *frames)
{
    if (load_vdso(unwinder, state->tid) < 0)
        return -ERROR_MEMORY;
    unwinder->frames = frames;
    unwinder->limit = limit;
    unwinder->result = UNWIND_DONE;
    unwinder->window = (struct range){0};
    struct runner_crash caller = *state;
    unwinder->state = &caller;
    walk_from(unwinder, &caller);
    for (int i = 0; i < MAX_SEARCHES && find_verified_caller(unwinder, &caller); i++)
        walk_from(unwinder, &caller);
    unwinder->state = state;
    return unwinder->result == UNWIND_DONE && is_stuck_out_of_scope(unwinder)
               ? search_for_caller(unwinder)
               : unwinder->result;
}

/* libdw goes by .debug_aranges alone, which clang does not write. */
static Dwarf_Die *find_unit(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            break;
    return unit;
}

static const char *inlined_function(Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Die *scopes = NULL;
    int count = dwarf_getscopes(unit, address, &scopes);
    const char *name = NULL;
    for (int i = 0; i < count && !name; i++)
        if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine)
            name = dwarf_diename(&scopes[i]);
    free(scopes);
    return name;
}

struct source_line unwinder_source_line(struct unwinder *unwinder, uint64_t address)
{
    struct source_line found = {0};
    Dwfl_Module *module = dwfl_addrmodule(unwinder->dwfl, address);
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = module ? find_unit(module, address, &bias) : NULL;
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    if (line) {
        found.file = dwarf_linesrc(line, NULL, NULL);
        dwarf_lineno(line, &found.line);
        found.inlined = inlined_function(unit, address - bias);
    }
    return found;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
    return value;
}

size_t unwinder_source_lines(struct unwinder *unwinder, uint64_t address, struct source_line *lines,
                             size_t limit)
{
    lines[0] = unwinder_source_line(unwinder, address);
    if (!lines[0].inlined)
        return lines[0].file != NULL;
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = find_unit(dwfl_addrmodule(unwinder->dwfl, address), address, &bias);
    Dwarf_Die *innermost = NULL, *scopes = NULL;
    Dwarf_Files *files;
    int count = 0;
    /* The first list goes on from an inlined function to where it is defined. */
    if (dwarf_getscopes(unit, address - bias, &innermost) > 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0)
        count = dwarf_getscopes_die(innermost, &scopes);
    size_t depth = 1;
    for (Dwarf_Die *scope = scopes; count-- > 0 && depth < limit; scope++) {
        if (dwarf_tag(scope) != DW_TAG_inlined_subroutine)
            continue;
        Dwarf_Attribute name;
        lines[depth - 1].inlined =
            dwarf_formstring(dwarf_attr_integrate(scope, DW_AT_linkage_name, &name))
                ?: dwarf_diename(scope);
        lines[depth++] = (struct source_line){
            dwarf_filesrc(files, number_of(scope, DW_AT_call_file), NULL, NULL),
            .line = (int)number_of(scope, DW_AT_call_line)};
    }
    free(innermost);
    free(scopes);
    return depth;
}
