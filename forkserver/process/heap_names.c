/* Names and lines for the heap checker's reports, which so need no library in the target. */
#include <string.h>

#include "arch/instruction.h"
#include "forkserver/process/heap.h"
#include "forkserver/process/heap_setup.h"
#include "forkserver/stack/unwind.h"
#include "image/symbols.h"

static uint32_t access_size(const struct frame *frame)
{
    size_t available;
    const uint8_t *bytes = module_code_at(frame->module, frame->offset, &available);
    struct instruction op;
    struct operands operands;
    if (!bytes ||
        !instruction_decode(frame->module->isa, bytes, available, frame->offset, &op, &operands))
        return 0;
    for (size_t i = 0; i < operands.count; i++)
        if (operands.items[i].kind == OPERAND_MEMORY)
            return operands.items[i].size;
    return 0;
}

static void fill_place(struct heap_place *place, const char *symbol, const struct source_line *line)
{
    char *name = symbol ? symbols_demangle(symbol) : NULL;
    snprintf(place->function, sizeof place->function, "%s", name ?: "");
    snprintf(place->file, sizeof place->file, "%s", line->file ?: "");
    place->line = line->line;
    free(name);
}

int heap_describe(struct session *session, const struct space *space, pid_t tid, uint64_t address)
{
    struct heap_setup *setup = session->heap;
    struct heap_frame described = {0};
    if (!setup || !process_read(tid, address, &described.address, sizeof described.address))
        return 0;
    struct frame frame = frame_at(space, described.address);
    int result = frame.module && !setup->unwinder ? unwinder_create(&setup->unwinder) : 0;
    if (!frame.module || result < 0)
        return result;
    struct source_line lines[COUNT_OF(described.places)] = {0};
    unwinder_load(setup->unwinder, space);
    size_t depth = unwinder_source_lines(setup->unwinder, frame.address, lines, COUNT_OF(lines));
    described.depth = MAX(depth, 1);
    described.access_size = access_size(&frame);
    for (size_t i = 0; i < described.depth; i++)
        fill_place(&described.places[i],
                   i + 1 < described.depth ? lines[i].inlined : frame_symbol(&frame), &lines[i]);
    /* The process may have been killed meanwhile. */
    process_write(tid, address, &described,
                  offsetof(struct heap_frame, places) + described.depth * sizeof *described.places);
    return 0;
}
