#include "forkserver/runner/uninit.h"

#include <sys/resource.h>

#include "abi/uninit.h"
#include "base/error.h"
#include "base/shared_memory.h"
#include "config.h"

int uninit_settle_target(struct target *target)
{
    if (!target->heap.uninit)
        return 0;
    if (!HAVE_LABELS)
        return fail(ERROR_UNSUPPORTED,
                    "--uninit needs the semantics of each instruction, which hwcov has for x86-64 "
                    "only; --heap works here");
    if (target->source == SOURCE_AUTO)
        target->source = SOURCE_SOFT;
    if (target->source != SOURCE_SOFT && target->source != SOURCE_SOFT_PT)
        return fail(ERROR_USAGE,
                    "--uninit has to see each instruction, and --source %s runs them natively; "
                    "use --source soft",
                    source_names[target->source]);
    if (target->reset == RESET_SNAPSHOT)
        return fail(ERROR_USAGE, "a snapshot does not put back what --uninit knows of each byte; "
                                 "use --reset fork");
    target->reset = RESET_FORK;
    if (MIN(shared_memory_limit(RLIMIT_AS), shared_memory_limit(RLIMIT_DATA)) <
        2 * UNINIT_ADDRESSES)
        return fail(ERROR_LIMIT,
                    "--uninit reserves %zu GiB of addresses; lift the memory limits (`ulimit -v` "
                    "and `-d`, or afl-fuzz's -m)",
                    (size_t)(UNINIT_ADDRESSES / GIB));
    return 0;
}
