/* A library whose constructor starts threads, each blocked in another way. */
#pragma once

enum waiter {
    BY_FUTEX,
    BY_DEADLINE,
    BY_SIGWAIT,
    BY_SIGSUSPEND,
    BY_POLLING, /* with short sleeps */
    WAITERS
};

/* Has that thread run `job`, and waits until it has. A job that ends its thread calls pool_done().
 */
void pool_run(enum waiter waiter, void (*job)(void));
void pool_done(void);
void pool_join(enum waiter waiter);
void pool_cancel(enum waiter waiter);
void pool_signal(enum waiter waiter, int signal);
