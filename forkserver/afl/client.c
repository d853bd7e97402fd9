#include "forkserver/afl/client.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* Clients search hwcov's file for these. The second makes them offer the futex. */
static const char map_variable[] = "__AFL_SHM_ID";
__attribute__((used, retain)) static const char persistent_signature[] = "##SIG_AFL_PERSISTENT##";

enum {
    OLDEST_CMPLOG_SIZE = 67633152
};

static int map_descriptor(struct afl_segment *segment, int fd, const char *variable)
{
    struct stat status;
    void *memory = fd < 0 || fstat(fd, &status) < 0
                       ? MAP_FAILED
                       : mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int result =
        memory == MAP_FAILED ? fail_errno("cannot map the shared memory in %s", variable) : 0;
    if (result == 0)
        *segment = (struct afl_segment){memory, status.st_size, true};
    if (fd >= 0)
        close(fd);
    return result;
}

static int attach(struct afl_segment *segment, const char *variable, const char *fd_variable)
{
    const char *value = getenv(variable), *fd_text = fd_variable ? getenv(fd_variable) : NULL;
    uint64_t number;
    if (fd_text && text_to_number(fd_text, &number))
        return map_descriptor(segment, (int)number, fd_variable);
    if (!value || !*value)
        return 0;
    if (value[0] == '/')
        return map_descriptor(segment, shm_open(value, O_RDWR | O_CLOEXEC, 0), variable);
    struct shmid_ds status;
    errno = EINVAL;
    if (!text_to_number(value, &number) || shmctl((int)number, IPC_STAT, &status) < 0)
        return fail_errno("cannot find the shared memory %s=%s", variable, value);
    void *memory = shmat((int)number, NULL, 0);
    if (memory == (void *)-1)
        return fail(ERROR_SYSTEM, "cannot attach the shared memory %s=%s: %m%s", variable, value,
                    errno == ENOMEM ? "; raise the memory limit (afl-fuzz -m none)" : "");
    /* Then it goes with its last user, even if the client is killed. Until then, Linux lets others
     * attach it. */
    if (status.shm_nattch)
        shmctl((int)number, IPC_RMID, NULL);
    *segment = (struct afl_segment){memory, status.shm_segsz, false};
    return 0;
}

static void detach(struct afl_segment *segment)
{
    if (segment->memory && segment->is_posix)
        munmap(segment->memory, segment->size);
    else if (segment->memory)
        shmdt(segment->memory);
}

/* From 5.02c the futex is the last word of the coverage segment. */
static int attach_futex(struct afl_client *client)
{
    static const char variable[] = "AFL_CHILD_SYNC_SHM";
    uint64_t offset;
    if (!getenv(variable) || client->cmplog.memory)
        return 0;
    if (text_to_number(getenv(variable), &offset) &&
        offset + sizeof(uint32_t) == client->map.size && client->map.size % 8 == sizeof(uint32_t)) {
        client->futex = (uint32_t *)(client->map.memory + offset);
        client->map_capacity = offset;
        return 0;
    }
    int result = attach(&client->own_futex, variable, NULL);
    client->futex = (uint32_t *)client->own_futex.memory;
    return result;
}

/* A target that was built with afl-cc must not answer the client itself. */
static int copy_environment(struct afl_client *client)
{
    int result = 0;
    for (char **variable = environ; result == 0 && *variable; variable++) {
        if (!text_starts_with(*variable, "__AFL_") && !text_starts_with(*variable, "___AFL_") &&
            !text_starts_with(*variable, "AFL_CHILD_SYNC_SHM="))
            result = vec_push(&client->environment, *variable);
    }
    return result ?: vec_push(&client->environment, NULL);
}

/* 0 if it is not set. */
static int number_in(const char *variable)
{
    return (int)strtol(getenv(variable) ?: "", NULL, 10);
}

int afl_client_init(struct afl_client *client)
{
    *client = (struct afl_client){
        .has_pipes = fcntl(AFL_REQUEST_FD, F_SETFD, FD_CLOEXEC) == 0 &&
                     fcntl(AFL_STATUS_FD, F_SETFD, FD_CLOEXEC) == 0,
        .output_folder = getenv("__AFL_OUT_DIR"),
        /* LibAFL's own choice shows in no variable. */
        .kill_signal = number_in("AFL_KILL_SIGNAL") ?: SIGTERM,
    };
    int result = attach(&client->map, map_variable, "__AFL_SHM_FD")
                     ?: attach(&client->cmplog, "__AFL_CMPLOG_SHM_ID", "__AFL_CMPLOG_SHM_FD");
    client->map_capacity = client->map.size;
    if (result == 0 && client->has_pipes)
        result = attach(&client->input, "__AFL_SHM_FUZZ_ID", "__AFL_SHM_FUZZ_FD")
                     ?: attach_futex(client);
    /* No client states its version, but each leaves marks. */
    client->speaks_new_protocol =
        client->cmplog.memory ? client->cmplog.size != OLDEST_CMPLOG_SIZE
                              : getenv("AFL_CHILD_SYNC_SHM") || getenv("__AFL_SHM_FUZZ_MAP_SIZE");
    return result ?: copy_environment(client);
}

void afl_client_finish(struct afl_client *client)
{
    detach(&client->map);
    detach(&client->input);
    detach(&client->cmplog);
    detach(&client->own_futex);
    vec_finish(&client->environment);
}

/* afl-fuzz would start over with a larger segment, but not every client or mode can. Folding into
 * the segment that is there works with all of them. */
size_t afl_client_map_limit(const struct afl_client *client)
{
    if (!client->map.memory)
        return 0;
    /* afl-cmin sizes its own tables by this, whatever segment its afl-showmap makes. */
    int ceiling = number_in("AFL_MAP_SIZE");
    if (ceiling > 0)
        return MIN(ALIGN_DOWN(client->map_capacity, 64), ALIGN_UP((size_t)ceiling, 64));
    return ALIGN_DOWN(client->map_capacity, 64);
}

/* The protocol does not tell it, but afl-fuzz lists it among its figures. */
uint64_t afl_client_time_limit_ms(const struct afl_client *client)
{
    char *path =
        client->output_folder ? text_format("%s/fuzzer_stats", client->output_folder) : NULL;
    char *figures = NULL;
    uint64_t limit = 0;
    if (path && file_read(path, MIB, &figures, NULL) == 0)
        for (char *rest = figures, *line; (line = text_next_line(&rest));)
            if (text_starts_with(line, "exec_timeout ") && strchr(line, ':'))
                text_to_number(strchr(line, ':') + 1, &limit);
    free(figures);
    free(path);
    return limit;
}

bool afl_send(uint32_t word)
{
    return file_write_all(AFL_STATUS_FD, &word, sizeof word);
}

bool afl_receive(uint32_t *word)
{
    return TEMP_FAILURE_RETRY(read(AFL_REQUEST_FD, word, sizeof *word)) == sizeof *word;
}
