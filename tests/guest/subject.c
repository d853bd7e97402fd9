/* What the guest tests trace. It reads "MODE ROUNDS PATTERN" from standard input, runs the routine
 * of arch/known_flow.h in the way that MODE names, and prints the edges that must result.
 * The argument "early" makes it run the routine, and start a thread, before it reads. */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/known_flow.h"

int take(int unused, const char *input, size_t size);

static uint64_t rounds = 7, pattern = 0x35;
static char **arguments;
static unsigned handled;
static sem_t job_given, job_done;

static void print_edges(const struct known_flow_labels *labels, unsigned calls)
{
    struct known_edge edges[KNOWN_FLOW_EDGES];
    known_flow_edges(labels, rounds, pattern, edges);
    for (size_t i = 0; i < KNOWN_FLOW_EDGES; i++)
        if (edges[i].count)
            printf("0x%" PRIx64 " 0x%" PRIx64 " %" PRIu64 "\n", edges[i].from, edges[i].to,
                   edges[i].count * calls);
    fflush(stdout);
}

static void plain(void)
{
    known_flow(rounds, pattern);
    print_edges(&known_flow_labels, 1);
}

/* Yields, so that the tasks' traces interleave. */
static void *take_turns(void *unused UNUSED)
{
    for (int i = 0; i < 3; i++) {
        known_flow(rounds, pattern);
        sched_yield();
    }
    return NULL;
}

static void *take_turns_with_thread(void *unused UNUSED)
{
    pthread_t thread;
    pthread_create(&thread, NULL, take_turns, NULL);
    take_turns(NULL);
    pthread_join(thread, NULL);
    return NULL;
}

/* The kernel treats the thread of a thread unlike that of the first. */
static void threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, take_turns_with_thread, NULL);
    take_turns(NULL);
    pthread_join(thread, NULL);
    print_edges(&known_flow_labels, 9);
}

static void children(void)
{
    bool is_first = fork() != 0;
    is_first &= fork() != 0;
    take_turns(NULL);
    while (wait(NULL) > 0)
        ;
    if (!is_first)
        _exit(0);
    print_edges(&known_flow_labels, 12);
}

static void execute(void)
{
    plain();
    if (fork() == 0)
        execl(arguments[0], arguments[0], "again", NULL);
    wait(NULL);
    plain();
}

static void *load(const char *path UNUSED)
{
#ifdef WITH_PLUG_INS
    void *library = dlopen(path, RTLD_NOW);
    if (library)
        return library;
#endif
    abort();
}

static void plug_ins(void)
{
    for (char **path = arguments + 1; *path; path++) {
        void *library = load(*path);
        ((__typeof__(&known_flow))dlsym(library, "known_flow"))(rounds, pattern);
        print_edges(dlsym(library, "known_flow_labels"), 1);
    }
}

static void *load_then_fork(void *first_thread)
{
    pthread_join(*(pthread_t *)first_thread, NULL);
    load(arguments[1]);
    if (fork() == 0)
        plug_ins();
    wait(NULL);
    _exit(0);
}

/* Code is loaded, and a task that runs it is started, after the first thread has ended. */
static void orphan(void)
{
    static pthread_t first, second;
    first = pthread_self();
    pthread_create(&second, NULL, load_then_fork, &first);
    syscall(SYS_exit, 0);
}

static void crash(void)
{
    plain();
    __builtin_trap();
}

static void hang(void)
{
    plain();
    pause();
}

static void escape(void)
{
    cpu_set_t other;
    CPU_ZERO(&other);
    CPU_SET(!sched_getcpu(), &other);
    if (sched_setaffinity(0, sizeof other, &other) < 0)
        abort();
    plain();
}

static void on_signal(int number)
{
    known_flow(rounds, pattern);
    __atomic_add_fetch(&handled, 1, __ATOMIC_RELAXED);
    if (number == SIGUSR1)
        raise(SIGUSR2);
}

/* Handlers nest, change the stack, and come between any two instructions of the routine. */
static void signals(void)
{
    static char stack[64 * KIB];
    struct sigaction action = {.sa_handler = on_signal};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR2, &action, NULL);
    raise(SIGUSR1);
    unsigned calls = 0;
    for (unsigned seen; (seen = __atomic_load_n(&handled, __ATOMIC_RELAXED)) < 8;) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
        for (; __atomic_load_n(&handled, __ATOMIC_RELAXED) == seen; calls++)
            known_flow(rounds, pattern);
    }
    print_edges(&known_flow_labels, calls + handled);
}

static void use_after_free(void)
{
    uint8_t *volatile block = malloc(24);
    free(block);
    plain();
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): for the heap checker to find. */
    pattern = block[20];
}

/* Runs the routine only if no earlier run has left its file. */
static void once(void)
{
    if (open("mark", O_WRONLY | O_CREAT | O_EXCL, 0600) >= 0)
        plain();
}

static void *await_job(void *unused UNUSED)
{
    sem_wait(&job_given);
    plain();
    sem_post(&job_done);
    return NULL;
}

/* The early thread does one job and ends, so a later run finds it only if it is put back. */
static void delegate(void)
{
    sem_post(&job_given);
    sem_wait(&job_done);
}

static void start_early(void)
{
    pthread_t thread;
    known_flow(rounds, pattern);
    pthread_create(&thread, NULL, await_job, NULL);
}

/* Tells which process runs it. hwcov keeps getpid() the same in every run, but not this file. */
static void name_process(void)
{
    char text[16] = "";
    int fd = open("/proc/self/stat", O_RDONLY);
    if (read(fd, text, sizeof text - 1) <= 0)
        abort();
    close(fd);
    printf("process %ld\n", strtol(text, NULL, 10));
    plain();
}

/* The input is in the second and third argument, where the tests' hooks put it. */
int take(int unused UNUSED, const char *input, size_t size)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        {"plain", plain},       {"threads", threads},      {"children", children},
        {"exec", execute},      {"plug-ins", plug_ins},    {"crash", crash},
        {"hang", hang},         {"escape", escape},        {"orphan", orphan},
        {"signals", signals},   {"freed", use_after_free}, {"once", once},
        {"delegate", delegate}, {"process", name_process},
    };
    char line[64] = "", *rest = line;
    memcpy(line, input, MIN(size, sizeof line - 1));
    const char *mode = strsep(&rest, " ");
    if (!rest)
        return 2;
    rounds = strtoull(rest, &rest, 0) ?: 1;
    pattern = strtoull(rest, NULL, 0);
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (strcmp(mode, modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    return 2;
}

int main(int argc, char **argv)
{
    static char line[64];
    const char *option = argc == 2 ? argv[1] : "";
    arguments = argv;
    if (strcmp(option, "again") == 0) {
        plain();
        return 0;
    }
    if (strcmp(option, "early") == 0)
        start_early();
    ssize_t size = read(STDIN_FILENO, line, sizeof line);
    /* By a pointer, or the compiler might call a copy that takes other arguments. */
    __typeof__(&take) volatile function = take;
    return size < 0 ? 2 : function(argc, line, size);
}
