#include "image/scope.h"

#include <pthread.h>
#include <string.h>

#include "base/text.h"
#include "image/location.h"
#include "image/pattern.h"

enum {
    MAX_RULE_LENGTH = 8192,
    MAX_DASHES = 64,
    MAX_NAMES_SHOWN = 24,
};

enum rule_kind {
    RULE_MODULE,
    RULE_RANGE,
    RULE_EXCLUDE,
};

static const char *const option_names[] = {"--module", "--range", "--exclude"};

struct reading {
    struct location start, end;
};

/* Names may hold dashes, so a rule keeps each way to read it as A-B, and the modules decide. */
struct rule {
    enum rule_kind kind;
    char *text;
    VEC(struct reading) readings;
    bool has_matched;
};

struct scope {
    pthread_mutex_t lock;
    VEC(struct rule) rules; /* exclusions last */
    bool replaces_default;
    text_list forbidden, seen;
};

static int add_reading(struct rule *rule, const char *dash)
{
    struct reading reading = {0};
    char *start = strndup(rule->text, dash - rule->text);
    int result = start ? location_init(&reading.start, start) : fail_memory();
    free(start);
    result = result ?: location_init(&reading.end, dash + 1);
    result = result ?: vec_push(&rule->readings, reading);
    if (result < 0) {
        location_finish(&reading.start);
        location_finish(&reading.end);
    }
    return result == -ERROR_USAGE ? 0 : result;
}

static int add_readings(struct rule *rule)
{
    int result = 0, dashes = 0;
    for (const char *dash = rule->text; result == 0 && (dash = strchr(dash, '-')); dash++)
        result = ++dashes <= MAX_DASHES ? add_reading(rule, dash)
                                        : fail(ERROR_LIMIT, "%s takes at most %d dashes",
                                               option_names[rule->kind], MAX_DASHES);
    if (result == 0 && rule->kind == RULE_RANGE && !rule->readings.count)
        return fail(ERROR_USAGE,
                    "--range '%s' is not two locations joined by a dash, such as 0x1000-0x2000 or "
                    "libz+0x3000-libz+0x4000",
                    rule->text);
    return result;
}

static int add_rule(struct scope *scope, enum rule_kind kind, const char *text)
{
    if (strlen(text) > MAX_RULE_LENGTH)
        return fail(ERROR_LIMIT, "%s takes at most %d characters", option_names[kind],
                    MAX_RULE_LENGTH);
    char *copy = strdup(text);
    if (!copy || vec_push(&scope->rules, (struct rule){kind, copy}) < 0) {
        free(copy);
        return fail_memory();
    }
    const char *trimmed = text_trim(copy);
    memmove(copy, trimmed, strlen(trimmed) + 1);
    if (!*copy)
        return fail(ERROR_USAGE, "%s is empty; give it a value, or leave it out",
                    option_names[kind]);
    scope->replaces_default |= kind != RULE_EXCLUDE;
    return kind == RULE_MODULE ? 0 : add_readings(&scope->rules.items[scope->rules.count - 1]);
}

int scope_create(const struct scope_options *options, struct scope **scope)
{
    *scope = calloc(1, sizeof **scope);
    if (!*scope)
        return fail_memory();
    pthread_mutex_init(&(*scope)->lock, NULL);
    const text_list *lists[] = {&options->modules, &options->ranges, &options->excludes};
    int result = 0;
    for (enum rule_kind kind = 0; kind < COUNT_OF(lists); kind++)
        vec_each (text, lists[kind])
            result = result ?: add_rule(*scope, kind, *text);
    if (result < 0) {
        scope_destroy(*scope);
        *scope = NULL;
    }
    return result;
}

void scope_destroy(struct scope *scope)
{
    if (!scope)
        return;
    vec_each (rule, &scope->rules) {
        vec_each (reading, &rule->readings) {
            location_finish(&reading->start);
            location_finish(&reading->end);
        }
        vec_finish(&rule->readings);
        free(rule->text);
    }
    vec_finish(&scope->rules);
    text_list_free(&scope->forbidden);
    text_list_free(&scope->seen);
    pthread_mutex_destroy(&scope->lock);
    free(scope);
}

static int add_once(text_list *texts, const char *text)
{
    vec_each (known, texts)
        if (strcmp(*known, text) == 0)
            return 0;
    return text_list_adopt(texts, text_format("%s", text));
}

int scope_forbid(struct scope *scope, const char *path)
{
    pthread_mutex_lock(&scope->lock);
    int result = add_once(&scope->forbidden, path);
    pthread_mutex_unlock(&scope->lock);
    return result;
}

static bool is_forbidden(const struct scope *scope, const struct module *module)
{
    vec_each (path, &scope->forbidden)
        if (strcmp(*path, module->path) == 0 || pattern_is_same_file(*path, module->path))
            return true;
    return text_starts_with(module->name, "libhwcov-");
}

static bool holds_code(const struct module *module, struct range range)
{
    vec_each (segment, &module->segments) {
        struct range code = module_segment_code(segment);
        if (code.start < code.end && range_overlaps(code, range))
            return true;
    }
    return false;
}

/* 1 with `range` set, or 0 if the reading is not about this module. */
static int resolve_reading(const struct reading *reading, const struct module *module,
                           bool is_executable, struct range *range)
{
    const struct location *start = &reading->start, *end = &reading->end;
    int result = location_find(start, module, is_executable, &range->start);
    if (result <= 0)
        return result;
    /* In libz+0x10-0x20, the end is an offset too. */
    if (start->module && !end->module && !end->symbol &&
        !(is_executable && end->number >= module->link_base))
        range->end = end->number;
    else
        result = location_find(end, module, is_executable, &range->end);
    /* Several modules may define the first symbol. */
    if (result < 0 || (result == 0 && !start->module && start->symbol))
        return result;
    if (result == 0)
        return fail(ERROR_INPUT,
                    "it starts in %s, where there is no '%s'; keep both ends in one module",
                    module->name, end->text);
    if (range->end <= range->start)
        return fail(ERROR_INPUT, "it does not end after its start; give the lower address first");
    if (!holds_code(module, *range))
        return fail(ERROR_INPUT, "it holds no code of %s; take the addresses from objdump -d",
                    module->name);
    return 1;
}

/* 1 with the offsets that the rule names in this module, or 0. */
static int resolve_rule(const struct rule *rule, const struct module *module, bool is_executable,
                        struct range *range)
{
    *range = (struct range){0, UINT64_MAX};
    if (rule->kind != RULE_RANGE && pattern_matches(rule->text, module))
        return 1;
    const struct reading *failed = NULL;
    vec_each (reading, &rule->readings) {
        int result = resolve_reading(reading, module, is_executable, range);
        if (result > 0)
            return result;
        if (result < 0 && !failed)
            failed = reading;
    }
    if (!failed)
        return 0;
    int result = resolve_reading(failed, module, is_executable, range);
    return fail(-result, "%s '%s': %s", option_names[rule->kind], rule->text, error_message());
}

static int include(range_list *offsets, const struct module *module, struct range range)
{
    vec_each (segment, &module->segments) {
        struct range code = module_segment_code(segment);
        struct range both = {MAX(code.start, range.start), MIN(code.end, range.end)};
        if (both.start < both.end && vec_push(offsets, both) < 0)
            return -ERROR_MEMORY;
    }
    return 0;
}

/* Leaves empty ranges behind, for range_list_normalize(). */
static int exclude(range_list *offsets, struct range hole)
{
    for (size_t i = 0, count = offsets->count; i < count; i++) {
        struct range range = offsets->items[i];
        if (!range_overlaps(range, hole))
            continue;
        offsets->items[i].end = hole.start;
        if (hole.end < range.end && vec_push(offsets, (struct range){hole.end, range.end}) < 0)
            return -ERROR_MEMORY;
    }
    return 0;
}

static int apply_rules(struct scope *scope, const struct module *module, bool is_executable,
                       range_list *offsets)
{
    int result = add_once(&scope->seen, module->name);
    if (result == 0 && !scope->replaces_default && (is_executable || !pattern_is_runtime(module)))
        result = include(offsets, module, (struct range){0, UINT64_MAX});
    for (size_t i = 0; result >= 0 && i < scope->rules.count; i++) {
        struct rule *rule = &scope->rules.items[i];
        struct range range;
        result = resolve_rule(rule, module, is_executable, &range);
        if (result <= 0)
            continue;
        rule->has_matched = true;
        result =
            rule->kind == RULE_EXCLUDE ? exclude(offsets, range) : include(offsets, module, range);
    }
    range_list_normalize(offsets);
    return result;
}

int scope_select(struct scope *scope, const struct module *module, bool is_executable,
                 range_list *offsets)
{
    offsets->count = 0;
    pthread_mutex_lock(&scope->lock);
    int result =
        is_forbidden(scope, module) ? 0 : apply_rules(scope, module, is_executable, offsets);
    pthread_mutex_unlock(&scope->lock);
    return result;
}

static int fail_unmatched(const struct scope *scope, const struct rule *rule)
{
    error_set("%s '%s' matches %s; the modules loaded are", option_names[rule->kind], rule->text,
              rule->kind == RULE_RANGE ? "nothing, as no module has both its ends" : "no module");
    size_t shown = MIN(scope->seen.count, MAX_NAMES_SHOWN);
    for (size_t i = 0; i < shown; i++)
        error_set("%s%s %s", error_message(), i ? "," : "", scope->seen.items[i]);
    if (shown < scope->seen.count)
        error_set("%s and %zu more", error_message(), scope->seen.count - shown);
    return -ERROR_INPUT;
}

int scope_check_matched(struct scope *scope)
{
    int result = 0;
    pthread_mutex_lock(&scope->lock);
    vec_each (rule, &scope->rules) {
        if (result < 0 || rule->has_matched)
            continue;
        if (rule->kind != RULE_EXCLUDE) {
            result = fail_unmatched(scope, rule);
            continue;
        }
        log_warning("--exclude '%s' has matched nothing so far", rule->text);
        rule->has_matched = true;
    }
    pthread_mutex_unlock(&scope->lock);
    return result;
}
