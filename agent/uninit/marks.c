/* The marks of memory, and their origins. They are private to the process, so a fork has its own.
 */
#include <sys/mman.h>

#include "agent/labels/internal.h"
#include "agent/uninit/internal.h"

#define PLANE_SIZE (UINT64_C(1) << UNINIT_PLANE_SHIFT)
#define PLANE_STRIDE (2 * UNINIT_ORIGINS)

enum {
    WORD = sizeof(uint64_t),
    PAGE = 4096,
    PLANE_COUNT = UNINIT_TABLE_SIZE / WORD,
    LARGEST_WIPE = 64 * PAGE, /* more goes back to the kernel */
};

static uint8_t **planes, *zeros;
static uint32_t planes_taken = 1;

uint8_t *marks_init(struct thread *thread)
{
    planes = labels_reserve(thread, UNINIT_TABLE_SIZE + UNINIT_ADDRESSES);
    sys(madvise, planes, UNINIT_TABLE_SIZE + UNINIT_ADDRESSES, MADV_NOHUGEPAGE);
    sys(madvise, planes, UNINIT_TABLE_SIZE + UNINIT_ADDRESSES, MADV_DONTDUMP);
    zeros = (uint8_t *)(planes + PLANE_COUNT);
    for (size_t i = 0; i < PLANE_COUNT; i++)
        planes[i] = zeros;
    return zeros;
}

static uint8_t **plane_of(uint64_t address)
{
    return &planes[(address >> UNINIT_PLANE_SHIFT) % PLANE_COUNT];
}

static uint8_t *find(uint64_t address)
{
    return *plane_of(address) + address % PLANE_SIZE;
}

static uint64_t *origin_of(uint64_t address)
{
    return (uint64_t *)(find(ALIGN_DOWN(address, WORD)) + UNINIT_ORIGINS);
}

/* False if there is none left, and the address can have no mark. */
static bool give_plane(uint64_t address)
{
    uint8_t *expected = zeros;
    if (*plane_of(address) != zeros || planes_taken >= UNINIT_PLANES)
        return *plane_of(address) != zeros;
    uint32_t index = __atomic_fetch_add(&planes_taken, 1, __ATOMIC_RELAXED);
    if (index < UNINIT_PLANES)
        __atomic_compare_exchange_n(plane_of(address), &expected, zeros + index * PLANE_STRIDE,
                                    false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return *plane_of(address) != zeros;
}

static uint64_t within(uint64_t unit, uint64_t address, uint64_t size)
{
    return MIN(size, unit - address % unit);
}

/* The distance to the first that is set, or `size`. */
static uint64_t skip_zeros(const uint8_t *marks, uint64_t size)
{
    uint64_t at = 0;
    while (at + WORD <= size && !*(const uint64_t *)(marks + at))
        at += WORD;
    while (at < size && !marks[at])
        at++;
    return at;
}

/* A string instruction takes longer to start than this to finish. */
static void copy_few(uint8_t *into, const uint8_t *from, size_t size)
{
    size_t at = 0;
    for (; at + WORD <= size; at += WORD)
        *(volatile uint64_t *)(into + at) = *(const uint64_t *)(from + at);
    for (; at < size; at++)
        *(volatile uint8_t *)(into + at) = from[at];
}

uint8_t marks_of_byte(uint64_t address)
{
    return *find(address);
}

uint64_t marks_search(uint64_t address, uint64_t size)
{
    size = MIN(size, PLANE_SIZE);
    for (uint64_t count; size; address += count, size -= count) {
        count = within(PLANE_SIZE, address, size);
        uint64_t at = *plane_of(address) == zeros ? count : skip_zeros(find(address), count);
        if (at < count)
            return *origin_of(address + at) ?: address + at;
    }
    return 0;
}

uint64_t marks_load(uint64_t address, uint8_t *marks, size_t size)
{
    copy_few(marks, find(address), size);
    uint64_t at = skip_zeros(marks, size);
    return at == size ? 0 : *origin_of(address + at) ?: address + at;
}

void marks_store(uint64_t address, const uint8_t *marks, size_t size, uint64_t origin)
{
    if (skip_zeros(marks, size) < size && !give_plane(address))
        return;
    copy_few(find(address), marks, size);
    for (size_t at = 0, count; at < size; at += count) {
        count = within(WORD, address + at, size - at);
        if (skip_zeros(marks + at, count) < count)
            *origin_of(address + at) = origin;
    }
}

/* Writes only to pages that need it, so that it costs no memory. */
static void wipe(uint8_t *bytes, uint64_t size)
{
    for (uint64_t count; size; bytes += count, size -= count) {
        count = within(PAGE, (uint64_t)bytes, size);
        if (count == PAGE && size >= LARGEST_WIPE)
            sys(madvise, bytes, count = ALIGN_DOWN(size, PAGE), MADV_DONTNEED);
        else if (skip_zeros(bytes, count) < count)
            memset(bytes, 0, count);
    }
}

static void wipe_planes(uint64_t address, uint64_t size, uint64_t distance)
{
    size = MIN(size, PLANE_COUNT * PLANE_SIZE);
    for (uint64_t count; size; address += count, size -= count) {
        count = within(PLANE_SIZE, address, size);
        if (*plane_of(address) != zeros)
            wipe(find(address) + distance, count);
    }
}

void marks_clear(uint64_t address, uint64_t size)
{
    wipe_planes(address, size, 0);
}

void marks_clear_origins(uint64_t address, uint64_t size)
{
    wipe_planes(ALIGN_DOWN(address, WORD), ALIGN_UP(size + address % WORD, WORD), UNINIT_ORIGINS);
}

void marks_clear_all(void)
{
    sys(madvise, zeros, MIN(planes_taken, UNINIT_PLANES) * PLANE_STRIDE, MADV_DONTNEED);
}

void marks_set(uint64_t address, uint64_t size, uint64_t origin)
{
    for (uint64_t count; size && give_plane(address); address += count, size -= count) {
        count = within(PLANE_SIZE, address, size);
        memset(find(address), UINT8_MAX, count);
        uint64_t *last = origin_of(address + count - 1);
        for (uint64_t *word = origin_of(address); origin && word <= last; word++)
            *word = origin;
    }
}

void marks_copy(uint64_t to, uint64_t from, uint64_t size)
{
    /* A copy of a wild size faults long before its end. */
    size = MIN(size, PLANE_SIZE);
    for (uint64_t count; size; to += count, from += count, size -= count) {
        count = within(PLANE_SIZE, to, within(PAGE, from, size));
        if (!marks_search(from, count)) {
            marks_clear(to, count);
            continue;
        }
        for (uint64_t at = 0, piece; at < count; at += piece) {
            uint8_t marks[WORD];
            piece = within(WORD, from + at, count - at);
            marks_store(to + at, marks, piece, marks_load(from + at, marks, piece));
        }
    }
}
