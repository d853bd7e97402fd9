/* What the guest tests trace. It reads "MODE ROUNDS PATTERN" from standard input, runs the routine
 * of arch/known_flow.h in the way that MODE names, and prints the edges that must result. */
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/known_flow.h"

static uint64_t rounds, pattern;
static char **arguments;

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

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"plain", plain},  {"threads", threads},   {"children", children},
                 {"exec", execute}, {"plug-ins", plug_ins}, {"crash", crash},
                 {"hang", hang},    {"escape", escape},     {"orphan", orphan}};
    char line[64] = "plain 7 0x35", *rest = line;
    if ((argc != 2 || strcmp(argv[1], "again") != 0) && !fgets(line, sizeof line, stdin))
        return 2;
    const char *mode = strsep(&rest, " ");
    if (!rest)
        return 2;
    rounds = strtoull(rest, &rest, 0) ?: 1;
    pattern = strtoull(rest, NULL, 0);
    arguments = argv;
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (strcmp(mode, modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    return 2;
}
