/* Ids in the names of /proc. What its files hold stays as the kernel writes it. */
#include <dirent.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "agent/syscall/syscall.h"

enum {
    GROWTH = 32 /* of a path, by two ids */
};

/* Steps over `word`, if the text starts with it. */
static bool skip(const char **text, const char *word)
{
    const char *at = *text;
    for (; *word; at++, word++)
        if (*at != *word)
            return false;
    *text = at;
    return true;
}

/* 0 if the text starts with none. */
static int take_id(const char **text)
{
    int id = 0;
    while (**text >= '0' && **text <= '9' && id < INT32_MAX / 10)
        id = id * 10 + (*(*text)++ - '0');
    return id;
}

/* Copies `word` and the id behind it, converted. */
static bool convert_part(const char **from, char **into, const char *word, int (*convert)(int id))
{
    const char *at = *from;
    if (!skip(&at, word))
        return false;
    size_t length = at - *from;
    int id = take_id(&at);
    memcpy(*into, *from, length);
    *into = id ? put_decimal(*into + length, convert(id)) : *into + length;
    *from = at;
    return true;
}

/* Whether it is the folder `task` of a process. */
static bool lists_threads(int fd)
{
    struct statfs system;
    struct stat own, wanted;
    return sys(fstatfs, fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC &&
           sys(fstat, fd, &own) == 0 && sys(newfstatat, fd, "../task", &wanted, 0) == 0 &&
           own.st_ino == wanted.st_ino;
}

void proc_ids_convert_path(struct thread *thread, struct syscall *call, unsigned index)
{
    uint64_t *argument = &call->arguments[index];
    char path[sizeof thread->real_path - GROWTH], *into = thread->real_path;
    const char *from = path;
    if (!ids_are_aliased() || !copy_text(path, *argument, sizeof path))
        return;
    bool has_folder = index && call->row->roles[index - 1] == ARG_FOLDER;
    if (convert_part(&from, &into, "/proc/", ids_real_process)) {
        if (!convert_part(&from, &into, "self/task/", ids_real_thread))
            convert_part(&from, &into, "/task/", ids_real_thread);
    } else if (has_folder && path[0] > '0' && path[0] <= '9' && lists_threads((int)argument[-1])) {
        convert_part(&from, &into, "", ids_real_thread);
    } else {
        return;
    }
    while ((*into++ = *from++))
        continue;
    if (!text_is_same(path, thread->real_path))
        *argument = (uint64_t)thread->real_path;
}

/* A name stays the kernel's if the other does not fit its record. The older call has the type
 * behind the name, not before. */
static void show_entries(char *start, long size, bool is_old)
{
    const size_t header_size = offsetof(struct dirent64, d_name);
    for (char *at = start; at < start + size; at += ((struct dirent64 *)at)->d_reclen) {
        char *name = at + header_size - is_old, shown[GROWTH] = "";
        int tid = take_id(&(const char *){name});
        size_t length = put_decimal(shown, ids_show_task(tid)) - shown;
        if (tid && header_size + length < ((struct dirent64 *)at)->d_reclen)
            memcpy(name, shown, length + 1);
    }
}

static long show_own_link(const struct thread *thread, const struct syscall *call, long result)
{
    const uint64_t *arguments = syscall_argument(call, ARG_PATH);
    char path[sizeof "/proc/thread-self"], text[2 * GROWTH];
    if (!copy_text(path, arguments[0], sizeof path))
        return result;
    char *end = put_decimal(text, ids_show_process(thread->pid));
    if (text_is_same(path, "/proc/thread-self")) {
        memcpy(end, "/task/", sizeof "/task/");
        end = put_decimal(end + sizeof "/task/" - 1, ids_show_thread(thread));
    } else if (!text_is_same(path, "/proc/self")) {
        return result;
    }
    size_t size = MIN((size_t)(end - text), (uint32_t)arguments[2]);
    return machine_copy((void *)arguments[1], text, size) ? (long)size : -EFAULT;
}

long proc_ids_show(const struct thread *thread, const struct syscall *call, long result)
{
    if (result <= 0 || !ids_are_aliased())
        return result;
    if (call->number == SYS_readlink || call->number == SYS_readlinkat)
        return show_own_link(thread, call, result);
    bool is_old = call->number == SYS_getdents;
    if ((is_old || call->number == SYS_getdents64) && lists_threads((int)call->arguments[0]))
        show_entries((char *)call->arguments[1], result, is_old);
    return result;
}
