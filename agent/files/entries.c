/* Calls that add, remove or move the entries of folders. */
#include <stdio.h>

#include "agent/files/layer.h"

enum {
    ENTRY_FLAGS = NAMES_ENTRY | WILL_CHANGE
};

long entries_create(struct file_call *request)
{
    struct place place;
    long result = resolve_path(&place, path_of(request, 0, ENTRY_FLAGS));
    if (result == RESOLVE_UNKNOWN)
        return pass_on(request);
    result = result ?: path_prepare_new(request->thread, &place);
    if (result < 0)
        return result;
    path_aim(request, 0, &place);
    return pass_on(request);
}

static long refuse_entry(UNUSED void *context, const struct folder_entry *entry)
{
    return entry_is_dots(entry) ? 0 : -ENOTEMPTY;
}

/* What the kernel asks of a lower file that is to lose its name to a folder, or to none. */
static long check_removal(struct place *place, bool as_folder)
{
    if (!S_ISDIR(place->status.st_mode))
        return as_folder || place->wants_folder ? -ENOTDIR : 0;
    return as_folder ? folder_visit(place, refuse_entry, NULL) : -EISDIR;
}

static long remove_lower(struct thread *thread, struct place *place, bool as_folder)
{
    if (!place->exists)
        return -ENOENT;
    long result = path_check_parent(place) ?: check_removal(place, as_folder);
    if (result == 0 && copy_is_needed(thread, place))
        return copy_up(thread, place, COPY_ALL)
                   ?: sys(unlinkat, AT_FDCWD, place->upper, as_folder ? AT_REMOVEDIR : 0);
    if (result == 0 && as_folder)
        sys(unlinkat, AT_FDCWD, place->upper, AT_REMOVEDIR);
    result = result ?: copy_nothing(thread, place);
    if (result < 0)
        return result;
    place_cut(place, place_parent_length(place));
    sys(utimensat, AT_FDCWD, place->upper, 0, 0);
    return 0;
}

long entries_remove(struct file_call *request)
{
    static const int dot_errors[] = {[ENDS_IN_DOT] = -EINVAL, [ENDS_IN_DOTS] = -ENOTEMPTY};
    const uint64_t *flags = argument_of(request, ARG_AT_FLAGS);
    if (flags && ((unsigned)*flags & ~AT_REMOVEDIR))
        return -EINVAL;
    bool as_folder = request->call.number == SYS_rmdir || (flags && (*flags & AT_REMOVEDIR));
    struct place place;
    long result = resolve_path(&place, path_of(request, 0, ENTRY_FLAGS));
    if (result != 0)
        return result < 0 ? result : pass_on(request);
    if (place.ending != ENDS_IN_NAME)
        return as_folder ? dot_errors[place.ending] : -EISDIR;
    if (place.layer == LAYER_LOWER)
        return remove_lower(request->thread, &place, as_folder);
    result = place.exists ? path_check_parent(&place) : 0;
    path_aim(request, 0, &place);
    return result ?: pass_on(request);
}

static long check_rename(const struct place *from, const struct place *to, unsigned flags)
{
    if (from->ending != ENDS_IN_NAME)
        return -EBUSY;
    if (to->ending != ENDS_IN_NAME)
        return flags & RENAME_NOREPLACE ? -EEXIST : -EBUSY;
    if (from->layer == LAYER_KERNEL || to->layer == LAYER_KERNEL)
        return -EXDEV;
    if (!from->exists || (!to->exists && (flags & RENAME_EXCHANGE)))
        return -ENOENT;
    if (to->exists && (flags & RENAME_NOREPLACE))
        return -EEXIST;
    if (from->length < to->length && place_is(from, to->path, true))
        return -EINVAL;
    if (to->length < from->length && place_is(to, from->path, true))
        return flags & RENAME_EXCHANGE ? -EINVAL : -ENOTEMPTY;
    if ((flags & RENAME_EXCHANGE) && to->wants_folder && !S_ISDIR(to->status.st_mode))
        return -ENOTDIR;
    if (!S_ISDIR(from->status.st_mode) &&
        (from->wants_folder || (to->wants_folder && !(flags & RENAME_EXCHANGE))))
        return -ENOTDIR;
    return 0;
}

/* A lower file that is only replaced needs no copy: it is hidden once the call has succeeded. */
static long prepare_target(struct thread *thread, struct place *to, bool for_folder, unsigned flags)
{
    long result = path_check_parent(to);
    if (result < 0 || to->layer != LAYER_LOWER || !to->exists)
        return result;
    if (!(flags & RENAME_EXCHANGE))
        result = check_removal(to, for_folder);
    bool needs_copy =
        (flags & RENAME_EXCHANGE) || for_folder || agent.awaits_start || copy_is_needed(thread, to);
    return result == 0 && needs_copy ? copy_up(thread, to, COPY_ALL) : result;
}

long entries_rename(struct file_call *request)
{
    unsigned flags = request->call.number == SYS_renameat2 ? request->call.arguments[4] : 0;
    struct thread *thread = request->thread;
    struct place from, to;
    long result = resolve_path(&from, path_of(request, 0, ENTRY_FLAGS))
                      ?: resolve_path(&to, path_of(request, 1, ENTRY_FLAGS));
    if (result == RESOLVE_UNKNOWN)
        return pass_on(request);
    result = result ?: check_rename(&from, &to, flags);
    if (result < 0 || place_is(&from, to.path, false))
        return result;
    result = path_check_parent(&from)
                 ?: prepare_target(thread, &to, S_ISDIR(from.status.st_mode), flags);
    result = result ?: copy_up(thread, &from, COPY_ALL);
    if (result < 0)
        return result;
    path_replace(request, 0, from.upper);
    path_replace(request, 1, to.upper);
    result = pass_on(request);
    return result == 0 && to.layer == LAYER_LOWER ? copy_nothing(thread, &to) : result;
}

static long resolve_source(struct file_call *request, struct place *from)
{
    const uint64_t *given = argument_of(request, ARG_AT_FLAGS);
    unsigned flags = given ? (unsigned)*given : 0;
    struct path path =
        path_of(request, 0, WILL_CHANGE | (flags & AT_SYMLINK_FOLLOW ? FOLLOWS_LAST : 0));
    long result = resolve_path(from, path);
    char first;
    if (result != RESOLVE_UNKNOWN || !(flags & AT_EMPTY_PATH) ||
        !machine_copy(&first, (void *)path.address, 1) || first)
        return result;
    if (resolve_descriptor(from, path.folder) == 0)
        return place_look(from);
    /* It has no name yet. */
    from->layer = LAYER_KERNEL;
    from->is_diverted = false;
    return 0;
}

long entries_link(struct file_call *request)
{
    struct place from, to;
    long result = resolve_source(request, &from);
    if (result == 0 && from.layer != LAYER_KERNEL && !from.exists)
        return -ENOENT;
    result = result ?: resolve_path(&to, path_of(request, 1, ENTRY_FLAGS));
    if (result == RESOLVE_UNKNOWN)
        return pass_on(request);
    result = result ?: path_prepare_new(request->thread, &to);
    if (result == 0 && from.layer == LAYER_LOWER && S_ISDIR(from.status.st_mode))
        return to.wants_folder ? -ENOENT : -EPERM;
    struct path source = path_of(request, 0, 0);
    if (result == 0 && from.layer == LAYER_KERNEL &&
        status_is_removed(source.folder, source.address))
        return -ENOENT;
    result = result ?: copy_up(request->thread, &from, COPY_ALL);
    if (result < 0)
        return result;
    path_aim(request, 0, &from);
    path_aim(request, 1, &to);
    return pass_on(request);
}
