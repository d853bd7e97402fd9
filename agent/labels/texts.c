/* Models of the routines that compare and search. An expression covers more bytes than the routine
 * has looked at, as another input would take it further. Each is built from the last byte back. */
#include "agent/labels/internal.h"

enum {
    LONGEST_COMPARISON = 1024, /* bytes */
    LONGEST_SEARCH = 1024,
    SEARCH_AHEAD = 32, /* past where a search has ended in this run */
    LONGEST_PART = 64,
    PART_BUDGET = 8192, /* comparisons of bytes, in one search for a part */
    KNOWN_COMPARISONS = 1 << 12,
    CASE_BIT = 0x20,
};

static const struct value YES = {1, 0, 1}, NO = {0, 0, 1};

/* The upper half of a hash, above a label. */
static uint64_t *comparisons;

void texts_init(struct thread *thread)
{
    comparisons = labels_reserve(thread, KNOWN_COMPARISONS * sizeof *comparisons);
}

static struct value byte_at(uint64_t address)
{
    struct value byte = value_constant(0, 8);
    cells_read_byte(address, &byte);
    return byte;
}

static struct value is_nul(struct value byte)
{
    return value_with(LABEL_EQUAL, byte, 0);
}

static bool is_letter(uint64_t bits)
{
    return (bits | CASE_BIT) - 'a' < 26;
}

static struct value lower_case(struct value byte)
{
    struct value is_upper = value_with(LABEL_BELOW, value_with(LABEL_SUBTRACT, byte, 'A'), 26);
    return value_select(is_upper, value_with(LABEL_OR, byte, CASE_BIT), byte);
}

static struct value are_equal(struct value a, struct value b, unsigned traits)
{
    if (!(traits & MODEL_FOLDS_CASE))
        return value_apply(LABEL_EQUAL, a, b);
    if (a.label && b.label)
        return value_apply(LABEL_EQUAL, lower_case(a), lower_case(b));
    uint64_t ignored = is_letter(a.label ? b.bits : a.bits) ? CASE_BIT : 0;
    return value_apply(LABEL_EQUAL, value_with(LABEL_OR, a, ignored),
                       value_with(LABEL_OR, b, ignored));
}

static uint64_t bound_of(const struct routine_call *call, unsigned argument)
{
    return call->variant & MODEL_BOUNDED ? call->arguments[argument].bits : UINT64_MAX;
}

/* How many bytes some input could make it compare, or 0 if none of them has a label. They
 * are mixed into `hash`. */
static size_t compared_size(const struct routine_call *call, uint64_t *hash)
{
    bool is_text = call->variant & MODEL_TEXT, has_label = false;
    bool first_ended = false, second_ended = false;
    uint64_t limit = MIN(bound_of(call, 2), LONGEST_COMPARISON);
    size_t size = 0;
    for (struct value a, b; size < limit && cells_read_byte(call->arguments[0].bits + size, &a) &&
                            cells_read_byte(call->arguments[1].bits + size, &b);) {
        size++;
        has_label |= a.label || b.label;
        *hash = hash_mix(hash_mix(*hash, (uint64_t)a.label << 8 | a.bits),
                         (uint64_t)b.label << 8 | b.bits);
        first_ended |= !a.bits;
        second_ended |= !b.bits;
        if (!a.label && !b.label && !are_equal(a, b, call->variant).bits)
            break;
        if (is_text &&
            ((!a.label && !a.bits) || (!b.label && !b.bits) || (first_ended && second_ended)))
            break;
    }
    if (has_label && size == LONGEST_COMPARISON && bound_of(call, 2) > size)
        nodes_count_cut();
    return has_label ? size : 0;
}

/* Only the sign of the result is defined, so its size is taken to stay as it is. */
static struct value build_comparison(const struct routine_call *call, size_t size, int result)
{
    bool folds = call->variant & MODEL_FOLDS_CASE;
    struct value same = YES, below = NO;
    while (size--) {
        struct value a = byte_at(call->arguments[0].bits + size);
        struct value b = byte_at(call->arguments[1].bits + size);
        struct value equal = are_equal(a, b, call->variant);
        if (call->variant & MODEL_TEXT)
            same = value_apply(LABEL_OR, is_nul(b.label ? a : b), same);
        same = value_apply(LABEL_AND, equal, same);
        below = value_select(
            equal, below,
            value_apply(LABEL_BELOW, folds ? lower_case(a) : a, folds ? lower_case(b) : b));
    }
    struct value order = value_select(below, value_constant(result < 0 ? result : -1, 32),
                                      value_constant(result > 0 ? result : 1, 32));
    return value_select(same, value_constant(0, 32), order);
}

/* A program that looks names up makes the same comparisons again and again. */
struct value texts_compare(const struct routine_call *call, int result)
{
    uint64_t hash =
        hash_mix((uint64_t)label_generation << 8 | call->variant, (uint64_t)result << 32);
    size_t size = compared_size(call, &hash);
    if (!size || !events_allow_work(call->return_pc))
        return value_constant(result, 32);
    uint64_t *slot = &comparisons[hash % KNOWN_COMPARISONS], known = *slot;
    if (known >> 32 == hash >> 32 && (label_id)known)
        return value_of((label_id)known);
    struct value built = build_comparison(call, size, result);
    *slot = hash >> 32 << 32 | built.label;
    return built;
}

/* What a search looks through. */
struct haystack {
    uint64_t start;
    size_t size; /* 0 if it is not worth an expression */
};

/* `used` bytes have been looked at in this run, and at most `bound` may be. */
static struct haystack take_haystack(const struct routine_call *call, uint64_t used, uint64_t bound,
                                     bool has_label)
{
    struct haystack haystack = {call->arguments[0].bits};
    uint64_t limit = MIN(MIN(bound, LONGEST_SEARCH), MIN(used, LONGEST_SEARCH) + SEARCH_AHEAD);
    for (struct value byte;
         haystack.size < limit && cells_read_byte(haystack.start + haystack.size, &byte);) {
        haystack.size++;
        has_label |= byte.label != 0;
        if ((call->variant & MODEL_TEXT) && !byte.label && !byte.bits)
            break;
    }
    if (has_label && MIN(used, bound) > LONGEST_SEARCH)
        nodes_count_cut();
    if (!has_label || !events_allow_work(call->return_pc))
        haystack.size = 0;
    return haystack;
}

static struct value number(uint64_t bits)
{
    return value_constant(bits, 64);
}

static uint64_t text_size(uint64_t text, uint64_t limit)
{
    uint64_t size = 0;
    for (uint64_t bits; size < limit && machine_load(text + size, 1, &bits) && bits;)
        size++;
    return size;
}

struct value texts_measure(const struct routine_call *call, uint64_t result)
{
    struct haystack text = take_haystack(call, result + 1, bound_of(call, 1), false);
    struct value length = number(MAX(result, text.size));
    for (size_t i = text.size; i--;)
        length = value_select(is_nul(byte_at(text.start + i)), number(i), length);
    return length;
}

static struct value find_last_byte(const struct routine_call *call, struct value wanted)
{
    uint64_t bound = bound_of(call, 2);
    bool is_text = call->variant & MODEL_TEXT;
    uint64_t used = is_text ? text_size(call->arguments[0].bits, LONGEST_SEARCH) + 1 : bound;
    struct haystack data = take_haystack(call, used, bound, wanted.label);
    struct value found = number(0), goes_on = YES;
    for (size_t i = 0; i < data.size; i++) {
        struct value byte = byte_at(data.start + i);
        struct value is_hit = value_apply(LABEL_AND, goes_on, are_equal(byte, wanted, 0));
        found = value_select(is_hit, number(data.start + i), found);
        if (is_text)
            goes_on = value_apply(LABEL_AND, goes_on, value_not(is_nul(byte)));
    }
    return found;
}

struct value texts_find_byte(const struct routine_call *call, uint64_t result)
{
    struct value wanted = value_extract(call->arguments[1], 0, 8);
    if (call->variant & MODEL_BACKWARDS)
        return find_last_byte(call, wanted);
    uint64_t start = call->arguments[0].bits, bound = bound_of(call, 2);
    uint64_t used = result ? result - start + 1 : bound;
    if (!result && (call->variant & MODEL_TEXT))
        used = text_size(start, LONGEST_SEARCH) + 1;
    /* A labelled byte is sought in a set of characters, and any of them will do. */
    if (wanted.label)
        used = MAX(used, UINT8_MAX);
    struct haystack data = take_haystack(call, used, bound, wanted.label);
    struct value found = number(result - start >= data.size ? result : 0);
    for (size_t i = data.size; i--;) {
        struct value byte = byte_at(start + i);
        if (call->variant & MODEL_TEXT)
            found = value_select(is_nul(byte),
                                 number(call->variant & MODEL_GIVES_END ? start + i : 0), found);
        found = value_select(are_equal(byte, wanted, 0), number(start + i), found);
    }
    return found;
}

static bool has_labels(uint64_t address, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (byte_at(address + i).label)
            return true;
    return false;
}

/* strstr(text, part) or memmem(data, size, part, size). */
struct value texts_find_part(const struct routine_call *call, uint64_t result)
{
    bool is_text = call->variant & MODEL_TEXT;
    uint64_t start = call->arguments[0].bits, part = call->arguments[is_text ? 1 : 2].bits;
    uint64_t size = is_text ? text_size(part, LONGEST_PART + 1) : call->arguments[3].bits;
    if (!size || size > LONGEST_PART)
        return number(result);
    uint64_t bound = MIN(bound_of(call, 1), PART_BUDGET / size + size);
    uint64_t used = is_text ? text_size(start, LONGEST_SEARCH) + size : bound;
    struct haystack data =
        take_haystack(call, result ? result - start + size : used, bound, has_labels(part, size));
    size_t places = data.size >= size ? data.size - size + 1 : 0;
    struct value found = number(result - start >= places ? result : 0);
    for (size_t i = places; i--;) {
        struct value matches = YES;
        for (size_t k = size; k-- && (matches.label || matches.bits);)
            matches = value_apply(
                LABEL_AND, are_equal(byte_at(start + i + k), byte_at(part + k), call->variant),
                matches);
        if (is_text)
            found = value_select(is_nul(byte_at(start + i)), number(0), found);
        found = value_select(matches, number(start + i), found);
    }
    return found;
}

/* strspn, strcspn or strpbrk. The set is taken as it is. */
struct value texts_span(const struct routine_call *call, uint64_t result)
{
    _Alignas(uint64_t) uint8_t ends[UINT8_MAX + 1];
    bool is_complement = call->variant & MODEL_COMPLEMENT;
    memset(ends, !is_complement, sizeof ends);
    for (uint64_t at = call->arguments[1].bits, bits; machine_load(at, 1, &bits) && bits; at++)
        ends[bits] = is_complement;
    ends[0] = true;
    uint64_t origin = call->variant & MODEL_GIVES_POINTER ? call->arguments[0].bits : 0;
    uint64_t length =
        origin && !result ? text_size(call->arguments[0].bits, LONGEST_SEARCH) : result - origin;
    struct haystack text = take_haystack(call, length + 1, UINT64_MAX, false);
    struct value found = number(length >= text.size ? result : origin + text.size);
    for (size_t i = text.size; i--;) {
        struct value byte = byte_at(text.start + i);
        struct value entry = tables_index(ends, sizeof ends, value_resize(byte, 64, false), 1);
        found = value_select(value_extract(entry, 0, 1), number(origin + i), found);
        if (origin)
            found = value_select(is_nul(byte), number(0), found);
    }
    return found;
}
