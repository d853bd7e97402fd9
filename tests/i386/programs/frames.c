/* The signals of i386: its older calls, both kinds of frame, and siginfo. */
#include <execinfo.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <time.h>
#include <ucontext.h>

#include "tests/i386/programs/raw.h"

#define SA_RESTORER 0x04000000
#define BIT(signal) (1U << ((signal) - 1))

struct old_action {
    void *handler;
    uint32_t mask, flags;
    void *restorer;
};

static void show_mask(void)
{
    uint64_t mask;
    RAW(rt_sigprocmask, SIG_BLOCK, 0, &mask, sizeof mask);
    show_bytes("mask", &mask, sizeof mask);
}

static void on_plain(int number)
{
    SHOW(number);
    show_mask();
}

static void old_calls(void)
{
    struct old_action old, wanted = {on_plain, BIT(SIGHUP), SA_RESTART};
    SHOW(RAW(signal, SIGUSR1, on_plain));
    raise(SIGUSR1);
    SHOW(RAW(signal, SIGUSR1, SIG_IGN));
    SHOW(RAW(signal, SIGKILL, SIG_IGN));
    SHOW(RAW(sigaction, SIGUSR1, &wanted, &old));
    SHOW(old.flags);
    SHOW(RAW(sigaction, SIGUSR1, 0, &old) == 0 && memcmp(&old, &wanted, sizeof old) == 0);
    RAW(rt_sigprocmask, SIG_SETMASK, &(uint64_t){1ULL << 40}, 0, 8);
    uint32_t masks[2] = {0, UNTOUCHED};
    SHOW(RAW(sigprocmask, SIG_SETMASK, &(uint32_t){BIT(SIGUSR1)}, masks));
    raise(SIGUSR1);
    SHOW(RAW(sigpending, masks));
    show_bytes("pending", masks, sizeof masks);
    SHOW(RAW(sigsuspend, 0, 0, BIT(SIGINT)));
    show_mask();
    SHOW(RAW(sgetmask));
    SHOW(RAW(ssetmask, BIT(SIGTERM)));
    show_mask();
}

static char alternate[1 << 16] __attribute__((aligned(64)));

static void show_and_change(struct sigcontext *context, void *return_address)
{
    SHOW((long)return_address - getauxval(AT_SYSINFO_EHDR) < 1 << 16);
    show_bytes("returns to", return_address, 7);
    uint16_t fs;
    __asm__("mov %%fs, %0" : "=r"(fs));
    say("segments %x %x %x %x %x %d\n", context->cs, context->ds, context->es, context->gs,
        context->ss, context->fs == fs);
    say("trap %lu, registers %lx %lx %lx\n", context->trapno, context->eax, context->esi,
        context->edi);
    struct _fpstate *x87 = context->fpstate;
    say("x87 %x %x %x %x\n", (unsigned)x87->cw, (unsigned)x87->sw, (unsigned)x87->tag, x87->magic);
    show_bytes("stack", x87->_st, 2 * sizeof *x87->_st);
    SHOW(((char *)x87 - (char *)context) % 64);
    void *frames[16];
    SHOW(backtrace(frames, 16));
    x87->_st[1].exponent += 2;
    context->eax = 77;
    context->eip += 2;
}

/* The older frame has the context where a second argument would be. */
static NOINLINE void on_old_frame(int number)
{
    struct sigcontext *context = (struct sigcontext *)((int *)__builtin_frame_address(0) + 3);
    SHOW(number);
    SHOW((uintptr_t)context % 16);
    show_and_change(context, __builtin_return_address(0));
    context->oldmask = BIT(SIGHUP);
}

static void on_new_frame(UNUSED int number, siginfo_t *info, void *untyped)
{
    ucontext_t *context = untyped;
    SHOW(info->si_code);
    SHOW((greg_t)info->si_addr - context->uc_mcontext.gregs[REG_EIP]);
    SHOW((char *)context - (char *)info);
    SHOW(context->uc_stack.ss_size);
    SHOW((size_t)((char *)context - alternate) < sizeof alternate);
    show_and_change((struct sigcontext *)&context->uc_mcontext, __builtin_return_address(0));
    sigaddset(&context->uc_sigmask, 40);
}

static NOINLINE void fault(void)
{
    int result = 1;
    double sum;
    __asm__ volatile("fninit; fld1; fldz; ud2; faddp; fstpl %1"
                     : "+a"(result), "=m"(sum)
                     : "S"(2), "D"(3));
    say("goes on with %d and %g\n", result, sum);
    show_mask();
}

static void frames(void)
{
    CHECK(sigaction(SIGILL, &(struct sigaction){.sa_handler = on_old_frame}, NULL) == 0);
    fault();
    CHECK(sigaltstack(&(stack_t){alternate, 0, sizeof alternate}, NULL) == 0);
    handle(SIGILL, on_new_frame, SA_ONSTACK);
    fault();
    stack_t stack;
    SHOW(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == alternate);
}

static void skip_by_setcontext(UNUSED int number, UNUSED siginfo_t *info, void *untyped)
{
    ucontext_t context = *(ucontext_t *)untyped;
    context.uc_mcontext.gregs[REG_EIP] += 2;
    setcontext(&context);
}

/* As libraries of user-level threads do. That loads fs, and calls are frequent enough to be
 * patched.
 */
static void switches(void)
{
    handle(SIGILL, skip_by_setcontext, 0);
    for (int i = 0; i < 300; i++) {
        __asm__ volatile("ud2" : : : "eax", "ecx", "edx", "cc", "memory");
        CHECK(umask(0) == 0 || i == 0);
    }
    show_mask();
}

void own_return(void);
__asm__(".text\nown_return: pop %eax; mov $119, %eax; int $0x80");

static __attribute__((regparm(3))) void on_registers(int number, void *info, void *context)
{
    say("%d %p %p %d\n", number, info, context, __builtin_return_address(0) == (void *)own_return);
}

static void restorer(void)
{
    RAW(sigaction, SIGUSR2, (&(struct old_action){on_registers, 0, SA_RESTORER, own_return}), 0);
    SHOW(raise(SIGUSR2));
}

static void show_info(int number, siginfo_t *info, UNUSED void *context)
{
    if (info->si_code == SI_QUEUE || info->si_code == SI_TKILL)
        info->si_pid -= getpid();
    if (number == SIGCHLD)
        info->si_pid = info->si_utime = info->si_stime = 0;
    if (info->si_code == SI_TIMER)
        info->si_timerid = 0;
    show_bytes("info", info, 40);
    if (number == SIGSEGV)
        _exit(0);
}

static void await(int number)
{
    uint64_t set = BIT(number);
    siginfo_t info;
    memset(&info, UNTOUCHED, sizeof info);
    CHECK(RAW(rt_sigtimedwait, &set, &info, ((long[]){50, 0}), sizeof set) == number);
    show_info(number, &info, NULL);
}

static void infos(void)
{
    handle(SIGUSR1, show_info, 0);
    raise(SIGUSR1);
    sigqueue(getpid(), SIGUSR1, (union sigval){.sival_ptr = (void *)0xf00dface});
    RAW(sigprocmask, SIG_BLOCK, &(uint32_t){BIT(SIGCHLD) | BIT(SIGALRM) | BIT(SIGIO)}, 0);
    if (!fork())
        _exit(5);
    await(SIGCHLD);
    timer_t timer;
    struct sigevent event = {{.sival_int = 0x1234}, SIGALRM, SIGEV_SIGNAL};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000}, NULL);
    await(SIGALRM);
    int ends[2];
    CHECK(pipe(ends) == 0 && fcntl(ends[0], F_SETOWN, getpid()) == 0);
    CHECK(fcntl(ends[0], F_SETSIG, SIGIO) == 0 && fcntl(ends[0], F_SETFL, O_ASYNC) == 0);
    CHECK(write(ends[1], "x", 1) == 1);
    await(SIGIO);
    handle(SIGSEGV, show_info, 0);
    *(volatile char *volatile)0xfffff123 = 0;
}

int main(UNUSED int argc, char **argv)
{
    static const struct behaviour behaviours[] = {
        {"old-calls", old_calls}, {"frames", frames},     {"restorer", restorer},
        {"infos", infos},         {"switches", switches}, {0},
    };
    show_behaviour(behaviours, argv[1]);
    return 0;
}
