/* What tells one fault from another: the kind, and a few places as module and offset. */
#pragma once

#include <jansson.h>

#include "triage/crash.h"

enum {
    SIGNATURE_DEPTH = 3,
    SIGNATURE_MAX_PLACES = 16,
    SIGNATURE_NAME_SIZE = CRASH_KIND_SIZE + sizeof "-12345678",
};

/* Points to nothing, so it outlives its crash. */
struct signature {
    char kind[CRASH_KIND_SIZE];
    /* Hashes of "module+0xOFFSET". None for a write that was found later. */
    uint64_t places[SIGNATURE_MAX_PLACES];
    size_t count;
    uint64_t allocation; /* a hash of where the block came from, or 0 */
    uint64_t site;       /* a hash of what else tells faults apart within a runtime, or 0 */
    /* For comparing across builds. */
    bool predates_runtimes; /* stored by version 0.1.0, which let their frames name a bucket */
    uint64_t name;          /* a hash of the first place's Go or Rust name, or 0 */
    uint64_t function;      /* a hash of the first place's symbol, or 0 */
    uint64_t shape;         /* of the code around the places */
};

/* The frames that name the fault, innermost first. Gives their number. */
size_t signature_frames(const struct crash *crash, struct frame frames[SIGNATURE_MAX_PLACES]);
void signature_of(const struct crash *crash, struct signature *signature);
/* KIND-HASH: the name of a new bucket. */
void signature_name(const struct signature *signature, char name[SIGNATURE_NAME_SIZE]);

/* Whether two crashes of one build belong in one bucket. */
bool signature_matches(const struct signature *a, const struct signature *b);
/* Whether two crashes of one input, in two builds, may be one fault. `a` is the stored one. */
bool signature_resembles(const struct signature *a, const struct signature *b);

/* The "signature" of crash.json. */
json_t *signature_to_json(const struct crash *crash);
bool signature_from_json(const json_t *json, struct signature *signature);
