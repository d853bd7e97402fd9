/* The tuned decoder's inner loop: one table look-up for each TNT or IP packet. Loops in the traced
 * program go eight TNTs at a time.
 *
 * Parsing alone takes a third of the time. These do not pay: finding packets with AVX2,
 * dispatching without branches, one step for an IP packet and the TNTs before it, and a sparser
 * or denser table. */
#include <endian.h>
#include <string.h>

#include "arch/x86_64/pt_packets.h"
#include "decoders/pt/tuned.h"

enum {
    WORD = sizeof(uint64_t),
    READ_AHEAD = 5 * WORD, /* two packets with an IP, each with padding */
};

static const uint64_t EACH_BYTE = 0x0101010101010101;

/* Copies of what the loop changes, which the compiler can keep in registers. */
struct loop {
    struct steps steps;
    const uint8_t *next;
    uint32_t *journal;
    uint32_t state, state_hash, isa;
    uint64_t last_ip;
};

static inline uint64_t load_word(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

static inline struct step *find(const struct loop *loop, enum pt_input input, uint32_t key,
                                uint64_t token)
{
    return steps_probe(&loop->steps, pt_step_hash(loop->state_hash, input, token),
                       loop->state | key, token);
}

static inline void take(struct loop *loop, enum pt_input input, struct step *step,
                        uint32_t state_hash, size_t size)
{
    if (input == PT_INPUT_OUTCOMES || input == PT_INPUT_TIP) /* no other has edges */
        steps_take(&loop->steps, step);
    *loop->journal++ = step->record;
    loop->state = step->next;
    loop->state_hash = state_hash;
    loop->next += size;
}

static inline void pass_padding(struct loop *loop)
{
    uint64_t word = load_word(loop->next);
    if (word)
        loop->next += (unsigned)__builtin_ctzll(word) / 8;
    else
        loop->next += WORD;
}

static inline bool take_ip(struct loop *loop, enum pt_input input, uint64_t ip, size_t size)
{
    struct step *step = find(loop, input, loop->isa | input << PT_INPUT_SHIFT, ip);
    if (UNLIKELY(!step))
        return false;
    if (size > 1)
        loop->last_ip = ip;
    /* What the step's note says too, but known without waiting for it. */
    uint32_t state_hash = input == PT_INPUT_DISABLE ? 0 : pt_block_hash(ip, false);
    take(loop, input, step, input == PT_INPUT_FUP ? step->note : state_hash, size);
    /* Hardware pads a long IP to a word, and often adds a word before the next long packet. A
     * branch on that lets the next packet be read without waiting for a count of the zeros. */
    if (size == 7 && !(uint16_t)load_word(loop->next)) {
        loop->next += 2;
        if (!(load_word(loop->next) << 8))
            loop->next += WORD - 1;
    }
    return true;
}

static inline uint64_t updated_ip(const struct loop *loop, uint64_t new_bits)
{
    return loop->last_ip ^ ((loop->last_ip ^ load_word(loop->next + 1)) & new_bits);
}

static inline uint64_t signed_ip(const uint8_t *packet)
{
    return (int64_t)(load_word(packet + 1) << 16) >> 16;
}

/* Each form has a branch of its own, as a computed size would hold up the next packet. */
static inline bool take_ip_packet(struct loop *loop, enum pt_input input, unsigned form)
{
    if (form == PT_IP_LOW_16)
        return take_ip(loop, input, updated_ip(loop, UINT16_MAX), 3);
    if (form == PT_IP_LOW_32)
        return take_ip(loop, input, updated_ip(loop, UINT32_MAX), 5);
    if (LIKELY(form == PT_IP_SIGNED_48))
        return take_ip(loop, input, signed_ip(loop->next), 7);
    if (form == PT_IP_LOW_48)
        return take_ip(loop, input, updated_ip(loop, UINT64_MAX >> 16), 7);
    if (form == PT_IP_WHOLE)
        return take_ip(loop, input, load_word(loop->next + 1), 9);
    return input == PT_INPUT_DISABLE && form == PT_IP_ABSENT && take_ip(loop, input, 0, 1);
}

/* Of a word without odd bytes: none may be 0 or 2. */
static inline bool is_eight_tnts(uint64_t word)
{
    return !((word - 4 * EACH_BYTE) & ~word & 0x80 * EACH_BYTE);
}

/* Only a word that comes again soon is worth a step of its own. */
static inline bool is_recurring(uint32_t *recent, uint32_t state, uint64_t word)
{
    uint32_t hash = steps_hash(state, word);
    uint32_t *seen = &recent[hash / sizeof(struct step) % PT_RECENT_WORDS];
    bool recurs = *seen == hash;
    *seen = hash;
    return recurs;
}

static inline bool take_tnt(struct loop *loop, struct pt_tuned *tuned, unsigned first)
{
    uint64_t word = load_word(loop->next);
    struct step *step;
    if (UNLIKELY(!(word & EACH_BYTE)) && is_recurring(tuned->recent_words, loop->state, word) &&
        is_eight_tnts(word)) {
        step = pt_find_step(&loop->steps, pt_step_hash(loop->state_hash, PT_INPUT_EIGHT_TNTS, word),
                            pt_key(loop->state, PT_INPUT_EIGHT_TNTS, 0), word);
        if (!step) {
            tuned->wanted_word = word;
            return false;
        }
        if (!(step->state & PT_KEY_STOPS)) {
            take(loop, PT_INPUT_OUTCOMES, step, step->note, WORD);
            return true;
        }
    }
    step = find(loop, PT_INPUT_OUTCOMES, 0, first >> 1);
    if (UNLIKELY(!step))
        return false;
    take(loop, PT_INPUT_OUTCOMES, step, step->note, 1);
    return true;
}

/* The timing packets that perf asks for by default. */
static inline bool pass_timing(struct loop *loop)
{
    enum {
        CYC_GOES_ON = 4
    };
    const uint8_t *packet = loop->next;
    if ((packet[0] & (PT_OPCODE_CYC | CYC_GOES_ON)) == PT_OPCODE_CYC)
        loop->next += 1;
    else if (packet[0] == PT_OPCODE_MTC ||
             ((packet[0] & PT_OPCODE_CYC) == PT_OPCODE_CYC && !(packet[1] & 1) &&
              (uint16_t)load_word(packet + 1) != PT_OPCODE_OVF))
        loop->next += 2;
    return loop->next != packet;
}

/* What the general path does from PSB to PSBEND, if the mode stays and the flow fits. */
static bool take_psb(struct loop *loop, struct pt_tuned *tuned, const uint8_t *end)
{
    if (end - loop->next < PT_PSB_SHAPE_READS || *loop->next != (uint8_t)PT_OPCODE_PSB)
        return false;
    const struct pt_psb_shape *shape = pt_psb_shape_at(&tuned->psb_shapes, loop->next);
    if (!shape || (shape->has_isa && shape->isa != tuned->isa))
        return false;
    struct pt_journal *journal = &tuned->journal;
    size_t steps_before = loop->journal - journal->records;
    if (shape->fup_offset) {
        const uint8_t *fup = loop->next + shape->fup_offset;
        uint64_t ip = (*fup & PT_IP_FORM_MASK) == PT_IP_SIGNED_48
                          ? signed_ip(fup)
                          : load_word(fup + 1) & UINT64_MAX >> 8 * (WORD - shape->ip_size);
        struct step *step =
            find(loop, PT_INPUT_POSITION, pt_key(0, PT_INPUT_POSITION, tuned->isa), ip);
        if (!step)
            return false;
        take(loop, PT_INPUT_POSITION, step, pt_block_hash(ip, true), 0);
        loop->last_ip = ip;
    } else if (loop->state == PT_OFF) {
        loop->last_ip = 0;
    } else {
        return false;
    }
    pt_journal_pass_psb(journal, steps_before);
    journal->settled = loop->journal - journal->records;
    tuned->calls_unknown = false;
    tuned->parser.announced_event = 0;
    loop->next += shape->size;
    return true;
}

/* After a PSB, the first TIP.PGE comes with a MODE.Exec, even if the mode has not changed. */
static inline bool pass_mode(struct loop *loop, const struct pt_tuned *tuned)
{
    static const uint8_t payloads[] = {[ISA_X86_64] = PT_MODE_64,
                                       [ISA_X86_32] = PT_MODE_32,
                                       [ISA_X86_16] = PT_MODE_16,
                                       [ISA_A64] = PT_MODE_A64};
    if (loop->next[1] != payloads[tuned->isa] ||
        (loop->next[2] & ~PT_IP_FORM_MASK) != PT_OPCODE_TIP_PGE)
        return false;
    loop->next += 2;
    return true;
}

static inline bool take_rare_packet(struct loop *loop, struct pt_tuned *tuned, unsigned first)
{
    unsigned form = first & PT_IP_FORM_MASK, opcode = first - form;
    if (opcode == PT_OPCODE_TIP)
        return take_ip_packet(loop, PT_INPUT_TIP, form);
    if (opcode == PT_OPCODE_TIP_PGD)
        return take_ip_packet(loop, PT_INPUT_DISABLE, form);
    if (opcode == PT_OPCODE_TIP_PGE)
        return take_ip_packet(loop, PT_INPUT_ENABLE, form);
    if (opcode == PT_OPCODE_FUP)
        return take_ip_packet(loop, PT_INPUT_FUP, form);
    return first == PT_OPCODE_MODE ? pass_mode(loop, tuned) : pass_timing(loop);
}

/* The flow leaves the address filter, and mostly the next packet tells where it came back. */
static inline bool take_exit(struct loop *loop)
{
    if (!take_ip_packet(loop, PT_INPUT_DISABLE, PT_IP_SIGNED_48))
        return false;
    return *loop->next != (PT_OPCODE_TIP_PGE | PT_IP_SIGNED_48) ||
           take_ip_packet(loop, PT_INPUT_ENABLE, PT_IP_SIGNED_48);
}

static inline bool take_packet(struct loop *loop, struct pt_tuned *tuned)
{
    unsigned first = *loop->next;
    if (!(first & 1)) {
        if (first > 2)
            return take_tnt(loop, tuned, first);
        if (LIKELY(!first))
            pass_padding(loop);
        return !first;
    }
    if (first == (PT_OPCODE_TIP | PT_IP_LOW_16))
        return take_ip_packet(loop, PT_INPUT_TIP, PT_IP_LOW_16);
    if (first == (PT_OPCODE_TIP | PT_IP_LOW_32))
        return take_ip_packet(loop, PT_INPUT_TIP, PT_IP_LOW_32);
    if (first == (PT_OPCODE_TIP_PGD | PT_IP_SIGNED_48))
        return take_exit(loop);
    return take_rare_packet(loop, tuned, first);
}

/* It calls nothing, which leaves it all the registers. */
__attribute__((flatten, noinline)) static void
take_packets(struct loop *shared, struct pt_tuned *tuned, const uint8_t *stop)
{
    struct loop loop = *shared;
    while (loop.next < stop && take_packet(&loop, tuned))
        continue;
    shared->steps.taken_end = loop.steps.taken_end;
    shared->next = loop.next;
    shared->journal = loop.journal;
    shared->state = loop.state;
    shared->state_hash = loop.state_hash;
    shared->last_ip = loop.last_ip;
}

const uint8_t *pt_run_known_steps(struct pt_tuned *tuned, const uint8_t *bytes, const uint8_t *end)
{
    if (end - bytes <= READ_AHEAD)
        return bytes;
    struct pt_journal *journal = &tuned->journal;
    struct flow *flow = tuned->decoder.context.flow;
    struct loop loop = {flow->steps,
                        bytes,
                        journal->records + journal->count,
                        tuned->state,
                        pt_state_hash(flow, tuned->state),
                        pt_key(0, 0, tuned->isa),
                        tuned->parser.last_ip};
    /* A step takes a byte at least, so this also keeps within the journal. */
    size_t room = PT_JOURNAL_SIZE - MIN(journal->count + 1, (size_t)PT_JOURNAL_SIZE);
    const uint8_t *stop = bytes + MIN((size_t)(end - bytes) - READ_AHEAD, room);
    do
        take_packets(&loop, tuned, stop);
    while (loop.next < stop && take_psb(&loop, tuned, end));
    flow->steps.taken_end = loop.steps.taken_end;
    journal->count = loop.journal - journal->records;
    tuned->state = loop.state;
    tuned->parser.last_ip = loop.last_ip;
    return loop.next;
}
