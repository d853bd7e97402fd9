/* Comparisons that one write of a fuzzer cannot pass, as they are too long, or as the input needs
 * another size. They are cut into steps, each of which is an input to be reached. */
#pragma once

#include "abi/findings.h"
#include "base/vec.h"

/* An input of this size, with `bytes` at `at`, that is the logged one outside `free`. The rest must
 * stay because the wanted value may be a digest of it. */
struct step_goal {
    uint64_t name; /* the same for this step in any input */
    uint64_t hash; /* of what lies outside `free` */
    struct range free;
    uint32_t site, input_size, at, size;
    uint8_t bytes[COMPARED_STEP];
};

/* The input of a logged run. */
struct step_search {
    const uint8_t *input;
    size_t size;
    size_t budget; /* of bytes that may yet be searched */
    void (*post)(void *context, const struct step_goal *goal);
    void *context;
};

/* `goal` need not be well formed. */
bool step_is_reached(const struct step_goal *goal, const uint8_t *input, size_t size);

/* For a call that compares memory or strings. */
void steps_of_call(struct step_search *search, const struct compared_bytes *compared);
/* For pieces that one branch depends on, if they lie too far apart for one write. */
void steps_of_pieces(struct step_search *search, const struct compared_bytes *pieces, size_t count);
/* No NUL ends a C++ string. This gives the stretch of input that holds one, as it is and as it
 * should be, with the delimiter that has ended it. False if that is not found. */
bool step_to_delimit(struct step_search *search, const struct compared_bytes *compared,
                     struct compared_bytes *stretch);
