#include "forkserver/input/exchange.h"

#include <string.h>

#include "base/file.h"

void exchange_clear(struct socket_exchange *exchange)
{
    exchange->steps.count = exchange->bytes.count = 0;
    exchange->is_cut = false;
}

void exchange_finish(struct socket_exchange *exchange)
{
    vec_finish(&exchange->steps);
    vec_finish(&exchange->bytes);
}

static int add(struct socket_exchange *exchange, struct exchange_record record,
               struct input_message content)
{
    size_t count = exchange->steps.count, offset = exchange->bytes.count;
    exchange->is_cut |=
        offset + content.size + count * sizeof(struct exchange_step) > LARGEST_EXCHANGE;
    if (exchange->is_cut)
        return 0;
    int result = message_bytes_add(&exchange->bytes, content.bytes, content.size);
    if (result < 0)
        return result;
    if (record.kind == EXCHANGE_BYTES && count && exchange->steps.items[count - 1].is_reply) {
        exchange->steps.items[count - 1].size += content.size;
        return 0;
    }
    bool is_reply = record.kind != EXCHANGE_MESSAGE;
    struct exchange_step step = {is_reply, is_reply ? 0 : record.value, offset, content.size};
    return vec_push(&exchange->steps, step);
}

/* The program can write to the log, so each number is read once, and bounded. */
int exchange_take_log(struct socket_exchange *exchange, struct network *network,
                      const message_list *messages)
{
    size_t size = *(volatile uint32_t *)&network->log_size;
    size = MIN(size, sizeof network->log);
    network->log_size = 0;
    int result = 0;
    struct exchange_record record;
    for (size_t at = 0; result == 0 && at + sizeof record <= size;) {
        memcpy(&record, network->log + at, sizeof record);
        at += sizeof record;
        if (record.kind != EXCHANGE_MESSAGE) {
            struct input_message reply = {network->log + at, MIN(record.value, size - at)};
            result = add(exchange, record, reply);
            at += reply.size;
        } else if (record.value < messages->count) {
            result = add(exchange, record, messages->items[record.value]);
        }
    }
    return result;
}

bool exchange_write_replies(const struct socket_exchange *exchange, int fd)
{
    vec_each (step, &exchange->steps)
        if (step->is_reply && step->size &&
            !file_write_all(fd, exchange->bytes.items + step->offset, step->size))
            return false;
    return true;
}
