/* Reads what a comparison is about to compare. CmpLog gets the values; compare coverage gets a
 * slot for each byte that matches.
 *
 * Compare coverage leaves out tests for 0, 1 and -1, ordered comparisons of two variables, and
 * comparisons of two addresses. It counts 32 bytes of a string, and 256 visits of a site in a
 * run, or 4,096 of a call. */
#include "agent/tools/tools.h"

enum {
    /* A site stops costing after this many visits in a run. */
    LOGGED_VISITS = 256,
    MATCHED_VISITS = 256,
    MATCHED_ROUTINE_VISITS = 4096, /* one call often goes through a whole table of keywords */
    FAULT_VISITS = 64,             /* what a pointer that faults counts as */
    SMALLEST_PAGE = 4096,
    LOCAL_STRING_SIZE = 16,
};

#define LOWEST_POINTER (64 * KIB)
#define HIGHEST_POINTER (1ULL << 48)
/* Where the kernel puts stacks, libraries and position-independent programs. */
#define LOWEST_RANDOM_POINTER (1ULL << 38)

/* libstdc++'s std::string. */
struct string_object {
    cpu_word data, size, capacity;
};

static bool may_point(uint64_t value)
{
    return value >= LOWEST_POINTER && value < HIGHEST_POINTER;
}

/* Gives how many of COMPARED_BYTES can be read. */
static size_t read_bytes(uint64_t address, uint8_t *bytes)
{
    size_t first = MIN(COMPARED_BYTES, SMALLEST_PAGE - address % SMALLEST_PAGE);
    if (!machine_copy(bytes, (void *)address, first))
        return 0;
    return first == COMPARED_BYTES ||
                   machine_copy(bytes + first, (void *)(address + first), COMPARED_BYTES - first)
               ? COMPARED_BYTES
               : first;
}

/* An operand of a call. */
struct pointed {
    uint64_t address;
    size_t counted; /* for a C++ string, its size with the NUL; otherwise 0 */
};

/* The same, but through a C++ string to its characters. */
static size_t read_object(struct pointed *pointed, uint8_t *bytes)
{
    size_t size = read_bytes(pointed->address, bytes);
    struct string_object object;
    __builtin_memcpy(&object, bytes, sizeof object);
    if (size < sizeof object || !may_point(object.data))
        return size;
    char end = 1;
    bool fits = object.data == pointed->address + offsetof(struct string_object, capacity)
                    ? object.size < LOCAL_STRING_SIZE
                    : object.size <= object.capacity && object.capacity >= LOCAL_STRING_SIZE &&
                          object.capacity <= INPUT_CAPACITY;
    if (!fits || !machine_copy(&end, (char *)(uint64_t)object.data + object.size, 1) || end)
        return size;
    *pointed = (struct pointed){object.data, object.size + 1};
    return read_bytes(object.data, bytes);
}

static size_t string_size(const uint8_t *bytes, size_t available)
{
    size_t size = 1;
    while (size < available && bytes[size - 1])
        size++;
    return size;
}

/* With its NUL, or as far as it can be read; at most a little over LONGEST_COMPARED. */
static size_t measure_string(uint64_t address)
{
    uint8_t bytes[COMPARED_BYTES];
    size_t length = 0;
    for (size_t got; length <= LONGEST_COMPARED && (got = read_bytes(address + length, bytes));) {
        size_t size = string_size(bytes, got);
        length += size;
        if (!bytes[size - 1])
            break;
    }
    return length;
}

static bool starts_alike(const struct compared_bytes *compared)
{
    for (size_t i = 0; i < COMPARED_STEP; i++)
        if (compared->values[0][i] != compared->values[1][i])
            return false;
    return true;
}

/* Moves on to the first step in which the operands differ. */
static void skip_matched_steps(const struct pointed *operands, uint64_t limit,
                               struct compared_bytes *compared)
{
    uint16_t *rests = compared->rests;
    compared->is_counted = operands[0].counted || operands[1].counted;
    bool is_string = compared->is_counted || (compared->traits & PROBE_IS_STRING);
    if (!is_string && (compared->traits & PROBE_IS_GUESS))
        return;
    for (size_t i = 0; i < 2; i++) {
        uint64_t length = operands[i].counted;
        if (!length)
            length = is_string ? measure_string(operands[i].address) : limit;
        rests[i] = MIN(MIN(length, limit), LONGEST_COMPARED + 1U);
    }
    while (MIN(rests[0], rests[1]) > COMPARED_STEP && starts_alike(compared)) {
        compared->start += COMPARED_STEP;
        for (size_t i = 0; i < 2; i++) {
            rests[i] -= COMPARED_STEP;
            read_bytes(operands[i].address + compared->start, compared->values[i]);
        }
        compared->size = MIN(MAX(rests[0], rests[1]), COMPARED_BYTES);
    }
}

static bool read_pointed(const struct cpu_state *cpu, const struct probe_site *probe,
                         struct gauge *gauge, struct compared_bytes *compared)
{
    struct pointed operands[2] = {0};
    uint64_t limit = UINT64_MAX;
    size_t sizes[2];
    for (size_t i = 0; i < 2; i++)
        if (!machine_read_operand(cpu, &probe->operands[i], &operands[i].address, CPU_WORD_SIZE) ||
            !may_point(operands[i].address))
            return false;
    cpu_word given;
    if (probe->operands[2].kind &&
        machine_read_operand(cpu, &probe->operands[2], &given, sizeof given))
        limit = given;
    if (!limit || operands[0].address == operands[1].address)
        return false;
    for (size_t i = 0; i < 2; i++) {
        sizes[i] = probe->traits & PROBE_IS_GUESS
                       ? read_object(&operands[i], compared->values[i])
                       : read_bytes(operands[i].address, compared->values[i]);
        if (!sizes[i]) {
            gauge->visits += FAULT_VISITS;
            return false;
        }
        if (probe->traits & PROBE_IS_STRING)
            sizes[i] = string_size(compared->values[i], sizes[i]);
    }
    compared->size = MIN(limit, MAX(sizes[0], sizes[1]));
    if (agent.boot->findings.logs)
        skip_matched_steps(operands, limit, compared);
    return true;
}

static bool read_both(const struct cpu_state *cpu, const struct probe_site *probe, void *first,
                      void *second)
{
    return machine_read_operand(cpu, &probe->operands[0], first, probe->size) &&
           machine_read_operand(cpu, &probe->operands[1], second, probe->size);
}

static void mark_matched(const struct probe_site *probe, size_t count)
{
    const struct findings_options *options = &agent.boot->findings;
    for (size_t i = 0; i < count; i++)
        agent.findings->matched[(probe->slot + i) & (options->matched_size - 1)] = 1;
}

/* In 32 bits any number may be one, so only memory tells. */
static bool is_address(uint64_t value)
{
    char byte;
    if (CPU_WORD_SIZE < sizeof value)
        return value <= UINT32_MAX && machine_copy(&byte, (void *)value, sizeof byte);
    return value >= LOWEST_RANDOM_POINTER && value < HIGHEST_POINTER;
}

/* What two addresses have in common changes with each start of the program. */
static bool are_addresses(const uint64_t *values)
{
    return values[0] >= LOWEST_POINTER && values[1] >= LOWEST_POINTER && is_address(values[0]) &&
           is_address(values[1]);
}

static size_t count_equal_bytes(const struct probe_site *probe, const uint64_t *values)
{
    size_t count = 0;
    if (probe->operands[1].kind != OPERAND_CONSTANT && are_addresses(values))
        return 0;
    for (size_t i = 0; i < probe->size; i++)
        count += !(uint8_t)((values[0] ^ values[1]) >> 8 * i);
    return count;
}

static uint8_t folded(const struct probe_site *probe, uint8_t byte)
{
    bool is_capital = byte >= 'A' && byte <= 'Z';
    return is_capital && (probe->traits & PROBE_IGNORES_CASE) ? byte + ('a' - 'A') : byte;
}

static size_t count_common_start(const struct probe_site *probe, const struct compared_bytes *bytes)
{
    size_t count = 0;
    while (count < bytes->size &&
           folded(probe, bytes->values[0][count]) == folded(probe, bytes->values[1][count]))
        if (!bytes->values[0][count++] && (probe->traits & (PROBE_IS_STRING | PROBE_IS_GUESS)))
            break;
    return count;
}

static void observe_numbers(const struct cpu_state *cpu, const struct probe_site *probe,
                            struct gauge *gauge)
{
    struct findings *findings = agent.findings;
    struct compared_numbers compared = {probe->id, probe->size, probe->relation, probe->traits};
    if (!read_both(cpu, probe, &compared.values[0], &compared.values[1]))
        return;
    if (!agent.boot->findings.logs) {
        mark_matched(probe, count_equal_bytes(probe, compared.values));
        return;
    }
    uint32_t index = __atomic_fetch_add(&findings->numbers_count, 1, __ATOMIC_RELAXED);
    if (index < NUMBERS_CAPACITY)
        findings->numbers[index] = compared;
    gauge->is_closed |= ++gauge->entries >= NUMBERS_A_SITE;
}

static void observe_bytes(const struct cpu_state *cpu, const struct probe_site *probe,
                          struct gauge *gauge)
{
    struct findings *findings = agent.findings;
    struct compared_bytes compared = {probe->id, probe->size, probe->traits};
    if (probe->kind == PROBE_VECTORS
            ? !read_both(cpu, probe, compared.values[0], compared.values[1])
            : !read_pointed(cpu, probe, gauge, &compared))
        return;
    if (!agent.boot->findings.logs) {
        mark_matched(probe, count_common_start(probe, &compared));
        return;
    }
    uint32_t index = __atomic_fetch_add(&findings->bytes_count, 1, __ATOMIC_RELAXED);
    if (index < BYTES_CAPACITY)
        findings->bytes[index] = compared;
    gauge->is_closed |= ++gauge->entries >= BYTES_A_SITE;
}

static unsigned visit_limit(const struct probe_site *probe)
{
    if (agent.boot->findings.logs)
        return LOGGED_VISITS;
    return probe->kind == PROBE_POINTERS ? MATCHED_ROUTINE_VISITS : MATCHED_VISITS;
}

void comparisons_observe(const struct cpu_state *cpu, const struct probe_site *probe)
{
    struct gauge *gauge = &agent.findings->gauges[probe->id];
    if (gauge->is_closed)
        return;
    if (probe->kind == PROBE_NUMBERS)
        observe_numbers(cpu, probe, gauge);
    else
        observe_bytes(cpu, probe, gauge);
    gauge->is_closed |= ++gauge->visits >= visit_limit(probe);
    /* From here on, it counts the traps that were in vain. */
    if (gauge->is_closed)
        gauge->visits = 0;
}
