/* A report's address is the first bad byte. A write that is found later has size 1, and an
 * access that a guard stops has size 0 if names are not looked up. The stack of the fault has up
 * to 64 frames and the others 30. The checker's own frames have ASan's names, such as
 * __interceptor_memcpy, which ClusterFuzz and CASR skip. Threads are numbered in the order of
 * their first allocation. */
#include "shadow/report.h"

#include <signal.h>
#include <sys/time.h>

#include "arch/fault.h"
#include "shadow/heap.h"
#include "shadow/objects.h"
#include "shadow/options.h"
#include "shadow/symbols.h"
#include "shadow/system.h"

#define RULE "=================================================================\n"

enum {
    PATIENCE_SECONDS = 60,
    MAX_LEAKS_SHOWN = 100,
};

static struct heap_finding *const finding = &control.finding;

/* What only the text tells. There is one report at most, so it need not burden the stack of the
 * thread at fault. */
static struct {
    struct block block;          /* a copy: symbolizing allocates, and may reuse the record */
    struct memory_object object; /* or in its place, a variable, a member or a part of a frame */
    bool from_guard;
    enum family freed_with;
    const struct leak *leaks;
    size_t leak_count;
    struct range to, from; /* of an overlapping copy */
    struct fault_state state;
} extra;

static bool under_way;

/* The last allocation that was refused for its size. */
static struct refusal refused;

bool report_under_way(void)
{
    return under_way;
}

/* Shared structs have 64 bits for what is a word here. */
static size_t word(uint64_t number)
{
    return number;
}

static int process_id(void)
{
    return (int)sys(SYS_getpid);
}

static const char *kind_name(void)
{
    static char name[HEAP_KIND_SIZE];
    heap_finding_name(finding, name);
    return name;
}

NORETURN static void give_up(void)
{
    say("\nhwcov-heap: this report could not be finished\nSUMMARY: AddressSanitizer: %s\n",
        kind_name());
    runtime_abort();
}

/* The thread that reports has faulted. Any other waits for the lock. */
static void on_second_fault(UNUSED int number)
{
    runtime_lock();
    give_up();
}

static void on_alarm(UNUSED int number)
{
    runtime_abort(); /* not say(): this may be another thread, which would wait for the lock */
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
    runtime_lock();
    if (under_way)
        give_up();
    under_way = true;
    const struct block *block = heap_find(address);
    if (block && block->state != BLOCK_UNUSED)
        note_block(block);
    finding->kind = kind;
    finding->address = address;
    system_handle(SIGSEGV, on_second_fault);
    system_handle(SIGPIPE, SIG_IGN);
    system_handle(SIGALRM, on_alarm);
    sys(SYS_setitimer, ITIMER_REAL, &(struct itimerval){.it_value.tv_sec = PATIENCE_SECONDS});

    static ucontext_t here;
    fault_capture(&here);
    fault_read_state(signal_context ?: &here, &extra.state);
    stack_capture(&finding->stack, signal_context);
    if (!finding->stack.depth)
        finding->stack = (struct heap_stack){1, {extra.state.pc}};
}

NORETURN static void finish(void (*print)(void))
{
    say(RULE);
    symbols_call(print);
    say("==%d==ABORTING\n", process_id());
    runtime_abort();
}

static void print_object(void)
{
    static const char *const nouns[] = {[OBJECT_LOCAL] = "variable",
                                        [OBJECT_GLOBAL] = "global variable",
                                        [OBJECT_MEMBER] = "member"};
    const struct memory_object *object = &extra.object;
    if (finding->kind == HEAP_STACK_OVERFLOW)
        say("Address %#zx is located in stack of thread T%u\n", word(finding->address),
            runtime_thread());
    if (!finding->block_start) {
        say("It holds a frame's canary, a saved register or a return address.\n");
        return;
    }
    uint64_t distance;
    const char *side = heap_finding_side(finding, &distance);
    say("%#zx is located %zu bytes %s %s '%.*s' (%#zx) of size %zu\n", word(finding->address),
        word(distance), side, nouns[object->kind], (int)sizeof object->name, object->name,
        word(finding->block_start), word(object->size));
}

static void print_block(void)
{
    const struct block *block = &extra.block;
    if (!finding->block_start) {
        say("Address %#zx is not in or near any heap block.\n", word(finding->address));
        return;
    }
    uint64_t distance;
    const char *side = heap_finding_side(finding, &distance);
    say("%#zx is located %zu bytes %s %zu-byte region [%#zx,%#zx)\n", word(finding->address),
        word(distance), side, block->size, block->start, block_end(block));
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
    if (extra.object.kind)
        print_object();
    else if (finding->address)
        print_block();
    say("==%d==Register values:\n", process_id());
    for (size_t i = 0; i < state->register_count; i++)
        say(sizeof(void *) == 4 ? "%3s = 0x%08zx%s" : "%3s = 0x%016zx%s", state->registers[i].name,
            state->registers[i].value, i % 4 == 3 || i + 1 == state->register_count ? "\n" : "  ");
    say("SUMMARY: AddressSanitizer: %s ", kind_name());
    symbols_print_summary(&finding->stack);
}

static void print_headline(const char *words)
{
    say("==%d==ERROR: AddressSanitizer: %s", process_id(), words);
}

static void print_access(void)
{
    if (extra.from_guard)
        finding->size = symbols_access_size(extra.state.pc);
    print_headline(kind_name());
    say(" on address %#zx at pc %#zx bp 0x%zx sp %#zx\n", word(finding->address),
        word(finding->stack.frames[0]), extra.state.frame_pointer, extra.state.sp);
    say("%s of size %zu at %#zx thread T%u\n", finding->writes ? "WRITE" : "READ",
        word(finding->size), word(finding->address), runtime_thread());
    print_details();
    if (finding->is_late)
        say("The write was found later: the first stack shows where, and its size is unknown.\n");
}

NORETURN static void finish_access(size_t size, enum access access)
{
    const struct block *block = &extra.block;
    if (!extra.object.kind && block->state != BLOCK_LIVE &&
        finding->address - block->start < block->size)
        finding->kind = HEAP_USE_AFTER_FREE;
    finding->size = size;
    finding->writes = access == ACCESS_WRITE;
    finish(print_access);
}

static void print_hint(const char *setting)
{
    say("==%d==HINT: if you don't care about these errors you may set " HEAP_OPTIONS_VARIABLE
        "=%s=0\n",
        process_id(), setting);
}

static void name_function(const char *function)
{
    bytes_copy(finding->function, function,
               bytes_before(function, 0, sizeof(finding->function) - 1));
}

static void print_refusal(void)
{
    if (finding->kind == HEAP_COUNT_OVERFLOW) {
        print_headline(refused.function);
        say(" parameters overflow: count * size (%zd * %zd) cannot be represented in type size_t",
            refused.count, refused.size);
    } else {
        print_headline("requested allocation size ");
        say("%#zx exceeds maximum supported size of %#zx", word(finding->size), MAX_BLOCK_SIZE);
    }
    say(" (thread T%u)\n", runtime_thread());
    print_details();
    if (extra.from_guard)
        say("The program went on to use the null pointer, at pc %#zx.\n", extra.state.pc);
    print_hint("oversized");
}

NORETURN static void report_refusal(const ucontext_t *context)
{
    size_t size;
    bool overflows = __builtin_mul_overflow(refused.count, refused.size, &size);
    begin(overflows ? HEAP_COUNT_OVERFLOW : HEAP_OVERSIZED, 0, context);
    name_function(overflows ? refused.function : "");
    finding->size = size;
    extra.from_guard = context;
    if (context)
        stack_load(refused.stack, &finding->stack);
    finish(print_refusal);
}

void report_oversized(const struct refusal *refusal)
{
    runtime_lock();
    refused = *refusal;
    control.has_refused = options.oversized != OVERSIZED_NEVER;
    if (options.oversized == OVERSIZED_ALWAYS)
        report_refusal(NULL);
    runtime_unlock();
}

static void print_negative_size(void)
{
    print_headline(kind_name());
    say(": (size=%zd)\n", word(finding->size));
    print_details();
}

/* As in ASan, the address is the first bad byte, and the size that of the whole access. */
static uintptr_t first_bad_byte(uintptr_t address)
{
    return address + heap_room((const void *)address);
}

NORETURN static void report_leaving(const struct memory_object *object, const ucontext_t *context,
                                    uintptr_t address, size_t size, enum access access)
{
    static const enum heap_kind kinds[] = {
        [OBJECT_FRAME] = HEAP_STACK_OVERFLOW,   [OBJECT_GUARD] = HEAP_STACK_OVERFLOW,
        [OBJECT_LOCAL] = HEAP_STACK_OVERFLOW,   [OBJECT_GLOBAL] = HEAP_GLOBAL_OVERFLOW,
        [OBJECT_MEMBER] = HEAP_MEMBER_OVERFLOW,
    };
    bool starts_inside =
        object->kind != OBJECT_GUARD && (uint64_t)address - object->start < object->size;
    begin(kinds[object->kind], starts_inside ? object->start + object->size : address, context);
    extra.object = *object;
    if (object->kind >= OBJECT_LOCAL) {
        finding->block_start = object->start;
        finding->block_size = object->size;
    }
    finish_access(size, access);
}

void report_object(const struct memory_object *object, const void *pointer, size_t size,
                   enum access access)
{
    report_leaving(object, NULL, pointer_address(pointer), size, access);
}

void report_range(const void *pointer, size_t size, enum access access)
{
    uintptr_t address = pointer_address(pointer);
    if (address + size < address) {
        begin(HEAP_NEGATIVE_SIZE, address, NULL);
        finding->size = size;
        finish(print_negative_size);
    }
    struct memory_object object;
    if (objects_find_left(pointer, size, &object))
        report_object(&object, pointer, size, access);
    begin(HEAP_OVERFLOW, first_bad_byte(address), NULL);
    finish_access(size, access);
}

/* `size` is 0 if it was a guard that stopped it: then the context tells the size and the kind of
 * access. */
NORETURN static void report_instruction(const ucontext_t *context, uintptr_t address, size_t size,
                                        enum access access)
{
    if (size && control.layouts.left.kind)
        report_leaving(&control.layouts.left, context, address, size, access);
    begin(HEAP_OVERFLOW, first_bad_byte(address), context);
    extra.from_guard = !size;
    if (extra.from_guard)
        access = extra.state.write ? ACCESS_WRITE : ACCESS_READ;
    finish_access(size, access);
}

static void print_origin(void)
{
    if (finding->block_start)
        say("  Uninitialized value was created by a heap allocation\n");
    else if (finding->allocated.depth)
        say("  Uninitialized value was created by an allocation in the stack frame\n");
    if (finding->allocated.depth)
        symbols_print_stack(&finding->allocated);
}

static void print_uninitialized(void)
{
    static const char *const uses[] = {[HEAP_USE_BRANCH] = "a branch",
                                       [HEAP_USE_ADDRESS] = "an address",
                                       [HEAP_USE_ARGUMENT] = "a library function",
                                       [HEAP_USE_SYSCALL] = "a system call"};
    say("==%d==WARNING: MemorySanitizer: %s\n", process_id(), kind_name());
    symbols_print_stack(&finding->stack);
    print_origin();
    say("The value is used by %s.\n", uses[control.bad_size % COUNT_OF(uses)]);
    say("SUMMARY: MemorySanitizer: %s ", kind_name());
    symbols_print_summary(&finding->stack);
}

/* `origin` lies in a heap block, or else in the function that has had the bytes in its frame. */
NORETURN static void report_uninitialized(const ucontext_t *context, uintptr_t origin)
{
    begin(HEAP_UNINITIALIZED, origin, context);
    finding->freed.depth = 0;
    if (!arena_holds(origin))
        finding->allocated = (struct heap_stack){1, {origin}};
    finish(print_uninitialized);
}

void report_fault(UNUSED int number, siginfo_t *info, void *context)
{
    uintptr_t address = pointer_address(info->si_addr);
    if (info->si_code == HEAP_BAD_VALUE)
        report_uninitialized(context, address);
    if (info->si_code == HEAP_BAD_READ || info->si_code == HEAP_BAD_WRITE)
        report_instruction(context, address, control.bad_size,
                           info->si_code == HEAP_BAD_WRITE ? ACCESS_WRITE : ACCESS_READ);
    if (!arena_holds(address))
        report_refusal(context);
    report_instruction(context, address, 0, ACCESS_READ);
}

static void print_overlap(void)
{
    print_headline(kind_name());
    say(": memory ranges [%#zx,%#zx) and [%#zx, %#zx) overlap\n", word(extra.to.start),
        word(extra.to.end), word(extra.from.start), word(extra.from.end));
    print_details();
    print_hint("overlap");
}

void report_overlap(const char *function, struct range to, struct range from)
{
    begin(HEAP_OVERLAP, to.start, NULL);
    name_function(function);
    extra.to = to;
    extra.from = from;
    finish(print_overlap);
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
    say(" on %#zx in thread T%u:\n", word(finding->address), runtime_thread());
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
    say(": %#zx in thread T%u\n", word(finding->address), runtime_thread());
    print_details();
}

void report_bad_free(uintptr_t address)
{
    begin(HEAP_BAD_FREE, address, NULL);
    finish(print_bad_free);
}

static void print_mismatch(void)
{
    static const char *const allocators[] = {"malloc", "operator new", "operator new []"};
    static const char *const releasers[] = {"free", "operator delete", "operator delete []"};
    print_headline(kind_name());
    say(" (%s vs %s) on %#zx\n", allocators[extra.block.family], releasers[extra.freed_with],
        word(finding->address));
    print_details();
    print_hint("mismatch");
}

void report_mismatch(const struct block *block, enum family freed_with)
{
    begin(HEAP_WRONG_RELEASE, block->start, NULL);
    extra.freed_with = freed_with;
    finish(print_mismatch);
}

static void print_wrong_size(void)
{
    print_headline(kind_name());
    say(" on %#zx in thread T%u:\n  object passed to delete has wrong type:\n"
        "  size of the allocated type:   %zu bytes;\n  size of the deallocated type: %zu bytes.\n",
        word(finding->address), runtime_thread(), extra.block.size, word(finding->size));
    print_details();
    print_hint("mismatch");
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
    say("==%d==ERROR: LeakSanitizer: detected memory leaks\n\n", process_id());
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
