/* Follows a path through both layers, as the kernel would through one. */
#include <linux/openat2.h>

#include "agent/files/layer.h"

enum {
    LINK_LIMIT = 40
};

struct walk {
    struct place *place;
    struct path path;
    size_t private_length; /* of the path where the upper layer took over, or 0 */
    size_t root_length;    /* what openat2 lets it go no higher than */
    unsigned links;
    char *rest; /* in `text`, with room before it for what links add */
    char text[2 * PATH_CAPACITY];
};

static bool lies_in(const struct place *place, const char *folder)
{
    const char *path = place->path;
    while (*folder && *path == *folder)
        path++, folder++;
    return !*folder && (!*path || *path == '/');
}

/* Finds the layer after each step. */
static void settle(struct place *place, size_t *private_length)
{
    /* The program has come by a real path, from /proc or as the name of a script. */
    if (place->length && upper_prefix(place->path) == place->length) {
        place_cut(place, 0);
        place->is_diverted = true;
    }
    if (place->length < *private_length)
        *private_length = 0;
    if (!*private_length && (place_marks(place) & MARK_PRIVATE))
        *private_length = place->length;
    place->is_diverted |= *private_length || place->is_input;
    place->layer = *private_length ? LAYER_UPPER : LAYER_LOWER;
    if (lies_in(place, "/proc") || lies_in(place, "/sys"))
        place->layer = LAYER_KERNEL;
}

static size_t name_length(const char *path)
{
    size_t length = 0;
    while (path[length] && path[length] != '/')
        length++;
    return length;
}

/* Whether the kernel's name for an open file is a path that leads to it. */
static bool is_path(const char *name, size_t length)
{
    size_t mark = sizeof " (deleted)" - 1;
    return name[0] == '/' && (length < mark || !text_is_same(name + length - mark, " (deleted)"));
}

/* `name` is the kernel's, and so canonical. */
static long enter(struct place *place, const char *name, size_t *private_length)
{
    size_t prefix = upper_prefix(name);
    for (name += prefix; name[0] && name[1]; name += 1 + name_length(name + 1)) {
        if (place_push(place, name + 1, name_length(name + 1)) < 0)
            return -ENAMETOOLONG;
        settle(place, private_length);
    }
    place->is_diverted = prefix;
    return 0;
}

static long read_name(const char *link, char name[PATH_CAPACITY])
{
    long length = sys(readlinkat, AT_FDCWD, link, name, PATH_CAPACITY - 1);
    if (length < 0)
        return length == -ENOENT ? -EBADF : length;
    name[length] = '\0';
    return is_path(name, length) ? 0 : -ENOENT;
}

static long name_descriptor(int fd, char name[PATH_CAPACITY])
{
    if (fd == AT_FDCWD) {
        long result = sys(getcwd, name, PATH_CAPACITY);
        if (result < 0)
            return result;
        return name[0] == '/' ? 0 : -ENOENT;
    }
    char link[48];
    text_append_number(text_append(link, OWN_DESCRIPTORS "/"), (unsigned)fd, 10);
    return read_name(link, name);
}

long resolve_descriptor(struct place *place, int fd)
{
    char name[PATH_CAPACITY];
    place_init(place);
    return name_descriptor(fd, name) ?: enter(place, name, &(size_t){0});
}

long resolve_link(struct place *place, const char *link)
{
    char name[PATH_CAPACITY];
    place_init(place);
    return read_name(link, name) ?: enter(place, name, &(size_t){0});
}

static long go_to_root(struct walk *walk)
{
    if (walk->path.limits & RESOLVE_BENEATH)
        return -EXDEV;
    place_cut(walk->place, walk->root_length);
    settle(walk->place, &walk->private_length);
    return 0;
}

static long go_up(struct walk *walk)
{
    if (walk->place->length == walk->root_length)
        return go_to_root(walk);
    place_cut(walk->place, place_parent_length(walk->place));
    settle(walk->place, &walk->private_length);
    return 0;
}

/* A link in /proc stands for an open file, whatever has become of its name. Only a change to a
 * lower file must not get there, unless the descriptor is writable: then it is meant to be real. */
static bool leaves_link_to_kernel(const struct walk *walk, size_t length)
{
    const struct place *place = walk->place;
    return !(walk->path.flags & WILL_CHANGE) || !is_path(walk->text, length) ||
           upper_prefix(walk->text) || (place->status.st_mode & 0777) == 0300 ||
           (place->status.st_mode & 0777) == 0700;
}

static long follow(struct walk *walk, bool is_last)
{
    struct place *place = walk->place;
    if (++walk->links > LINK_LIMIT || (walk->path.limits & RESOLVE_NO_SYMLINKS))
        return -ELOOP;
    long room = walk->rest - walk->text - 1;
    long length = sys(readlinkat, AT_FDCWD, place_real(place), walk->text, room);
    if (length < 0 || length == room)
        return length < 0 ? length : -ENAMETOOLONG;
    walk->text[length] = '\0';
    if (place->layer == LAYER_KERNEL && is_last && leaves_link_to_kernel(walk, length))
        return 0;
    walk->rest = memmove(walk->rest - length, walk->text, length);
    place->ending = ENDS_IN_DOT;
    return *walk->rest == '/' ? go_to_root(walk) : go_up(walk);
}

static bool follows_last(const struct walk *walk)
{
    unsigned flags = walk->path.flags;
    return !(flags & NAMES_ENTRY) && ((flags & FOLLOWS_LAST) || walk->place->wants_folder);
}

static long go_down(struct walk *walk, const char *name, size_t size, bool is_last)
{
    struct place *place = walk->place;
    long result = place_push(place, name, size);
    if (result < 0)
        return result;
    settle(place, &walk->private_length);
    bool is_lower = place->layer == LAYER_LOWER;
    if (!is_last && is_lower && (place_marks(place) & MARK_FOLDER))
        return 0;
    place->ending = ENDS_IN_NAME;
    result = place_look(place);
    if (result == 0 && S_ISLNK(place->status.st_mode) && (!is_last || follows_last(walk)))
        return follow(walk, is_last);
    if (result < 0 || is_last)
        return result;
    /* With real files too, the folders of --input-path need not exist. */
    if (!place->exists)
        return is_lower && place_is(place, agent.boot->input_path, true) ? 0 : -ENOENT;
    if (!S_ISDIR(place->status.st_mode))
        return -ENOTDIR;
    if (is_lower && agent.boot->has_private_files && !place->is_made_up)
        place_mark(place, place->length, MARK_FOLDER);
    return 0;
}

static char *skip_slashes(char *text)
{
    while (*text == '/')
        text++;
    return text;
}

static long step(struct walk *walk)
{
    const char *name = walk->rest;
    size_t size = name_length(name);
    walk->rest += size;
    bool is_last = !*skip_slashes(walk->rest);
    walk->place->wants_folder = is_last && *walk->rest;
    if (size > 2 || name[0] != '.' || name[size - 1] != '.')
        return walk->place->wants_folder && (walk->path.flags & MAKES_FILE)
                   ? -EISDIR
                   : go_down(walk, name, size, is_last);
    walk->place->ending = size == 1 ? ENDS_IN_DOT : ENDS_IN_DOTS;
    return size == 1 ? 0 : go_up(walk);
}

static long start(struct walk *walk)
{
    struct place *place = walk->place;
    if (*walk->rest == '/' && !(walk->path.limits & RESOLVE_IN_ROOT))
        return go_to_root(walk);
    if (walk->path.folder != AT_FDCWD && sys(fstat, walk->path.folder, &place->status) == 0 &&
        !S_ISDIR(place->status.st_mode))
        return -ENOTDIR;
    long result = name_descriptor(walk->path.folder, walk->text)
                      ?: enter(place, walk->text, &walk->private_length);
    place->is_diverted |= place->layer == LAYER_UPPER;
    if (walk->path.limits & (RESOLVE_IN_ROOT | RESOLVE_BENEATH))
        walk->root_length = place->length;
    return result < 0 && !(walk->path.flags & WILL_CHANGE) ? RESOLVE_UNKNOWN : result;
}

long resolve_path(struct place *place, struct path path)
{
    struct walk walk;
    memset(&walk, 0, offsetof(struct walk, text));
    walk.place = place;
    walk.path = path;
    walk.rest = walk.text + PATH_CAPACITY;
    place_init(place);
    if (!copy_text(walk.rest, path.address, PATH_CAPACITY) || !*walk.rest)
        return RESOLVE_UNKNOWN;
    long result = start(&walk);
    while (result == 0 && *(walk.rest = skip_slashes(walk.rest)))
        result = step(&walk);
    if (result == 0 && place->ending != ENDS_IN_NAME)
        result = place_look(place);
    if (result == 0 && place->wants_folder && place->exists && !(path.flags & NAMES_ENTRY) &&
        place->layer != LAYER_KERNEL && !S_ISDIR(place->status.st_mode))
        return -ENOTDIR;
    return result < 0 && !place->is_diverted && !(path.flags & WILL_CHANGE) ? RESOLVE_UNKNOWN
                                                                            : result;
}
