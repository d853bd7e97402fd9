#include "triage/triage.h"

#include <string.h>

#include "base/error.h"
#include "triage/crashfile.h"
#include "triage/native.h"
#include "triage/regress.h"
#include "triage/shrink.h"

enum {
    MAX_ROUNDS = 8, /* minimizing meets new crashes, which are minimized in turn */
    MAX_CONFIRMATIONS = 8,
};

/* A bucket, or one to be. */
struct group {
    struct bucket *bucket;
    struct signature signature;    /* in this build */
    VEC(struct finding *) members; /* of this round */
    finding_list others;           /* met while minimizing */
    bool can_shrink;   /* its input fails in this build, and has not been worked on yet */
    bool fails;        /* its input does, in this build */
    bool is_unchanged; /* the build and the crash are as recorded */
};

struct triage {
    const struct triage_options *options;
    struct store *store;
    VEC(struct group) groups;
    struct table known; /* from an input's hash and size to the group that lists it */
    finding_list findings;
};

/* Offsets move from build to build, so a bucket's input has to show where its fault is now. */
static int relocate_group(void *context, struct examiner *examiner, size_t index)
{
    const struct triage *triage = context;
    struct group *group = &triage->groups.items[index];
    const struct bucket *bucket = group->bucket;
    struct verdict verdict;
    int result = regress_replay(triage->store, bucket, examiner, &verdict);
    if (result < 0 || !regress_is_same_fault(triage->store, bucket, &verdict))
        return result;
    group->can_shrink = group->fails = true;
    /* The rules that gave a bucket its inputs may have been other than today's. */
    group->is_unchanged =
        (bucket->signature.predates_runtimes ||
         signature_matches(&bucket->signature, &verdict.signature)) &&
        json_equal(json_object_get(bucket->record, "build"), triage->options->build);
    if (!group->is_unchanged || bucket->signature.predates_runtimes)
        group->signature = verdict.signature;
    return 0;
}

static int remember_originals(struct triage *triage, const struct group *group)
{
    int result = 0;
    size_t index;
    const json_t *original;
    json_array_foreach (json_object_get(group->bucket->record, "originals"), index, original)
        result =
            result
                ?: table_set(&triage->known, strtoull(document_text(original, "hash"), NULL, 16),
                             document_number(original, "size"), group - triage->groups.items);
    return result;
}

static int load_groups(struct triage *triage)
{
    int result = 0;
    vec_each (bucket, &triage->store->buckets)
        result = result ?: vec_push(&triage->groups, (struct group){*bucket, (*bucket)->signature});
    result = result
                 ?: replay_pool_run(&triage->options->jobs, "finding old buckets",
                                    triage->groups.count, relocate_group, triage);
    vec_each (group, &triage->groups)
        if (result == 0 && group->is_unchanged)
            result = remember_originals(triage, group);
    return result;
}

static int examine_finding(void *context, struct examiner *examiner, size_t index)
{
    const struct triage *triage = context;
    const struct triage_options *options = triage->options;
    struct finding *finding = &triage->findings.items[index];
    char *bytes;
    if (finding_load(finding, &bytes) < 0) {
        log_warning_once("skipping an input: %s", error_message());
        return 0;
    }
    const uint64_t *known = table_find(&triage->known, finding->hash, finding->size);
    struct testcase input = {(uint8_t *)bytes, finding->size, options->timeout_ms,
                             .name = finding->name};
    struct verdict verdict = {.runs = 1, .failures = 1};
    int result = 0;
    if (known)
        verdict.signature = triage->groups.items[*known].signature;
    else
        result = earlier_judge(examiner, &input, options->runs, &verdict, &finding->need);
    if (result < 0 && finding->path)
        error_set("%s: %s", finding->path, error_message());
    if (result == 0 && !pool_is_cancelled(&options->jobs.pool))
        finding->verdict = verdict;
    free(bytes);
    return result;
}

static struct group *find_group(const struct triage *triage, const struct signature *signature)
{
    vec_each (group, &triage->groups)
        if (signature_matches(&group->signature, signature))
            return group;
    return NULL;
}

/* In the order of the corpus, so that the names do not depend on the number of jobs. */
static int assign_findings(struct triage *triage)
{
    vec_each (finding, &triage->findings) {
        if (!verdict_is_steady(&finding->verdict))
            continue;
        const uint64_t *known = table_find(&triage->known, finding->hash, finding->size);
        struct group *group =
            known ? &triage->groups.items[*known] : find_group(triage, &finding->verdict.signature);
        if (!group) {
            if (vec_push(&triage->groups, (struct group){.signature = finding->verdict.signature}) <
                0)
                return -ERROR_MEMORY;
            group = &triage->groups.items[triage->groups.count - 1];
        }
        if ((finding->path || !group->bucket) && vec_push(&group->members, finding) < 0)
            return -ERROR_MEMORY;
    }
    return 0;
}

static void add_originals(const struct group *group, json_t *originals)
{
    json_t *index = finding_index_originals(originals);
    vec_each (member, &group->members)
        if (verdict_is_steady(&(*member)->verdict))
            finding_add_original(*member, originals, index);
    json_decref(index);
}

static json_t *new_record(const struct triage *triage, const struct group *group,
                          const struct crash *crash, const struct testcase *input,
                          const struct space *space)
{
    const struct history *history = input->history;
    json_t *evidence = crashfile_evidence(crash), *originals = json_array();
    add_originals(group, originals);
    // clang-format off
    json_t *record = json_pack("{si sO sO ss ss sI sI sb ss sI so so sI sO so so}",
        "version", STORE_VERSION,
        "kind", json_object_get(evidence, "kind"),
        "description", json_object_get(evidence, "summary"),
        "status", "open",
        "ticket", "",
        "size", (json_int_t)input->size,
        "original_size", (json_int_t)input->size,
        "minimized", false,
        "extension", input_extension(input->name),
        "earlier_runs", (json_int_t)(history ? history->count - history->first : 0),
        "first_seen", document_date(time(NULL)),
        "last_seen", document_date(time(NULL)),
        "timeout_ms", (json_int_t)triage->options->timeout_ms,
        "build", triage->options->build,
        "modules", crashfile_modules(space),
        "signature", signature_to_json(crash));
    // clang-format on
    json_object_update_new(record, evidence);
    json_object_set_new(record, "clock_date",
                        json_integer((json_int_t)triage->options->jobs.examiner.target->date));
    json_object_set_new(record, "originals", originals);
    return record;
}

static int try_to_found(const struct triage *triage, struct group *group, struct finding *member,
                        struct examiner *examiner)
{
    char *bytes;
    int result = finding_load(member, &bytes);
    if (result < 0)
        return result;
    struct testcase input = {(uint8_t *)bytes, member->size, triage->options->timeout_ms,
                             .name = member->name};
    struct history history = {0};
    result = earlier_attach(&input, member->need, &history);
    if (result > 0)
        result = earlier_shorten(examiner, &input, &member->verdict, &history);
    const struct crash *crash;
    result =
        result ?: shrink_confirm(examiner, &input, &group->signature, &member->verdict, &crash);
    if (result > 0)
        result = store_add(triage->store,
                           new_record(triage, group, crash, &input, examiner_space(examiner)),
                           &input, &group->bucket);
    history_finish(&history);
    free(bytes);
    return result;
}

static int compare_members(const void *left, const void *right)
{
    const struct finding *const *a = left, *const *b = right;
    return COMPARE((*a)->need, (*b)->need) ?: COMPARE((*a)->size, (*b)->size) ?: COMPARE(*a, *b);
}

/* On the smallest member that also fails on a new start of the target; if it can, on one that needs
 * no earlier runs. */
static int found_bucket(const struct triage *triage, struct group *group, struct examiner *examiner)
{
    vec_sort(&group->members, compare_members);
    int result = 0;
    size_t limit = MIN(group->members.count, (size_t)MAX_CONFIRMATIONS), tried = 0;
    while (tried < limit && result == 0 && !group->bucket)
        result = try_to_found(triage, group, group->members.items[tried++], examiner);
    group->can_shrink = group->fails = group->bucket;
    /* The rest are listed apart with those. */
    for (size_t i = tried; i < group->members.count && !group->bucket; i++)
        group->members.items[i]->verdict.runs++;
    return result;
}

static int extend_bucket(const struct triage *triage, struct group *group)
{
    const json_t *listed = json_object_get(group->bucket->record, "originals");
    json_t *originals = json_is_array(listed) ? json_deep_copy(listed) : json_array();
    add_originals(group, originals);
    if (json_equal(originals, listed)) {
        json_decref(originals);
        return 0;
    }
    if (crashfile_is_fixed(group->bucket->record) &&
        json_array_size(originals) > json_array_size(listed))
        log_warning("%s is marked as fixed, but new inputs lead to it", group->bucket->name);
    return store_update(
        triage->store, group->bucket,
        json_pack("{so so}", "originals", originals, "last_seen", document_date(time(NULL))));
}

static int file_group(void *context, struct examiner *examiner, size_t index)
{
    const struct triage *triage = context;
    struct group *group = &triage->groups.items[index];
    if (!group->members.count)
        return 0;
    int result =
        group->bucket ? extend_bucket(triage, group) : found_bucket(triage, group, examiner);
    group->members.count = 0;
    return result;
}

static int shrink_group(void *context, struct examiner *examiner, size_t index)
{
    const struct triage *triage = context;
    const struct triage_options *options = triage->options;
    struct group *group = &triage->groups.items[index];
    if (!group->can_shrink || document_is_true(group->bucket->record, "minimized"))
        return 0;
    group->can_shrink = false;
    struct shrink_job job = {
        .jobs = &options->jobs,
        .store = triage->store,
        .bucket = group->bucket,
        .signature = &group->signature,
        .build = options->build,
        .timeout_ms = options->timeout_ms,
        .time_limit_ms = options->minimize_ms,
        .others = &group->others,
    };
    return shrink_bucket(&job, examiner);
}

/* Makes what minimizing has met the findings of the next round. */
static int gather_others(struct triage *triage)
{
    finding_list_finish(&triage->findings);
    int result = 0;
    vec_each (group, &triage->groups) {
        vec_each (other, &group->others) {
            const struct group *known = find_group(triage, &other->verdict.signature);
            if (result == 0 && !(known && known->bucket))
                result = finding_list_offer(
                    &triage->findings,
                    &(struct testcase){other->bytes, other->size, .name = other->name},
                    &other->verdict.signature, other->met_in);
        }
        finding_list_finish(&group->others);
    }
    return result;
}

static int file_findings(struct triage *triage)
{
    const struct replay_pool *jobs = &triage->options->jobs;
    int result =
        replay_pool_run(jobs, "replaying", triage->findings.count, examine_finding, triage);
    result = result ?: assign_findings(triage);
    return result ?: replay_pool_run(jobs, "bucketing", triage->groups.count, file_group, triage);
}

static void count_findings(const finding_list *findings, struct triage_totals *totals)
{
    vec_each (finding, findings) {
        const struct verdict *verdict = &finding->verdict;
        totals->unreadable += !verdict->runs;
        totals->passing += verdict->runs && !verdict->failures;
        totals->unread += verdict->runs && !verdict->failures && !verdict->read_input;
        totals->need_earlier_runs += finding->need != EARLIER_NONE;
        totals->failing += verdict_is_steady(verdict);
        totals->sometimes += verdict->failures && !verdict_is_steady(verdict);
    }
}

static int shrink_all(struct triage *triage)
{
    int result = 0;
    for (unsigned round = 0; round < MAX_ROUNDS && result == 0; round++) {
        result = replay_pool_run(&triage->options->jobs, "minimizing", triage->groups.count,
                                 shrink_group, triage)
                     ?: gather_others(triage);
        if (!triage->findings.count)
            break;
        result = result ?: file_findings(triage);
    }
    return result;
}

static int replay_natively(void *context, struct examiner *examiner, size_t index)
{
    const struct triage *triage = context;
    const struct group *group = &triage->groups.items[index];
    if (!group->fails)
        return 0;
    return native_replay(triage->store, group->bucket, triage->options->jobs.examiner.target,
                         examiner);
}

static int replay_all_natively(struct triage *triage)
{
    struct replay_pool jobs = triage->options->jobs;
    struct target unreplaced = *jobs.examiner.target;
    unreplaced.replacements = (text_list){0};
    jobs.examiner.target = &unreplaced;
    return replay_pool_run(&jobs, "replaying natively", triage->groups.count, replay_natively,
                           triage);
}

int triage_run(const struct triage_options *options, const struct corpus *corpus,
               struct store *store, struct triage_totals *totals)
{
    struct triage triage = {options, store};
    size_t old_buckets = store->buckets.count;
    *totals = (struct triage_totals){.unreadable = corpus->skipped};
    int result = load_groups(&triage);
    vec_each (input, &corpus->inputs)
        result = result
                     ?: vec_push(&triage.findings,
                                 (struct finding){.path = input->path, .name = input->path});
    result = result ?: file_findings(&triage);
    count_findings(&triage.findings, totals);
    result = result ?: finding_list_update_unreproduced(&triage.findings, store->unreproduced);
    result = result ?: store_save(store);
    if (result == 0 && options->minimize_ms)
        result = shrink_all(&triage);
    result = result ?: replay_all_natively(&triage);
    totals->new_buckets = store->buckets.count - old_buckets;
    store_sort(store);
    vec_each (group, &triage.groups) {
        vec_finish(&group->members);
        finding_list_finish(&group->others);
    }
    vec_finish(&triage.groups);
    table_finish(&triage.known);
    finding_list_finish(&triage.findings);
    return result;
}
