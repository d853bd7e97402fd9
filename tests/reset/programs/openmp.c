/* Has a team of threads before it reads its input, and uses it afterwards. */
#include <stdio.h>

static long sum(int limit)
{
    long total = 0;
#pragma omp parallel for num_threads(3) reduction(+ : total)
    for (int i = 0; i < limit; i++)
        total += i;
    return total;
}

int main(void)
{
    long before = sum(10);
    printf("%ld %ld\n", before, sum(getchar()));
    return 0;
}
