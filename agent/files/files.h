/* Private files, as abi/files.h lays them out, and --input-path. */
#pragma once

#include "agent/world/world.h"

/* Makes private what the program has opened for writing so far. */
void files_init(struct thread *thread);
/* Has `next` do the call on the files that the run is to see. */
long files_perform(struct thread *thread, const struct syscall *call, syscall_handler next);
