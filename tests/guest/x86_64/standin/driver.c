// SPDX-License-Identifier: GPL-2.0
/* Linux's intel_pt driver, as tests/guest/fetch has unpacked it, with its CPUID and MSR
 * instructions led to the model. */
#include <linux/module.h>
#include <linux/perf_event.h>

#include <asm/msr.h>
#include <asm/processor.h>

#include "silicon.h"

#undef boot_cpu_has
#undef rdmsrl
#undef wrmsrl
#define boot_cpu_has(bit) ((bit) == X86_FEATURE_INTEL_PT || cpu_has(&boot_cpu_data, bit))
#define cpuid_count silicon_cpuid
#define rdmsrl(msr, value) ((value) = silicon_read(msr))
#define wrmsrl silicon_write
/* Only for the driver's first look, when every unit is alike. */
#define rdmsrl_safe_on_cpu(cpu, msr, value) (*(value) = silicon_read(msr), 0)

/* The kernel has a copy of the driver, which found no hardware, and has these exports. */
#undef EXPORT_SYMBOL_GPL
#undef arch_initcall
#undef pr_fmt
#define EXPORT_SYMBOL_GPL(name)
#define arch_initcall(function)

#include <arch/x86/events/intel/pt.c>

/* What the kernel does not export. The guest has no LBR or BTS, which would exclude PT, and no
 * counter that could take samples of the trace. */

long perf_output_copy_aux(struct perf_output_handle *aux, struct perf_output_handle *sample,
                          unsigned long from, unsigned long to)
{
    return -EOPNOTSUPP;
}

int x86_add_exclusive(unsigned int what)
{
    return 0;
}

void x86_del_exclusive(unsigned int what)
{
}

void perf_event_itrace_started(struct perf_event *event)
{
    event->attach_state |= PERF_ATTACH_ITRACE;
}

void driver_on_pmi(struct irq_work *pmi)
{
    intel_pt_interrupt();
}

/* What KVM does on each CPU as it starts and stops. */
static void switch_vmx(void *on)
{
    intel_pt_handle_vmx(*(bool *)on);
    if (*(bool *)on)
        silicon_vmxon();
}

static int set_suppressed(const char *text, const struct kernel_param *parameter)
{
    bool *on = parameter->arg, was_on = *on;
    int result = param_set_bool(text, parameter);
    if (*on != was_on)
        on_each_cpu(switch_vmx, on, true);
    return result;
}

static bool suppressed;
module_param_call(suppressed, set_suppressed, param_get_bool, &suppressed, 0644);
MODULE_PARM_DESC(suppressed, "a hypervisor is active");

static int __init standin_init(void)
{
    int result = silicon_init();
    if (result < 0)
        return result;
    pt_pmu.pmu.module = THIS_MODULE;
    result = pt_init();
    if (result < 0)
        silicon_finish();
    return result;
}

static void __exit standin_exit(void)
{
    perf_pmu_unregister(&pt_pmu.pmu);
    silicon_finish();
    /* Buffers are freed after a grace period, by the driver. */
    rcu_barrier();
}

module_init(standin_init);
module_exit(standin_exit);
MODULE_DESCRIPTION("The intel_pt driver on a model of its hardware, for tests");
MODULE_LICENSE("GPL");
