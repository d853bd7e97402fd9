/* The start of the process, and the end of each run. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "shadow/allocator.h"
#include "shadow/input.h"
#include "shadow/leaks.h"
#include "shadow/options.h"
#include "shadow/signals.h"

static void check_blocks(bool with_leaks)
{
    /* A signal handler may end the process in the middle of an allocation. */
    if (runtime_holds_lock() || control.status != HEAP_ACTIVE)
        return;
    runtime_lock();
    heap_check_all();
    if (with_leaks && options.leaks)
        leaks_check();
    runtime_unlock();
}

static void end_run(void)
{
    check_blocks(true);
    arena_end_run();
}

static void at_exit(UNUSED int code, UNUSED void *argument)
{
    if (options.leaks)
        fflush(NULL); /* a leak should not cost the program its output */
    check_blocks(true);
}

/* A program that leaves this way has skipped its clean-up on purpose, so nothing is a leak. */
#define EXIT(name)                \
    REPLACE(void, name, int code) \
    {                             \
        check_blocks(false);      \
        REAL(name)(code);         \
    }

EXIT(_exit)
EXIT(_Exit)
EXIT(quick_exit)

/* Many programs close standard error as they exit, and a later report would be lost. */
REPLACE(int, fclose, FILE *stream)
{
    if (stream == stderr)
        check_blocks(true);
    return REAL(fclose)(stream);
}

typedef void (*fork_handler)(void);

/* What pthread_atfork() calls. The lock is taken by the first handler to be registered, and so the
 * last to run: the others may wait for a thread that is about to allocate. */
REPLACE(int, __register_atfork, fork_handler before, fork_handler in_parent, fork_handler in_child,
        void *module)
{
    static bool is_ours_registered;
    if (!is_ours_registered)
        REAL(__register_atfork)(runtime_lock, runtime_unlock, runtime_unlock, NULL);
    is_ours_registered = true;
    return REAL(__register_atfork)(before, in_parent, in_child, module);
}

/* The program's malloc() may be another library's wrapper round ours, so it is tried out. */
static enum heap_status find_status(void)
{
    if (!heap_start())
        return HEAP_NO_ROOM;
    malloc_is_ours = runtime_provides("malloc");
    if (malloc_is_ours)
        return HEAP_ACTIVE;
    void *(*allocate)(size_t) = dlsym(RTLD_DEFAULT, "malloc");
    void (*release)(void *) = dlsym(RTLD_DEFAULT, "free");
    void *block = allocate(1);
    bool ours = arena_holds(pointer_address(block));
    release(block);
    return ours ? HEAP_ACTIVE : HEAP_OWN_ALLOCATOR;
}

__attribute__((constructor)) static void start(void)
{
    control.end_run = (uint64_t)end_run;
    control.copy_input = (uint64_t)input_copy;
    control.status = find_status();
    if (control.status == HEAP_OWN_ALLOCATOR)
        say("hwcov-heap: cannot check this program: it has an allocator of its own\n");
    if (control.status == HEAP_NO_ROOM)
        say("hwcov-heap: cannot check this program: too little address space; raise ulimit -v\n");
    operators_init();
    signals_init();
    replaced___register_atfork(NULL, NULL, NULL, NULL);
    /* Registered before the loader's own handler, so it runs after every destructor. */
    on_exit(at_exit, NULL);
}
