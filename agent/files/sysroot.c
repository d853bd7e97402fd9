/* --sysroot: each absolute path gives way to the real one, before the layers see it. */
#include "agent/files/layer.h"

static long read_link(const char *path, char *text, size_t room)
{
    return sys(readlinkat, AT_FDCWD, path, text, room);
}

static bool follows_last(struct file_call *request, unsigned index)
{
    enum file_effect effect = request->call.row->effect;
    uint64_t open_flags = syscall_open_flags(&request->call);
    const uint64_t *at_flags = argument_of(request, ARG_AT_FLAGS);
    if (effect == EFFECT_CREATE || effect == EFFECT_REMOVE || effect == EFFECT_RENAME)
        return false;
    if (effect == EFFECT_LINK)
        return index == 0 && at_flags && (*at_flags & AT_SYMLINK_FOLLOW);
    if (argument_of(request, ARG_OPEN_FLAGS) || argument_of(request, ARG_OPEN_HOW))
        return !(open_flags & O_NOFOLLOW) && (~open_flags & (O_CREAT | O_EXCL));
    return path_following(request);
}

static long tell_program(struct file_call *request)
{
    const char *program = agent.boot->sysroot.program;
    const uint64_t *name = argument_of(request, ARG_NAME);
    if ((int)name[1] <= 0)
        return -EINVAL;
    long size = (long)MIN(text_length(program), (unsigned)name[1]);
    return machine_copy((void *)name[0], program, size) ? size : -EFAULT;
}

/* Gives 0, or the result of the whole call. Its large frame is gone before the layers need theirs.
 */
static __attribute__((noinline)) long relocate(struct file_call *request, unsigned index,
                                               char found[SYSROOT_PATH_SIZE])
{
    char path[SYSROOT_PATH_SIZE];
    if (!copy_text(path, path_of(request, index, 0).address, sizeof path) || path[0] != '/')
        return 0;
    if (argument_of(request, ARG_NAME) && sysroot_names_program(&agent.boot->sysroot, path))
        return tell_program(request);
    struct sysroot_search search;
    search.view = &agent.boot->sysroot;
    search.read_link = read_link;
    search.follows_last = follows_last(request, index);
    search.found = found;
    long result = sysroot_locate(&search, path);
    if (result > 0)
        path_replace(request, index, found);
    return MIN(result, 0);
}

long sysroot_perform(struct file_call *request, long (*perform)(struct file_call *request))
{
    char found[2][SYSROOT_PATH_SIZE];
    long result = 0;
    for (unsigned i = 0, index = 0; result == 0 && i < SYSCALL_ARGUMENTS; i++) {
        if (request->call.row->roles[i] != ARG_PATH)
            continue;
        result = relocate(request, index, found[index]);
        index++;
    }
    return result ?: perform(request);
}
