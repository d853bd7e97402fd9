#include "forkserver/process/early_returns.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "arch/instruction.h"
#include "base/error.h"
#include "base/process.h"
#include "image/dynamic.h"
#include "image/starter.h"
#include "image/symbols.h"

void early_returns_begin(struct early_returns *returns, uint64_t entry)
{
    returns->entry = returns->list.count ? entry : 0;
    vec_each (item, &returns->list)
        *item = (struct early_return){item->location, item->value};
}

/* A constructor may have unloaded the library. */
static void lift(struct early_return *item, pid_t pid)
{
    uint8_t code[CPU_BREAKPOINT_SIZE];
    if (item->address && process_read(pid, item->address, code, sizeof code) == sizeof code &&
        memcmp(code, host_breakpoint(), sizeof code) == 0)
        process_patch(pid, item->address, item->original, sizeof code);
    item->address = 0;
}

static const struct early_return *find_at(const struct early_returns *returns, uint64_t address)
{
    vec_each (item, &returns->list)
        if (item->address && item->address == address)
            return item;
    return NULL;
}

/* As for redirects, an export prevails over another library's local symbol. What is wrong with a
 * location is told at the entry point. */
static int plant(struct early_returns *returns, struct early_return *item, pid_t pid,
                 const struct module *module, uint64_t base)
{
    const struct location *location = item->location;
    bool is_executable = base + module->entry == returns->entry;
    uint64_t offset;
    if (item->is_settled || location_find(location, module, is_executable, &offset) <= 0)
        return 0;
    item->is_settled =
        is_executable || location->module || dynamic_exports(module, location->symbol);
    if (item->address && !item->is_settled)
        return 0;
    lift(item, pid);
    const struct symbol *function = symbols_at(module, offset);
    if (!module_is_code(module, offset) || (function && function->offset != offset) ||
        symbols_is_resolver(module, offset) || find_at(returns, base + offset) ||
        process_read(pid, base + offset, item->original, CPU_BREAKPOINT_SIZE) !=
            CPU_BREAKPOINT_SIZE)
        return 0;
    item->address = base + offset;
    return process_patch(pid, item->address, host_breakpoint(), CPU_BREAKPOINT_SIZE);
}

static bool is_settled(const struct early_returns *returns)
{
    vec_each (item, &returns->list)
        if (!item->is_settled)
            return false;
    return true;
}

/* The loader has copies of the C library's functions, which it needs as they are. */
static int search_modules(struct early_returns *returns, pid_t pid)
{
    struct mappings mappings = {0};
    int result = returns->modules ? 0 : module_store_create(&returns->modules);
    result = result ?: mappings_init(&mappings, pid);
    vec_each (mapping, &mappings.list) {
        const struct module *module;
        uint64_t base;
        if (result < 0 || !(mapping->protection & PROT_EXEC) || mapping->path[0] != '/' ||
            module_store_open(returns->modules, mapping->path, &module) < 0 ||
            starter_is_loader(module) ||
            !module_base_from_mapping(module, mapping->addresses.start, mapping->file_offset,
                                      &base))
            continue;
        vec_each (item, &returns->list)
            result = result ?: plant(returns, item, pid, module, base);
    }
    mappings_finish(&mappings);
    return result;
}

static bool makes_task(long number)
{
    return number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork;
}

int early_returns_step(struct early_returns *returns, pid_t pid)
{
    struct __ptrace_syscall_info call = {0};
    if (!returns->entry || ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call) < 0 ||
        call.op != PTRACE_SYSCALL_INFO_ENTRY)
        return 0;
    long number = host_identify_call(call.arch, (long)call.entry.nr).number;
    /* Another thread or process is not traced, and would die of a breakpoint. */
    if (makes_task(number))
        early_returns_end(returns, pid);
    /* A loader closes each file once it has mapped it. */
    return number == SYS_close && !is_settled(returns) ? search_modules(returns, pid) : 0;
}

bool early_returns_take_trap(const struct early_returns *returns, pid_t pid)
{
    struct cpu_state cpu;
    if (!returns->entry || !host_get_registers(pid, &cpu))
        return false;
    const struct early_return *item = find_at(returns, cpu.pc - CPU_BREAKPOINT_ADVANCE);
    uint64_t sp = *cpu_sp(&cpu), top = 0, after, word = isa_word_size(host_get_mode(pid));
    if (!item || process_read(pid, sp, &top, word) != word)
        return false;
    /* The return point is read from a copy of the stack's top, in this process. */
    *cpu_sp(&cpu) = (uintptr_t)&top;
    cpu_return_point(&cpu, &cpu.pc, &after);
    *cpu_sp(&cpu) = sp + MIN(after - (uintptr_t)&top, word);
    cpu.registers[REGISTER_RESULT] = word < sizeof top ? (uint32_t)item->value : item->value;
    return host_set_registers(pid, &cpu);
}

void early_returns_end(struct early_returns *returns, pid_t pid)
{
    vec_each (item, &returns->list)
        lift(item, pid);
    returns->entry = 0;
}

void early_returns_finish(struct early_returns *returns)
{
    vec_finish(&returns->list);
    module_store_destroy(returns->modules);
    *returns = (struct early_returns){0};
}
