/* Reads a listed function from end to end. Hand-written code may hold data within that range, so
 * the reading stands only if nothing in it speaks for data; otherwise the descent takes over. */
#include <string.h>

#include "image/code.h"
#include "image/discovery.h"

/* What is worth a second look once the function has been read. */
struct remark {
    uint64_t place; /* an offset: the target, or the reference */
    uint32_t offset;
    uint8_t class, traits;
};

struct reading {
    struct range range;
    VEC(struct remark) remarks; /* direct branches and references */
    VEC(uint32_t) heads;        /* instructions, padding aside, that nothing falls into */
    uint64_t last_odd;
    bool has_indirect_jump, is_whole;
    struct insn last; /* padding aside */
};

/* The kinds of instructions come in no order that a CPU could predict. So here and below, each is
 * written to its list, and only the count depends on what it is. */
static void note_flow(struct reading *reading, uint64_t offset, enum insn_class class, bool counts)
{
    reading->heads.items[reading->heads.count] = offset;
    reading->heads.count += counts & !insn_falls_through(&reading->last);
    reading->last.class ^= (reading->last.class ^ class) & -counts;
}

static bool is_branch(const struct remark *remark)
{
    return insn_is_direct(&(struct insn){.class = remark->class});
}

static void note_instruction(struct reading *reading, struct remark remark)
{
    reading->remarks.items[reading->remarks.count] = remark;
    reading->remarks.count +=
        is_branch(&remark) | !!(remark.traits & (TRAIT_ACCESS | TRAIT_ADDRESS));
    reading->has_indirect_jump |= remark.class == INSN_INDIRECT_JUMP;
    if (UNLIKELY(remark.traits & TRAIT_ODD))
        reading->last_odd = remark.offset;
    note_flow(reading, remark.offset, remark.class, !(remark.traits & TRAIT_PADDING));
}

/* Gives its size, or 0 if it is invalid. */
static size_t read_instruction(struct discovery *discovery, struct reading *reading,
                               uint64_t offset)
{
    struct instruction op;
    if (!code_examine_plainly(discovery->module, offset, &op))
        return 0;
    uint64_t place = insn_is_direct(&op.insn) ? op.insn.target : op.reference;
    note_instruction(reading, (struct remark){place, offset, op.insn.class, op.traits});
    discovery_mark(discovery, MARK_START, offset);
    return op.insn.size;
}

/* `starts` has a bit for each of up to 56 offsets. */
static void mark_starts(struct discovery *discovery, uint64_t offset, uint64_t starts)
{
    uint64_t bit = offset - discovery->sweep->code.start, word;
    memcpy(&word, discovery->marks[MARK_START] + bit / 8, sizeof word);
    word |= starts << bit % 8;
    memcpy(discovery->marks[MARK_START] + bit / 8, &word, sizeof word);
}

static void note_run(struct reading *reading, uint64_t offset, const struct insn_run *run)
{
    uint64_t plain = offset;
    for (const struct insn_note *note = run->notes; note < run->notes + run->note_count; note++) {
        uint64_t noted = offset + note->at;
        note_flow(reading, plain, INSN_OTHER, plain < noted);
        plain = noted + note->size;
        note_instruction(reading,
                         (struct remark){plain + note->distance, noted, note->class, note->traits});
    }
    note_flow(reading, plain, INSN_OTHER, plain < offset + run->size);
}

static int read_instructions(struct discovery *discovery, struct reading *reading)
{
    uint64_t offset = reading->range.start, end = reading->range.end;
    size_t available, size = 1;
    const uint8_t *bytes = module_bytes_at(discovery->module, offset, &available);
    for (; size && offset < end; offset += size, bytes += size, available -= size) {
        struct insn_run run;
        if (vec_reserve(&reading->remarks, reading->remarks.count + INSN_MAX_RUN) < 0 ||
            vec_reserve(&reading->heads, reading->heads.count + INSN_MAX_RUN + 1) < 0)
            return -ERROR_MEMORY;
        insn_scan(discovery->module->isa, bytes, available, end - offset, &run);
        mark_starts(discovery, offset, run.starts);
        note_run(reading, offset, &run);
        size = run.size ?: read_instruction(discovery, reading, offset);
    }
    reading->is_whole = offset == end;
    return 0;
}

static bool are_remarks_sound(struct discovery *discovery, const struct reading *reading)
{
    vec_each (remark, &reading->remarks) {
        uint64_t place = remark->place;
        if (!range_holds(reading->range, place)) {
            if (is_branch(remark) && !range_holds(discovery->sweep->code, place) &&
                place != -discovery->module->link_base && reading->heads.count)
                return false;
        } else if (!discovery_has(discovery, MARK_START, place) ||
                   (remark->traits & TRAIT_ACCESS)) {
            return false;
        } else if (is_branch(remark)) {
            discovery_mark(discovery, MARK_TARGET, place);
        } else if (place != reading->range.start && !reading->has_indirect_jump) {
            return false;
        }
    }
    return true;
}

/* Compilers split a function into a hot and a cold part, which jump into each other. */
static bool is_part_of_another(const struct discovery *discovery, const struct reading *reading)
{
    vec_each (remark, &reading->remarks) {
        if (!is_branch(remark) || remark->class == INSN_CALL ||
            range_holds(reading->range, remark->place))
            continue;
        const struct range *other = sweep_function_at(discovery->sweep, remark->place);
        if (other && other->start != remark->place)
            return true;
    }
    return false;
}

/* Code that no branch of the function reaches needs another way in, and must look compiled. */
static bool are_heads_sound(const struct discovery *discovery, const struct reading *reading,
                            bool has_landing_pads)
{
    vec_each (head, &reading->heads)
        if (!discovery_has(discovery, MARK_TARGET, *head))
            return (has_landing_pads || reading->has_indirect_jump ||
                    is_part_of_another(discovery, reading)) &&
                   reading->last_odd < *head &&
                   (!insn_falls_through(&reading->last) || insn_may_resume(&reading->last));
    return true;
}

static int accept(struct discovery *discovery, const struct reading *reading)
{
    vec_each (remark, &reading->remarks) {
        if (remark->class == INSN_CONDITIONAL)
            discovery_mark(discovery, MARK_BRANCH, remark->offset);
        if (!is_branch(remark))
            discovery_note_reference(discovery, remark->traits, remark->place);
        else if (range_holds(discovery->sweep->code, remark->place) &&
                 !range_holds(reading->range, remark->place))
            discovery_mark(discovery, remark->class == INSN_CALL ? MARK_ENTRY : MARK_EXIT,
                           remark->place);
    }
    /* A listed range may stop short, as it does before the system call in glibc's clone. */
    if (reading->last.class == INSN_OTHER || reading->last.class == INSN_CONDITIONAL)
        return discovery_add_lead(discovery, LEAD_RESUME, reading->range.end, 0);
    return 0;
}

static int read_function(struct discovery *discovery, const struct listed_function *function,
                         struct reading *reading)
{
    reading->range = function->offsets;
    reading->remarks.count = reading->heads.count = reading->last_odd = 0;
    reading->has_indirect_jump = false;
    reading->last = (struct insn){.class = INSN_CALL}; /* as a call leads here */
    if (read_instructions(discovery, reading) < 0)
        return -ERROR_MEMORY;
    /* The descent also reads the entry point, for the address of main that it passes on. */
    if (reading->is_whole && function->offsets.start != discovery->module->entry &&
        are_remarks_sound(discovery, reading) &&
        are_heads_sound(discovery, reading, function->has_landing_pads))
        return accept(discovery, reading);
    for (uint64_t offset = reading->range.start; offset < reading->range.end; offset++)
        discovery_unmark(discovery, MARK_START, offset);
    return discovery_add_entry(discovery, reading->range.start);
}

int discovery_read_functions(struct discovery *discovery, const listed_functions *functions)
{
    struct reading reading = {0};
    int result = 0;
    vec_each (function, functions)
        result = result ?: vec_push(&discovery->sweep->functions, function->offsets);
    vec_each (function, functions)
        result = result ?: read_function(discovery, function, &reading);
    vec_finish(&reading.remarks);
    vec_finish(&reading.heads);
    return result;
}
