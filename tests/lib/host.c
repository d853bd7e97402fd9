/* Usage: host HABIT MAGIC. Uses the library as a large program might, and prints only what goes
 * wrong. Several threads run targets at once, under a timer whose signal interrupts system calls.
 * The habit "reaps" waits for any child, "ignores" ignores SIGCHLD, and "closes" has no standard
 * input or output. */
#include <errno.h>
#include <hwcov.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 3,
    ROUNDS = 5,
    OWN_CHILD_CODE = 7,
};

static const char *magic;

static void require(int holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s: %s\n", what, hwcov_error_message());
    _exit(1);
}

static void do_nothing(int signal)
{
    (void)signal;
}

static void reap(int signal)
{
    int saved = errno;
    while (signal && waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = saved;
}

static int status_of(struct hwcov_target *target, const char *input, uint64_t timeout_ms)
{
    const struct hwcov_run *run;
    require(hwcov_target_run(target, input, strlen(input), timeout_ms, &run) == 0, input);
    return run->timed_out ? -1 : run->status;
}

static void *create(void *argv)
{
    struct hwcov_target *target;
    require(hwcov_target_create(
                &(struct hwcov_target_options){sizeof(struct hwcov_target_options), argv},
                &target) == 0,
            "create");
    return target;
}

static void *work(void *wants_file)
{
    /* The thread that made the target has ended before the first run. */
    pthread_t maker;
    void *target;
    pthread_create(&maker, NULL, create, (const char *[]){magic, wants_file ? "@@" : NULL, NULL});
    pthread_join(maker, &target);
    for (int round = 0; round < ROUNDS; round++) {
        require(status_of(target, "exit", 0) == W_EXITCODE(42, 0), "exit code");
        require(WIFSIGNALED(status_of(target, "BUG", 0)), "crash");
    }
    require(status_of(target, "hang", 10) == -1, "hang");
    hwcov_target_destroy(target);
    return NULL;
}

static void fail_quietly(void)
{
    struct hwcov_target *target;
    struct hwcov_target_options options = {sizeof options, (const char *[]){magic, NULL},
                                           .entry = "absent"};
    require(hwcov_target_create(&options, &target) < 0, "an absent entry");
    options.entry = NULL, options.directory = "/absent";
    require(hwcov_target_create(&options, &target) < 0, "an absent directory");
    struct hwcov_decoder *decoder;
    struct hwcov_decoder_options trace = {sizeof trace, .trace = "/absent"};
    require(hwcov_decoder_create(&trace, &decoder) < 0, "an absent trace");
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage");
    magic = argv[2];
    void (*on_child)(int) = strcmp(argv[1], "reaps") == 0     ? reap
                            : strcmp(argv[1], "ignores") == 0 ? SIG_IGN
                                                              : SIG_DFL;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child}, NULL);
    if (strcmp(argv[1], "closes") == 0)
        close(STDIN_FILENO), close(STDOUT_FILENO);
    pid_t own_child = fork();
    if (own_child == 0)
        _exit(OWN_CHILD_CODE);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);

    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, i % 2 ? argv : NULL);
    /* So that the signal goes to the threads that are in the library. */
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    fail_quietly();
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    struct sigaction action;
    sigaction(SIGCHLD, NULL, &action);
    require(action.sa_handler == on_child, "the host's handler");
    int status;
    require(on_child != SIG_DFL || (waitpid(own_child, &status, 0) == own_child &&
                                    WEXITSTATUS(status) == OWN_CHILD_CODE),
            "the host's child");
    require(waitpid(-1, NULL, WNOHANG) < 0 || on_child != SIG_DFL, "a child is left");
    return 0;
}
