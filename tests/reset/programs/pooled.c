/* The first byte of the input chooses what happens to the threads of pool.c, or to new ones. With
 * an argument, the input is read in a thread of its own. */
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "tests/programs/program.h"
#include "tests/reset/programs/pool.h"

static __thread int own_count;
static int shared_count;

/* Shows the thread's state, and changes all of it. */
static void show_and_change(void)
{
    char name[16];
    sigset_t mask, pending;
    CHECK(prctl(PR_GET_NAME, name) == 0 && sigpending(&pending) == 0);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0);
    say("%s %d %d %d %d %d %d\n", name, ++own_count, ++shared_count, fegetround(),
        sigismember(&mask, SIGHUP), sigismember(&pending, SIGUSR2), work(27));
    CHECK(prctl(PR_SET_NAME, "changed") == 0 && fesetround(FE_DOWNWARD) == 0);
    CHECK(sigdelset(&mask, SIGHUP) == 0 && sigprocmask(SIG_SETMASK, &mask, NULL) == 0);
}

static void crash(void)
{
    *(volatile char *)map_memory(1, PROT_NONE) = 1;
}

static void end_process(void)
{
    exit(7);
}

static void end_thread(void)
{
    pool_done();
    pthread_exit(NULL);
}

static void *churn(UNUSED void *argument)
{
    for (int i = 0; i < 20; i++) {
        int fd = open("/", O_RDONLY);
        uint8_t *memory = map_memory(1 << 16, PROT_READ | PROT_WRITE);
        CHECK(fd >= 0 && !memory[0]++);
        CHECK(i % 4 == 0 || (close(fd) == 0 && munmap(memory, 1 << 16) == 0));
    }
    return malloc(100);
}

static void *spin(UNUSED void *argument)
{
    for (;;)
        __atomic_fetch_add(&shared_count, 1, __ATOMIC_RELAXED);
    return NULL;
}

static void *block(UNUSED void *argument)
{
    pause();
    abort();
}

static void *outlive(void *first)
{
    CHECK(pthread_join((pthread_t)first, NULL) == 0);
    pool_run(BY_FUTEX, show_and_change);
    exit(5);
}

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, (void *)pthread_self()) == 0);
    return thread;
}

static void start_and_join(void)
{
    static int starts;
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        threads[i] = start(churn);
    for (int i = 0; i < 4; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(dup(STDIN_FILENO) < 64);
    say("%d\n", ++starts);
}

static void use_all(void)
{
    for (enum waiter waiter = 0; waiter < WAITERS; waiter++)
        pool_run(waiter, show_and_change);
}

static NOINLINE void step(void)
{
    char choice = 0;
    CHECK(read(STDIN_FILENO, &choice, 1) >= 0);
    if (choice == 'a')
        use_all();
    if (choice == 'c')
        pool_run(BY_FUTEX, crash);
    if (choice == 'e')
        pool_run(BY_DEADLINE, end_process);
    if (choice == 'f') {
        pool_run(BY_FUTEX, end_thread);
        pool_join(BY_FUTEX);
    }
    if (choice == 'j')
        start_and_join();
    if (choice == 'l')
        CHECK(start(spin) && start(block) && start(churn));
    if (choice == 'm' && start(outlive))
        pthread_exit(NULL);
    if (choice == 'p')
        pool_signal(BY_FUTEX, SIGUSR2);
    if (choice == 'u')
        pool_cancel(BY_FUTEX);
}

static void *step_aside(UNUSED void *argument)
{
    step();
    return NULL;
}

int main(int argc, UNUSED char **argv)
{
    if (argc == 1) {
        step();
        return 0;
    }
    CHECK(pthread_join(start(step_aside), NULL) == 0 && gettid() == getpid());
    return 3;
}
