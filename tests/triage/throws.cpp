/* Lets an exception escape; the first byte of standard input says which. */
#include <cstdio>
#include <stdexcept>
#include <vector>

__attribute__((noinline)) static int look_up(int index)
{
    return std::vector<int>(1).at(index);
}

int main() // NOLINT(bugprone-exception-escape)
{
    int letter = std::getchar();
    if (letter == 'r')
        throw std::runtime_error("planted\nout of memory\nin lines");
    if (letter == 'm')
        throw std::bad_alloc();
    return letter == 'v' ? look_up(std::getchar()) : 0;
}
