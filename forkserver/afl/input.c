#include "forkserver/afl/input.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define LARGEST_INPUT (256 * MIB)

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

static bool is_standard_input(const char *path)
{
    struct stat named, standard;
    return stat(path, &named) == 0 && fstat(STDIN_FILENO, &standard) == 0 &&
           S_ISREG(named.st_mode) && named.st_dev == standard.st_dev &&
           named.st_ino == standard.st_ino && !text_starts_with(path, "/dev/") &&
           !text_starts_with(path, "/proc/");
}

/* The shortest, as an argument such as @@.out has the path and more. */
static const char *find_client_file(const char *const *argv)
{
    const char *shortest = NULL;
    for (argv++; *argv; argv++) {
        const char *path = is_standard_input(*argv) ? *argv : find_path(*argv);
        if (path && (!shortest || strlen(path) < strlen(shortest)))
            shortest = path;
    }
    return shortest;
}

static int restore_placeholders(struct afl_input *input, const char *const *argv)
{
    for (; *argv; argv++) {
        bool may_be_part = input->path[0] == '/';
        const char *at =
            may_be_part || strcmp(*argv, input->path) == 0 ? strstr(*argv, input->path) : NULL;
        char *word =
            at ? text_format("%.*s@@%s", (int)(at - *argv), *argv, at + strlen(input->path))
               : text_format("%s", *argv);
        if (text_list_adopt(&input->argv, word) < 0)
            return -ERROR_MEMORY;
    }
    return vec_push(&input->argv, NULL);
}

/* With -e, the client's file has an extension. Otherwise the seeds may share one. */
static const char *choose_name(struct afl_input *input, const struct afl_client *client)
{
    if (*input_extension(input->path) || !client->output_folder)
        shared_name_add(&input->name, input->path);
    else
        shared_name_add_seeds(&input->name, client->output_folder);
    return shared_name_get(&input->name);
}

int afl_input_init(struct afl_input *input, const struct afl_client *client, struct target *target)
{
    struct stat status;
    *input = (struct afl_input){.path = find_client_file(target->argv)};
    input->is_on_stdin =
        !input->path && fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    bool owns_stdin = input->is_on_stdin && (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_RDWR;
    input->may_be_shared =
        client->input.memory &&
        (input->path || owns_stdin || target->input_args || target->input_path || target->socket);
    if (!input->path)
        return 0;
    if (!target->input_name && !target->input_path)
        target->input_name = choose_name(input, client);
    int result = restore_placeholders(input, target->argv);
    target->argv = input->argv.items;
    return result;
}

void afl_input_finish(struct afl_input *input)
{
    text_list_free(&input->argv);
    vec_finish(&input->copy);
}

static int copy_file(struct afl_input *input, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno("cannot read the fuzzer's input file");
    if ((uint64_t)status.st_size > LARGEST_INPUT)
        return fail(ERROR_LIMIT, "the fuzzer's input has more than %zu MiB", LARGEST_INPUT / MIB);
    int result = vec_reserve(&input->copy, (size_t)status.st_size + 1);
    ssize_t count = result < 0 ? 0 : pread(fd, input->copy.items, status.st_size, 0);
    if (count < 0)
        return fail_errno("cannot read the fuzzer's input file");
    input->copy.count = count;
    return result;
}

int afl_input_read(struct afl_input *input, const uint8_t **bytes, size_t *size)
{
    int result = 0;
    input->copy.count = 0;
    /* A mutator that sends the input itself leaves no file. */
    int fd = input->path ? open(input->path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0 || input->is_on_stdin)
        result = copy_file(input, input->is_on_stdin ? STDIN_FILENO : fd);
    if (fd >= 0)
        close(fd);
    *bytes = input->copy.items;
    *size = input->copy.count;
    return result;
}

const uint8_t *afl_input_shared(const struct afl_segment *segment, size_t *size)
{
    *size = MIN(*(const uint32_t *)segment->memory, segment->size - sizeof(uint32_t));
    return segment->memory + sizeof(uint32_t);
}
