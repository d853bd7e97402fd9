#include "tests/run/shortcut.h"

#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/run/stepper.h"

static int open_in_proc(pid_t thread, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
    return open(path, flags | O_CLOEXEC);
}

/* Constants may share a segment with the code, and the libraries have to see those. */
static void narrow_to_code(struct code_mapping *mapping, const char *path, uint64_t offset)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t first = UINT64_MAX, last = 0, size = mapping->end - mapping->start;
    Elf64_Ehdr header;
    Elf64_Shdr section;
    bool is_elf = read(file, &header, sizeof header) == sizeof header &&
                  memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    for (size_t i = 0; is_elf && i < header.e_shnum; i++) {
        if (pread(file, &section, sizeof section, (off_t)(header.e_shoff + i * sizeof section)) !=
                sizeof section ||
            !(section.sh_flags & SHF_EXECINSTR))
            continue;
        first = MIN(first, MAX(section.sh_offset, offset));
        last = MAX(last, MIN(section.sh_offset + section.sh_size, offset + size));
    }
    close(file);
    if (first >= last)
        return;
    mapping->end = mapping->start + last - offset;
    mapping->start += first - offset;
}

static void read_mappings(struct shortcut *shortcut, pid_t thread)
{
    FILE *maps = fdopen(open_in_proc(thread, "maps", O_RDONLY), "r");
    char line[4352], *rest;
    while (maps && fgets(line, sizeof line, maps)) {
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        const char *path = strchr(rest, '/');
        rest[strcspn(rest, "\n")] = 0;
        if (strncmp(rest, " r-xp", 5) != 0 || !path)
            continue;
        if (shortcut->count == SHORTCUT_MAPPINGS)
            errx(STEPPER_FAILURE, "more than %d mappings of code", SHORTCUT_MAPPINGS);
        bool is_system = strncmp(path, "/usr/lib", 8) == 0 || strncmp(path, "/lib", 4) == 0;
        struct code_mapping *mapping = &shortcut->mappings[shortcut->count++];
        *mapping = (struct code_mapping){start, end, is_system};
        if (!is_system)
            narrow_to_code(mapping, path, strtoull(rest + 5, NULL, 16));
    }
    if (maps)
        fclose(maps);
}

/* A thread that was killed meanwhile has no memory, and needs none. */
static void cover(struct code_mapping *mapping, int memory)
{
    size_t size = mapping->end - mapping->start;
    char *bytes = mapping->original = calloc(2, size);
    if (!bytes)
        err(STEPPER_FAILURE, "calloc");
    step_fill_with_breakpoints(bytes + size, size);
    if (pread(memory, bytes, size, mapping->start) == (ssize_t)size)
        (void)!pwrite(memory, bytes + size, size, mapping->start);
}

bool shortcut_begin(struct shortcut *shortcut, pid_t thread, uint64_t pc)
{
    if (!shortcut->count)
        read_mappings(shortcut, thread);
    struct code_mapping *end = shortcut->mappings + shortcut->count, *at = shortcut->mappings;
    while (at < end && (pc < at->start || pc >= at->end))
        at++;
    if (at == end || !at->is_system)
        return false;
    int memory = open_in_proc(thread, "mem", O_RDWR);
    for (at = shortcut->mappings; at < end; at++)
        if (!at->is_system)
            cover(at, memory);
    close(memory);
    return true;
}

bool shortcut_end(struct shortcut *shortcut, pid_t thread, uint64_t address)
{
    int memory = open_in_proc(thread, "mem", O_RDWR);
    bool was_covered = false;
    for (size_t i = 0; i < shortcut->count; i++) {
        struct code_mapping *at = &shortcut->mappings[i];
        if (!at->original)
            continue;
        was_covered |= address >= at->start && address < at->end;
        (void)!pwrite(memory, at->original, at->end - at->start, at->start);
        free(at->original);
        at->original = NULL;
    }
    close(memory);
    return was_covered;
}
