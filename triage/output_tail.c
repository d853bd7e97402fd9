#include "triage/output_tail.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"

struct output_tail {
    int pipe[2], stop;
    pthread_t reader;
    bool is_reading;
    pthread_mutex_t lock; /* guards reading the pipe, and all that follows */
    size_t size;
    char bytes[2 * OUTPUT_TAIL_SIZE];
};

/* One read, which empties a pipe of the default size. */
static void drain(struct output_tail *tail)
{
    if (tail->size > OUTPUT_TAIL_SIZE) {
        memmove(tail->bytes, tail->bytes + tail->size - OUTPUT_TAIL_SIZE, OUTPUT_TAIL_SIZE);
        tail->size = OUTPUT_TAIL_SIZE;
    }
    ssize_t got = read(tail->pipe[0], tail->bytes + tail->size, OUTPUT_TAIL_SIZE);
    tail->size += MAX(got, 0);
}

static void *keep_reading(void *argument)
{
    struct output_tail *tail = argument;
    struct pollfd watched[] = {{tail->pipe[0], POLLIN}, {tail->stop, POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1)) > 0 && !watched[1].revents) {
        pthread_mutex_lock(&tail->lock);
        drain(tail);
        pthread_mutex_unlock(&tail->lock);
    }
    return NULL;
}

int output_tail_create(struct output_tail **created)
{
    struct output_tail *tail = calloc(1, sizeof *tail);
    if (!tail)
        return fail_memory();
    tail->pipe[0] = tail->pipe[1] = -1;
    pthread_mutex_init(&tail->lock, NULL);
    tail->stop = eventfd(0, EFD_CLOEXEC);
    tail->is_reading = tail->stop >= 0 && pipe2(tail->pipe, O_CLOEXEC) == 0 &&
                       fcntl(tail->pipe[0], F_SETFL, O_NONBLOCK) == 0 &&
                       (errno = pthread_create(&tail->reader, NULL, keep_reading, tail)) == 0;
    if (!tail->is_reading) {
        int result = fail_errno("cannot read the target's output; try fewer jobs");
        output_tail_destroy(tail);
        return result;
    }
    fcntl(tail->pipe[0], F_SETPIPE_SZ, OUTPUT_TAIL_SIZE);
    *created = tail;
    return 0;
}

void output_tail_destroy(struct output_tail *tail)
{
    if (!tail)
        return;
    if (tail->is_reading && eventfd_write(tail->stop, 1) == 0)
        pthread_join(tail->reader, NULL);
    int descriptors[] = {tail->pipe[0], tail->pipe[1], tail->stop};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(tail);
}

int output_tail_fd(const struct output_tail *tail)
{
    return tail->pipe[1];
}

size_t output_tail_take(struct output_tail *tail, char *into)
{
    pthread_mutex_lock(&tail->lock);
    drain(tail);
    size_t size = into ? MIN(tail->size, (size_t)OUTPUT_TAIL_SIZE) : 0;
    if (size)
        memcpy(into, tail->bytes + tail->size - size, size);
    tail->size = 0;
    pthread_mutex_unlock(&tail->lock);
    return size;
}
