/* The system calls and signals of 32-bit programs, against native runs. */
#include <elf.h>
#include <sys/stat.h>

#include "base/file.h"
#include "tests/reset/bed.h"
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

Test(i386_calls, are_patched_in_the_vdso)
{
    const char *command =
        "HWCOV_SECCOMP=1 " HWCOV " run --source none --clock fixed -- " PROGRAMS CALLS "sleeps";
    cr_assert_str_eq(shell("%s", command).out, "few\n");
    cr_assert_str_eq(shell("HWCOV_NO_PATCHES=1 %s", command).out, "many\n");
}

/* Linkers of today always write that header, so it becomes a PT_NULL. */
Test(i386_calls, an_old_program_may_run_its_data)
{
    size_t size;
    char *bytes = (char *)read_file(PROGRAMS "../i386/calls", &size);
    const Elf32_Ehdr *header = (const Elf32_Ehdr *)bytes;
    Elf32_Phdr *segments = (Elf32_Phdr *)(bytes + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_GNU_STACK)
            segments[i].p_type = PT_NULL;
    assert_ok(file_write(scratch("old"), bytes, size));
    cr_assert_eq(chmod(scratch("old"), 0700), 0);
    assert_runs_as_native("./old runs-data", 0);
}

Test(i386_calls, a_local_descriptor_is_part_of_the_snapshot)
{
    if (shell("echo a | " PROGRAMS CALLS "local-descriptor").code != 0)
        cr_skip_test("this kernel has no modify_ldt");
    for (enum source_kind source = SOURCE_SOFT; source <= SOURCE_NONE; source++) {
        static struct bed bed;
        bed_init(&bed, (struct target){ARGV(PROGRAMS "../i386/calls", "local-descriptor"),
                                       .source = source, .reset = RESET_SNAPSHOT,
                                       .start = START_KIND_AUTO});
        pid_t worker = bed_pid(&bed);
        cr_assert_str_eq(bed_run(&bed, "a"), "a");
        cr_assert_str_eq(bed_run(&bed, "b"), "b");
        cr_assert_eq(bed_pid(&bed), worker);
        bed_finish(&bed);
    }
}

Test(i386_calls, under_hwcovs_own_filter)
{
    const char *const commands[] = {CALLS "sockets", CALLS "threads", FRAMES "frames"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *command = format(PROGRAMS "%s", commands[i]);
        assert_same_outcome(
            run_under("env HWCOV_SECCOMP=1 " HWCOV " run --source none --", command),
            run_under("", command), command);
    }
}

/* Each way to learn the size, then a vector and an offset in two registers. */
Test(slow_i386_calls, pass_labels_on)
{
    const char *const ways[] = {"statx", "fstat64", "fstat", "llseek"};
    shell("mkdir seeds && echo 0123456789 >seeds/input");
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct outcome found =
            shell(HWCOV " solve -i seeds -o %1$s -- " PROGRAMS "../i386/sizes @@ %1$s >&2 && "
                        "find %1$s -type f -exec " PROGRAMS "../i386/sizes {} %1$s ';' | sort -u",
                  ways[i]);
        cr_assert_str_eq(found.out, "offset\nsize\nvector\n", "%s: %s%s", ways[i], found.out,
                         found.err);
    }
}
