/* A handler runs on the alternate stack only if it asked to, as it must once the stack is full. */
#include <pthread.h>
#include <setjmp.h>

#include "tests/programs/program.h"

static char alternate[65536];
static sigjmp_buf landing;

static void report(int number, UNUSED siginfo_t *info, UNUSED void *context)
{
    stack_t now;
    sigaltstack(NULL, &now);
    say("signal %d: on it %d, flags %d\n", number,
        (uintptr_t)&now - (uintptr_t)alternate < sizeof alternate, now.ss_flags);
    if (number == SIGSEGV)
        siglongjmp(landing, 1);
}

static void (*volatile descend)(void);

static void use_stack(void)
{
    volatile char frame[2000];
    frame[0] = 1;
    descend();
    frame[1] = frame[0];
}

static void *overflow(UNUSED void *argument)
{
    stack_t old, stack = {.ss_sp = alternate, .ss_size = sizeof alternate};
    CHECK(sigaltstack(&stack, &old) == 0);
    say("at first: flags %d\n", old.ss_flags);
    raise(SIGUSR1);
    raise(SIGUSR2);
    descend = use_stack;
    if (!sigsetjmp(landing, 1))
        descend();
    say("survived %d\n", work(7));
    return NULL;
}

/* A thread's stack, unlike the main one, has the same depth on every run. */
int main(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    handle(SIGUSR1, report, SA_ONSTACK);
    handle(SIGUSR2, report, 0);
    handle(SIGSEGV, report, SA_ONSTACK);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 262144);
    CHECK(pthread_create(&thread, &attributes, overflow, NULL) == 0);
    pthread_join(thread, NULL);
}
