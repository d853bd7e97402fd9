/* The ways in which threads and their process end. */
#include <pthread.h>
#include <semaphore.h>

#include "tests/programs/program.h"
#include "tests/programs/unwinder.h"

static sem_t ready;
static pthread_t main_thread;
static int thread_count;

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, NULL) == 0);
    return thread;
}

static void clean_up(UNUSED void *argument)
{
    say("cleaned up %d\n", work(7));
}

static void *sleep_for_ever(UNUSED void *argument)
{
    pthread_cleanup_push(clean_up, NULL);
    sem_post(&ready);
    pause();
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancel(void)
{
    load_unwinder();
    pthread_t thread = start(sleep_for_ever);
    void *result;
    sem_wait(&ready);
    pthread_cancel(thread);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static void *outlive_main(UNUSED void *argument)
{
    pthread_join(main_thread, NULL);
    say("alone %d\n", work(9));
    exit(4);
}

static void main_ends_first(void)
{
    load_unwinder();
    main_thread = pthread_self();
    start(outlive_main);
    pthread_exit(NULL);
}

static void *brief(UNUSED void *argument)
{
    pthread_exit((void *)(intptr_t)work(3));
}

static void one_after_another(void)
{
    for (int i = 0; i < thread_count; i++)
        CHECK(pthread_join(start(brief), NULL) == 0);
}

static void *do_fork(UNUSED void *argument)
{
    pid_t child = fork();
    if (child == 0)
        _exit(work(11));
    say("%#x\n", status_of(child));
    return NULL;
}

static void fork_in_thread(void)
{
    pthread_join(start(do_fork), NULL);
}

/* The thread ends the process, so it waits until this one has made its last decision. */
static void give_way_to(void *(*function)(void *))
{
    pthread_t thread = start(function);
    sem_post(&ready);
    pthread_join(thread, NULL);
}

static void *do_exec(UNUSED void *argument)
{
    sem_wait(&ready);
    execl("/proc/self/exe", "again", "fork", NULL);
    return NULL;
}

static void exec_in_thread(void)
{
    give_way_to(do_exec);
}

static void *do_crash(void *argument)
{
    sem_wait(&ready);
    *(volatile int *)argument = work(13);
    return NULL;
}

static void crash_in_thread(void)
{
    give_way_to(do_crash);
}

int main(int argc, char **argv)
{
    thread_count = argc > 2 ? atoi(argv[2]) : 0;
    sem_init(&ready, 0, 0);
    show_behaviour((const struct behaviour[]){{"cancel", cancel},
                                              {"main-first", main_ends_first},
                                              {"many", one_after_another},
                                              {"fork", fork_in_thread},
                                              {"exec", exec_in_thread},
                                              {"crash", crash_in_thread},
                                              {0}},
                   argv[1]);
    say("done\n");
}
