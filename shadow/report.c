#include "shadow/report.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "arch/fault.h"
#include "shadow/heap.h"
#include "shadow/options.h"
#include "shadow/symbols.h"

#define RULE "=================================================================\n"

enum {
    REPORT_STACK_SIZE = 8 * MIB, /* libdw needs far more than a signal stack has */
    PATIENCE_SECONDS = 60,
    MAX_LEAKS_SHOWN = 100,
};

static struct heap_finding *const finding = &control.finding;

/* What only the text tells. There is one report at most, so it need not burden the stack of the
 * thread at fault. */
static struct {
    struct block block; /* a copy: symbolizing allocates, and may reuse the record */
    bool from_guard;
    enum family freed_with;
    const struct leak *leaks;
    size_t leak_count;
    struct fault_state state;
} extra;

static bool under_way;
static __thread bool reporting;

bool report_under_way(void)
{
    return under_way;
}

static void set_handler(int number, void (*handler)(int))
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigaction(number, &(struct sigaction){.sa_handler = handler}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

NORETURN static void die(void)
{
    /* The limit 1, unlike 0, also keeps a core from being piped to a crash handler. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) != 0)
        prctl(PR_SET_DUMPABLE, 0);
    set_handler(SIGABRT, SIG_DFL);
    raise(SIGABRT);
    _exit(128 + SIGABRT); /* the first process of a container is immune */
}

NORETURN static void give_up(UNUSED int number)
{
    say("\nhwcov-heap: this report could not be finished\nSUMMARY: AddressSanitizer: %s\n",
        heap_kind_name(finding->kind));
    die();
}

void report_cut_short(void)
{
    if (reporting)
        give_up(0);
}

static void on_alarm(UNUSED int number)
{
    die(); /* not say(): this may be another thread, which would wait for the lock */
}

static void note_block(const struct block *block)
{
    extra.block = *block;
    finding->block_start = block->start;
    finding->block_size = block->size;
    stack_load(block->allocated_at, &finding->allocated);
    if (block->state != BLOCK_LIVE)
        stack_load(block->freed_at, &finding->freed);
}

/* The lock is never given back, so other threads stop at their next allocation or finding. */
static void begin(enum heap_kind kind, uintptr_t address, const ucontext_t *signal_context)
{
    report_cut_short();
    runtime_lock();
    under_way = reporting = true;
    const struct block *block = heap_find(address);
    if (block && block->state != BLOCK_UNUSED)
        note_block(block);
    finding->kind = kind;
    finding->address = address;
    set_handler(SIGSEGV, SIG_DFL); /* ours stays, and is now unblocked */
    set_handler(SIGPIPE, SIG_IGN);
    set_handler(SIGALRM, on_alarm);
    alarm(PATIENCE_SECONDS);

    static ucontext_t here;
    getcontext(&here);
    fault_read_state(signal_context ?: &here, &extra.state);
    stack_capture(&finding->stack, signal_context);
    if (!finding->stack.depth)
        finding->stack = (struct heap_stack){1, {extra.state.pc}};
}

NORETURN static void finish(void (*print)(void))
{
    static ucontext_t roomy;
    say(RULE);
    void *stack = options.symbolize ? runtime_map(REPORT_STACK_SIZE, PROT_READ | PROT_WRITE) : NULL;
    if (stack && getcontext(&roomy) == 0) {
        static ucontext_t back;
        roomy.uc_stack = (stack_t){.ss_sp = stack, .ss_size = REPORT_STACK_SIZE};
        roomy.uc_link = &back;
        makecontext(&roomy, print, 0);
        swapcontext(&back, &roomy);
    } else {
        options.symbolize = false;
        print();
    }
    say("==%d==ABORTING\n", getpid());
    die();
}

static void print_block(void)
{
    const struct block *block = &extra.block;
    if (!finding->block_start) {
        say("Address %#lx is not in or near any heap block.\n", finding->address);
        return;
    }
    uint64_t distance;
    const char *side = heap_finding_side(finding, &distance);
    say("%#lx is located %zu bytes %s %zu-byte region [%#lx,%#lx)\n", finding->address, distance,
        side, block->size, block->start, block_end(block));
    if (block->state != BLOCK_LIVE) {
        say("freed by thread T%u here:\n", block->freed_by);
        symbols_print_stack(&finding->freed);
        say("previously ");
    }
    say("allocated by thread T%u here:\n", block->allocated_by);
    symbols_print_stack(&finding->allocated);
}

/* All that follows the headline. */
static void print_details(void)
{
    const struct fault_state *state = &extra.state;
    symbols_print_stack(&finding->stack);
    print_block();
    say("==%d==Register values:\n", getpid());
    for (size_t i = 0; i < state->register_count; i++)
        say("%3s = 0x%016lx%s", state->registers[i].name, state->registers[i].value,
            i % 4 == 3 || i + 1 == state->register_count ? "\n" : "  ");
    say("SUMMARY: AddressSanitizer: %s ", heap_kind_name(finding->kind));
    symbols_print_summary(&finding->stack);
}

static void print_headline(const char *words)
{
    say("==%d==ERROR: AddressSanitizer: %s", getpid(), words);
}

static void print_access(void)
{
    if (extra.from_guard && options.symbolize)
        finding->size = fault_access_size(extra.state.pc);
    print_headline(heap_kind_name(finding->kind));
    say(" on address %#lx at pc %#lx bp 0x%lx sp %#lx\n", finding->address,
        finding->stack.frames[0], extra.state.frame_pointer, extra.state.sp);
    say("%s of size %zu at %#lx thread T%u\n", finding->writes ? "WRITE" : "READ", finding->size,
        finding->address, runtime_thread());
    print_details();
    if (finding->is_late)
        say("The write was found later: the first stack shows where, and its size is unknown.\n");
}

NORETURN static void finish_access(size_t size, enum access access)
{
    const struct block *block = &extra.block;
    if (block->state != BLOCK_LIVE && finding->address - block->start < block->size)
        finding->kind = HEAP_USE_AFTER_FREE;
    finding->size = size;
    finding->writes = access == ACCESS_WRITE;
    finish(print_access);
}

static void print_negative_size(void)
{
    print_headline(heap_kind_name(finding->kind));
    say(": (size=%zd)\n", finding->size);
    print_details();
}

/* As in ASan, the address is the first bad byte, and the size that of the whole access. */
static uintptr_t first_bad_byte(uintptr_t address)
{
    return address + heap_room((const void *)address);
}

void report_range(const void *pointer, size_t size, enum access access)
{
    uintptr_t address = pointer_address(pointer);
    if (address + size < address) {
        begin(HEAP_NEGATIVE_SIZE, address, NULL);
        finding->size = size;
        finish(print_negative_size);
    }
    begin(HEAP_OVERFLOW, first_bad_byte(address), NULL);
    finish_access(size, access);
}

void report_instruction(const ucontext_t *context, uintptr_t address, size_t size,
                        enum access access)
{
    begin(HEAP_OVERFLOW, first_bad_byte(address), context);
    extra.from_guard = !size;
    if (extra.from_guard)
        access = extra.state.write ? ACCESS_WRITE : ACCESS_READ;
    finish_access(size, access);
}

void report_late_write(uintptr_t address)
{
    begin(HEAP_OVERFLOW, address, NULL);
    finding->is_late = true;
    finish_access(1, ACCESS_WRITE);
}

static void print_double_free(void)
{
    print_headline("attempting double-free");
    say(" on %#lx in thread T%u:\n", finding->address, runtime_thread());
    print_details();
}

void report_double_free(const struct block *block)
{
    begin(HEAP_DOUBLE_FREE, block->start, NULL);
    finish(print_double_free);
}

static void print_bad_free(void)
{
    print_headline("attempting free on address which was not malloc()-ed");
    say(": %#lx in thread T%u\n", finding->address, runtime_thread());
    print_details();
}

void report_bad_free(uintptr_t address)
{
    begin(HEAP_BAD_FREE, address, NULL);
    finish(print_bad_free);
}

static void print_mismatch_hint(void)
{
    say("==%d==HINT: if you don't care about these errors you may set " HEAP_OPTIONS_VARIABLE
        "=mismatch=0\n",
        getpid());
}

static void print_mismatch(void)
{
    static const char *const allocators[] = {"malloc", "operator new", "operator new []"};
    static const char *const releasers[] = {"free", "operator delete", "operator delete []"};
    print_headline(heap_kind_name(finding->kind));
    say(" (%s vs %s) on %#lx\n", allocators[extra.block.family], releasers[extra.freed_with],
        finding->address);
    print_details();
    print_mismatch_hint();
}

void report_mismatch(const struct block *block, enum family freed_with)
{
    begin(HEAP_WRONG_RELEASE, block->start, NULL);
    extra.freed_with = freed_with;
    finish(print_mismatch);
}

static void print_wrong_size(void)
{
    print_headline(heap_kind_name(finding->kind));
    say(" on %#lx in thread T%u:\n  object passed to delete has wrong type:\n"
        "  size of the allocated type:   %zu bytes;\n  size of the deallocated type: %zu bytes.\n",
        finding->address, runtime_thread(), extra.block.size, finding->size);
    print_details();
    print_mismatch_hint();
}

void report_wrong_size(const struct block *block, size_t size)
{
    begin(HEAP_WRONG_SIZE, block->start, NULL);
    finding->size = size;
    finish(print_wrong_size);
}

static void print_leaks(void)
{
    size_t bytes = 0, count = 0;
    say("==%d==ERROR: LeakSanitizer: detected memory leaks\n\n", getpid());
    for (size_t i = 0; i < extra.leak_count; i++) {
        const struct leak *leak = &extra.leaks[i];
        bytes += leak->bytes;
        count += leak->count;
        if (i >= MAX_LEAKS_SHOWN)
            continue;
        say("%s leak of %zu byte(s) in %zu object(s) allocated from:\n",
            leak->indirect ? "Indirect" : "Direct", leak->bytes, leak->count);
        struct heap_stack stack;
        stack_load(leak->stack, &stack);
        symbols_print_stack(&stack);
    }
    if (extra.leak_count > MAX_LEAKS_SHOWN)
        say("Omitting %zu more leak(s).\n", extra.leak_count - MAX_LEAKS_SHOWN);
    say("SUMMARY: AddressSanitizer: %zu byte(s) leaked in %zu allocation(s).\n", bytes, count);
}

void report_leaks(const struct leak *leaks, size_t count)
{
    begin(HEAP_LEAK, 0, NULL);
    extra.leaks = leaks;
    extra.leak_count = count;
    stack_load(leaks[0].stack, &finding->stack);
    finish(print_leaks);
}
