/* Starts the program "payload" from memory, as a packer would. Built with MARKED, it bears the
 * mark of UPX. With a file "shared", the code ends up in a shared mapping, as newer UPX leaves it.
 */
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/util.h"
#include "tests/programs/program.h"

#define PAGE 4096

#ifdef MARKED
__asm__(".pushsection .note.packer, \"a\", @note; .balign 4; .long 4, 0, 0; .ascii \"UPX!\"; "
        ".popsection");
#endif

struct file {
    int fd;
    size_t size;
    const uint8_t *bytes;
    const Elf64_Ehdr *header;
    const Elf64_Phdr *segments, *end;
};

static struct file open_file(const char *path)
{
    struct stat status;
    struct file file = {open(path, O_RDONLY)};
    CHECK(fstat(file.fd, &status) == 0);
    file.size = status.st_size;
    file.bytes = mmap(NULL, file.size, PROT_READ, MAP_PRIVATE, file.fd, 0);
    file.header = (const Elf64_Ehdr *)file.bytes;
    file.segments = (const Elf64_Phdr *)(file.bytes + file.header->e_phoff);
    file.end = file.segments + file.header->e_phnum;
    return file;
}

static void place(const struct file *file, const Elf64_Phdr *segment, uint64_t bias, bool copies)
{
    uint64_t skip = segment->p_vaddr % PAGE, offset = segment->p_offset - skip;
    uint8_t *start = (uint8_t *)(bias + segment->p_vaddr - skip);
    size_t size = skip + segment->p_memsz, stored = skip + segment->p_filesz;
    int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if ((protection & PROT_EXEC) && !copies) {
        CHECK(mmap(start, size, protection, MAP_FIXED | MAP_PRIVATE, file->fd, offset) == start);
    } else if ((protection & PROT_EXEC) && access("shared", F_OK) == 0) {
        int fd = memfd_create("code", 0);
        CHECK(write(fd, file->bytes + offset, stored) == (ssize_t)stored);
        CHECK(munmap(start, size) == 0);
        CHECK(mmap(start, size, protection, MAP_FIXED | MAP_SHARED, fd, 0) == start);
        close(fd);
    } else {
        CHECK(mprotect(start, size, PROT_READ | PROT_WRITE) == 0);
        memcpy(start, file->bytes + offset, stored);
        CHECK(mprotect(start, size, protection) == 0);
    }
}

/* Gives what to add to the file's addresses. */
static uint64_t load(const struct file *file, bool copies)
{
    uint64_t first = UINT64_MAX, last = 0;
    for (const Elf64_Phdr *segment = file->segments; segment < file->end; segment++) {
        if (segment->p_type == PT_LOAD) {
            first = MIN(first, segment->p_vaddr);
            last = segment->p_vaddr + segment->p_memsz;
        }
    }
    void *base = mmap((void *)first, last - first, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!first || base == (void *)first);
    for (const Elf64_Phdr *segment = file->segments; segment < file->end; segment++)
        if (segment->p_type == PT_LOAD)
            place(file, segment, (uint64_t)base - first, copies);
    close(file->fd);
    return (uint64_t)base - first;
}

int main(UNUSED int argc, char **argv, char **environment)
{
    struct file program = open_file("payload");
    uint64_t bias = load(&program, true), loader_base = 0, table = 0;
    uint64_t entry = bias + program.header->e_entry, start = entry;
    for (const Elf64_Phdr *segment = program.segments; segment < program.end; segment++) {
        if (segment->p_type == PT_LOAD && !table)
            table = bias + segment->p_vaddr + program.header->e_phoff;
        if (segment->p_type == PT_INTERP) {
            struct file loader = open_file((const char *)program.bytes + segment->p_offset);
            loader_base = load(&loader, false);
            start = loader_base + loader.header->e_entry;
        }
    }
    const uint64_t news[][2] = {{AT_PHDR, table},
                                {AT_PHNUM, program.header->e_phnum},
                                {AT_ENTRY, entry},
                                {AT_BASE, loader_base}};
    while (*environment++)
        ;
    for (uint64_t *pair = (uint64_t *)environment; pair[0] != AT_NULL; pair += 2)
        for (size_t i = 0; i < COUNT_OF(news); i++)
            if (pair[0] == news[i][0])
                pair[1] = news[i][1];
    munmap((void *)program.bytes, program.size);
    __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(argv - 1), "r"(start), "d"(0) : "memory");
    return 1;
}
