/* A custom mutator that makes afl-fuzz run the same inputs whatever it fuzzes, and times them.
 *
 * The inputs are the files 0, 1, 2... in $REPLAY_INPUTS. The first pass over them, in which
 * afl-fuzz finds and calibrates new paths, is not timed. Whole passes follow for $REPLAY_SECONDS;
 * then the rate is printed and afl-fuzz is stopped. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    MAX_INPUTS = 1024,
    MAX_SIZE = 16384,
};

static struct input {
    uint8_t bytes[MAX_SIZE];
    size_t size;
} inputs[MAX_INPUTS];
static size_t input_count, runs;
static double start, duration;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

void *afl_custom_init(void *fuzzer, unsigned seed)
{
    duration = atof(getenv("REPLAY_SECONDS"));
    for (; input_count < MAX_INPUTS; input_count++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%zu", getenv("REPLAY_INPUTS"), input_count);
        FILE *file = fopen(path, "rb");
        if (!file)
            break;
        inputs[input_count].size = fread(inputs[input_count].bytes, 1, MAX_SIZE, file);
        fclose(file);
    }
    return inputs;
}

/* How many inputs to ask for before afl-fuzz turns to another queue entry. */
uint32_t afl_custom_fuzz_count(void *self, const uint8_t *entry, size_t size)
{
    return input_count;
}

static void end_pass(void)
{
    if (runs == input_count) {
        start = now();
    } else if (now() - start >= duration) {
        printf("\nreplayed %f a second\n", (runs - input_count) / (now() - start));
        raise(SIGINT);
    }
}

size_t afl_custom_fuzz(void *self, uint8_t *entry, size_t size, uint8_t **output, uint8_t *other,
                       size_t other_size, size_t limit)
{
    if (runs && runs % input_count == 0)
        end_pass();
    struct input *input = &inputs[runs++ % input_count];
    *output = input->bytes;
    return input->size;
}

void afl_custom_deinit(void *self)
{
}
