/* What the translator's files share. */
#pragma once

#include "translator/unit.h"

/* A branch that leads to a stub, until what it wants is translated. */
struct waiting_branch {
    struct branch branch;
    uint64_t stub;
    uint32_t next; /* an index plus 1 */
};

struct translator {
    struct translator_config config;
    struct glue glue[AREA_COUNT];
    uint64_t shadow_constants[AREA_COUNT]; /* 0 until emitted */
    counter_list counters;
    VEC(struct waiting_branch) waiting;
    struct table waiting_at; /* from an address and a region's entrance to an index plus 1 */
    struct table checked;    /* from an address and a hash of its code to an index in `versions` */
    VEC(struct block) versions;
    struct op_cache ops;
};

/* A unit on its way into an area. */
struct translation {
    struct translator *translator;
    struct unit unit;
    struct code_area *area;
    const struct glue *glue;
};

/* Whether the unit's branches go into a PT stream. */
static inline bool translation_is_traced(const struct translation *translation)
{
    return translation->translator->config.coverage == COVERAGE_PT && translation->unit.in_scope &&
           !translation->unit.is_untraceable;
}

/* layout.c: emits the unit with `entrance` before its entry, and says where that is. */
int layout_unit(struct translation *translation, enum entrance entrance, uint64_t *code);
/* What leads from an entrance into the body at `pc`. */
int layout_entrance(struct translation *translation, enum entrance entrance, uint64_t pc);

/* counting.c */
bool counting_covers(const struct translation *translation, uint64_t destination);
int counting_conditional(struct translation *translation, const struct op *op, bool taken);
int counting_return(struct translation *translation, uint64_t pc);
/* For codegen_landing(). */
uint32_t counting_landing_offset(const struct translation *translation, uint64_t pc);
int counting_indirect_route(struct translation *translation, const struct op *op,
                            struct route *route);
/* For a way out of `linkable`. */
struct route counting_direct_route(const struct translation *translation, uint64_t destination,
                                   bool is_branch);

/* heap.c: emits the checks of what the instruction loads and stores. */
void heap_check_accesses(struct translation *translation, const struct node *node);

/* links.c: points a branch at a block of the unit's region, now or once it is translated. */
int links_connect(struct translation *translation, struct branch branch, uint64_t pc,
                  enum entrance entrance);
/* Sets an entrance, and completes the branches that waited for it. */
void links_open(struct translator *translator, struct block *block, enum entrance entrance,
                uint64_t code);
