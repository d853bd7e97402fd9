/* `hwcov afl` under the test client, in the test's scratch folder. */
#pragma once

#include <signal.h>
#include <sys/wait.h>

#include "tests/run/afl_client.h"
#include "tests/run/oracle.h"

/* `arguments` follow "hwcov afl". The input is the file "input"; the server and the target write to
 * "served.out" and "served.err". */
struct afl_client_options serving_options(const char *arguments);
/* The same, started by a command that execs its arguments. */
struct afl_client_options serving_options_under(const char *wrapper, const char *arguments);
void serve_with(struct afl_client *client, struct afl_client_options options);
void serve(struct afl_client *client, const char *arguments);
/* hwcov repeats a run only within its client's time limit. This shows it a long one, as afl-fuzz
 * would, in the scratch folder. */
void allow_repeats(void);
/* A whole run. Gives the exit code, or 128 plus the signal. */
int serve_input(struct afl_client *client, const char *text);
/* Waits until a file in the scratch folder holds `text`. */
void await_output(const char *name, const char *text);
/* Waits until the main thread of a process is in a state of /proc/PID/stat, such as 'S' or 'T'. */
void await_state(pid_t pid, char state);

/* Makes this test the parent of every process that its children leave behind. */
void adopt_orphans(void);
/* Fails unless all of them end, and hwcov has left no temporary folder. */
void assert_nothing_left(void);
