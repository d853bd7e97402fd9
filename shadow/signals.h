/* Turns a fault in the arena into a report. Every other SIGSEGV goes where the program wants it. */
#pragma once

void signals_init(void);
