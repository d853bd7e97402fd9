/* What the single-stepper needs to know of the architecture. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    STEPPER_FAILURE = 125
};

struct step_memo {
    uint8_t exclusive_bytes[16]; /* what the last load-exclusive read */
};

unsigned step_word_size(pid_t thread);
uint64_t step_pc(pid_t thread);
void step_set_pc(pid_t thread, uint64_t pc);
/* Where the breakpoint is that the thread has hit. */
uint64_t step_breakpoint_address(pid_t thread);
void step_fill_with_breakpoints(void *bytes, size_t size);
/* Whether the instruction is a conditional branch, or an indirect jump or call. */
bool step_is_decision(pid_t thread, uint64_t address);
/* Whether the SIGTRAP is for the program, rather than the end of a step. */
bool step_trap_is_programs(const siginfo_t *info);
/* Comes before each step, and does for the thread what it cannot do while it is stepped. `memo` is
 * the thread's own. */
void step_assist(pid_t thread, struct step_memo *memo);
/* Gives the word that the breakpoint replaced. */
long step_plant_breakpoint(pid_t thread, uint64_t address);
/* Puts the word back, and the thread, which has hit the breakpoint, before it. */
void step_lift_breakpoint(pid_t thread, uint64_t address, long word);
