/* The kinds of file and folder that hold a trace, behind one interface. */
#pragma once

#include "base/file.h"
#include "decoders/pipeline.h"

enum container_format {
    CONTAINER_AUTO, /* by content; raw data is PT */
    CONTAINER_PT,
    CONTAINER_ETM,
    CONTAINER_ETM_FRAMES,
    CONTAINER_PERF,
    CONTAINER_SNAPSHOT,
    CONTAINER_RECORDING,
};

/* All borrowed until the container is closed. */
struct container_options {
    const char *path;
    enum container_format format;
    const char *pages;   /* --pages PREFIX, or NULL */
    text_list images;    /* --image FILE@BASE */
    const char *sysroot; /* or NULL */
    uint32_t trace_id;   /* the only ETM trace ID to decode, or 0 for all */
    /* For raw streams. A zero register stands for its usual Armv8-A value. */
    struct pt_format pt;
    struct etm_format etm;
    /* Called as the bytes of the trace are fed; may be NULL. */
    void (*progress)(void *context, uint64_t done, uint64_t total);
    void *progress_context;
    /* Called after each part of a perf.data file's trace, with words that name it; may be NULL. */
    void (*on_piece)(void *context, const char *label);
    void *piece_context;
};

/* A file that the trace names, but whose code could not be had. */
struct missing_file {
    char *path;      /* both owned by the container */
    char *reason;    /* such as "not found" or "its build id differs" */
    uint64_t visits; /* how often the flow went there, if known */
};

/* The first member of each kind's own state. Spaces and modules live until it is closed, so close
 * it after the pipeline is destroyed. */
struct container {
    const struct container_ops *ops;
    struct container_options options;
    struct module_store *modules;
    /* Holds the code of --pages and --image when `open` is called, and `open` may add to it.
     * Unless `numbering` is set, the map is numbered from this space. */
    struct space *space;
    const struct numbering *numbering; /* of the run that made a recording, or NULL */
    bool scoped;                       /* for pipeline_options */
    VEC(struct missing_file) missing;
    VEC(struct file_view) views; /* see container_map_file() */
    struct file_view piped;      /* all of a trace that came through a pipe */
    char *damage;                /* see container_note_damage() */
};

struct container_ops {
    size_t size; /* of the state, which starts zeroed */
    /* Reads and checks all but the trace bytes. */
    int (*open)(struct container *container);
    /* Opens, feeds and closes every stream. May be called again, for --repeat: use the same
     * spaces each time, as the caches go by them. */
    int (*feed)(struct container *container, struct pipeline *pipeline);
    /* The flow went to `address`, which has no code: adds to the visits of the missing file that
     * was mapped there. May be NULL. */
    void (*visit_missing)(struct container *container, const struct space *space, uint64_t address);
    /* Frees the kind's own state, even if `open` failed. May be NULL. */
    void (*finish)(struct container *container);
};

/* The table of kinds, and how each is recognized, is in container.c. */
int container_open(const struct container_options *options, struct container **container);
/* Holds only the code of `pages` and `images`, for a caller that has the trace bytes itself. */
int container_open_code(const struct container_options *options, struct container **container);
/* With ERROR_INPUT, whatever could be decoded has been fed. */
int container_feed(struct container *container, struct pipeline *pipeline);
void container_close(struct container *container);

/* For the kinds. */

#define CONTAINER_PIECE_SIZE MIB /* between reports of progress */

bool container_folder_has(const char *folder, const char *name);
/* Maps a file until the container is closed. A pipe, or "-", goes to a temporary file. */
int container_map_file(struct container *container, const char *path, struct file_view *view);
/* Lets a part of a large file leave memory, as it has been dealt with. It can still be read. */
void container_release(const struct file_view *file, size_t offset, size_t size);
/* pipeline_lend(), if the file is large. container_feed() ends the loan; so does NULL. */
int container_lend(struct pipeline *pipeline, const struct file_view *file);
/* Keeps the last error for container_feed() to end with, so that the rest is decoded first. */
int container_note_damage(struct container *container);
/* A new space with the first `count` placements of the container's. */
int container_copy_space(const struct container *container, size_t count, struct space **space);
/* Copies both texts. A path is listed once; gives its index. */
int container_note_missing(struct container *container, const char *path, const char *reason);
void container_report_progress(const struct container *container, uint64_t done, uint64_t total);
/* Feeds all of `trace` as one stream over container->space, reporting progress. */
int container_feed_stream(struct container *container, struct pipeline *pipeline,
                          const struct trace_format *format, const struct file_view *trace);
