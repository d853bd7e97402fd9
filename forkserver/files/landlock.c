/* doctor and triage also run the program without the agent. They first try the input with it. If
 * the program changes a file, it keeps the agent, which then only redirects files; otherwise
 * Landlock keeps the run from writing, creating or removing a file after all. */
#include "forkserver/files/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Every right of the first version but those to read and execute. */
#define CHANGES                      \
    (LANDLOCK_ACCESS_FS_WRITE_FILE | \
     (2 * LANDLOCK_ACCESS_FS_MAKE_SYM - LANDLOCK_ACCESS_FS_REMOVE_DIR))
#define TRUNCATE (1ULL << 14) /* LANDLOCK_ACCESS_FS_TRUNCATE */

enum {
    TRUNCATE_VERSION = 3
};

static void allow_writing(int rules, const char *path, uint64_t rights)
{
    struct landlock_path_beneath_attr rule = {rights, open(path, O_PATH | O_CLOEXEC)};
    syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    close(rule.parent_fd);
}

void landlock_forbid_changes(void)
{
    static const char *const real[] = {"/dev", "/proc", "/sys", "/dev/stdout", "/dev/stderr"};
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    uint64_t truncation = version >= TRUNCATE_VERSION ? TRUNCATE : 0;
    struct landlock_ruleset_attr set = {CHANGES | truncation};
    int rules = (int)syscall(SYS_landlock_create_ruleset, &set, sizeof set, 0);
    if (rules < 0)
        return;
    for (size_t i = 0; i < sizeof real / sizeof *real; i++)
        allow_writing(rules, real[i], LANDLOCK_ACCESS_FS_WRITE_FILE | truncation);
    if (syscall(SYS_landlock_restrict_self, rules, 0) < 0 &&
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        syscall(SYS_landlock_restrict_self, rules, 0);
    close(rules);
}
