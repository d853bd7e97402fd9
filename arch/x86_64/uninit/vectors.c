/* Marks through vector and floating-point instructions, lane by lane.
 *
 * What gathers a bit from each lane counts as written. Correct code does that with bytes past the
 * end of its data, and even branches on them, before it drops them. */
#include "arch/x86_64/uninit/run.h"

static bool lane_has_marks(const union marks *marks, unsigned at, unsigned size)
{
    for (unsigned i = at; i < at + size; i++)
        if (marks->bytes[i])
            return true;
    return false;
}

static void mark_lane(struct run *run, unsigned at, unsigned size)
{
    memset(run->results[0].bytes + at, UINT8_MAX, size);
}

static void run_shuffle(struct run *run)
{
    for (unsigned at = 0; at < run->step->operands[0].size; at++) {
        unsigned from = shuffle_source(run->step, at), index = 1 + from / VECTOR_SIZE;
        if (index <= 2 && index < run->step->count)
            run->results[0].bytes[at] = run->sources[index].bytes[from % VECTOR_SIZE];
    }
}

static void run_byte_permutation(struct run *run)
{
    union marks control;
    run_read(run, 2, &control);
    for (unsigned at = 0; at < run->step->operands[0].size; at++)
        if (control.bytes[at] <= INT8_MAX)
            run->results[0].bytes[at] =
                run->sources[1].bytes[at / HALF * HALF + control.bytes[at] % HALF];
}

static void run_logic(struct run *run)
{
    unsigned op = run->step->variant;
    union marks a, b;
    run_read(run, 1, &a);
    run_read(run, 2, &b);
    for (unsigned i = 0; i < COUNT_OF(a.words); i++) {
        uint64_t first = run->sources[1].words[i], second = run->sources[2].words[i];
        /* The bits of each that leave the result to the other. */
        uint64_t open_a = op == LABEL_AND ? a.words[i] : ~a.words[i];
        uint64_t open_b = op == LABEL_OR ? ~b.words[i] : b.words[i];
        run->results[0].words[i] =
            (first | second) &
            (op == LABEL_XOR ? UINT64_MAX : (first | open_a) & (second | open_b));
    }
}

static bool takes_one_source(unsigned kind)
{
    return kind == LABEL_FLOAT_ROOT || kind == LANE_FLOAT_ROUND;
}

/* Of `size` bytes. Narrow integers are often packed into wider lanes, so those carry only upwards.
 */
static void run_lanes(struct run *run, unsigned size)
{
    const struct step *step = run->step;
    unsigned kind = step->variant;
    bool is_real = (kind >= LABEL_FLOAT_ADD && kind <= LABEL_FLOAT_ROOT) ||
                   (kind >= LANE_FLOAT_LEAST && kind <= LANE_FLOAT_ROUND);
    bool carries = kind == LABEL_ADD || kind == LABEL_SUBTRACT;
    if (!is_real && !carries)
        return;
    for (unsigned index = 1; index < MIN(step->count, 3); index++) {
        if (index == 1 && step->semantic == SEMANTIC_SCALAR && takes_one_source(kind))
            continue;
        for (unsigned at = 0; at < size; at++) {
            unsigned below = at % step->lane;
            if (run->sources[index].bytes[at] && is_real)
                mark_lane(run, at - below, step->lane);
            else if (run->sources[index].bytes[at])
                mark_lane(run, at, step->lane - below);
        }
    }
}

static void run_packed(struct run *run)
{
    const struct step *step = run->step;
    const struct operand *a = &step->operands[1], *b = a + 1;
    unsigned kind = step->variant;
    if (kind == LANE_AND_NOT && a->kind == b->kind && a->base == b->base)
        return;
    if (kind == LABEL_AND || kind == LABEL_OR || kind == LABEL_XOR || kind == LANE_AND_NOT)
        run_logic(run);
    else
        run_lanes(run, step->operands[0].size);
}

static void run_conversion(struct run *run)
{
    const struct step *step = run->step;
    const struct operand *from = &step->operands[step->count - 1];
    if (step->variant & CONVERT_PACKED)
        return;
    unsigned size = from->size;
    if (from->kind == OPERAND_VECTOR)
        size = step->variant == CONVERT_REAL ? sizeof(float) + sizeof(double) - step->lane
                                             : step->lane;
    if (lane_has_marks(&run->sources[step->count - 1], 0, size))
        mark_lane(run, 0, step->operands[0].kind == OPERAND_VECTOR ? step->lane : sizeof(uint64_t));
}

void run_vectors(struct run *run)
{
    const struct step *step = run->step;
    switch (step->semantic) {
    case SEMANTIC_SHUFFLE:
        run_shuffle(run);
        break;
    case SEMANTIC_PERMUTE:
        if (step->lane == 1)
            run_byte_permutation(run);
        break;
    case SEMANTIC_LANES:
        run_packed(run);
        break;
    case SEMANTIC_SCALAR:
        run_lanes(run, step->lane);
        break;
    case SEMANTIC_FUSED:
        for (unsigned i = 0; i < step->count; i++)
            if (lane_has_marks(&run->sources[i], 0, step->lane))
                mark_lane(run, 0, step->lane);
        break;
    case SEMANTIC_CONVERT:
        run_conversion(run);
        break;
    case SEMANTIC_COMPARE_REALS:
        if (lane_has_marks(run->sources, 0, step->lane) ||
            lane_has_marks(run->sources + 1, 0, step->lane))
            run->doubts = UINT8_MAX;
        break;
    default:
        break;
    }
}
