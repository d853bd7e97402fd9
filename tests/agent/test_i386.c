/* The table of i386's system calls, against the agent's own. */
#include "arch/x86_64/i386/calls.h"
#include "tests/agent/host.h"

TestSuite(i386_table, .init = host_init);

/* Otherwise a handler would take a 32-bit struct for a 64-bit one. Later calls have one layout. */
Test(i386_table, a_call_that_the_agent_knows_is_listed)
{
    for (long number = 0; number < I386_pidfd_send_signal; number++) {
        struct i386_row row = i386_row(number);
        const struct syscall_row *wide = syscall_row(row.wide_number);
        cr_expect_eq(row.route != ROUTE_UNLISTED, wide->number >= 0, "%ld, %s", number, wide->name);
    }
}

/* The kernel would be handed the wide copy. */
Test(i386_table, a_call_that_is_passed_has_its_arguments_as_they_are)
{
    for (long number = 0; number <= I386_futex_waitv; number++)
        for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
            cr_expect(i386_row(number).route == ROUTE_WIDE || i386_row(number).arguments[i] == WORD,
                      "%ld", number);
}

Test(i386_table, every_layout_fits_its_buffer)
{
    for (enum layout layout = 0; layout < LAYOUTS; layout++)
        cr_expect_leq(layout_measure(layout).narrow, LARGEST_NARROW_LAYOUT, "%d", layout);
}
