#include "tests/network/isolated.h"

#include <jansson.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/file.h"

/* Where scripts/install-packages unpacks them. */
#define SERVERS "/opt/hwcov-servers/usr"

enum {
    EXIT_NO_NAMESPACE = 77
};

struct outcome isolated(const char *pattern, ...)
{
    char *script;
    va_list arguments;
    va_start(arguments, pattern);
    cr_assert_geq(vasprintf(&script, pattern, arguments), 0);
    va_end(arguments);
    assert_ok(file_write(scratch("script"), script, strlen(script)));
    free(script);
    /* Never removed from within the namespace, where the build is mounted on it. */
    mkdir(scratch("build"), 0755);
    struct outcome outcome = shell(
        "chmod -R a+rwX . && " BUILD_ROOT "/tests/network/isolate " BUILD_ROOT " build -- env "
        "HOME=$PWD XDG_CACHE_HOME=$PWD/cache TMPDIR=/tmp "
        "PATH=$PWD/build:$PWD/build" TARGETS_OF("network") ":$PWD/build/tests/network:$PATH:"
                                                           "/usr/sbin:" SERVERS "/bin:" SERVERS
                                                           "/sbin sh script");
    if (outcome.code == EXIT_NO_NAMESPACE)
        cr_skip_test("servers cannot be isolated here: %s", outcome.err);
    return outcome;
}

void set_input_bytes(const void *bytes, size_t size)
{
    mkdir(scratch("seeds"), 0755);
    assert_ok(file_write(scratch("seeds/input"), bytes, size));
}

void set_input(const char *text)
{
    set_input_bytes(text, strlen(text));
}

const char *replies(const char *options, const char *command)
{
    struct outcome run = isolated("hwcov run %s -- %s < seeds/input", options, command);
    cr_assert_eq(run.code, 0, "%s %s gives %d: %s", options, command, run.code, run.err);
    return run.out;
}

const char *real_replies(const char *peer, const char *command)
{
    struct outcome run = isolated("real-peer %s seeds/input %s", peer, command);
    cr_assert(run.code == 0 && *run.out, "%s gives %d: %s", command, run.code, run.err);
    return run.out;
}

void assert_steady(const char *options, const char *command, bool keeps_process)
{
    struct outcome doctor = isolated("hwcov doctor --json -i seeds %s -- %s", options, command);
    json_t *report = json_loads(doctor.out, 0, NULL);
    double forked = 0, restored = 0;
    int agrees = 0, untraced_agrees = 0, keeps = 0, reads = 0;
    cr_assert_eq(json_unpack(report, "{s{s{sF sb} s{sF sb} sb sb}}", "target", "fork", "stability",
                             &forked, "read_input", &reads, "snapshot", "stability", &restored,
                             "keeps_process", &keeps, "snapshot_agrees", &agrees, "untraced_agrees",
                             &untraced_agrees),
                 0, "%s: %s%s", command, doctor.out, doctor.err);
    cr_assert(reads && forked == 100 && restored == 100 && agrees && untraced_agrees &&
                  keeps == keeps_process,
              "%s: %s", command, doctor.out);
    json_decref(report);
}
