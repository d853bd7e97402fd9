#include <signal.h>

#include "forkserver/input/history.h"
#include "tests/support/support.h"

static struct history history, loaded;

static void add(const char *text)
{
    assert_ok(history_add(&history, text, strlen(text)));
}

static const char *text_at(const struct history *from, uint64_t run)
{
    const history_input *input = history_at(from, run);
    return format("%.*s", (int)input->count, input->items);
}

static const char *save(void)
{
    char *folder = NULL;
    assert_ok(history_save(&history, scratch(HISTORY_FOLDER), SIGSEGV, &folder));
    const char *name = format("%s", folder);
    free(folder);
    return name;
}

Test(history, keeps_the_newest_inputs)
{
    for (int run = 0; run < HISTORY_LENGTH + 5; run++)
        add(format("%d", run));
    cr_assert(history.first == 5 && history.count == HISTORY_LENGTH + 5);
    for (uint64_t run = history.first; run < history.count; run++)
        cr_assert_str_eq(text_at(&history, run), format("%d", (int)run));
    history_clear(&history);
    cr_assert(!history.count && !history.bytes);
}

Test(history, keeps_no_more_bytes_than_its_limit)
{
    static char large[HISTORY_BYTES / 2];
    add("a");
    assert_ok(history_add(&history, large, sizeof large));
    cr_assert_eq(history.first, 0);
    assert_ok(history_add(&history, large, sizeof large));
    cr_assert(history.first == 1 && history.bytes == HISTORY_BYTES);
}

Test(history, is_found_again_by_its_last_input)
{
    const char *inputs[] = {"first", "", "crash"};
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        add(inputs[i]);
    cr_assert_str_eq(shell("cat '%s'/*", save()).out, "firstcrash");
    cr_assert_eq(history_load(&loaded, scratch(""), "first", 5), 0);
    cr_assert_eq(history_load(&loaded, scratch("none"), "crash", 5), 0);
    cr_assert_eq(history_load(&loaded, scratch(""), "crash", 5), 1);
    cr_assert_eq(loaded.count, COUNT_OF(inputs));
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        cr_expect_str_eq(text_at(&loaded, i), inputs[i]);
}

Test(history, two_ways_to_one_crash_do_not_mix)
{
    add("a");
    add("crash");
    save();
    history_clear(&history);
    add("b");
    add("c");
    add("crash");
    cr_assert_str_eq(shell("cat '%s'/*", save()).out, "acrash");
}
