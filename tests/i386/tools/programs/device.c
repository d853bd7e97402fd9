/* A program of a device image, and with LIBRARY the library that only the image has. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int device_check(const char *text);

#ifdef LIBRARY
int device_check(const char *text)
{
    char *copy = malloc(8);
    int first = text[0];
    if (first == '!')
        copy[strlen(text) + 7] = 1;
    free(copy);
    return first;
}
#else
static void show_file(const char *path)
{
    char line[64] = "nothing\n";
    FILE *file = fopen(path, "re");
    if (file && fgets(line, sizeof line, file))
        fclose(file);
    fputs(line, stdout);
}

static void open_no_link(const char *path)
{
    struct open_how how = {.flags = O_NOFOLLOW};
    bool refuses = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how) < 0 && errno == ELOOP;
    puts(refuses && open(path, O_NOFOLLOW) < 0 && errno == ELOOP ? "a link" : "no link");
}

int main(int argc, char **argv)
{
    char text[PATH_MAX] = "";
    if (argc > 2 && strcmp(argv[1], "exec") == 0)
        return execv(argv[2], argv + 2);
    if (argc > 2 && strcmp(argv[1], "show") == 0) {
        show_file(argv[2]);
        return 0;
    }
    if (argc > 2 && strcmp(argv[1], "open") == 0) {
        open_no_link(argv[2]);
        return 0;
    }
    if (argc > 1 && strcmp(argv[1], "self") == 0) {
        printf("%s %d\n", readlink("/proc/self/exe", text, sizeof text - 1) > 0 ? text : "?",
               dlopen("libplugin.so", RTLD_NOW) != NULL);
        return 0;
    }
    show_file("/etc/device.conf");
    printf("%d %zu\n", fgets(text, sizeof text, stdin) ? device_check(text) : 0, sizeof(long));
    return 0;
}
#endif
