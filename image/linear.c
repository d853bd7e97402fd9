/* Reads a listed function from end to end. Hand-written code may hold data within that range, so
 * the reading stands only if nothing in it speaks for data; otherwise the descent takes over. */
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

static int read_instructions(struct survey *survey, struct reading *reading)
{
    const struct module *module = survey->module;
    size_t available;
    uint64_t offset = reading->range.start;
    const uint8_t *bytes = module_bytes_at(module, offset, &available);
    struct insn_facts facts;
    bool is_adrift = false;
    while (offset < reading->range.end &&
           insn_examine(module->isa, bytes, available, module->link_base + offset, &facts)) {
        survey_mark(survey, MARK_START, offset);
        if (!(facts.traits & TRAIT_PADDING)) {
            if (is_adrift && vec_push(&reading->heads, offset) < 0)
                return -ERROR_MEMORY;
            is_adrift = !insn_falls_through(&facts.insn);
            reading->last = facts.insn;
        }
        if ((insn_is_direct(&facts.insn) | !!(facts.traits & (TRAIT_ACCESS | TRAIT_ADDRESS))) &&
            vec_push(&reading->remarks, (struct remark){facts, offset}) < 0)
            return -ERROR_MEMORY;
        if (UNLIKELY(facts.traits & TRAIT_ODD))
            reading->last_odd = offset;
        reading->has_indirect_jump |= facts.insn.class == INSN_INDIRECT_JUMP;
        offset += facts.insn.size;
        bytes += facts.insn.size;
        available -= facts.insn.size;
    }
    reading->is_whole = offset == reading->range.end;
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
            if (is_branch && !range_holds(survey->sweep->code, place) && reading->heads.count)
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

/* Code that no branch of the function reaches needs another way in, and must look compiled. */
static bool are_heads_sound(const struct survey *survey, const struct reading *reading,
                            bool has_landing_pads)
{
    vec_each (head, &reading->heads)
        if (!survey_has(survey, MARK_TARGET, *head))
            return (has_landing_pads || reading->has_indirect_jump) && reading->last_odd < *head &&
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
    reading->last = (struct insn){.class = INSN_STOP};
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
    for (size_t i = 0; result == 0 && i < functions->count; i++)
        result = vec_push(&survey->sweep->functions, functions->items[i].offsets)
                     ?: read_function(survey, &functions->items[i], &reading);
    vec_finish(&reading.remarks);
    vec_finish(&reading.heads);
    return result;
}
