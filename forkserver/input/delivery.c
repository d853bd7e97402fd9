/* To add a kind of input:
 *
 * 1. Add the target option that selects it.
 * 2. Let delivery_put() place each run's bytes, in the channel if they fit, and let
 *    delivery_describe() tell the agent how to know the input.
 * 3. In agent/world/, define a `struct file_kind` whose operations serve those bytes and set the
 *    channel's `was_read`. While `agent.awaits_start`, they give SYSCALL_STARTS_RUNS instead.
 * 4. Give a descriptor that kind in classify() of descriptors.c, or with descriptor_opened(). */
#include "forkserver/input/delivery.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "forkserver/input/name.h"
#include "forkserver/process/sysroot.h"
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

/* Adds a name to a canonical path, which need not exist. Only a folder's links are followed. */
static bool add_name(char path[PATH_MAX], const char *name, int length)
{
    char longer[PATH_MAX];
    if (snprintf(longer, sizeof longer, "%s/%.*s", path[1] ? path : "", length, name) >= PATH_MAX)
        return false;
    if (!name[length] || !realpath(longer, path))
        memcpy(path, longer, sizeof longer);
    return true;
}

static int locate_fixed_path(struct delivery *delivery)
{
    char path[PATH_MAX] = "/", real[PATH_MAX];
    const char *name = real;
    sysroot_find(delivery->target->sysroot, delivery->target->input_path, real);
    if (name[0] != '/' && !realpath(delivery->target->directory ?: ".", path))
        return fail_errno("cannot name the program's working directory");
    for (int length; *(name += strspn(name, "/")); name += length) {
        length = (int)strcspn(name, "/");
        if (!text_starts_with(name, "./") && !add_name(path, name, length))
            return fail(ERROR_LIMIT, "--input-path may have up to %d bytes", PATH_CAPACITY - 1);
    }
    delivery->fixed_path = text_format("%s", path);
    return delivery->fixed_path ? 0 : -ERROR_MEMORY;
}

static int create_file(struct delivery *delivery)
{
    const struct target *target = delivery->target;
    const char *name;
    int result = choose_input_name(target, &name) ?: input_file_init(&delivery->file, name);
    if (result < 0)
        return result;
    if (target->input_path)
        return locate_fixed_path(delivery);
    return target_has_placeholder(target) ? 0 : input_file_drop_name(&delivery->file);
}

static int build_arguments(struct delivery *delivery)
{
    const char *path = delivery->file.path;
    text_list_free(&delivery->argv);
    for (const char *const *word = delivery->target->argv; *word; word++) {
        const char *mark = path ? strstr(*word, "@@") : NULL;
        char *built = mark ? text_format("%.*s%s%s", (int)(mark - *word), *word, path, mark + 2)
                           : text_format("%s", *word);
        if (text_list_adopt(&delivery->argv, built) < 0)
            return -ERROR_MEMORY;
    }
    return vec_push(&delivery->argv, NULL);
}

static bool uses_file(const struct delivery *delivery)
{
    return delivery->is_given && !delivery->target->socket;
}

/* Many servers stop at the end of their standard input. A pipe that is open both ways has none. */
static int open_idle_input(struct delivery *delivery)
{
    int ends[2];
    char path[64];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make the program's standard input");
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    delivery->idle_fd = open(path, O_RDWR | O_CLOEXEC);
    int result = delivery->idle_fd < 0 ? fail_errno("cannot open %s", path) : 0;
    close(ends[0]);
    close(ends[1]);
    return result;
}

int delivery_init(struct delivery *delivery, const struct target *target, bool is_given)
{
    *delivery = (struct delivery){target, is_given};
    int result = socket_input_init(&delivery->socket, target);
    if (result == 0 && uses_file(delivery))
        result = create_file(delivery);
    else if (result == 0 && is_given)
        result = open_idle_input(delivery);
    return result ?: build_arguments(delivery);
}

void delivery_finish(struct delivery *delivery)
{
    input_file_finish(&delivery->file);
    socket_input_finish(&delivery->socket);
    if (delivery->idle_fd > 0)
        close(delivery->idle_fd);
    free(delivery->fixed_path);
    text_list_free(&delivery->argv);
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
    if (!uses_file(delivery))
        return delivery->idle_fd;
    return delivery->file.path ? null_fd : delivery->file.fd;
}

static int write_file(struct delivery *delivery, const void *input, size_t size)
{
    struct input_state *state = &delivery->channel->input_state;
    int result = input_file_write(&delivery->file, input, size);
    state->device = delivery->file.device;
    state->inode = delivery->file.inode;
    state->is_stale = false;
    return result;
}

int delivery_start(struct delivery *delivery, struct channel_block *channel,
                   const struct loop_options *loop)
{
    delivery->channel = channel;
    delivery->loop = *loop;
    channel->input_state = (struct input_state){0};
    socket_input_start(&channel->network);
    if (!uses_file(delivery))
        return 0;
    return write_file(delivery, RUNNER_PLACEHOLDER, strlen(RUNNER_PLACEHOLDER));
}

void delivery_describe(const struct delivery *delivery, struct agent_boot *boot)
{
    snprintf(boot->input_file, sizeof boot->input_file, "%s", delivery->file.path ?: "");
    snprintf(boot->input_path, sizeof boot->input_path, "%s", delivery->fixed_path ?: "");
    boot->network = delivery->socket.options;
}

int delivery_flush(struct delivery *delivery)
{
    if (!uses_file(delivery) || !delivery->input)
        return 0;
    return write_file(delivery, delivery->input, delivery->size);
}

int delivery_put(struct delivery *delivery, const void *input, size_t size)
{
    const struct loop_options *loop = &delivery->loop;
    struct input_state *state = &delivery->channel->input_state;
    if (loop->takes_input && size > INPUT_CAPACITY)
        return fail(ERROR_LIMIT, "a function that is looped over takes inputs of up to %d bytes",
                    INPUT_CAPACITY);
    /* A run that needs the file asks for it, and then the next most likely will. */
    bool writes_file = state->was_needed || state->is_mapped || size > INPUT_CAPACITY;
    delivery->input = loop->data_argument ? NULL : input ?: "";
    delivery->size = size;
    *state = (struct input_state){
        delivery->file.device,
        delivery->file.inode,
        .size = MIN(size, INPUT_CAPACITY),
        .is_served = delivery->is_given && size <= INPUT_CAPACITY,
        .is_stale = uses_file(delivery) && delivery->input,
        .was_read = !delivery->is_given || loop->takes_input,
        .is_mapped = state->is_mapped,
    };
    if (state->is_served && size)
        memcpy(delivery->channel->input, input, size);
    if (delivery->target->socket)
        return socket_input_put(&delivery->socket, &delivery->channel->network, input, size);
    return writes_file ? delivery_flush(delivery) : 0;
}

void delivery_rewind(const struct delivery *delivery)
{
    if (!delivery->is_given)
        lseek(STDIN_FILENO, 0, SEEK_SET);
}

bool delivery_was_read(struct delivery *delivery)
{
    const struct input_state *state = &delivery->channel->input_state;
    bool was_read = state->was_read || state->is_mapped;
    delivery->was_ever_read |= was_read;
    return was_read;
}
