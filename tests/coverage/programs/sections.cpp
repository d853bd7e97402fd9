// Functions with cold parts, look-alikes of them, and code that never runs.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define TWICE(code) code code
#define LARGE TWICE(TWICE(TWICE(if (sink == 7) sink = getpid();)))

volatile int sink;

struct Decoder {
    virtual void read();
    virtual void skip();
};

void Decoder::read()
{
    LARGE LARGE
}

void Decoder::skip()
{
    sink = 0;
    LARGE LARGE
}

extern "C" {

__attribute__((cold)) NOINLINE void complain(int letter)
{
    fprintf(stderr, "An unlikely letter: %c\n", letter);
}

NOINLINE int comes_back(int letter)
{
    if (letter == 'c')
        complain(letter);
    return getpid() + letter;
}

NOINLINE int gives_up(int letter)
{
    if (letter == 'g')
        abort();
    return letter + 1;
}

NOINLINE int cleans_up(int letter)
{
    std::string text(letter, 'x');
    return puts(text.c_str());
}

NOINLINE void only_jumped_to(int letter)
{
    sink = letter;
}

NOINLINE void jumps(int letter)
{
    only_jumped_to(letter + 1);
}

NOINLINE void helper(void){LARGE}

NOINLINE void shared(void)
{
    sink = 1;
}

NOINLINE void unpack(void)
{
    puts("The archive is damaged");
    helper();
    shared();
    LARGE
}

NOINLINE void other(void)
{
    shared();
    sink = (int)sysconf(sink);
}
}

int main()
{
    int letter = getchar();
    if (letter == 'u')
        unpack();
    if (letter == 'o')
        other();
    jumps(letter);
    return comes_back(letter) + gives_up(letter) + cleans_up(letter) == 0;
}
