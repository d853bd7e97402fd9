/* Widens a call as its row says, and narrows what it has written. */
#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "arch/x86_64/i386/calls.h"

enum {
    /* Many calls write a struct only at times. One that is still full of this was left alone. */
    UNWRITTEN = 0xa5,
    LAYOUT_BITS = IS_READ - 1,
    VECTOR_BATCH = 32,
};

void *convert_take(struct compat_call *compat, size_t size)
{
    size = ALIGN_UP(size, sizeof(uint64_t));
    if (size > compat->area.end - compat->area.start)
        return NULL;
    compat->area.start += size;
    return memset((void *)(compat->area.start - size), 0, size);
}

bool convert_give(uint64_t address, const void *value, size_t size)
{
    agent_note_output(address, size);
    return machine_copy((void *)address, value, size);
}

/* There is room for a second copy behind `wide`. */
static void expect_output(struct compat_call *compat, struct compat_output output)
{
    memcpy(output.wide + output.size, output.wide, output.size);
    compat->outputs[compat->output_count++] = output;
}

uint64_t convert_struct(struct compat_call *compat, uint64_t address, uint8_t kind)
{
    if (!address)
        return 0;
    enum layout layout = kind & LAYOUT_BITS;
    struct layout_sizes sizes = layout_measure(layout);
    _Alignas(8) uint8_t narrow[LARGEST_NARROW_LAYOUT];
    uint8_t *wide = convert_take(compat, 2 * sizes.wide);
    if (!wide || ((kind & IS_READ) && !machine_copy(narrow, (void *)address, sizes.narrow)))
        return FAULTING_ADDRESS;
    if (kind & IS_READ)
        layout_widen(layout, wide, narrow);
    else
        memset(wide, UNWRITTEN, sizes.wide);
    if (kind & IS_WRITTEN)
        expect_output(compat, (struct compat_output){address, wide, sizes.wide, kind});
    return (uint64_t)wide;
}

uint64_t convert_vector(struct compat_call *compat, uint64_t address, uint64_t count)
{
    struct {
        uint32_t base;
        int32_t size;
    } narrow[VECTOR_BATCH];
    struct iovec *wide = count <= UIO_MAXIOV ? convert_take(compat, count * sizeof *wide) : NULL;
    for (size_t i = 0; wide && i < count; i++) {
        size_t at = i % VECTOR_BATCH;
        if (!at && !machine_copy(narrow, (void *)(address + i * sizeof *narrow),
                                 MIN(count - i, VECTOR_BATCH) * sizeof *narrow))
            return FAULTING_ADDRESS;
        wide[i] = (struct iovec){(void *)(uint64_t)narrow[at].base, narrow[at].size};
    }
    return wide ? (uint64_t)wide : FAULTING_ADDRESS;
}

/* The layout is the same, but a 64-bit call would write up to a multiple of 64 bits. A count that
 * is far beyond the set is left to the kernel, which stops at the size of its own table. */
static uint64_t convert_set(struct compat_call *compat, uint64_t address, int count)
{
    size_t size = ALIGN_UP((size_t)MAX(count, 0), 32) / 8, wide_size = ALIGN_UP(size, 8);
    uint8_t *wide = address && size != wide_size ? convert_take(compat, 2 * wide_size) : NULL;
    if (!wide || !machine_copy(wide, (void *)address, size))
        return address;
    expect_output(compat, (struct compat_output){address, wide, wide_size, DESCRIPTOR_SET});
    return (uint64_t)wide;
}

/* Moves `*next` past the registers that the argument takes. */
static uint64_t convert_argument(struct compat_call *compat, const struct syscall *call,
                                 uint8_t kind, const uint64_t **next)
{
    if (kind == ZERO || kind == MASK_SIZE)
        return kind == ZERO ? 0 : sizeof(uint64_t);
    uint64_t value = *(*next)++;
    switch (kind) {
    case WORD:
        return value;
    case SIGNED:
        return (int64_t)(int32_t)value;
    case PAIR:
        return value | *(*next)++ << 32;
    case VECTOR:
        return convert_vector(compat, value, **next);
    case DESCRIPTOR_SET:
        return convert_set(compat, value, (int)call->arguments[0]);
    default:
        return convert_struct(compat, value, kind);
    }
}

long compat_widen(struct compat_call *compat, struct syscall *call)
{
    struct i386_row row = i386_row(call->number);
    /* After a pair, the last argument has no register. */
    uint64_t registers[SYSCALL_ARGUMENTS + 1] = {0};
    memcpy(registers, call->arguments, sizeof call->arguments);
    const uint64_t *next = registers;
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
        call->arguments[i] = convert_argument(compat, call, row.arguments[i], &next);
    call->compat_number = row.route == ROUTE_WIDE ? 0 : (int)call->number;
    call->number = row.wide_number;
    return row.adapt ? row.adapt(compat, call) : 0;
}

static bool has_changed(const struct compat_output *output, size_t start, size_t size)
{
    for (size_t i = start; i < start + size; i++)
        if (output->wide[i] != output->wide[output->size + i])
            return true;
    return false;
}

static long give_set(const struct compat_output *output)
{
    const size_t word = sizeof(uint32_t);
    for (size_t at = 0; at < output->size - word; at += word)
        if (has_changed(output, at, word) &&
            !convert_give(output->address + at, output->wide + at, word))
            return -EFAULT;
    return 0;
}

static long give_struct(const struct compat_output *output)
{
    enum layout layout = output->kind & LAYOUT_BITS;
    _Alignas(8) uint8_t narrow[LARGEST_NARROW_LAYOUT];
    if (!has_changed(output, 0, output->size))
        return 0;
    if (!layout_narrow(layout, narrow, output->wide))
        return -EOVERFLOW;
    /* The timeout of a wait may be read-only. */
    if (!convert_give(output->address, narrow, layout_measure(layout).narrow))
        return output->kind & IS_READ ? 0 : -EFAULT;
    layout_note_given(layout, output->address, output->wide);
    return 0;
}

long compat_narrow(struct compat_call *compat, const struct syscall *call, long result)
{
    for (size_t i = 0; i < compat->output_count; i++) {
        const struct compat_output *output = &compat->outputs[i];
        long error = output->kind == DESCRIPTOR_SET ? give_set(output) : give_struct(output);
        result = error ?: result;
    }
    return compat->finish && result >= 0 ? compat->finish(compat, call, result) : result;
}

long compat_wide_number(long number)
{
    return i386_row(number).wide_number;
}

void compat_widen_mark(struct syscall *call)
{
    if (call->number == I386_mmap2 && call->arguments[4] == OWN_CALL_MARK)
        call->arguments[4] = OWN_CALL_NO_FILE;
    else if (call->arguments[5] == OWN_CALL_MARK)
        call->arguments[5] = OWN_CALL_ARGUMENT;
}
