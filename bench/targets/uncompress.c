/* The harness that --call stands in for. */
#include <zlib.h>

int consume(const Bytef *data, uLong size);

__attribute__((noinline)) int consume(const Bytef *data, uLong size)
{
    static Bytef out[65536];
    return uncompress(out, &(uLongf){sizeof out}, data, size);
}

int main(void)
{
    int (*volatile call)(const Bytef *, uLong) = consume;
    return call((const Bytef *)"", 0);
}
