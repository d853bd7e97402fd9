/* Correct code that comes near the guards of frames, and the ends of variables. */
#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <ucontext.h>

#include <algorithm>
#include <string>

#include "cases.h"

#define APART __attribute__((noinline))

APART void fill(volatile char *to, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = (char)i;
}

APART char byte_at(const char *bytes, long index)
{
    return bytes[index];
}

/* Goes over whatever earlier frames have left. */
APART void sweep()
{
    char room[2048];
    fill(room, sizeof room);
    for (size_t i = 0; i < sizeof room; i++)
        REQUIRE(byte_at(room, HIDE(i)) == (char)i);
    memset(room, 0, HIDE(sizeof room));
    USE(room);
}

APART void descend(int depth, void (*then)())
{
    char room[24];
    fill(room, sizeof room);
    if (depth)
        descend(depth - 1, then);
    else
        then();
    USE(room);
}

static jmp_buf landing;

CASE(long_jump)
{
    if (!setjmp(landing))
        descend(8, [] { longjmp(landing, 1); });
    sweep();
}

CASE(exceptions)
{
    try {
        std::string kept(HIDE(10), 'a'); // NOLINT: the throw is to destroy it
        descend(8, [] { throw 1; });
    } catch (int) {
        sweep();
    }
    sweep();
}

CASE(unwinders)
{
    descend(4, [] {
        void *frames[16];
        REQUIRE(backtrace(frames, 16) > 4);
        void **record = HIDE((void **)__builtin_frame_address(0));
        USE(record[0]);
        USE(record[1]);
    });
}

CASE(signal_handlers)
{
    char room[1 << 16];
    stack_t stack = {room, 0, sizeof room};
    struct sigaction action = {};
    action.sa_sigaction = [](int, siginfo_t *, void *context) {
        ucontext_t copy;
        USE(memcpy(&copy, context, HIDE(offsetof(ucontext_t, uc_sigmask))));
        descend(3, sweep);
    };
    sigaltstack(&stack, NULL);
    for (int flags : {SA_SIGINFO, SA_SIGINFO | SA_ONSTACK}) {
        action.sa_flags = flags;
        sigaction(SIGUSR1, &action, NULL);
        descend(3, [] { raise(SIGUSR1); });
    }
    fill(room, sizeof room);
}

static ucontext_t outer, inner;
static char global_stack[1 << 15];

CASE(coroutines)
{
    char local_stack[sizeof global_stack];
    for (char *stack : {local_stack, global_stack, letters(sizeof global_stack)}) {
        getcontext(&inner);
        inner.uc_stack = {stack, 0, sizeof global_stack};
        makecontext(
            &inner,
            [] {
                sweep();
                descend(3, [] { swapcontext(&inner, &outer); });
            },
            0);
        swapcontext(&outer, &inner);
        fill(stack, sizeof global_stack);
        memset(stack, 0, HIDE(sizeof global_stack));
    }
}

CASE(dynamic_arrays)
{
    char fixed[8];
    for (int size = 1; size < 70; size += 17) {
        char sized[HIDE(size)], *taken = (char *)alloca(size);
        fill(sized, size);
        fill(fixed, sizeof fixed);
        USE(memcpy(taken, sized, size));
    }
}

CASE(threads)
{
    char rooms[4][64];
    pthread_t started[4];
    for (int i = 0; i < 4; i++)
        pthread_create(
            &started[i], NULL,
            [](void *room) {
                fill((char *)room, 64);
                descend(3, sweep);
                descend(3, [] { pthread_exit(NULL); });
                return room;
            },
            rooms[i]);
    for (pthread_t thread : started)
        pthread_join(thread, NULL);
}

struct wide {
    char bytes[100];
};

APART long add_up(wide first, int count, ...)
{
    va_list list;
    va_start(list, count);
    long total = 0;
    fill(first.bytes, sizeof first.bytes);
    for (int i = 0; i < count; i++)
        total += va_arg(list, int) + first.bytes[i];
    va_end(list);
    return total;
}

CASE(arguments_on_the_stack)
{
    REQUIRE(add_up(wide{}, HIDE(9), 1, 2, 3, 4, 5, 6, 7, 8, 9) == 81);
}

int left[8], middle[8], right[8];

#define USE_BIASED(array)                       \
    for (long i = 1; i <= HIDE(8); i++) {       \
        ((array) - 1)[i] = 1;                   \
        ((array) + 8)[-i] += 1;                 \
        (array)[HIDE(i + 7) - 8] += 1;          \
        USE(byte_at((char *)(array) - 32, 32)); \
    }

CASE(biased_and_one_past)
{
    int low[8], high[8];
    USE(low);
    USE(high);
    USE_BIASED(low)
    USE_BIASED(high)
    USE_BIASED(left)
    USE_BIASED(middle)
    USE_BIASED(right)
    USE(memcpy(low + 8, high + 8, HIDE(0)));
}

CASE(neighbours_in_turn)
{
    char first[16], second[16], third[16];
    char *all[] = {first, second, third, second, first};
    for (int i = 0; i < HIDE(5); i++) {
        fill(all[i], 16);
        for (int j = 0; j < HIDE(16); j++)
            all[i][j] = HIDE(0);
    }
    for (int *each : {left, middle, right, middle, left})
        std::sort(each, each + HIDE(8));
}

APART int visit(const volatile int *from, int count, const int *nested)
{
    int total = 0;
    for (int i = 0; i < count; i++)
        total += from[i] + (nested ? visit(nested, count, NULL) : 0);
    return total;
}

CASE(recursion_from_a_loop)
{
    USE(visit(middle, HIDE(8), HIDE(&left[0])));
    USE(visit(middle, HIDE(8), HIDE(&right[0])));
}

APART wide make_wide()
{
    wide made;
    fill(made.bytes, sizeof made.bytes);
    return made;
}

CASE(shared_places)
{
    USE(byte_at(make_wide().bytes, 99));
    {
        char large[200];
        fill(large, sizeof large);
    }
    char small[40];
    fill(small, sizeof small);
}

CASE(vector_over_reads)
{
    char brief[3] = "ab";
    REQUIRE(strlen(HIDE(&brief[0])) == 2 && !strchr(HIDE(&brief[0]), 'c'));
    REQUIRE(strncmp(HIDE(&brief[0]), HIDE(&"ab"[0]), 1000) == 0);
    REQUIRE(memchr(HIDE(&brief[0]), 'b', HIDE(1000)));
}

struct message {
    char tag[4], sender[4];
    char body[1];
};

CASE(members)
{
    message local, *trailing = HIDE((message *)malloc(sizeof(message) + 20));
    memset(local.tag, 0, HIDE(8));
    USE(memcpy(trailing->tag, local.tag, HIDE(8)));
    USE(strncpy(local.tag, HIDE(&"longer"[0]), sizeof local.tag));
    USE(strcpy(trailing->body, HIDE(&"of any length"[0])));
    free(trailing);
}

__attribute__((section("entries"), used)) static int one_entry = 1;
__attribute__((section("entries"), used)) static int another_entry = 2;
extern int __start_entries[], __stop_entries[];

CASE(linker_sets)
{
    int total = 0;
    for (volatile int *entry = __start_entries; entry < __stop_entries; entry++)
        total += *entry;
    REQUIRE(total == 3);
}

int main(int argc, char **argv)
{
    return run_case(argc, argv);
}
