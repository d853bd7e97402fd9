/* What the heap checker shares with the supervisor, which finds it by name in the target, and with
 * the agent. Addresses are the target's. HEAP_CONTROL_VERSION stands for the whole layout,
 * which is the same in 32-bit code. */
#pragma once

#include "abi/layouts.h"

#define HEAP_LIBRARY "libhwcov-heap.so"
#define HEAP_CONTROL_SYMBOL "hwcov_heap_control"
#define HEAP_OWN_PREFIX "hwcov_"
#define HEAP_ALLOCATOR_SYMBOL HEAP_OWN_PREFIX "allocator_%zu"
/* void (uint64_t start, uint64_t size, uint64_t is_written): does nothing, but --uninit sees it. */
#define HEAP_NEW_BLOCK_SYMBOL HEAP_OWN_PREFIX "new_block"
#define HEAP_OPTIONS_VARIABLE "HWCOV_HEAP"

/* Stacks name the checker's functions as AddressSanitizer names its own, because tools such as
 * ClusterFuzz and CASR skip those frames by name. C++'s operators have no prefix there. */
#define HEAP_INTERCEPTOR_PREFIX "__interceptor_"

static inline bool heap_is_interceptor(const char *symbol)
{
    return symbol && !(symbol[0] == '_' && symbol[1] == 'Z');
}

/* An address that the checker's loader fills in. 32-bit code cannot widen one at that time. */
#define HEAP_ADDRESS(name)          \
    union {                         \
        uint64_t name;              \
        const void *name##_pointer; \
    }

/* From Linux 6.13. */
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif

enum {
    HEAP_CONTROL_VERSION = 6,
    HEAP_STACK_FRAMES = 64,
    HEAP_LIFETIME_SLOTS = 1 << 12,
    HEAP_KEPT_PAGES = 1 << 13, /* each may take one of the process's mappings */
    HEAP_MAX_MARGIN = 64,      /* of a struct heap_access */
    /* An inline check may look for a block in the shadow of an address so far behind it. */
    HEAP_MAX_REACH = 2 * HEAP_MAX_MARGIN,
    HEAP_ALLOCATORS = 16,
    HEAP_ALLOCATOR_ARGUMENTS = 6,
    HEAP_INLINED_PLACES = 16,
    HEAP_KIND_SIZE = 48,
    HEAP_PATH_SIZE = 4096,
    /* A system call that the agent answers. Its argument is a struct heap_frame. */
    HEAP_DESCRIBE_CALL = 0x4800,
    /* The si_code of a SIGSEGV that stands for a failed inline check. */
    HEAP_BAD_READ = 0x4801,
    HEAP_BAD_WRITE,
    /* The same for a finding of --uninit. si_addr is its origin, and `bad_size` its enum heap_use.
     */
    HEAP_BAD_VALUE = 0x4880,
};

/* What depends on bytes that were never written. */
enum heap_use {
    HEAP_USE_BRANCH,
    HEAP_USE_ADDRESS,
    HEAP_USE_ARGUMENT,
    HEAP_USE_SYSCALL,
};

enum heap_status {
    HEAP_NOT_STARTED,
    HEAP_ACTIVE,
    HEAP_OWN_ALLOCATOR, /* the program's malloc() does not lead to the checker */
    HEAP_NO_ROOM,       /* no address space could be reserved */
};

/* How pages between blocks, and freed ones, are kept from the program. */
enum heap_fence {
    HEAP_FENCE_REGIONS,
    HEAP_FENCE_MAPPINGS,
    HEAP_FENCE_NONE, /* translated code checks the shadow */
};

/* Getting a page from the kernel and giving it back costs twice as much as protecting it. So the
 * page of a granule in which a small block lies, a quarter of the way in, is kept between runs. */
enum heap_page {
    HEAP_PAGE_GUARDED,
    HEAP_PAGE_WANTED, /* this run has had a use for it */
    HEAP_PAGE_KEPT,   /* open as a run starts; mprotect() closes its granule */
};

/* The shadow has one of these for each granule of the arena. An access that starts in a granule
 * is good if it lies within these addresses. Both are zero where no block lives. */
struct heap_bounds {
    uint64_t start, end;
};

/* Packed blocks lie in cells of one size. Without guards, the shadow of their granules holds the
 * bounds of the one that was used last, and the agent looks up the others here. */
struct heap_cells {
    uint64_t start, size, count;
    struct heap_bounds bounds[];
};

/* What a run tells the supervisor. */
struct heap_news {
    uint32_t reached_limit;
    uint32_t crowded_out; /* a block was refused that the checker's addresses might have held */
    uint8_t lifetimes[HEAP_LIFETIME_SLOTS]; /* by a hash of the allocating and the freeing site */
};

enum heap_kind {
    HEAP_NO_FINDING,
    HEAP_OVERFLOW,
    HEAP_USE_AFTER_FREE,
    HEAP_NEGATIVE_SIZE,
    HEAP_DOUBLE_FREE,
    HEAP_BAD_FREE,
    HEAP_WRONG_RELEASE,
    HEAP_WRONG_SIZE,
    HEAP_LEAK,
    HEAP_OVERLAP,
    HEAP_OVERSIZED,
    HEAP_COUNT_OVERFLOW,
    HEAP_STACK_OVERFLOW,
    HEAP_GLOBAL_OVERFLOW,
    HEAP_MEMBER_OVERFLOW,
    HEAP_UNINITIALIZED,
    HEAP_KIND_COUNT,
};

/* AddressSanitizer's name, which also names buckets; NULL for what is no finding. Those that start
 * with a dash follow the name of a function. */
static inline const char *heap_kind_name(uint32_t kind)
{
    static const char *const names[HEAP_KIND_COUNT] = {
        [HEAP_OVERFLOW] = "heap-buffer-overflow",
        [HEAP_USE_AFTER_FREE] = "heap-use-after-free",
        [HEAP_NEGATIVE_SIZE] = "negative-size-param",
        [HEAP_DOUBLE_FREE] = "double-free",
        [HEAP_BAD_FREE] = "bad-free",
        [HEAP_WRONG_RELEASE] = "alloc-dealloc-mismatch",
        [HEAP_WRONG_SIZE] = "new-delete-type-mismatch",
        [HEAP_LEAK] = "memory-leak",
        [HEAP_OVERLAP] = "-param-overlap",
        [HEAP_OVERSIZED] = "allocation-size-too-big",
        [HEAP_COUNT_OVERFLOW] = "-overflow",
        [HEAP_STACK_OVERFLOW] = "stack-buffer-overflow",
        [HEAP_GLOBAL_OVERFLOW] = "global-buffer-overflow",
        [HEAP_MEMBER_OVERFLOW] = "intra-object-overflow",
        [HEAP_UNINITIALIZED] = "use-of-uninitialized-value",
    };
    return kind < HEAP_KIND_COUNT ? names[kind] : NULL;
}

static inline bool heap_kind_is_of_variable(uint32_t kind)
{
    return kind >= HEAP_STACK_OVERFLOW && kind <= HEAP_MEMBER_OVERFLOW;
}

/* Innermost first. Each address lies within its instruction: a return address less one. */
struct heap_stack {
    uint64_t depth;
    uint64_t frames[HEAP_STACK_FRAMES];
};

/* What ends a process. It is whole before the report is printed. */
struct heap_finding {
    uint32_t kind; /* enum heap_kind */
    uint16_t writes;
    uint16_t is_late;  /* `stack` is where a write was found, not where it was made */
    char function[16]; /* for the kinds that name one; or "" */
    uint64_t address;
    uint64_t size;                    /* of the access, or as the program gave it */
    uint64_t block_start, block_size; /* 0 if no block is near */
    struct heap_stack stack;          /* of leaks: where the first was allocated */
    struct heap_stack allocated, freed;
};

/* The whole name of a finding's kind, which must be one. */
static inline void heap_finding_name(const struct heap_finding *finding, char name[HEAP_KIND_SIZE])
{
    for (size_t i = 0; i < sizeof(finding->function) && finding->function[i]; i++)
        *name++ = finding->function[i];
    for (const char *rest = heap_kind_name(finding->kind); (*name++ = *rest++);)
        continue;
}

/* Where the address lies, in the words "`distance` bytes ... the block". */
static inline const char *heap_finding_side(const struct heap_finding *finding, uint64_t *distance)
{
    *distance = finding->address - finding->block_start;
    if (finding->address < finding->block_start) {
        *distance = -*distance;
        return "to the left of";
    }
    if (*distance < finding->block_size)
        return "inside of";
    *distance -= finding->block_size;
    return "to the right of";
}

/* A frame of a report, for the supervisor to name. */
struct heap_frame {
    uint64_t address;
    uint32_t access_size; /* of an instruction that starts there, or 0 */
    uint32_t depth;
    struct heap_place {
        char function[2000], file[HEAP_PATH_SIZE / 4]; /* either may be "" */
        int32_t line;
    } places[HEAP_INLINED_PLACES + 1]; /* innermost first */
};

/* In which programs a function is replaced. */
enum heap_reach {
    HEAP_EVERYWHERE,
    HEAP_UNLESS_ALIASED, /* the same, but another function at its address prevails */
    HEAP_IF_STATIC,      /* its name then has HEAP_OWN_PREFIX, to keep the loader from binding it */
    HEAP_IF_DYNAMIC,
    HEAP_SELDOM, /* the same, but few have the original */
    HEAP_ON_REQUEST,
};

struct __attribute__((aligned(32))) heap_function {
    HEAP_ADDRESS(name);
    HEAP_ADDRESS(replacement);
    uint64_t original;
    uint32_t reach; /* enum heap_reach */
};

enum heap_duty {
    HEAP_ALLOCATES,
    HEAP_ALLOCATES_ZEROS,
    HEAP_RESIZES,
    HEAP_FREES,
    HEAP_MEASURES,
};

enum heap_argument {
    HEAP_POINTER,
    HEAP_SIZE,
    HEAP_COUNT,
    HEAP_ALIGNMENT,
    HEAP_ARGUMENT_KINDS,
};

/* A function of a private allocator. */
struct heap_allocator {
    uint64_t original;
    struct heap_signature {
        uint8_t duty;                           /* enum heap_duty */
        uint8_t positions[HEAP_ARGUMENT_KINDS]; /* from 1; or 0 if it has no such argument */
    } signature;
};

/* What a loader would tell of a static program. */
struct heap_program {
    struct range addresses;
    uint64_t bias;
    uint64_t unwind_index, unwind_table; /* .eh_frame_hdr and .eh_frame; either may be 0 */
    uint64_t page_size;
    struct range libc; /* as in the control block */
    bool has_libc;
    char path[HEAP_PATH_SIZE], library[HEAP_PATH_SIZE];
    char settings[2 * HEAP_PATH_SIZE];
};

typedef long heap_system_call(long, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

struct heap_control {
    uint32_t version;
    uint32_t status; /* enum heap_status */
    uint32_t fence;  /* enum heap_fence */
    uint32_t granule_shift;
    uint64_t arena, arena_size; /* whole granules */
    uint64_t frontier;          /* no address from here on has been handed out */
    uint64_t shadow;            /* a struct heap_bounds for each granule */
    uint64_t cells;             /* for each granule, the address of its struct heap_cells, or 0 */
    uint64_t mapped_size;       /* of the arena, the shadow and all the checker's tables */
    /* void (void): checks slack and leaks of a run that ends without exit(). */
    HEAP_ADDRESS(end_run);
    HEAP_ADDRESS(copy_input); /* input_copy() of shadow/input.h */
    /* A handler, with SA_SIGINFO, for a SIGSEGV that is a finding; and where it would return to. */
    HEAP_ADDRESS(report_fault);
    HEAP_ADDRESS(signal_return);
    /* Until the agent comes, the checker has a handler for SIGSEGV in place of this one. */
    uint64_t front_handler, program_handler, program_flags;
    /* The last allocation was refused for its size, so the use of a null pointer is a finding. */
    uint64_t has_refused;

    /* void (const struct heap_program *): takes the place of the constructor, in a static program.
     * It ends at a breakpoint. */
    HEAP_ADDRESS(start_static);
    /* The same, for musl, which runs constructors after the entry point. */
    HEAP_ADDRESS(start_dynamic);
    uint64_t is_static;
    struct range libc;       /* the code in such a program that may be the C library's */
    HEAP_ADDRESS(functions); /* the table of struct heap_function */
    HEAP_ADDRESS(functions_end);
    struct heap_allocator allocators[HEAP_ALLOCATORS];

    struct layout_control layouts;

    /* The rest is the agent's to set. */
    uint64_t has_agent; /* which then keeps the program's signal actions */
    uint64_t news;      /* a struct heap_news */
    uint64_t counts_lifetimes;
    /* If not 0, the frontier at the entry point. The agent closes what lies above after each run.
     * Below, a snapshot has to be able to undo every change. */
    uint64_t fresh_start;
    /* Earlier runs used addresses up to here. Those are guarded, or if there are no guards, stale.
     */
    uint64_t used_end;
    /* For changes from `fresh_start` on: a heap_system_call that the agent does not see. */
    uint64_t system_call;
    /* With guard regions: an enum heap_page for each of HEAP_KEPT_PAGES granules from
     * `fresh_start`, which lasts from run to run. */
    uint64_t pages;
    uint64_t bad_size; /* of the access that failed an inline check */

    struct heap_finding finding; /* the checker's */
};

/* Whether a fault at `address` is for the checker to report. Within a live block, the protection
 * is the program's own doing. */
static inline bool heap_claims_fault(const struct heap_control *control, uint64_t address)
{
    const uint64_t near_null = MIB;
    if (address - control->arena >= control->arena_size)
        return control->has_refused && address < near_null;
    const struct heap_bounds *shadow = (const struct heap_bounds *)control->shadow;
    uint64_t index = (address - control->arena) >> control->granule_shift;
    if (control->fence == HEAP_FENCE_NONE && ((const uint64_t *)control->cells)[index])
        return false;
    return address < shadow[index].start || address >= shadow[index].end;
}

enum heap_repeat {
    HEAP_ONCE,
    HEAP_REPEATED,
    HEAP_SEARCHING, /* repeated until a match, so only the first access is certain */
};

/* One access of an instruction. It may miss its block by `margin` bytes. */
struct heap_access {
    uint8_t size, margin;
    uint8_t writes : 1;
    uint8_t repeat : 2; /* enum heap_repeat */
    /* If `element_size` is not 0, only the elements whose top bit is set in the vector register
     * `mask` are accessed. */
    uint8_t mask : 5;
    uint8_t element_size;
};

/* Translated code passes an access to the agent as one word. */
union heap_access_word {
    struct heap_access access;
    uint32_t word;
};
