/* Misbehaves in the way that the argument names. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>

#include "tests/programs/program.h"

static void close_descriptors(void)
{
    for (int fd = 0; fd < 4096; fd++)
        close(fd);
    closefrom(0);
}

static void replace_descriptors(void)
{
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < 1024; fd++)
        dup2(null, fd);
}

static void use_all_descriptors(void)
{
    while (dup(STDIN_FILENO) >= 0)
        continue;
}

static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
}

static void block_and_crash(void)
{
    block_signals();
    *(volatile char *)map_memory(4096, PROT_NONE) = 1;
}

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
}

static void ignore_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_IGN);
}

static void exhaust_stack(void)
{
    static void (*volatile again)(void) = exhaust_stack;
    again();
    say("returned\n");
}

static void leave_from_handler(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context)
{
    _exit(work(7));
}

static void exhaust_stack_with_another(void)
{
    size_t size = 1 << 16;
    stack_t stack = {.ss_sp = map_memory(size, PROT_READ | PROT_WRITE), .ss_size = size};
    CHECK(sigaltstack(&stack, NULL) == 0);
    handle(SIGSEGV, leave_from_handler, SA_ONSTACK);
    exhaust_stack();
}

static void exhaust_memory(void)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){1 << 26, 1 << 26}) == 0);
    for (size_t size = 1 << 24; size >= 4096; size /= 2)
        while (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
            continue;
}

static void fork_without_memory(void)
{
    exhaust_memory();
    if (fork() == 0)
        _exit(0);
    wait(NULL);
}

/* Too large for a hole, the block lies just below the newest mapping. */
static void overflow_mapping(void)
{
    size_t size = 1 << 27;
    volatile uint8_t *end = map_memory(size, PROT_READ | PROT_WRITE) + size;
    for (;;)
        *end++ = 0xa5;
}

static void sleep_for_ever(void)
{
    for (;;)
        pause();
}

static void daemonize(void)
{
    if (fork() == 0) {
        CHECK(daemon(0, 0) == 0);
        ignore_signals();
        sleep_for_ever();
    }
    wait(NULL);
}

static void serve_as_daemon(void)
{
    pid_t parent = getpid();
    if (fork() != 0)
        return;
    setsid();
    while (getppid() == parent)
        usleep(1000);
    say("serving %d\n", work(27));
    sleep_for_ever();
}

static void leave_children(void)
{
    for (int i = 0; i < 3; i++)
        if (fork() == 0)
            sleep_for_ever();
}

static void *spin(UNUSED void *argument)
{
    for (;;)
        work(27);
    return NULL;
}

static void leave_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, spin, NULL) == 0);
    usleep(1000);
}

static void stop(void)
{
    say("stopping\n");
    raise(SIGSTOP);
}

static void stop_and_continue(void)
{
    pid_t self = getpid(), child = fork();
    while (child == 0 && kill(self, SIGCONT) == 0)
        usleep(1000);
    raise(SIGSTOP);
    kill(child, SIGKILL);
}

static void stop_group(void)
{
    say("stopping\n");
    kill(0, SIGSTOP);
}

static void kill_parent(void)
{
    kill(getppid(), SIGKILL);
}

/* Each new mapping of a file's code makes the agent ask the supervisor. */
static void map_without_end(void)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    char real_pid[16] = "";
    CHECK(read(open("/proc/self/stat", O_RDONLY), real_pid, sizeof real_pid - 1) > 0);
    dprintf(STDOUT_FILENO, "%d is mapping\n", atoi(real_pid));
    for (;;)
        munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), 4096);
}

/* Mostly the child is stopped before it has run at all. */
static void leave_unborn_child(void)
{
    pid_t child = fork();
    if (child == 0)
        sleep_for_ever();
    kill(child, SIGSTOP);
    dprintf(STDOUT_FILENO, "%d\n", child);
}

static void hang_with_children(void)
{
    leave_children();
    daemonize();
    say("hanging\n");
    sleep_for_ever();
}

static void hang_once(void)
{
    if (open("has-hung", O_CREAT | O_EXCL, 0600) >= 0)
        hang_with_children();
}

static void write_without_end(void)
{
    for (;;)
        say("more\n");
}

static void each_mapping(const char *permissions, void (*harm)(void *start, size_t size))
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4352], *rest;
    while (fgets(line, sizeof line, maps)) {
        uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        if (strncmp(rest + 1, permissions, 4) == 0)
            harm((void *)start, end - start);
    }
}

static int filler;

static void fill(void *start, size_t size)
{
    memset(start, filler, size < 1 << 22 ? size : 1 << 22);
}

/* A wild write that reaches everything shared with another process. */
static void clear_shared_memory(void)
{
    each_mapping("rw-s", fill);
}

static void overwrite_shared_memory(void)
{
    filler = 0xa5;
    clear_shared_memory();
}

static void unmap(void *start, size_t size)
{
    munmap(start, size);
}

static void unmap_shared_memory(void)
{
    each_mapping("r--s", unmap);
}

static const struct behaviour behaviours[] = {
    {"close-descriptors", close_descriptors},
    {"replace-descriptors", replace_descriptors},
    {"use-all-descriptors", use_all_descriptors},
    {"block-signals", block_signals},
    {"block-and-crash", block_and_crash},
    {"reset-signals", reset_signals},
    {"ignore-signals", ignore_signals},
    {"exhaust-stack", exhaust_stack},
    {"exhaust-memory", exhaust_memory},
    {"daemonize", daemonize},
    {"leave-children", leave_children},
    {"leave-thread", leave_thread},
    {"stop", stop},
    {"stop-and-continue", stop_and_continue},
    {"stop-group", stop_group},
    {"kill-parent", kill_parent},
    {"map-without-end", map_without_end},
    {"leave-unborn-child", leave_unborn_child},
    {"hang-with-children", hang_with_children},
    {"write-without-end", write_without_end},
    {"overwrite-shared-memory", overwrite_shared_memory},
    {"clear-shared-memory", clear_shared_memory},
    {"unmap-shared-memory", unmap_shared_memory},
    {"exhaust-stack-with-another", exhaust_stack_with_another},
    {"fork-without-memory", fork_without_memory},
    {"overflow-mapping", overflow_mapping},
    {"hang-once", hang_once},
    {"serve-as-daemon", serve_as_daemon},
    {0},
};

/* Behaves well if its input starts with "good", so that a server can be shown to have recovered. */
int main(UNUSED int argc, char **argv)
{
    char input[5] = "";
    CHECK(read(STDIN_FILENO, input, 4) >= 0);
    if (strcmp(input, "good") != 0)
        show_behaviour(behaviours, argv[1]);
    return work(7);
}
