#include "tests/reset/bed.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    TIME_LIMIT_MS = 60000
};

void bed_init(struct bed *bed, struct target target)
{
    bed->target = target;
    bed->output = memfd_create("output", MFD_CLOEXEC);
    struct runner_options options = {.target = &bed->target,
                                     .stdout_fd = bed->output,
                                     .unconfirmed_folder = scratch("unconfirmed")};
    assert_ok(runner_create(&options, &bed->runner));
}

void bed_finish(struct bed *bed)
{
    runner_destroy(bed->runner);
    close(bed->output);
}

const char *bed_run_bytes(struct bed *bed, const void *input, size_t size)
{
    cr_assert(ftruncate(bed->output, 0) == 0 && lseek(bed->output, 0, SEEK_SET) == 0);
    assert_ok(runner_run(bed->runner, input, size, TIME_LIMIT_MS, &bed->result));
    ssize_t count = pread(bed->output, bed->text, sizeof bed->text - 1, 0);
    bed->text[MAX(count, 0)] = '\0';
    const char *path = runner_input_path(bed->runner);
    for (char *at; path && (at = strstr(bed->text, path));)
        memset(at, '@', strlen(path));
    return bed->text;
}

const char *bed_run(struct bed *bed, const char *input)
{
    return bed_run_bytes(bed, input, strlen(input));
}

pid_t bed_pid(struct bed *bed)
{
    pid_t pid = 0;
    assert_ok(runner_prepare(bed->runner, &pid));
    return pid;
}
