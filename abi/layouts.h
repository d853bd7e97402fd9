/* What --stack and --globals know of a program's memory. The supervisor works a layout out when it
 * is first asked for, and leaves it in the channel, where all later runs find it. The agent and the
 * checker search by the same code. */
#pragma once

#include "base/util.h"

enum {
    /* A system call that the agent answers. Its arguments are the halves of a key. */
    LAYOUT_CALL = 0x4810,
    LAYOUT_SLOTS = 1 << 16,
    LAYOUT_STORAGE = 16 << 20,
    LAYOUT_PAGE = 4096,
    LAYOUT_MODULES = 8,
    LAYOUT_ARGUMENTS = 2,
    LAYOUT_NAME_SIZE = 31,
    /* No frame is looked for further above the stack pointer, nor below it. */
    STACK_REACH = 16 << 20,
    STACK_RED_ZONE = 128,
    /* A byte for each word of the stacks, by the low bits of its address, is set while that word
     * may be a guard: a canary, a saved register or a return address. Marks only say when to look
     * at the frames, so one that a longjmp leaves behind does no harm. */
    GUARD_MARK_BITS = 22,
    GUARD_MARK_SLACK = 4096, /* on both sides */
    RUN_SLOTS = 64,
};

/* Sets a frame's key, which is an address of code, apart from that of a page of globals. */
#define LAYOUT_OF_GLOBALS (1ULL << 63)

enum object_kind {
    OBJECT_NONE,
    OBJECT_FRAME, /* all that lies between two guards */
    OBJECT_GUARD,
    OBJECT_LOCAL,
    OBJECT_GLOBAL,
    OBJECT_MEMBER, /* an array of characters within a struct */
};

struct memory_object {
    _Alignas(8) int64_t start; /* in a frame's layout, from its canonical frame address (CFA) */
    uint64_t size;
    uint8_t kind; /* enum object_kind */
    char name[LAYOUT_NAME_SIZE];
};

enum frame_base {
    FRAME_UNKNOWN,
    FRAME_BY_SP,
    FRAME_BY_FP,
};

/* How a frame lies at one instruction. */
struct frame_rule {
    int32_t cfa_offset;
    /* From the CFA, or 0. Without a `saved_pc`, the return address is in the link register. */
    int32_t saved_pc, saved_fp, canary;
    int32_t guard_end;   /* from the CFA */
    uint16_t guard_size; /* of the return address and the registers saved beside it */
    uint8_t base;        /* enum frame_base */
    /* It has aligned its stack, and copied the return address. The CFA is taken to be just above
     * that copy, and the caller's frame is not known. */
    bool is_realigned;
};

struct layout_entry {
    uint64_t key;
    uint32_t program;
    uint32_t next; /* with the same hash: its place in the storage, or 0 */
    struct frame_rule rule;
    bool follows_call;
    /* The bytes before a frame's key, as another library may come to lie there. */
    _Alignas(8) uint64_t code;
    /* The members that the arguments of that call are, if it is to a string function. */
    struct memory_object arguments[LAYOUT_ARGUMENTS];
    uint32_t count;
    struct memory_object objects[];
};

struct layout_table {
    uint32_t is_full;
    uint32_t slots[LAYOUT_SLOTS];
    _Alignas(8) uint8_t storage[LAYOUT_STORAGE];
};

/* A part of the checker's control block. */
struct layout_control {
    /* The supervisor's to set: */
    uint32_t program;
    uint32_t checks_stack;
    uint32_t module_count;
    uint32_t word_size;
    struct range globals[LAYOUT_MODULES];
    /* The checker's: */
    uint64_t marks;
    uint64_t signature_bits; /* of a saved return address */
    /* The agent's: */
    uint64_t table;
    struct memory_object left; /* by the access that failed an inline check, or of OBJECT_NONE */
};

/* Where a thread's loop has been accessing memory. An address is good below `start` + `limit`. */
struct run_bounds {
    uint64_t start, limit;
    uint64_t owner; /* the instruction */
};

enum object_check {
    CHECK_MARKED, /* it has met a mark */
    CHECK_RUN,    /* it is the first of a run, or has left the run's bounds */
    CHECK_WHOLE,  /* it is repeated */
    CHECK_FAILED, /* it has left the object that its address was made from */
};

/* Translated code passes an access to the agent as one word. */
union object_access {
    struct {
        uint8_t size;
        uint8_t check : 2; /* enum object_check */
        uint8_t writes : 1;
        uint8_t may_overhang : 1; /* only its first byte has to be in bounds */
        uint8_t run;              /* the slot */
    };
    uint32_t word;
};

/* A search, from the registers of one thread. */
struct layout_search {
    const struct layout_control *control;
    uint64_t pc, sp, fp;
    bool wants_members;
    void (*ask)(void *context, uint64_t key);
    void *context;
    uint64_t link; /* the register for return addresses, or 0 */
};

static inline size_t layout_slot(uint64_t key)
{
    return (key * 0x9e3779b97f4a7c15ULL >> 40) % LAYOUT_SLOTS;
}

static inline bool layout_is_current(const struct layout_entry *entry)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) unaligned_word;
    return !entry->rule.base || ((const unaligned_word *)entry->key)[-1] == entry->code;
}

static inline const struct layout_entry *layout_known(const struct layout_control *control,
                                                      uint64_t key)
{
    const struct layout_table *table = (const struct layout_table *)control->table;
    uint32_t at = __atomic_load_n(&table->slots[layout_slot(key)], __ATOMIC_ACQUIRE);
    while (at) {
        const struct layout_entry *entry = (const struct layout_entry *)&table->storage[at];
        if (entry->key == key && entry->program == control->program && layout_is_current(entry))
            return entry;
        at = entry->next;
    }
    return NULL;
}

static inline const struct layout_entry *layout_get(const struct layout_search *search,
                                                    uint64_t key)
{
    const struct layout_entry *entry = layout_known(search->control, key);
    if (LIKELY(entry) || ((const struct layout_table *)search->control->table)->is_full)
        return entry;
    search->ask(search->context, key);
    return layout_known(search->control, key);
}

static inline bool layout_may_be_global(const struct layout_control *control, uint64_t address)
{
    for (uint32_t i = 0; i < control->module_count; i++)
        if (range_holds(control->globals[i], address))
            return true;
    return false;
}

static inline bool layout_may_be_local(const struct layout_control *control, uint64_t sp,
                                       uint64_t address)
{
    return control->checks_stack && address - sp + STACK_RED_ZONE < STACK_REACH;
}

/* Members follow their object. */
static inline bool layout_pick(const struct layout_search *search, const struct layout_entry *entry,
                               uint64_t base, uint64_t address, struct memory_object *found)
{
    const struct memory_object *best = NULL;
    for (const struct memory_object *at = entry->objects; at < entry->objects + entry->count; at++)
        if (address - base - at->start < at->size &&
            (at->kind != OBJECT_MEMBER || search->wants_members))
            best = at;
    if (best) {
        *found = *best;
        found->start += (int64_t)base;
    }
    return best;
}

static inline void layout_divide_frame(const struct layout_search *search,
                                       const struct layout_entry *entry, struct range frame,
                                       uint64_t address, struct memory_object *found)
{
    const struct frame_rule *rule = &entry->rule;
    uint64_t cfa = frame.end, guard_end = cfa + rule->guard_end;
    const struct range guards[] = {
        {guard_end - rule->guard_size, guard_end},
        {cfa + rule->canary, cfa + rule->canary + (rule->canary ? search->control->word_size : 0)}};
    for (const struct range *at = guards; at < guards + COUNT_OF(guards); at++) {
        if (range_holds(*at, address)) {
            *found = (struct memory_object){(int64_t)at->start, at->end - at->start, OBJECT_GUARD};
            return;
        }
        if (address < at->start)
            frame.end = MIN(frame.end, at->start);
        else
            frame.start = MAX(frame.start, at->end);
    }
    if (!layout_pick(search, entry, cfa, address, found))
        *found =
            (struct memory_object){(int64_t)frame.start, frame.end - frame.start, OBJECT_FRAME};
}

static inline uint64_t layout_read_word(const struct layout_search *search, uint64_t address)
{
    return search->control->word_size == sizeof(uint32_t) ? *(const uint32_t *)address
                                                          : *(const uint64_t *)address;
}

/* Climbs as far as the unwind tables are plain, and each frame is that of a call. So it stops at a
 * signal frame, at generated code, and at the base of a coroutine. */
static inline bool layout_find_local(const struct layout_search *search, uint64_t address,
                                     struct memory_object *found)
{
    uint64_t pc = search->pc, sp = search->sp, fp = search->fp, low = sp - STACK_RED_ZONE;
    for (bool is_innermost = true;; is_innermost = false) {
        const struct layout_entry *entry = layout_get(search, pc);
        if (!entry || !entry->rule.base || !(is_innermost || entry->follows_call))
            return false;
        uint64_t cfa = (entry->rule.base == FRAME_BY_SP ? sp : fp) + entry->rule.cfa_offset;
        bool is_leaf = is_innermost && !entry->rule.saved_pc;
        if (is_leaf ? cfa < sp : cfa <= sp || !entry->rule.saved_pc)
            return false;
        if (cfa - sp > STACK_REACH)
            return false;
        if (address < cfa) {
            layout_divide_frame(search, entry, (struct range){low, cfa}, address, found);
            return true;
        }
        if (entry->rule.is_realigned)
            return false;
        if (entry->rule.saved_fp)
            fp = layout_read_word(search, cfa + entry->rule.saved_fp);
        pc = is_leaf ? search->link : layout_read_word(search, cfa + entry->rule.saved_pc);
        pc &= ~search->control->signature_bits;
        low = sp = cfa;
    }
}

/* What holds `address`, if that is known. Frames come first, as a stack may lie in a global. */
static inline bool layout_find(const struct layout_search *search, uint64_t address,
                               struct memory_object *found)
{
    const struct layout_control *control = search->control;
    if (layout_may_be_local(control, search->sp, address) &&
        layout_find_local(search, address, found))
        return true;
    if (!layout_may_be_global(control, address))
        return false;
    const struct layout_entry *page = layout_get(search, LAYOUT_OF_GLOBALS | address / LAYOUT_PAGE);
    return page && layout_pick(search, page, 0, address, found);
}
