#include "tests/decoders/pt_writer.h"

#include <string.h>

void write_bytes(struct pt_writer *writer, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (vec_push(&writer->bytes, ((const uint8_t *)bytes)[i]) < 0)
            abort();
}

static void write_number(struct pt_writer *writer, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        write_bytes(writer, &(uint8_t){value >> 8 * i}, 1);
}

void write_outcomes(struct pt_writer *writer, uint64_t outcomes, unsigned count, bool long_form)
{
    outcomes |= (uint64_t)1 << count;
    if (count <= 6 && !long_form) {
        write_number(writer, outcomes << 1, 1);
        return;
    }
    write_raw(writer, "\x02\xa3");
    write_number(writer, outcomes, 6);
}

void write_tnt(struct pt_writer *writer, const char *letters)
{
    uint64_t outcomes = 0;
    for (const char *letter = letters; *letter; letter++)
        outcomes = outcomes << 1 | (*letter == 'T');
    write_outcomes(writer, outcomes, strlen(letters), false);
}

void write_ip_in(struct pt_writer *writer, enum pt_opcode opcode, uint64_t ip, unsigned least_bytes)
{
    static const uint8_t payload_sizes[] = {0, 2, 4, 6, 6, 0, 8};
    uint64_t changed = writer->overflowed ? UINT64_MAX : ip ^ writer->last_ip;
    unsigned form = 6;
    if (!ip)
        form = 0;
    else if (least_bytes <= 2 && !(changed >> 16))
        form = 1;
    else if (least_bytes <= 4 && !(changed >> 32))
        form = 2;
    else if (least_bytes <= 5 && !(changed >> 48))
        form = 4;
    else if (least_bytes <= 6 && (int64_t)(ip << 16) >> 16 == (int64_t)ip)
        form = 3;
    write_number(writer, opcode | form << 5, 1);
    write_number(writer, ip, payload_sizes[form]);
    writer->last_ip = ip ?: writer->last_ip;
    writer->overflowed &= !ip;
}

void write_ip(struct pt_writer *writer, enum pt_opcode opcode, uint64_t ip)
{
    write_ip_in(writer, opcode, ip, 0);
}

void write_mode(struct pt_writer *writer, enum isa isa)
{
    write_bytes(writer, isa == ISA_X86_64 ? "\x99\x01" : "\x99\x02", 2);
}

void write_psb(struct pt_writer *writer, enum isa isa, uint64_t ip)
{
    for (int i = 0; i < 8; i++)
        write_raw(writer, "\x02\x82");
    writer->last_ip = 0;
    write_mode(writer, isa);
    if (ip)
        write_ip(writer, FUP, ip);
    write_raw(writer, "\x02\x23");
}

void write_overflow(struct pt_writer *writer)
{
    write_raw(writer, "\x02\xf3");
    writer->overflowed = true;
}
