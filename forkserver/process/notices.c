#include "forkserver/process/notices.h"

#include <string.h>

#include "abi/channel.h"
#include "arch/host.h"
#include "arch/instruction.h"
#include "base/error.h"

void notices_warn(uint64_t notice)
{
    switch (notice) {
    case NOTICE_STEPS_ITSELF:
        log_warning_once("the program steps itself with the trap flag; the code that it steps "
                         "through gives no coverage");
        break;
    case NOTICE_COMPAT_EXEC:
        log_warning_once("the program calls exec by int 0x80, so what it starts runs untraced");
        break;
    case NOTICE_SIGNALS_PARENT:
        log_warning_once("the program sends a signal to its parent, which is hwcov and ignores it");
        break;
    case NOTICE_RELEASED:
        log_warning_once("the program debugs a process of its own with ptrace; from there on, "
                         "hwcov does not see that one's system calls, signals or new libraries");
        break;
    case NOTICE_DEBUGS_TRANSLATION:
        log_warning_once(
            "the program debugs a process of its own with ptrace, and meets translated "
            "code there, so it may not behave as natively; use --source none or "
            "hardware tracing");
        break;
    case NOTICE_FILES_REAL:
        log_warning_once("the program has changed its user or its root folder, and cannot reach "
                         "its private files; from there on it uses the real ones");
        break;
    case NOTICE_FILES_BYPASSED:
        log_warning_once("the program uses io_uring or file handles; a file that it opens or "
                         "changes in that way is the real one, not a private copy");
        break;
    case NOTICE_FILES_LIMIT:
        log_warning_once("a call on private files has failed for lack of room: TMPDIR is full, or "
                         "the run has changed tens of thousands of real paths, or has renamed a "
                         "real folder over 16 levels deep; set TMPDIR, or give --files real");
        break;
    default:
        break;
    }
}

static int refuse_instruction(uint64_t bytes)
{
    char text[DISASSEMBLY_MAX_SIZE];
    instruction_format(host_isa(), (const uint8_t *)&bytes, sizeof bytes, 0, text);
    return fail(ERROR_UNSUPPORTED,
                "the program runs the instruction `%s`, which the software source cannot move to "
                "another address; use --source none or hardware tracing",
                text);
}

int notices_fail(uint64_t failure, uint64_t detail)
{
    switch (failure) {
    case FAILURE_VERSION:
        return fail(ERROR_INTERNAL,
                    "the agent has version %lu of its interface, not %d; build hwcov again", detail,
                    ABI_VERSION);
    case FAILURE_MEMORY:
        return fail(ERROR_MEMORY,
                    "the agent cannot map memory in the target (%s); raise the memory "
                    "limit (`ulimit -v`, afl-fuzz -m none), unless a 32-bit program has used up "
                    "its addresses",
                    strerror((int)detail));
    case FAILURE_SEGMENT_REGISTER:
        return fail(ERROR_UNSUPPORTED, "the program sets the gs register, as Wine does, and hwcov "
                                       "needs it; such programs cannot be run");
    case FAILURE_SYSCALL_HOOK:
        return fail(ERROR_UNSUPPORTED,
                    "native code needs syscall user dispatch or seccomp user notification, "
                    "and both are refused (%s)",
                    strerror((int)detail));
    case FAILURE_DESCRIPTOR:
        return fail(ERROR_SYSTEM,
                    "cannot give a run its own copy of a pipe, socket or other descriptor from the "
                    "program's start-up (%s); raise `ulimit -n`, or give an earlier --entry",
                    strerror((int)detail));
    case FAILURE_TASKS:
        return fail(ERROR_LIMIT,
                    "with --socket, a program may have %lu threads in all; configure it for fewer",
                    detail);
    case FAILURE_INIT_SIGNAL:
        return fail(ERROR_UNSUPPORTED,
                    "the first process of a PID namespace would die of signal %d (%s), which hwcov "
                    "cannot make it do; turn the program's sandbox off",
                    (int)detail, strsignal((int)detail));
    case FAILURE_COMPAT_SYSCALL:
        return fail(ERROR_UNSUPPORTED,
                    "the program makes 32-bit system call %d by int 0x80; hwcov cannot follow "
                    "those that start threads, handle signals or set filters",
                    (int)detail);
    case FAILURE_EARLY_FILTER:
        return fail(ERROR_UNSUPPORTED,
                    "a seccomp filter from before the program's entry point refuses system call "
                    "%d, which hwcov needs; turn that filter off",
                    (int)detail);
    case FAILURE_INSTRUCTION:
        return refuse_instruction(detail);
    default:
        return fail(ERROR_INTERNAL,
                    "hwcov's own code faulted in the target at %#lx; the program may "
                    "have overwritten or unmapped it",
                    detail);
    }
}
