/* The surest evidence comes first, and each match is evidence for the functions around it:
 *
 *   1. a symbol, or code, that only one function on each side has;
 *   2. the same place in the calls of two equal functions, or equal code right beside a match;
 *   3. similar features, callers, callees and neighbours, with a threshold that sinks by steps.
 *
 * Two functions whose symbols differ are matched only if their code is the same. */
#include "coverage/versions/matching.h"

#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/search.h"
#include "image/symbols.h"

/* Parts of a score, beside the similarity of 0 to 1. */
#define WORTH_OF_CALLS 0.4
#define WORTH_OF_NEIGHBOUR 0.1 /* on each side */
/* Small functions are alike by chance. At this weight, the similarity counts half. */
#define TELLING_WEIGHT 8.0
#define LEAST_SIMILARITY 0.15
#define LEAST_SIMILARITY_IN_PLACE 0.35

static const double thresholds[] = {1.1, 0.9, 0.75, 0.62, 0.52};

enum {
    MAX_LIST = 128,         /* callers or callees that still make candidates */
    MAX_GAP = 12,           /* functions from a matched neighbour */
    MAX_ALL_PAIRS = 100000, /* up to which all are candidates */
    MAX_ROUNDS = 16,        /* at one threshold */
};

#define SEVERAL UINT64_MAX

struct choice {
    uint32_t function;
    double score;
};

struct matcher {
    struct matching *matching;
    const struct shapes *old, *new;
    size_t counts[2], matches;
    struct choice *choices[2]; /* the best of this round */
    uint32_t *scored_for;      /* by new function: one more than the last old one to score it */
    struct table texts; /* the unmatched new function that has a string, plus 1; or SEVERAL */
};

static uint32_t partner_of(const struct matcher *matcher, enum version side, uint32_t function)
{
    return matcher->matching->partners[side][function].function;
}

static bool is_free(const struct matcher *matcher, enum version side, uint64_t function)
{
    return function < matcher->counts[side] && partner_of(matcher, side, function) == PROFILE_NONE;
}

static bool are_equal(const struct matcher *matcher, uint32_t old, uint32_t new)
{
    return matcher->old->functions[old].code == matcher->new->functions[new].code;
}

static void match(struct matcher *matcher, uint32_t old, uint32_t new, bool is_by_symbol)
{
    matcher->matching->partners[VERSION_OLD][old] = (struct partner){new, is_by_symbol};
    matcher->matching->partners[VERSION_NEW][new] = (struct partner){old, is_by_symbol};
    matcher->matches++;
}

static const char *symbol_of(const struct shapes *shapes, uint32_t function)
{
    return shapes->module->functions.items[function].symbol;
}

/* Without what a compiler appends to a clone, and without Rust's hash. */
static size_t stem_length(const char *symbol)
{
    static const char rust_hash[] = "17h0123456789abcdefE";
    size_t length = strlen(symbol), hash = strlen(rust_hash);
    if (length > hash && strncmp(symbol + length - hash, rust_hash, strlen("17h")) == 0)
        return length - hash;
    return strcspn(symbol, ".");
}

/* A C++ function keeps the start of its symbol when its parameters change. */
static bool may_be_versions(const struct matcher *matcher, uint32_t old, uint32_t new)
{
    const char *a = symbol_of(matcher->old, old), *b = symbol_of(matcher->new, new);
    if (!a || !b || (stem_length(a) == stem_length(b) && strncmp(a, b, stem_length(a)) == 0))
        return true;
    char *names[] = {symbols_demangle(a), symbols_demangle(b)};
    size_t length = names[0] ? strcspn(names[0], "(") : 0;
    bool agree = length && names[1] && names[0][length] && !strncmp(names[0], names[1], length + 1);
    free(names[0]);
    free(names[1]);
    return agree;
}

/* ---- Keys that only one function has. 0 is no key. ---- */

typedef uint64_t (*key_maker)(const struct matcher *matcher, enum version side, uint32_t function);

static uint64_t symbol_key(const struct matcher *matcher, enum version side, uint32_t function)
{
    const char *symbol = symbol_of(&matcher->matching->sides[side], function);
    return symbol ? XXH3_64bits(symbol, strlen(symbol)) : 0;
}

static uint64_t code_key(const struct matcher *matcher, enum version side, uint32_t function)
{
    return matcher->matching->sides[side].functions[function].code;
}

/* Many small functions differ only in what they call. */
static uint64_t calls_key(const struct matcher *matcher, enum version side, uint32_t function)
{
    const struct shapes *shapes = &matcher->matching->sides[side];
    const struct shape *shape = &shapes->functions[function];
    uint64_t key = shape->code;
    for (size_t i = shape->links.start; i < shape->links.end; i++) {
        uint32_t callee = shapes->links.items[i].function;
        uint32_t partner = partner_of(matcher, side, callee);
        key = shape_mix(key, side == VERSION_OLD || partner == PROFILE_NONE ? partner : callee);
    }
    return key;
}

static int match_by_key(struct matcher *matcher, key_maker make_key)
{
    struct table owners = {0}; /* by key and side: the function plus 1, or SEVERAL */
    int result = 0;
    for (enum version side = VERSION_OLD; side <= VERSION_NEW; side++) {
        for (uint32_t i = 0; i < matcher->counts[side] && result == 0; i++) {
            uint64_t key = is_free(matcher, side, i) ? make_key(matcher, side, i) : 0;
            if (key)
                result =
                    table_set(&owners, key, side, table_find(&owners, key, side) ? SEVERAL : i + 1);
        }
    }
    table_each (old, &owners) {
        const uint64_t *new = table_find(&owners, old->first, VERSION_NEW);
        if (result == 0 && old->second == VERSION_OLD && old->value != SEVERAL && new &&
            *new != SEVERAL)
            match(matcher, old->value - 1, *new - 1, make_key == symbol_key);
    }
    table_finish(&owners);
    return result;
}

/* ---- Places ---- */

static void follow_links(struct matcher *matcher, uint32_t old, uint32_t new)
{
    struct range ours = matcher->old->functions[old].links;
    struct range theirs = matcher->new->functions[new].links;
    for (; ours.start < ours.end && theirs.start < theirs.end; ours.start++, theirs.start++) {
        uint32_t a = matcher->old->links.items[ours.start].function;
        uint32_t b = matcher->new->links.items[theirs.start].function;
        if (is_free(matcher, VERSION_OLD, a) && is_free(matcher, VERSION_NEW, b) &&
            (are_equal(matcher, a, b) ||
             (shapes_similarity(matcher->old, a, matcher->new, b) >= LEAST_SIMILARITY_IN_PLACE &&
              may_be_versions(matcher, a, b))))
            match(matcher, a, b, false);
    }
}

static void follow_order(struct matcher *matcher, int step)
{
    size_t count = matcher->counts[VERSION_OLD];
    for (size_t i = 0; i < count; i++) {
        uint32_t old = step > 0 ? i : count - 1 - i, new = partner_of(matcher, VERSION_OLD, old);
        if (new != PROFILE_NONE && is_free(matcher, VERSION_OLD, old + step) &&
            is_free(matcher, VERSION_NEW, new + step) && are_equal(matcher, old + step, new + step))
            match(matcher, old + step, new + step, false);
    }
}

static int match_surely(struct matcher *matcher)
{
    int result = 0;
    for (size_t before = SIZE_MAX; result == 0 && before != matcher->matches;) {
        before = matcher->matches;
        result = match_by_key(matcher, calls_key);
        for (uint32_t old = 0; old < matcher->counts[VERSION_OLD]; old++) {
            uint32_t new = partner_of(matcher, VERSION_OLD, old);
            if (new != PROFILE_NONE && are_equal(matcher, old, new))
                follow_links(matcher, old, new);
        }
        if (before == matcher->matches) {
            follow_order(matcher, 1);
            follow_order(matcher, -1);
        }
    }
    return result;
}

/* ---- Scores ---- */

struct overlap {
    unsigned common, all; /* of those that have partners */
};

static void add_overlap(const struct matcher *matcher, struct range ours, struct range theirs,
                        struct overlap *overlap)
{
    const uint32_t *list = matcher->new->neighbours.items + theirs.start;
    size_t count = theirs.end - theirs.start;
    for (size_t i = 0; i < count; i++)
        overlap->all += !is_free(matcher, VERSION_NEW, list[i]);
    for (size_t i = ours.start; i < ours.end; i++) {
        uint32_t partner = partner_of(matcher, VERSION_OLD, matcher->old->neighbours.items[i]);
        size_t place = array_partition(list, count, each, *each < partner);
        overlap->all += partner != PROFILE_NONE;
        overlap->common += place < count && list[place] == partner;
    }
}

static bool are_matched(const struct matcher *matcher, uint32_t old, uint32_t new)
{
    return old < matcher->counts[VERSION_OLD] &&
           new != PROFILE_NONE &&partner_of(matcher, VERSION_OLD, old) == new;
}

static double score_of(const struct matcher *matcher, uint32_t old, uint32_t new)
{
    const struct shape *a = &matcher->old->functions[old], *b = &matcher->new->functions[new];
    double weight = (a->weight + b->weight) / 2.0;
    if (MIN(a->weight, b->weight) < LEAST_SIMILARITY * weight)
        return 0;
    double similarity = shapes_similarity(matcher->old, old, matcher->new, new);
    if (similarity < LEAST_SIMILARITY)
        return 0;
    struct overlap calls = {0};
    add_overlap(matcher, a->callers, b->callers, &calls);
    add_overlap(matcher, a->callees, b->callees, &calls);
    int neighbours =
        are_matched(matcher, old - 1, new - 1) + are_matched(matcher, old + 1, new + 1);
    return similarity * weight / (weight + TELLING_WEIGHT) +
           WORTH_OF_CALLS * 2 * calls.common / (calls.all + 1) + WORTH_OF_NEIGHBOUR * neighbours;
}

static void consider(struct matcher *matcher, uint32_t old, uint64_t new)
{
    if (!is_free(matcher, VERSION_NEW, new) || matcher->scored_for[new] == old + 1)
        return;
    matcher->scored_for[new] = old + 1;
    double score = score_of(matcher, old, new);
    struct choice *ours = &matcher->choices[VERSION_OLD][old];
    struct choice *theirs = &matcher->choices[VERSION_NEW][new];
    if ((score <= ours->score && score <= theirs->score) || !may_be_versions(matcher, old, new))
        return;
    if (score > ours->score)
        *ours = (struct choice){new, score};
    if (score > theirs->score)
        *theirs = (struct choice){old, score};
}

/* The callees of the partners of its callers, or the other way round. */
static void consider_by_calls(struct matcher *matcher, uint32_t old, bool by_callers)
{
    const struct shape *shape = &matcher->old->functions[old];
    struct range ours = by_callers ? shape->callers : shape->callees;
    for (size_t i = ours.start; i < MIN(ours.end, ours.start + MAX_LIST); i++) {
        uint32_t partner = partner_of(matcher, VERSION_OLD, matcher->old->neighbours.items[i]);
        if (partner == PROFILE_NONE)
            continue;
        const struct shape *other = &matcher->new->functions[partner];
        struct range theirs = by_callers ? other->callees : other->callers;
        for (size_t j = theirs.start; j < theirs.end && theirs.end - theirs.start <= MAX_LIST; j++)
            consider(matcher, old, matcher->new->neighbours.items[j]);
    }
}

static void consider_by_order(struct matcher *matcher, uint32_t old, int step)
{
    uint32_t anchor = old;
    for (int i = 0; i < MAX_GAP && is_free(matcher, VERSION_OLD, anchor); i++)
        anchor -= step;
    if (anchor >= matcher->counts[VERSION_OLD] || is_free(matcher, VERSION_OLD, anchor))
        return;
    uint32_t new = partner_of(matcher, VERSION_OLD, anchor);
    for (int i = 0; i < MAX_GAP; i++)
        consider(matcher, old, new += step);
}

static void consider_by_texts(struct matcher *matcher, uint32_t old)
{
    struct range features = matcher->old->functions[old].features;
    for (size_t i = features.start; i < features.end; i++) {
        struct feature feature = matcher->old->features.items[i];
        const uint64_t *owner = feature.weight == FEATURE_WEIGHT_TEXT
                                    ? table_find(&matcher->texts, feature.hash, 0)
                                    : NULL;
        if (owner && *owner != SEVERAL)
            consider(matcher, old, *owner - 1);
    }
}

static int index_texts(struct matcher *matcher)
{
    table_clear(&matcher->texts);
    for (uint32_t new = 0; new < matcher->counts[VERSION_NEW]; new ++) {
        struct range features = matcher->new->functions[new].features;
        for (size_t i = features.start; i < features.end && is_free(matcher, VERSION_NEW, new);
             i++) {
            struct feature feature = matcher->new->features.items[i];
            if (feature.weight != FEATURE_WEIGHT_TEXT)
                continue;
            uint64_t *owner = table_insert(&matcher->texts, feature.hash, 0);
            if (!owner)
                return -ERROR_MEMORY;
            *owner = !*owner || *owner == new + 1 ? new + 1 : SEVERAL;
        }
    }
    return 0;
}

/* Matches those that are each other's best. */
static int match_by_score(struct matcher *matcher, double threshold)
{
    const size_t *counts = matcher->counts;
    for (enum version side = VERSION_OLD; side <= VERSION_NEW; side++)
        memset(matcher->choices[side], 0, counts[side] * sizeof(struct choice));
    memset(matcher->scored_for, 0, counts[VERSION_NEW] * sizeof *matcher->scored_for);
    bool are_few =
        (counts[VERSION_OLD] - matcher->matches) * (counts[VERSION_NEW] - matcher->matches) <=
        MAX_ALL_PAIRS;
    int result = index_texts(matcher);
    for (uint32_t old = 0; old < counts[VERSION_OLD] && result == 0; old++) {
        if (!is_free(matcher, VERSION_OLD, old))
            continue;
        consider_by_order(matcher, old, 1);
        consider_by_order(matcher, old, -1);
        consider_by_calls(matcher, old, true);
        consider_by_calls(matcher, old, false);
        consider_by_texts(matcher, old);
        for (uint32_t new = 0; are_few &&new < counts[VERSION_NEW]; new ++)
            consider(matcher, old, new);
    }
    for (uint32_t old = 0; old < counts[VERSION_OLD]; old++) {
        struct choice best = matcher->choices[VERSION_OLD][old];
        if (best.score >= threshold && matcher->choices[VERSION_NEW][best.function].function == old)
            match(matcher, old, best.function, false);
    }
    return result;
}

/* Nothing tells these apart, so their order has to do. */
static int match_copies(struct matcher *matcher)
{
    struct table olds = {0};  /* by key and rank */
    struct table taken = {0}; /* the last rank, by key and side */
    int result = 0;
    for (enum version side = VERSION_OLD; side <= VERSION_NEW; side++) {
        for (uint32_t i = 0; i < matcher->counts[side] && result == 0; i++) {
            if (!is_free(matcher, side, i))
                continue;
            uint64_t key = code_key(matcher, side, i), *rank = table_insert(&taken, key, side);
            const uint64_t *old = rank ? table_find(&olds, key, ++*rank) : NULL;
            if (!rank)
                result = -ERROR_MEMORY;
            else if (side == VERSION_OLD)
                result = table_set(&olds, key, *rank, i);
            else if (old && may_be_versions(matcher, *old, i))
                match(matcher, *old, i, false);
        }
    }
    table_finish(&olds);
    table_finish(&taken);
    return result;
}

static int match_all(struct matcher *matcher)
{
    int result = match_by_key(matcher, symbol_key) ?: match_by_key(matcher, code_key);
    result = result ?: match_surely(matcher);
    for (size_t level = 0; level < COUNT_OF(thresholds); level++) {
        size_t before = SIZE_MAX;
        for (int round = 0; round < MAX_ROUNDS && result == 0 && before != matcher->matches;
             round++) {
            before = matcher->matches;
            result = match_by_score(matcher, thresholds[level]) ?: match_surely(matcher);
        }
    }
    return result ?: match_copies(matcher);
}

int matching_init(struct matching *matching, const struct shapes sides[2])
{
    *matching = (struct matching){sides};
    struct matcher matcher = {matching, &sides[VERSION_OLD], &sides[VERSION_NEW]};
    bool has_memory = true;
    for (enum version side = VERSION_OLD; side <= VERSION_NEW; side++) {
        size_t count = matcher.counts[side] = sides[side].module->functions.count;
        matching->partners[side] = calloc(count + 1, sizeof(struct partner));
        matcher.choices[side] = calloc(count + 1, sizeof(struct choice));
        has_memory &= matching->partners[side] && matcher.choices[side];
        for (size_t i = 0; i < count && has_memory; i++)
            matching->partners[side][i].function = PROFILE_NONE;
    }
    matcher.scored_for = calloc(matcher.counts[VERSION_NEW] + 1, sizeof *matcher.scored_for);
    int result = has_memory && matcher.scored_for ? match_all(&matcher) : fail_memory();
    free(matcher.choices[VERSION_OLD]);
    free(matcher.choices[VERSION_NEW]);
    free(matcher.scored_for);
    table_finish(&matcher.texts);
    return result;
}

void matching_finish(struct matching *matching)
{
    free(matching->partners[VERSION_OLD]);
    free(matching->partners[VERSION_NEW]);
}
