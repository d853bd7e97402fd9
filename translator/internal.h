/* What the translator's files share. */
#pragma once

#include "translator/tool.h"

/* A branch that leads to a stub, until what it wants is translated. */
struct waiting_branch {
    struct branch branch;
    uint64_t stub;
    uint32_t next; /* an index plus 1 */
};

struct translator {
    struct translator_config config;
    void *states[MAX_TOOLS];
    VEC(struct waiting_branch) waiting;
    struct table waiting_at; /* from an address and a region's entrance to an index plus 1 */
    struct table version_at; /* from an address and a hash of its code to an index in `versions` */
    VEC(struct block) versions;
    struct decode_cache decoded;
};

/* tool.c */
extern const struct tool *const registered_tools[];
void tools_begin(struct translation *translation);

/* Runs the statement that follows for each tool that takes part in the unit and has this hook. */
#define tools_each(tool, translation, hook)                                            \
    for (uint32_t left = (translation)->active_tools; left; left &= left - 1)          \
        for (const struct tool *tool = tools_select(translation, __builtin_ctz(left)); \
             (tool) && (tool)->hook; (tool) = NULL)

static inline const struct tool *tools_select(struct translation *translation, unsigned index)
{
    translation->state = translation->translator->states[index];
    return translation->config->tools[index];
}

/* layout.c: emits the unit with `entrance` before its entry, and gives that address or 0. */
uint64_t layout_unit(struct translation *translation, enum entrance entrance);
/* What leads from an entrance into the body at `pc`. */
void layout_entrance(struct translation *translation, enum entrance entrance, uint64_t pc);

/* links.c: points a branch at a block of the unit's region, now or once it is translated. */
void links_connect(struct translation *translation, struct branch branch, uint64_t pc,
                   enum entrance entrance);
/* Sets an entrance, and completes the branches that waited for it. */
void links_open(struct translator *translator, struct block *block, enum entrance entrance,
                uint64_t code);
