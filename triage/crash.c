#include "triage/crash.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "arch/postmortem.h"
#include "base/process.h"
#include "triage/panics.h"
#include "triage/sanitizers.h"

enum {
    NULL_REGION = 64 << 10, /* the kernel maps nothing below this */
    STACK_REACH = 64 << 10, /* how far below the stack pointer code may probe */
};

void crash_clear(struct crash *crash)
{
    crash->kind[0] = crash->detail[0] = '\0';
    crash->rule = RULE_STACK;
    crash->culprit = crash->output_size = crash->site = 0;
    crash->stack_destroyed = crash->from_heap_checker = crash->has_state = false;
    crash->state = (struct runner_crash){0};
    crash->loop = (struct frame){0};
    json_decref(crash->transcript);
    crash->transcript = NULL;
    crash->stack.count = crash->allocated.count = crash->freed.count = crash->branches.count = 0;
}

void crash_finish(struct crash *crash)
{
    vec_finish(&crash->stack);
    vec_finish(&crash->allocated);
    vec_finish(&crash->freed);
    vec_finish(&crash->branches);
    json_decref(crash->transcript);
}

void crash_name(struct crash *crash, const char *kind, const char *detail_format, ...)
{
    va_list arguments;
    va_start(arguments, detail_format);
    vsnprintf(crash->detail, sizeof crash->detail, detail_format, arguments);
    va_end(arguments);
    snprintf(crash->kind, sizeof crash->kind, "%s", kind);
}

void crash_classify_signal(struct crash *crash, int signal)
{
    static const char *const kinds[NSIG] = {
        [SIGABRT] = "abort",
        [SIGFPE] = "arithmetic",
        [SIGILL] = "illegal-instruction",
        [SIGTRAP] = "illegal-instruction",
    };
    crash->state.signal = signal;
    crash_name(crash, signal < NSIG && kinds[signal] ? kinds[signal] : "signal", "%s",
               sigdescr_np(signal) ?: "real-time signal");
}

void crash_classify_exit(struct crash *crash, int code)
{
    if (crash->from_heap_checker)
        return;
    crash_name(crash, CRASH_EXIT, "the program exited with code %d", code);
    panics_read_rust(crash);
    /* After a return from main, only the entry code is left, and that says nothing. */
    bool has_caller = false;
    for (size_t i = 0; i + 1 < crash->stack.count; i++)
        has_caller |= crash->stack.items[i].in_scope;
    if (!has_caller)
        crash->stack.count = 0;
}

static uint64_t stack_pointer(const struct runner_crash *state)
{
    return state->registers[postmortem_machine_of(state->isa)->stack_pointer];
}

/* Gives false, and 0, where there is no memory. */
static bool read_stack(const struct runner_crash *state, int index, uint64_t *word)
{
    *word = 0;
    size_t size = isa_word_size(state->isa);
    return process_read(state->tid, stack_pointer(state) + index * size, word, size) == size;
}

static int walk(struct crash *crash, const struct runner_crash *state, size_t limit)
{
    int end = unwinder_walk(crash->unwinder, state, limit, &crash->stack);
    crash->stack_destroyed = end == UNWIND_SMASHED;
    return MIN(end, 0);
}

static void name_smashing(struct crash *crash, size_t culprit)
{
    crash_name(crash, "stack-smashing", "a return address was overwritten");
    crash->stack_destroyed = true;
    crash->rule = crash->stack.count ? RULE_FUNCTION : RULE_BRANCH;
    crash->culprit = culprit;
}

/* The pc is where no code is: a call, a jump or a return has led there. */
static int capture_wild_pc(struct crash *crash, const struct runner_crash *state)
{
    uint64_t top, below;
    read_stack(state, 0, &top);
    read_stack(state, -1, &below);
    struct runner_crash caller = *state;
    caller.pc = postmortem_undo_call(state->isa, caller.registers, top) - 1;
    struct frame call = frame_at(state->space, caller.pc);
    bool returned = postmortem_last_return(state->registers, below) == state->pc;
    bool called = frame_ends_call(&call, INSN_INDIRECT_CALL) ||
                  (frame_ends_call(&call, INSN_CALL) && (!returned || !state->pc));
    if (returned && !called) {
        name_smashing(crash, 0);
        return 0;
    }
    crash_name(crash, "wild-jump", "jump to 0x%" PRIx64, state->pc);
    if (called)
        return walk(crash, &caller, CRASH_MAX_FRAMES);
    crash->stack_destroyed = true;
    crash->rule = RULE_BRANCH;
    return 0;
}

static bool is_stack_exhausted(const struct runner_crash *state)
{
    uint64_t sp = stack_pointer(state), top;
    if (state->code == SI_KERNEL || state->address < NULL_REGION)
        return false;
    return state->address < sp ? sp - state->address <= STACK_REACH : !read_stack(state, 0, &top);
}

static void name_bad_access(struct crash *crash, const struct runner_crash *state)
{
    uint8_t bytes[INSN_MAX_SIZE];
    size_t available = process_read(state->tid, state->pc, bytes, sizeof bytes);
    bool is_write = postmortem_access_of(state->isa, state->code, state->fault_info, bytes,
                                         available) == POSTMORTEM_WRITE;
    const char *verb = is_write ? "write to" : "read of";
    const char *kind = is_write ? "wild-write" : "wild-read";
    if (state->code == SI_KERNEL)
        crash_name(crash, kind, "%s a non-canonical or misaligned address", verb);
    else
        crash_name(crash, state->address < NULL_REGION ? "null-dereference" : kind, "%s 0x%" PRIx64,
                   verb, state->address);
}

static int capture_memory_fault(struct crash *crash, const struct runner_crash *state)
{
    if (state->code != SI_KERNEL &&
        postmortem_strip_pointer(state->address) == postmortem_strip_pointer(state->pc))
        return capture_wild_pc(crash, state);
    struct frame here = frame_at(state->space, state->pc);
    struct insn insn;
    enum insn_class class = frame_insn(&here, &insn) ? insn.class : INSN_OTHER;
    if (class == INSN_RETURN) {
        int result = walk(crash, state, 1);
        name_smashing(crash, 0);
        return result;
    }
    if (is_stack_exhausted(state)) {
        crash_name(crash, CRASH_STACK_EXHAUSTION, "the stack ran out");
        crash->rule = RULE_RECURSION;
        return walk(crash, state, CRASH_MAX_RECURSION_FRAMES);
    }
    /* A transfer to a non-canonical address faults before it is made. Its frame is put where a
     * return address would put it, so that one pointer gives one bucket whatever its value. */
    bool is_transfer =
        state->code == SI_KERNEL && (class == INSN_INDIRECT_CALL || class == INSN_INDIRECT_JUMP);
    struct runner_crash start = *state;
    start.pc += is_transfer ? insn.size - 1 : 0;
    int result = walk(crash, &start, CRASH_MAX_FRAMES);
    if (crash->stack_destroyed)
        name_smashing(crash, crash->stack.count - 1);
    else if (is_transfer)
        crash_name(crash, "wild-jump", "jump to a non-canonical address");
    else
        name_bad_access(crash, state);
    return result;
}

int crash_capture(struct crash *crash, const struct runner_crash *state, struct unwinder *unwinder)
{
    crash->has_state = true;
    crash->state = *state;
    crash->state.space = NULL;
    crash->unwinder = unwinder;
    unwinder_load(unwinder, state->space);
    bool was_sent = state->code <= 0;
    if ((state->signal == SIGSEGV || state->signal == SIGBUS) && !was_sent)
        return capture_memory_fault(crash, state);
    int result = walk(crash, state, CRASH_MAX_FRAMES);
    if (state->signal)
        crash_classify_signal(crash, state->signal);
    if (result < 0 || (state->signal && state->signal != SIGABRT))
        return result;
    result = sanitizers_read_record(crash, state) ?: sanitizers_read_report(crash, state);
    if (result != 0 || !state->signal)
        return MIN(result, 0);
    result = panics_read_go(crash, state->space);
    if (result == 0)
        crash_classify_abort(crash);
    return MIN(result, 0);
}
