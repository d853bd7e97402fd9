/* A library whose constructor opens one file and maps another, before there is an agent. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int early_log;
char *early_counter;

__attribute__((constructor)) static void open_early(void)
{
    early_log = open("log", O_RDWR | O_APPEND);
    int fd = open("counter", O_RDWR);
    early_counter = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}
