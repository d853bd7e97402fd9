/* The software source's translator: copies a program's code into its code cache on demand, adding
 * what its tools ask for. Neither the original code nor a return address is changed. */
#pragma once

#include "translator/code_cache.h"

struct translator_config {
    enum coverage_mode coverage;
    bool return_compression;
    bool counts_nothing; /* the code runs for its probes alone */
    bool follows_labels;
    bool keeps_marks; /* for --uninit */
    const struct numbering *numbering;
    size_t counter_capacity;         /* of exact counts in a lane; by default COUNTER_CAPACITY */
    struct code_cache *cache;        /* with its areas placed */
    uint64_t lookup;                 /* the address of the target's struct lookup_tables */
    const struct heap_control *heap; /* a copy of the target's, to check accesses by; or NULL */
    struct object_store *objects;    /* with `heap`, for --stack and --globals; or NULL */
    bool checks_globals;
    const struct tool *const *tools; /* up to a NULL; by default all of translator/tools/ */
};

struct translation_request {
    const struct region *region;
    uint64_t pc;
    enum entrance entrance;
    bool stale;   /* the code has changed since the block was made */
    uint64_t end; /* of the executable memory */
    pid_t pid;    /* whose memory holds code that can change */
};

struct translator;

int translator_create(const struct translator_config *config, struct translator **created);
void translator_destroy(struct translator *translator);

/* Gives the block for `pc` a body and the entrance asked for. `*block` is NULL if the code cannot
 * be read. */
int translator_translate(struct translator *translator, const struct translation_request *request,
                         struct block **block);
