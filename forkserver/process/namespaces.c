#include "forkserver/process/namespaces.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/process.h"

/* Its id in its own namespace, or 0 if that is ours. */
static pid_t inner_id(pid_t tid)
{
    char *status = NULL;
    if (process_read_file(tid, "status", MIB, &status, NULL) < 0)
        return 0;
    pid_t id = 0;
    char *at = strstr(status, "\nNSpid:");
    if (at)
        strtol(at + strlen("\nNSpid:"), &at, 10);
    while (at && *at == '\t')
        id = (pid_t)strtol(at, &at, 10);
    free(status);
    return id;
}

static pid_t find_in(const char *path, pid_t inner, uint64_t address, uint64_t witness)
{
    DIR *folder = opendir(path);
    pid_t found = 0;
    for (struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        uint64_t value;
        if (id > 0 && inner_id(id) == inner &&
            process_read(id, address, &value, sizeof value) == sizeof value && value == witness)
            found = id;
    }
    if (folder)
        closedir(folder);
    return found;
}

void namespaces_locate(struct task_ids inner, uint64_t address, uint64_t witness,
                       struct task_ids *outer)
{
    if (inner.pid == inner.tid) {
        outer->pid = outer->tid = find_in("/proc", inner.pid, address, witness);
    } else {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/task", outer->pid);
        outer->tid = find_in(path, inner.tid, address, witness);
    }
}
