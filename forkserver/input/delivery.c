#include "forkserver/input/delivery.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "forkserver/input/name.h"
#include "forkserver/runner.h"

static int choose_input_name(const struct target *target, const char **name)
{
    const char *from_path = target->input_path ? text_base_name(target->input_path) : INPUT_STEM;
    *name = target->input_name ?: from_path;
    if (!**name || strchr(*name, '/') || strlen(*name) > NAME_MAX || strcmp(*name, ".") == 0 ||
        strcmp(*name, "..") == 0)
        return fail(ERROR_USAGE,
                    "'%s' is no name for the input file; give --input-name a name of up to %d "
                    "bytes with no slash, or --input-path the path of a file",
                    target->input_name ?: target->input_path, NAME_MAX);
    return 0;
}

static int locate_fixed_path(struct delivery *delivery)
{
    const char *path = delivery->target->input_path;
    char folder[PATH_MAX] = "";
    if (path[0] != '/' && !realpath(delivery->target->directory ?: ".", folder))
        return fail_errno("cannot name the program's working directory");
    delivery->fixed_path = text_format("%s%s%s", folder, folder[0] ? "/" : "", path);
    if (!delivery->fixed_path)
        return -ERROR_MEMORY;
    if (strlen(delivery->fixed_path) >= PATH_CAPACITY)
        return fail(ERROR_LIMIT, "--input-path may have up to %d bytes", PATH_CAPACITY - 1);
    return 0;
}

static int create_file(struct delivery *delivery)
{
    const struct target *target = delivery->target;
    const char *name;
    int result =
        choose_input_name(target, &name) ?: input_file_init_temporary(&delivery->file, name);
    if (result < 0)
        return result;
    if (target->input_path)
        return locate_fixed_path(delivery);
    if (!target_has_placeholder(target))
        input_file_drop_name(&delivery->file);
    return 0;
}

static void free_arguments(struct delivery *delivery)
{
    vec_each (word, &delivery->argv)
        free((void *)*word);
    vec_finish(&delivery->argv);
}

static int build_arguments(struct delivery *delivery)
{
    const char *path = delivery->file.path;
    free_arguments(delivery);
    for (const char *const *word = delivery->target->argv; *word; word++) {
        const char *mark = path ? strstr(*word, "@@") : NULL;
        char *built = mark ? text_format("%.*s%s%s", (int)(mark - *word), *word, path, mark + 2)
                           : text_format("%s", *word);
        if (!built || vec_push(&delivery->argv, built) < 0) {
            free(built);
            return -ERROR_MEMORY;
        }
    }
    return vec_push(&delivery->argv, NULL);
}

int delivery_init(struct delivery *delivery, const struct target *target, bool is_given)
{
    *delivery = (struct delivery){target, is_given};
    int result = is_given ? create_file(delivery) : 0;
    return result ?: build_arguments(delivery);
}

void delivery_finish(struct delivery *delivery)
{
    input_file_finish(&delivery->file);
    free(delivery->fixed_path);
    free_arguments(delivery);
}

bool delivery_needs_renaming(const struct delivery *delivery, const char *path)
{
    const struct target *target = delivery->target;
    return !target->input_name && !target->input_path && delivery->file.path &&
           strcmp(input_extension(delivery->file.path), input_extension(path)) != 0;
}

int delivery_rename(struct delivery *delivery, const char *path)
{
    char name[INPUT_NAME_SIZE];
    snprintf(name, sizeof name, INPUT_STEM "%s", input_extension(path));
    return input_file_rename(&delivery->file, name) ?: build_arguments(delivery);
}

int delivery_stdin(const struct delivery *delivery, int null_fd)
{
    if (!delivery->is_given)
        return -1;
    return delivery->file.path ? null_fd : delivery->file.fd;
}

static void watch(const struct delivery *delivery)
{
    struct input_watch *watch = &delivery->channel->input_watch;
    watch->device = delivery->file.device;
    watch->inode = delivery->file.inode;
    watch->was_read = !delivery->is_given || delivery->loop.takes_input;
}

int delivery_start(struct delivery *delivery, struct channel_block *channel,
                   const struct loop_options *loop)
{
    delivery->channel = channel;
    delivery->loop = *loop;
    channel->input_watch.is_mapped = false;
    watch(delivery);
    if (!delivery->is_given)
        return 0;
    return input_file_write(&delivery->file, RUNNER_PLACEHOLDER, strlen(RUNNER_PLACEHOLDER));
}

void delivery_describe(const struct delivery *delivery, struct agent_boot *boot)
{
    snprintf(boot->input_file, sizeof boot->input_file, "%s", delivery->file.path ?: "");
    snprintf(boot->input_path, sizeof boot->input_path, "%s", delivery->fixed_path ?: "");
}

static int put_in_channel(const struct delivery *delivery, const void *input, size_t size)
{
    if (size > INPUT_CAPACITY)
        return fail(ERROR_LIMIT, "--input-args and --hook take inputs of up to %d bytes",
                    INPUT_CAPACITY);
    if (size)
        memcpy(delivery->channel->input, input, size);
    delivery->channel->input_size = size;
    return 0;
}

int delivery_put(struct delivery *delivery, const void *input, size_t size)
{
    const struct loop_options *loop = &delivery->loop;
    int result = loop->takes_input ? put_in_channel(delivery, input, size) : 0;
    if (result == 0 && delivery->is_given && !loop->data_argument)
        result = input_file_write(&delivery->file, input, size);
    watch(delivery);
    return result;
}

void delivery_rewind(const struct delivery *delivery)
{
    if (!delivery->is_given)
        lseek(STDIN_FILENO, 0, SEEK_SET);
}

bool delivery_was_read(struct delivery *delivery)
{
    const struct input_watch *watch = &delivery->channel->input_watch;
    bool was_read = watch->was_read || watch->is_mapped;
    delivery->was_ever_read |= was_read;
    return was_read;
}
