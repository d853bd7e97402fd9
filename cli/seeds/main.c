/* hwcov-seeds, which `hwcov seeds` becomes. It reads every file before it writes anything. */
#include <signal.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/aflnet.h"
#include "capture/pcap_file.h"
#include "capture/seed_folder.h"
#include "capture/services.h"
#include "cli/cli.h"
#include "cli/seeds/settings.h"

static void report(const struct seed_folder *folder, const char *whence)
{
    log_info("%zu input%s with %zu message%s%s in %s", folder->inputs,
             folder->inputs == 1 ? "" : "s", folder->messages, folder->messages == 1 ? "" : "s",
             whence, folder->path);
}

/* With no folder, only checks the file. */
static int convert_aflnet(const char *path, struct seed_folder *folder)
{
    char *bytes = NULL;
    size_t size = 0;
    message_list messages = {0};
    int result = file_read(path, AFLNET_MAX_SIZE, &bytes, &size);
    result = result ?: aflnet_split(path, (const uint8_t *)bytes, size, &messages);
    if (result == 0 && folder)
        result = seed_folder_add(folder, path, &messages);
    vec_finish(&messages);
    free(bytes);
    return result;
}

static int from_aflnet(struct seed_folder *folder, char **paths)
{
    int result = 0;
    for (char **path = paths; *path && result == 0; path++)
        result = convert_aflnet(*path, NULL);
    for (char **path = paths; *path && result == 0; path++)
        result = convert_aflnet(*path, folder);
    if (result == 0)
        report(folder, "");
    return result;
}

static int write_conversations(const struct capture *capture, struct seed_folder *folder)
{
    message_bytes bytes = {0};
    message_list messages = {0};
    int result = 0;
    vec_each (conversation, &capture->conversations) {
        const struct flow *flow = capture_wanted_flow(capture, conversation);
        if (result < 0 || !flow)
            continue;
        int gaps = flow_messages(flow, &bytes, &messages);
        if (gaps > 0)
            log_warning("%s lacks some TCP segments; a new message begins after each gap",
                        conversation->origin);
        result = gaps < 0 ? gaps : seed_folder_add(folder, conversation->origin, &messages);
    }
    vec_finish(&bytes);
    vec_finish(&messages);
    return result;
}

static int from_captures(const struct seeds_settings *settings, struct seed_folder *folder,
                         char **paths)
{
    struct capture capture = {.wants_replies = settings->replies};
    int result = settings->port ? service_parse(settings->port, &capture.wanted) : 0;
    for (char **path = paths; *path && result == 0; path++)
        result = pcap_file_read(*path, &capture);
    result = result ?: services_choose(&capture, paths[1] ? "this set of captures" : paths[0]);
    result = result ?: write_conversations(&capture, folder);
    char whence[sizeof ", for --socket tcp:65535,"] = "";
    if (capture.wanted.protocol)
        snprintf(whence, sizeof whence, ", for --socket %s:%u,",
                 protocol_name(capture.wanted.protocol), capture.wanted.port);
    if (result == 0)
        report(folder, whence);
    capture_finish(&capture);
    return result;
}

static int run(char **words)
{
    struct seeds_settings settings = {0};
    int result = 0;
    for (; result == 0 && *words && text_starts_with(*words, "--") && (*words)[2]; words++) {
        const char *name = *words + 2, *value = strchr(name, '=');
        const struct option_row *option = option_find(seeds_options, name, strcspn(name, "="));
        result = option ? option_set(option, &settings, value ? value + 1 : NULL) : -ERROR_USAGE;
    }
    if (result < 0 || !settings.output || !words[0] || !words[1])
        return fail(ERROR_USAGE, "this program is a part of `hwcov seeds`; run that");
    struct seed_folder folder = {settings.output};
    return settings.format == SEEDS_AFLNET ? from_aflnet(&folder, words + 1)
                                           : from_captures(&settings, &folder, words + 1);
}

static void print_message(UNUSED void *context, enum log_level level, const char *message)
{
    cli_print_line(level == LOG_LEVEL_WARNING ? "warning: " : "", message);
}

int main(int argc, char **argv)
{
    setvbuf(stderr, NULL, _IOLBF, 0);
    signal(SIGXFSZ, SIG_IGN);
    log_set_sink(print_message, NULL);
    int result = run(argv + (argc > 0));
    if (result == 0)
        return EXIT_SUCCESS;
    cli_print_line("error: ", error_message());
    return result == -ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
