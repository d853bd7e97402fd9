/* Has files of each kind open before it reads its input, prints what they hold, and spoils them.
 * Then it crashes on "crash", and hangs on "hang". */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

extern int early_log;
extern char *early_counter;

static void show_and_spoil(int fd, const char *input)
{
    char text[64] = "";
    struct stat status;
    if (pread(fd, text, sizeof text - 1, 0) < 0 || fstat(fd, &status) < 0 ||
        write(fd, input, strlen(input)) < 0)
        exit(1);
    printf("%s/%d ", text, (int)status.st_nlink);
}

int main(__attribute__((unused)) int count, char **arguments)
{
    int output = open("out.part", O_RDWR | O_CREAT | O_EXCL, 0600), unnamed = fileno(tmpfile());
    if (write(output, "head", 4) != 4 || write(unnamed, "temporary", 9) != 9 ||
        mkdir("work", 0700) < 0)
        return 1;
    char input[16] = "";
    if (read(open(arguments[1], O_RDONLY), input, sizeof input - 1) < 0)
        return 1;
    show_and_spoil(early_log, input);
    show_and_spoil(output, input);
    show_and_spoil(unnamed, input);
    show_and_spoil(open("out", O_RDWR | O_CREAT | O_EXCL, 0600), input);
    printf("%c %d\n", (*early_counter)++, rename("out.part", "out") + rmdir("work"));
    fflush(stdout);
    if (strcmp(input, "crash") == 0)
        abort();
    while (strcmp(input, "hang") == 0)
        pause();
    return unlink("out") + unlink(arguments[1]);
}
