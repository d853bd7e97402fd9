/* Limits its own memory to far less than hwcov reserves, and then uses most of that. */
#include <pthread.h>
#include <sys/resource.h>

#include "tests/programs/program.h"

enum {
    LIMIT = 48 << 20
};

static bool can_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory != MAP_FAILED && munmap(memory, size) == 0;
}

static void *check_limit(UNUSED void *argument)
{
    CHECK(can_map(LIMIT / 2) && !can_map(LIMIT + LIMIT / 2));
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    int resource = strcmp(argv[1], "data") == 0 ? RLIMIT_DATA : RLIMIT_AS;
    struct rlimit limit = {LIMIT + 1, LIMIT};
    CHECK(setrlimit(resource, &limit) < 0 && errno == EINVAL);
    CHECK(setrlimit(resource, &(struct rlimit){LIMIT, LIMIT}) == 0);
    CHECK(getrlimit(resource, &limit) == 0 && limit.rlim_cur == LIMIT && limit.rlim_max == LIMIT);
    check_limit(NULL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, check_limit, NULL) == 0 && pthread_join(thread, NULL) == 0);
    if (argc > 2)
        execv(argv[2], argv + 2);
}
