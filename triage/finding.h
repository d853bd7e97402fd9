/* An input on its way into the store. */
#pragma once

#include "triage/earlier.h"

struct finding {
    /* From a file, or else met while another bucket's input was minimized. */
    const char *path;   /* borrowed */
    const char *met_in; /* that bucket's name; borrowed */
    const char *name;   /* as in struct testcase; borrowed */
    uint8_t *bytes;     /* only without a path */
    size_t size;
    uint64_t hash;
    time_t date;
    struct verdict verdict; /* no runs until it has been examined */
    enum earlier_need need;
};

typedef VEC(struct finding) finding_list;

/* Gives the bytes in new memory, and sets the size, the hash and the date. */
int finding_load(struct finding *finding, char **bytes);
/* Keeps a copy of the bytes, unless a smaller input with that signature is listed. */
int finding_list_offer(finding_list *list, const struct testcase *input,
                       const struct signature *signature, const char *met_in);
void finding_list_finish(finding_list *list);

/* A new index of a record's "originals", for the next function. */
json_t *finding_index_originals(const json_t *originals);
/* Lists a finding, unless it is listed. The entry of a file that has moved, as crashes do when
 * afl-fuzz resumes, gets the new path. */
void finding_add_original(const struct finding *finding, json_t *originals, json_t *index);
/* Brings the store's list of inputs that fail never, or only sometimes, up to date. */
int finding_list_update_unreproduced(const finding_list *list, json_t *unreproduced);
