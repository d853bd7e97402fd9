/* Runs random programs on a model of a trace unit. The model knows the true edges; the tuned
 * decoder and OpenCSD must both find them. */
#include "config.h"
#include "tests/containers/etm_writer.h"

#define BASE 0xaaaafffe0000ULL /* the code crosses a 32-bit boundary */

enum {
    CODE_SIZE = 64 << 10, /* in instructions, so that every size of address occurs */
    HOT_SPOTS = 12,
    STEPS = 6000,
    SEEDS = 8,
    RETURN_STACK_SIZE = 8,
    MAX_SPECULATION = 40,
};

enum feature {
    RETURN_STACK = 1,
    BRANCH_BROADCAST = 2,
    SPECULATION = 4,
    ETE = 8, /* with Source Address packets, and atoms for wfi */
};

enum kind {
    PLAIN,
    CONDITIONAL,
    JUMP,
    CALL,
    INDIRECT_JUMP,
    INDIRECT_CALL,
    RETURN,
    BARRIER,
    WAIT,
};

struct model {
    unsigned features;
    uint64_t random;
    uint32_t code[CODE_SIZE], targets[CODE_SIZE];
    uint8_t kinds[CODE_SIZE];
    uint32_t pc, returns[RETURN_STACK_SIZE], return_count;
    uint32_t atoms, atom_count; /* not yet written */
    uint32_t depth;
    bool omits_atoms;   /* until a Source Address */
    bool target_unsaid; /* the last branch went to the top of the return stack */
    bool in_block;      /* a sync point may not name this place, as it is no branch's target */
    uint64_t overflows;
    struct etm_writer writer;
    struct edge_set edges;
};

static uint32_t below(struct model *model, uint32_t limit)
{
    model->random = model->random * 6364136223846793005 + 1442695040888963407;
    return (model->random >> 33) % limit;
}

static uint64_t address_of(uint32_t index)
{
    return BASE + 4 * (uint64_t)index;
}

/* Few places, so that paths repeat and the caches are used. */
static uint32_t hot_spot(struct model *model)
{
    return below(model, HOT_SPOTS) * (CODE_SIZE / HOT_SPOTS) + below(model, 3);
}

static void make_instruction(struct model *model, uint32_t at)
{
    static const uint8_t kinds[] = {
        PLAIN,         PLAIN,       PLAIN,       PLAIN,   CONDITIONAL, CONDITIONAL,
        CONDITIONAL,   CONDITIONAL, CONDITIONAL, JUMP,    CALL,        INDIRECT_JUMP,
        INDIRECT_CALL, RETURN,      RETURN,      BARRIER, WAIT};
    enum kind kind = at == CODE_SIZE - 1 ? JUMP : kinds[below(model, COUNT_OF(kinds))];
    uint32_t near = at + below(model, 16) - MIN(at, 4);
    uint32_t target = kind == CONDITIONAL ? MIN(near, CODE_SIZE - 1) : hot_spot(model);
    uint32_t distance = target - at;
    const uint32_t conditionals[] = {A64_B_EQ(distance),
                                     0x34000000 | (distance & 0x7ffff) << 5, /* cbz */
                                     0x37000000 | (distance & 0x3fff) << 5}; /* tbnz */
    const uint32_t words[] = {
        [PLAIN] = at % 2 ? A64_NOP : 0xd5033bbf, /* dmb */
        [CONDITIONAL] = conditionals[at % COUNT_OF(conditionals)],
        [JUMP] = A64_B(distance),
        [CALL] = A64_BL(distance),
        [INDIRECT_JUMP] = at % 2 ? A64_BR : 0xd71f0801,  /* braa */
        [INDIRECT_CALL] = at % 2 ? A64_BLR : 0xd63f081f, /* blraaz */
        [RETURN] = at % 2 ? A64_RET : 0xd65f0bff,        /* retaa */
        [BARRIER] = 0xd5033fdf,
        [WAIT] = 0xd503207f,
    };
    model->code[at] = words[kind];
    model->kinds[at] = kind == WAIT && !(model->features & ETE) ? PLAIN : kind;
    model->targets[at] = target;
}

static void add_depth(struct model *model, uint32_t count)
{
    if (model->features & SPECULATION)
        model->depth = MIN(model->depth + count, MAX_SPECULATION);
}

/* Writes the waiting atoms, each time in any packet that fits. */
static void flush_atoms(struct model *model)
{
    add_depth(model, model->atom_count);
    while (model->atom_count) {
        uint8_t header = ETM_HEADER_ATOMS + below(model, 64);
        struct etm_atoms atoms = etm_atoms_of(header);
        if (atoms.count > model->atom_count ||
            (model->atoms & ((1U << atoms.count) - 1)) != atoms.bits)
            continue;
        put(&model->writer.bytes, header);
        model->atoms >>= atoms.count;
        model->atom_count -= atoms.count;
    }
}

static void commit(struct model *model, uint32_t count)
{
    if (count)
        put(&model->writer.bytes, ETM_HEADER_COMMIT, count);
    model->depth -= count;
}

static void settle(struct model *model)
{
    flush_atoms(model);
    commit(model, model->depth);
}

/* The wrong outcome, a wrong path after it, and the packet that takes both back. */
static void mispredict(struct model *model, bool taken)
{
    uint32_t wrong = below(model, 7);
    flush_atoms(model);
    write_atoms(&model->writer, taken ? "N" : "E");
    write_atoms(&model->writer, &"ENEENE"[6 - wrong]);
    add_depth(model, 1 + wrong);
    model->depth -= wrong;
    if (wrong < 6 && below(model, 2))
        put(&model->writer.bytes, wrong < 2 ? 0x30 + 4 * wrong : 0x38 + 2 * (wrong - 2));
    else if (below(model, 2))
        put(&model->writer.bytes, 0x2f, wrong);
    else
        put(&model->writer.bytes, 0x2e, wrong, 0x30);
}

static void trace_outcome(struct model *model, bool taken)
{
    model->target_unsaid = false;
    if (model->omits_atoms) {
        if (taken)
            write_source_address(&model->writer, address_of(model->pc));
        add_depth(model, taken);
        model->omits_atoms = !taken;
    } else if (model->features & SPECULATION && model->kinds[model->pc] == CONDITIONAL &&
               !below(model, 8)) {
        mispredict(model, taken);
    } else {
        model->atoms |= taken << model->atom_count++;
        if (model->atom_count == 24)
            flush_atoms(model);
    }
}

static void add_edge(struct model *model, uint32_t to)
{
    struct edge edge = {
        .from.address = address_of(model->pc), .to.address = address_of(to), .count = 1};
    assert_ok(edge_set_add(&model->edges, &edge));
}

static void interrupt(struct model *model, bool is_branch_target)
{
    flush_atoms(model);
    write_exception(&model->writer, address_of(model->pc), is_branch_target);
    add_depth(model, 1);
    model->target_unsaid = false;
    model->pc = hot_spot(model);
    write_address(&model->writer, address_of(model->pc));
}

static void push_return(struct model *model, uint32_t to)
{
    memmove(model->returns + 1, model->returns, sizeof(model->returns) - sizeof(to));
    model->returns[0] = to;
    model->return_count = MIN(model->return_count + 1, RETURN_STACK_SIZE);
}

static void branch_indirectly(struct model *model, enum kind kind)
{
    bool pops = kind != INDIRECT_CALL && model->return_count && below(model, 4);
    uint32_t to = pops ? model->returns[0] : hot_spot(model);
    if (pops)
        memmove(model->returns, model->returns + 1, --model->return_count * sizeof(to));
    if (kind == INDIRECT_CALL)
        push_return(model, model->pc + 1);
    if (kind != RETURN)
        add_edge(model, to);
    trace_outcome(model, true);
    model->pc = to;
    model->target_unsaid = pops && model->features & RETURN_STACK;
    if (model->target_unsaid)
        return;
    flush_atoms(model);
    if (model->features & RETURN_STACK || below(model, 20))
        write_address(&model->writer, address_of(to));
    else
        interrupt(model, true);
}

static void execute(struct model *model)
{
    enum kind kind = model->kinds[model->pc];
    model->in_block = kind == PLAIN;
    if (kind >= INDIRECT_JUMP && kind <= RETURN) {
        branch_indirectly(model, kind);
        return;
    }
    bool jumps = kind == JUMP || kind == CALL || (kind == CONDITIONAL && below(model, 3));
    uint32_t to = jumps ? model->targets[model->pc] : model->pc + 1;
    if (kind == CONDITIONAL)
        add_edge(model, to);
    if (kind == CALL)
        push_return(model, model->pc + 1);
    if (kind != PLAIN)
        trace_outcome(model, jumps || kind != CONDITIONAL);
    model->pc = to;
    if (jumps && model->features & BRANCH_BROADCAST) {
        flush_atoms(model);
        write_address(&model->writer, address_of(to));
    }
}

/* Tracing goes on elsewhere, after an overflow or because of a filter; or it just syncs. */
static void break_flow(struct model *model, unsigned how)
{
    settle(model);
    model->return_count = 0;
    model->pc = how ? hot_spot(model) : model->pc;
    model->overflows += how == 1;
    if (how == 1)
        put(&model->writer.bytes, 0x00, 0x05);
    if (how < 2) {
        write_sync(&model->writer, address_of(model->pc), AARCH64_CONTEXT);
        return;
    }
    put(&model->writer.bytes, TRACE_ON);
    write_address(&model->writer, address_of(model->pc));
}

static void maybe_disturb(struct model *model)
{
    unsigned choice = below(model, 300);
    if ((model->omits_atoms || model->target_unsaid) && choice > 3)
        return;
    if (choice <= 3) {
        interrupt(model, false);
    } else if (choice < 7) {
        if (choice > 4 || !model->in_block)
            break_flow(model, choice - 4);
    } else if (choice < 10) {
        put(&model->writer.bytes, 0x02, 0x81, 0x82, 0x03, 0x71); /* a timestamp and an event */
    } else if (choice < 30) {
        flush_atoms(model);
        commit(model, below(model, model->depth + 1));
        model->omits_atoms = model->features & ETE;
    }
}

static struct etm_format format_for(unsigned features)
{
    struct etm_format format = etm_usual_format;
    format.trcconfigr |=
        (features & RETURN_STACK ? 1 << 12 : 0) | (features & BRANCH_BROADCAST ? 1 << 3 : 0);
    format.trcidr8 = features & SPECULATION ? MAX_SPECULATION : 0;
    format.trcdevarch = features & ETE ? ETM_USUAL_ETE_DEVARCH : 0;
    format.trcidr2 |= features & ETE ? 1U << 31 : 0;
    return format;
}

static void run_model(struct model *model)
{
    for (uint32_t at = 0; at < CODE_SIZE; at++)
        make_instruction(model, at);
    put(&model->writer.bytes, 0xf7, 0x00, 0x00, 0x9d); /* the end of some earlier packet */
    write_sync(&model->writer, BASE, AARCH64_CONTEXT);
    for (unsigned step = 0; step < STEPS || model->omits_atoms || model->target_unsaid; step++) {
        maybe_disturb(model);
        execute(model);
    }
    settle(model);
}

static void check(const struct model *model, enum decoder_kind decoder, const struct space *space,
                  size_t piece)
{
    struct etm_format format = format_for(model->features);
    struct decoded decoded = decode_etm(decoder, &format, space, &model->writer.bytes, piece);
    cr_assert(strcmp(decoded.edges, edges_as_text(&model->edges)) == 0,
              "decoder %d, in pieces of %zu, gives other edges", decoder, piece);
    cr_assert_eq(decoded.losses.overflows, model->overflows);
    cr_assert_eq(trace_losses_total(&decoded.losses), model->overflows);
}

static void check_features(unsigned features)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct model *model = keep(calloc(1, sizeof(*model)));
        model->features = features;
        model->random = seed << 8 | features;
        run_model(model);
        cr_assert_gt(model->edges.edges.count, 50);
        struct space *space = space_of_code(BASE, model->code, sizeof(model->code));
        check(model, DECODER_TUNED, space, SIZE_MAX);
        check(model, DECODER_TUNED, space, 1 + seed * seed / 2);
        if (HAVE_OPENCSD)
            check(model, DECODER_REFERENCE, space, seed % 2 ? SIZE_MAX : seed);
    }
}

Test(etm_random, plain)
{
    check_features(0);
}

Test(etm_random, return_stack)
{
    check_features(RETURN_STACK);
}

Test(etm_random, branch_broadcast)
{
    check_features(BRANCH_BROADCAST);
}

Test(etm_random, speculation)
{
    check_features(SPECULATION);
}

Test(etm_random, source_addresses)
{
    check_features(ETE);
}

Test(etm_random, source_addresses_with_speculation)
{
    check_features(ETE | SPECULATION);
}

Test(etm_random, return_stack_with_broadcast_and_speculation)
{
    check_features(RETURN_STACK | BRANCH_BROADCAST | SPECULATION);
}
