#include "shadow/runtime.h"
#include "abi/own_calls.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shadow/options.h"

enum {
    UNLOCKED,
    LOCKED,
    CONTENDED
};

EXPORTED struct heap_control control = {.version = HEAP_CONTROL_VERSION};

/* From the linker. */
extern struct real_function __start_hwcov_real[] __attribute__((visibility("hidden")));
extern struct real_function __stop_hwcov_real[] __attribute__((visibility("hidden")));
extern const char __ehdr_start[] __attribute__((visibility("hidden")));

static int lock;
static __thread unsigned lock_depth;

void *runtime_resolve(struct real_function *function)
{
    int saved = errno;
    function->address = dlsym(RTLD_NEXT, function->name);
    if (!function->address)
        dlerror(); /* the program must not find our failure there */
    errno = saved;
    return function->address;
}

/* A failed look-up would allocate its message. Only the __isoc23 functions may be missing. */
static bool exists(const char *name)
{
    const char *version = gnu_get_libc_version();
    if (version[0] > '2' || (version[2] - '0') * 10 + (version[3] - '0') >= 38)
        return true;
    const char *prefix = "__isoc23";
    while (*prefix && *prefix == *name++)
        prefix++;
    return *prefix;
}

void runtime_resolve_all(void)
{
    for (struct real_function *each = __start_hwcov_real; each != __stop_hwcov_real; each++)
        if (!each->address && exists(each->name))
            runtime_resolve(each);
}

static void futex(int operation, int value)
{
    int saved = errno;
    syscall(SYS_futex, &lock, operation, value, NULL);
    errno = saved;
}

/* A pthread mutex that nests would record its owner's id, which changes in a forked child. */
void runtime_lock(void)
{
    int expected = UNLOCKED;
    if (lock_depth++ || __atomic_compare_exchange_n(&lock, &expected, LOCKED, false,
                                                    __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return;
    while (__atomic_exchange_n(&lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
        futex(FUTEX_WAIT_PRIVATE, CONTENDED);
}

void runtime_unlock(void)
{
    if (lock_depth == 1 && __atomic_exchange_n(&lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
        futex(FUTEX_WAKE_PRIVATE, 1);
    lock_depth--;
}

bool runtime_holds_lock(void)
{
    return lock_depth > 0;
}

uint32_t runtime_thread(void)
{
    static uint32_t seen;
    static __thread uint32_t ordinal;
    if (UNLIKELY(!ordinal))
        ordinal = __atomic_add_fetch(&seen, 1, __ATOMIC_RELAXED);
    return ordinal - 1;
}

/* The library's code lies between its header and its data. */
bool runtime_owns_code(uintptr_t pc)
{
    return pc >= (uintptr_t)__ehdr_start && pc < (uintptr_t)&lock;
}

static bool is_first_library(void)
{
    const struct link_map *map = _r_debug.r_map->l_next;
    if (map->l_addr == getauxval(AT_SYSINFO_EHDR)) /* the vDSO */
        map = map->l_next;
    return map->l_addr == (uintptr_t)__ehdr_start;
}

/* A program at a fixed address that takes a function's address exports a stub for it. That is no
 * definition, and leads to the first library that has one. */
bool runtime_provides(const char *function)
{
    void *address = dlsym(RTLD_DEFAULT, function);
    if (runtime_owns_code((uintptr_t)address))
        return true;
    Dl_info module;
    const Elf64_Sym *symbol = NULL;
    return dladdr1(address, &module, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx == SHN_UNDEF && is_first_library();
}

void *runtime_map(size_t size, int protection)
{
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    __atomic_fetch_add(&control.mapped_size, size, __ATOMIC_RELAXED);
    return memory;
}

void runtime_unmap(void *memory, size_t size)
{
    munmap(memory, size);
    __atomic_fetch_sub(&control.mapped_size, size, __ATOMIC_RELAXED);
}

/* Files are handled by system call, since open(), read() and write() may cancel the thread. */
void runtime_read_file(const char *path, char *text, size_t size)
{
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long length = fd < 0 ? 0 : syscall(SYS_read, fd, text, size - 1);
    text[MAX(length, 0)] = '\0';
    if (fd >= 0)
        syscall(SYS_close, fd);
}

void say(const char *pattern, ...)
{
    static char line[4096];
    int saved = errno;
    runtime_lock();
    va_list arguments;
    va_start(arguments, pattern);
    size_t length = vsnprintf(line, sizeof(line), pattern, arguments);
    va_end(arguments);
    if (length >= sizeof(line)) {
        length = sizeof(line);
        line[length - 1] = '\n';
    }
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
    /* The mark keeps the log out of the run's private files. */
    long log = options.log[0]
                   ? syscall(SYS_openat, AT_FDCWD, options.log, flags, 0600, 0, OWN_CALL_ARGUMENT)
                   : -1;
    syscall(SYS_write, log < 0 ? STDERR_FILENO : log, line, length);
    if (log >= 0)
        syscall(SYS_close, log);
    runtime_unlock();
    errno = saved;
}
