/* Classic BPF, as far as seccomp has it. */
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "agent/syscall/syscall.h"

static uint32_t calculate(unsigned operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return a / b;
    case BPF_AND:
        return a & b;
    case BPF_OR:
        return a | b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << b % 32;
    case BPF_RSH:
        return a >> b % 32;
    default:
        return -a;
    }
}

static uint32_t jump_distance(const struct sock_filter *step, uint32_t a, uint32_t b)
{
    switch (BPF_OP(step->code)) {
    case BPF_JEQ:
        return a == b ? step->jt : step->jf;
    case BPF_JGT:
        return a > b ? step->jt : step->jf;
    case BPF_JGE:
        return a >= b ? step->jt : step->jf;
    case BPF_JSET:
        return a & b ? step->jt : step->jf;
    default:
        return step->k;
    }
}

static uint32_t load(const struct sock_filter *step, const struct seccomp_data *data,
                     const uint32_t *memory)
{
    switch (BPF_MODE(step->code)) {
    case BPF_ABS:
        return ((const uint32_t *)data)[step->k % sizeof *data / sizeof(uint32_t)];
    case BPF_MEM:
        return memory[step->k % BPF_MEMWORDS];
    case BPF_LEN:
        return sizeof *data;
    default:
        return step->k;
    }
}

uint32_t bpf_run(const struct sock_filter *code, size_t count, const struct seccomp_data *data)
{
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (const struct sock_filter *step = code; step < code + count; step++) {
        uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
            a = load(step, data, memory);
            break;
        case BPF_LDX:
            x = load(step, data, memory);
            break;
        case BPF_ST:
            memory[step->k % BPF_MEMWORDS] = a;
            break;
        case BPF_STX:
            memory[step->k % BPF_MEMWORDS] = x;
            break;
        case BPF_ALU:
            if (BPF_OP(step->code) == BPF_DIV && !operand)
                return SECCOMP_RET_KILL_THREAD;
            a = calculate(BPF_OP(step->code), a, operand);
            break;
        case BPF_JMP:
            step += jump_distance(step, a, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step->code) == BPF_A ? a : step->k;
        default:
            if (BPF_MISCOP(step->code) == BPF_TAX)
                x = a;
            else
                a = x;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}
