/* Starting a program with the sysroot's loader, or a script with its interpreter. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "forkserver/process/initial_stack.h"
#include "forkserver/process/loader.h"
#include "forkserver/process/sysroot.h"
#include "image/elf.h"

#define PURPOSE "load its program from --sysroot"
#define BLANKS " \t"

static bool read_script(const char *path, struct sysroot_start *start)
{
    char line[SCRIPT_LINE_SIZE] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool is_script = read(fd, line, sizeof line - 1) > 0 && text_starts_with(line, "#!");
    close(fd);
    line[strcspn(line, "\n")] = '\0';
    char *rest = text_trim(line + strlen("#!"));
    if (!is_script || !*rest)
        return false;
    snprintf(start->interpreter, sizeof start->interpreter, "%s", strsep(&rest, BLANKS));
    snprintf(start->argument, sizeof start->argument, "%s", rest ? text_trim(rest) : "");
    return true;
}

/* The machine's own tools keep their libraries. Another program from outside may have been built
 * for either. */
static bool belongs_inside(const struct tracee *tracee, const char *path, bool has_loader)
{
    const struct sysroot_tracer *tracer = &tracee->sysroot;
    if (sysroot_within(tracer->folder, path) || !(tracee->is_descendant || tracer->has_started))
        return true;
    return tracer->current.view.folder[0] && has_loader &&
           !sysroot_is_among(path, "/usr/\0/bin/\0/sbin/\0");
}

static void plan_program(struct tracee *tracee, char path[PATH_MAX])
{
    const char *folder = tracee->sysroot.folder;
    struct sysroot_view *view = &tracee->sysroot.next.view;
    struct module_store *store = NULL;
    const struct module *module;
    char loader[PATH_MAX] = "";
    if (module_store_create(&store) == 0 && module_store_open(store, path, &module) == 0 &&
        host_runs(module->isa) && module->interpreter)
        sysroot_find(folder, module->interpreter, loader);
    module_store_destroy(store);
    if (!belongs_inside(tracee, path, !loader[0] || access(loader, X_OK) == 0))
        return;
    snprintf(view->folder, sizeof view->folder, "%s", folder);
    if (loader[0] && access(path, X_OK) == 0) {
        memcpy(view->program, path, PATH_MAX);
        memcpy(path, loader, PATH_MAX);
    }
}

void sysroot_plan_exec(struct tracee *tracee, const char *directory, const char *name,
                       char started[PATH_MAX])
{
    struct sysroot_tracer *tracer = &tracee->sysroot;
    struct sysroot_start *next = &tracer->next;
    bool is_inside = tracer->current.view.folder[0];
    char path[PATH_MAX];
    *next = (struct sysroot_start){0};
    snprintf(next->name, sizeof next->name, "%s", name);
    if (!*name)
        snprintf(path, sizeof path, "%s", directory);
    else if (name[0] == '/' && !is_inside && !sysroot_within(tracer->folder, name))
        snprintf(path, sizeof path, "%s", name);
    else
        sysroot_find_from(tracer->folder, directory, name, path);
    /* Here, /proc/self is another process. */
    if (text_starts_with(path, "/proc/self/"))
        snprintf(path, sizeof path, "/proc/%d/%s", tracee->tid, name + strlen("/proc/self/"));
    /* The kernel is left to judge what has no name. */
    if (!realpath(path, started)) {
        started[0] = '\0';
        return;
    }
    if ((is_inside || sysroot_within(tracer->folder, started)) && access(started, X_OK) == 0 &&
        read_script(started, next))
        sysroot_find_from(tracer->folder, directory, next->interpreter, started);
    plan_program(tracee, started);
    if (!next->view.folder[0] && !next->interpreter[0])
        started[0] = '\0';
}

void sysroot_note_exec(struct sysroot_tracer *tracer)
{
    if (!tracer->folder)
        return;
    tracer->current = tracer->next;
    tracer->has_started = true;
    tracer->call.is_changed = false;
    tracer->is_pending = tracer->current.view.program[0] || tracer->current.interpreter[0];
    tracer->is_watching = !tracer->is_pending;
}

static int call(struct tracee *tracee, long number, uint64_t first, uint64_t second, uint64_t third)
{
    return tracee_syscall(tracee, PURPOSE, number, (const uint64_t[6]){first, second, third},
                          &(uint64_t){0});
}

static bool find_header(const struct module *module, uint32_t type, GElf_Phdr *header)
{
    for (int i = 0; gelf_getphdr(module->private->elf, i, header); i++)
        if (header->p_type == type)
            return true;
    return false;
}

/* The kernel has gone by the loader's wishes. A 32-bit program that states none is from before
 * there were any, and may execute all that it can read. */
static int allow_execution(struct tracee *tracee, const struct module *module)
{
    GElf_Phdr stack;
    bool states_wish = find_header(module, PT_GNU_STACK, &stack);
    if (states_wish ? !(stack.p_flags & PF_X) : module->isa != ISA_X86_32)
        return 0;
    uint64_t page = getpagesize();
    int result = call(tracee, SYS_mprotect, ALIGN_DOWN(*cpu_sp(&tracee->cpu), page), page,
                      PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN);
    if (result < 0 || states_wish)
        return result;
    return call(tracee, SYS_personality, personality(UINT32_MAX) | READ_IMPLIES_EXEC, 0, 0);
}

/* A program that may lie anywhere goes just below the heap, as the kernel would have it. */
static int choose_base(struct tracee *tracee, const struct module *module, uint64_t *base)
{
    const uint64_t alignment = 2 * MIB;
    *base = module->link_base;
    if (module->private->is_fixed)
        return 0;
    int result = tracee_syscall(tracee, PURPOSE, SYS_brk, (const uint64_t[6]){0}, base);
    *base = ALIGN_DOWN(*base - module->extent, alignment);
    return result;
}

static int load_program(struct tracee *tracee, const struct module *module,
                        struct initial_stack *stack, uint64_t *entry)
{
    GElf_Ehdr header;
    GElf_Phdr own;
    uint64_t base = 0, loader_entry = tracee->entry;
    struct mappings mappings = {0};
    struct loaded_image loader = {0};
    int result = mappings_init(&mappings, tracee->tid);
    if (result == 0 && !loaded_find(tracee->tid, &mappings, loader_entry, &loader))
        result = fail(ERROR_INPUT, "%s in the sysroot is no loader", module->interpreter);
    mappings_finish(&mappings);
    if (result == 0 && tracee->isa != module->isa)
        result = fail(ERROR_INPUT, "%s in the sysroot is for another architecture than %s",
                      module->interpreter, module->path);
    result = result ?: allow_execution(tracee, module);
    result = result ?: choose_base(tracee, module, &base);
    result = result ?: loader_map(tracee, module, &base);
    gelf_getehdr(module->private->elf, &header);
    bool lists_itself = find_header(module, PT_PHDR, &own);
    *entry = base + module->entry;
    initial_stack_set_auxiliary(
        stack, AT_PHDR, base + (lists_itself ? own.p_vaddr - module->link_base : header.e_phoff));
    initial_stack_set_auxiliary(stack, AT_PHNUM, header.e_phnum);
    initial_stack_set_auxiliary(stack, AT_ENTRY, *entry);
    initial_stack_set_auxiliary(stack, AT_BASE, loader.bias);
    return result;
}

static int insert_argument(struct initial_stack *stack, const char *text)
{
    word_list *arguments = &stack->arguments;
    int result = vec_push(arguments, 0);
    if (result < 0)
        return result;
    memmove(arguments->items + 1, arguments->items, (arguments->count - 1) * sizeof(uint64_t));
    return initial_stack_add_text(stack, text, arguments->items);
}

/* As the kernel does: the interpreter and the script take the place of the first argument. */
static int name_script(const struct sysroot_start *start, uint64_t name,
                       struct initial_stack *stack)
{
    if (stack->arguments.count)
        stack->arguments.items[0] = name;
    int result = start->argument[0] ? insert_argument(stack, start->argument) : 0;
    return result ?: insert_argument(stack, start->interpreter);
}

static int complete(struct tracee *tracee, struct initial_stack *stack, struct module_store *store)
{
    const struct sysroot_start *start = &tracee->sysroot.current;
    const struct module *module = NULL;
    uint64_t name, entry = tracee->entry;
    int result =
        start->view.program[0] ? module_store_open(store, start->view.program, &module) : 0;
    if (result == 0 && module)
        result = load_program(tracee, module, stack, &entry);
    result = result ?: initial_stack_add_text(stack, start->name, &name);
    if (result < 0)
        return result;
    initial_stack_set_auxiliary(stack, AT_EXECFN, name);
    result =
        call(tracee, SYS_prctl, PR_SET_NAME, name + (text_base_name(start->name) - start->name), 0);
    if (result == 0 && start->interpreter[0])
        result = name_script(start, name, stack);
    result = result ?: tracee_restore_entry(tracee);
    tracee->entry = entry;
    return result ?: initial_stack_write(stack, cpu_sp(&tracee->cpu));
}

int sysroot_complete_exec(struct tracee *tracee)
{
    struct module_store *store = NULL;
    struct initial_stack stack;
    int result =
        initial_stack_init(&stack, tracee->tid, *cpu_sp(&tracee->cpu), isa_word_size(tracee->isa));
    result = result ?: module_store_create(&store);
    result = result ?: complete(tracee, &stack, store);
    module_store_destroy(store);
    initial_stack_finish(&stack);
    tracee->sysroot.is_pending = false;
    tracee->sysroot.is_watching = true;
    return result;
}
