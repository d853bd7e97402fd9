/* vault PLACE [slow]
 *
 * A line protocol with a planted fault: LOGIN, SELECT and LOGOUT, in that order, crash it. COUNT
 * hangs it. It knows commands by a hash, so that a fuzzer gets them only from its seeds. */
#include <unistd.h>

#include "place.h"

enum {
    SLOW_START = 25000000
};

/* As hash() gives them. CmpLog would find the words themselves among its arguments. */
#define LOGIN 0xa047389U
#define SELECT 0xb251e62cU
#define LOGOUT 0x3910ca7aU
#define COUNT 0x5198f593U

static volatile int drawer, *volatile user, *volatile selected;

__attribute__((noinline)) static unsigned hash(const char *line)
{
    unsigned sum = 0;
    for (; *line && *line != '\n'; line++)
        sum = sum * 16777619 + (unsigned char)*line;
    return sum;
}

__attribute__((noinline)) static void log_out(void)
{
    user = NULL;
#ifndef FIXED
    if (selected)
        *selected = *user; // NOLINT(clang-analyzer-core.NullDereference): the planted fault
#endif
}

__attribute__((noinline)) static void count_for_ever(void)
{
    while (drawer >= 0)
        drawer ^= 1;
}

static void obey(int fd, const char *line)
{
    unsigned command = hash(line);
    if (command == LOGIN) {
        user = &drawer;
        dprintf(fd, "\033[1mwelcome\r\n");
    } else if (command == SELECT) {
        if (user)
            selected = user;
        dprintf(fd, "%s\r\n", user ? "selected" : "log in first");
    } else if (command == LOGOUT) {
        log_out();
        dprintf(fd, "bye\r\n");
    } else if (command == COUNT) {
        count_for_ever();
    } else {
        dprintf(fd, "what?\r\n");
    }
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    for (long i = 0; argc > 2 && i < SLOW_START; i++)
        drawer ^= 1;
    struct place place = place_parse(argv[1]);
    int listener = place_listen(&place);
    /* As many a server says, and goes on. */
    fputs("vault.conf: No such file or directory\n", stderr);
    for (;;) {
        int fd = (int)must(accept(listener, NULL, NULL), "accept");
        FILE *stream = fdopen(fd, "r");
        dprintf(fd, "vault\r\n");
        for (char line[64]; fgets(line, sizeof line, stream);)
            obey(fd, line);
        fclose(stream);
        user = selected = NULL;
    }
}
