#include "coverage/analysis/references.h"

#include <ctype.h>
#include <string.h>

#include "base/plain.h"
#include "base/text.h"
#include "image/elf.h"
#include "image/symbols.h"

enum {
    MAX_STRING = 65536,
    HINT_STRINGS = 2,
    HINT_CALLEES = 3,
    HINT_ITEM_SIZE = 44,
    LEAST_LETTERS = 4, /* of a string that tells anything */
    ALIKE_LENGTH = 12, /* two strings that start with as much in common tell the same */
};

/* Nearly every function calls some of these, so they tell nothing. Each is a part of a name. */
static const char *const common_callees[] = {
    "__stack_chk", "gettext",        "__cxa_", "_Unwind_", "__errno_location",
    "__assert",    "_ZSt",           "_ZNS",   "_ZNKS",    "_Znw",
    "_Zna",        "_Zdl",           "_Zda",   "__ctype_", "__tls_",
    "_ITM_",       "__gmon_start__", NULL};
/* These are worth naming only for a function that has no strings. */
static const char *const plain_callees[] = {"printf", "put",   "mem",  "str", "alloc",
                                            "free",   "error", "warn", NULL};
/* The messages of the C++ library's inline code, and the names of source files. */
static const char *const common_strings[] = {"basic_string", "vector::", "std::", "../", NULL};

static bool contains_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts != NULL;
}

struct reference reference_at(const struct module_analysis *module, uint64_t offset)
{
    const struct module *file = module->module;
    size_t available;
    const uint8_t *bytes = module_bytes_at(file, offset, &available);
    struct instruction op;
    if (!bytes || !instruction_examine(file->isa, bytes, available, file->link_base + offset, &op))
        return (struct reference){.next = UINT64_MAX};
    struct reference reference = {.next = offset + op.insn.size};
    uint64_t address = file->link_base;
    if (insn_is_direct(&op.insn)) {
        address = op.insn.target;
    } else if (op.traits & TRAIT_CONSTANT && op.constant > file->link_base && file->link_base) {
        /* Only a program with a fixed place has addresses as plain numbers. */
        address = op.constant;
        reference.is_address = true;
    } else if (op.traits & (TRAIT_ACCESS | TRAIT_ADDRESS)) {
        address = op.reference;
        reference.is_address = op.traits & TRAIT_ADDRESS;
    }
    if (address - file->link_base < file->extent)
        reference.offset = address - file->link_base;
    return reference;
}

/* An escape starts a terminal's colours. */
static bool is_of_text(uint8_t byte)
{
    return byte >= ' ' || isspace(byte) || byte == '\033';
}

static const char *string_at(const struct module_analysis *module, uint64_t offset)
{
    size_t available = 0, length = 0, plain = 0;
    const uint8_t *bytes = offset ? module_bytes_at(module->module, offset, &available) : NULL;
    if (!bytes || analysis_block_at(module, offset))
        return NULL;
    available = MIN(available, (size_t)MAX_STRING);
    for (; length < available && is_of_text(bytes[length]); length++)
        plain += bytes[length] < 0x7f;
    /* Tables of numbers have many high bytes. Text has few, or they spell letters. */
    bool is_text = length && length < available && !bytes[length] &&
                   (plain * 10 >= length * 9 || plain_is_printable((const char *)bytes));
    return is_text ? (const char *)bytes : NULL;
}

/* The first of a table of strings. */
static const char *string_pointed_to(const struct module_analysis *module, uint64_t offset)
{
    const struct module *file = module->module;
    unsigned word = file->private->word_size;
    uint64_t pointer;
    return offset && offset % word == 0 && elf_read(file, offset, word, &pointer)
               ? string_at(module, pointer - file->link_base)
               : NULL;
}

const char *reference_string(const struct module_analysis *module, struct reference reference)
{
    const char *text = reference.is_address ? string_at(module, reference.offset) : NULL;
    /* Among variables, a short text is more likely a number, or the low bytes of a pointer. */
    bool is_doubtful = text && strlen(text) < LEAST_LETTERS &&
                       module_is_writable(module->module, reference.offset);
    return is_doubtful ? NULL : text;
}

/* The best few of some texts, best first. Of equals, the earlier stays ahead. */
struct ranking {
    const char *texts[HINT_CALLEES + 1];
    int scores[HINT_CALLEES + 1];
    size_t count, room;
};

static void rank(struct ranking *ranking, const char *text, int score)
{
    for (size_t i = 0; i < ranking->count; i++)
        if (strncmp(ranking->texts[i], text, ALIKE_LENGTH) == 0)
            return;
    size_t place = ranking->count;
    for (; place && ranking->scores[place - 1] < score; place--) {
        ranking->texts[place] = ranking->texts[place - 1];
        ranking->scores[place] = ranking->scores[place - 1];
    }
    ranking->texts[place] = text;
    ranking->scores[place] = score;
    ranking->count = MIN(ranking->count + 1, ranking->room);
}

/* Words tell more than formats. */
static void rank_string(struct ranking *ranking, const char *text)
{
    enum {
        ENOUGH = 16
    };
    int score = 0;
    for (const char *at = text; *at && at < text + HINT_ITEM_SIZE; at++)
        score += *at == '%' ? -2 : isalpha((uint8_t)*at) != 0;
    if (score >= LEAST_LETTERS)
        rank(ranking, text, contains_any(text, common_strings) ? 0 : MIN(score, ENOUGH));
}

/* The longer a name is, the fewer functions call it. */
static void rank_callee(struct ranking *ranking, const char *name)
{
    int length = (int)strnlen(name, HINT_ITEM_SIZE);
    bool is_plain = text_starts_with(name, "__") ||
                    (length < ALIKE_LENGTH && contains_any(name, plain_callees));
    if (!contains_any(name, common_callees))
        rank(ranking, name, is_plain ? 0 : length);
}

/* Appends up to `length` bytes of `text`, with each run of space as one, and none at the ends. */
static void append_item(char hint[HINT_SIZE], const char *before, const char *text, size_t length,
                        const char *after)
{
    char item[HINT_ITEM_SIZE + 1];
    size_t size = 0, at = 0;
    for (; at < length && size < HINT_ITEM_SIZE; at++) {
        if (!isspace((uint8_t)text[at]))
            item[size++] = text[at];
        else if (size && item[size - 1] != ' ')
            item[size++] = ' ';
    }
    size -= size && item[size - 1] == ' ';
    size_t used = strlen(hint);
    char addition[HINT_SIZE];
    size_t added = snprintf(addition, sizeof addition, "%s%.*s%s%s", before, (int)size, item,
                            at < length ? "..." : "", after);
    if (used + added < HINT_SIZE)
        memcpy(hint + used, addition, added + 1);
}

static void write_hint(char hint[HINT_SIZE], const struct ranking *strings,
                       const struct ranking *callees)
{
    for (size_t i = 0; i < strings->count; i++)
        append_item(hint, i ? ", \"" : "\"", strings->texts[i], strlen(strings->texts[i]), "\"");
    const char *before = strings->count ? "; calls " : "calls ";
    /* Strings tell more, and leave less room. */
    for (size_t i = 0; i < MIN(callees->count, HINT_CALLEES - strings->count); i++) {
        if (strings->count && strings->scores[0] && !callees->scores[i])
            break;
        char *name = symbols_demangle(callees->texts[i]);
        if (name)
            append_item(hint, i ? ", " : before, name, strcspn(name + 1, "(") + 1, "");
        free(name);
    }
}

void reference_hint(const struct module_analysis *module, const struct function *function,
                    char hint[HINT_SIZE])
{
    *hint = '\0';
    if (function->symbol)
        return;
    struct ranking strings = {.room = HINT_STRINGS}, callees = {.room = HINT_CALLEES};
    function_each_block (block, module, function) {
        struct reference reference = {0};
        for (uint64_t at = block->start; at < block->end; at = reference.next) {
            reference = reference_at(module, at);
            const char *text = reference_string(module, reference);
            if (!text && reference.is_address)
                text = string_pointed_to(module, reference.offset);
            if (text)
                rank_string(&strings, text);
        }
        bool leaves = block->class != INSN_OTHER && reference.offset &&
                      !function_holds(function, reference.offset);
        const char *callee = leaves ? analysis_callee_name(module, reference.offset) : NULL;
        if (callee && *callee)
            rank_callee(&callees, callee);
    }
    write_hint(hint, &strings, &callees);
}
