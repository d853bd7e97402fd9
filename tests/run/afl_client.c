#include "tests/run/afl_client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

enum {
    REQUEST_FD = 198,
    REPLY_FD = 199,
    PATIENCE_MS = 30000,
    INPUT_CAPACITY = 4 + MIB,
};

#define OLD_OPTIONS 0x80000001U
#define OLD_ERROR 0xf800008fU
#define OLD_MAP_SIZE 0x40000000U
#define OLD_DICTIONARY 0x10000000U
#define OLD_SHARED_INPUT 0x01000000U
#define OLD_SIZE_BITS 0x00fffffeU
#define NEW_HELLO 0x41464c01U
#define NEW_MAP_SIZE 0x1U
#define NEW_SHARED_INPUT 0x2U
#define NEW_DICTIONARY 0x800U

static int receive(struct afl_client *client, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){client->reply_fd, POLLIN}, 1, PATIENCE_MS)) <=
            0)
            return fail(ERROR_TARGET, "the server is silent");
        ssize_t got = read(client->reply_fd, (char *)bytes + done, size - done);
        if (got <= 0)
            return fail(ERROR_TARGET, "the server has gone");
        done += got;
    }
    return 0;
}

static int send_word(struct afl_client *client, uint32_t word)
{
    return file_write_all(client->request_fd, &word, 4) ? 0 : fail_errno("the server has gone");
}

static int receive_dictionary(struct afl_client *client)
{
    int result = receive(client, &client->dictionary_size, 4);
    if (result == 0 && client->dictionary_size > sizeof client->dictionary)
        return fail(ERROR_TARGET, "the dictionary has %u bytes", client->dictionary_size);
    return result ?: receive(client, client->dictionary, client->dictionary_size);
}

static int shake_old(struct afl_client *client, uint32_t hello)
{
    if ((hello & OLD_ERROR) == OLD_ERROR || (hello & OLD_OPTIONS) != OLD_OPTIONS ||
        !(hello & OLD_MAP_SIZE))
        return fail(ERROR_TARGET, "the server's hello is %#x", hello);
    client->flags = hello & ~OLD_SIZE_BITS;
    client->map_size = ((hello & OLD_SIZE_BITS) >> 1) + 1;
    client->takes_shared_input = hello & OLD_SHARED_INPUT;
    uint32_t accepted = hello & (OLD_SHARED_INPUT | OLD_DICTIONARY);
    return (accepted ? send_word(client, OLD_OPTIONS | accepted) : 0)
               ?: (hello & OLD_DICTIONARY ? receive_dictionary(client) : 0);
}

static int shake_new(struct afl_client *client)
{
    if (!client->options.modern)
        return fail(ERROR_TARGET, "an old client got the new hello");
    int result = send_word(client, ~NEW_HELLO) ?: receive(client, &client->flags, 4);
    if (result < 0)
        return result;
    if (!(client->flags & NEW_MAP_SIZE))
        return fail(ERROR_TARGET, "the server announces no map size");
    client->takes_shared_input = client->flags & NEW_SHARED_INPUT;
    uint32_t last = 0;
    result = receive(client, &client->map_size, 4)
                 ?: (client->flags & NEW_DICTIONARY ? receive_dictionary(client) : 0)
                 ?: receive(client, &last, 4);
    return result ?: last == NEW_HELLO ? 0 : fail(ERROR_TARGET, "the handshake ends in %#x", last);
}

static int shake_hands(struct afl_client *client)
{
    uint32_t hello = 0;
    int result = receive(client, &hello, 4);
    client->new_handshake = hello == NEW_HELLO;
    result = result ?: client->new_handshake ? shake_new(client) : shake_old(client, hello);
    if (result == 0 && client->map_size > client->options.map_capacity)
        return fail(ERROR_LIMIT, "the server wants a map of %u bytes", client->map_size);
    if (result == 0 && client->takes_shared_input && !client->input.bytes)
        return fail(ERROR_TARGET, "the server takes shared input, which was not offered");
    return result;
}

/* Marked for removal at once, so that it goes with its last user, however a test ends. */
static int segment_init(struct afl_segment *segment, size_t size)
{
    if (size == 0)
        return 0;
    segment->id = shmget(IPC_PRIVATE, size, 0600);
    void *bytes = shmat(segment->id, NULL, 0);
    if ((intptr_t)bytes == -1 || shmctl(segment->id, IPC_RMID, NULL) < 0)
        return fail_errno("cannot make shared memory");
    segment->bytes = bytes;
    return 0;
}

static void set_number(const char *variable, size_t number)
{
    char text[32];
    snprintf(text, sizeof text, "%zu", number);
    setenv(variable, text, 1);
}

static _Noreturn void become_server(const struct afl_client *client, int requests, int replies)
{
    dup2(requests, REQUEST_FD);
    dup2(replies, REPLY_FD);
    dup2(client->input_fd, STDIN_FILENO);
    signal(SIGPIPE, SIG_DFL);
    setsid();
    set_number("__AFL_SHM_ID", client->map.id);
    set_number("AFL_MAP_SIZE", client->options.map_capacity);
    if (client->input.bytes)
        set_number("__AFL_SHM_FUZZ_ID", client->input.id);
    if (client->options.modern)
        set_number("__AFL_SHM_FUZZ_MAP_SIZE", INPUT_CAPACITY);
    if (client->cmplog.bytes) {
        set_number("__AFL_CMPLOG_SHM_ID", client->cmplog.id);
        set_number("___AFL_EINS_ZWEI_POLIZEI___", 1);
    }
    execl("/bin/sh", "sh", "-c", client->options.command, NULL);
    _exit(127);
}

static int start_server(struct afl_client *client)
{
    int requests[2], replies[2];
    client->input_fd = open(client->options.input_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (client->input_fd < 0 || pipe2(requests, O_CLOEXEC) < 0 || pipe2(replies, O_CLOEXEC) < 0)
        return fail_errno("cannot prepare the server's descriptors");
    client->server = fork();
    if (client->server == 0)
        become_server(client, requests[0], replies[1]);
    close(requests[0]);
    close(replies[1]);
    client->request_fd = requests[1];
    client->reply_fd = replies[0];
    return client->server < 0 ? fail_errno("cannot fork") : 0;
}

int afl_client_init(struct afl_client *client, const struct afl_client_options *options)
{
    *client = (struct afl_client){*options, .request_fd = -1, .reply_fd = -1, .input_fd = -1};
    client->options.map_capacity = options->map_capacity ?: 8 * MIB;
    signal(SIGPIPE, SIG_IGN);
    return segment_init(&client->map, client->options.map_capacity)
               ?: segment_init(&client->input, options->shared_input ? INPUT_CAPACITY : 0)
               ?: segment_init(&client->cmplog, options->cmplog_size)
               ?: start_server(client) ?: shake_hands(client);
}

static int reap_server(pid_t server)
{
    int status = 0, handle = pidfd_open(server, 0);
    bool ended = poll(&(struct pollfd){handle, POLLIN}, 1, PATIENCE_MS) > 0;
    close(handle);
    if (!ended)
        kill(server, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(server, &status, 0));
    return ended ? status : fail(ERROR_TARGET, "the server does not end");
}

int afl_client_finish(struct afl_client *client, int signal)
{
    if (client->server > 0 && signal)
        kill(client->server, signal);
    close(client->request_fd);
    close(client->reply_fd);
    close(client->input_fd);
    int status = client->server > 0 ? reap_server(client->server) : 0;
    shmdt(client->map.bytes);
    shmdt(client->input.bytes);
    shmdt(client->cmplog.bytes);
    return status;
}

static int deliver(struct afl_client *client, const void *input, size_t size)
{
    if (client->takes_shared_input) {
        memcpy(client->input.bytes, &(uint32_t){size}, 4);
        memcpy(client->input.bytes + 4, input, size);
        return 0;
    }
    if (pwrite(client->input_fd, input, size, 0) != (ssize_t)size ||
        ftruncate(client->input_fd, size) < 0 || lseek(client->input_fd, 0, SEEK_SET) < 0)
        return fail_errno("cannot write the input");
    return 0;
}

int afl_client_begin(struct afl_client *client, const void *input, size_t size)
{
    memset(client->map.bytes, 0, client->map_size);
    int result = deliver(client, input, size)
                     ?: send_word(client, client->was_killed) ?: receive(client, &client->child, 4);
    client->was_killed = false;
    return result ?: client->child > 0 ? 0 : fail(ERROR_TARGET, "the pid is %d", client->child);
}

int afl_client_wait(struct afl_client *client)
{
    int status = 0;
    return receive(client, &status, 4) ?: WIFSTOPPED(status) ? 0 : status;
}

int afl_client_kill(struct afl_client *client)
{
    kill(client->child, SIGKILL);
    client->was_killed = true;
    return afl_client_wait(client);
}

int afl_client_run(struct afl_client *client, const char *text)
{
    return afl_client_begin(client, text, strlen(text)) ?: afl_client_wait(client);
}
