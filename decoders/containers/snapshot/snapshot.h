/* An Arm debug snapshot, as its .ini files describe it. */
#pragma once

#include "decoders/containers/container.h"
#include "decoders/containers/snapshot/ini.h"

enum {
    SNAPSHOT_MAX_DEVICES = 4096,
    SNAPSHOT_MAX_BUFFERS = 1024,
    SNAPSHOT_MAX_SOURCES = 4096,          /* counting one for each buffer that it writes to */
    SNAPSHOT_MAX_PRIVATE_DUMPS = 1 << 20, /* all dumps, times the cores with a space of their own */
    SNAPSHOT_MAX_FILES = 16384,           /* counting each time that one is named */
};

struct snapshot_file {
    char *path;
    struct file_view view;
    int missing; /* its index among the container's missing files, or -1 */
};

struct snapshot_dump {
    struct placement placement; /* without bytes if the file is missing */
    int missing;
    size_t core; /* an index into the devices */
};

struct snapshot_device {
    struct ini ini;
    const char *name;
    bool is_etm;
    struct etm_format format;
    text_list buffer_lists; /* what [source_buffers] says of it */
    struct space *space;    /* of a core whose memory differs from the others', or NULL */
};

enum snapshot_framing {
    SNAPSHOT_RAW,
    SNAPSHOT_FRAMES,
    SNAPSHOT_DSTREAM, /* frames from a trace port, in blocks that end with a trailer */
};

struct snapshot_source {
    const struct etm_format *format;
    const struct space *space;
};

struct snapshot_buffer {
    enum snapshot_framing framing;
    VEC(struct snapshot_file) files; /* copies, which own nothing; joined in this order */
    VEC(struct snapshot_source) sources;
};

struct snapshot {
    struct container container;
    char *folder;
    struct ini index, trace;
    size_t text_size; /* of all .ini files */
    VEC(struct snapshot_device) devices;
    VEC(struct snapshot_file) files;
    size_t file_mentions;
    VEC(struct snapshot_dump) dumps;
    VEC(struct snapshot_buffer) buffers;
    size_t source_count;
    bool lists_buffers; /* there is a [source_buffers] */
};

/* Maps the file that `name` in `entry` stands for. A missing one is noted, and is no error yet. */
int snapshot_map_file(struct snapshot *snapshot, const struct ini *ini,
                      const struct ini_entry *entry, const char *name, int length,
                      struct snapshot_file *file);
/* Reads the device files, and places the memory of the cores. */
int snapshot_read_devices(struct snapshot *snapshot);
