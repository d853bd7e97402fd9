/* Counts are linear, so runs are only added up as they come, and the sum is propagated once. A run
 * is propagated on its own only if it may be the first to reach something. */
#include "coverage/profile/tally.h"

#include <elf.h>
#include <string.h>

#include "base/error.h"
#include "coverage/profile/infer.h"

/* These continue enum edge_kind. */
enum {
    FACT_ARRIVAL = EDGE_INDIRECT + 1,
    FACT_STOP,
};

/* An edge, an arrival or a stop. The last two have no source. */
struct fact {
    uint64_t count;
    input_set inputs; /* while `is_one_sided` */
    uint32_t from_module, from, to_module, to;
    uint8_t kind;
    bool is_one_sided;
    bool is_credited; /* all that it leads to has a first input */
};

struct observation {
    uint32_t fact;
    uint64_t count;
};

struct tally_module {
    struct propagation propagation;
    infer_end_list sources, targets;
};

struct tally {
    struct scope *scope; /* or NULL */
    struct profile profile;
    VEC(struct tally_module) modules; /* as in the profile */
    struct table module_index, fact_index;
    const struct module *last_module;
    uint32_t last_index;
    VEC(struct fact) facts;
    VEC(struct observation) observations; /* of the run at hand */
};

int tally_create(const struct scope_options *scope, struct tally **tally)
{
    *tally = calloc(1, sizeof **tally);
    if (!*tally)
        return fail_memory();
    return scope ? scope_create(scope, &(*tally)->scope) : 0;
}

void tally_destroy(struct tally *tally)
{
    if (!tally)
        return;
    profile_finish(&tally->profile);
    vec_each (module, &tally->modules) {
        propagation_finish(&module->propagation);
        vec_finish(&module->sources);
        vec_finish(&module->targets);
    }
    vec_each (fact, &tally->facts)
        vec_finish(&fact->inputs);
    vec_finish(&tally->modules);
    vec_finish(&tally->facts);
    vec_finish(&tally->observations);
    table_finish(&tally->module_index);
    table_finish(&tally->fact_index);
    scope_destroy(tally->scope);
    free(tally);
}

/* Gives 1 if the module is new. */
static int find_module(struct tally *tally, const struct module *module, uint32_t *index)
{
    const uint64_t *known = table_find(&tally->module_index, module->identity, 0);
    *index = known ? *known : tally->modules.count;
    if (known)
        return 0;
    if (module->extent >= UINT32_MAX - INSN_MAX_SIZE)
        return fail(ERROR_LIMIT, "%s spans more than 4 GiB; leave it out with --exclude",
                    module->path);
    int result = vec_push(&tally->modules, (struct tally_module){.propagation.module = module});
    result = result ?: profile_add_module(&tally->profile, module->path, module->build_id);
    result = result ?: table_set(&tally->module_index, module->identity, 0, *index);
    return result ?: 1;
}

static int widen_scope(struct tally *tally, uint32_t index, struct range offsets)
{
    range_list *scope = &tally->modules.items[index].propagation.scope;
    vec_each (known, scope)
        if (known->start <= offsets.start && offsets.end <= known->end)
            return 0;
    int result = offsets.start < offsets.end ? vec_push(scope, offsets) : 0;
    range_list_normalize(scope);
    return result;
}

int tally_add_space(struct tally *tally, const struct space *space)
{
    int result = 0;
    for (size_t i = 0; i < space_count(space) && result >= 0; i++) {
        const struct placement *placement = space_at(space, i);
        if (!placement->in_scope || !placement->module)
            continue;
        uint32_t index;
        struct range offsets = {placement->addresses.start - placement->base,
                                placement->addresses.end - placement->base};
        offsets.end = MIN(offsets.end, placement->module->extent);
        result = find_module(tally, placement->module, &index);
        if (result >= 0)
            result = widen_scope(tally, index, offsets);
    }
    return MIN(result, 0);
}

/* For a module that no space has shown, such as one of a program that a child started. */
static int select_scope(const struct tally *tally, struct propagation *propagation)
{
    const struct module *module = propagation->module;
    bool is_executable = !module->soname && (module->interpreter || module->link_base);
    int result =
        tally->scope ? scope_select(tally->scope, module, is_executable, &propagation->scope) : 0;
    if (result < 0 || propagation->scope.count)
        return result;
    vec_each (segment, &module->segments)
        if ((segment->flags & PF_X) && segment->offsets.start < segment->offsets.end)
            result = result ?: vec_push(&propagation->scope, segment->offsets);
    range_list_normalize(&propagation->scope);
    return result;
}

static int module_of(struct tally *tally, const struct module *module, uint32_t *index)
{
    if (module != tally->last_module) {
        int result = find_module(tally, module, &tally->last_index);
        if (result > 0)
            result = select_scope(tally, &tally->modules.items[tally->last_index].propagation);
        if (result < 0)
            return result;
        tally->last_module = module;
    }
    *index = tally->last_index;
    return 0;
}

/* The key of a branch leaves out its target, so that the other side is easy to find. */
static uint64_t target_key(const struct fact *fact)
{
    uint64_t target = fact->kind < EDGE_INDIRECT ? 0 : (uint64_t)fact->to_module << 32 | fact->to;
    return target << 3 | fact->kind;
}

static int find_fact(struct tally *tally, struct fact *wanted, uint32_t *index)
{
    uint64_t source = (uint64_t)wanted->from_module << 32 | wanted->from, key = target_key(wanted);
    const uint64_t *known = table_find(&tally->fact_index, source, key);
    *index = known ? *known : tally->facts.count;
    if (known)
        return 0;
    if (wanted->kind < EDGE_INDIRECT) {
        const uint64_t *other_side = table_find(&tally->fact_index, source, key ^ 1);
        wanted->is_one_sided = !other_side;
        if (other_side) {
            tally->facts.items[*other_side].is_one_sided = false;
            vec_finish(&tally->facts.items[*other_side].inputs);
        }
    }
    return vec_push(&tally->facts, *wanted) ?: table_set(&tally->fact_index, source, key, *index);
}

/* `kind` is for a set that holds no real edges, and otherwise 0. */
static int observe_set(struct tally *tally, const struct edge_set *set, uint8_t kind)
{
    if (!set)
        return 0;
    vec_each (edge, &set->edges) {
        if (!edge->count || !edge->to.module || (!kind && !edge->from.module))
            continue;
        struct fact fact = {.from = kind ? 0 : edge->from.offset,
                            .to = edge->to.offset,
                            .kind = kind ?: edge->kind};
        struct observation observation = {.count = MIN(edge->count, (uint64_t)INT64_MAX)};
        int result = kind ? 0 : module_of(tally, edge->from.module, &fact.from_module);
        result = result ?: module_of(tally, edge->to.module, &fact.to_module);
        result = result ?: find_fact(tally, &fact, &observation.fact);
        result = result ?: vec_push(&tally->observations, observation);
        if (result < 0)
            return result;
    }
    return 0;
}

static int enter_exact(struct tally *tally, const struct fact *fact, uint64_t count)
{
    struct propagation *propagation = &tally->modules.items[fact->to_module].propagation;
    if (fact->kind == FACT_STOP)
        return propagation_stop(propagation, fact->to, count);
    /* The target of an indirect edge is among the arrivals. */
    return fact->kind == EDGE_INDIRECT ? 0 : propagation_enter(propagation, fact->to, count);
}

static int list_ends(struct tally *tally, const struct fact *fact, uint64_t count)
{
    return vec_push(&tally->modules.items[fact->from_module].sources,
                    (struct infer_end){fact->from, fact->kind, count})
               ?: vec_push(&tally->modules.items[fact->to_module].targets,
                           (struct infer_end){fact->to, fact->kind, count});
}

static int compare_ends(const void *left, const void *right)
{
    const struct infer_end *a = left, *b = right;
    return COMPARE(a->offset, b->offset);
}

static int enter_observations(struct tally *tally)
{
    int result = 0;
    vec_each (observation, &tally->observations) {
        const struct fact *fact = &tally->facts.items[observation->fact];
        if (result == 0)
            result = (tally->profile.totals.inferred ? list_ends : enter_exact)(tally, fact,
                                                                                observation->count);
    }
    vec_each (module, &tally->modules) {
        vec_sort(&module->sources, compare_ends);
        result = result ?: infer_entries(&module->propagation, &module->sources, &module->targets);
        module->sources.count = module->targets.count = 0;
    }
    return result;
}

static int credit_input(struct tally *tally, const struct tally_run *run)
{
    uint32_t input = tally->profile.inputs.count;
    /* After a stop, the same edge may lead further in a later run. */
    bool stopped = run->stops && run->stops->edges.count, is_new = false;
    int result = profile_add_input(&tally->profile, run->input, run->time_ms);
    vec_each (observation, &tally->observations) {
        struct fact *fact = &tally->facts.items[observation->fact];
        is_new |= !fact->is_credited;
        fact->is_credited |= !stopped;
        if (fact->is_one_sided)
            result = result ?: input_set_add(&fact->inputs, input);
    }
    if (!is_new)
        return result;
    result = result ?: enter_observations(tally);
    vec_each (module, &tally->modules)
        result = result ?: propagation_credit(&module->propagation, input);
    return result;
}

int tally_add_run(struct tally *tally, const struct tally_run *run)
{
    tally->observations.count = 0;
    tally->profile.totals.runs++;
    tally->profile.totals.inferred += !run->arrivals;
    int result = observe_set(tally, run->edges, 0);
    result = result ?: observe_set(tally, run->arrivals, FACT_ARRIVAL);
    result = result ?: observe_set(tally, run->stops, FACT_STOP);
    vec_each (observation, &tally->observations) {
        struct fact *fact = &tally->facts.items[observation->fact];
        fact->count = count_add(fact->count, observation->count);
    }
    return result < 0 || !run->input ? result : credit_input(tally, run);
}

static int take_edge(struct tally *tally, struct fact *fact)
{
    struct profile *profile = &tally->profile;
    struct profile_edge edge = {fact->from, fact->to,    fact->to_module,
                                fact->kind, fact->count, PROFILE_NONE};
    if (fact->inputs.count) {
        edge.inputs = profile->sets.count;
        if (vec_push(&profile->sets, fact->inputs) < 0)
            return -ERROR_MEMORY;
        fact->inputs = (input_set){0};
    }
    return vec_push(&profile->modules.items[fact->from_module].edges, edge);
}

int tally_take_profile(struct tally *tally, struct profile *profile)
{
    int result = 0;
    tally->observations.count = 0;
    vec_each (fact, &tally->facts) {
        struct observation all = {fact - tally->facts.items, fact->count};
        result = result ?: vec_push(&tally->observations, all);
        if (fact->kind <= EDGE_INDIRECT)
            result = result ?: take_edge(tally, fact);
    }
    result = result ?: enter_observations(tally);
    for (size_t i = 0; i < tally->modules.count && result == 0; i++) {
        struct propagation *propagation = &tally->modules.items[i].propagation;
        struct profile_module *module = &tally->profile.modules.items[i];
        result = propagation_to_spans(propagation, &module->spans);
        module->scope = propagation->scope;
        propagation->scope = (range_list){0};
    }
    *profile = tally->profile;
    tally->profile = (struct profile){0};
    return result;
}
