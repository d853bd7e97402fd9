/* SPDX-License-Identifier: GPL-2.0 */
/* A model of the silicon of Intel PT (Intel SDM, volume 3, "Intel Processor Trace"), for tests in
 * an emulated guest only. Linux's own driver runs on it. It traces user mode, by single steps. */
#pragma once

#include <linux/irq_work.h>
#include <linux/percpu.h>
#include <linux/user-return-notifier.h>

#include <asm/msr-index.h>

#define MAX_FILTERS 4

enum kind {
    OTHER,
    DIRECT,
    CONDITIONAL,
    INDIRECT, /* returns too, as they are never compressed */
    SYSTEM_CALL,
};

/* As MODE.Exec has them. */
enum mode {
    MODE_NONE,
    MODE_64,
    MODE_32,
};

/* The trace unit of one CPU. */
struct unit {
    /* The MSRs. The byte count and the output pointers are kept apart. */
    u64 control, status, output_base;
    u32 byte_count, output_index, output_offset;
    u64 ranges[MAX_FILTERS][2];

    struct irq_work pmi;
    struct user_return_notifier on_return;
    bool packets_on; /* PacketEn */
    bool stepped;    /* the kernel was entered by our own trap */
    u64 ip, next;    /* the instruction that runs next, and for a conditional one its successor */
    enum kind kind;
    enum mode mode,
        told_mode; /* of that instruction; and in the last MODE.Exec, since TraceEn was set */
    u64 last_ip;
    u8 tnt; /* outcomes below a stop bit */
    unsigned tips;
};

DECLARE_PER_CPU(struct unit, units);

/* registers.c: what the driver sees. An access that would raise #GP is a kernel warning. */
extern bool broadwell;
int silicon_init(void);
void silicon_finish(void);
void silicon_cpuid(u32 leaf, u32 subleaf, u32 *eax, u32 *ebx, u32 *ecx, u32 *edx);
u64 silicon_read(u32 msr);
void silicon_write(u32 msr, u64 value);
void silicon_vmxon(void);

/* packets.c: from the execution of tasks to bytes. Start and stop follow TraceEn. */
int packets_init(void);
void packets_finish(void);
void packets_start(struct unit *unit);
void packets_stop(struct unit *unit);

/* output.c: from bytes to memory, by the ToPA tables. It is on while TriggerEn is set. */
void output_start(struct unit *unit);
bool output_is_on(const struct unit *unit);
void output_put(struct unit *unit, u64 bytes, unsigned count);
void output_fail(struct unit *unit);

/* packets.c: reads user code as the processor does. False if it is not there. */
bool packets_fetch(void *code, u64 ip, size_t size);

/* repeats.c: does the rounds of a repeated string instruction, but for its last and its faults. */
void repeats_hasten(struct pt_regs *regs);

/* driver.c */
void driver_on_pmi(struct irq_work *pmi);
