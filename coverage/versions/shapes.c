/* An instruction is read as its text, which is alike for every instruction set. Each address in it
 * gives way to what lies there: an import, a string, a constant, a place in the same function, or
 * just "a function" or "data". */
#include "coverage/versions/shapes.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "coverage/analysis/references.h"
#include "image/symbols.h"

enum {
    WEIGHT_PLAIN = 1,
    WEIGHT_IMPORT = 3,
    LEAST_TELLING_NUMBER = 9,
    LEAST_TELLING_TEXT = 3,
    LARGEST_CONSTANT = 16, /* bytes */
};

/* What stands for an address where nothing more is known. */
enum referent {
    REFERENT_DATA = 1,
    REFERENT_FUNCTION,
    REFERENT_OWN_CODE,
};

/* One function, while it is read. */
struct reader {
    struct shapes *shapes;
    const struct function *function;
    struct table ordinals; /* of its instructions, padding aside, by offset */
    uint64_t count;        /* of those */
    VEC(uint64_t) targets; /* the offsets of its own that it refers to, in order */
    struct insn_pages pages;
    const struct block *block;
    struct block_shape hashes; /* of that block, so far */
    bool has_place;            /* the block passes a place in the source to a failed assertion */
    uint64_t last_mnemonic;
    int result;
};

static uint64_t hash_text(const char *text, size_t length)
{
    return XXH3_64bits(text, length);
}

static void add_feature(struct reader *reader, uint64_t hash, uint32_t weight)
{
    reader->result =
        reader->result ?: vec_push(&reader->shapes->features, (struct feature){hash, weight});
}

static void add_value(struct reader *reader, uint64_t value)
{
    reader->hashes.exact = shape_mix(reader->hashes.exact, value);
    reader->hashes.loose = shape_mix(reader->hashes.loose, value);
}

/* In a program with a fixed place, a table of pointers reads as a short text. */
static bool holds_pointer(const struct module *file, uint64_t offset)
{
    size_t available = 0;
    const uint8_t *bytes = module_bytes_at(file, offset, &available);
    uint32_t word = 0;
    if (available >= sizeof word)
        memcpy(&word, bytes, sizeof word);
    return file->link_base && word - file->link_base < file->extent;
}

/* Of read-only data that the instruction loads, such as a floating-point number; or 0. */
static uint64_t hash_constant(const struct module_analysis *module, uint64_t instruction,
                              uint64_t offset)
{
    struct instruction op;
    struct operands operands;
    analysis_decode(module, instruction, &op, &operands);
    size_t available = 0;
    const uint8_t *bytes = module_bytes_at(module->module, offset, &available);
    for (size_t i = 0; i < operands.count; i++) {
        const struct operand *operand = &operands.items[i];
        if (operand->kind == OPERAND_MEMORY && operand->index == OPERAND_ABSENT && operand->size &&
            operand->size <= MIN(available, (size_t)LARGEST_CONSTANT))
            return XXH3_64bits(bytes, operand->size);
    }
    return 0;
}

static uint64_t describe_data(struct reader *reader, uint64_t instruction,
                              struct reference reference)
{
    const struct module_analysis *module = reader->shapes->module;
    if (reader->has_place || module_is_writable(module->module, reference.offset) ||
        holds_pointer(module->module, reference.offset))
        return REFERENT_DATA;
    if (!reference.is_address)
        return hash_constant(module, instruction, reference.offset);
    const char *text = reference_string(module, reference);
    size_t length = text ? strlen(text) : 0;
    /* A table of distances to the cases of a switch may start with such bytes. */
    if (!text || (length < LEAST_TELLING_TEXT && reader->block->class == INSN_INDIRECT_JUMP))
        return REFERENT_DATA;
    uint64_t hash = hash_text(text, length);
    add_feature(reader, hash, length < LEAST_TELLING_TEXT ? WEIGHT_PLAIN : FEATURE_WEIGHT_TEXT);
    return hash;
}

static uint64_t describe(struct reader *reader, uint64_t instruction, struct reference reference)
{
    struct shapes *shapes = reader->shapes;
    const struct module_analysis *module = shapes->module;
    const struct function *callee = analysis_function_at(module, reference.offset);
    if (callee == reader->function) {
        reader->result = reader->result ?: vec_push(&reader->targets, reference.offset);
        return REFERENT_OWN_CODE;
    }
    if (callee) {
        struct link link = {callee - module->functions.items, reader->block - module->blocks.items};
        reader->result = reader->result ?: vec_push(&shapes->links, link);
        return REFERENT_FUNCTION;
    }
    const char *import = symbols_import_at(module->module, reference.offset);
    if (!import)
        return describe_data(reader, instruction, reference);
    uint64_t hash = hash_text(import, strlen(import));
    add_feature(reader, hash, WEIGHT_IMPORT);
    return hash;
}

/* Each of an instruction's words and numbers in turn. */
struct token {
    const char *text;
    size_t length;
    bool is_in_brackets;
};

static bool next_token(struct token *token)
{
    const char *at = token->text + token->length;
    for (; *at && !isalnum((uint8_t)*at) && *at != '-'; at++)
        token->is_in_brackets = *at == '[' || (token->is_in_brackets && *at != ']');
    token->text = at;
    for (at += *at == '-'; isalnum((uint8_t)*at) || *at == '.'; at++)
        continue;
    token->length = at - token->text;
    return token->length;
}

static void read_number(struct reader *reader, uint64_t instruction, struct reference reference,
                        const struct token *token, bool is_of_stack)
{
    const struct module *file = reader->shapes->module->module;
    uint64_t number = strtoull(token->text, NULL, 0), offset = number - file->link_base;
    if (reference.offset && offset == reference.offset) {
        add_value(reader, describe(reader, instruction, reference));
    } else if (file->link_base && offset && offset < file->extent) {
        add_value(reader, describe(reader, instruction,
                                   (struct reference){offset, !token->is_in_brackets}));
    } else if (is_of_stack) {
        reader->hashes.exact = shape_mix(reader->hashes.exact, number);
    } else if (!reader->has_place) {
        add_value(reader, number);
        if (number >= LEAST_TELLING_NUMBER)
            add_feature(reader, shape_mix(token->is_in_brackets, number), WEIGHT_PLAIN);
    }
}

static bool names_stack(const struct token *token)
{
    static const char *const names[] = {"rsp", "rbp", "esp", "ebp", "sp", "x29"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (token->length == strlen(names[i]) && text_starts_with(token->text, names[i]))
            return token->is_in_brackets || strstr(names[i], "sp");
    return false;
}

static void read_instruction(struct reader *reader, const struct instruction *op, uint64_t offset)
{
    const struct module_analysis *module = reader->shapes->module;
    char text[DISASSEMBLY_MAX_SIZE];
    analysis_insn_text(module, offset, text);
    struct token token = {text};
    next_token(&token);
    uint64_t mnemonic = hash_text(token.text, token.length);
    add_value(reader, mnemonic);
    add_feature(reader, shape_mix(reader->last_mnemonic, mnemonic), WEIGHT_PLAIN);
    reader->last_mnemonic = mnemonic;

    struct insn_half half;
    bool is_half = insn_follow_pages(module->module->isa, op, &reader->pages, &half);
    struct reference reference = reference_at(module, offset);
    if (is_half && half.address)
        add_value(reader, describe(reader, offset,
                                   (struct reference){half.address - module->module->link_base,
                                                      half.is_taken}));
    for (bool is_of_stack = false; next_token(&token);) {
        is_of_stack |= names_stack(&token);
        if (!isdigit((uint8_t)token.text[token.text[0] == '-']))
            reader->hashes.exact = shape_mix(
                reader->hashes.exact, hash_text(token.text, token.length) + token.is_in_brackets);
        else if (!is_half)
            read_number(reader, offset, reference, &token, is_of_stack);
        is_of_stack &= token.text[token.length] != ']';
    }
}

/* Its line number changes with every edit further up in the file. */
static bool fails_assertion(const struct module_analysis *module, const struct block *block)
{
    const char *callee =
        block->class == INSN_CALL ? analysis_callee_name(module, block->target) : NULL;
    return callee && text_starts_with(callee, "__assert");
}

static void read_block(struct reader *reader, const struct block *block)
{
    const struct module_analysis *module = reader->shapes->module;
    const struct module *file = module->module;
    reader->block = block;
    reader->hashes = (struct block_shape){0};
    reader->has_place = fails_assertion(module, block);
    struct instruction op;
    for (uint64_t offset = block->start; offset < block->end; offset += op.insn.size) {
        size_t available = 0;
        const uint8_t *bytes = module_bytes_at(file, offset, &available);
        if (!instruction_examine(file->isa, bytes, available, file->link_base + offset, &op))
            break;
        /* Padding stands for the instruction after it. */
        reader->result = reader->result ?: table_set(&reader->ordinals, offset, 0, reader->count);
        if (op.traits & TRAIT_PADDING)
            continue;
        reader->count++;
        read_instruction(reader, &op, offset);
    }
    reader->shapes->blocks[block - module->blocks.items] = reader->hashes;
    if (reader->hashes.loose)
        add_feature(reader, reader->hashes.loose, WEIGHT_PLAIN);
}

static uint64_t ordinal_of(const struct reader *reader, uint64_t offset)
{
    const uint64_t *ordinal = table_find(&reader->ordinals, offset, 0);
    return ordinal ? *ordinal : UINT64_MAX;
}

static uint64_t hash_code(const struct reader *reader)
{
    const struct module_analysis *module = reader->shapes->module;
    uint64_t hash = 0;
    function_each_block (block, module, reader->function) {
        uint64_t exact = reader->shapes->blocks[block - module->blocks.items].exact;
        hash = exact ? shape_mix(hash, exact) : hash;
        const struct switch_jump *jump =
            block->class == INSN_INDIRECT_JUMP ? analysis_switch_of(module, block) : NULL;
        for (size_t i = jump ? jump->cases.start : 0; jump && i < jump->cases.end; i++) {
            const struct switch_case *arm = &module->cases.items[i];
            hash += shape_mix(ordinal_of(reader, arm->target), arm->value);
        }
    }
    vec_each (target, &reader->targets)
        hash = shape_mix(hash, ordinal_of(reader, *target));
    return hash;
}

static int compare_features(const void *left, const void *right)
{
    const struct feature *a = left, *b = right;
    return COMPARE(a->hash, b->hash);
}

static int read_function(struct shapes *shapes, const struct function *function,
                         struct shape *shape)
{
    struct reader reader = {shapes, function};
    shape->features.start = shapes->features.count;
    shape->links.start = shapes->links.count;
    function_each_block (block, shapes->module, function)
        read_block(&reader, block);
    shape->code = hash_code(&reader);
    shape->features.end = shapes->features.count;
    shape->links.end = shapes->links.count;
    for (size_t i = shape->features.start; i < shape->features.end; i++)
        shape->weight += shapes->features.items[i].weight;
    if (shape->weight)
        qsort(shapes->features.items + shape->features.start,
              shape->features.end - shape->features.start, sizeof(struct feature),
              compare_features);
    table_finish(&reader.ordinals);
    vec_finish(&reader.targets);
    return reader.result;
}

struct call {
    uint32_t from, to;
};

static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

static int list_neighbours(struct shapes *shapes, bool are_callers)
{
    VEC(struct call) calls = {0};
    int result = vec_reserve(&calls, shapes->links.count);
    for (uint32_t from = 0; from < shapes->module->functions.count && result == 0; from++) {
        struct range links = shapes->functions[from].links;
        for (size_t i = links.start; i < links.end; i++) {
            uint32_t to = shapes->links.items[i].function;
            calls.items[calls.count++] =
                are_callers ? (struct call){to, from} : (struct call){from, to};
        }
    }
    vec_sort(&calls, compare_calls);
    vec_each (call, &calls) {
        if (call > calls.items && compare_calls(call - 1, call) == 0)
            continue;
        struct shape *shape = &shapes->functions[call->from];
        struct range *list = are_callers ? &shape->callers : &shape->callees;
        if (!list->end)
            list->start = shapes->neighbours.count;
        result = result ?: vec_push(&shapes->neighbours, call->to);
        list->end = shapes->neighbours.count;
    }
    vec_finish(&calls);
    return result;
}

int shapes_init(struct shapes *shapes, const struct module *module)
{
    *shapes = (struct shapes){0};
    int result = profile_of_no_runs(&shapes->profile, module)
                     ?: analysis_init(&shapes->analysis, &shapes->profile,
                                      &(struct analysis_options){.skips_lines = true});
    if (result < 0)
        return result;
    const struct module_analysis *code = shapes->module = shapes->analysis.modules.items;
    shapes->functions = calloc(code->functions.count + 1, sizeof *shapes->functions);
    shapes->blocks = calloc(code->blocks.count + 1, sizeof *shapes->blocks);
    if (!shapes->functions || !shapes->blocks)
        return fail_memory();
    for (size_t i = 0; i < code->functions.count && result == 0; i++)
        result = read_function(shapes, &code->functions.items[i], &shapes->functions[i]);
    result = result ?: list_neighbours(shapes, false);
    return result ?: list_neighbours(shapes, true);
}

void shapes_finish(struct shapes *shapes)
{
    free(shapes->functions);
    free(shapes->blocks);
    vec_finish(&shapes->features);
    vec_finish(&shapes->links);
    vec_finish(&shapes->neighbours);
    analysis_finish(&shapes->analysis);
    profile_finish(&shapes->profile);
}

/* Dice's coefficient. */
double shapes_similarity(const struct shapes *ours, uint32_t our_function,
                         const struct shapes *theirs, uint32_t their_function)
{
    const struct shape *a = &ours->functions[our_function], *b = &theirs->functions[their_function];
    uint64_t common = 0;
    for (size_t i = a->features.start, j = b->features.start;
         i < a->features.end && j < b->features.end;) {
        struct feature left = ours->features.items[i], right = theirs->features.items[j];
        common += left.hash == right.hash ? left.weight : 0;
        i += left.hash <= right.hash;
        j += left.hash >= right.hash;
    }
    return 2.0 * (double)common / MAX((double)a->weight + b->weight, 1);
}
