#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"
#include "image/elf.h"

enum {
    MIN_PAGE_SIZE = 4096,
    MAX_PAGE_SIZE = 65536,
};

struct stored_module {
    struct module module;
    struct module_private private;
    struct stat status; /* zero for a copy */
    struct file_view view;
    void *copy;
};

struct module_store {
    pthread_mutex_t lock;
    VEC(struct stored_module *) modules;
};

static void destroy_module(struct stored_module *stored)
{
    if (!stored)
        return;
    sweep_destroy(stored->private.sweep);
    symbols_destroy(stored->private.symbols);
    table_finish(&stored->private.tracked);
    elf_finish(&stored->module);
    pthread_mutex_destroy(&stored->private.lock);
    file_view_finish(&stored->view);
    free(stored->copy);
    free(stored->module.path);
    free(stored);
}

int module_store_create(struct module_store **store)
{
    *store = calloc(1, sizeof **store);
    if (!*store)
        return fail_memory();
    pthread_mutex_init(&(*store)->lock, NULL);
    return 0;
}

void module_store_destroy(struct module_store *store)
{
    if (!store)
        return;
    vec_each (stored, &store->modules)
        destroy_module(*stored);
    vec_finish(&store->modules);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

static struct stored_module *create_module(const char *path)
{
    struct stored_module *stored = calloc(1, sizeof *stored);
    if (!stored || !(stored->module.path = strdup(path))) {
        free(stored);
        return NULL;
    }
    stored->module.name = text_base_name(stored->module.path);
    stored->module.private = &stored->private;
    pthread_mutex_init(&stored->private.lock, NULL);
    return stored;
}

static bool is_same(const struct stored_module *a, const struct stored_module *b)
{
    if (a->module.size != b->module.size || !a->copy != !b->copy)
        return false;
    if (a->copy)
        return strcmp(a->module.path, b->module.path) == 0 &&
               memcmp(a->copy, b->copy, a->module.size) == 0;
    return a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino &&
           a->status.st_ctim.tv_sec == b->status.st_ctim.tv_sec &&
           a->status.st_ctim.tv_nsec == b->status.st_ctim.tv_nsec;
}

/* Takes over `candidate`, which has its bytes, and gives it or its equal in the store. */
static int intern(struct module_store *store, struct stored_module *candidate,
                  const struct module **module)
{
    struct stored_module *found = NULL;
    int result = 0;
    pthread_mutex_lock(&store->lock);
    vec_each (stored, &store->modules)
        if (is_same(*stored, candidate))
            found = *stored;
    if (!found) {
        result = elf_init(&candidate->module) ?: vec_push(&store->modules, candidate);
        found = result == 0 ? candidate : NULL;
    }
    pthread_mutex_unlock(&store->lock);
    if (found != candidate)
        destroy_module(candidate);
    *module = found ? &found->module : NULL;
    return result;
}

int module_store_open_fd(struct module_store *store, int fd, const char *path,
                         const struct module **module)
{
    struct stored_module *stored = create_module(path);
    if (!stored)
        return fail_memory();
    int result = fstat(fd, &stored->status) < 0 ? fail_errno("cannot read %s", path)
                                                : file_view_init_fd(&stored->view, fd, path);
    if (result < 0) {
        destroy_module(stored);
        return result;
    }
    stored->module.bytes = stored->view.bytes;
    stored->module.size = stored->view.size;
    return intern(store, stored, module);
}

int module_store_open(struct module_store *store, const char *path, const struct module **module)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail(ERROR_INPUT, "cannot open %s: %s", path, strerror(errno));
    int result = module_store_open_fd(store, fd, path, module);
    close(fd);
    return result;
}

int module_store_add_bytes(struct module_store *store, const char *name, const void *bytes,
                           size_t size, const struct module **module)
{
    struct stored_module *stored = create_module(name);
    if (!stored || !(stored->copy = malloc(MAX(size, 1)))) {
        destroy_module(stored);
        return fail_memory();
    }
    if (size)
        memcpy(stored->copy, bytes, size);
    stored->module.bytes = stored->copy;
    stored->module.size = size;
    return intern(store, stored, module);
}

uint64_t module_content_hash(const struct module *module)
{
    uint64_t hash = __atomic_load_n(&module->private->content_hash, __ATOMIC_RELAXED);
    if (hash)
        return hash;
    /* The headers need not be in a segment. */
    const struct module_private *private = module->private;
    const uint64_t facts[] = {module->isa,       module->link_base,      module->entry,
                              private->is_fixed, private->dynamic.start, private->eh_frame_header,
                              private->is_go,    private->dynamic.end};
    hash = XXH3_64bits(facts, sizeof facts);
    vec_each (segment, &module->segments) {
        const uint64_t place[] = {segment->offsets.start, segment->offsets.end, segment->flags};
        hash = XXH3_64bits_withSeed(place, sizeof place, hash);
        hash = XXH3_64bits_withSeed(module->bytes + segment->file_offset, segment->file_size, hash);
    }
    __atomic_store_n(&module->private->content_hash, hash, __ATOMIC_RELAXED);
    return hash;
}

const uint8_t *module_bytes_at(const struct module *module, uint64_t offset, size_t *available)
{
    vec_each (segment, &module->segments) {
        uint64_t inside = offset - segment->offsets.start;
        if (inside < segment->file_size) {
            *available = segment->file_size - inside;
            return module->bytes + segment->file_offset + inside;
        }
    }
    *available = 0;
    return NULL;
}

struct range module_segment_code(const struct module_segment *segment)
{
    uint64_t start = segment->offsets.start;
    return (struct range){start, start + (segment->flags & PF_X ? segment->file_size : 0)};
}

const uint8_t *module_code_at(const struct module *module, uint64_t offset, size_t *available)
{
    vec_each (segment, &module->segments) {
        uint64_t inside = offset - segment->offsets.start;
        if (inside < segment->file_size && (segment->flags & PF_X)) {
            *available = segment->file_size - inside;
            return module->bytes + segment->file_offset + inside;
        }
    }
    return NULL;
}

bool module_is_code(const struct module *module, uint64_t offset)
{
    size_t available;
    return module_code_at(module, offset, &available);
}

bool module_is_writable(const struct module *module, uint64_t offset)
{
    vec_each (segment, &module->segments)
        if (range_holds(segment->offsets, offset))
            return segment->flags & PF_W;
    return false;
}

bool module_base_from_mapping(const struct module *module, uint64_t address, uint64_t file_offset,
                              uint64_t *base)
{
    /* A mapping starts at a page boundary, up to a page before its segment. */
    for (uint64_t page = MIN_PAGE_SIZE; page <= MAX_PAGE_SIZE; page *= 4) {
        vec_each (segment, &module->segments) {
            struct range mapped = {ALIGN_DOWN(segment->file_offset, page),
                                   segment->file_offset + segment->file_size};
            if ((segment->flags & PF_X) && range_holds(mapped, file_offset)) {
                *base = address - file_offset + segment->file_offset - segment->offsets.start;
                return true;
            }
        }
    }
    return false;
}
