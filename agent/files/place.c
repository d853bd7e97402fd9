/* Paths as the program knows them, and their marks. */
#include "agent/files/layer.h"

size_t text_length(const char *text)
{
    /* Volatile, or the compiler would call the C library for this. */
    const volatile char *end = text;
    while (*end)
        end++;
    return end - text;
}

char *text_append(char *end, const char *text)
{
    size_t length = text_length(text);
    memcpy(end, text, length + 1);
    return end + length;
}

char *text_append_number(char *end, uint64_t number, unsigned base)
{
    char digits[24] = {0}, *first = digits + sizeof digits - 1;
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    return text_append(end, first);
}

void place_init(struct place *place)
{
    place->path = text_append(text_append(place->upper, agent.boot->file_store), STORE_UPPER);
    place->length = 0;
    place->layer = LAYER_LOWER;
    place->ending = ENDS_IN_DOT;
    place->wants_folder = place->is_diverted = place->exists = false;
    place->is_input = place->is_made_up = false;
}

long place_push(struct place *place, const char *name, size_t size)
{
    char *end = place->path + place->length;
    if (end + size + sizeof "//" > place->upper + sizeof place->upper)
        return -ENAMETOOLONG;
    *end = '/';
    memcpy(end + 1, name, size);
    place_cut(place, place->length + 1 + size);
    return 0;
}

void place_cut(struct place *place, size_t length)
{
    place->path[place->length = length] = '\0';
    place->is_made_up = false;
    place->is_input = length && place_is(place, agent.boot->input_path, false);
}

size_t place_parent_length(const struct place *place)
{
    size_t length = place->length;
    while (length && place->path[--length] != '/')
        continue;
    return length;
}

bool place_is(const struct place *place, const char *path, bool or_above)
{
    for (size_t i = 0; i < place->length; i++)
        if (place->path[i] != path[i])
            return false;
    return !path[place->length] || (or_above && path[place->length] == '/');
}

const char *place_lower(const struct place *place)
{
    if (place->is_input)
        return agent.boot->input_file;
    if (place->is_made_up)
        return place->upper;
    return place->length ? place->path : "/";
}

const char *place_real(const struct place *place)
{
    return place->layer == LAYER_UPPER ? place->upper : place_lower(place);
}

long place_look(struct place *place)
{
    long result = sys(newfstatat, AT_FDCWD, place_real(place), &place->status, AT_SYMLINK_NOFOLLOW);
    if (result == -ENOENT && place->layer == LAYER_LOWER && agent.boot->has_private_files &&
        !place->is_input && place_is(place, agent.boot->input_path, true)) {
        place->is_made_up = place->is_diverted = true;
        result = place_mark_folder(place, place->length, 0)
                     ?: sys(newfstatat, AT_FDCWD, place->upper, &place->status, 0);
    }
    place->exists = result == 0;
    if (!place->exists)
        place->status.st_mode = 0;
    return result == -ENOENT ? 0 : result;
}

static const char *skip(const char *text, const char *start)
{
    while (text && *start)
        text = *text == *start++ ? text + 1 : NULL;
    return text;
}

size_t upper_prefix(const char *path)
{
    const char *rest = skip(skip(path, agent.boot->file_store), STORE_UPPER);
    return agent.boot->has_private_files && rest && (!*rest || *rest == '/') ? rest - path : 0;
}

unsigned place_marks(const struct place *place)
{
    return path_marks(shared_files(), place->path, place->length);
}

long place_mark(const struct place *place, size_t length, unsigned marks)
{
    struct private_files *files = shared_files();
    uint64_t key = path_key(place->path, length);
    for (unsigned probe = 0; probe < MARK_PROBES;) {
        uint16_t index = path_slot(key, probe);
        uint64_t slot = __atomic_load_n(&files->marks[index], __ATOMIC_ACQUIRE);
        if (slot && (slot & ~(uint64_t)MARK_BITS) != key) {
            probe++;
            continue;
        }
        if ((slot & marks) == marks)
            return 0;
        uint32_t count = __atomic_fetch_add(&files->written_count, 1, __ATOMIC_RELAXED);
        files->written[count % MARK_SLOTS] = index;
        if (__atomic_compare_exchange_n(&files->marks[index], &slot, slot | key | marks, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            return 0;
    }
    return -ENOSPC;
}

static long make_folder(struct place *place, size_t length)
{
    char cut = place->path[length];
    place->path[length] = '\0';
    long result = sys(mkdirat, AT_FDCWD, place->upper, 0700);
    /* The umask is the program's. */
    if (result == 0)
        sys(fchmodat, AT_FDCWD, place->upper, 0700);
    place->path[length] = cut;
    return result == -EEXIST ? 0 : result;
}

/* The last run's stand-ins are kept, so it is most likely there. */
static long make_stand_in(struct place *place, size_t length)
{
    long result = make_folder(place, length);
    if (result != -ENOENT)
        return result;
    result = 0;
    for (size_t i = 1; result == 0 && i <= length; i++)
        if (i == length || place->path[i] == '/')
            result = make_folder(place, i);
    return result;
}

long place_mark_folder(struct place *place, size_t length, unsigned marks)
{
    layer_note_change();
    bool is_there = path_marks(shared_files(), place->path, length) & MARK_HAS_STAND_IN;
    long result = is_there ? 0 : make_stand_in(place, length);
    return result ?: place_mark(place, length, marks | MARK_HAS_STAND_IN);
}

void layer_note_change(void)
{
    shared_files()->counts.is_used = shared_files()->is_changed = true;
}

void layer_notice(struct thread *thread, enum agent_notice notice)
{
    uint32_t bit = 1U << notice;
    if (!(__atomic_fetch_or(&shared_files()->notices, bit, __ATOMIC_RELAXED) & bit))
        link_notice(thread, notice);
}
