/* What /proc tells of the kernel objects that the forkserver holds, for agent/snapshot/objects.c
 * and shared.c. */
#pragma once

#include "abi/snapshot.h"
#include "base/process.h"

/* Fills in the object at `file_count`, and adds its watches. */
void objects_describe(pid_t server, int fd, struct process_description *description);
/* Marks the described mappings that a fork would leave out or wipe. */
int objects_find_advice(pid_t server, struct process_description *description);
enum shared_content objects_judge_mapping(pid_t server, const struct mapping *mapping);
