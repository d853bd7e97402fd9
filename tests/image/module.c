#include "tests/image/fixtures.h"

static void assert_refused(const char *path, const char *reason)
{
    const struct module *module;
    cr_assert_lt(module_store_open(shared_store(), path, &module), 0);
    assert_contains(error_message(), path);
    assert_contains(error_message(), reason);
}

Test(module, names_the_cause_of_a_refusal)
{
    struct outcome made =
        shell("echo text >text; echo '#!/bin/sh' >script; : >empty; mkfifo pipe;"
              "head -c 5000 /bin/sh >cut; head -c 20 /bin/sh >stub; cp /bin/sh foreign;"
              "printf '\\363' | dd of=foreign bs=1 seek=18 conv=notrunc;"
              "cc -c " PROGRAMS "/flow.c -o object");
    cr_assert_eq(made.code, 0);
    assert_refused(scratch("missing"), "No such file");
    assert_refused(scratch("text"), "not an ELF file");
    assert_refused(scratch("empty"), "not an ELF file");
    assert_refused(scratch("script"), "interpreter");
    assert_refused(scratch("pipe"), "not a regular file");
    assert_refused(scratch("cut"), "cut short");
    assert_refused(scratch("stub"), "cut short");
    assert_refused(scratch("foreign"), "RISC-V");
    assert_refused(scratch("object"), "object file");
}

Test(module, describes_a_file_and_opens_it_once)
{
    const struct module *module =
        build_module("lib é.so", NAMES "-shared -fPIC -Wl,-soname,libn.so.1,--build-id=0xC0FFEE00");
    cr_assert_str_eq(module->name, "lib é.so");
    cr_assert_str_eq(module->soname, "libn.so.1");
    cr_assert_str_eq(module->build_id, "c0ffee00");
    cr_assert_null(module->interpreter);
    cr_assert_eq(open_module(module->path), module);
    assert_contains(open_module("/bin/sh")->interpreter, "/ld-");
}

Test(module, finds_its_base_from_a_mapping)
{
    /* This linker starts the code in the middle of the file's first page. */
    const struct module *module =
        build_module("a", CROSS("x86_64") "-pie -fpie -Wl,-emain " PROGRAMS "/flow.c");
    uint64_t base;
    cr_assert(
        module_base_from_mapping(module, 0x7000000 + ALIGN_DOWN(module->entry, 4096), 0, &base));
    cr_assert_eq(base, 0x7000000);
    cr_assert_not(module_base_from_mapping(module, 0x7000000, MIB, &base));
}

Test(module, reads_names_from_a_matching_debug_file_only)
{
    static const char *const ids[] = {"sha1", "none"};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        const char *id = ids[i];
        const struct module *whole = build_module(id, format(NAMES "-Wl,--build-id=%s", id));
        shell("objcopy --only-keep-debug %1$s %1$s.debug; mkdir other;"
              "objcopy -S --add-gnu-debuglink=%1$s.debug %1$s %1$s.bare; cp %1$s.bare other;" NAMES
              "-O1 -o other/%1$s.debug",
              id);
        const struct module *bare = open_module(scratch(format("%s.bare", id)));
        cr_assert_eq(offset_of(bare, "hidden"), offset_of(whole, "hidden"));
        cr_assert_str_eq(symbols_at(bare, offset_of(bare, "hidden") + 1)->name, "hidden");
        cr_assert_null(symbols_find(open_module(scratch(format("other/%s.bare", id))), "hidden"));
    }
}

static void assert_names_import(const char *name, const char *command)
{
    const struct module *module = build_module(name, command);
    const char *stub = shell("llvm-objdump --disassemble-symbols=main --no-show-raw-insn %s |"
                             " awk '$2 ~ /^(call|bl)/ { print $3 }'",
                             name)
                           .out;
    const char *import = symbols_import_at(module, strtoull(stub, NULL, 16) - module->link_base);
    cr_assert_str_eq(import ?: "nothing", "puts", "%s", command);
    cr_assert_null(symbols_import_at(module, offset_of(module, "main")));
}

Test(module, names_imports)
{
    assert_names_import("lazy", NAMES "-no-pie");
    assert_names_import("ibt",
                        CROSS("x86_64") "-shared -fPIC -Wl,-z,force-ibt " PROGRAMS "/names.cc");
    assert_names_import("a64", CROSS("aarch64") "-shared -fPIC " PROGRAMS "/names.cc");
}

Test(module, prefers_the_default_version_of_a_symbol)
{
    const struct module *libc = open_module(system_library("libc.so.6"));
    const char *value = shell("nm -D '%s' | grep ' glob@@'", libc->path).out;
    cr_assert_eq(offset_of(libc, "glob"), strtoull(value, NULL, 16));
    cr_assert_str_eq(symbols_at(libc, offset_of(libc, "malloc"))->name, "malloc");
}

Test(module, survives_damage_anywhere)
{
    const struct module *whole =
        build_module("a", "cc -O2 -Wl,-z,noseparate-code " PROGRAMS "/flow.c");
    uint8_t *bytes = memcpy(malloc(whole->size), whole->bytes, whole->size);
    size_t opened = 0;
    for (size_t at = 0; at < whole->size; at++) {
        struct module_store *store;
        const struct module *module;
        bytes[at] ^= at % 3 ? 0xff : 0x10;
        assert_ok(module_store_create(&store));
        if (module_store_add_bytes(store, "damaged", bytes, whole->size, &module) == 0) {
            const struct sweep *sweep;
            opened += sweep_get(module, &sweep) == 0;
            symbols_import_at(module, module->entry);
        }
        module_store_destroy(store);
        bytes[at] = whole->bytes[at];
    }
    cr_assert_gt(opened, whole->size / 2);
    free(bytes);
}
