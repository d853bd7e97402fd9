/* Usage: faults FILE [COUNTER]. Only with COUNTER, a scratch file, are the slow and the unsteady
 * faults there too. */
#include "faults.h"

#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN: the faults are meant
static const char *counter_path;
static volatile unsigned sink;

FAULT static void read_in_libc(size_t size)
{
    const char *text = (const char *)0x700000 + size;
    HIDE(text);
    USE(size % 2 ? strlen(text) : (size_t)strchr(text, 'x'));
}

FAULT static void copy_to_null(size_t size)
{
    static char bytes[1024];
    char *pointer = NULL;
    size = 1 + size * size * size % sizeof bytes;
    HIDE(pointer);
    HIDE(size);
    USE(memcpy(pointer, bytes, size));
}

FAULT static void write_wild(size_t size)
{
    char *pointer = (char *)(size % 2 ? 0x4141414141414141 : 0x414141410000);
    HIDE(pointer);
    *pointer = 1;
}

FAULT static void jump_wild(size_t size)
{
    void (*function)(void) = (void (*)(void))(size % 2 ? 0x4141414141414141 : 0x414141410000);
    HIDE(function);
    function();
    USE(0);
}

/* The counter is volatile so that the loop is not unrolled: each store would have its bucket. */
FAULT static void fill(void *buffer, uint64_t word, size_t count)
{
    for (volatile size_t i = 0; i < count; i++)
        ((volatile uint64_t *)buffer)[i] = word;
}

/* The return faults in place, or lands on no code, or the overflow runs off the stack. */
FAULT __attribute__((no_stack_protector)) static void smash_bare(size_t size)
{
    char buffer[16];
    fill(buffer, size % 2 ? 0x4141414141414141 : 0x414141410000, size % 3 == 2 ? 1 << 20 : 8);
}

FAULT static void smash_guarded(size_t size)
{
    char buffer[16];
    fill(buffer, 0x4141414141414141, 4 + size % 8);
}

static void descend(size_t mode);

FAULT static void descend_list(size_t mode)
{
    descend(mode);
    USE(0);
}

FAULT static void descend_map(size_t mode)
{
    descend(mode);
    USE(1);
}

FAULT static void descend(size_t mode)
{
    char frame[2048];
    USE(frame);
    if (mode != SIZE_MAX)
        (mode % 2 ? descend_list : descend_map)(mode);
    USE(frame);
}

FAULT static void fail_assertion(size_t size)
{
    USE(size); /* or the fixed build would drop the argument, and so change the caller */
    assert(IS_FIXED || size == SIZE_MAX);
    USE(0);
}

FAULT static void complain(void)
{
    fputs("\033[2J<b>&|`\xff]]>\n", stderr);
    abort();
}

FAULT static void divide(void)
{
    unsigned zero = 0;
    HIDE(zero);
    sink = sink / zero;
    raise(SIGFPE); /* where division does not trap */
    USE(0);
}

FAULT static void trap(void)
{
    __builtin_trap();
}

FAULT static void use_freed(void)
{
    char *block = malloc(32), *copy = block;
    HIDE(copy);
    free(block);
    sink = *copy;
}

FAULT static void free_twice(void)
{
    char *block = malloc(32), *copy = block;
    HIDE(copy);
    free(block);
    free(copy);
    USE(0);
}

/* Cutting the argument of the one fault leads to the other. */
FAULT static void fail_by_size(size_t size)
{
    int *pointer = NULL;
    HIDE(pointer);
    if (size >= 2)
        sink = *pointer;
    else
        __builtin_trap();
}

FAULT static void work(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++)
        sink++;
}

FAULT static void loop_around(size_t size)
{
    while (counter_path)
        if (size % 2)
            work(1000);
        else
            sink++;
}

FAULT static void loop_blindly(void)
{
    for (;;)
        work(1000);
}

FAULT static void *loop_in_thread(void *unused)
{
    while (sink != 1)
        sink = 3;
    return unused;
}

FAULT static void await_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, loop_in_thread, NULL);
    pthread_join(thread, NULL);
}

FAULT static void hoard(void)
{
    for (;;)
        USE(memset(malloc(1 << 20), 1, 1 << 20));
}

FAULT static void fail_in_turn(void)
{
    int fd = open(counter_path, O_WRONLY | O_APPEND | O_CREAT, 0600);
    if (write(fd, "", 1) == 1 && lseek(fd, 0, SEEK_CUR) % 2)
        abort();
}

FAULT static void flood(void)
{
    static char noise[1 << 20];
    fwrite(memset(noise, '\n', sizeof noise), 1, sizeof noise, stderr);
    assert(!counter_path);
}

// clang-format off
FAULT static void dispatch(char letter, size_t size)
{
again:
    switch (letter) {
    case 'N': write_null(); break;
    case 'O': overflow_heap(size); break;
    case 'R': read_in_libc(size); break;
    case 'M': copy_to_null(size); break;
    case 'W': write_wild(size); break;
    case 'J': jump_wild(size); break;
    case 'S': smash_bare(size); break;
    case 'C': smash_guarded(size); break;
    case 'E': descend(size); break;
    case 'A': fail_assertion(size); break;
    case 'B': complain(); break;
    case 'D': divide(); break;
    case 'I': trap(); break;
    case 'U': use_freed(); break;
    case 'F': free_twice(); break;
    default: break;
    }
    switch (counter_path ? letter : 0) {
    case 'q': fail_by_size(size); break;
    case 'h': loop_around(size); break;
    case 'g': loop_blindly(); break;
    case 'y': await_thread(); break;
    case 'm': hoard(); break;
    case 'k': fail_in_turn(); break;
    case 'p': flood(); break;
    /* Once N is fixed, this gets as far as D. */
    case 'n': write_null(); letter = 'D'; HIDE(letter); goto again;
    default: break;
    }
    USE(0);
}
// clang-format on

FAULT static void parse(const char *text, const char *end)
{
    while (text < end && *text != '(' && *text != '!')
        text++;
    if (end - text >= 2 && *text == '!' && text[1] == 'c' && counter_path)
        abort(); /* which gcc moves to a part of its own */
    if (end - text >= 2 && *text == '!')
        dispatch(text[1], end - text - 2);
    else if (text < end)
        parse(text + 1, end);
    USE(0);
}

int main(int argc, char **argv)
{
    static char text[1 << 14];
    counter_path = argc > 2 ? argv[2] : NULL;
    ssize_t size = read(argc > 1 ? open(argv[1], O_RDONLY) : STDIN_FILENO, text, sizeof text);
    if (size > 0)
        parse(text, text + size);
    return 0;
}
// NOLINTEND
