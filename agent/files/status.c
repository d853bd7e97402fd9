/* Keeps the upper layer out of what calls tell: a copy has the identity of its original, a lower
 * folder has what the run did to its stand-in, and no path shows the store. */
#include "agent/files/layer.h"

/* Where the call has written; one of them is NULL. */
struct status {
    struct stat *plain;
    struct statx *extended;
};

static void show_identity(struct status answer, const struct file_identity *identity)
{
    uint64_t device = identity->shown_device;
    if (answer.plain) {
        answer.plain->st_dev = device;
        answer.plain->st_ino = identity->shown_inode;
        answer.plain->st_nlink -= MIN(identity->hidden_links, answer.plain->st_nlink);
        return;
    }
    answer.extended->stx_dev_major = device >> 8 & 0xfff;
    answer.extended->stx_dev_minor = (device & 0xff) | (device >> 12 & ~0xffULL);
    answer.extended->stx_ino = identity->shown_inode;
    answer.extended->stx_nlink -= MIN(identity->hidden_links, answer.extended->stx_nlink);
}

static void adjust_identity(struct status answer)
{
    const struct private_files *files = shared_files();
    uint64_t device = answer.plain ? answer.plain->st_dev : statx_device(answer.extended);
    if (device != agent.boot->file_store_device)
        return;
    uint64_t inode = answer.plain ? answer.plain->st_ino : answer.extended->stx_ino;
    for (size_t i = MIN(files->counts.identities, IDENTITY_CAPACITY); i-- > 0;) {
        if (files->identities[i].inode == inode) {
            show_identity(answer, &files->identities[i]);
            return;
        }
    }
}

/* Asks as the program does, so that times are told in the same way. */
static bool ask_about(const struct file_call *request, const char *path, struct status into)
{
    struct file_call own = *request;
    long number = into.plain ? SYS_newfstatat : SYS_statx;
    uint64_t here = (uint64_t)AT_FDCWD;
    own.call = into.plain ? (struct syscall){number, {here, (uint64_t)path, (uint64_t)into.plain}}
                          : (struct syscall){number,
                                             {here, (uint64_t)path, 0, STATX_BASIC_STATS,
                                              (uint64_t)into.extended}};
    own.call.row = syscall_row(number);
    return pass_on(&own) == 0;
}

static void take_plain(struct stat *status, const struct stat *stand_in, unsigned marks)
{
    status->st_mtim = stand_in->st_mtim;
    status->st_ctim = stand_in->st_ctim;
    if (!(marks & MARK_ATTRIBUTES))
        return;
    status->st_atim = stand_in->st_atim;
    status->st_mode = stand_in->st_mode;
    status->st_uid = stand_in->st_uid;
    status->st_gid = stand_in->st_gid;
}

static void take_extended(struct statx *status, const struct statx *stand_in, unsigned marks)
{
    status->stx_mtime = stand_in->stx_mtime;
    status->stx_ctime = stand_in->stx_ctime;
    if (!(marks & MARK_ATTRIBUTES))
        return;
    status->stx_atime = stand_in->stx_atime;
    status->stx_mode = stand_in->stx_mode;
    status->stx_uid = stand_in->stx_uid;
    status->stx_gid = stand_in->stx_gid;
}

static void adjust_folder(const struct file_call *request, struct status answer,
                          const struct place *folder)
{
    unsigned marks = place_marks(folder);
    struct stat plain;
    struct statx extended;
    struct status own = {answer.plain ? &plain : NULL, &extended};
    if (!(marks & (MARK_MODIFIED | MARK_ATTRIBUTES)) || !ask_about(request, folder->upper, own))
        return;
    if (answer.plain)
        take_plain(answer.plain, &plain, marks);
    else
        take_extended(answer.extended, &extended, marks);
}

static bool find_status(struct file_call *request, struct status *answer)
{
    const uint64_t *plain = argument_of(request, ARG_STAT);
    const uint64_t *extended = argument_of(request, ARG_STATX);
    answer->plain = plain ? (struct stat *)*plain : NULL;
    answer->extended = extended ? (struct statx *)*extended : NULL;
    return answer->plain || answer->extended;
}

void status_adjust(struct file_call *request, struct place *folder)
{
    struct status answer;
    if (!find_status(request, &answer))
        return;
    if (folder)
        adjust_folder(request, answer, folder);
    else
        adjust_identity(answer);
}

long status_of_descriptor(struct file_call *request, int fd)
{
    struct status answer;
    struct place place;
    long result = pass_on(request);
    if (result != 0 || !find_status(request, &answer))
        return result;
    bool is_lower_folder =
        S_ISDIR(answer.plain ? answer.plain->st_mode : answer.extended->stx_mode) &&
        resolve_descriptor(&place, fd) == 0 && place.layer == LAYER_LOWER;
    /* The descriptor is open on the stand-in. */
    if (is_lower_folder && place.is_diverted)
        ask_about(request, place_lower(&place), answer);
    status_adjust(request, is_lower_folder ? &place : NULL);
    return 0;
}

bool status_is_removed(int folder, uint64_t path)
{
    struct stat status;
    if (sys(newfstatat, folder, path, &status, AT_EMPTY_PATH) < 0 || !status.st_nlink)
        return false;
    adjust_identity((struct status){&status});
    return !status.st_nlink;
}

long status_name(struct file_call *request)
{
    char name[PATH_CAPACITY + 1];
    uint64_t *buffer = argument_of(request, ARG_NAME);
    bool is_folder = request->call.number == SYS_getcwd;
    void *into = (void *)buffer[0];
    uint64_t room = is_folder ? buffer[1] : (uint64_t)MAX((int)buffer[1], 0);
    if (!room)
        return pass_on(request);
    buffer[0] = (uint64_t)name;
    buffer[1] = PATH_CAPACITY;
    long size = pass_on(request);
    if (size < 0)
        return size;
    name[size] = '\0';
    size_t prefix = upper_prefix(name);
    if (prefix && !name[prefix])
        name[--prefix] = '/';
    size -= (long)prefix;
    if (is_folder && (uint64_t)size > room)
        return -ERANGE;
    size = (long)MIN((uint64_t)size, room);
    return machine_copy(into, name + prefix, size) ? size : -EFAULT;
}
