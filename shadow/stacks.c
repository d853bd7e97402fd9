#include "shadow/stacks.h"

#include <sys/mman.h>
#include <unwind.h>

#include "arch/fault.h"
#include "shadow/options.h"
#include "shadow/report.h"
#include "shadow/runtime.h"
#include "shadow/system.h"

enum {
    STORED_FRAMES = 30,
    DEPOT_SIZE = 64 * MIB,
    BUCKETS = 1 << 14,
    WAYS = 8,
    MAX_FRAME_SIZE = 1 * MIB,
    MAX_STACK_SIZE = 64 * MIB,
};

/* A frame, with the place where its return address was found. */
struct witness {
    uintptr_t pc;
    const uintptr_t *slot;
    uintptr_t content;
};

struct stored_stack {
    struct stored_stack *next; /* with the same hash */
    uintptr_t site;
    const void *bottom; /* the stack pointer at the time, or NULL if a slot is unknown */
    size_t depth;
    struct witness frames[];
};

/* Unwinding is slow, and programs allocate from the same few stacks. So recent ones are kept by
 * call site and stack pointer, and recognized by their return addresses still being in place. */
static struct depot {
    struct stored_stack *by_content[BUCKETS];
    struct stored_stack *recent[BUCKETS][WAYS];
    size_t used, turn;
    char storage[];
} *depot;

struct walk {
    struct witness frames[HEAP_STACK_FRAMES];
    size_t depth, limit;
    bool awaiting_signal, leaving_checker, repeatable;
    const uintptr_t *frame_low;
};

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    int interrupted;
    uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
    const uintptr_t *low = walk->frame_low, *high = (const uintptr_t *)_Unwind_GetCFA(context);
    walk->frame_low = high;
    walk->awaiting_signal &= !interrupted;
    if (!pc || walk->awaiting_signal)
        return pc ? _URC_NO_REASON : _URC_END_OF_STACK;

    /* Of our own frames in a row, only the outermost means anything to the reader. */
    bool ours = runtime_owns_code(pc);
    walk->depth -= ours && walk->leaving_checker;
    walk->leaving_checker = ours;
    bool near = low && (uintptr_t)high - (uintptr_t)low < MAX_FRAME_SIZE;
    const uintptr_t *slot = near ? fault_return_slot(low, high, pc) : NULL;
    walk->repeatable &= slot || ours;
    walk->frames[walk->depth++] = (struct witness){pc - !interrupted, slot, slot ? *slot : 0};
    return walk->depth < walk->limit ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void stack_capture(struct heap_stack *stack, bool in_handler)
{
    /* Only a report calls this, once, and perhaps on a small signal stack. */
    static struct walk walk;
    walk = (struct walk){.limit = HEAP_STACK_FRAMES, .awaiting_signal = in_handler};
    _Unwind_Backtrace(visit_frame, &walk);
    stack->depth = walk.depth;
    for (size_t i = 0; i < walk.depth; i++)
        stack->frames[i] = walk.frames[i].pc;
}

static uint64_t mix(uint64_t hash, uintptr_t value)
{
    return (hash ^ value) * 0x9e3779b97f4a7c15;
}

static size_t bucket_of(uint64_t hash)
{
    return (hash >> 40) % BUCKETS;
}

/* Slots are read from the inside out, so each lies in a frame already known to exist. */
static bool is_current(const struct stored_stack *stored, uintptr_t site, const void *bottom)
{
    if (!stored || stored->site != site || stored->bottom != bottom)
        return false;
    for (const struct witness *each = stored->frames; each < stored->frames + stored->depth; each++)
        if (each->slot && *each->slot != each->content)
            return false;
    return true;
}

static struct stored_stack *store(const struct walk *walk, uintptr_t site, const void *bottom)
{
    size_t size = walk->depth * sizeof(struct witness);
    uint64_t hash = 0;
    for (size_t i = 0; i < walk->depth; i++)
        hash = mix(hash, walk->frames[i].pc + (uintptr_t)walk->frames[i].slot);
    struct stored_stack **bucket = &depot->by_content[bucket_of(hash)];
    for (struct stored_stack *each = *bucket; each; each = each->next)
        if (each->depth == walk->depth && bytes_in_common(each->frames, walk->frames, size) == size)
            return each;
    if (sizeof(*depot) + depot->used + sizeof(struct stored_stack) + size > DEPOT_SIZE) {
        options.stacks = STACKS_SITES;
        NOTE_ONCE("the store of stacks is full, so later blocks keep only their call sites\n");
        return NULL;
    }
    struct stored_stack *stored = (struct stored_stack *)&depot->storage[depot->used];
    depot->used += sizeof(*stored) + size;
    *stored = (struct stored_stack){*bucket, site, walk->repeatable ? bottom : NULL, walk->depth};
    bytes_copy(stored->frames, walk->frames, size);
    return *bucket = stored;
}

static stack_id record_fully(uintptr_t caller)
{
    const void *bottom = __builtin_frame_address(0);
    struct stored_stack **recent = depot->recent[bucket_of(mix(mix(0, caller), (uintptr_t)bottom))];
    for (size_t way = 0; way < WAYS; way++) {
        /* Pairs with the store below: a stack is whole before it is seen. */
        const struct stored_stack *stored = __atomic_load_n(&recent[way], __ATOMIC_ACQUIRE);
        if (is_current(stored, caller, bottom))
            return (stack_id)stored;
    }
    struct walk walk = {.limit = STORED_FRAMES, .repeatable = true};
    _Unwind_Backtrace(visit_frame, &walk);
    runtime_lock();
    struct stored_stack *stored = store(&walk, caller, bottom);
    __atomic_store_n(&recent[depot->turn++ % WAYS], stored, __ATOMIC_RELEASE);
    runtime_unlock();
    return stored ? (stack_id)stored : caller;
}

stack_id stack_record(uintptr_t caller)
{
    if (!depot || options.stacks == STACKS_SITES || report_under_way())
        return caller;
    return record_fully(caller);
}

void stacks_init(void)
{
    if (options.stacks == STACKS_FULL && !(depot = system_map(DEPOT_SIZE, PROT_READ | PROT_WRITE)))
        options.stacks = STACKS_SITES;
}

static const struct stored_stack *stored_stack(stack_id id)
{
    return depot && id - (uintptr_t)depot < DEPOT_SIZE ? (const struct stored_stack *)id : NULL;
}

size_t stack_hash(stack_id id)
{
    return bucket_of(mix(0, id));
}

uintptr_t stack_site(stack_id id)
{
    return stored_stack(id) ? stored_stack(id)->site : id;
}

void stack_load(stack_id id, struct heap_stack *stack)
{
    const struct stored_stack *stored = stored_stack(id);
    stack->depth = stored ? stored->depth : 1;
    for (size_t i = 0; i < stack->depth; i++)
        stack->frames[i] = stored ? stored->frames[i].pc : id - 1;
}

struct climb {
    uintptr_t address, reached;
};

/* A signal frame or a leap may lead to another stack, with anything in between. */
static _Unwind_Reason_Code climb_frame(struct _Unwind_Context *context, void *argument)
{
    struct climb *climb = argument;
    int interrupted;
    _Unwind_GetIPInfo(context, &interrupted);
    uintptr_t top = _Unwind_GetCFA(context);
    if (interrupted || (top > climb->reached && top - climb->reached > MAX_FRAME_SIZE))
        return _URC_END_OF_STACK;
    climb->reached = MAX(climb->reached, top);
    return top > climb->address ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool stack_holds(uintptr_t address)
{
    struct climb climb = {address, (uintptr_t)__builtin_frame_address(0)};
    if (address - climb.reached >= MAX_STACK_SIZE)
        return false;
    _Unwind_Backtrace(climb_frame, &climb);
    return climb.reached > address;
}
