/* The front for a program that runs without hwcov's agent, or before it comes. A fault in the arena
 * becomes a report, and every other SIGSEGV goes where the program wants it. */
#pragma once

void signals_init(void);
