/* The CmpLog server's posts go through .hwcov-milestones in the instance's folder: 256 for an
 * instance, and 32 for a site. They are forgotten when afl-fuzz is restarted, and afl-cmin does
 * not see them. */
#include "forkserver/afl/milestones.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

enum {
    BOARD_CAPACITY = 64
};

struct milestone_board {
    uint32_t count; /* goes on rising, round the ring */
    struct step_goal goals[BOARD_CAPACITY];
};

int milestones_init(struct milestones *milestones, const char *folder, bool clears)
{
    const size_t size = sizeof *milestones->board;
    char *path = text_format("%s/.hwcov-milestones", folder);
    if (!path)
        return -ERROR_MEMORY;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    void *memory = MAP_FAILED;
    if (fd >= 0 && (errno = posix_fallocate(fd, 0, (off_t)size)) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int result = memory == MAP_FAILED ? fail_errno("cannot make %s", path) : 0;
    *milestones = (struct milestones){result == 0 ? memory : NULL};
    if (result == 0 && clears)
        milestones->board->count = 0;
    if (fd >= 0)
        close(fd);
    free(path);
    return result;
}

void milestones_finish(struct milestones *milestones)
{
    if (milestones->board)
        munmap(milestones->board, sizeof *milestones->board);
    vec_finish(&milestones->reached);
}

void milestones_post(struct milestones *milestones, const struct step_goal *goal)
{
    struct milestone_board *board = milestones->board;
    if (!board)
        return;
    for (size_t i = 0; i < MIN(board->count, BOARD_CAPACITY); i++)
        if (board->goals[i].name == goal->name && board->goals[i].hash == goal->hash)
            return;
    board->goals[board->count % BOARD_CAPACITY] = *goal;
    board->count++;
}

static bool is_welcome(const struct milestones *milestones, const struct step_goal *goal)
{
    size_t of_site = 0;
    vec_each (reached, &milestones->reached) {
        if (reached->name == goal->name)
            return false;
        of_site += reached->site == goal->site;
    }
    return of_site < MILESTONES_A_SITE && milestones->reached.count < MILESTONES_CAPACITY;
}

int milestones_mark(struct milestones *milestones, const uint8_t *input, size_t size, uint8_t *map,
                    size_t map_size)
{
    const struct milestone_board *board = milestones->board;
    int result = 0;
    for (size_t i = 0; board && i < MIN(board->count, BOARD_CAPACITY) && result == 0; i++) {
        if (board->goals[i].input_size != size)
            continue;
        struct step_goal goal = board->goals[i];
        if (step_is_reached(&goal, input, size) && is_welcome(milestones, &goal))
            result = vec_push(&milestones->reached, goal);
    }
    for (size_t i = 0; i < milestones->reached.count; i++)
        if (step_is_reached(&milestones->reached.items[i], input, size))
            map[map_size - 1 - i % (map_size / 2)] |= 1;
    return result;
}
