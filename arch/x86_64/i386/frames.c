/* The signal frames of 32-bit programs. A handler with SA_SIGINFO gets the newer kind, and returns
 * by rt_sigreturn; any other the older, and returns by sigreturn. */
#include <string.h>

#include "arch/x86_64/agent/context.h"
#include "arch/x86_64/agent/labels.h"
#include "arch/x86_64/i386/calls.h"
#include "arch/x86_64/i386/segment.h"

enum {
    CONTEXT_HAS_EXTENDED_STATE = 1,
    FS_KEEPER = X86_R15, /* in translated code; see widen.c */
    X87_REGISTERS = 8,
    X87_SIZE = 10,
};

/* struct sigcontext. */
struct narrow_context {
    uint32_t gs, fs, es, ds;
    uint32_t registers[X86_R8]; /* from edi down to eax */
    uint32_t trap, error, pc, cs, flags, sp, ss;
    uint32_t vectors, low_mask, fault_address;
};

struct __attribute__((packed)) return_code {
    uint8_t pop, move;
    uint32_t number;
    uint8_t call[CPU_SYSCALL_SIZE];
};

struct old_frame {
    uint32_t return_address, signal;
    struct narrow_context context;
    uint8_t unused[624];
    uint32_t high_mask;
    struct return_code code;
};

struct narrow_ucontext {
    uint32_t flags, link, stack[3];
    struct narrow_context context;
    uint32_t mask[2];
};

struct new_frame {
    uint32_t return_address, signal, info_address, ucontext_address;
    uint32_t info[sizeof(siginfo_t) / sizeof(uint32_t)];
    struct narrow_ucontext ucontext;
    uint8_t code[sizeof(struct return_code)]; /* without the pop */
};

/* ---- The x87 state ---- */

/* As fsave stores it. The vector state of a 64-bit frame follows; but where the two differ, this
 * one counts. Both are in the Intel SDM, volume 1, figure 8-9 and table 10-2. */
struct x87_header {
    uint32_t control, status, tags, pc, opcode_and_cs, operand, ds;
    uint8_t stack[X87_REGISTERS][X87_SIZE];
    uint16_t status_again, magic;
};

struct x87_area {
    uint16_t control, status, tags, opcode;
    uint64_t pc, operand;
    uint32_t vector_control[2];
    struct x87_number {
        uint64_t significand;
        uint16_t exponent;
    } stack[X87_REGISTERS];
};

enum x87_tag {
    TAG_VALID,
    TAG_ZERO,
    TAG_SPECIAL,
    TAG_EMPTY,
};

/* `index` is that of the physical register. */
static enum x87_tag tag_of(const struct x87_area *area, unsigned index)
{
    const unsigned top = area->status >> 11, largest_exponent = 0x7fff;
    const struct x87_number *number = &area->stack[(index - top) % X87_REGISTERS];
    unsigned exponent = number->exponent & largest_exponent;
    if (!(area->tags >> index & 1))
        return TAG_EMPTY;
    if (!exponent)
        return number->significand ? TAG_SPECIAL : TAG_ZERO;
    return exponent != largest_exponent && number->significand >> 63 ? TAG_VALID : TAG_SPECIAL;
}

static bool push_vectors(uint64_t address)
{
    const uint32_t reserved = 0xffff0000;
    struct x87_header header;
    struct x87_area area;
    if (!vectors_to_frame(address + sizeof header, sizeof header) ||
        !machine_copy(&area, (void *)(address + sizeof header), sizeof area))
        return false;
    header = (struct x87_header){
        reserved | area.control, reserved | area.status, reserved,     area.pc,
        SEGMENT_CODE_32,         area.operand,           SEGMENT_DATA, .status_again = area.status};
    for (unsigned i = 0; i < X87_REGISTERS; i++) {
        header.tags |= tag_of(&area, i) << 2 * i;
        memcpy(header.stack[i], &area.stack[i], X87_SIZE);
    }
    return machine_copy((void *)address, &header, sizeof header);
}

static bool pop_vectors(uint64_t address)
{
    struct x87_header header;
    if (!address)
        return vectors_from_frame(0);
    struct x87_area area, *in_frame = (struct x87_area *)(address + sizeof header);
    if (!machine_copy(&header, (void *)address, sizeof header) ||
        !machine_copy(&area, in_frame, sizeof area))
        return false;
    area.control = header.control;
    area.status = header.status;
    area.tags = 0;
    for (unsigned i = 0; i < X87_REGISTERS; i++) {
        area.tags |= ((header.tags >> 2 * i & TAG_EMPTY) != TAG_EMPTY) << i;
        memcpy(&area.stack[i], header.stack[i], X87_SIZE);
    }
    return machine_copy(in_frame, &area, sizeof area) && vectors_from_frame((uint64_t)in_frame);
}

/* ---- Frames ---- */

static struct narrow_context context_of(const struct cpu_state *cpu,
                                        const struct signal_frame *frame, uint64_t vectors)
{
    struct narrow_context context = {
        .gs = segment_gs(),
        /* A handler may give its context to setcontext(), which loads this. */
        .fs = machine_runs_native_code ? SEGMENT_HEAD : cpu->registers[FS_KEEPER],
        .es = SEGMENT_DATA,
        .ds = SEGMENT_DATA,
        .trap = frame->fault.trap,
        .error = frame->fault.error,
        .pc = cpu->pc,
        .cs = SEGMENT_CODE_32,
        .flags = cpu->flags,
        .sp = cpu->registers[X86_RSP],
        .ss = SEGMENT_DATA,
        .vectors = vectors,
        .low_mask = frame->mask,
        .fault_address = frame->fault.address,
    };
    for (unsigned i = 0; i < X86_R8; i++)
        context.registers[X86_RDI - i] = cpu->registers[i];
    return context;
}

/* It runs only where there is no vDSO, but debuggers know a frame by it. */
static struct return_code code_for(int number)
{
    return (struct return_code){0x58 /* pop eax */, 0xb8 /* mov eax */, number, {0xcd, 0x80}};
}

static uint32_t return_address(const struct kernel_sigaction *action, uint64_t in_vdso,
                               uint64_t in_frame)
{
    if (action->flags & KERNEL_SA_RESTORER)
        return action->restorer;
    return in_vdso ?: in_frame;
}

static bool write_old_frame(uint64_t address, struct narrow_context context,
                            const struct signal_frame *frame, const struct kernel_sigaction *action)
{
    struct old_frame made = {
        return_address(action, frame->returns->plain, address + offsetof(struct old_frame, code)),
        frame->info->si_signo, context, .high_mask = frame->mask >> 32, code_for(I386_sigreturn)};
    return machine_copy((void *)address, &made, sizeof made);
}

static bool write_new_frame(uint64_t address, struct narrow_context context,
                            const struct signal_frame *frame, const struct kernel_sigaction *action)
{
    struct new_frame made = {
        return_address(action, frame->returns->with_info,
                       address + offsetof(struct new_frame, code)),
        frame->info->si_signo,
        address + offsetof(struct new_frame, info),
        address + offsetof(struct new_frame, ucontext),
        .ucontext = {CONTEXT_HAS_EXTENDED_STATE,
                     .context = context,
                     {frame->mask, frame->mask >> 32}},
    };
    struct return_code code = code_for(I386_rt_sigreturn);
    memcpy(made.code, (char *)&code + sizeof code.pop, sizeof code - sizeof code.pop);
    layout_narrow(LAYOUT_SIGINFO, made.info, frame->info);
    layout_narrow(LAYOUT_STACK, made.ucontext.stack, &frame->alternate_stack);
    return machine_copy((void *)address, &made, sizeof made);
}

bool machine_frame_push(struct cpu_state *cpu, const struct signal_frame *frame,
                        const struct kernel_sigaction *action, uint64_t top, uint64_t bottom)
{
    bool has_info = action->flags & SA_SIGINFO;
    uint64_t vectors = ALIGN_DOWN(top - vectors_frame_size(), 64) - sizeof(struct x87_header);
    size_t size = has_info ? sizeof(struct new_frame) : sizeof(struct old_frame);
    uint64_t address = ALIGN_DOWN(vectors - size + sizeof(cpu_word), 16) - sizeof(cpu_word);
    struct narrow_context context = context_of(cpu, frame, vectors);
    if (address < bottom || !push_vectors(vectors) ||
        !(has_info ? write_new_frame : write_old_frame)(address, context, frame, action))
        return false;
    vectors_reset();
    cpu->pc = action->handler;
    cpu->flags &= ~(FLAG_TRAP | FLAG_DIRECTION | FLAG_RESUME);
    cpu->registers[X86_RSP] = address;
    /* For a handler that takes its arguments in registers. */
    cpu->registers[X86_RAX] = frame->info->si_signo;
    cpu->registers[X86_RDX] = has_info ? address + offsetof(struct new_frame, info) : 0;
    cpu->registers[X86_RCX] = has_info ? address + offsetof(struct new_frame, ucontext) : 0;
    return true;
}

/* The return has popped its address, and the older kind's code the signal too. */
static bool read_frame(const struct cpu_state *cpu, struct narrow_context *context,
                       struct signal_frame *frame)
{
    uint64_t sp = cpu->registers[X86_RSP];
    if (cpu_syscall_number(cpu) == I386_sigreturn) {
        struct old_frame found;
        if (!machine_copy(&found, (void *)(sp - offsetof(struct old_frame, context)), sizeof found))
            return false;
        *context = found.context;
        frame->mask = context->low_mask | (uint64_t)found.high_mask << 32;
        return true;
    }
    struct new_frame found;
    if (!machine_copy(&found, (void *)(sp - offsetof(struct new_frame, signal)), sizeof found))
        return false;
    *context = found.ucontext.context;
    memcpy(&frame->mask, found.ucontext.mask, sizeof frame->mask);
    layout_widen(LAYOUT_STACK, &frame->alternate_stack, found.ucontext.stack);
    return true;
}

bool machine_frame_pop(struct cpu_state *cpu, struct signal_frame *frame)
{
    struct narrow_context context;
    if (!read_frame(cpu, &context, frame) || !pop_vectors(context.vectors))
        return false;
    for (unsigned i = 0; i < X86_R8; i++)
        cpu->registers[i] = context.registers[X86_RDI - i];
    cpu->registers[FS_KEEPER] = (uint16_t)context.fs;
    cpu->pc = context.pc;
    cpu->flags = (cpu->flags & ~USER_FLAGS) | (context.flags & USER_FLAGS);
    if ((uint16_t)context.gs != segment_gs())
        segment_load_gs(context.gs);
    return true;
}

/* The frame is left in this function's, just below the kernel's. Nothing runs on that stack until
 * the program's handler does, and the kernel then takes the frame down. */
void compat_enter_handler(ucontext_t *context, const siginfo_t *info,
                          const struct kernel_sigaction *action,
                          const struct signal_returns *returns)
{
    _Alignas(64) uint8_t room[sizeof(struct vector_state) + 2 * sizeof(struct old_frame)];
    greg_t *registers = context->uc_mcontext.gregs;
    uint64_t *mask = (uint64_t *)&context->uc_sigmask;
    struct signal_frame frame = {info, context_fault(context), *mask, context->uc_stack, returns};
    struct cpu_state cpu = {.flags = registers[REG_EFL], .pc = registers[REG_RIP]};
    for (unsigned i = 0; i < X86_R8; i++)
        cpu.registers[i] = registers[context_order[i]];
    vectors_from_frame((uint64_t)context->uc_mcontext.fpregs);
    machine_frame_push(&cpu, &frame, action, (uint64_t)room + sizeof room, (uint64_t)room);
    for (unsigned i = 0; i < X86_R8; i++)
        registers[context_order[i]] = (greg_t)cpu.registers[i];
    registers[REG_RIP] = (greg_t)cpu.pc;
    registers[REG_EFL] = (greg_t)cpu.flags;
    context->uc_mcontext.fpregs = NULL;
    *mask |= action->mask | (action->flags & SA_NODEFER ? 0 : 1ULL << (info->si_signo - 1));
}
