#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

/* The slower way, for containers that refuse process_vm_readv and process_vm_writev. */
static bool needs_memory_file(ssize_t count)
{
    return count < 0 && (errno == EPERM || errno == ENOSYS);
}

size_t process_read(pid_t pid, uint64_t address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size}, remote = {(void *)address, size};
    ssize_t count = process_vm_readv(pid, &local, 1, &remote, 1, 0);
    int fd = needs_memory_file(count) ? process_open(pid, "mem", O_RDONLY) : -1;
    if (fd >= 0) {
        count = pread(fd, bytes, size, (off_t)address);
        close(fd);
    }
    return MAX(count, 0);
}

int process_write(pid_t pid, uint64_t address, const void *bytes, size_t size)
{
    struct iovec local = {(void *)bytes, size}, remote = {(void *)address, size};
    ssize_t count = process_vm_writev(pid, &local, 1, &remote, 1, 0);
    if (needs_memory_file(count))
        return process_patch(pid, address, bytes, size);
    return count == (ssize_t)size ? 0 : fail_errno("cannot write to process %d", pid);
}

int process_open(pid_t pid, const char *name, int flags)
{
    char path[128];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? fail_errno("cannot open %s", path) : fd;
}

int process_read_file(pid_t pid, const char *name, size_t limit, char **content, size_t *size)
{
    char path[128];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return file_read(path, limit, content, size);
}

int process_patch(pid_t pid, uint64_t address, const void *bytes, size_t size)
{
    int fd = process_open(pid, "mem", O_WRONLY);
    if (fd < 0)
        return fd;
    int result = 0;
    if (pwrite(fd, bytes, size, (off_t)address) != (ssize_t)size)
        result = fail_errno("cannot write to /proc/%d/mem", pid);
    close(fd);
    return result;
}

bool process_is_running(pid_t tid)
{
    /* Memory is the first thing to go. */
    char path[64], target;
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    return readlink(path, &target, 1) >= 0 || errno == EACCES;
}

size_t process_thread_count(pid_t pid)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return stat(path, &status) == 0 ? status.st_nlink - 2 : 0;
}

uint64_t process_resident_size(pid_t pid)
{
    char text[128] = "";
    int fd = process_open(pid, "statm", O_RDONLY);
    if (fd < 0)
        return 0;
    const char *second = read(fd, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    close(fd);
    return second ? strtoull(second, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static struct mapping parse_mapping(char *line)
{
    struct mapping mapping = {0};
    mapping.addresses.start = strtoull(line, &line, 16);
    mapping.addresses.end = strtoull(line + 1, &line, 16);
    mapping.protection = (line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0) |
                         (line[3] == 'x' ? PROT_EXEC : 0);
    mapping.shared = line[4] == 's';
    mapping.file_offset = strtoull(line + 5, &line, 16);
    mapping.inode = strtoull(strchrnul(line + 1, ' '), &line, 10);
    mapping.path = line + strspn(line, " ");
    return mapping;
}

int mappings_init(struct mappings *mappings, pid_t pid)
{
    *mappings = (struct mappings){0};
    int result = process_read_file(pid, "maps", GIB, &mappings->text, NULL);
    for (char *line = mappings->text, *end; result == 0 && (end = strchr(line, '\n'));
         line = end + 1) {
        *end = '\0';
        result = vec_push(&mappings->list, parse_mapping(line));
    }
    return result;
}

void mappings_finish(struct mappings *mappings)
{
    vec_finish(&mappings->list);
    free(mappings->text);
    mappings->text = NULL;
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    vec_each (mapping, &mappings->list)
        if (range_holds(mapping->addresses, address))
            return mapping;
    return NULL;
}

int pagemap_read(int fd, uint64_t address, uint64_t *entries, size_t count)
{
    size_t size = count * sizeof *entries;
    if (pread(fd, entries, size, (off_t)(address / getpagesize() * sizeof *entries)) !=
        (ssize_t)size)
        return fail_errno("cannot read a process's page map");
    return 0;
}
