#include "image/code.h"

#include <elf.h>
#include <string.h>

#include "base/text.h"
#include "image/elf.h"
#include "image/symbols.h"

enum {
    MIN_ENTRY_STEPS = 8,
    MAX_ENTRY_STEPS = 40,
    MAX_ENTRY_GAP = 32, /* bytes of padding */
};

bool code_decode(const struct module *module, uint64_t offset, struct insn *insn)
{
    size_t available;
    const uint8_t *bytes = module_bytes_at(module, offset, &available);
    return bytes && insn_classify(module->isa, bytes, available, offset, insn);
}

static const char *symbol_name(const struct module *module, uint64_t offset)
{
    const struct symbol *symbol = symbols_at(module, offset);
    return symbol && symbol->offset == offset ? symbol->name : NULL;
}

/* A static program calls memcpy and its kin through stubs, whose slots are set by resolvers. The
 * relocations that say so lie in the first segment, and start with the slot's address. */
static const char *resolver_name(const struct module *module, uint64_t stub)
{
    size_t size;
    uint64_t slot;
    const uint8_t *bytes =
        module->interpreter || module->soname ? NULL : module_bytes_at(module, stub, &size);
    if (!bytes ||
        !insn_find_stub_slot(module->isa, bytes, size, module->link_base + stub, module->got,
                             &slot) ||
        !(bytes = module_bytes_at(module, 0, &size)))
        return NULL;
    /* There, the slot itself starts with the resolver. */
    uint64_t resolver;
    if (module->isa == ISA_X86_32)
        return elf_read(module, slot - module->link_base, sizeof(uint32_t), &resolver) &&
                       symbols_is_resolver(module, resolver - module->link_base)
                   ? symbol_name(module, resolver - module->link_base)
                   : NULL;
    Elf64_Rela relocation;
    const uint8_t *found = memmem(bytes, size, &slot, sizeof slot);
    if (!found || found + sizeof relocation > bytes + size)
        return NULL;
    memcpy(&relocation, found, sizeof relocation);
    return symbol_name(module, relocation.r_addend - module->link_base);
}

const char *code_callee_name(const struct module *module, uint64_t offset)
{
    const char *name = symbols_import_at(module, offset) ?: symbol_name(module, offset);
    return name ?: resolver_name(module, offset);
}

bool code_callee_exits(const struct module *module, uint64_t offset)
{
    static const char *const names[] = {
        "abort",
        "exit",
        "_exit",
        "_Exit",
        "quick_exit",
        "pthread_exit",
        "err",
        "errx",
        "longjmp",
        "_longjmp",
        "siglongjmp",
        "__longjmp_chk",
        "__assert_fail",
        "__cxa_throw",
        "__cxa_rethrow",
        "__stack_chk_fail",
        "__stack_chk_fail_local",
        "_Unwind_Resume",
        "_ZSt9terminatev",
        "__libc_start_main",
    };
    const char *name = code_callee_name(module, offset);
    for (size_t i = 0; name && i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    /* std::__throw_length_error and its kin. */
    return name && text_starts_with(name, "_ZSt") && strstr(name, "__throw_");
}

/* The entry code sets up several arguments, and then leaves for good: glibc's by a call with a trap
 * or an abort behind it, musl's from a second function next to the first. */
static uint64_t find_start_main(const struct module *module)
{
    bool is_in_second = false;
    struct insn insn, next;
    uint64_t offset = module->entry;
    for (int steps = 0; steps < MAX_ENTRY_STEPS && code_decode(module, offset, &insn); steps++) {
        offset += insn.size;
        if (insn.class == INSN_OTHER || code_only_gets_pc(module, offset - insn.size, &insn))
            continue;
        if ((insn.class != INSN_CALL && insn.class != INSN_JUMP) || insn.target < offset)
            break;
        if (is_in_second || insn.target - offset > MAX_ENTRY_GAP) {
            bool is_last = is_in_second || (code_decode(module, offset, &next) &&
                                            (next.class == INSN_STOP || next.class == INSN_CALL));
            return is_last && steps >= MIN_ENTRY_STEPS ? insn.target : UINT64_MAX;
        }
        is_in_second = true;
        offset = insn.target;
    }
    return UINT64_MAX;
}

static uint64_t find_runtime_start(const struct module *module)
{
    uint64_t start = find_start_main(module);
    const struct symbol *symbol = symbols_at(module, start), *own = symbols_find(module, "main");
    bool is_refuted =
        (symbol && !strstr(symbol->name, "libc_start_main")) || (own && own->offset > start);
    return is_refuted ? UINT64_MAX : start;
}

uint64_t code_runtime_start(const struct module *module)
{
    /* Every frame of a stack asks, and a process has one static module at most. */
    static _Thread_local uint64_t known_identity, known_start;
    if (module->interpreter || module->soname || !module->entry)
        return UINT64_MAX;
    if (!known_start || known_identity != module->identity)
        known_start = find_runtime_start(module);
    known_identity = module->identity;
    return known_start;
}

bool code_find_section(Elf *elf, const char *name, struct range *addresses)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            strcmp(elf_strptr(elf, names, header.sh_name) ?: "", name) != 0)
            continue;
        if (addresses)
            *addresses = (struct range){header.sh_addr, header.sh_addr + header.sh_size};
        return true;
    }
    return false;
}

bool code_read_arm(const struct module *module, const struct jump_table *table, uint64_t index,
                   uint64_t *offset)
{
    uint64_t entry, sign = (uint64_t)table->is_signed << (8 * table->entry_size - 1);
    if (!elf_read(module, table->address - module->link_base + index * table->entry_size,
                  table->entry_size, &entry))
        return false;
    *offset = table->base + (((entry ^ sign) - sign) << table->shift) - module->link_base;
    return module_is_code(module, *offset);
}
