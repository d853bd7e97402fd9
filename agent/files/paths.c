/* Calls that look at a file, open it or change it. Each gets the place ready, and the kernel then
 * does the call itself, so that its checks and errors are the real ones. */
#include <linux/fs.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/files/layer.h"

static unsigned at_flags(struct file_call *request)
{
    const uint64_t *flags = argument_of(request, ARG_AT_FLAGS);
    return flags ? (unsigned)*flags : 0;
}

static unsigned find_path(const struct file_call *request, unsigned index)
{
    unsigned i = 0;
    while (request->call.row->roles[i] != ARG_PATH || index--)
        i++;
    return i;
}

struct path path_of(struct file_call *request, unsigned index, unsigned flags)
{
    const struct syscall *call = &request->call;
    unsigned i = find_path(request, index);
    bool has_folder = i && call->row->roles[i - 1] == ARG_FOLDER;
    return (struct path){has_folder ? (int)call->arguments[i - 1] : AT_FDCWD, call->arguments[i],
                         flags};
}

void path_replace(struct file_call *request, unsigned index, const char *real)
{
    request->call.arguments[find_path(request, index)] = (uint64_t)real;
}

void path_aim(struct file_call *request, unsigned index, struct place *place)
{
    if (place->layer != LAYER_UPPER && !place->is_diverted)
        return;
    if (place->wants_folder)
        text_append(place->path + place->length, "/");
    path_replace(request, index, place_real(place));
}

static long check_access(const char *path, int mode)
{
    long result = sys(faccessat2, AT_FDCWD, path, mode, AT_EACCESS);
    /* It came with Linux 5.8, and older container runtimes refuse it. */
    return result == -ENOSYS || result == -EPERM ? sys(faccessat, AT_FDCWD, path, mode) : result;
}

static long check_writable(const struct place *place)
{
    if (place->layer != LAYER_LOWER || (place_marks(place) & MARK_ATTRIBUTES))
        return 0;
    return check_access(place_lower(place), W_OK);
}

long path_check_parent(struct place *place)
{
    size_t length = place->length, parent = place_parent_length(place);
    /* Within a private folder, the kernel checks. */
    bool is_at_seam = place->layer == LAYER_LOWER || (place_marks(place) & MARK_PRIVATE);
    for (size_t i = 1; is_at_seam && place->layer == LAYER_UPPER && i <= parent; i++)
        is_at_seam =
            place->path[i] != '/' || !(path_marks(shared_files(), place->path, i) & MARK_PRIVATE);
    layer_note_change();
    if (!is_at_seam || place->layer == LAYER_KERNEL)
        return 0;
    place_cut(place, parent);
    long result = place_marks(place) & (MARK_ATTRIBUTES | MARK_MODIFIED)
                      ? 0
                      : check_access(place_lower(place), W_OK);
    place->path[parent] = '/';
    place_cut(place, length);
    /* The folder is made up. */
    if (result == -ENOENT)
        result = 0;
    return result ?: place_mark_folder(place, parent, MARK_MODIFIED);
}

long path_prepare_new(struct thread *thread, struct place *place)
{
    if (place->exists)
        return -EEXIST;
    long result = path_check_parent(place);
    return result == 0 && place->layer == LAYER_LOWER ? copy_nothing(thread, place) : result;
}

unsigned path_following(struct file_call *request)
{
    bool stays =
        (request->call.row->traits & TRAIT_NO_FOLLOW) || (at_flags(request) & AT_SYMLINK_NOFOLLOW);
    return stays ? 0 : FOLLOWS_LAST;
}

/* Whether the call is about a descriptor, or with AT_FDCWD the working directory. */
static bool names_descriptor(struct file_call *request, int *fd)
{
    if (!argument_of(request, ARG_PATH)) {
        *fd = (int)request->call.arguments[0];
        return true;
    }
    struct path path = path_of(request, 0, 0);
    char first;
    *fd = path.folder;
    if (!path.address)
        return path.folder != AT_FDCWD;
    return (at_flags(request) & AT_EMPTY_PATH) && machine_copy(&first, (void *)path.address, 1) &&
           !first;
}

long paths_look(struct file_call *request)
{
    int fd;
    if (names_descriptor(request, &fd))
        return status_of_descriptor(request, fd);
    struct place place;
    long result = resolve_path(&place, path_of(request, 0, path_following(request)));
    if (result < 0)
        return result;
    bool is_lower_folder =
        result == 0 && place.layer == LAYER_LOWER && S_ISDIR(place.status.st_mode);
    if (result == 0)
        path_aim(request, 0, &place);
    result = argument_of(request, ARG_NAME) ? status_name(request) : pass_on(request);
    if (result == 0)
        status_adjust(request, is_lower_folder ? &place : NULL);
    return result;
}

static bool open_changes(uint64_t flags)
{
    return !(flags & O_PATH) && (flags & (O_ACCMODE | O_CREAT | O_TRUNC));
}

static long prepare_unnamed(struct place *place)
{
    if (place->layer != LAYER_LOWER || !S_ISDIR(place->status.st_mode))
        return 0;
    long result = check_writable(place) ?: place_mark_folder(place, place->length, 0);
    place->layer = LAYER_UPPER;
    return result;
}

static long prepare_open(struct thread *thread, struct place *place, uint64_t flags)
{
    if (place->layer == LAYER_UPPER)
        layer_note_change();
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return prepare_unnamed(place);
    if (!place->exists && place->layer != LAYER_KERNEL)
        return flags & O_CREAT ? path_prepare_new(thread, place) : -ENOENT;
    if (place->layer != LAYER_LOWER)
        return 0;
    if ((flags & O_CREAT) && (flags & O_EXCL))
        return -EEXIST;
    /* Devices and pipes stay real, and the kernel refuses the rest. */
    if (!S_ISREG(place->status.st_mode) || !(flags & (O_ACCMODE | O_TRUNC)))
        return 0;
    if (flags & O_DIRECTORY)
        return flags & O_CREAT ? -EINVAL : -ENOTDIR;
    return check_writable(place) ?: copy_up(thread, place, flags & O_TRUNC ? COPY_EMPTY : COPY_ALL);
}

static bool read_open_how(struct file_call *request, struct open_how *how)
{
    const uint64_t *flags = argument_of(request, ARG_OPEN_FLAGS);
    const uint64_t *given = argument_of(request, ARG_OPEN_HOW);
    *how = (struct open_how){flags ? (unsigned)*flags : O_CREAT | O_WRONLY | O_TRUNC};
    return !given || machine_copy(how, (void *)*given, sizeof *how);
}

long paths_open(struct file_call *request)
{
    struct open_how how;
    if (!read_open_how(request, &how))
        return -EFAULT;
    bool changes = open_changes(how.flags);
    if (!changes && !shared_files()->counts.is_used && !agent.boot->input_path[0])
        return pass_on(request);
    bool is_exclusive = changes && (how.flags & O_CREAT) && (how.flags & O_EXCL);
    unsigned follows = (how.flags & O_NOFOLLOW) || is_exclusive ? 0 : FOLLOWS_LAST;
    struct path path = path_of(request, 0, follows | (changes ? WILL_CHANGE : 0));
    path.flags |= changes && (how.flags & O_CREAT) ? MAKES_FILE : 0;
    path.limits = how.resolve;
    struct place place;
    long result = resolve_path(&place, path);
    if (result == RESOLVE_UNKNOWN)
        return pass_on(request);
    if (result == 0 && changes)
        result = prepare_open(request->thread, &place, how.flags);
    if (result < 0)
        return result;
    path_aim(request, 0, &place);
    uint64_t *given = argument_of(request, ARG_OPEN_HOW);
    if (given && path_of(request, 0, 0).address != path.address) {
        how.resolve = 0;
        given[0] = (uint64_t)&how;
        given[1] = sizeof how;
    }
    /* Not every file system has it, and it changes only the speed. */
    uint64_t *flags = argument_of(request, ARG_OPEN_FLAGS);
    if (flags && place.layer == LAYER_UPPER)
        *flags &= ~(uint64_t)O_DIRECT;
    return pass_on(request);
}

/* The copy belongs to whoever runs the program, so the kernel could not tell. */
static long check_change(const struct file_call *request, const struct place *place)
{
    long user = sys(geteuid);
    if (request->call.row->effect == EFFECT_TRUNCATE)
        return check_writable(place);
    if (user == 0 || user == place->status.st_uid)
        return 0;
    return request->call.row->effect == EFFECT_TOUCH ? check_writable(place) : -EPERM;
}

/* Gives 1 if the change is only to be pretended: a device or a pipe has to stay the real one. */
static long prepare_change(struct file_call *request, struct place *place)
{
    mode_t mode = place->status.st_mode;
    layer_note_change();
    shared_files()->hides_write |= request->call.row->effect == EFFECT_TOUCH;
    if (place->layer != LAYER_LOWER)
        return 0;
    if (!place->exists)
        return -ENOENT;
    if (request->call.row->effect == EFFECT_TRUNCATE && !S_ISREG(mode))
        return S_ISDIR(mode) ? -EISDIR : -EINVAL;
    long result = check_change(request, place);
    if (result < 0 || S_ISREG(mode) || S_ISLNK(mode))
        return result ?: copy_up(request->thread, place, COPY_ALL);
    if (!S_ISDIR(mode))
        return 1;
    result = copy_attributes(place);
    place->layer = LAYER_UPPER;
    return result;
}

/* Gives RESOLVE_UNKNOWN if changes to its file are meant to be real, or are private as it is. */
static long find_original(struct place *place, int fd)
{
    if (fd != AT_FDCWD && (sys(fcntl, fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return RESOLVE_UNKNOWN;
    long result = resolve_descriptor(place, fd);
    bool is_nameless = result == -ENOENT || place->layer == LAYER_KERNEL;
    return is_nameless || (place->layer == LAYER_UPPER && place->is_diverted) ? RESOLVE_UNKNOWN
                                                                              : result;
}

static long change_descriptor(struct file_call *request, int fd)
{
    struct place place;
    long result = sys(newfstatat, fd, "", &place.status, AT_EMPTY_PATH);
    /* A program that has /dev/null as its output may give that its input's mode. */
    if (result < 0 || S_ISCHR(place.status.st_mode) || S_ISBLK(place.status.st_mode))
        return result;
    layer_note_change();
    shared_files()->hides_write |= request->call.row->effect == EFFECT_TOUCH;
    result = find_original(&place, fd);
    if (result == RESOLVE_UNKNOWN)
        return pass_on(request);
    /* A lower file that the run has removed or replaced. */
    if (place.layer == LAYER_UPPER)
        return result;
    if (result == 0)
        result = place_look(&place) ?: prepare_change(request, &place);
    if (result != 0)
        return MIN(result, 0);
    if (argument_of(request, ARG_PATH)) {
        path_replace(request, 0, place.upper);
        uint64_t *flags = argument_of(request, ARG_AT_FLAGS);
        if (flags)
            *flags |= AT_SYMLINK_NOFOLLOW;
        return pass_on(request);
    }
    long copy = sys(openat, AT_FDCWD, place.upper, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (copy < 0)
        return copy;
    request->call.arguments[0] = copy;
    result = machine_syscall_interruptible(&request->call);
    sys(close, copy);
    return result;
}

long paths_change(struct file_call *request)
{
    int fd;
    if (names_descriptor(request, &fd))
        return change_descriptor(request, fd);
    struct place place;
    long result = resolve_path(&place, path_of(request, 0, path_following(request) | WILL_CHANGE));
    if (result == RESOLVE_UNKNOWN)
        return pass_on(request);
    result = result ?: prepare_change(request, &place);
    if (result != 0)
        return MIN(result, 0);
    path_aim(request, 0, &place);
    return pass_on(request);
}

/* The requests that change a file through a descriptor that only reads. */
long paths_control(struct file_call *request)
{
    unsigned command = request->call.arguments[1];
    return command == FS_IOC_SETFLAGS || command == FS_IOC_FSSETXATTR ||
                   command == FS_IOC_SETVERSION || command == FS_IOC32_SETFLAGS ||
                   command == FS_IOC32_SETVERSION
               ? paths_change(request)
               : pass_on(request);
}

/* flock needs no right to write, so instances would meet on the real file. */
long paths_lock(struct file_call *request)
{
    int fd = (int)request->call.arguments[0];
    struct place place;
    if ((request->call.arguments[1] & LOCK_UN) || find_original(&place, fd) != 0 ||
        place.layer != LAYER_LOWER || place.is_diverted || place_look(&place) < 0)
        return pass_on(request);
    long result = 0;
    if (S_ISREG(place.status.st_mode))
        result = copy_up(request->thread, &place, COPY_ALL);
    if (S_ISDIR(place.status.st_mode) && !(result = place_mark_folder(&place, place.length, 0)))
        descriptor_reopen(request->thread, fd, place.upper);
    return result ?: pass_on(request);
}
