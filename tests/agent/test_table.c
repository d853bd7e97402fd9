/* What the dispatcher takes for granted of each row. */
#include <unistd.h>

#include "tests/agent/host.h"

enum {
    NUMBERS = 1024
};

TestSuite(table, .init = host_init);

#define each_row(row)                                                                          \
    for (long number = 0; number < NUMBERS; number++)                                          \
        for (const struct syscall_row *row = syscall_row(number); (row) && (row)->number >= 0; \
             (row) = NULL)

static unsigned count_role(const struct syscall_row *row, enum argument_role role)
{
    unsigned count = 0;
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
        count += row->roles[i] == role;
    return count;
}

Test(table, a_number_leads_to_its_row)
{
    cr_assert_str_eq(syscall_row(SYS_read)->name, "read");
    cr_assert_str_eq(syscall_row(SYS_openat2)->name, "openat2");
    each_row (row)
        cr_expect_eq(row->number, number, "%s", row->name);
}

Test(table, an_unknown_call_reaches_the_kernel_and_invalidates_the_journal)
{
    const long numbers[] = {-1, NUMBERS, 1L << 32};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        cr_expect(syscall_row(numbers[i])->number < 0 &&
                  syscall_row(numbers[i])->undo == UNDO_NEVER);
    journal_begin();
    cr_assert_eq(PERFORM(getuid, 0), getuid());
    cr_assert(journal_is_recording());
    cr_assert_eq(host_perform((struct syscall){NUMBERS}), -ENOSYS);
    cr_assert(!journal_is_recording());
    cr_assert_eq(agent.channel->retire_detail, NUMBERS);
}

/* Without one, it would reach the user's files. */
Test(table, a_call_with_a_path_has_an_effect)
{
    each_row (row)
        cr_expect(!count_role(row, ARG_PATH) || row->effect != EFFECT_NONE, "%s", row->name);
}

Test(table, an_argument_that_needs_the_next_one_has_it)
{
    each_row (row) {
        for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++) {
            int next = i + 1 < SYSCALL_ARGUMENTS ? row->roles[i + 1] : -1;
            if (row->roles[i] == ARG_FOLDER)
                cr_expect_eq(next, ARG_PATH, "%s", row->name);
            if (row->roles[i] == ARG_BUFFER || row->roles[i] == ARG_VECTOR)
                cr_expect_eq(next, ARG_NONE, "%s", row->name);
        }
    }
}

Test(table, a_file_operation_has_its_descriptor_first_and_one_place_for_bytes)
{
    each_row (row) {
        if (row->operation != FILE_OTHER)
            cr_expect_eq(row->roles[0], row->operation == FILE_READ ? ARG_SOURCE_FD : ARG_FD, "%s",
                         row->name);
        if (row->operation == FILE_READ || row->operation == FILE_WRITE)
            cr_expect_eq(count_role(row, ARG_BUFFER) + count_role(row, ARG_VECTOR), 1, "%s",
                         row->name);
    }
}

Test(table, each_way_of_undoing_has_what_it_needs)
{
    each_row (row) {
        cr_expect(row->undo != UNDO_BY_HANDLER || row->handler, "%s", row->name);
        cr_expect(!count_role(row, ARG_FD_PAIR) || row->undo == UNDO_BY_CLOSING, "%s", row->name);
    }
}

Test(table, traits_of_waiting_agree_with_the_arguments)
{
    each_row (row) {
        unsigned limits = count_role(row, ARG_TIMEOUT) + count_role(row, ARG_TIMEOUT_US) +
                          count_role(row, ARG_TIMEOUT_MS);
        cr_expect_leq(limits, 1, "%s", row->name);
        if (row->traits & (TRAIT_TIMES_OUT_WITH_0 | TRAIT_TIMES_OUT_WITH_EAGAIN))
            cr_expect_eq(limits, 1, "%s", row->name);
        if (row->traits & TRAIT_NEVER_WAITS)
            cr_expect(!limits && !(row->traits & TRAIT_RESTARTS), "%s", row->name);
    }
}
