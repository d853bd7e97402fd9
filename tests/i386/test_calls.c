/* The system calls and signals of 32-bit programs, against native runs. */
#include "tests/run/agreement.h"

#define CALLS "../i386/calls "
#define FRAMES "../i386/frames "

RUNS_AS_NATIVE(i386_calls, large_files, CALLS "large-files", 0)
RUNS_AS_NATIVE(i386_calls, vectors_and_locks, CALLS "vectors-and-locks", 0)
RUNS_AS_NATIVE(i386_calls, folders, CALLS "folders", 0)
RUNS_AS_NATIVE(i386_calls, sockets, CALLS "sockets", 0)
RUNS_AS_NATIVE(i386_calls, waits, CALLS "waits", 0)
RUNS_AS_NATIVE(i386_calls, clocks_and_limits, CALLS "clocks-and-limits", 0)
RUNS_AS_NATIVE(i386_calls, system_v, CALLS "system-v", 0)
RUNS_AS_NATIVE(i386_calls, threads, CALLS "threads", 0)
RUNS_AS_NATIVE(i386_calls, memory, CALLS "memory", 0)
RUNS_AS_NATIVE(i386_calls, large_heap, CALLS "large-heap", 0)

RUNS_AS_NATIVE(i386_signals, old_calls, FRAMES "old-calls", 0)
RUNS_AS_NATIVE(i386_signals, frames, FRAMES "frames", 0)
RUNS_AS_NATIVE(i386_signals, restorer, FRAMES "restorer", 0)
RUNS_AS_NATIVE(i386_signals, infos, FRAMES "infos", 0)
RUNS_AS_NATIVE(i386_signals, switches, FRAMES "switches", 0)
