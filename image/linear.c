/* Reads a listed function from end to end. Hand-written code may hold data within that range, so
 * the reading stands only if nothing in it speaks for data; otherwise the descent takes over. */
#include <string.h>

#include "image/survey.h"

/* What is worth a second look once the function has been read. */
struct remark {
    struct insn_facts facts;
    uint64_t offset;
};

struct reading {
    struct range range;
    VEC(struct remark) remarks; /* direct branches and references */
    VEC(uint32_t) heads;        /* instructions, padding aside, that nothing falls into */
    uint64_t last_odd;
    bool has_indirect_jump, is_whole;
    struct insn last; /* padding aside */
};

static void note_flow(struct reading *reading, uint64_t offset, enum insn_class class)
{
    reading->heads.items[reading->heads.count] = offset;
    reading->heads.count += !insn_falls_through(&reading->last);
    reading->last.class = class;
}

/* The classes of instructions come in no order that a CPU could predict, so each one is written
 * to the list, and only the count depends on what it is. Gives its size, or 0 if it is invalid. */
static unsigned read_instruction(struct survey *survey, struct reading *reading, uint64_t offset,
                                 const uint8_t *bytes, size_t available)
{
    const struct module *module = survey->module;
    struct remark *remark = &reading->remarks.items[reading->remarks.count];
    const struct insn *insn = &remark->facts.insn;
    if (!insn_examine(module->isa, bytes, available, module->link_base + offset, &remark->facts))
        return 0;
    unsigned traits = remark->facts.traits;
    remark->offset = offset;
    reading->remarks.count += insn_is_direct(insn) | !!(traits & (TRAIT_ACCESS | TRAIT_ADDRESS));
    reading->has_indirect_jump |= insn->class == INSN_INDIRECT_JUMP;
    if (UNLIKELY(traits & TRAIT_ODD))
        reading->last_odd = offset;
    if (LIKELY(!(traits & TRAIT_PADDING)))
        note_flow(reading, offset, insn->class);
    survey_mark(survey, MARK_START, offset);
    return insn->size;
}

/* `starts` has a bit for each of up to 56 offsets. */
static void mark_starts(struct survey *survey, uint64_t offset, uint64_t starts)
{
    uint64_t bit = offset - survey->sweep->code.start, word;
    memcpy(&word, survey->marks[MARK_START] + bit / 8, sizeof word);
    word |= starts << bit % 8;
    memcpy(survey->marks[MARK_START] + bit / 8, &word, sizeof word);
}

static int read_instructions(struct survey *survey, struct reading *reading)
{
    uint64_t offset = reading->range.start, end = reading->range.end, starts;
    size_t available, size = 1;
    const uint8_t *bytes = module_bytes_at(survey->module, offset, &available);
    for (; size && offset < end; offset += size, bytes += size, available -= size) {
        if (vec_reserve(&reading->remarks, reading->remarks.count + 1) < 0 ||
            vec_reserve(&reading->heads, reading->heads.count + 2) < 0)
            return -ERROR_MEMORY;
        size = insn_skip_plain(survey->module->isa, bytes, available, end - offset, &starts);
        mark_starts(survey, offset, starts);
        if (size)
            note_flow(reading, offset, INSN_OTHER);
        if (offset + size >= end)
            continue;
        size_t next =
            read_instruction(survey, reading, offset + size, bytes + size, available - size);
        size = next ? size + next : 0;
    }
    reading->is_whole = offset == end;
    return 0;
}

static bool are_remarks_sound(struct survey *survey, struct reading *reading)
{
    vec_each (remark, &reading->remarks) {
        struct insn_facts *facts = &remark->facts;
        facts->insn.target -= survey->module->link_base;
        facts->reference -= survey->module->link_base;
        bool is_branch = insn_is_direct(&facts->insn);
        uint64_t place = is_branch ? facts->insn.target : facts->reference;
        if (!range_holds(reading->range, place)) {
            if (is_branch && !range_holds(survey->sweep->code, place) &&
                place != -survey->module->link_base && reading->heads.count)
                return false;
        } else if (!survey_has(survey, MARK_START, place) || (facts->traits & TRAIT_ACCESS)) {
            return false;
        } else if (is_branch) {
            survey_mark(survey, MARK_TARGET, place);
        } else if (place != reading->range.start && !reading->has_indirect_jump) {
            return false;
        }
    }
    return true;
}

/* Compilers split a function into a hot and a cold part, which jump into each other. */
static bool is_part_of_another(const struct survey *survey, const struct reading *reading)
{
    vec_each (remark, &reading->remarks) {
        const struct insn *insn = &remark->facts.insn;
        if (!insn_is_direct(insn) || insn->class == INSN_CALL ||
            range_holds(reading->range, insn->target))
            continue;
        const struct range *other = sweep_function_at(survey->sweep, insn->target);
        if (other && other->start != insn->target)
            return true;
    }
    return false;
}

/* Code that no branch of the function reaches needs another way in, and must look compiled. */
static bool are_heads_sound(const struct survey *survey, const struct reading *reading,
                            bool has_landing_pads)
{
    vec_each (head, &reading->heads)
        if (!survey_has(survey, MARK_TARGET, *head))
            return (has_landing_pads || reading->has_indirect_jump ||
                    is_part_of_another(survey, reading)) &&
                   reading->last_odd < *head &&
                   (!insn_falls_through(&reading->last) || insn_may_resume(&reading->last));
    return true;
}

static int accept(struct survey *survey, const struct reading *reading)
{
    vec_each (remark, &reading->remarks) {
        const struct insn *insn = &remark->facts.insn;
        if (insn->class == INSN_CONDITIONAL)
            survey_mark(survey, MARK_BRANCH, remark->offset);
        if (!insn_is_direct(insn))
            survey_note_reference(survey, &remark->facts);
        else if (range_holds(survey->sweep->code, insn->target) &&
                 !range_holds(reading->range, insn->target))
            survey_mark(survey, insn->class == INSN_CALL ? MARK_ENTRY : MARK_EXIT, insn->target);
    }
    /* A listed range may stop short, as it does before the system call in glibc's clone. */
    if (reading->last.class == INSN_OTHER || reading->last.class == INSN_CONDITIONAL)
        return survey_add_lead(survey, LEAD_RESUME, reading->range.end, 0);
    return 0;
}

static int read_function(struct survey *survey, const struct listed_function *function,
                         struct reading *reading)
{
    reading->range = function->offsets;
    reading->remarks.count = reading->heads.count = reading->last_odd = 0;
    reading->has_indirect_jump = false;
    reading->last = (struct insn){.class = INSN_CALL}; /* as a call leads here */
    if (read_instructions(survey, reading) < 0)
        return -ERROR_MEMORY;
    /* The descent also reads the entry point, for the address of main that it passes on. */
    if (reading->is_whole && function->offsets.start != survey->module->entry &&
        are_remarks_sound(survey, reading) &&
        are_heads_sound(survey, reading, function->has_landing_pads))
        return accept(survey, reading);
    for (uint64_t offset = reading->range.start; offset < reading->range.end; offset++)
        survey_unmark(survey, MARK_START, offset);
    return survey_add_entry(survey, reading->range.start);
}

int survey_read_functions(struct survey *survey, const listed_functions *functions)
{
    struct reading reading = {0};
    int result = 0;
    vec_each (function, functions)
        result = result ?: vec_push(&survey->sweep->functions, function->offsets);
    vec_each (function, functions)
        result = result ?: read_function(survey, function, &reading);
    vec_finish(&reading.remarks);
    vec_finish(&reading.heads);
    return result;
}
