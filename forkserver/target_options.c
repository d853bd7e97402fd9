/* The one table of target options. The command line, its help, the saved target and the library
 * all read it, so a new option is a row here and a field of struct target. The saved target makes a
 * value absolute if the row calls it FILE or DIR. */
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "base/pool.h"
#include "base/text.h"
#include "forkserver/target.h"

#define AT(field) offsetof(struct target, field)

const struct option_row target_options[] = {
    {"source", 0, OPTION_CHOICE, AT(source), NULL,
     "where coverage comes from; auto: hardware if it works, else soft", source_names},
    {"module", 0, OPTION_LIST, AT(scope.modules), "GLOB", "count only in these modules"},
    {"range", 0, OPTION_LIST, AT(scope.ranges), "A-B", "count only from location A up to B"},
    {"exclude", 0, OPTION_LIST, AT(scope.excludes), "GLOB|A-B", "never count here"},
    {"map-size", 0, OPTION_NUMBER, AT(map_size), "BYTES", "the largest map; past it, slots fold"},
    {"input-name", 0, OPTION_TEXT, AT(input_name), "NAME",
     "the file name that @@ has; by default it keeps the inputs' extension"},
    {"input-path", 0, OPTION_TEXT, AT(input_path), "PATH",
     "the program reads its input from this fixed path"},
    {"socket", 0, OPTION_TEXT, AT(socket), "SOCKET",
     "the input arrives on auto, tcp:PORT, udp:PORT or unix:PATH, from a simulated peer"},
    {"allow-network", 0, OPTION_FLAG, AT(allows_network), NULL,
     "with --socket: the program's other connections and datagrams are real"},
    {"crash-exit-code", 0, OPTION_NUMBER, AT(crash_exit_code), "N",
     "an exit with this code is a crash; by default AFL_CRASH_EXITCODE", .most = UINT8_MAX},
    {"start", 0, OPTION_CHOICE, AT(start), NULL,
     "auto: runs start where the program first depends on its input",
     (const char *const[]){"", "auto", "entry", NULL}},
    {"entry", 0, OPTION_TEXT, AT(entry), "LOCATION", "where runs start"},
    {"exit", 0, OPTION_LIST, AT(exits), "LOCATION|auto",
     "where runs end, with status 0; auto: where the clean-up begins"},
    {"reset", 0, OPTION_CHOICE, AT(reset), NULL, "how state returns between runs",
     (const char *const[]){"auto", "fork", "snapshot", NULL}},
    {"persistent", 0, OPTION_TEXT, AT(persistent), "LOCATION", "loop over this function"},
    {"persistent-end", 0, OPTION_TEXT, AT(persistent_end), "LOCATION",
     "end each turn here, not where the function returns"},
    {"loop-count", 0, OPTION_NUMBER, AT(loop_count), "N", "fork afresh after N turns"},
    {"input-args", 0, OPTION_TEXT, AT(input_args), "P,N",
     "the function's arguments that get the input and its size"},
    {"hook", 0, OPTION_TEXT, AT(hook), "FILE.so", "a QEMU-mode hook to call before each turn"},
    {"call", 0, OPTION_TEXT, AT(call), "'F(ARG, ...)'",
     "PROGRAM is a shared library, and a run is this call. ARG is data, size, text, a number, a "
     "\"string\", buffer:N or ref:N"},
    {"replace", 0, OPTION_LIST, AT(replacements), "LOCATION=WITH",
     "replace a function with return:N or FILE.so:SYMBOL"},
    {"heap", 0, OPTION_FLAG, AT(heap.enabled), NULL, "make heap misuse a crash, with a report"},
    {"heap-leaks", 0, OPTION_FLAG, AT(heap.leaks), NULL, "the same, and leaks too"},
    {"heap-lifetimes", 0, OPTION_FLAG, AT(heap.lifetimes), NULL,
     "the same, and count which site freed which site's block"},
    {"allocator", 0, OPTION_LIST, AT(heap.allocators), "LOCATION=KIND",
     "the same, with this function taken for a malloc, a free or their like"},
    {"stack", 0, OPTION_FLAG, AT(heap.stack), NULL, "make overflows on the stack a crash"},
    {"globals", 0, OPTION_FLAG, AT(heap.globals), NULL, "make overflows of globals a crash"},
    {"all-checks", 0, OPTION_FLAG, AT(heap.all_checks), NULL,
     "each of --heap, --stack and --globals that applies"},
    {"uninit", 0, OPTION_FLAG, AT(heap.uninit), NULL,
     "as --heap, and so is the use of heap or stack bytes that were never written"},
    {"compcov", 0, OPTION_FLAG, AT(compcov), NULL,
     "count each matching byte of a comparison as coverage"},
    {"ijon", 0, OPTION_TEXT, AT(ijon), "FILE", "count the values that this file names as coverage"},
    {"probes", 0, OPTION_CHOICE, AT(probes), NULL,
     "how CmpLog reaches comparisons; auto: by the translator, else jumps",
     (const char *const[]){"auto", "traps", "jumps", NULL}},
    {"clock", 0, OPTION_CHOICE, AT(clock), NULL,
     "fixed: every run gets the same times and random bytes",
     (const char *const[]){"", "fixed", "real", NULL}},
    {"date", 0, OPTION_NUMBER, AT(date), "SECONDS",
     "since 1970, at which the fixed clock starts; by default now, or as saved",
     .most = TARGET_LAST_DATE},
    {"files", 0, OPTION_CHOICE, AT(files), NULL,
     "private: what a run writes is its own, and gone afterwards",
     (const char *const[]){"", "private", "real", NULL}},
    {"directory", 0, OPTION_TEXT, AT(directory), "DIR", "run the program in this folder"},
    {"sysroot", 0, OPTION_TEXT, AT(sysroot), "DIR",
     "take the loader, the libraries and other files from this root folder"},
    {"decoder", 0, OPTION_CHOICE, AT(decoder), NULL, "what decodes pt, etm and soft-pt",
     (const char *const[]){"tuned", "reference", NULL}},
    {"pt-return-compression", 0, OPTION_FLAG, AT(soft_pt.return_compression), NULL,
     "soft-pt: compress returns, as perf does by default"},
    {"pt-timing", 0, OPTION_FLAG, AT(soft_pt.timing), NULL, "soft-pt: write timing packets"},
    {"pt-interrupts", 0, OPTION_NUMBER, AT(soft_pt.interrupt_period), "N",
     "soft-pt: show an interrupt after every Nth transfer"},
    {"pt-overflows", 0, OPTION_NUMBER, AT(soft_pt.overflow_period), "N",
     "soft-pt: overflow at every Nth transfer"},
    {0},
};

int target_set(struct target *target, const char *setting)
{
    const char *name = setting + (text_starts_with(setting, "--") ? 2 : 0);
    size_t length = strcspn(name, "=");
    const struct option_row *option = option_find(target_options, name, length);
    if (!option)
        return fail(ERROR_USAGE, "'%s' is no target option; `hwcov run --help` lists them",
                    setting);
    return option_set(option, target, name[length] ? name + length + 1 : NULL);
}

uint64_t target_date(const struct target *target)
{
    const uint64_t step = 600;
    return target->date ? target->date : ((uint64_t)time(NULL) / step + 1) * step;
}

size_t target_default_jobs(const struct target *target)
{
    size_t cores = pool_core_count(), limit = source_job_limit(target->source);
    if (limit < cores)
        log_info_once("running %zu at a time, as each CoreSight sink here serves one job", limit);
    return MIN(cores, limit);
}

struct target target_with_checks(const struct target *given)
{
    struct target target = *given;
    target.source = SOURCE_AUTO;
    target.prefers_soft = true;
    target.compcov = false;
    target.ijon = NULL;
    target.heap.all_checks = true;
    return target;
}
