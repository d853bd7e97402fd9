/* Turns QEMU mode's variables into target options, and goes on as `hwcov afl`. */
#include "cli/dropin.h"

#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "forkserver/process/executable.h"
#include "forkserver/process/sysroot.h"
#include "image/location.h"

struct conversion {
    const struct module *executable;
    const char *sysroot; /* or NULL */
    text_list words;
    text_list owned;
    int result; /* the first failure; later steps then do nothing */
};

static const struct {
    const char *variable, *why;
} unhonoured[] = {
    {"AFL_QEMU_PERSISTENT_RETADDR_OFFSET", "hwcov finds the return address itself at a function's "
                                           "start; elsewhere, set AFL_QEMU_PERSISTENT_RET"},
    {"AFL_INST_RATIO", "every edge is counted"},
    {"AFL_QEMU_CUSTOM_BIN", "hwcov is the program that runs the target"},
    {"AFL_QEMU_FORCE_DFL", "the program's own signal handlers always run"},
    {"AFL_QEMU_TRACK_UNSTABLE", "use `hwcov doctor` to measure stability"},
    {"AFL_QEMU_DISABLE_CACHE", "translations are always shared"},
    {"AFL_QEMU_DEBUG_MAPS", "`hwcov doctor` lists the modules"},
    {"QEMU_CPU", "the program runs on this machine's CPU"},
    {"QEMU_PLUGIN", "there is no QEMU"},
    {"QEMU_GDB", "there is no QEMU"},
};

bool dropin_is_called(const char *program_name)
{
    const char *name = text_base_name(program_name);
    return strcmp(name, "afl-qemu-trace") == 0 || strcmp(name, "afl-cs-proxy") == 0;
}

static void add(struct conversion *conversion, const char *word)
{
    conversion->result = conversion->result ?: vec_push(&conversion->words, word);
}

/* Takes a new string, or NULL after a failure. */
static char *own(struct conversion *conversion, char *text)
{
    if (text_list_adopt(&conversion->owned, text) == 0)
        return text;
    conversion->result = conversion->result ?: -ERROR_MEMORY;
    return NULL;
}

static void add_option(struct conversion *conversion, const char *option, const char *value)
{
    add(conversion, option);
    add(conversion, value);
}

static bool read_hex(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 16);
    return end != text && end[strspn(end, " \t\r\n")] == '\0';
}

/* From QEMU's run-time address to the one in the executable's own file. */
static bool convert_address(const struct conversion *conversion, uint64_t *address)
{
    const struct module *executable = conversion->executable;
    if (!executable->link_base)
        *address = location_from_qemu(executable->isa, *address);
    return *address - executable->link_base <= ALIGN_UP(executable->extent, 64 * KIB);
}

/* What is no number is taken as one of hwcov's own locations. */
static void add_location(struct conversion *conversion, const char *option, const char *variable,
                         bool is_hex)
{
    const char *value = getenv(variable);
    uint64_t address;
    if (!value)
        return;
    if (!(is_hex ? read_hex(value, &address) : text_to_number(value, &address)))
        add_option(conversion, option, value);
    else if (convert_address(conversion, &address))
        add_option(conversion, option, own(conversion, text_format("%#lx", address)));
    else
        conversion->result = fail(ERROR_USAGE,
                                  "%s=%s is not in the executable, and libraries do not lie "
                                  "where QEMU puts them; write it as library.so+0xOFFSET",
                                  variable, value);
}

static void add_range(struct conversion *conversion, const char *option, const char *variable,
                      uint64_t start, uint64_t end)
{
    uint64_t size = end - start;
    if (end > start && convert_address(conversion, &start))
        add_option(
            conversion, option,
            own(conversion, text_format("%#lx-%#lx", start,
                                        MIN(start + size, conversion->executable->link_base +
                                                              conversion->executable->extent))));
    else
        log_warning("%s: a range outside the executable is ignored, as libraries do not lie where "
                    "QEMU puts them; name the library instead",
                    variable);
}

/* A comma list of hex ranges and parts of paths. */
static void add_ranges(struct conversion *conversion, const char *variable,
                       const char *range_option, const char *module_option)
{
    char *list = getenv(variable) ? own(conversion, strdup(getenv(variable))) : NULL;
    for (char *item; list && (item = strsep(&list, ","));) {
        char *dash;
        item = text_trim(item);
        uint64_t start = strtoull(item, &dash, 16), end;
        if (dash != item && *dash == '-' && read_hex(dash + 1, &end))
            add_range(conversion, range_option, variable, start, end);
        else if (*item)
            add_option(conversion, module_option, own(conversion, text_format("*%s*", item)));
    }
}

/* QEMU mode covers the executable alone, unless told otherwise. */
static void add_scope(struct conversion *conversion)
{
    const struct module *executable = conversion->executable;
    const char *start_text = getenv("AFL_CODE_START"), *end_text = getenv("AFL_CODE_END");
    uint64_t start = executable->link_base, end = UINT64_MAX;
    if ((start_text && !read_hex(start_text, &start)) || (end_text && !read_hex(end_text, &end)))
        conversion->result =
            fail(ERROR_USAGE, "AFL_CODE_START and AFL_CODE_END must be hex numbers");
    if (!start_text && end_text)
        convert_address(conversion, &end);
    if (start_text || end_text)
        add_range(conversion, "--range", "AFL_CODE_START", start, end);
    else
        add_option(conversion, "--module", getenv("AFL_INST_LIBS") ? "*" : executable->name);
    add_ranges(conversion, "AFL_QEMU_INST_RANGES", "--range", "--module");
    add_ranges(conversion, "AFL_QEMU_EXCLUDE_RANGES", "--exclude", "--exclude");
}

static void add_from(struct conversion *conversion, const char *option, const char *variable)
{
    if (getenv(variable))
        add_option(conversion, option, getenv(variable));
}

/* Registers are always restored, so AFL_QEMU_PERSISTENT_GPR needs nothing. */
static void add_loop(struct conversion *conversion)
{
    bool is_snapshot = getenv("AFL_QEMU_SNAPSHOT") != NULL;
    const char *variable = is_snapshot ? "AFL_QEMU_SNAPSHOT" : "AFL_QEMU_PERSISTENT_ADDR";
    if (!getenv(variable))
        return;
    add_location(conversion, "--persistent", variable, false);
    add_location(conversion, "--persistent-end", "AFL_QEMU_PERSISTENT_RET", false);
    add_from(conversion, "--loop-count", "AFL_QEMU_PERSISTENT_CNT");
    add_from(conversion, "--hook", "AFL_QEMU_PERSISTENT_HOOK");
    /* After exit, only a snapshot leaves a process fit to go on. */
    if (is_snapshot || getenv("AFL_QEMU_PERSISTENT_MEM") || getenv("AFL_QEMU_PERSISTENT_EXITS"))
        add_option(conversion, "--reset", "snapshot");
}

static void add_side_path(struct conversion *conversion)
{
    const char *level = getenv("AFL_COMPCOV_LEVEL");
    if ((level && strcmp(level, "0") != 0) || getenv("AFL_QEMU_COMPCOV"))
        add(conversion, "--compcov");
    if (getenv("AFL_USE_QASAN"))
        add(conversion, "--heap");
    add_from(conversion, "--ijon", "AFL_QEMU_IJON");
}

/* afl-fuzz passes some settings for the target through QEMU's own variable. Its libraries for
 * QEMU's heap checker and compare coverage need QEMU, and hwcov does their work. */
static void apply_environment(struct conversion *conversion)
{
    char *list = getenv("QEMU_SET_ENV") ? own(conversion, strdup(getenv("QEMU_SET_ENV"))) : NULL;
    for (char *item; list && (item = strsep(&list, ","));) {
        const char *name = strsep(&item, "=");
        if (item)
            setenv(name, item, true);
    }
    unsetenv("QEMU_SET_ENV");
    for (const char *const *name = (const char *const[]){"AFL_PRELOAD", "LD_PRELOAD", NULL}; *name;
         name++) {
        char *paths = getenv(*name) ? own(conversion, strdup(getenv(*name))) : NULL;
        const char *kept = "";
        for (char *path; paths && kept && (path = strsep(&paths, ": "));)
            if (*path && !strstr(path, "libqasan.so") && !strstr(path, "libcompcov.so"))
                kept = own(conversion, text_format("%s%s%s", kept, *kept ? ":" : "", path));
        if (kept && *kept)
            setenv(*name, kept, true);
        else
            unsetenv(*name);
    }
}

/* The Python afl-cmin cannot ask hwcov for a size here, as it takes the program for the target. It
 * then counts on QEMU's 64 KiB, and hangs on a larger map. It silences each afl-showmap it starts.
 */
static void add_map_size(struct conversion *conversion)
{
    bool is_unsized_cmin =
        getenv("AFL_QUIET") && !getenv("AFL_MAP_SIZE") && !getenv("__AFL_OUT_DIR");
    if (is_unsized_cmin)
        add_option(conversion, "--map-size", "65536");
    else
        add_from(conversion, "--map-size", "AFL_QEMU_MAP_SIZE");
}

static void convert(struct conversion *conversion, const char *const *argv)
{
    for (size_t i = 0; i < COUNT_OF(unhonoured); i++)
        if (getenv(unhonoured[i].variable))
            log_warning("%s is ignored: %s", unhonoured[i].variable, unhonoured[i].why);
    apply_environment(conversion);
    if (conversion->sysroot)
        add_option(conversion, "--sysroot", conversion->sysroot);
    add_scope(conversion);
    add_location(conversion, "--entry", "AFL_ENTRYPOINT", true);
    add_location(conversion, "--exit", "AFL_EXITPOINT", true);
    add_map_size(conversion);
    add_loop(conversion);
    add_side_path(conversion);
    /* For what QEMU mode has no variable. */
    char *extra = getenv("HWCOV_OPTIONS") ? own(conversion, strdup(getenv("HWCOV_OPTIONS"))) : NULL;
    for (char *word; extra && (word = strsep(&extra, " \t\r\n"));)
        if (*word)
            add(conversion, word);
    add(conversion, "--");
    do
        add(conversion, *argv);
    while (*argv++);
}

/* As in QEMU, a prefix that does not serve the program leaves it to this machine's libraries. */
static int find_program(struct conversion *conversion, struct module_store *modules,
                        const char *const *argv, char folder[PATH_MAX])
{
    struct target target = {argv, .sysroot = getenv("QEMU_LD_PREFIX")};
    char *path = NULL, *why = NULL;
    bool has_prefix = target.sysroot && *target.sysroot;
    int result = has_prefix ? sysroot_settle(&target.sysroot, folder) : -ERROR_INPUT;
    result = result ?: executable_find(modules, &target, &path, &conversion->executable);
    free(path);
    conversion->sysroot = result == 0 ? target.sysroot : NULL;
    if (result == 0 || (has_prefix && !(why = own(conversion, strdup(error_message())))))
        return result;
    path = NULL;
    result = executable_find(modules, &(struct target){argv}, &path, &conversion->executable);
    free(path);
    if (why)
        log_warning("QEMU_LD_PREFIX is ignored: %s", why);
    return result;
}

int dropin_main(const char *const *argv)
{
    struct conversion conversion = {0};
    struct module_store *modules = NULL;
    char sysroot[PATH_MAX];
    afl_log_everywhere();
    argv += *argv && strcmp(*argv, "--") == 0;
    int result = *argv ? module_store_create(&modules)
                       : fail(ERROR_USAGE, "no program given; afl-fuzz -Q and -A start this");
    conversion.result = result ?: find_program(&conversion, modules, argv, sysroot);
    if (conversion.result == 0)
        convert(&conversion, argv);
    int code =
        cli_exit_code(conversion.result) ?: cli_run_command(&afl_command, conversion.words.items);
    text_list_free(&conversion.owned);
    vec_finish(&conversion.words);
    module_store_destroy(modules);
    return code;
}
