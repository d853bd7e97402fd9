#include "arch/host.h"

#include <errno.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "arch/x86_64/codegen/emit.h"
#include "arch/x86_64/i386/numbers.h"
#include "arch/x86_64/segments.h"
#include "config.h"

#define AT(name) offsetof(struct user_regs_struct, name)

static const uint8_t register_offsets[X86_REGISTER_COUNT] = {
    AT(rax), AT(rcx), AT(rdx), AT(rbx), AT(rsp), AT(rbp), AT(rsi), AT(rdi),
    AT(r8),  AT(r9),  AT(r10), AT(r11), AT(r12), AT(r13), AT(r14), AT(r15),
};

enum {
    PUSH_EBP = 0x55
};

static const uint8_t int_0x80[] = {0xcd, 0x80};

enum isa host_isa(void)
{
    return ISA_X86_64;
}

bool host_runs(enum isa isa)
{
    return isa == ISA_X86_64 || (HAVE_I386 && isa == ISA_X86_32);
}

const char *host_name(void)
{
    return "x86-64";
}

const uint8_t *host_breakpoint(void)
{
    static const uint8_t int3 = 0xcc;
    return &int3;
}

static unsigned long long *register_in(struct user_regs_struct *registers, unsigned index)
{
    return (unsigned long long *)((char *)registers + register_offsets[index]);
}

static enum isa mode_of(const struct user_regs_struct *registers)
{
    return registers->cs == SEGMENT_CODE_32 ? ISA_X86_32 : ISA_X86_64;
}

/* Unlike PTRACE_GETREGSET, this has one layout for threads of both modes. */
static bool read_registers(pid_t tid, struct user_regs_struct *registers)
{
    if (ptrace(PTRACE_GETREGS, tid, NULL, registers) < 0)
        return false;
    errno = ENOEXEC;
    return host_runs(mode_of(registers));
}

enum isa host_get_mode(pid_t tid)
{
    struct user_regs_struct registers;
    return read_registers(tid, &registers) ? mode_of(&registers) : ISA_X86_64;
}

bool host_set_mode(pid_t tid, enum isa isa)
{
    long selector = isa == ISA_X86_32 ? SEGMENT_CODE_32 : SEGMENT_CODE_64;
    return ptrace(PTRACE_POKEUSER, tid, AT(cs), selector) == 0;
}

bool host_get_registers(pid_t tid, struct cpu_state *cpu)
{
    struct user_regs_struct registers;
    if (!read_registers(tid, &registers))
        return false;
    uint64_t mask = mode_of(&registers) == ISA_X86_32 ? UINT32_MAX : UINT64_MAX;
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
        cpu->registers[i] = *register_in(&registers, i) & mask;
    cpu->flags = registers.eflags;
    cpu->pc = registers.rip;
    return true;
}

bool host_get_restart_registers(pid_t tid, struct cpu_state *cpu)
{
    /* ERESTARTSYS to ERESTART_RESTARTBLOCK, which only a tracer sees. */
    const long first_restart = 512, last_restart = 516;
    struct user_regs_struct registers;
    if (!read_registers(tid, &registers) || !host_get_registers(tid, cpu))
        return false;
    long error = -(long)registers.rax;
    if ((long)registers.orig_rax >= 0 &&
        (error == EINTR || (error >= first_restart && error <= last_restart))) {
        cpu->registers[X86_RAX] = registers.orig_rax;
        cpu->pc -= CPU_SYSCALL_SIZE;
    }
    return true;
}

bool host_set_registers(pid_t tid, const struct cpu_state *cpu)
{
    struct user_regs_struct registers;
    if (!read_registers(tid, &registers))
        return false;
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
        *register_in(&registers, i) = cpu->registers[i];
    registers.eflags = cpu->flags;
    registers.rip = cpu->pc;
    return ptrace(PTRACE_SETREGS, tid, NULL, &registers) == 0;
}

void host_load_syscall(struct cpu_state *cpu, long number, const uint64_t arguments[6])
{
    cpu->registers[X86_RAX] = number;
    for (unsigned i = 0; i < 6; i++)
        cpu->registers[cpu_syscall_register(i)] = arguments[i];
}

/* Linux does not turn indirect branch tracking on for programs. */
bool host_is_guarded(UNUSED pid_t pid, UNUSED uint64_t address)
{
    return false;
}

struct host_code host_syscall_and_trap(void)
{
    struct host_code code = {0};
    struct emitter out = {.cursor = code.bytes, .end = code.bytes + sizeof code.bytes};
    emit_syscall(&out);
    emit_bytes(&out, host_breakpoint(), CPU_BREAKPOINT_SIZE);
    code.size = out.address;
    return code;
}

/* The 64-bit call would look for room above 4 GiB, where a 32-bit program can have no memory. */
struct host_code host_prepare_syscall(enum isa isa, struct cpu_state *cpu, long number,
                                      const uint64_t arguments[6])
{
    static const uint8_t order[] = {X86_RBX, X86_RCX, X86_RDX, X86_RSI, X86_RDI, X86_RBP};
    const unsigned offset_unit = 4096;
    struct host_code code = host_syscall_and_trap();
    if (isa != ISA_X86_32 || number != SYS_mmap || (arguments[3] & MAP_FIXED)) {
        host_load_syscall(cpu, number, arguments);
        return code;
    }
    cpu->registers[X86_RAX] = I386_mmap2;
    for (size_t i = 0; i < COUNT_OF(order); i++)
        cpu->registers[order[i]] = arguments[i];
    cpu->registers[X86_RBP] /= offset_unit;
    memcpy(code.bytes, int_0x80, sizeof int_0x80);
    return code;
}

struct host_call_code host_kernel_entry(enum isa isa)
{
    const struct host_call_code entry = {
        {{PREFIX_DS, PREFIX_DS, PREFIX_DS, PREFIX_DS, PUSH_EBP, int_0x80[0], int_0x80[1]}, 7},
        0,
        5};
    return isa == ISA_X86_32 ? entry : (struct host_call_code){0};
}

/* It goes `push ebp`, a move, sysenter or syscall, and then int 0x80, to restart a call by. The
 * first three become one long push, in whose place a patch fits. The unwind table stays true. */
void host_simplify_kernel_entry(struct host_code *code)
{
    const struct host_call_code entry = host_kernel_entry(ISA_X86_32);
    uint8_t *call = memmem(code->bytes, code->size, int_0x80, sizeof int_0x80);
    if (call && call >= code->bytes + entry.call && *(call - entry.call) == PUSH_EBP)
        memcpy(call - entry.call, entry.code.bytes, entry.call);
}

/* Syscall user dispatch lets the call pass where it is. Unwinders know a signal frame by these very
 * bytes, so they stay as they are. What follows them is never reached. */
size_t host_move_signal_return(struct host_code *code)
{
    const uint8_t nop = 0x90;
    const uint8_t *call = memmem(code->bytes, code->size - sizeof nop, int_0x80, sizeof int_0x80);
    if (!call)
        return 0;
    memmove(code->bytes + sizeof nop, code->bytes, call + sizeof int_0x80 - code->bytes);
    code->bytes[0] = nop;
    return sizeof nop;
}

/* That of i386 takes two arguments. It begins as the function that it replaces, whose unwind table
 * stays in use. */
struct host_call_code host_syscall_function(enum isa isa, long number)
{
    static const uint8_t i386_before[] = {
        PUSH_EBP, 0x89, 0xe5, /* mov ebp, esp */
        0x53,                 /* push ebx */
        0x8b,     0x5d, 0x08, /* mov ebx, [ebp+8] */
        0x8b,     0x4d, 0x0c, /* mov ecx, [ebp+12] */
    };
    static const uint8_t i386_after[] = {0x5b /* pop ebx */, 0x5d /* pop ebp */};
    struct host_call_code function = {0};
    struct host_code *code = &function.code;
    struct emitter out = {.cursor = code->bytes, .end = code->bytes + sizeof code->bytes};
    if (isa == ISA_X86_32)
        emit_bytes(&out, i386_before, sizeof i386_before);
    function.previous = out.address;
    emit_constant(&out, X86_RAX, number);
    function.call = out.address;
    if (isa == ISA_X86_32) {
        emit_bytes(&out, int_0x80, sizeof int_0x80);
        emit_bytes(&out, i386_after, sizeof i386_after);
    } else {
        emit_syscall(&out);
    }
    emit_ret(&out, 0);
    code->size = out.address;
    return function;
}

const struct host_vdso_function *host_vdso_functions(enum isa isa)
{
    static const struct host_vdso_function functions[] = {
        {"__vdso_clock_gettime", SYS_clock_gettime},
        {"__vdso_gettimeofday", SYS_gettimeofday},
        {"__vdso_time", SYS_time},
        {"__vdso_getrandom", SYS_getrandom},
        {0},
    };
    static const struct host_vdso_function of_i386[] = {
        {"__vdso_clock_gettime", I386_clock_gettime},
        {"__vdso_clock_gettime64", I386_clock_gettime64},
        {"__vdso_gettimeofday", I386_gettimeofday},
        {"__vdso_time", I386_time},
        {0},
    };
    return isa == ISA_X86_32 ? of_i386 : functions;
}

struct host_call host_identify_call(uint32_t audit_arch, long number)
{
    /* Where a 64-bit time has a number of its own, that is the second. */
    static const struct {
        short own, numbers[2];
    } calls[] = {
        {SYS_clock_gettime, {I386_clock_gettime, I386_clock_gettime64}},
        {SYS_clock_nanosleep, {I386_clock_nanosleep, I386_clock_nanosleep_time64}},
        {SYS_futex, {I386_futex, I386_futex_time64}},
        {SYS_ppoll, {I386_ppoll, I386_ppoll_time64}},
        {SYS_pselect6, {I386_pselect6, I386_pselect6_time64}},
        {SYS_gettimeofday, {I386_gettimeofday}},
        {SYS_time, {I386_time}},
        {SYS_nanosleep, {I386_nanosleep}},
        {SYS_poll, {I386_poll}},
        {SYS_select, {I386__newselect}},
        {SYS_getrandom, {I386_getrandom}},
        {SYS_clone, {I386_clone}},
        {SYS_clone3, {I386_clone3}},
        {SYS_fork, {I386_fork}},
        {SYS_vfork, {I386_vfork}},
        {SYS_close, {I386_close}},
        {SYS_munmap, {I386_munmap}},
    };
    const uint8_t narrow = sizeof(uint32_t), wide = sizeof(uint64_t);
    if (audit_arch != AUDIT_ARCH_I386)
        return (struct host_call){number, wide, wide};
    for (size_t i = 0; number && i < COUNT_OF(calls); i++)
        if (number == calls[i].numbers[0] || number == calls[i].numbers[1])
            return (struct host_call){calls[i].own, number == calls[i].numbers[0] ? narrow : wide,
                                      narrow};
    return (struct host_call){-1, narrow, narrow};
}
