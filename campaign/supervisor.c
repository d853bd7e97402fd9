#include "campaign/supervisor.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "campaign/resume.h"

#define MAX_LOG_SIZE (16 * MIB)
#define SOLVER_DELAY (500 * MILLISECOND)
#define ERROR_FILE "%s/%s/hwcov-error.txt"

enum {
    MAX_RESTARTS = 3,      /* in a row */
    SETTLED_SECONDS = 30,  /* an instance that fails sooner would only fail again */
    HEALTHY_SECONDS = 600, /* after which earlier restarts are forgiven */
    STOP_SECONDS = 15,
    STOP_POLL_MICROSECONDS = 10000,
    REASON_SIZE = 400,
};

/* The solver shares the core that the instance before it has chosen. */
static void share_core(const struct supervised *child)
{
    cpu_set_t cores;
    if (child[-1].pid && sched_getaffinity(child[-1].pid, sizeof cores, &cores) == 0)
        sched_setaffinity(0, sizeof cores, &cores);
}

/* In a group of its own, so that Ctrl-C reaches the supervisor alone. */
static _Noreturn void become_instance(const struct supervised *child, pid_t parent, int log)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    signal(SIGTERM, SIG_DFL);
    if (child->instance->is_solver)
        share_core(child);
    if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent &&
        dup2(nothing, STDIN_FILENO) >= 0 && dup2(log, STDOUT_FILENO) >= 0 &&
        dup2(log, STDERR_FILENO) >= 0)
        execvp(child->instance->words.items[0], (char *const *)child->instance->words.items);
    _exit(127);
}

static int start(const struct supervisor *supervisor, struct supervised *child)
{
    int result = resume_prepare(supervisor->folder, child->instance->name);
    if (result < 0)
        return result;
    char *stale = text_format(ERROR_FILE, supervisor->folder, child->instance->name);
    if (stale)
        unlink(stale);
    free(stale);
    int log =
        open(child->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (child->started ? 0 : O_TRUNC),
             0600);
    if (log < 0)
        return fail_errno("cannot write %s", child->log);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        become_instance(child, parent, log);
    result = pid < 0 ? fail_errno("cannot start afl-fuzz; try fewer jobs") : 0;
    close(log);
    child->pid = MAX(pid, 0);
    child->started = clock_now();
    return result;
}

int supervisor_init(struct supervisor *supervisor, const struct plan *plan, const char *folder)
{
    *supervisor = (struct supervisor){folder};
    char *logs = text_format("%s/logs", folder);
    int result = logs ? file_make_folder(logs) : -ERROR_MEMORY;
    result = result ?: vec_reserve(&supervisor->children, plan->instances.count);
    for (size_t i = 0; i < plan->instances.count && result == 0; i++) {
        struct supervised *child = &supervisor->children.items[supervisor->children.count++];
        const struct plan_instance *instance = &plan->instances.items[i];
        *child = (struct supervised){instance, text_format("%s/%s.log", logs, instance->name)};
        result = child->log ? 0 : -ERROR_MEMORY;
        if (result == 0 && !instance->is_solver)
            result = start(supervisor, child);
    }
    free(logs);
    return result;
}

/* Copies a line without its colours and other controls. */
static void copy_line(const char *text, char reason[REASON_SIZE])
{
    size_t length = 0;
    for (; *text && *text != '\n' && length < REASON_SIZE - 1; text++) {
        if (*text == '\033' && text[1] == '[')
            text += 1 + strspn(text + 2, "0123456789;?") + 1;
        else if (!iscntrl((uint8_t)*text))
            reason[length++] = *text;
        if (!*text)
            break;
    }
    reason[length] = '\0';
}

static const char *find_complaint(const char *log)
{
    static const char *const labels[] = {"PROGRAM ABORT : ", "SYSTEM ERROR : ", "invalid option",
                                         "env: ", "hwcov: "};
    const char *last = NULL;
    for (size_t i = 0; i < COUNT_OF(labels) && !last; i++)
        for (const char *found = log; (found = strstr(found, labels[i])); found++)
            last = found;
    return last;
}

static void find_reason(const struct supervisor *supervisor, const struct supervised *child,
                        int status, char reason[REASON_SIZE])
{
    char *path = text_format(ERROR_FILE, supervisor->folder, child->instance->name), *text = NULL;
    const char *line = NULL;
    if (WIFSIGNALED(status))
        line = strsignal(WTERMSIG(status));
    else if (path && file_read(path, MIB, &text, NULL) == 0)
        line = text;
    else if (file_read(child->log, 2 * MAX_LOG_SIZE, &text, NULL) == 0)
        line = find_complaint(text);
    copy_line(line ?: "afl-fuzz failed", reason);
    free(text);
    free(path);
}

/* afl-fuzz notices a full disk only when it has a find to save, and then loses that. */
static int check_room(struct supervisor *supervisor)
{
    supervisor->room_due = clock_now() + SECOND;
    if (file_check_room(supervisor->folder) < 0)
        return fail(ERROR_SYSTEM, "the campaign stopped: %s; the same command then resumes",
                    error_message());
    return 0;
}

static int handle_failure(struct supervisor *supervisor, struct supervised *child, int status)
{
    char reason[REASON_SIZE];
    find_reason(supervisor, child, status, reason);
    uint64_t seconds = (clock_now() - child->started) / SECOND;
    const char *name = child->instance->name;
    if (seconds >= HEALTHY_SECONDS)
        child->restarts = 0;
    if ((WIFSIGNALED(status) || seconds >= SETTLED_SECONDS) && child->restarts++ < MAX_RESTARTS) {
        log_warning("instance %s died (%s), and starts again, for try %u of %d", name, reason,
                    child->restarts, MAX_RESTARTS);
        return start(supervisor, child);
    }
    supervisor->lost += !child->instance->is_solver;
    if (child == supervisor->children.items)
        return fail(ERROR_TARGET, "instance %s failed: %s; see %s", name, reason, child->log);
    log_warning("going on without instance %s: %s; see %s", name, reason, child->log);
    return 0;
}

static bool reap(struct supervised *child, int options, int *status)
{
    if (!child->pid || TEMP_FAILURE_RETRY(waitpid(child->pid, status, options)) == 0)
        return false;
    child->pid = 0;
    return true;
}

static void limit_log(const struct supervised *child)
{
    struct stat status;
    if (stat(child->log, &status) == 0 && (size_t)status.st_size > MAX_LOG_SIZE &&
        truncate(child->log, 0) < 0)
        log_warning_once("cannot shorten %s: %m", child->log);
}

/* afl-fuzz chooses its core as it starts, and passes over one that another process is bound to. */
static bool is_due(const struct supervised *child)
{
    return !child->started && clock_now() - child[-1].started >= SOLVER_DELAY;
}

int supervisor_poll(struct supervisor *supervisor)
{
    int running = 0;
    vec_each (child, &supervisor->children) {
        int status = 0, result = 0;
        /* On a full disk, an instance that has ended could not write its reason either. */
        if (reap(child, WNOHANG, &status) || clock_now() >= supervisor->room_due)
            result = check_room(supervisor);
        if (result == 0 && status)
            result = handle_failure(supervisor, child, status);
        if (result == 0 && is_due(child))
            result = start(supervisor, child);
        if (result < 0)
            return result;
        limit_log(child);
        running += child->pid && !child->instance->is_solver;
    }
    return running;
}

void supervisor_finish(struct supervisor *supervisor)
{
    vec_each (child, &supervisor->children)
        if (child->pid)
            kill(child->pid, SIGTERM);
    uint64_t deadline = clock_now() + STOP_SECONDS * SECOND;
    vec_each (child, &supervisor->children) {
        int status;
        while (child->pid && !reap(child, WNOHANG, &status) && clock_now() < deadline)
            usleep(STOP_POLL_MICROSECONDS);
        if (child->pid) {
            log_warning("instance %s did not stop, and is killed", child->instance->name);
            kill(child->pid, SIGKILL);
            reap(child, 0, &status);
        }
        free(child->log);
    }
    vec_finish(&supervisor->children);
}
