/* label-time RUNS INPUT PROGRAM [ARGUMENTS]: the least time of a plain run and of a labelled one,
 * which includes checking its trace. It fails if the two write different output. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "forkserver/runner.h"
#include "translator/label_trace.h"

struct contender {
    struct runner *runner;
    int output, status;
    uint64_t first, least;
};

static void check(int result)
{
    if (result < 0)
        errx(1, "%s", error_message());
}

static struct contender start(const struct target *target, bool labels)
{
    struct contender contender = {.output = memfd_create("output", MFD_CLOEXEC)};
    struct runner_options options = {target, .labels = labels, .skips_reviews = true,
                                     .stdout_fd = contender.output};
    check(runner_create(&options, &contender.runner));
    return contender;
}

static void run(struct contender *contender, const char *input, size_t size)
{
    struct run_result result;
    if (ftruncate(contender->output, 0) < 0 || lseek(contender->output, 0, SEEK_SET) < 0)
        err(1, "cannot empty the output");
    uint64_t begun = clock_now();
    check(runner_run(contender->runner, input, size, 0, &result));
    runner_labels(contender->runner);
    uint64_t time = clock_now() - begun;
    contender->first = contender->first ?: time;
    contender->least = MIN(contender->least ?: time, time);
    contender->status = result.status;
}

/* The name of the input file, which a program may print, differs only in its random part. */
static char *read_output(const struct contender *contender, size_t *size)
{
    char name[64], *text;
    snprintf(name, sizeof name, "/proc/self/fd/%d", contender->output);
    check(file_read(name, GIB, &text, size));
    const char *path = runner_input_path(contender->runner);
    for (char *at; path && (at = memmem(text, *size, path, strlen(path)));)
        memset(at, '@', strlen(path));
    return text;
}

static bool agree(const struct contender *a, const struct contender *b)
{
    size_t a_size, b_size;
    char *a_text = read_output(a, &a_size), *b_text = read_output(b, &b_size);
    bool is_same =
        a->status == b->status && a_size == b_size && memcmp(a_text, b_text, a_size) == 0;
    free(a_text);
    free(b_text);
    return is_same;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(2, "usage: label-time RUNS INPUT PROGRAM [ARGUMENTS]");
    char *input;
    size_t size;
    check(file_read(argv[2], GIB, &input, &size));
    struct target target = {.argv = (const char *const *)argv + 3, .source = SOURCE_SOFT};
    struct contender plain = start(&target, false), labelled = start(&target, true);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        run(&plain, input, size);
        run(&labelled, input, size);
    }
    const struct label_trace *trace = runner_labels(labelled.runner);
    if (!trace || !agree(&plain, &labelled))
        errx(1, "the labelled run differs from the plain one");
    printf("plain %lu\nlabelled %lu\nfirst %lu\n", plain.least, labelled.least, labelled.first);
    printf("nodes %zu\nevents %zu\ntables %zu\ncut-events %lu\ncut-expressions %lu\n",
           trace->node_count, trace->event_count, trace->tables_size, trace->cut_events,
           trace->cut_expressions);
    for (size_t i = 0; i < trace->gap_count; i++)
        printf("gap-%s %lu\n", trace->gaps[i].mnemonic, trace->gaps[i].count);
    runner_destroy(plain.runner);
    runner_destroy(labelled.runner);
    free(input);
    return 0;
}
