#include "tests/run/oracle.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    RESERVED_MAP_BYTES = 4,
    MOST_DIFFERENCES_SHOWN = 8,
};

/* Every list made so far: they live until the test ends. */
static VEC(struct decision *) owned;

static decision_list own(decision_list list)
{
    assert_ok(vec_push(&owned, list.items));
    return list;
}

struct outcome run_under(const char *wrapper, const char *command)
{
    /* In a static program, even the walk over the environment is in scope. */
    return shell("ulimit -c 0; exec env -i PATH=/usr/bin:/bin %s %s %d>announcements", wrapper,
                 command, ANNOUNCE_FD);
}

static struct place place_of(uint64_t address, const struct announcement *modules, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (address >= modules[i].start && address < modules[i].end)
            return (struct place){modules[i].role, address - modules[i].start};
    return (struct place){ROLE_UNKNOWN, address};
}

static int compare_places(struct place a, struct place b)
{
    return COMPARE(a.role, b.role) ?: COMPARE(a.offset, b.offset);
}

static int compare_decisions(const void *left, const void *right)
{
    const struct decision *a = left, *b = right;
    return compare_places(a->from, b->from) ?: compare_places(a->to, b->to);
}

static void add_up_repeats(decision_list *list)
{
    size_t kept = 0;
    vec_sort(list, compare_decisions);
    vec_each (decision, list) {
        if (kept && compare_decisions(decision, &list->items[kept - 1]) == 0)
            list->items[kept - 1].count += decision->count;
        else
            list->items[kept++] = *decision;
    }
    list->count = kept;
}

decision_list read_decisions(const char *name)
{
    size_t size;
    const struct announcement *modules = (const void *)read_file(scratch("announcements"), &size);
    size_t count = size / sizeof *modules;
    FILE *file = fopen(scratch(name), "re");
    cr_assert_not_null(file, "%s was not written", name);
    decision_list list = {0};
    uint64_t from, to, times;
    int error = 0;
    while (!error && fscanf(file, "%" SCNx64 " %" SCNx64 " %" SCNu64, &from, &to, &times) == 3)
        error = vec_push(&list, (struct decision){place_of(from, modules, count),
                                                  place_of(to, modules, count), times});
    cr_assert(feof(file), "%s is not an edge file", name);
    fclose(file);
    add_up_repeats(&list);
    return own(list);
}

decision_list decisions_within(decision_list all, bool (*is_kept)(struct place))
{
    decision_list kept = {0};
    assert_ok(vec_reserve(&kept, all.count));
    vec_each (decision, &all)
        if (is_kept(decision->from) && is_kept(decision->to))
            kept.items[kept.count++] = *decision;
    return own(kept);
}

bool is_announced(struct place place)
{
    return place.role != ROLE_UNKNOWN;
}

struct observation observe_stepped(const char *command)
{
    struct outcome outcome = run_under(BUILD_ROOT "/tests/run/stepper steps", command);
    decision_list decisions = decisions_within(read_decisions("steps"), is_announced);
    cr_assert_gt(decisions.count, 0, "stepping %s gave no edges: %s", command, outcome.err);
    return (struct observation){outcome, decisions};
}

struct observation observe_hwcov(const char *options, const char *command)
{
    remove(scratch("edges"));
    struct outcome outcome = run_under(format(HWCOV " run %s --edges edges --", options), command);
    cr_assert_neq(outcome.code, 125, "%s -- %s: %s", options, command, outcome.err);
    return (struct observation){outcome, read_decisions("edges")};
}

void assert_same_outcome(struct outcome got, struct outcome wanted, const char *what)
{
    cr_assert_eq(got.code, wanted.code, "%s: code %d, not %d: %s", what, got.code, wanted.code,
                 got.err);
    cr_assert(strcmp(got.out, wanted.out) == 0, "%s printed:\n%s\nand not:\n%s", what, got.out,
              wanted.out);
}

static const char *describe(struct place place)
{
    static const char *const names[] = {"executable", "library", "plug-in", "unknown"};
    return format("%s+%#" PRIx64, names[place.role], place.offset);
}

/* Some lines on the decisions of `list` that `other` lacks, or counts differently. */
static const char *differences(decision_list list, decision_list other)
{
    const char *text = "";
    int shown = 0;
    vec_each (decision, &list) {
        const struct decision *same = other.count ? bsearch(decision, other.items, other.count,
                                                            sizeof *decision, compare_decisions)
                                                  : NULL;
        if ((!same || same->count != decision->count) && shown++ < MOST_DIFFERENCES_SHOWN)
            text = format("%s  %s %s %" PRIu64 "\n", text, describe(decision->from),
                          describe(decision->to), decision->count);
    }
    return text;
}

void assert_same_decisions(decision_list got, decision_list wanted, const char *what)
{
    const char *extra = differences(got, wanted), *missing = differences(wanted, got);
    cr_assert(!*extra && !*missing, "%s gave:\n%sand not:\n%s", what, extra, missing);
}

void assert_same_map(const uint8_t *got, size_t size, const char *wanted_name, const char *what)
{
    size_t wanted_size, at = RESERVED_MAP_BYTES, used = 0;
    const uint8_t *wanted = (const uint8_t *)read_file(scratch(wanted_name), &wanted_size);
    cr_assert_eq(size, wanted_size, "%s: a map of %zu bytes, not %zu", what, size, wanted_size);
    for (; at < size && got[at] == wanted[at]; at++)
        used += got[at] != 0;
    cr_assert_eq(at, size, "%s: slot %zu is %d, not %d", what, at, got[at], wanted[at]);
    cr_assert_gt(used, 0, "%s: the map is empty", what);
}

uint64_t symbol_address(const char *program, const char *symbol)
{
    struct outcome found = shell("nm %s | grep ' %s$'", program, symbol);
    cr_assert_eq(found.code, 0, "no %s in %s", symbol, program);
    return strtoull(found.out, NULL, 16);
}
