/* The marks of --uninit, inside the target (abi/uninit.h). The agent has those of memory
 * (agent/uninit/). An architecture has those of registers, and what each instruction does with
 * them. Where that is not known, the result counts as written: a gap is never a false alarm. */
#pragma once

#include "abi/heap.h"
#include "abi/uninit.h"
#include "arch/following.h"

enum {
    MARKED_REGISTERS_SIZE = 1024, /* the room at a label_head's `state` */
};

/* ---- The agent defines these. ---- */

/* Of at most OPERAND_MAX_SIZE bytes. Gives the origin of the first that has a mark, or 0. */
uint64_t marks_load(uint64_t address, uint8_t *marks, size_t size);
void marks_store(uint64_t address, const uint8_t *marks, size_t size, uint64_t origin);
void marks_clear(uint64_t address, uint64_t size);
/* As a copy that goes upwards. */
void marks_copy(uint64_t to, uint64_t from, uint64_t size);
/* Returns only if this use is no finding. */
void marks_report(struct thread_head *head, enum heap_use use, uint64_t origin);

/* ---- The architecture defines these. ---- */

void machine_marks_clear(struct thread_head *head);
void machine_marks_step(struct thread_head *head, const struct label_site *site);
/* The origin of the low `size` bytes of a general register, or 0 if they have no mark. */
uint64_t machine_marks_origin(const struct thread_head *head, unsigned number, unsigned size);
/* The general register of a system call's argument. */
unsigned machine_syscall_register(unsigned index);
/* Clears the marks of the registers that a system call writes. */
void machine_marks_enter_kernel(struct thread_head *head);
/* Leaves a visit for agent_dispatch(), with the state before the site's instruction. */
_Noreturn void machine_abandon_visit(struct thread_head *head);
