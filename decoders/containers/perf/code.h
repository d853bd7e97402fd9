/* Finds the files that a perf.data file maps. */
#pragma once

#include "decoders/containers/container.h"

enum {
    PERF_BUILD_ID_SIZE = 20,
    PERF_MAX_FILES = 32768,
};

/* Padded with zeros; all zeros if unknown. */
struct perf_build_id {
    uint8_t bytes[PERF_BUILD_ID_SIZE];
};

struct perf_code_file {
    char *name; /* as recorded */
    struct perf_build_id build_id;
    bool searched;
    struct file_view view;       /* empty if it was not found */
    const struct module *module; /* NULL unless it is an ELF file that image/ can read */
    const char *reason;          /* why it was not found */
    int missing;                 /* its index among the container's missing files, or -1 */
};

/* Fill in the first group and zero the rest. */
struct perf_code {
    struct container *container;
    enum trace_protocol protocol;

    VEC(struct perf_code_file) files;
    struct table by_name; /* and by the build id that came with the mapping */
};

/* The index of the file with that name and build id, which is added if need be. With an unknown
 * id, it takes the one from perf_code_set_build_id(), whichever call comes first. */
int perf_code_name(struct perf_code *code, struct file_view name, const struct perf_build_id *id);
int perf_code_set_build_id(struct perf_code *code, struct file_view name,
                           const struct perf_build_id *id);
/* Looks for the file, once. Finding only one with another build id is noted as damage. */
int perf_code_search(struct perf_code *code, struct perf_code_file *file);
/* Adds a file that was not found to the container's list. */
int perf_code_list_missing(struct perf_code *code, struct perf_code_file *file);
bool perf_code_is_kernel(const struct perf_code_file *file);
void perf_code_finish(struct perf_code *code);
