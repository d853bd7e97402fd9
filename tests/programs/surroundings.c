/* Prints what a process inherits and can see of itself. */
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/prctl.h>

#include "tests/programs/program.h"

int main(int argc, char **argv)
{
    char text[4096] = "";
    for (int i = 0; i < argc; i++)
        say("argument '%s'\n", argv[i]);
    for (char **variable = environ; *variable; variable++)
        say("variable %s\n", *variable);
    CHECK(readlink("/proc/self/exe", text, sizeof text - 1) > 0);
    say("file %s, started as %s\n", text, (const char *)getauxval(AT_EXECFN));
    prctl(PR_GET_NAME, text);
    say("name %s, personality %#x\n", text, personality(0xffffffff));
    for (int fd = 0; fd < 256; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            say("descriptor %d\n", fd);
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        CHECK(sigaction(number, NULL, &action) == 0);
        if (action.sa_handler != SIG_DFL || sigismember(&mask, number))
            say("signal %d is not as usual\n", number);
    }
    CHECK(wait(NULL) < 0 && errno == ECHILD);
}
