/* A program can tell that it is checked. Without hwcov, SIGSEGV cannot be blocked, though its
 * handler still gets every fault that is no finding. RTLD_DEEPBIND is ignored. The reserved
 * addresses count against a limit that it sets on itself. A weak reference to mallocx or its
 * like finds the checker's, and a checked function that the C library lacks fails with ENOSYS.
 * realloc always moves a block, and the first 4 KiB of a new one are 0xbe. */
#include "shadow/runtime.h"

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "shadow/system.h"

enum {
    THREAD_SLOTS = 1 << 12
};

size_t runtime_page_size;
bool runtime_has_thread_pointer = true;

/* The owner goes in with the one step that takes the lock, so that a signal handler can tell. */
static struct {
    uintptr_t owner;
    unsigned nested;
    int is_awaited;
} lock;

static uintptr_t threads[THREAD_SLOTS];
static uint32_t thread_count;

/* It stays the same in a forked child, unlike the thread's id. */
static uintptr_t this_thread(void)
{
    return LIKELY(runtime_has_thread_pointer) ? fault_thread_pointer() : (uintptr_t)sys(SYS_gettid);
}

static bool try_lock(uintptr_t self)
{
    uintptr_t nobody = 0;
    return __atomic_compare_exchange_n(&lock.owner, &nobody, self, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

void runtime_lock(void)
{
    uintptr_t self = this_thread();
    if (__atomic_load_n(&lock.owner, __ATOMIC_RELAXED) == self) {
        lock.nested++;
        return;
    }
    if (LIKELY(try_lock(self)))
        return;
    for (;;) {
        __atomic_store_n(&lock.is_awaited, true, __ATOMIC_SEQ_CST);
        if (try_lock(self))
            break;
        sys(SYS_futex, &lock.is_awaited, FUTEX_WAIT_PRIVATE, true);
    }
    /* Others may sleep still, and the one who woke this thread has taken the mark away. */
    __atomic_store_n(&lock.is_awaited, true, __ATOMIC_SEQ_CST);
}

void runtime_unlock(void)
{
    if (lock.nested) {
        lock.nested--;
        return;
    }
    __atomic_store_n(&lock.owner, 0, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&lock.is_awaited, __ATOMIC_SEQ_CST) &&
        __atomic_exchange_n(&lock.is_awaited, false, __ATOMIC_SEQ_CST))
        sys(SYS_futex, &lock.is_awaited, FUTEX_WAKE_PRIVATE, 1);
}

bool runtime_holds_lock(void)
{
    uintptr_t owner = __atomic_load_n(&lock.owner, __ATOMIC_RELAXED);
    return owner && owner == this_thread();
}

void runtime_use_thread_pointer(void)
{
    runtime_has_thread_pointer = true;
    thread_count = threads[0] = 0;
}

uint32_t runtime_thread(void)
{
    static uint32_t last;
    if (UNLIKELY(threads[last] != lock.owner)) {
        for (last = 0; last < thread_count && threads[last] != lock.owner;)
            last++;
        /* Further threads share the last number. */
        last = MIN(last, THREAD_SLOTS - 1);
        threads[last] = lock.owner;
        thread_count = MAX(thread_count, last + 1);
    }
    return last;
}

/* The library's code lies between its header and its data. */
bool runtime_owns_code(uintptr_t pc)
{
    return pc >= (uintptr_t)__ehdr_start && pc < (uintptr_t)&lock;
}

void runtime_abort(void)
{
    /* The limit 1, unlike 0, also keeps a core from being piped to a crash handler. */
    const struct rlimit64 tiny = {1, 1};
    if (sys(SYS_prlimit64, 0, RLIMIT_CORE, &tiny) != 0)
        sys(SYS_prctl, PR_SET_DUMPABLE, 0);
    system_handle(SIGABRT, SIG_DFL);
    sys(SYS_tgkill, sys(SYS_getpid), sys(SYS_gettid), SIGABRT);
    for (;;) /* the first process of a container is immune */
        sys(SYS_exit_group, 128 + SIGABRT);
}
