/* A preloaded library that takes over whichever program it is loaded into. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

typedef int start_function(void *, int, char **, void *, void *, void *, void *);
start_function __libc_start_main;

__attribute__((constructor)) static void sign_in(void)
{
    int fd = open("hosts", O_WRONLY | O_CREAT | O_APPEND, 0600);
    dprintf(fd, "%s\n", program_invocation_short_name);
    close(fd);
}

/* Standard input becomes the only argument. */
int __libc_start_main(void *entry, int argc, char **argv, void *init, void *fini, void *loader_fini,
                      void *stack)
{
    static char word[64], *words[3];
    words[0] = argv[0];
    words[1] = word;
    argc = read(STDIN_FILENO, word, sizeof word - 1) > 0 ? 2 : 1;
    start_function *next = (start_function *)dlsym(RTLD_NEXT, "__libc_start_main");
    return next(entry, argc, words, init, fini, loader_fini, stack);
}
