#include "solver/sums.h"

#include <xxhash.h>

#include "abi/label_arithmetic.h"
#include "base/error.h"
#include "solver/parts.h"

enum {
    BYTE_VALUES = 256,
    MAX_BYTES = 64,
    MAX_EVALUATIONS = 10 << 20, /* of nodes */
    MAX_ADDITIONS = 30 << 20,
    SAMPLES = 4,
};

/* A choice of values, and how far each part then is from what is demanded. */
struct point {
    uint8_t values[MAX_BYTES];
    uint64_t errors[PARTS_MAX];
    double distance;
};

struct sums {
    struct formula *formula;
    struct parts parts;
    uint64_t masks[PARTS_MAX];
    label_id bytes[MAX_BYTES];
    size_t count;
    bool is_allowed[MAX_BYTES][BYTE_VALUES]; /* by the path */
    uint64_t *shares;                        /* by byte, value and part */
    uint64_t draws, additions;
};

static uint64_t draw(struct sums *sums)
{
    sums->draws++;
    return XXH3_64bits(&sums->draws, sizeof sums->draws);
}

static uint64_t *shares_of(const struct sums *sums, size_t byte, size_t value)
{
    return sums->shares + (byte * BYTE_VALUES + value) * sums->parts.count;
}

/* Adds how far each part has moved from its value in the run, times `sign`. */
static void add_changes(const struct sums *sums, uint64_t *changes, uint64_t sign)
{
    formula_evaluate(sums->formula);
    for (size_t i = 0; i < sums->parts.count; i++) {
        label_id part = sums->parts.items[i].label;
        changes[i] +=
            sign * (sums->formula->values.items[part] - sums->formula->nodes.items[part].value);
    }
}

/* Whether changing two sets of bytes does what changing each of them does. It flips only low bits,
 * so that most bytes stay digits, or letters. */
static bool seems_additive(struct sums *sums)
{
    uint64_t rest[PARTS_MAX] = {0}, sets = draw(sums) << 2 | 1, bits = draw(sums);
    for (unsigned chosen = 1; chosen <= 3; chosen++) {
        formula_reset(sums->formula);
        for (size_t i = 0; i < sums->count; i++)
            if (chosen >> (sets >> i & 1) & 1)
                sums->formula->values.items[sums->bytes[i]] ^= 1 + (bits >> i & 1);
        add_changes(sums, rest, chosen == 3 ? UINT64_MAX : 1);
    }
    for (size_t i = 0; i < sums->parts.count; i++)
        if (rest[i] & sums->masks[i])
            return false;
    return true;
}

static void measure_shares(struct sums *sums, size_t byte)
{
    struct formula *formula = sums->formula;
    formula_reset(formula);
    for (size_t value = 0; value < BYTE_VALUES; value++) {
        formula->values.items[sums->bytes[byte]] = value;
        add_changes(sums, shares_of(sums, byte, value), 1);
        bool is_allowed = true;
        for (size_t i = 1; i < formula->demands.count && is_allowed; i++)
            is_allowed = formula_meets(formula, &formula->demands.items[i]);
        sums->is_allowed[byte][value] = is_allowed;
    }
}

static double distance_with(struct sums *sums, const struct point *point, size_t byte, size_t value)
{
    const uint64_t *old = shares_of(sums, byte, point->values[byte]);
    const uint64_t *new = shares_of(sums, byte, value);
    double distance = 0;
    for (size_t i = 0; i < sums->parts.count; i++) {
        uint64_t error = point->errors[i] - old[i] + new[i];
        distance += (double)MIN(error & sums->masks[i], -error & sums->masks[i]);
    }
    sums->additions += sums->parts.count;
    return distance;
}

static void move(struct sums *sums, struct point *point, size_t byte, size_t value)
{
    point->distance = distance_with(sums, point, byte, value);
    for (size_t i = 0; i < sums->parts.count; i++)
        point->errors[i] +=
            shares_of(sums, byte, value)[i] - shares_of(sums, byte, point->values[byte])[i];
    point->values[byte] = value;
}

/* Changes one byte at a time, but for `held`, for as long as that comes nearer. */
static void descend(struct sums *sums, struct point *point, size_t held, uint64_t limit)
{
    size_t byte = draw(sums) % sums->count;
    for (size_t idle = 0; idle < sums->count && point->distance > 0 && sums->additions < limit;
         idle++, byte = (byte + 1) % sums->count)
        for (size_t value = 0; value < BYTE_VALUES && byte != held; value++)
            if (sums->is_allowed[byte][value] &&
                distance_with(sums, point, byte, value) < point->distance) {
                move(sums, point, byte, value);
                idle = 0;
            }
}

/* A carry needs one digit to get worse before the others can make up for it. Gives the byte. */
static size_t kick(struct sums *sums, struct point *point)
{
    size_t byte = draw(sums) % sums->count;
    uint8_t value = point->values[byte], step = draw(sums) % 2 ? 1 : UINT8_MAX;
    if (draw(sums) % 2)
        value += step * (draw(sums) % (1U << draw(sums) % 9));
    for (size_t i = 0; i < BYTE_VALUES; i++)
        if (sums->is_allowed[byte][value += step]) {
            move(sums, point, byte, value);
            break;
        }
    sums->additions += BYTE_VALUES;
    return byte;
}

static bool search(struct sums *sums, uint64_t limit)
{
    struct formula *formula = sums->formula;
    struct point best = {0};
    for (size_t i = 0; i < sums->count; i++)
        best.values[i] = formula->nodes.items[sums->bytes[i]].value;
    for (size_t i = 0; i < sums->parts.count; i++) {
        const struct demand *part = &sums->parts.items[i];
        best.errors[i] = formula->nodes.items[part->label].value - part->low;
    }
    move(sums, &best, 0, best.values[0]);
    descend(sums, &best, SIZE_MAX, limit);
    while (best.distance > 0 && sums->additions < limit) {
        struct point point = best;
        descend(sums, &point, kick(sums, &point), limit);
        if (point.distance <= best.distance)
            best = point;
    }
    formula_reset(formula);
    for (size_t i = 0; i < sums->count; i++)
        formula->values.items[sums->bytes[i]] = best.values[i];
    return formula_holds(formula);
}

int sums_solve(struct formula *formula, unsigned effort)
{
    struct sums sums = {formula};
    vec_each (variable, &formula->variables)
        if (formula->nodes.items[*variable].op == LABEL_INPUT && sums.count < MAX_BYTES)
            sums.bytes[sums.count++] = *variable;
    if (!sums.count || !parts_split(formula, &sums.parts) ||
        sums.count * BYTE_VALUES * formula->nodes.count > (size_t)MAX_EVALUATIONS * effort)
        return OUTCOME_UNKNOWN;
    for (size_t i = 0; i < sums.parts.count; i++)
        sums.masks[i] = label_mask(formula->nodes.items[sums.parts.items[i].label].width);
    for (int i = 0; i < SAMPLES; i++)
        if (!seems_additive(&sums))
            return OUTCOME_UNKNOWN;
    sums.shares = calloc(sums.count * BYTE_VALUES * sums.parts.count, sizeof *sums.shares);
    if (!sums.shares)
        return fail_memory();
    for (size_t byte = 0; byte < sums.count; byte++)
        measure_shares(&sums, byte);
    /* A few bytes have few combinations. */
    uint64_t limit =
        MIN((uint64_t)MAX_ADDITIONS, (uint64_t)BYTE_VALUES << MIN(3 * sums.count, 32U));
    bool is_solved = search(&sums, limit * effort);
    free(sums.shares);
    return is_solved ? OUTCOME_SOLVED : OUTCOME_UNKNOWN;
}
