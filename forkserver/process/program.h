/* What one exec has started, for all the processes forked from it: their code, its translations
 * and its probes. */
#pragma once

#include "base/process.h"
#include "forkserver/process/patches.h"
#include "forkserver/process/unpacked.h"
#include "probes/comparisons.h"
#include "translator/translator.h"

/* What all programs of a target share. */
struct program_context {
    struct module_store *modules;
    enum isa isa; /* of the target's own program */
    struct unpacked_modules unpacked;
    struct scope *scope;
    struct probe_plan plan;
    struct comparison_list comparisons;
    enum coverage_mode coverage;
    bool is_traced, uses_jumps; /* as in struct probe_set */
};

struct program {
    uint32_t id;
    struct program_context *context;
    uint64_t last_heard; /* clock_now() */
    const struct module *executable;
    uint64_t entry;
    enum isa isa;
    struct code_cache cache;
    struct probe_set probes;
    struct patch_set patches;
    struct translator *translator; /* NULL for native code */
    VEC(struct region *) regions;  /* by id */
    VEC(uint8_t *) copies;         /* of code that has no file */
    /* Mostly one. Processes that load different code at one address need one each. */
    VEC(struct space *) spaces;
    struct table space_forks;
    VEC(struct range) agent_memory;
    uint64_t heap_address;    /* of the heap checker's control block, or 0 */
    struct heap_control heap; /* as it was at the ELF entry point */
};

typedef VEC(struct program *) program_list;

/* One process of a program, looked at once. */
struct process_view {
    pid_t pid;
    uint32_t space;
    struct mappings mappings;
};

struct resolution {
    enum code_access access;
    struct code_range range;
    bool is_generated; /* in no module, and not the kernel's */
};

int program_create(struct program_context *context, uint32_t id, uint64_t entry, enum isa isa,
                   struct program **created);
void program_destroy(struct program *program);

/* Finds what is at `address`. A module met for the first time enters the process's space, which may
 * change `process->space`, and gets its probes. */
int program_resolve(struct program *program, struct process_view *process, uint64_t address,
                    struct resolution *resolution);
/* At the entry point: puts what has been added to `probes.redirects` into effect. It may be called
 * again for more. */
int program_apply_redirects(struct program *program, struct process_view *process);
/* The sum of `agent_memory`. */
uint64_t program_agent_size(const struct program *program);
