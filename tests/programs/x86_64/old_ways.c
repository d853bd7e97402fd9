/* The vsyscall page, int 0x80 and the trap flag. */
#include <sys/ptrace.h>
#include <sys/time.h>
#include <ucontext.h>

#include "tests/programs/program.h"

enum {
    I386_EXIT = 1,
    I386_FORK = 2,
    I386_WRITE = 4,
    I386_GETPID = 20,
    I386_SIGNAL = 48,
};

static void vsyscall(void)
{
    long (*get_time_of_day)(struct timeval *, void *) = (void *)0xffffffffff600000;
    long (*get_time)(long *) = (void *)0xffffffffff600400;
    struct timeval now = {0};
    for (int i = 0; i < 3; i++)
        say("%d %d\n", get_time(NULL) > 0, get_time_of_day(&now, NULL) == 0 && now.tv_sec > 0);
    get_time((long *)8);
}

static long call_32(long number, long a, long b, long c)
{
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(a), "c"(b), "d"(c)
                     : "memory", "r8", "r9", "r10", "r11");
    return number;
}

static void int_80(void)
{
    char *low =
        mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    CHECK(low != MAP_FAILED && call_32(I386_GETPID, 0, 0, 0) == getpid());
    *low = '!';
    CHECK(call_32(I386_WRITE, STDOUT_FILENO, (long)low, 1) == 1);
    pid_t child = (pid_t)call_32(I386_FORK, 0, 0, 0);
    if (child == 0)
        call_32(I386_EXIT, work(27), 0, 0);
    say("%#x\n", status_of(child));
    call_32(I386_EXIT, 3, 0, 0);
}

static void int_80_signal(void)
{
    call_32(I386_SIGNAL, SIGUSR1, (long)SIG_IGN, 0);
}

static void on_step(UNUSED int number, UNUSED siginfo_t *info, void *context)
{
    say("%lld\n", ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] - (greg_t)on_step);
}

/* With what a translator drops or changes: padding, a jump, a loop and a system call. */
static void steps(void)
{
    handle(SIGTRAP, on_step, 0);
    __asm__ volatile("pushf; orl $0x100, (%%rsp); popf\n"
                     "nop; nop; jmp 1f; ud2\n"
                     "1: mov $2, %%ecx\n"
                     "2: dec %%ecx; jnz 2b\n"
                     "mov $39, %%eax; syscall; nop\n"
                     "pushf; andl $~0x100, (%%rsp); popf; nop"
                     :
                     :
                     : "rax", "rcx", "r11", "memory", "cc");
    say("%d\n", work(27));
}

static void stepped_child(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) || raise(SIGSTOP));
    CHECK(WIFSTOPPED(status_of(child)) && ptrace(PTRACE_SINGLESTEP, child, 0, 0) == 0);
    CHECK(WIFSTOPPED(status_of(child)) && kill(child, SIGKILL) == 0);
    status_of(child);
}

int main(UNUSED int count, char **arguments)
{
    show_behaviour((const struct behaviour[]){{"vsyscall", vsyscall},
                                              {"int-80", int_80},
                                              {"int-80-signal", int_80_signal},
                                              {"steps", steps},
                                              {"stepped-child", stepped_child},
                                              {0}},
                   arguments[1]);
    return 0;
}
