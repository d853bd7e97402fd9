/* Runs the cases of instructions.S, and shows what each has left. */
#include <stdio.h>

#include "../programs/show.h"

struct state {
    uint64_t registers[4], vector[4], memory[4], conditions;
};

uint8_t input[320];
struct state state;

void run_cases(void);
void report(const char *name, uint64_t defined);

#define SHOW_FOUR(words) \
    (show(name, (words)[0]), show(name, (words)[1]), show(name, (words)[2]), show(name, (words)[3]))

/* `defined` has a byte of ones for each condition that the manual defines. */
void report(const char *name, uint64_t defined)
{
    SHOW_FOUR(state.registers);
    SHOW_FOUR(state.vector);
    SHOW_FOUR(state.memory);
    show(name, state.conditions & defined);
    __asm__ volatile("");
}

int main(void)
{
    show_read(input, sizeof input);
    run_cases();
    return 0;
}
