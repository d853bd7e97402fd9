/* Bad input gets an error that names the cause. */
#include <elf.h>

#include "base/file.h"
#include "tests/run/serving.h"

#define PHASES PROGRAMS "phases"

/* Both `run` and `afl` must refuse, with a message that has `cause` in it. */
static void assert_refused(const char *arguments, const char *cause)
{
    struct outcome run = shell(HWCOV " run %s", arguments);
    cr_assert_eq(run.code, 125, "run %s: code %d: %s", arguments, run.code, run.err);
    assert_contains(run.err, cause);

    struct afl_client client;
    struct afl_client_options options = serving_options(arguments);
    cr_assert_lt(afl_client_init(&client, &options), 0, "afl %s shook hands", arguments);
    int status = afl_client_finish(&client, 0);
    cr_assert(WIFEXITED(status) && WEXITSTATUS(status) != 0, "afl %s: %#x", arguments, status);
    assert_contains(read_file(scratch("served.err"), NULL), cause);
}

Test(bad_program, missing)
{
    assert_refused("-- ./absent", "./absent");
    assert_refused("-- no-such-program", "PATH");
}

Test(bad_program, not_elf)
{
    shell("echo text >text; : >empty; chmod +x text empty; mkdir folder");
    assert_refused("-- ./text", "ELF");
    assert_refused("-- ./empty", "ELF");
    assert_refused("-- ./folder", "./folder");
}

Test(bad_program, not_executable)
{
    shell("cp " PHASES " plain; chmod 600 plain");
    assert_refused("-- ./plain", "execut");
}

Test(bad_program, cut_short)
{
    shell("head -c 100 " PHASES " >cut; chmod +x cut");
    assert_refused("-- ./cut", "cut");
}

Test(bad_program, of_the_x32_abi)
{
    const struct {
        Elf32_Ehdr header;
        Elf32_Phdr segment;
    } file = {
        {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
         .e_type = ET_EXEC,
         .e_machine = EM_X86_64,
         .e_version = EV_CURRENT,
         .e_entry = 0x10000,
         .e_phoff = sizeof file.header,
         .e_ehsize = sizeof file.header,
         .e_phentsize = sizeof file.segment,
         .e_phnum = 1},
        {.p_type = PT_LOAD,
         .p_vaddr = 0x10000,
         .p_filesz = sizeof file,
         .p_memsz = sizeof file,
         .p_flags = PF_R | PF_X},
    };
    assert_ok(file_write(scratch("old"), &file, sizeof file));
    shell("chmod +x old");
    assert_refused("-- ./old", "32-bit pointers");
}

Test(bad_program, foreign)
{
    /* Octal 363 is EM_RISCV, and e_machine lies at byte 18. */
    shell("cp " PHASES " altered; printf '\\363' | dd of=altered bs=1 seek=18 conv=notrunc");
    assert_refused("-- ./altered", "RISC-V");
}

Test(bad_program, missing_loader)
{
    shell("sed 's,/ld-linux,/no-linux,' " PHASES " >altered; chmod +x altered");
    assert_refused("-- ./altered", "no-linux");
}

Test(bad_program, missing_library)
{
    shell("sed 's,liblinked,libabsent,' " PROGRAMS "linked >altered; chmod +x altered");
    assert_refused("-- ./altered", "libabsent");
}

Test(bad_scope, module_matches_nothing)
{
    struct outcome run = shell(HWCOV " run --module 'libnothing*' -- " PHASES);
    cr_assert_eq(run.code, 125);
    assert_contains(run.err, "libnothing*");
    assert_contains(run.err, "phases");
}

Test(bad_scope, malformed_range)
{
    assert_refused("--range second -- " PHASES, "second");
    assert_refused("--range third-second -- " PHASES, "third-second");
}

Test(bad_location, unknown_symbol)
{
    assert_refused("--entry nonesuch -- " PHASES, "nonesuch");
    assert_refused("--exit phases:nonesuch -- " PHASES, "nonesuch");
}

Test(bad_location, never_reached)
{
    assert_refused("--entry never -- " PHASES, "reach");
    assert_refused("--source none --entry never -- " PHASES, "reach");
}

Test(bad_location, not_an_instruction)
{
    assert_refused(format("--entry %#lx -- " PHASES, symbol_address(PHASES, "second") + 2),
                   "instruction");
    assert_refused("--entry 0x7000000 -- " PHASES, "0x7000000");
}

Test(bad_source, named_but_absent)
{
    if (shell("test -e /sys/bus/event_source/devices/cs_etm").code == 0)
        cr_skip_test("this machine has CoreSight");
    assert_refused("--source etm -- " PHASES, "CoreSight");
}

Test(bad_output, is_refused_with_its_name)
{
    struct outcome run = shell(HWCOV " run --edges no/such/folder -- " PHASES);
    cr_assert_eq(run.code, 125);
    assert_contains(run.err, "no/such/folder");
    run = shell(HWCOV " run --map /dev/full -- " PHASES);
    cr_assert_eq(run.code, 125);
    assert_contains(run.err, "No space");
}

Test(bad_usage, afl_without_a_client)
{
    struct outcome alone = shell(HWCOV " afl -- " PHASES);
    cr_assert_neq(alone.code, 0);
    assert_contains(alone.err, "afl-fuzz");
}
