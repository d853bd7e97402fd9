/* The futex protocol of AFL++ 5, driven as afl-fuzz drives it, on one core. */
#include <sched.h>

#include "base/futex.h"
#include "tests/reset/bed.h"
#include "tests/run/serving.h"

enum {
    IDLE,
    RUN,
    DONE,
    EXITED,
    MAP_SIZE = 1 << 20,
    CRASH = 128 + SIGSEGV
};

static struct afl_client client;
static uint32_t *word;
static bool has_child;
static int pipe_requests;

static void start(const char *arguments)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    setenv("AFL_CHILD_SYNC_SHM", format("%d", MAP_SIZE), true);
    struct afl_client_options options =
        serving_options(format("%s -- " RESET_PROGRAMS "parser", arguments));
    options.modern = options.shared_input = true;
    options.map_capacity = MAP_SIZE + sizeof *word;
    serve_with(&client, options);
    cr_assert(client.flags & 0x4);
    cr_assert(client.takes_shared_input);
    word = (uint32_t *)(client.map.bytes + MAP_SIZE);
}

static void post(uint32_t state)
{
    __atomic_store_n(word, state, __ATOMIC_RELEASE);
    futex_wake(word);
}

static void begin(const char *input)
{
    uint32_t size = strlen(input);
    if (!has_child) {
        pipe_requests++;
        assert_ok(afl_client_begin(&client, input, size));
        return;
    }
    memset(client.map.bytes, 0, client.map_size);
    memcpy(client.input.bytes, &size, sizeof size);
    memcpy(client.input.bytes + sizeof size, input, size);
    post(RUN);
}

/* 0 for DONE; otherwise the exit code, or 128 plus the signal. */
static int await_end(void)
{
    uint32_t state;
    for (int waits = 0; (state = __atomic_load_n(word, __ATOMIC_ACQUIRE)) < DONE; waits++) {
        cr_assert_lt(waits, 600);
        futex_wait(word, state, 100000000);
    }
    cr_assert_eq(client.map.bytes[0], 1);
    has_child = state == DONE;
    if (has_child)
        return 0;
    int status = afl_client_wait(&client);
    post(IDLE);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static int run(const char *input)
{
    begin(input);
    return await_end();
}

Test(futex, needs_no_pipe_while_the_process_lives)
{
    start("--reset snapshot");
    for (int i = 0; i < 500; i++)
        cr_assert_eq(run("x"), 0);
    cr_assert_eq(pipe_requests, 1);
    cr_assert_eq(run("crash"), CRASH);
    cr_assert_eq(run("y"), 0);
    cr_assert_eq(pipe_requests, 2);
    afl_client_finish(&client, SIGTERM);
}

Test(futex, takes_the_exit_path_when_forking)
{
    start("--reset fork");
    cr_assert_eq(run("x"), 2);
    cr_assert_eq(run("exit"), 4);
    cr_assert_eq(run("crash"), CRASH);
    afl_client_finish(&client, SIGTERM);
}

/* What afl-fuzz does when its time limit has passed. */
static void time_out(void)
{
    post(EXITED);
    afl_client_kill(&client);
    has_child = false;
    cr_assert_eq(run("x"), 0);
    cr_assert_eq(run("crash"), CRASH);
    afl_client_finish(&client, SIGTERM);
}

static void start_loop(void)
{
    start("--persistent parse --input-args 2,3");
    cr_assert_eq(run("x"), 0);
}

Test(futex, survives_a_timeout_before_the_request_is_seen)
{
    start_loop();
    cr_assert_eq(kill(client.server, SIGSTOP), 0);
    await_state(client.server, 'T');
    begin("x");
    post(EXITED);
    cr_assert_eq(kill(client.server, SIGCONT), 0);
    time_out();
}

Test(futex, survives_a_timeout_during_the_run)
{
    start_loop();
    begin("hang");
    await_output("served.out", "hang");
    time_out();
}

Test(futex, survives_a_timeout_just_after_the_run)
{
    start_loop();
    cr_assert_eq(run("y"), 0);
    time_out();
}

Test(futex, a_death_between_runs_is_no_crash)
{
    start("--reset snapshot");
    for (int i = 0; i < 20; i++) {
        cr_assert_lt(run("x"), 128);
        if (has_child)
            kill(client.child, SIGKILL);
    }
    afl_client_finish(&client, SIGTERM);
}

Test(futex, ends_when_the_client_goes_away)
{
    start("--reset snapshot");
    cr_assert_eq(run("x"), 0);
    cr_assert_eq(afl_client_finish(&client, 0), 0);
}

Test(futex, an_exit_code_that_means_a_crash_is_told)
{
    setenv("AFL_CRASH_EXITCODE", "4", true);
    start("--reset snapshot");
    cr_assert_eq(run("x"), 0);
    cr_assert_eq(run("exit"), 4);
    cr_assert_eq(run("x"), 0);
    cr_assert_eq(run("exit"), 4);
    afl_client_finish(&client, SIGTERM);
}

Test(futex, a_kill_that_is_no_timeout_is_no_crash)
{
    start("--reset snapshot");
    for (int i = 0; i < 20; i++) {
        cr_assert_lt(run("x"), 128);
        if (!has_child)
            continue;
        begin("x");
        kill(client.child, SIGKILL);
        cr_assert_lt(await_end(), 128);
    }
    afl_client_finish(&client, SIGTERM);
}
