#pragma once

/* Calls back into the executable. */
int library_apply(int (*function)(int), int count);
/* Grows each time that the handler from the library's constructor gets SIGUSR1. */
int library_signals(void);
