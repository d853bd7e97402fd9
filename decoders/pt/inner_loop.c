/* The tuned decoder's inner loop: one table look-up for each TNT or IP packet. Loops in the traced
 * program go eight TNTs at a time. */
#include <endian.h>
#include <string.h>

#include "decoders/pt/tuned.h"

enum {
    WORD = sizeof(uint64_t),
    READ_AHEAD = 1 + WORD,
};

static const uint64_t EACH_BYTE = 0x0101010101010101;

/* How a packet's payload and the last IP make its IP. */
struct ip_form {
    uint64_t new_bits, kept_bits, sign_bit;
    uint32_t key; /* 0 for other packets */
};

#define LOW(bytes) (UINT64_MAX >> (64 - 8 * (bytes)))
#define UPDATE(input, bytes)                                  \
    {                                                         \
        LOW(bytes), ~LOW(bytes), 0, (input) << PT_INPUT_SHIFT \
    }
#define IP_FORMS(opcode, input)                                                                \
    [(opcode) | 1 << 5] = UPDATE(input, 2), [(opcode) | 2 << 5] = UPDATE(input, 4),            \
                     [(opcode) | 3 << 5] = {LOW(6), 0, 1ULL << 47, (input) << PT_INPUT_SHIFT}, \
                     [(opcode) | 4 << 5] = UPDATE(input, 6),                                   \
                     [(opcode) | 6 << 5] = UPDATE(input, 8)

/* By a packet's first byte. */
static const struct ip_form ip_forms[256] = {
    IP_FORMS(0x0d, PT_INPUT_TIP),
    IP_FORMS(0x11, PT_INPUT_ENABLE),
    IP_FORMS(0x01, PT_INPUT_DISABLE),
    IP_FORMS(0x1d, PT_INPUT_FUP),
};

/* The next packet waits for this, so it is not read from the table. */
static inline size_t ip_packet_size(unsigned first)
{
    if (LIKELY(first < 0x80))
        return first >> 4 | 1;
    return first & 0x40 ? 9 : 7;
}

/* Copies of what the loop changes, which the compiler can keep in registers. */
struct loop {
    struct steps steps;
    const uint8_t *next;
    uint32_t *journal;
    uint32_t state, isa;
    uint64_t last_ip;
};

static inline uint64_t load_word(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

/* The bits of `key` are too high to change where a step lies, so the hash need not wait for them.
 */
static inline struct step *find_plain(const struct loop *loop, uint32_t key, uint64_t token)
{
    struct step *step =
        steps_probe(&loop->steps, steps_hash(loop->state, token), loop->state | key, token);
    return step && !step->note ? step : NULL;
}

static inline void take(struct loop *loop, struct step *step, size_t size)
{
    steps_take(&loop->steps, step);
    *loop->journal++ = step->record;
    loop->state = step->next;
    loop->next += size;
}

static inline bool take_ip(struct loop *loop, unsigned first)
{
    const struct ip_form *form = &ip_forms[first];
    uint64_t payload = load_word(loop->next + 1) & form->new_bits;
    uint64_t ip = (loop->last_ip & form->kept_bits) | payload | -(payload & form->sign_bit);
    struct step *step = find_plain(loop, loop->isa | form->key, ip);
    if (UNLIKELY(!step))
        return false;
    loop->last_ip = ip;
    take(loop, step, ip_packet_size(first));
    return true;
}

/* No byte may be odd, 0 or 2. */
static inline bool is_eight_tnts(uint64_t word)
{
    return !((word | ((word - 4 * EACH_BYTE) & ~word) >> 7) & EACH_BYTE);
}

/* Only a word that comes again soon is worth a step of its own. */
static inline bool is_recurring(uint32_t *recent, uint32_t state, uint64_t word)
{
    uint32_t hash = steps_hash(state, word), *seen = &recent[hash % PT_RECENT_WORDS];
    bool recurs = *seen == hash;
    *seen = hash;
    return recurs;
}

static inline bool take_tnt(struct loop *loop, struct pt_tuned *tuned)
{
    uint64_t word = load_word(loop->next);
    struct step *step;
    if (is_eight_tnts(word) && is_recurring(tuned->recent_words, loop->state, word)) {
        step = steps_find(&loop->steps, pt_key(loop->state, PT_INPUT_EIGHT_TNTS, 0), word);
        if (!step) {
            tuned->wanted_word = word;
            return false;
        }
        if (!step->note) {
            take(loop, step, WORD);
            return true;
        }
    }
    step = find_plain(loop, loop->isa, (uint8_t)word >> 1);
    if (UNLIKELY(!step))
        return false;
    take(loop, step, 1);
    return true;
}

/* The timing packets that perf asks for by default. */
static inline bool pass_timing(struct loop *loop)
{
    enum {
        MTC = 0x59,
        CYC = 3,
        CYC_GOES_ON = 4
    };
    const uint8_t *packet = loop->next;
    if ((packet[0] & (CYC | CYC_GOES_ON)) == CYC)
        loop->next += 1;
    else if (packet[0] == MTC || ((packet[0] & CYC) == CYC && !(packet[1] & 1)))
        loop->next += 2;
    return loop->next != packet;
}

static inline bool take_packet(struct loop *loop, struct pt_tuned *tuned)
{
    unsigned first = *loop->next;
    if (first & 1)
        return LIKELY(ip_forms[first].key) ? take_ip(loop, first) : pass_timing(loop);
    if (first > 2)
        return take_tnt(loop, tuned);
    if (first)
        return false;
    loop->next++;
    loop->next += (size_t)(unsigned)__builtin_ctzll(load_word(loop->next) | (uint64_t)1 << 63) / 8;
    return true;
}

const uint8_t *pt_run_known_steps(struct pt_tuned *tuned, const uint8_t *bytes, const uint8_t *end)
{
    if (end - bytes <= READ_AHEAD)
        return bytes;
    struct pt_journal *journal = &tuned->journal;
    struct steps *steps = &tuned->decoder.context.flow->steps;
    struct loop loop = {*steps,
                        bytes,
                        journal->records + journal->count,
                        tuned->state,
                        pt_key(0, 0, tuned->isa),
                        tuned->parser.last_ip};
    /* A step takes a byte at least, so this also keeps within the journal. */
    end = bytes + MIN((size_t)(end - bytes) - READ_AHEAD, PT_JOURNAL_SIZE - journal->count);
    while (loop.next < end && take_packet(&loop, tuned))
        continue;
    steps->taken_count = loop.steps.taken_count;
    journal->count = loop.journal - journal->records;
    tuned->state = loop.state;
    tuned->parser.last_ip = loop.last_ip;
    return loop.next;
}
