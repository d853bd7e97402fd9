#include "image/survey.h"

#include <string.h>

uint64_t survey_next(const struct survey *survey, enum mark mark, uint64_t offset)
{
    struct range code = survey->sweep->code;
    for (uint64_t bit = offset - code.start; code.start + bit < code.end; bit = (bit | 63) + 1) {
        uint64_t word;
        memcpy(&word, survey->marks[mark] + bit / 64 * 8, sizeof word);
        if (word >> bit % 64)
            return code.start + bit + __builtin_ctzll(word >> bit % 64);
    }
    return code.end;
}

/* Offset 0 is the ELF header, and is what an absent entry point or weak symbol comes to. */
static bool may_be_code(const struct survey *survey, uint64_t offset)
{
    return offset && module_is_code(survey->module, offset);
}

int survey_add_lead(struct survey *survey, enum lead_kind kind, uint64_t offset, uint32_t from)
{
    if (survey_has(survey, MARK_START, offset) || !may_be_code(survey, offset))
        return 0;
    return vec_push(&survey->leads[kind], (struct lead){offset, from});
}

int survey_add_entry(struct survey *survey, uint64_t offset)
{
    if (may_be_code(survey, offset))
        survey_mark(survey, MARK_ENTRY, offset);
    return survey_add_lead(survey, LEAD_CERTAIN, offset, 0);
}

void survey_note_reference(struct survey *survey, unsigned traits, uint64_t reference)
{
    if ((traits & (TRAIT_ACCESS | TRAIT_ADDRESS)) && range_holds(survey->sweep->code, reference))
        survey_mark(survey, traits & TRAIT_ACCESS ? MARK_DATA : MARK_POINTED, reference);
}

bool survey_examine(const struct module *module, uint64_t offset, struct instruction *op)
{
    size_t available;
    const uint8_t *bytes = module_code_at(module, offset, &available);
    if (!bytes ||
        !instruction_examine(module->isa, bytes, available, module->link_base + offset, op))
        return false;
    op->insn.target -= module->link_base;
    op->reference -= module->link_base;
    return true;
}
