#include "forkserver/afl/input.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum {
    LARGEST_INPUT = 1 << 20
};

/* A process id or an extension may follow the fixed part. */
static bool is_client_name(const char *name)
{
    static const char *const starts[] = {".cur_input", ".afl-showmap-temp-", ".afl-tmin-temp-",
                                         ".afl-analyze-temp-", ".input."};
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-", *at))
            return false;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(name, starts[i]))
            return true;
    return false;
}

static bool is_folder(const char *text, size_t length)
{
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%.*s/", (int)length, text);
    return stat(path, &status) == 0;
}

/* The client gives a whole path, perhaps within an argument, as for --in=@@. A wrong guess would
 * leave the program without input, so what is less clear, such as @@[0], is left to the client. */
static const char *find_path(const char *argument)
{
    const char *first = strchr(argument, '/'), *last = strrchr(argument, '/');
    bool is_whole = first && (first == argument || first[-1] == '=' || argument[0] == '-');
    return is_whole && is_client_name(last + 1) && is_folder(first, last - first) ? first : NULL;
}

int afl_input_init(struct afl_input *input, const char *const *argv)
{
    const char *path = NULL;
    for (argv++; *argv && !path; argv++)
        path = find_path(*argv);
    struct stat status;
    *input = (struct afl_input){
        .is_on_stdin = !path && fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode),
        .copy = malloc(LARGEST_INPUT),
    };
    input->is_writable =
        path || (input->is_on_stdin && (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_RDWR);
    if (!input->copy)
        return fail_memory();
    if (path)
        return input_file_init_path(&input->file, path);
    return input->is_writable ? input_file_init_fd(&input->file, STDIN_FILENO) : 0;
}

void afl_input_finish(struct afl_input *input)
{
    input_file_finish(&input->file);
    input_file_finish(&input->withdrawn);
    free(input->copy);
}

int afl_input_write_placeholder(struct afl_input *input)
{
    const char *path = input->file.path;
    struct stat status;
    input->was_absent = (path ? stat(path, &status) : fstat(STDIN_FILENO, &status)) < 0;
    input->has_placeholder = input->is_writable && (input->was_absent || status.st_size == 0);
    if (!input->has_placeholder)
        return 0;
    return input_file_write(&input->file, RUNNER_PLACEHOLDER, strlen(RUNNER_PLACEHOLDER));
}

void afl_input_withdraw_placeholder(struct afl_input *input)
{
    struct input_file *file = &input->file;
    if (!input->has_placeholder)
        return;
    input->has_placeholder = false;
    if (!input->was_absent) {
        input_file_write(file, NULL, 0);
        return;
    }
    unlink(file->path);
    input->withdrawn = (struct input_file){.fd = file->fd};
    file->fd = 0;
}

int afl_input_update_withdrawn(struct afl_input *input, const uint8_t *bytes, size_t size)
{
    return input->withdrawn.fd > 0 && bytes ? input_file_write(&input->withdrawn, bytes, size) : 0;
}

const uint8_t *afl_input_read(struct afl_input *input, size_t *size)
{
    const char *path = input->file.path;
    if (!path && !input->is_on_stdin)
        return NULL;
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    ssize_t count = pread(fd, input->copy, LARGEST_INPUT, 0);
    if (path && fd >= 0)
        close(fd);
    *size = MAX(count, 0);
    return count < 0 ? NULL : input->copy;
}

const uint8_t *afl_input_shared(const struct afl_segment *segment, size_t *size)
{
    *size = MIN(*(const uint32_t *)segment->memory, segment->size - sizeof(uint32_t));
    return segment->memory + sizeof(uint32_t);
}
