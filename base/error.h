/* Errors and messages. Nothing below cli/ prints or exits: it returns a negated code, leaves a
 * sentence that names the cause and the way out, and logs through a sink that the host owns. */
#pragma once

#include <stdbool.h>

enum error_code {
    ERROR_USAGE = 1,   /* the caller asked for something that makes no sense */
    ERROR_INPUT,       /* a file, trace or program is missing, damaged or of the wrong kind */
    ERROR_UNSUPPORTED, /* this machine or build cannot do it */
    ERROR_SYSTEM,      /* the kernel refused */
    ERROR_MEMORY,
    ERROR_LIMIT,  /* past a stated limit */
    ERROR_TARGET, /* the target did not get as far as it had to */
    ERROR_INTERNAL,
};

enum log_level {
    LOG_LEVEL_WARNING,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG,
};

#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))

/* Sets this thread's message. The arguments may include error_message(), to add context. */
void error_set(const char *format, ...) PRINTF_LIKE(1);
/* The same, followed by ": " and the text of errno, which is preserved. */
void error_set_errno(const char *format, ...) PRINTF_LIKE(1);
/* This thread's last message; borrowed until the next failure. */
const char *error_message(void);

/* Macros, so that the static analyzer sees that the result is negative. */
#define fail(code, ...) (error_set(__VA_ARGS__), -(code))
#define fail_errno(...) (error_set_errno(__VA_ARGS__), -ERROR_SYSTEM)
#define fail_memory() fail(ERROR_MEMORY, "out of memory; free some, or raise the memory limit")

typedef void (*log_sink)(void *context, enum log_level level, const char *message);

/* Messages are dropped until a sink is set. The sink may be called from any thread. It gets a
 * warning with the same text only once. */
void log_set_sink(log_sink sink, void *context);
void log_message(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

#define log_warning(...) log_message(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_message(LOG_LEVEL_DEBUG, __VA_ARGS__)

/* For what may happen on every run of a campaign, each time with another text. */
#define log_warning_once(...) log_once(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info_once(...) log_once(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_once(level, ...)                                     \
    do {                                                         \
        static bool said;                                        \
        if (!__atomic_exchange_n(&said, true, __ATOMIC_RELAXED)) \
            log_message(level, __VA_ARGS__);                     \
    } while (0)
