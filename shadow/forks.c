/* The lock is held across fork(), so that the child has a whole heap. */
#include "shadow/allocator.h"
#include "shadow/modules.h"

typedef void (*fork_handler)(void);

static void before_fork(void)
{
    modules_pause();
    runtime_lock();
}

static void in_parent(void)
{
    runtime_unlock();
    modules_resume();
}

static void in_child(void)
{
    runtime_unlock();
    modules_resume_in_child();
}

DECLARE_REPLACED(int, __register_atfork, fork_handler, fork_handler, fork_handler, void *module);
DECLARE_REPLACED(int, pthread_atfork, fork_handler, fork_handler, fork_handler);

/* glibc has the first, and musl the second. */
static int add_handlers(fork_handler before, fork_handler parent, fork_handler child, void *module)
{
    return HAS_REAL(__register_atfork) ? REAL(__register_atfork)(before, parent, child, module)
                                       : REAL(pthread_atfork)(before, parent, child);
}

/* Ours are the first handlers to be registered, and so the last to run: the others may wait for a
 * thread that is about to allocate. */
void forks_init(void)
{
    static bool is_registered;
    if (!is_registered)
        add_handlers(before_fork, in_parent, in_child, NULL);
    is_registered = true;
}

INTERPOSE(int, __register_atfork, fork_handler before, fork_handler parent, fork_handler child,
          void *module)
{
    forks_init();
    return add_handlers(before, parent, child, module);
}

REPLACE_AS(HEAP_SELDOM, int, pthread_atfork, fork_handler before, fork_handler parent,
           fork_handler child)
{
    return replaced___register_atfork(before, parent, child, NULL);
}

static int fork_locked(int (*original)(void))
{
    runtime_lock();
    int pid = original();
    runtime_unlock();
    return pid;
}

/* What fork() calls after the handlers, from glibc 2.34 and musl 1.2.2. */
REPLACE_AS(HEAP_IF_STATIC, int, hwcov__Fork, void)
{
    return fork_locked(REAL(hwcov__Fork));
}

REPLACE_AS(HEAP_IF_STATIC, int, hwcov_fork, void)
{
    return HAS_REAL(hwcov__Fork) ? REAL(hwcov_fork)() : fork_locked(REAL(hwcov_fork));
}
