#include "decoders/containers/perf/code.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/text.h"

#define KERNEL_NAME "[kernel.kallsyms]"

static const struct perf_build_id unknown_id;

struct hex_id {
    char text[2 * PERF_BUILD_ID_SIZE + 1];
};

/* One file's search. */
struct search {
    struct perf_code *code;
    struct perf_code_file *file;
    char *other; /* the first candidate with another build id */
    struct perf_build_id other_id;
};

static bool is_known(const struct perf_build_id *id)
{
    return memcmp(id, &unknown_id, sizeof(*id)) != 0;
}

static struct hex_id to_hex(const struct perf_build_id *id)
{
    struct hex_id hex;
    for (size_t i = 0; i < PERF_BUILD_ID_SIZE; i++)
        snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
    return hex;
}

int perf_code_name(struct perf_code *code, struct file_view name, const struct perf_build_id *id)
{
    const char *text = name.size ? (const char *)name.bytes : "";
    size_t length = strnlen(text, name.size);
    /* The kernel's mapping has the name of a symbol after it, and its build id does not. */
    size_t keyed = length >= strlen(KERNEL_NAME) && !memcmp(text, KERNEL_NAME, strlen(KERNEL_NAME))
                       ? strlen(KERNEL_NAME)
                       : length;
    uint64_t *index =
        table_insert(&code->by_name, XXH3_64bits(text, keyed), XXH3_64bits(id, sizeof(*id)));
    if (!index)
        return -ERROR_MEMORY;
    if (*index)
        return (int)*index - 1;
    if (code->files.count == PERF_MAX_FILES)
        return fail(ERROR_LIMIT, "%s maps more than %d files; record fewer processes",
                    code->container->options.path, PERF_MAX_FILES);
    struct perf_code_file file = {strndup(text, keyed), *id, .missing = -1};
    if (!file.name || vec_push(&code->files, file) < 0) {
        free(file.name);
        return fail_memory();
    }
    *index = code->files.count;
    return (int)*index - 1;
}

int perf_code_set_build_id(struct perf_code *code, struct file_view name,
                           const struct perf_build_id *id)
{
    int index = perf_code_name(code, name, &unknown_id);
    if (index >= 0)
        code->files.items[index].build_id = *id;
    return MIN(index, 0);
}

bool perf_code_is_kernel(const struct perf_code_file *file)
{
    return !strcmp(file->name, KERNEL_NAME);
}

/* Gives the ELF machine, or EM_NONE for any other file. */
static unsigned read_elf(struct file_view view, struct perf_build_id *id)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)view.bytes, view.size);
    GElf_Ehdr header;
    const void *bytes = NULL;
    unsigned machine = gelf_getehdr(elf, &header) ? header.e_machine : EM_NONE;
    ssize_t size = machine != EM_NONE ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    *id = unknown_id;
    if (size > 0)
        memcpy(id->bytes, bytes, MIN((size_t)size, sizeof(id->bytes)));
    elf_end(elf);
    return machine;
}

static bool machine_fits(unsigned machine, enum trace_protocol protocol)
{
    if (protocol == TRACE_PT)
        return machine == EM_X86_64 || machine == EM_386;
    return machine == EM_AARCH64 || machine == EM_ARM;
}

static bool is_the_file(struct search *search, const char *path, struct file_view view)
{
    struct perf_code_file *file = search->file;
    struct perf_build_id id;
    unsigned machine = read_elf(view, &id);
    if (machine != EM_NONE && !machine_fits(machine, search->code->protocol)) {
        file->reason = "the file of that name is for another architecture";
        return false;
    }
    if (!is_known(&file->build_id) || !memcmp(&id, &file->build_id, sizeof(id)))
        return true;
    if (!search->other) {
        search->other = strdup(path);
        search->other_id = id;
    }
    return false;
}

/* Takes `path`, which is NULL if memory ran out. */
static int try_path(struct search *search, char *path)
{
    if (!path)
        return -ERROR_MEMORY;
    struct perf_code_file *file = search->file;
    struct stat status;
    if (!file->view.size && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size) {
        if (file_view_init(&file->view, path) < 0)
            file->reason = "cannot be read";
        else if (!is_the_file(search, path, file->view))
            file_view_finish(&file->view);
        else if (module_store_open(search->code->container->modules, path, &file->module) < 0)
            file->module = NULL;
    }
    free(path);
    return 0;
}

/* perf files a copy under its id: a folder in newer versions, the file itself in older ones. */
static int try_cache(struct search *search)
{
    static const char *const endings[] = {"/elf", "/vdso", ""};
    const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    if (!is_known(&search->file->build_id) || (!folder && !home))
        return 0;
    struct hex_id hex = to_hex(&search->file->build_id);
    int result = 0;
    /* Ids of 16 or 8 bytes are filed with or without their padding. */
    for (size_t digits = strlen(hex.text); digits; digits -= 8) {
        for (size_t i = 0; i < COUNT_OF(endings) && result == 0; i++)
            result = try_path(search, text_format("%s%s/.build-id/%.2s/%.*s%s", folder ?: home,
                                                  folder ? "" : "/.debug", hex.text,
                                                  (int)digits - 2, hex.text + 2, endings[i]));
        if (strncmp(hex.text + digits - 8, "00000000", 8) != 0)
            break;
    }
    return result;
}

static int try_places(struct search *search, const char *name)
{
    const char *sysroot = search->code->container->options.sysroot;
    int result = 0;
    if (sysroot)
        result = try_path(search, text_format("%s/%s", sysroot, name + (*name == '/')))
                     ?: try_path(search, text_format("%s/%s", sysroot, text_base_name(name)));
    result = result ?: try_cache(search);
    if (result < 0 || *name != '/' || (sysroot && !is_known(&search->file->build_id)))
        return result;
    /* With a sysroot, this machine's own file is welcome only if its build id proves it right. */
    bool had_other = search->other;
    result = try_path(search, text_format("%s", name));
    if (sysroot && !had_other) {
        free(search->other);
        search->other = NULL;
    }
    return result;
}

int perf_code_search(struct perf_code *code, struct perf_code_file *file)
{
    if (file->searched)
        return 0;
    file->searched = true;
    file->reason = "not found";
    if (!strncmp(file->name, "//", 2)) {
        file->reason = "generated code is not recorded";
        return 0;
    }
    struct search search = {code, file};
    int result = try_places(&search, perf_code_is_kernel(file) ? "vmlinux" : file->name);
    if (result == 0 && !file->view.size && search.other) {
        file->reason = "its build id differs";
        error_set("build-id mismatch: %s has %s, but the trace was recorded with %s; "
                  "give the folder of the right file with --sysroot",
                  search.other, is_known(&search.other_id) ? to_hex(&search.other_id).text : "none",
                  to_hex(&file->build_id).text);
        result = container_note_damage(code->container);
    }
    free(search.other);
    return result;
}

int perf_code_list_missing(struct perf_code *code, struct perf_code_file *file)
{
    int result = file->missing;
    if (result < 0)
        result = container_note_missing(code->container, file->name, file->reason);
    file->missing = MAX(result, -1);
    return MIN(result, 0);
}

void perf_code_finish(struct perf_code *code)
{
    vec_each (file, &code->files) {
        free(file->name);
        file_view_finish(&file->view);
    }
    vec_finish(&code->files);
    table_finish(&code->by_name);
}
