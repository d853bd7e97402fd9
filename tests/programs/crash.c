/* Dies in the way that the argument names, just after some decisions. */
#include "tests/programs/program.h"

static int *volatile nowhere;
static void (*volatile function)(void);

static void null_write(void)
{
    *nowhere = 1;
}

static void null_call(void)
{
    function();
    say("returned\n");
}

static void call_data(void)
{
    function = (void (*)(void))map_memory(4096, PROT_READ | PROT_WRITE);
    null_call();
}

static void write_code(void)
{
    nowhere = (int *)null_call;
    null_write();
}

static void past_file_end(void)
{
    nowhere = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
    null_write();
}

static void trap(void)
{
    __builtin_trap();
}

static void killed(void)
{
    raise(SIGKILL);
}

static void broken_pipe(void)
{
    int ends[2];
    signal(SIGPIPE, SIG_DFL);
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
    CHECK(write(ends[1], "x", 1) == 1);
}

static void fault_again(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context)
{
    *nowhere = work(7);
}

static void in_handler(void)
{
    handle(SIGSEGV, fault_again, 0);
    null_write();
}

static void while_ignored(void)
{
    signal(SIGSEGV, SIG_IGN);
    null_write();
}

/* The kernel sends SIGSEGV, with no instruction to blame. */
static void no_room_for_frame(void)
{
    const size_t size = 1 << 16;
    CHECK(sigaltstack(&(stack_t){map_memory(size, PROT_NONE), 0, size}, NULL) == 0);
    handle(SIGUSR1, fault_again, SA_ONSTACK);
    raise(SIGUSR1);
}

int main(UNUSED int argc, char **argv)
{
    say("%d\n", work(27));
    show_behaviour((const struct behaviour[]){{"null-write", null_write},
                                              {"null-call", null_call},
                                              {"call-data", call_data},
                                              {"write-code", write_code},
                                              {"past-file-end", past_file_end},
                                              {"trap", trap},
                                              {"abort", abort},
                                              {"killed", killed},
                                              {"broken-pipe", broken_pipe},
                                              {"in-handler", in_handler},
                                              {"while-ignored", while_ignored},
                                              {"no-room-for-frame", no_room_for_frame},
                                              {0}},
                   argv[1]);
}
