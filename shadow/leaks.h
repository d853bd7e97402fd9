/* Finds live blocks that no pointer leads to. */
#pragma once

/* Reports them, if there are any. Needs the lock. */
void leaks_check(void);
