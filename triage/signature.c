/* A signature is the kind and the three innermost frames in scope. All between two calls of one
 * function is left out, so the depth of a recursion does not matter. Some kinds are named
 * otherwise:
 *
 * - stack-smashing: by the function whose frame was overwritten, or with no stack left, the one
 *   that made the last branch;
 * - stack-exhaustion: by the functions that repeat. Two recursions that share one are one bucket;
 * - timeout: by the function that loops (spin.h); if the first thread only waits, the busiest of
 *   another;
 * - out-of-memory past the limit: by the innermost function;
 * - a Rust panic: also by the place in the source that it prints, and after unwinding by that
 *   alone;
 * - a heap overflow that is found after the write: by where the block was allocated.
 *
 * A language runtime that is linked into the program names no bucket. But a generic function of
 * C++ or Rust may have the program's code inlined into it, and a stripped function that never
 * returns may be the program's own. So crashes that differ in the outermost two such frames stay
 * apart. */
#include "triage/signature.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <xxhash.h>

#include "abi/heap.h"
#include "base/document.h"
#include "base/plain.h"
#include "base/text.h"
#include "forkserver/stack/runtimes.h"
#include "image/demangle.h"
#include "image/elf.h"

enum {
    MAX_HOST_DISTANCE = 8, /* frames in one turn of a recursion */
    SITE_DEPTH = 2,
    PLACE_SIZE = NAME_MAX + sizeof "+0x0123456789abcdef",
};

static bool same_function(const struct frame *frame, const struct module *module,
                          struct range function)
{
    return frame->module == module && range_holds(function, frame->offset);
}

/* The outermost frame of the same function as frame `index`. */
static size_t outermost_call(const frame_list *stack, size_t index)
{
    const struct frame *frame = &stack->items[index];
    struct range function = frame_function(frame);
    size_t at = stack->count - 1;
    while (!same_function(&stack->items[at], frame->module, function))
        at--;
    return at;
}

/* The cold part of a function, or one that it jumps to as its last act, takes over its frame. Gives
 * the nearest frame of such a function, or else `index`. */
static size_t find_host(const frame_list *stack, size_t index)
{
    const struct frame *frame = &stack->items[index];
    struct range function = frame_function(frame);
    for (size_t at = index + 1; at < MIN(stack->count, index + MAX_HOST_DISTANCE); at++)
        if (stack->items[at].module == frame->module &&
            frame_function_jumps_to(&stack->items[at], function))
            return at;
    return index;
}

static bool has_own_frame(const frame_list *stack, size_t first)
{
    for (size_t at = first; at < stack->count; at++)
        if (stack->items[at].in_scope && !stack->items[at].is_runtime)
            return true;
    return false;
}

/* All between two calls of one function is left out, so the depth of a recursion does not count. */
static size_t pick_innermost(const frame_list *stack, size_t first, struct frame *picked)
{
    size_t count = 0;
    for (size_t at = first; at < stack->count && count < SIGNATURE_DEPTH; at++) {
        if (stack->items[at].in_scope) {
            if (stack->items[at].is_runtime && (count || has_own_frame(stack, at)))
                continue;
            picked[count++] = stack->items[at];
            size_t outermost = outermost_call(stack, at);
            at = count == 1 && outermost == at ? outermost_call(stack, find_host(stack, at))
                                               : outermost;
        }
    }
    if (!count && first < stack->count && stack->items[first].module)
        picked[count++] = stack->items[first];
    return count;
}

static struct frame function_start(struct frame frame)
{
    uint64_t start = frame_function(&frame).start;
    frame.address -= frame.offset - start;
    frame.offset = start;
    return frame;
}

static size_t pick_function(const frame_list *stack, size_t first, struct frame *picked)
{
    if (!pick_innermost(stack, first, picked))
        return 0;
    picked[0] = function_start(picked[0]);
    return 1;
}

static int compare_frames(const void *left, const void *right)
{
    const struct frame *a = left, *b = right;
    return strcmp(a->module->name, b->module->name) ?: COMPARE(a->offset, b->offset);
}

/* Only the outer half counts: the inner one has whatever ran as the stack ended. */
static size_t pick_recursion(const frame_list *stack, struct frame *picked)
{
    size_t count = 0;
    for (size_t at = stack->count / 2; at < stack->count && count < SIGNATURE_MAX_PLACES; at++) {
        if (!stack->items[at].in_scope || outermost_call(stack, at) == at)
            continue;
        picked[count] = function_start(stack->items[at]);
        size_t earlier = 0;
        while (compare_frames(&picked[earlier], &picked[count]) != 0)
            earlier++;
        count += earlier == count;
    }
    qsort(picked, count, sizeof *picked, compare_frames);
    return count ?: pick_function(stack, 0, picked);
}

static size_t pick_last_branch(const struct crash *crash, struct frame *picked)
{
    for (size_t i = crash->branches.count; i--;) {
        const struct edge_end *from = &crash->branches.items[i].from;
        if (from->module) {
            picked[0] =
                function_start((struct frame){from->address, from->module, from->offset, true});
            return 1;
        }
    }
    return 0;
}

size_t signature_frames(const struct crash *crash, struct frame frames[SIGNATURE_MAX_PLACES])
{
    switch (crash->rule) {
    case RULE_ALLOCATION:
        return pick_innermost(&crash->allocated, 0, frames);
    case RULE_FUNCTION:
        return pick_function(&crash->stack, crash->culprit, frames);
    case RULE_LOOP:
        frames[0] = function_start(crash->loop);
        return 1;
    case RULE_RECURSION:
        return pick_recursion(&crash->stack, frames);
    case RULE_BRANCH:
        return pick_last_branch(crash, frames);
    default:
        return pick_innermost(&crash->stack, crash->culprit, frames);
    }
}

static json_t *places_to_json(const struct frame *frames, size_t count)
{
    json_t *places = json_array();
    for (size_t i = 0; i < count; i++) {
        char place[PLACE_SIZE];
        snprintf(place, sizeof place, "%s+0x%" PRIx64, frames[i].module->name, frames[i].offset);
        json_array_append_new(places, plain_json_line(place));
    }
    return places;
}

/* The frames that were passed over as a runtime's may hold code of the program: inlined into a
 * generic function, or in one that has no name and never returns. So the outermost of them still
 * tell two faults apart. */
static uint64_t find_site(const struct crash *crash)
{
    const frame_list *stack = &crash->stack;
    uint64_t site = crash->site;
    if (crash->rule != RULE_STACK)
        return site;
    size_t at = 0, count = 0;
    while (at < stack->count && (stack->items[at].is_runtime || !stack->items[at].in_scope))
        at++;
    while (at < stack->count && at-- && count < SITE_DEPTH) {
        const struct frame *frame = &stack->items[at];
        if (frame->is_runtime) {
            site = XXH3_64bits_withSeed(&frame->offset, sizeof frame->offset, site);
            count++;
        }
    }
    return site;
}

/* Of a Go or Rust function, whose symbols are full of dots and hashes. */
static json_t *name_to_json(const struct frame *frame)
{
    const char *symbol = frame_symbol(frame);
    char *rust = symbol ? demangle_rust(symbol) : NULL;
    json_t *name = NULL;
    if (rust || (symbol && frame->module->private->is_go))
        name = plain_json_line(rust ?: symbol);
    free(rust);
    return name;
}

/* Without what the compiler adds to a copy of a function, such as ".cold" or ".isra.0". */
static json_t *function_to_json(const struct frame *frame)
{
    const char *name = frame_symbol(frame);
    return name ? plain_json(name, strcspn(name, "."), false) : NULL;
}

json_t *signature_to_json(const struct crash *crash)
{
    struct frame frames[SIGNATURE_MAX_PLACES], origin[SIGNATURE_DEPTH];
    size_t count = signature_frames(crash, frames);
    uint64_t shape = 0;
    for (size_t i = 0; i < count; i++)
        shape = shape * 31 + frame_shape(&frames[i]);
    // clang-format off
    return json_pack("{ss so so so so* so* so}",
        "kind", crash->kind,
        "frames", places_to_json(frames, crash->rule == RULE_ALLOCATION ? 0 : count),
        "allocation", places_to_json(origin, pick_innermost(&crash->allocated, 0, origin)),
        "site", document_hash(find_site(crash)),
        "function", count ? function_to_json(&frames[0]) : NULL,
        "name", count ? name_to_json(&frames[0]) : NULL,
        "shape", document_hash(shape));
    // clang-format on
}

static uint64_t hash_string(const json_t *string, uint64_t seed)
{
    return json_is_string(string)
               ? XXH3_64bits_withSeed(json_string_value(string), json_string_length(string), seed)
               : 0;
}

/* "function" ends at the first dot, which leaves Go's package, and a stump of some Rust names. */
static bool is_cut_runtime_name(const char *function)
{
    return strcmp(function, "runtime") == 0 || strstr(function, "$LT$") ||
           text_starts_with(function, "_ZN3std") || text_starts_with(function, "_ZN4core");
}

bool signature_from_json(const json_t *json, struct signature *signature)
{
    const json_t *frames = json_object_get(json, "frames");
    const json_t *allocation = json_object_get(json, "allocation");
    const char *kind = json_string_value(json_object_get(json, "kind"));
    *signature = (struct signature){
        .count = MIN(json_array_size(frames), (size_t)SIGNATURE_MAX_PLACES),
        .function = hash_string(json_object_get(json, "function"), 0),
        .shape = hash_string(json_object_get(json, "shape"), 0),
        .name = hash_string(json_object_get(json, "name"), 0),
        .site = strtoull(document_text(json, "site"), NULL, 16),
        .predates_runtimes = !json_object_get(json, "site"),
    };
    const char *function = document_text(json, "function");
    if (signature->predates_runtimes &&
        (runtimes_part_of(function) != RUNTIME_NONE || is_cut_runtime_name(function)))
        signature->function = 0;
    snprintf(signature->kind, sizeof signature->kind, "%s", kind ?: "");
    for (size_t i = 0; i < signature->count; i++)
        signature->places[i] = hash_string(json_array_get(frames, i), 0);
    for (size_t i = 0; i < json_array_size(allocation); i++)
        signature->allocation = hash_string(json_array_get(allocation, i), signature->allocation);
    return kind && strlen(kind) < sizeof signature->kind && json_is_array(frames);
}

/* By way of JSON, so that a stored signature cannot differ from a fresh one. */
void signature_of(const struct crash *crash, struct signature *signature)
{
    json_t *json = signature_to_json(crash);
    signature_from_json(json, signature);
    json_decref(json);
}

void signature_name(const struct signature *signature, char name[SIGNATURE_NAME_SIZE])
{
    uint64_t hash =
        XXH3_64bits_withSeed(signature->places, signature->count * sizeof(uint64_t),
                             signature->site ^ (signature->count ? 0 : signature->allocation));
    snprintf(name, SIGNATURE_NAME_SIZE, "%s-%08" PRIx32, signature->kind, (uint32_t)hash);
}

static bool share_a_place(const struct signature *a, const struct signature *b)
{
    for (size_t i = 0; i < a->count; i++)
        for (size_t j = 0; j < b->count; j++)
            if (a->places[i] == b->places[j])
                return true;
    return false;
}

bool signature_matches(const struct signature *a, const struct signature *b)
{
    if (strcmp(a->kind, b->kind) != 0 || a->site != b->site)
        return false;
    if (!a->count || !b->count)
        return a->allocation == b->allocation && (a->allocation || a->count == b->count);
    /* One recursion may go round by several ways, as through a parser's lists and maps. */
    if (strcmp(a->kind, CRASH_STACK_EXHAUSTION) == 0)
        return share_a_place(a, b);
    return a->count == b->count && memcmp(a->places, b->places, a->count * sizeof(uint64_t)) == 0;
}

static bool is_runaway(const struct signature *signature)
{
    return strcmp(signature->kind, CRASH_TIMEOUT) == 0 ||
           strcmp(signature->kind, CRASH_OUT_OF_MEMORY) == 0;
}

/* Version 0.1.0 knew Rust and Go only as programs that abort, and took a jump into the heap
 * checker's addresses for an overflow. */
static bool has_former_kind(const struct signature *old, const struct signature *new)
{
    static const char *const changes[][2] = {
        {"abort", CRASH_PANIC},
        {"assertion", CRASH_PANIC},
        {"abort", CRASH_STACK_EXHAUSTION},
        {"abort", CRASH_OUT_OF_MEMORY},
        {"heap-buffer-overflow", "wild-jump"},
        {"heap-use-after-free", "wild-jump"},
    };
    for (size_t i = 0; i < COUNT_OF(changes) && old->predates_runtimes; i++)
        if (strcmp(old->kind, changes[i][0]) == 0 && strcmp(new->kind, changes[i][1]) == 0)
            return true;
    return false;
}

/* Without --stack and --globals, an overflow shows only by what it has damaged, anywhere. */
static bool is_seen_sooner(const struct signature *old, const struct signature *new)
{
    bool is_overflow = false;
    for (uint32_t kind = 0; kind < HEAP_KIND_COUNT; kind++)
        is_overflow |=
            heap_kind_is_of_variable(kind) && strcmp(new->kind, heap_kind_name(kind)) == 0;
    return is_overflow && strcmp(old->kind, new->kind) != 0 &&
           (old->predates_runtimes || strcmp(old->kind, "stack-smashing") == 0);
}

bool signature_resembles(const struct signature *a, const struct signature *b)
{
    if (is_seen_sooner(a, b))
        return true;
    /* Which limit a loop that allocates reaches first depends on the machine. */
    if (is_runaway(a) && is_runaway(b) && strcmp(a->kind, b->kind) != 0)
        return true;
    if (strcmp(a->kind, b->kind) != 0 && !has_former_kind(a, b))
        return false;
    /* The first place of a recursion is only the lowest, which a build may change. */
    if (strcmp(a->kind, CRASH_STACK_EXHAUSTION) == 0)
        return true;
    /* One is named by its allocation, and the other by where it showed. */
    if (!a->count != !b->count && a->allocation && b->allocation)
        return true;
    if (a->name && b->name)
        return a->name == b->name;
    return !a->function || !b->function || a->function == b->function;
}
