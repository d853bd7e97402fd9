#include "arch/x86_64/labels/visit.h"

#include <string.h>

#include "arch/x86_64/codegen/emit.h"

struct label_visit visit_emit(struct emitter *cold, unsigned saved, const void *site, size_t size)
{
    codegen_align(cold, sizeof(uint64_t));
    uint64_t address = cold->address;
    struct label_visit visit = {cold->cursor};
    emit_bytes(cold, site, size);
    visit.code = cold->address;
    codegen_restore(cold, saved & SCRATCH_FLAGS);
    codegen_save(cold, SCRATCH_BOTH & ~saved);
    codegen_link(emit_lea_later(cold, SECOND), address);
    emit_jmp_memory(cold, THREAD_FIELD(labels.enter));
    if (cold->overflowed)
        visit.site = NULL;
    return visit;
}

void visit_resume_here(const struct emitter *out, struct label_visit visit)
{
    if (visit.site)
        memcpy(visit.site + offsetof(struct label_site, resume), &out->address, sizeof(uint64_t));
}
