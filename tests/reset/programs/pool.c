#include "tests/reset/programs/pool.h"

#include <fenv.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <time.h>

#include "tests/programs/program.h"

static struct member {
    pthread_t thread;
    sem_t go;
    void (*volatile job)(void);
} members[WAITERS];
static sem_t done;

static void ignore(UNUSED int signal, UNUSED siginfo_t *info, UNUSED void *context)
{
}

static void await_job(struct member *member, enum waiter waiter)
{
    sigset_t set;
    sigfillset(&set);
    if (waiter == BY_FUTEX) {
        CHECK(sem_wait(&member->go) == 0);
    } else if (waiter == BY_DEADLINE) {
        CHECK(sem_timedwait(&member->go, &(struct timespec){time(NULL) + 3600}) == 0);
    } else if (waiter == BY_SIGWAIT) {
        sigdelset(&set, SIGUSR2);
        sigdelset(&set, SIGTERM);
        CHECK(sigwaitinfo(&set, NULL) == SIGUSR1);
    } else if (waiter == BY_SIGSUSPEND) {
        sigdelset(&set, SIGUSR1);
        CHECK(sigsuspend(&set) < 0);
    }
    while (waiter == BY_POLLING && !member->job)
        CHECK(usleep(100) == 0);
}

/* Each has state of its own, which the jobs look at. */
static void *serve(void *argument)
{
    struct member *member = argument;
    pid_t tid = gettid();
    CHECK(prctl(PR_SET_NAME, "member") == 0 && fesetround(FE_UPWARD) == 0);
    for (pool_done();; pool_done()) {
        await_job(member, member - members);
        CHECK(gettid() == tid && pthread_equal(pthread_self(), member->thread));
        void (*job)(void) = member->job;
        member->job = NULL;
        job();
    }
    return NULL;
}

__attribute__((constructor)) static void start(void)
{
    sigset_t all, old;
    handle(SIGUSR1, ignore, 0);
    CHECK(sigfillset(&all) == 0 && sigprocmask(SIG_SETMASK, &all, &old) == 0);
    for (struct member *member = members; member < members + WAITERS; member++)
        CHECK(pthread_create(&member->thread, NULL, serve, member) == 0 && sem_wait(&done) == 0);
    CHECK(sigprocmask(SIG_SETMASK, &old, NULL) == 0);
}

void pool_signal(enum waiter waiter, int signal)
{
    CHECK(pthread_kill(members[waiter].thread, signal) == 0);
}

void pool_run(enum waiter waiter, void (*job)(void))
{
    members[waiter].job = job;
    if (waiter == BY_SIGWAIT || waiter == BY_SIGSUSPEND)
        pool_signal(waiter, SIGUSR1);
    else
        CHECK(sem_post(&members[waiter].go) == 0);
    CHECK(sem_wait(&done) == 0);
}

void pool_done(void)
{
    CHECK(sem_post(&done) == 0);
}

void pool_join(enum waiter waiter)
{
    CHECK(pthread_join(members[waiter].thread, NULL) == 0);
}

void pool_cancel(enum waiter waiter)
{
    CHECK(pthread_cancel(members[waiter].thread) == 0);
    pool_join(waiter);
}
