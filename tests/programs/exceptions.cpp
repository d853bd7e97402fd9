/* Exceptions that pass destructors, are rethrown, and come from the C++ library. */
#include <stdexcept>
#include <vector>

#include "tests/programs/program.h"

struct Guard {
    ~Guard()
    {
        say("unwound %d\n", work(6));
    }
};

static NOINLINE void descend(int depth)
{
    Guard guard;
    if (depth == 0)
        throw std::runtime_error("bottom");
    descend(depth - 1);
}

int main(int argc, char **)
{
    try {
        try {
            descend(2);
        } catch (int) {
            say("wrong handler\n");
        } catch (...) {
            throw;
        }
    } catch (const std::exception &error) {
        say("caught %s\n", error.what());
    }
    try {
        return std::vector<int>().at(argc);
    } catch (const std::out_of_range &) {
        say("out of range %d\n", work(7));
    }
}
