/* Calls each kind of function that a test replaces, and prints what they give. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#ifndef STATIC
#include <dlfcn.h>
#endif

#define APART __attribute__((noinline, used))

int check_licence(const char *key);
long weigh(long a, long b, long c, long d, long e, long f, long g, long h, long i, double scale);
int tiny(void);
int drain(volatile int *count);

static volatile int zero;
static size_t (*volatile measure)(const char *) = strlen;

APART int check_licence(const char *key)
{
    if (key[0] == '!')
        *(volatile int *)(long)zero = 1;
    return key[0] == 'K' && key[1] == '9';
}

APART long weigh(long a, long b, long c, long d, long e, long f, long g, long h, long i,
                 double scale)
{
    return (long)((double)(a + b + c + d + e + f + g + h + 10 * i) * scale);
}

APART int tiny(void)
{
    return zero;
}

/* Optimized, its loop begins with its first instruction. */
APART int drain(volatile int *count)
{
    while (--*count > 0)
        continue;
    return *count;
}

/* Optimized, this keeps its values in registers that only tiny() is known to leave alone. */
APART static long hold(long a, long b, long c, long d, double e)
{
    long called = tiny();
    return called + a * b + c * d + (long)(e * (double)(called + 2));
}

static void ignore(int signal)
{
    (void)signal;
}

/* A handler must not bring a call of the original back to the replacement. */
static long weigh_under_signals(void)
{
    long (*volatile call)(long, long, long, long, long, long, long, long, long, double) = weigh;
    long sum = 0;
    signal(SIGALRM, ignore);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    for (int i = 0; i < 300000; i++)
        sum += call(1, 0, 0, 0, 0, 0, 0, 0, 0, 1);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return sum;
}

int main(int argc, char **argv)
{
    char key[64] = "";
    if (!fgets(key, sizeof key, stdin))
        return 2;
    if (key[0] == 's')
        return printf("%ld\n", weigh_under_signals()) < 0;
    if (key[0] == 'd')
        return printf("%d\n", drain(&(volatile int){5})) < 0;
    if (key[0] == 'h')
        return printf("%ld\n", hold(zero + 2, zero + 3, zero + 4, zero + 5, zero + 50)) < 0;
    int is_licensed = check_licence(key);
    if (is_licensed && key[2] == 'X')
        abort();
    printf("%d %ld %d %d %d", is_licensed, weigh(1, 2, 3, 4, 5, 6, 7, 8, 9, 0.5), tiny(),
           (int)strlen(key), (int)measure(key));
#ifndef STATIC
    void *plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (plugin) {
        printf(" %d", ((int (*)(const char *))dlsym(plugin, "probe_hardware"))(key));
        dlclose(plugin);
    }
#endif
    (void)argc, (void)argv;
    putchar('\n');
    return 0;
}
