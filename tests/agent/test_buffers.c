/* buffers_visit(), judged against what the kernel does with the same arguments. */
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/agent/host.h"

#define TEXT "0123456789"

TestSuite(buffers, .init = host_init);

static char memory[32];

static bool copy_piece(void *context, uint8_t *bytes, size_t size)
{
    const char **rest = context;
    *rest += size;
    return machine_copy(bytes, *rest - size, size);
}

static void compare(long number, const void *address, uint64_t count)
{
    int fd = memfd_create("text", 0);
    cr_assert_eq(pwrite(fd, TEXT, strlen(TEXT), 0), strlen(TEXT));
    char expected[sizeof memory];
    memset(memory, '.', sizeof memory);
    long result = syscall(number, fd, address, count);
    result = result < 0 ? -errno : result;
    memcpy(expected, memory, sizeof memory);
    memset(memory, '.', sizeof memory);
    struct syscall call = {number, {fd, (uint64_t)address, count}, syscall_row(number)};
    const char *rest = TEXT;
    cr_expect_eq(buffers_visit(&call, strlen(TEXT), copy_piece, (void *)&rest), result);
    cr_expect_arr_eq(memory, expected, sizeof memory);
}

Test(buffers, one_buffer_is_filled_up_to_its_size_or_the_limit)
{
    compare(SYS_read, memory, 0);
    compare(SYS_read, memory, 4);
    compare(SYS_read, memory, sizeof memory);
}

Test(buffers, a_vector_is_filled_in_order)
{
    struct iovec pieces[] = {{memory + 20, 3}, {NULL, 0}, {memory, 2}, {memory + 5, 12}};
    for (size_t count = 0; count <= COUNT_OF(pieces); count++)
        compare(SYS_readv, pieces, count);
}

Test(buffers, a_fault_fails_the_call_only_if_it_comes_first)
{
    char *closed = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    compare(SYS_read, closed, 4);
    compare(SYS_readv, closed, 1);
    compare(SYS_readv, (struct iovec[]){{closed, 3}, {memory, 3}}, 2);
    compare(SYS_readv, (struct iovec[]){{memory, 3}, {closed, 3}}, 2);
}

Test(buffers, absurd_sizes_are_refused)
{
    static struct iovec many[UIO_MAXIOV + 1];
    compare(SYS_readv, many, COUNT_OF(many));
    compare(SYS_readv, &(struct iovec){memory, SIZE_MAX}, 1);
    compare(SYS_read, memory, SIZE_MAX);
}
