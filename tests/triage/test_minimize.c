#include "tests/triage/support.h"
#include "triage/minimize.h"

struct judge {
    bool (*accepts)(const uint8_t *bytes, size_t size);
    size_t asked, patience;
};

static int ask(void *context, const uint8_t *bytes, size_t size)
{
    struct judge *judge = context;
    if (++judge->asked == judge->patience)
        return MINIMIZE_STOP;
    return judge->accepts(bytes, size) ? MINIMIZE_ACCEPT : MINIMIZE_REJECT;
}

static const char *minimized(const char *text, struct judge *judge, bool keep_margin, int expected)
{
    size_t size = strlen(text);
    char *bytes = (char *)format("%s", text);
    cr_assert_eq(
        minimize((uint8_t *)bytes, &size, &(struct minimize_options){ask, judge, keep_margin}),
        expected);
    bytes[size] = '\0';
    return bytes;
}

static bool has_both_words(const uint8_t *bytes, size_t size)
{
    return memmem(bytes, size, "left", 4) && memmem(bytes, size, "right", 5);
}

Test(minimize, finds_needles_in_few_runs)
{
    struct judge judge = {has_both_words};
    cr_expect_str_eq(
        minimized(format("%70001s%50003s%9999s", "left", "right", ""), &judge, false, 1),
        "leftright");
    cr_expect_lt(judge.asked, 200);
}

Test(minimize, keeps_what_it_has_when_stopped)
{
    struct judge judge = {has_both_words, .patience = 20};
    const char *result =
        minimized(format("%500s%500s%500s", "left", "right", ""), &judge, false, 0);
    cr_expect(has_both_words((const uint8_t *)result, strlen(result)));
    cr_expect_leq(strlen(result), 1000);
    cr_expect_eq(judge.asked, 20);
}

static bool has_mark_at_300(const uint8_t *bytes, size_t size)
{
    return size > 300 && bytes[300] == '!';
}

Test(minimize, fills_what_it_cannot_cut)
{
    cr_expect_str_eq(
        minimized(format("%301s tail", "!"), &(struct judge){has_mark_at_300}, false, 1),
        format("%0300d!", 0));
}

static bool has_mark_after_field(const uint8_t *bytes, size_t size)
{
    return size > 1 && bytes[0] == 'R' && size > 2u + bytes[1] && bytes[2 + bytes[1]] == '!';
}

Test(minimize, shortens_a_field_with_its_length)
{
    const char *result =
        minimized(format("R\x28%41s", "!"), &(struct judge){has_mark_after_field}, false, 1);
    cr_expect_arr_eq(result, "R\0!", 4);
}

static bool is_long(UNUSED const uint8_t *bytes, size_t size)
{
    return size >= 10000;
}

Test(minimize, keeps_off_a_limit_on_request)
{
    cr_expect_eq(strlen(minimized(format("%30000s", ""), &(struct judge){is_long}, false, 1)),
                 10000);
    size_t size = strlen(minimized(format("%30000s", ""), &(struct judge){is_long}, true, 1));
    cr_expect(size > 10100 && size < 12000, "%zu", size);
}

Test(minimize, takes_an_empty_input)
{
    cr_expect_str_eq(minimized("", &(struct judge){is_long}, false, 1), "");
}
