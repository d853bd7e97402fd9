#include "shadow/modules.h"

#include <dwarf.h>

#include "shadow/bytes.h"
#include "shadow/functions.h"
#include "shadow/libc.h"
#include "shadow/system.h"

/* glibc's from 2.35, which takes no lock. */
static int (*find_object)(void *, struct dl_find_object *);
static unsigned searching, pauses;
static struct heap_program executable;

/* A static program, or one from musl-gcc, has no index of its unwind table. This one says to search
 * the table itself. */
static struct __attribute__((packed)) {
    uint8_t version, table_encoding, count_encoding, index_encoding;
    uint64_t table;
} empty_index = {1, DW_EH_PE_udata8, DW_EH_PE_omit, DW_EH_PE_omit};

struct search {
    uintptr_t address;
    struct module *module;
};

void modules_init(void)
{
    const char *version = LIBC_HAS(gnu_get_libc_version) ? gnu_get_libc_version() : "0.0";
    uint64_t major = bytes_number(&version, 10);
    version++;
    if (major * 100 + bytes_number(&version, 10) >= 235)
        find_object = functions_find("_dl_find_object");
}

void modules_describe(const struct heap_program *program)
{
    executable = *program;
    empty_index.table = program->unwind_table;
    if (!program->unwind_index && program->unwind_table)
        executable.unwind_index = (uintptr_t)&empty_index;
}

static int visit(struct dl_phdr_info *info, UNUSED size_t size, void *context)
{
    const struct search *search = context;
    struct module module = {info->dlpi_name ?: "", info->dlpi_addr};
    bool holds = false;
    for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
         each++) {
        uintptr_t start = module.bias + each->p_vaddr;
        holds |= each->p_type == PT_LOAD && search->address - start < each->p_memsz;
        if (each->p_type == PT_GNU_EH_FRAME)
            module.unwind_index = start;
    }
    if (holds)
        *search->module = module;
    return holds;
}

static bool find_in_checker(struct search *search)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)__ehdr_start;
    struct dl_phdr_info own = {(uintptr_t)header, executable.library,
                               (const ElfW(Phdr) *)(__ehdr_start + header->e_phoff),
                               header->e_phnum};
    return visit(&own, sizeof(own), search);
}

bool module_find(uintptr_t address, struct module *module)
{
    struct search search = {address, module};
    if (range_holds(executable.addresses, address)) {
        *module = (struct module){executable.path, executable.bias, executable.unwind_index};
        return true;
    }
    if (control.is_static)
        return find_in_checker(&search);
    if (find_object) {
        struct dl_find_object found;
        if (find_object((void *)address, &found) != 0)
            return false;
        *module = (struct module){found.dlfo_link_map->l_name, found.dlfo_link_map->l_addr,
                                  (uintptr_t)found.dlfo_eh_frame};
        return true;
    }
    /* To wait for the fork could be to wait with the loader's lock held. The unwinder aborts
     * unless it finds its own code. */
    __atomic_add_fetch(&searching, 1, __ATOMIC_SEQ_CST);
    bool is_found = __atomic_load_n(&pauses, __ATOMIC_SEQ_CST) ? find_in_checker(&search)
                                                               : dl_iterate_phdr(visit, &search);
    __atomic_sub_fetch(&searching, 1, __ATOMIC_SEQ_CST);
    return is_found;
}

bool module_holds_both(const void *one, const void *other)
{
    struct module first, second;
    return module_find((uintptr_t)one, &first) && module_find((uintptr_t)other, &second) &&
           first.bias == second.bias;
}

void modules_pause(void)
{
    __atomic_add_fetch(&pauses, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&searching, __ATOMIC_SEQ_CST))
        sys(SYS_sched_yield);
}

void modules_resume(void)
{
    __atomic_sub_fetch(&pauses, 1, __ATOMIC_SEQ_CST);
}

void modules_resume_in_child(void)
{
    searching = pauses = 0;
}
