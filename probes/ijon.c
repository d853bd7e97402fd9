#include "probes/ijon.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "arch/probing.h"
#include "base/file.h"
#include "base/text.h"

enum field {
    FIELD_LOCATION,
    FIELD_METHOD,
    FIELD_VALUE,
    FIELD_LENGTH,
    FIELD_COUNT
};

enum {
    I386_REGISTERS = 8
};

struct parser {
    struct probe_plan *plan;
    enum isa isa;
    uint32_t extreme_count, other_count;
};

static const struct {
    const char *name;
    enum probe_kind kind;
} methods[] = {
    {"max", PROBE_MAX},
    {"min", PROBE_MIN},
    {"set", PROBE_SET},
    {"inc", PROBE_INC},
    {"state", PROBE_XOR_STATE},
    {"xor_state", PROBE_XOR_STATE},
    {"reset_state", PROBE_RESET_STATE},
};

/* Commas within brackets belong to a C++ name. Gives the number of fields, or one too many. */
static size_t split(char *line, char **fields)
{
    size_t count = 0;
    int depth = 0;
    for (char *at = line; count <= FIELD_COUNT; at++) {
        depth += (*at == '(') - (*at == ')');
        if (*at && (*at != ',' || depth > 0))
            continue;
        bool is_last = !*at;
        *at = '\0';
        fields[count++] = text_trim(line);
        line = at + 1;
        if (is_last)
            break;
    }
    return count;
}

static int parse_method(const char *text, struct probe_site *site)
{
    static const char prefix[] = "ijon_";
    const char *name = text + (strncasecmp(text, prefix, strlen(prefix)) ? 0 : strlen(prefix));
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        site->kind = methods[i].kind;
        if (strcasecmp(name, methods[i].name) == 0)
            return 0;
    }
    return fail(ERROR_INPUT,
                "'%.64s' is no method; write ijon_max, ijon_min, ijon_set, ijon_inc, "
                "ijon_xor_state or ijon_reset_state",
                text);
}

static bool parse_register(enum isa isa, const char *text, struct operand *operand, unsigned *size)
{
    char name[8] = "";
    text += *text == '%' || *text == '$';
    for (size_t i = 0; strlen(text) < sizeof name && text[i]; i++)
        name[i] = (char)tolower((unsigned char)text[i]);
    return probing_find_register(name, operand, size) && *size <= isa_word_size(isa) &&
           (isa != ISA_X86_32 || operand->base < I386_REGISTERS);
}

/* [register], [register+number] or [register-number]. */
static int parse_indirect(enum isa isa, char *text, struct operand *operand)
{
    char *end = text + strlen(text) - 1, *sign = strpbrk(text, "+-");
    bool is_closed = *end == ']', is_negative = sign && *sign == '-';
    uint64_t distance = 0;
    unsigned size;
    *end = '\0';
    if (sign)
        *sign = '\0';
    if (!is_closed || (sign && !text_to_number(sign + 1, &distance)) ||
        !parse_register(isa, text_trim(text + 1), operand, &size) || size != isa_word_size(isa))
        return fail(ERROR_INPUT,
                    "write memory as [REGISTER], [REGISTER+N] or [REGISTER-N], with a register of "
                    "%u bits",
                    8 * isa_word_size(isa));
    *operand = operand_memory(operand->base, (int64_t)(is_negative ? -distance : distance));
    return 0;
}

/* QEMU mode's addresses are those at which it loads a position-independent program. */
static int parse_location(enum isa isa, const char *text, struct location *location)
{
    int result = location_init(location, text);
    if (result == 0 && !location->module)
        location->number = location_from_qemu(isa, location->number);
    return result;
}

static int parse_value(enum isa isa, char *text, const char *length, struct planned_probe *probe)
{
    uint64_t wanted = 0;
    unsigned size = 0;
    if (length && (!text_to_number(length, &wanted) || wanted < 1 || wanted > sizeof(uint64_t)))
        return fail(ERROR_INPUT, "the length is '%.64s', and must be from 1 to 8", length);
    bool is_register = parse_register(isa, text, &probe->site.operands[0], &size);
    probe->site.size = is_register && (!wanted || wanted > size) ? size : wanted;
    if (is_register)
        return 0;
    if (!length)
        return fail(ERROR_INPUT, "'%.64s' is no register, and memory needs a length", text);
    return *text == '[' ? parse_indirect(isa, text, &probe->site.operands[0])
                        : parse_location(isa, text, &probe->data);
}

static int number_probe(struct parser *parser, struct probe_site *site)
{
    bool is_extreme = site->kind == PROBE_MAX || site->kind == PROBE_MIN;
    site->id = is_extreme ? parser->extreme_count++ : EXTREMES_CAPACITY + parser->other_count++;
    if (parser->extreme_count > EXTREMES_CAPACITY ||
        parser->extreme_count + parser->other_count > IJON_MAX_LINES)
        return fail(ERROR_LIMIT, "there may be %d annotations, and %d of them max or min",
                    IJON_MAX_LINES, EXTREMES_CAPACITY);
    return 0;
}

static int parse_line(struct parser *parser, char *line, struct planned_probe *probe)
{
    char *fields[FIELD_COUNT + 1] = {0};
    size_t count = split(line, fields);
    int result = count > FIELD_METHOD ? parse_method(fields[FIELD_METHOD], &probe->site) : 0;
    bool needs_value = probe->site.kind != PROBE_RESET_STATE;
    if (result == 0 && (count > FIELD_COUNT || (needs_value && count <= FIELD_VALUE)))
        result = fail(ERROR_INPUT, "write LOCATION, METHOD, REGISTER or ADDRESS, LENGTH");
    if (result == 0)
        result = parse_location(parser->isa, fields[FIELD_LOCATION], &probe->location);
    if (result == 0 && needs_value)
        result = parse_value(parser->isa, fields[FIELD_VALUE], fields[FIELD_LENGTH], probe);
    if (result)
        return result;
    return number_probe(parser, &probe->site);
}

static int add_line(struct parser *parser, char *line, const char *path, unsigned number)
{
    struct planned_probe probe = {.option = text_format("--ijon %s, line %u", path, number)};
    if (!probe.option)
        return -ERROR_MEMORY;
    return probe_plan_take(parser->plan, &probe, parse_line(parser, line, &probe));
}

int ijon_parse(char *text, const char *path, enum isa isa, struct probe_plan *plan)
{
    struct parser parser = {plan, isa};
    int result = 0;
    unsigned number = 1;
    for (char *line; result == 0 && (line = text_next_line(&text)); number++) {
        line[strcspn(line, "#")] = '\0';
        if (*line)
            result = add_line(&parser, line, path, number);
    }
    if (result == 0 && !parser.extreme_count && !parser.other_count)
        return fail(ERROR_INPUT,
                    "--ijon %s has no annotation; write a line such as: "
                    "0x401234, ijon_set, rdi, 4",
                    path);
    return result;
}

int ijon_read(const char *path, enum isa isa, struct probe_plan *plan)
{
    char *text;
    size_t size;
    int result = file_read(path, IJON_MAX_FILE_SIZE, &text, &size);
    if (result < 0)
        return fail(-result, "--ijon: %s", error_message());
    result = strlen(text) == size
                 ? ijon_parse(text, path, isa, plan)
                 : fail(ERROR_INPUT, "--ijon %s has a NUL byte; save it as plain UTF-8", path);
    free(text);
    return result;
}
