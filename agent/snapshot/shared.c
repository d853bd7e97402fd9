/* Shared memory is shared with the forkserver too, so neither a fork nor a search for written pages
 * protects it. The forkserver keeps a copy, which is written back before each run. Of large
 * mappings only the pages that exist are copied, and the rest is made a hole again. */
#include "agent/snapshot/memory.h"
#include "agent/snapshot/objects.h"

/* Up to this size, copying zeros costs less than a hole and the faults that fill it. */
#define LARGEST_DENSE (256 * KIB)

struct shared_piece {
    struct shared_piece *next;
    struct range addresses;
    const uint8_t *content; /* NULL for a hole */
};

static struct shared_piece *pieces;

static void add_piece(struct thread *thread, struct range addresses, bool has_content)
{
    size_t size = has_content ? range_size(addresses) : 0, page = agent.boot->page_size;
    struct shared_piece *piece = objects_allocate(thread, sizeof *piece + size);
    uint8_t *content = (uint8_t *)(piece + 1);
    /* The mapping may reach past the end of its file. */
    size_t done = 0;
    while (done < size && machine_copy(content + done, (void *)(addresses.start + done), page))
        done += page;
    if (has_content)
        addresses.end = addresses.start + done;
    *piece = (struct shared_piece){pieces, addresses, has_content ? content : NULL};
    pieces = piece;
}

static void add_sparse(struct thread *thread, struct range addresses)
{
    uint8_t resident[1024];
    size_t page = agent.boot->page_size;
    struct range run = {addresses.start, addresses.start};
    bool has_content = false;
    /* This brings back what is swapped out. */
    sys(madvise, addresses.start, range_size(addresses), MADV_WILLNEED);
    for (size_t i = 0; run.end < addresses.end; run.end += page, i = (i + 1) % sizeof resident) {
        if (i == 0 && sys(mincore, run.end, MIN(sizeof resident * page, addresses.end - run.end),
                          resident) < 0)
            memset(resident, 1, sizeof resident);
        if ((resident[i] & 1) != has_content && run.start < run.end) {
            add_piece(thread, run, has_content);
            run.start = run.end;
        }
        has_content = resident[i] & 1;
    }
    add_piece(thread, run, has_content);
}

/* A run may make it writable later. Empty if no run can. */
static struct range writable_view(const struct described_mapping *mapping)
{
    uint64_t size = range_size(mapping->addresses);
    if ((mapping->protection & PROT_DATA) == PROT_DATA)
        return mapping->addresses;
    long view = sys(mremap, mapping->addresses.start, 0, size, MREMAP_MAYMOVE);
    if (sys_failed(view))
        return (struct range){0};
    if (sys(mprotect, view, size, PROT_DATA) == 0)
        return (struct range){view, view + size};
    sys(munmap, view, size);
    return (struct range){0};
}

void shared_memory_prepare(struct thread *thread)
{
    for (size_t i = 0; i < entry_description.mapping_count; i++) {
        const struct described_mapping *mapping = &entry_description.mappings[i];
        if (mapping->content == CONTENT_LEFT_ALONE)
            continue;
        struct range view = writable_view(mapping);
        if (mapping->content == CONTENT_IN_MEMORY && range_size(view) > LARGEST_DENSE)
            add_sparse(thread, view);
        else if (view.end)
            add_piece(thread, view, true);
    }
}

void shared_memory_restore(void)
{
    for (const struct shared_piece *piece = pieces; piece; piece = piece->next) {
        uint64_t start = piece->addresses.start, size = range_size(piece->addresses);
        if (piece->content)
            machine_copy((void *)start, piece->content, size);
        else
            sys(madvise, start, size, MADV_REMOVE);
    }
}
