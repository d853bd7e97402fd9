/* The supervisor's side of --stack and --globals. They rest on the heap checker's library, whose
 * checked functions and reports they share. */
#pragma once

#include "forkserver/process/state.h"
#include "translator/translator.h"

/* Decides which of the two are on. Warns of one that is asked for and sees little here. */
int layouts_prepare(struct session *session);
void layouts_finish(struct session *session);
/* The file that holds the struct layout_table, or 0. */
int layouts_fd(const struct session *session);
/* Tells the program's checker. If `is_target`, warns of a check that was asked for, and that the
 * program gives nothing to work with. */
int layouts_attach(struct session *session, struct program *program, pid_t pid, bool is_target);
void layouts_configure(const struct session *session, struct translator_config *config);
/* Adds the layout with this key to that table. */
int layouts_add(struct session *session, const struct program *program, uint32_t space,
                uint64_t key);
