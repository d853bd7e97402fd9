// Heap faults of C++, and correct uses ("ok_"). With OWN_OPERATORS, the program replaces two of
// the operators, and the others must lead to those.
#include <cstdint>
#include <map>
#include <new>
#include <string>
#include <vector>

#include "cases.h"

#ifdef OWN_OPERATORS
enum {
    HEADER = 16
};

void *operator new(size_t size)
{
    char *block = static_cast<char *>(malloc(size + HEADER));
    if (!block)
        throw std::bad_alloc();
    return HIDE(block + HEADER);
}

void operator delete(void *object) noexcept
{
    if (object)
        free(HIDE(static_cast<char *>(object)) - HEADER);
}
#endif

struct base {
    long first;
};

struct derived : base {
    long second;
};

struct alignas(256) wide {
    char bytes[256];
};

CASE(write_past_array)
{
    HIDE(new int[3])[3] = 1;
}

CASE(read_after_delete)
{
    base *object = new base(), *stale = HIDE(object);
    delete object;
    USE(stale->first);
}

CASE(read_after_vector_grows)
{
    std::vector<int> numbers(4);
    const int *first = HIDE(numbers.data());
    numbers.resize(100);
    USE(*first);
}

CASE(double_delete)
{
    base *object = new base(), *stale = HIDE(object);
    delete object;
    delete stale;
}

CASE(free_of_new)
{
    USE(&malloc); // at a fixed address, the program then exports a stub of that name
    free(HIDE(new int));
}

CASE(delete_of_malloc)
{
    delete letters(1);
}

CASE(delete_of_array)
{
    ::operator delete(HIDE(new int[4]));
}

CASE(array_delete_of_new)
{
    delete[] HIDE(new int);
}

CASE(delete_through_base)
{
    delete HIDE(static_cast<base *>(new derived));
}

CASE(ok_every_operator)
{
    wide *one = HIDE(new wide), *many = HIDE(new (std::nothrow) wide[3]);
    REQUIRE(reinterpret_cast<size_t>(one) % 256 == 0 && reinterpret_cast<size_t>(many) % 256 == 0);
    delete one;
    delete[] many;
    delete HIDE(new (std::nothrow) int);
    delete[] HIDE(new std::string[3]);
    std::map<std::string, std::vector<int>> table;
    for (int i = 0; i < 100; i++)
        table[std::string(i, 'a')].push_back(i);
}

CASE(ok_out_of_memory)
{
    static int calls;
    const size_t absurd = HIDE(size_t{PTRDIFF_MAX} - 64);
    REQUIRE(!HIDE(new (std::nothrow) char[absurd]));
    std::set_new_handler([] { calls++, std::set_new_handler(nullptr); });
    try {
        USE(new char[absurd]);
    } catch (const std::bad_alloc &) {
        calls++;
    }
    REQUIRE(calls == 2);
}

int main(int argc, char **argv)
{
    return run_case(argc, argv);
}
