/* Single-steps a static 32-bit x86 program. Writes the trace of a
 * unit that is filtered to the program's file and does not compress returns, and a line for each
 * edge.
 *
 *     pt-step TRACE EDGES PROGRAM [ARGUMENT]... */
#include <inttypes.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "image/module.h"
#include "tests/decoders/pt_writer.h"

enum {
    SHORT_TNT = 6,
    PSB_PERIOD = 4 * KIB,
};

struct unit {
    const struct module *module;
    struct pt_writer writer;
    FILE *edges;
    unsigned outcomes, outcome_count;
    size_t next_psb;
    bool is_on;
};

static void check(int result)
{
    if (result >= 0)
        return;
    fprintf(stderr, "pt-step: %s\n", error_message());
    exit(1);
}

static bool classify(const struct module *module, uint64_t ip, struct insn *insn)
{
    size_t available;
    const uint8_t *bytes = module_code_at(module, ip - module->link_base, &available);
    return bytes && insn_classify(ISA_X86_32, bytes, available, ip, insn);
}

static void flush_outcomes(struct unit *unit)
{
    if (unit->outcome_count)
        write_outcomes(&unit->writer, unit->outcomes, unit->outcome_count, false);
    unit->outcomes = unit->outcome_count = 0;
}

static void note_position(struct unit *unit, uint64_t ip)
{
    if (!unit->outcome_count && unit->writer.bytes.count >= unit->next_psb) {
        write_psb(&unit->writer, ISA_X86_32, unit->is_on ? ip : 0);
        unit->next_psb = unit->writer.bytes.count + PSB_PERIOD;
    }
    if (!unit->is_on)
        write_ip(&unit->writer, TIP_PGE, ip);
    unit->is_on = true;
}

static void note_step(struct unit *unit, const struct insn *insn, uint64_t from, uint64_t to)
{
    bool is_indirect = insn->class == INSN_INDIRECT_JUMP || insn->class == INSN_INDIRECT_CALL;
    unit->is_on =
        insn->class != INSN_FAR && module_is_code(unit->module, to - unit->module->link_base);
    if (!unit->is_on) {
        flush_outcomes(unit);
        write_ip(&unit->writer, TIP_PGD, insn->class == INSN_FAR ? 0 : to);
    } else if (insn->class == INSN_CONDITIONAL) {
        unit->outcomes = unit->outcomes << 1 | (to != from + insn->size);
        if (++unit->outcome_count == SHORT_TNT)
            flush_outcomes(unit);
    } else if (is_indirect || insn->class == INSN_RETURN) {
        flush_outcomes(unit);
        write_ip(&unit->writer, TIP, to);
    }
    if (unit->is_on && (is_indirect || insn->class == INSN_CONDITIONAL))
        fprintf(unit->edges, "%#" PRIx64 " %#" PRIx64 "\n", from, to);
}

/* Where the program stops next, or 0 if it has ended well. */
static uint64_t next_stop(pid_t pid)
{
    int status = 0;
    struct user_regs_struct registers = {0};
    waitpid(pid, &status, 0);
    if (WIFSTOPPED(status) ? WSTOPSIG(status) != SIGTRAP : status != 0)
        check(fail(ERROR_INPUT, "the program gave the wait status %#x", status));
    ptrace(PTRACE_GETREGS, pid, NULL, &registers);
    return registers.rip;
}

static pid_t start(char **command)
{
    pid_t pid = fork();
    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execv(command[0], command);
        perror(command[0]);
        _exit(1);
    }
    check(pid < 0 ? fail(ERROR_INPUT, "cannot fork: %m") : 0);
    return pid;
}

int main(int argc, char **argv)
{
    static struct unit unit;
    static struct module_store *store;
    check(argc < 4 ? fail(ERROR_USAGE, "give TRACE EDGES PROGRAM [ARGUMENT]...") : 0);
    check(module_store_create(&store) ?: module_store_open(store, argv[3], &unit.module));
    unit.edges = fopen(argv[2], "we");
    check(unit.edges ? 0 : fail(ERROR_INPUT, "cannot write %s: %m", argv[2]));
    pid_t pid = start(argv + 3);
    for (uint64_t from = next_stop(pid), to; from; from = to) {
        ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL);
        to = next_stop(pid);
        struct insn insn;
        if (classify(unit.module, from, &insn)) {
            note_position(&unit, from);
            note_step(&unit, &insn, from, to);
        }
    }
    check(file_write(argv[1], unit.writer.bytes.items, unit.writer.bytes.count));
    return fclose(unit.edges) != 0;
}
