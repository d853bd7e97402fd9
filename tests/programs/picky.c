/* Reads the file in its first argument only if that ends in .lst, or else the file "fixed.cfg" if
 * it has no argument. Exits with 77 on "fail", and aborts on "abort". */
#include <fcntl.h>
#include <sys/stat.h>

#include "tests/programs/program.h"

static void parse(const char *input)
{
    if (strstr(input, "abort"))
        abort();
    if (strstr(input, "fail"))
        exit(77);
}

int main(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : "./fixed.cfg";
    if (argc > 1 && !strstr(path, ".lst"))
        return 2;
    char input[64] = "";
    struct stat status;
    CHECK(stat(path, &status) == 0);
    CHECK(read(open(path, O_RDONLY), input, sizeof input - 1) == status.st_size);
    parse(input);
    say("%s", input);
    return 0;
}
