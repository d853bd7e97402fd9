/* Usage: processes WAY [PROGRAM]
 *
 * The ways to start another process, or another program: this one again, or a build of it. */
#include <sched.h>
#include <spawn.h>

#include "tests/programs/program.h"

static char self[4096];
static char *const arguments[] = {(char *)"again", (char *)"child", NULL};

static void child(void)
{
    say("child %d\n", work(27));
    exit(5);
}

static void by_fork(void)
{
    pid_t first = fork();
    if (first == 0) {
        pid_t second = fork();
        if (second == 0)
            child();
        _exit(WEXITSTATUS(status_of(second)) + work(6));
    }
    say("%#x\n", status_of(first));
}

static void by_vfork(void)
{
    static volatile int shared;
    pid_t pid = vfork();
    if (pid == 0) {
        shared = work(7);
        _exit(3);
    }
    say("%#x, shared %d\n", status_of(pid), shared);
}

static void by_exec(void)
{
    CHECK(execv("/no/such/program", arguments) < 0 && errno == ENOENT);
    execv(self, arguments);
}

static void by_fork_and_exec(void)
{
    pid_t pid = fork();
    if (pid == 0)
        execve(self, arguments, (char *[]){NULL});
    say("%#x\n", status_of(pid));
}

static void by_vfork_and_exec(void)
{
    for (volatile int i = 0; i < 2; i++) {
        pid_t pid = vfork();
        if (pid == 0)
            execv(self, arguments);
        say("%#x\n", status_of(pid));
    }
}

static void by_spawn(void)
{
    pid_t pid;
    CHECK(posix_spawn(&pid, "/no/such/program", NULL, NULL, arguments, environ) == ENOENT);
    CHECK(posix_spawn(&pid, self, NULL, NULL, arguments, environ) == 0);
    say("%#x\n", status_of(pid));
}

static int cloned(UNUSED void *argument)
{
    return work(9);
}

static void by_clone(void)
{
    static char stack[65536] __attribute__((aligned(16)));
    say("%#x\n", status_of(clone(cloned, stack + sizeof stack, SIGCHLD, NULL)));
    say("%#x\n", status_of(clone(cloned, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL)));
}

static void crashing_child(void)
{
    pid_t pid = fork();
    if (pid == 0 && work(7))
        abort();
    say("%d\n", WTERMSIG(status_of(pid)));
}

int main(int argc, char **argv)
{
    CHECK(realpath(argc > 2 ? argv[2] : "/proc/self/exe", self));
    say("%s %d\n", argv[1], work(11));
    show_behaviour((const struct behaviour[]){{"child", child},
                                              {"fork", by_fork},
                                              {"vfork", by_vfork},
                                              {"exec", by_exec},
                                              {"fork-exec", by_fork_and_exec},
                                              {"vfork-exec", by_vfork_and_exec},
                                              {"spawn", by_spawn},
                                              {"clone", by_clone},
                                              {"crashing-child", crashing_child},
                                              {0}},
                   argv[1]);
    say("parent %d\n", work(13));
}
