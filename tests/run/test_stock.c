/* The quick part of the differential suite: Debian's programs, natively and under hwcov. */
#include "tests/support/support.h"

static void assert_as_native(const char *script, const char *name)
{
    struct outcome outcome = shell(
        "python3 -B " SOURCE_ROOT "/tests/differential/%s --build " BUILD_ROOT " %s", script, name);
    cr_assert_eq(outcome.code, 0, "%s%s", outcome.out, outcome.err);
    if (!strstr(outcome.out, " 0 skipped"))
        cr_skip_test("%s is not installed", name);
}

#define STOCK(name)                                                      \
    Test(stock, name)                                                    \
    {                                                                    \
        assert_as_native("run --modes soft,soft-pt,auto,fuzzer", #name); \
    }

STOCK(bash)
STOCK(busybox)
STOCK(fzf)
STOCK(gdb)
STOCK(luajit)
STOCK(openssl)
STOCK(pcre2grep)
STOCK(perl)
STOCK(python3)
STOCK(ripgrep)
STOCK(sqlite3)
STOCK(xz)

#define MUTANTS(name)                       \
    Test(mutants, name)                     \
    {                                       \
        assert_as_native("mutants", #name); \
    }

MUTANTS(exiv2)
MUTANTS(ffprobe)
MUTANTS(identify)
MUTANTS(jq)
MUTANTS(pdftotext)
