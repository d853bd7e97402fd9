/* An inlined memcmp compares in pieces, and branches once on them all. Getting one piece right
 * shows no progress, so the fuzzer has to be told of them together. */
#pragma once

#include "abi/findings.h"

enum {
    PIECE_JOININGS = 4,
    PIECE_NEIGHBOURS = 3,
    /* In sites, and in entries. Unoptimized code calls a function to read each field. */
    PIECE_MAX_DISTANCE = 8,
    SPAN_MAX_PIECES = 8,
    SPAN_MAX_SIZE = COMPARED_STEP,
};

struct compared_bytes piece_from_numbers(const struct compared_numbers *numbers);
/* Whether `second`, which was logged just after `first`, is the other half of one comparison. */
bool pieces_belong_together(const struct compared_bytes *first,
                            const struct compared_bytes *second);
/* Neither the order of the pieces is known, nor which operands go together; this gives each way. */
void pieces_join(const struct compared_bytes *first, const struct compared_bytes *second,
                 struct compared_bytes joined[PIECE_JOININGS]);
/* The halves of an ordered comparison of two words, as one. Operand `side` is the present value;
 * the other one is given as it is, and one less, and one more. */
void pieces_widen(const struct compared_numbers *low, const struct compared_numbers *high,
                  size_t side, struct compared_bytes wide[PIECE_NEIGHBOURS]);
/* The input holds a float that is compared as a double. If operand `side` may be one, this gives it
 * with the float nearest to the other operand, and with those on either side of that. */
bool piece_narrow(const struct compared_numbers *doubles, size_t side,
                  struct compared_numbers floats[PIECE_NEIGHBOURS]);
/* Cuts off the start that both operands share. False if that is nothing, or all. A fuzzer leaves
 * alone the bytes that steer a run, so it would not find the whole in what it may change. */
bool piece_keep_rest(struct compared_bytes *piece);

/* Fields that one branch depends on may lie apart. This looks for them in the input, and gives the
 * stretch that holds them, as it is and as it should be. False unless two can be put right. */
bool pieces_span(const struct compared_numbers *pieces, size_t count, const uint8_t *input,
                 size_t size, struct compared_bytes *span);
