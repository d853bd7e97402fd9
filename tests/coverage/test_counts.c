/* Counts, judged by stepping through a native run. */
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "coverage/profile/profile.h"
#include "image/code.h"
#include "tests/coverage/fixture.h"

#define TARGETS BUILD_ROOT "/tests/programs/"

/* The request takes an integer where its prototype has a pointer. */
static struct __ptrace_syscall_info stop_of(pid_t pid)
{
    struct __ptrace_syscall_info info;
    cr_assert_gt(syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, pid, sizeof info, &info), 0);
    return info;
}

/* Gives the signal of the next stop, or 0 once the process is gone. */
static int resume(pid_t pid, int request, long signal)
{
    int status;
    if (syscall(SYS_ptrace, request, pid, 0, signal) != 0 || waitpid(pid, &status, 0) != pid)
        cr_assert_fail("cannot step");
    return WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

/* Lets the loader run until it unmaps its cache, which it does once it has relocated all. */
static pid_t start(const char *program, const char *argument, const char *input)
{
    pid_t pid = fork();
    if (pid == 0) {
        dup2(open(input, O_RDONLY), STDIN_FILENO);
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl(program, program, *argument ? argument : NULL, NULL);
        _exit(127);
    }
    cr_assert_eq(waitpid(pid, NULL, 0), pid);
    cr_assert_eq(syscall(SYS_ptrace, PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACESYSGOOD), 0);
    struct __ptrace_syscall_info info;
    do {
        cr_assert_neq(resume(pid, PTRACE_SYSCALL, 0), 0);
        info = stop_of(pid);
    } while (info.op != PTRACE_SYSCALL_INFO_ENTRY || info.entry.nr != SYS_munmap);
    return pid;
}

/* How often each offset ran, from the program's entry point on. */
static void step_through(pid_t pid, const struct module *module, struct table *counts)
{
    uint64_t base = strtoull(read_file(format("/proc/%d/maps", pid), NULL), NULL, 16);
    uint64_t offset = UINT64_MAX;
    bool has_begun = false;
    for (int signal = 0, stop; (stop = resume(pid, PTRACE_SINGLESTEP, signal));) {
        struct __ptrace_syscall_info info;
        syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, pid, sizeof info, &info);
        uint64_t next = info.instruction_pointer - base;
        /* A fault, a step into a handler and one round of a repeat complete no instruction. */
        if (has_begun && stop == SIGTRAP && !signal && next != offset && offset < module->extent)
            ++*table_insert(counts, offset, 0);
        has_begun |= next == module->entry;
        signal = stop == SIGTRAP ? 0 : stop;
        offset = next;
    }
}

static void assert_as_stepped(const char *program, const char *argument, const char *input)
{
    must("printf '%s' > input && " COV " --data-only -o out -- '%s' %s < input", input, program,
         argument);
    struct profile profile;
    struct module_store *store;
    const struct module *module;
    struct table counts = {0};
    assert_ok(profile_read(&profile, scratch("out")));
    assert_ok(module_store_create(&store));
    assert_ok(module_store_open(store, program, &module));
    step_through(start(program, argument, scratch("input")), module, &counts);
    const struct profile_module *ours = profile_find_module(&profile, module->build_id);
    cr_assert_gt(counts.count, 50);
    table_each (step, &counts)
        cr_expect_eq(profile_count_at(ours, step->first), step->value, "%s+%#lx: %lu, not %lu",
                     module->name, step->first, profile_count_at(ours, step->first), step->value);
    vec_each (span, &ours->spans) {
        struct insn insn;
        for (uint64_t offset = span->start; offset < span->end; offset += insn.size) {
            cr_assert_not_null(table_find(&counts, offset, 0), "%#lx never ran", offset);
            cr_assert(code_decode(module, offset, &insn));
        }
    }
    table_finish(&counts);
    module_store_destroy(store);
    profile_finish(&profile);
}

Test(counts, are_exact_with_callbacks_jump_tables_and_exit)
{
    build_app("maze.c", "-O2");
    assert_as_stepped(scratch("app"), "", "abbcdhzfa");
}

Test(counts, are_exact_up_to_a_crash_within_a_block)
{
    build_app("maze.c", "-O0 -no-pie");
    assert_as_stepped(scratch("app"), "", "ddea");
}

Test(counts, are_exact_with_longjmp)
{
    assert_as_stepped(TARGETS "longjmp", "", "");
}

Test(counts, are_exact_with_a_fault_in_a_signal_handler)
{
    assert_as_stepped(TARGETS "crash", "in-handler", "");
}

/* For what cannot be stepped twice alike: a branch ran exactly as often as its two sides did. */
static void assert_balanced(const char *options, const char *command)
{
    must(COV " --data-only %s -o out -- %s", options, command);
    struct profile profile;
    assert_ok(profile_read(&profile, scratch("out")));
    size_t checked = 0;
    vec_each (module, &profile.modules) {
        vec_each (edge, &module->edges) {
            if (edge->kind == EDGE_INDIRECT)
                continue;
            const struct profile_edge *other = profile_find_side(module, edge->from, !edge->kind);
            uint64_t sides = edge->count + (other ? other->count : 0);
            cr_expect_eq(profile_count_at(module, edge->from), sides, "%s+%#x: %lu, not %lu",
                         module->path, edge->from, profile_count_at(module, edge->from), sides);
            checked++;
        }
    }
    cr_assert_gt(checked, 0, "%s", command);
    profile_finish(&profile);
}

Test(counts, balance_across_threads_processes_signals_and_exceptions)
{
    static const char *const programs[] = {
        "threads", "processes",  "signal_handlers", "signal_restart",    "coroutines",
        "plugins", "exceptions", "branches-static", "exceptions-static", "linked"};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        assert_balanced("", format("'" TARGETS "%s'", programs[i]));
    assert_balanced("--module '*'", "'" TARGETS "threads'");
    assert_balanced("--module '*'", "'" TARGETS "processes'");
}

Test(counts, keep_to_the_scope_in_a_program_that_a_child_starts)
{
    build_app("maze.c", "-O0");
    must("echo abd > input && " COV
         " --exclude app:leaf-app:store -o out -- sh -c './app < input; :'");
    json_t *report = read_report("out");
    assert_number(report_function(report, "store"), "calls", 1);
    cr_assert_null(strstr(read_file(scratch("out/report.json"), NULL), "leaf"));
}

Test(counts, give_calls_of_callbacks_and_of_main)
{
    build_app("maze.c", "-O2");
    make_inputs("in", "abc cc b");
    must(COV " -i in -o out -- ./app");
    json_t *report = read_report("out");
    assert_number(report_function(report, "main"), "calls", 3);
    assert_number(report_function(report, "choose"), "calls", 6);
    assert_number(report_function(report, "leaf"), "calls", 3);
    assert_number(report_function(report, "compare"), "calls", 3);
    assert_number(report_function(report, "leave"), "calls", 0);
}

Test(counts, stop_at_the_edge_of_the_scope)
{
    build_app("maze.c", "-O0");
    make_inputs("in", "abd b");
    must(COV " --range leaf-store -i in -o out -- ./app");
    json_t *report = read_report("out");
    assert_number(report, "totals/functions/total", 1);
    assert_number(report_function(report, "leaf"), "calls", 3);
}

Test(counts, credit_code_after_a_crash_to_the_input_that_got_past)
{
    build_app("maze.c", "-O0");
    must("mkdir in && printf e > in/1 && printf d > in/2");
    must(COV " -j 1 -i in -o out -- ./app");
    json_t *store = report_function(read_report("out"), "store");
    struct profile profile;
    assert_ok(profile_read(&profile, scratch("out")));
    uint64_t start = strtoull(text_at(store, "offset"), NULL, 16);
    const struct profile_span *before = profile_span_from(profile.modules.items, start);
    const struct profile_span *after =
        profile_span_from(profile.modules.items, start + number_at(store, "size") - 1);
    cr_assert(before->count == 2 && before->first_input == 0);
    cr_assert(after->count == 1 && after->first_input == 1);
    profile_finish(&profile);
}

/* A recording has only decisions, as a trace unit's output has. */
Test(counts, inferred_from_a_recording_match_the_exact_ones)
{
    static const char *const names[] = {"main", "choose", "leaf", "compare", "store", "leave"};
    build_app("maze.c", "-O0");
    must("printf abbcdhzcfa > input && " COV " -o exact -- ./app < input");
    shell(HWCOV " run --source soft-pt --record trace -- ./app < input");
    must(HWCOV " decode -o inferred trace");
    json_t *exact = read_report("exact"), *inferred = read_report("inferred");
    assert_number(inferred, "runs/inferred", 1);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        cr_expect(json_equal(report_function(exact, names[i]), report_function(inferred, names[i])),
                  "%s differs", names[i]);
}

Test(counts, come_from_the_dumps_of_a_real_arm_trace)
{
    const char *folder = recording_path("etm/juno-uname");
    must(HWCOV " decode -o out '%s' && " HWCOV " merge -o again out", folder);
    json_t *modules = json_at(read_report("again"), "modules");
    /* Every branch in the recording's own list ran at least as often as it says. */
    size_t checked = 0;
    struct profile profile;
    assert_ok(profile_read(&profile, scratch("out")));
    for (size_t i = 0; i < json_array_size(modules); i++) {
        json_t *module = json_array_get(modules, i);
        const struct profile_module *counts =
            profile_find_module(&profile, text_at(module, "build_id"));
        uint64_t base = strtoull(text_at(module, "link_base"), NULL, 16);
        char *line = (char *)read_file(format("%s/edges.txt", folder), NULL);
        for (; *line; line++) {
            uint64_t from = strtoull(line, &line, 16) - base, to = strtoull(line, &line, 16) - base;
            uint64_t count = strtoull(line, &line, 10);
            if (range_list_holds(&counts->scope, from) && range_list_holds(&counts->scope, to)) {
                cr_assert_geq(profile_count_at(counts, from), count);
                checked++;
            }
        }
    }
    cr_assert_gt(checked, 700);
    profile_finish(&profile);
}
