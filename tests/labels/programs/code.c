/* What compilers make of arithmetic, bit fields, encodings and tables. No branch depends on the
 * input, so the expressions hold for every other. */
#include "show.h"

enum {
    DATA_SIZE = 256
};

static struct {
    uint8_t data[DATA_SIZE];
    int32_t a, b;
    uint64_t wide[4];
    struct {
        unsigned kind : 3;
        int level : 9;
        unsigned size : 20;
    } fields[2];
    int16_t samples[8];
} in;

static uint32_t crc_table[256];

static uint32_t crc_byte(uint32_t sum)
{
    for (int bit = 0; bit < 8; bit++)
        sum = sum >> 1 ^ (0xedb88320 & -(sum & 1));
    return sum;
}

static void show_loops(void)
{
    uint32_t bitwise = ~0U, by_table = ~0U, low = 1, high = 0, sum = 0, equal = 0;
    uint64_t hash = 0;
    for (int i = 0; i < 256; i++)
        crc_table[i] = crc_byte(i);
    for (int i = 0; i < DATA_SIZE; i++) {
        bitwise = crc_byte(bitwise ^ in.data[i]);
        by_table = by_table >> 8 ^ crc_table[(by_table ^ in.data[i]) & 0xff];
        low = (low + in.data[i]) % 65521;
        high = (high + low) % 65521;
        hash = (hash << 5 | hash >> 59) * 0x100000001b3 ^ in.data[i];
    }
    for (int i = 0; i < DATA_SIZE; i++) {
        sum += (in.data[i] ^ 0x5a) * (i + 1);
        equal += in.data[i] == (uint8_t)i;
    }
    SHOW(bitwise);
    SHOW(by_table);
    SHOW(high << 16 | low);
    SHOW(hash);
    SHOW(sum);
    SHOW(equal);
}

int main(void)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    show_read(&in, sizeof in);
    show_loops();
    SHOW((uint32_t)in.a * 7 + 3);
    SHOW(in.a / 10 + in.b % 7);
    SHOW(in.wide[0] / 1000003);
    SHOW(in.a / ((in.b & 0xff) + 1));
    SHOW(in.fields[0].kind + in.fields[0].level * in.fields[1].size);
    SHOW(digits[(in.data[0] & 3) << 4 | in.data[1] >> 4]);
    SHOW(digits[in.data[2] % 60]);
    SHOW(__builtin_bswap32(in.a) >> (in.b & 31));
#ifdef __SIZEOF_INT128__
    SHOW((unsigned __int128)in.wide[0] * in.wide[1] >> 64);
#endif
    SHOW((in.a > 5) & (in.b < -5));
    SHOW((int64_t)(in.samples[0] * 0.37 + in.samples[1] / 3.0));
    SHOW((float)in.samples[2] * 1.5F > (float)in.samples[3]);
    SHOW((long double)in.a < (long double)in.b);
    return 0;
}
