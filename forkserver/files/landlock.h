/* A guard for a program that runs without the agent, and is not expected to change any file. */
#pragma once

/* From Linux 5.13, keeps this process and its descendants from changing files other than devices.
 * Safe in a signal handler. */
void landlock_forbid_changes(void);
