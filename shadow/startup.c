#include "shadow/startup.h"

#include "shadow/allocator.h"
#include "shadow/input.h"
#include "shadow/leaks.h"
#include "shadow/libc.h"
#include "shadow/modules.h"
#include "shadow/objects.h"
#include "shadow/options.h"
#include "shadow/signals.h"
#include "shadow/system.h"

#define SETTINGS HEAP_OPTIONS_VARIABLE "="

/* From the linker. */
extern struct heap_function __start_hwcov_functions[] HIDDEN, __stop_hwcov_functions[] HIDDEN;

static bool has_started, is_exiting;

static void check_blocks(bool with_leaks)
{
    /* A signal handler may end the process in the middle of an allocation. */
    if (!options.heap || runtime_holds_lock() || control.status != HEAP_ACTIVE)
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

static void at_exit(UNUSED void *argument)
{
    if (options.leaks)
        fflush(NULL); /* a leak should not cost the program its output */
    check_blocks(true);
}

/* A static program may have no atexit(). Its exit() ends in one of the functions below. */
REPLACE_AS(HEAP_IF_STATIC, void, hwcov_exit, int code)
{
    is_exiting = true;
    REAL(hwcov_exit)(code);
}

/* A program that calls these itself has skipped its clean-up on purpose, so nothing is a leak. */
#define EXIT(name)                \
    REPLACE(void, name, int code) \
    {                             \
        check_blocks(is_exiting); \
        REAL(name)(code);         \
    }

EXIT(_exit)
EXIT(_Exit)
EXIT(quick_exit)

/* Many programs close standard error as they exit, and a later report would be lost. */
REPLACE(int, fclose, FILE *stream)
{
    if (LIBC_HAS(stderr) && stream == stderr)
        check_blocks(true);
    return REAL(fclose)(stream);
}

static void start_heap(const char *settings)
{
    has_started = true;
    runtime_lock();
    runtime_thread();
    runtime_unlock();
    options_parse(settings);
    if (options.stack)
        objects_init();
    if (!options.heap)
        return;
    arena_init();
    stacks_init();
}

static const char *find_settings(void)
{
    for (char **variable = environ; variable && *variable; variable++)
        if (bytes_start_with(*variable, SETTINGS))
            return *variable + bytes_length(SETTINGS);
    return NULL;
}

static void start_dynamic_heap(void)
{
    runtime_page_size = getauxval(AT_PAGESZ);
    start_heap(find_settings());
    malloc_init();
}

bool startup_early(void)
{
    /* The loader may allocate before the C library has set up the environment. */
    if (!has_started && environ)
        start_dynamic_heap();
    return control.arena_size;
}

/* The program's malloc() may be another library's wrapper round ours, so it is tried out. */
static enum heap_status find_status(void)
{
    if (!options.heap)
        return HEAP_ACTIVE;
    if (!control.arena_size)
        return HEAP_NO_ROOM;
    malloc_is_ours = functions_are_ours("malloc");
    if (malloc_is_ours || options.has_private)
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
    if (control.status != HEAP_NOT_STARTED)
        return;
    if (!has_started)
        start_dynamic_heap();
    modules_init();
    control.status = find_status();
    /* A look-up that fails allocates, and another allocator may not be ready for that. */
    if (malloc_is_ours || (!options.heap && functions_are_ours("malloc")))
        functions_resolve_all();
    if (control.status == HEAP_OWN_ALLOCATOR)
        say("hwcov-heap: cannot check this program: it has an allocator of its own; name that to "
            "hwcov run --allocator\n");
    if (control.status == HEAP_NO_ROOM)
        say("hwcov-heap: cannot check this program: too little address space; raise ulimit -v\n");
    operators_init();
    signals_init();
    forks_init();
    /* Registered before the loader's own handler, so it runs after every destructor. */
    __cxa_atexit(at_exit, NULL, NULL);
}

static void start_dynamic(const struct heap_program *program)
{
    modules_describe(program);
    start();
    fault_stop();
}

/* At the entry point, where nothing of the C library works yet. */
static void start_static(const struct heap_program *program)
{
    control.is_static = true;
    control.libc = program->libc;
    runtime_page_size = program->page_size;
    runtime_has_thread_pointer = false;
    modules_describe(program);
    start_heap(program->settings);
    if (program->has_libc)
        runtime_use_thread_pointer();
    control.status = control.arena_size || !options.heap ? HEAP_ACTIVE : HEAP_NO_ROOM;
    fault_stop();
}

EXPORTED struct heap_control control = {
    .version = HEAP_CONTROL_VERSION,
    .end_run_pointer = end_run,
    .copy_input_pointer = input_copy,
    .report_fault_pointer = report_fault,
    .signal_return_pointer = fault_signal_return,
    .start_static_pointer = start_static,
    .start_dynamic_pointer = start_dynamic,
    .functions_pointer = __start_hwcov_functions,
    .functions_end_pointer = __stop_hwcov_functions,
};
