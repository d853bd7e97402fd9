/* The labels of memory: a cell for each byte of the pages that have had one in this run.
 *
 * Translated code reads only the marks, which the low bits of an address index. Addresses that
 * share a mark cost a needless visit to the agent, and nothing else. */
#include "agent/labels/internal.h"

enum {
    PAGE = 4096,
    PAGE_CAPACITY = CPU_WORD_SIZE == sizeof(uint64_t) ? 1 << 16 : 1 << 12,
    BUCKETS = 1 << 16,
    MOVE_PIECE = 256,
};

static struct directory {
    uint32_t count;
    uint32_t buckets[BUCKETS]; /* an index plus 1 */
    struct page {
        uint64_t number;
        uint32_t next;
    } pages[PAGE_CAPACITY];
    _Alignas(PAGE) label_cell cells[PAGE_CAPACITY][PAGE];
} *directory;

static uint8_t *marks;

static uint64_t mark_count(void)
{
    return UINT64_C(1) << label_mark_bits(CPU_WORD_SIZE);
}

static uint8_t *mark_of(uint64_t address)
{
    return marks + address % mark_count();
}

uint8_t *cells_init(struct thread *thread)
{
    directory = labels_reserve(thread, sizeof *directory);
    marks = labels_reserve(thread, LABEL_MARKS_SLACK + mark_count() + LABEL_MARKS_SLACK);
    return marks += LABEL_MARKS_SLACK;
}

static uint32_t page_count(void)
{
    return MIN(directory->count, PAGE_CAPACITY);
}

void cells_reset(void)
{
    for (uint32_t i = 0; i < page_count(); i++) {
        uint64_t number = directory->pages[i].number;
        directory->buckets[number % BUCKETS] = 0;
        memset(directory->cells[i], 0, sizeof directory->cells[i]);
        memset(mark_of(number * PAGE), 0, PAGE);
    }
    directory->count = 0;
}

/* The cell of an address, or NULL if its page has none. */
static label_cell *find(uint64_t address)
{
    uint32_t index =
        __atomic_load_n(&directory->buckets[address / PAGE % BUCKETS], __ATOMIC_ACQUIRE);
    for (; index; index = directory->pages[index - 1].next)
        if (directory->pages[index - 1].number == address / PAGE)
            return &directory->cells[index - 1][address % PAGE];
    return NULL;
}

/* Of two threads that add one page at once, both go on with the same. */
static label_cell *add(uint64_t address)
{
    uint32_t *bucket = &directory->buckets[address / PAGE % BUCKETS];
    uint32_t index = directory->count < PAGE_CAPACITY
                         ? __atomic_fetch_add(&directory->count, 1, __ATOMIC_RELAXED)
                         : PAGE_CAPACITY;
    if (index >= PAGE_CAPACITY) {
        nodes_count_cut();
        return NULL;
    }
    struct page *page = &directory->pages[index];
    *page = (struct page){address / PAGE, __atomic_load_n(bucket, __ATOMIC_ACQUIRE)};
    while (!find(address))
        __atomic_compare_exchange_n(bucket, &page->next, index + 1, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE);
    return find(address);
}

static size_t within_page(uint64_t address, uint64_t size)
{
    return MIN(size, PAGE - address % PAGE);
}

bool cells_load(uint64_t address, label_cell *cells, size_t size)
{
    label_cell any = 0;
    for (size_t count; size; address += count, cells += count, size -= count) {
        const label_cell *found = find(address);
        count = within_page(address, size);
        for (size_t i = 0; i < count; i++)
            any |= cells[i] = found ? found[i] : 0;
    }
    return any;
}

static bool has_any(const label_cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cells[i])
            return true;
    return false;
}

void cells_store(uint64_t address, const label_cell *cells, size_t size)
{
    for (size_t count; size; address += count, cells += count, size -= count) {
        label_cell *found = find(address);
        uint8_t *mark = mark_of(address);
        count = within_page(address, size);
        if (!found && has_any(cells, count))
            found = add(address);
        for (size_t i = 0; found && i < count; i++) {
            mark[i] += !found[i] - !cells[i];
            found[i] = cells[i];
        }
    }
}

static void clear_within_page(uint64_t address, size_t count)
{
    label_cell *found = find(address);
    uint8_t *mark = mark_of(address);
    for (size_t i = 0; found && i < count; i++) {
        if (found[i]) {
            mark[i]--;
            found[i] = 0;
        }
    }
}

void cells_clear(uint64_t address, uint64_t size)
{
    size = MIN(size, UINT64_MAX - address);
    if (size / PAGE <= page_count()) {
        for (size_t count; size; address += count, size -= count)
            clear_within_page(address, count = within_page(address, size));
        return;
    }
    for (uint32_t i = 0; i < page_count(); i++) {
        uint64_t page = directory->pages[i].number * PAGE;
        uint64_t start = MAX(page, address), end = MIN(page + PAGE, address + size);
        if (start < end)
            clear_within_page(start, end - start);
    }
}

/* The end of the last page in the range that has cells, as a distance. */
static uint64_t labelled_extent(uint64_t address, uint64_t size)
{
    uint64_t extent = 0;
    if (size / PAGE <= page_count())
        return size;
    for (uint32_t i = 0; i < page_count(); i++) {
        uint64_t end = (directory->pages[i].number + 1) * PAGE;
        if (end > address && end - address - 1 < size + PAGE - 1)
            extent = MAX(extent, MIN(end - address, size));
    }
    return extent;
}

void cells_move(uint64_t to, uint64_t from, uint64_t size)
{
    label_cell piece[MOVE_PIECE];
    /* A copy of a wild size faults long before its end. */
    size = MIN(size, 4 * GIB);
    uint64_t extent = labelled_extent(from, size);
    bool goes_down = to - from < extent;
    for (uint64_t done = 0, count; done < extent; done += count) {
        count = MIN(extent - done, MOVE_PIECE);
        uint64_t at = goes_down ? extent - done - count : done;
        if ((find(from + at) || find(from + at + count - 1)) && cells_load(from + at, piece, count))
            cells_store(to + at, piece, count);
        else
            cells_clear(to + at, count);
    }
    cells_clear(to + extent, size - extent);
}

bool cells_read_byte(uint64_t address, struct value *byte)
{
    uint64_t bits;
    if (!machine_load(address, 1, &bits))
        return false;
    const label_cell *cell = *mark_of(address) ? find(address) : NULL;
    *byte = cell ? value_from_cells(cell, bits, 1) : value_constant(bits, 8);
    return true;
}

void cells_write(uint64_t address, struct value value)
{
    label_cell cells[sizeof value.bits];
    value_to_cells(value, cells);
    cells_store(address, cells, value.width / 8);
}
