/* What the files of --uninit share. */
#pragma once

#include "agent/uninit/uninit.h"
#include "arch/marks.h"

struct uninit_thread {
    _Alignas(64) uint8_t registers[MARKED_REGISTERS_SIZE];
    /* Of the last call of a string routine. */
    uint64_t return_pc, return_slot;
};

/* Something that the agent cannot see may write memory, so nothing is a finding. */
extern bool uninit_is_blind;

/* ---- marks.c ---- */

/* Gives the plane of zeros. */
uint8_t *marks_init(struct thread *thread);
uint8_t marks_of_byte(uint64_t address);
/* The origin of the first byte that has a mark, or 0. */
uint64_t marks_search(uint64_t address, uint64_t size);
/* With an origin of 0, each word is its own. */
void marks_set(uint64_t address, uint64_t size, uint64_t origin);
void marks_clear_origins(uint64_t address, uint64_t size);
void marks_clear_all(void);

/* ---- routines.c ---- */

void uninit_enter_routine(struct thread *thread, const struct label_site *site);
/* Whether the thread is within a string routine. */
bool uninit_is_in_routine(struct thread *thread);
