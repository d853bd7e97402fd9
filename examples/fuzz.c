/* A minimal fuzzer: changes one byte at a time, keeps what reaches new edges, and prints the first
 * input that crashes.
 *
 *     cc fuzz.c $(pkg-config --cflags --libs hwcov) -o fuzz
 *     ./fuzz ./app @@ >crash
 */
#include <hwcov.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum {
    INPUT_SIZE = 4,
    QUEUE_SIZE = 1024,
    RUNS = 1000000,
    TIMEOUT_MS = 1000
};

static unsigned char queue[QUEUE_SIZE][INPUT_SIZE];

static int has_new_edges(const struct hwcov_coverage *coverage, unsigned char *seen)
{
    int found = 0;
    for (size_t i = 0; i < coverage->map_size; i++) {
        found |= coverage->map[i] && !seen[i];
        seen[i] |= coverage->map[i];
    }
    return found;
}

/* 1 after a crash, 0 without one, or an error. */
static int fuzz(struct hwcov_target *target, unsigned char *seen)
{
    size_t queued = 1;
    for (int runs = 0; runs < RUNS; runs++) {
        unsigned char input[INPUT_SIZE];
        memcpy(input, queue[random() % queued], sizeof input);
        input[random() % INPUT_SIZE] = (unsigned char)random();
        const struct hwcov_run *run;
        int result = hwcov_target_run(target, input, sizeof input, TIMEOUT_MS, &run);
        if (result < 0)
            return result;
        if (WIFSIGNALED(run->status) && !run->timed_out) {
            fprintf(stderr, "signal %d after %d runs\n", WTERMSIG(run->status), runs + 1);
            fwrite(input, 1, sizeof input, stdout);
            return 1;
        }
        if (has_new_edges(run->coverage, seen) && queued < QUEUE_SIZE)
            memcpy(queue[queued++], input, sizeof input);
    }
    return 0;
}

int main(int argc, char **argv)
{
    struct hwcov_target_options options = {sizeof options, (const char *const *)argv + (argc > 0)};
    struct hwcov_target *target = NULL;
    int result = hwcov_target_create(&options, &target);
    unsigned char *seen = result < 0 ? NULL : calloc(1, hwcov_target_map_size(target));
    if (seen)
        result = fuzz(target, seen);
    if (result < 0)
        fprintf(stderr, "%s\n", hwcov_error_message());
    free(seen);
    hwcov_target_destroy(target);
    return result == 1 ? 0 : 1;
}
