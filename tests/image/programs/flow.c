/* Code that is reached only through a jump table, a pointer in data or a pointer in code. It needs
 * no C library, so it links for any machine. */
#define KEEP __attribute__((noinline, used))

volatile int sink;

static KEEP void by_data(int value)
{
    if (value > 3)
        sink = value;
}

static KEEP void by_code(int value)
{
    while (value-- > sink)
        sink = value;
}

void (*volatile pointer)(int) = by_data;

static KEEP void dispatch(unsigned value)
{
#define ARM(n)                 \
    case n:                    \
        if (sink == n * n)     \
            pointer(sink + n); \
        sink = sink * (n + 7); \
        break;
    switch (value) {
        ARM(0) ARM(1) ARM(2) ARM(3) ARM(4) ARM(5) ARM(6) ARM(7) ARM(8)
    }
}

int main(int count, char **arguments)
{
    dispatch(count);
    pointer = by_code;
    return !arguments;
}
