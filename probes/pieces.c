#include "probes/pieces.h"

#include <string.h>

struct compared_bytes piece_from_numbers(const struct compared_numbers *numbers)
{
    struct compared_bytes piece = {numbers->id, MIN(numbers->size, sizeof(uint64_t)),
                                   numbers->traits};
    for (size_t i = 0; i < 2; i++)
        memcpy(piece.values[i], &numbers->values[i], sizeof(uint64_t));
    return piece;
}

bool pieces_belong_together(const struct compared_bytes *first, const struct compared_bytes *second)
{
    return (first->traits & second->traits & PROBE_IS_PIECE) && second->id == first->id + 1 &&
           first->size + second->size <= COMPARED_BYTES;
}

/* Where the length is no sum of the pieces' sizes, the last reaches back into the one before. */
static size_t find_overlap(const struct compared_bytes *head, const struct compared_bytes *tail,
                           bool crosses)
{
    for (size_t size = MIN(head->size, tail->size); size-- > 1;)
        if (memcmp(head->values[0] + head->size - size, tail->values[crosses], size) == 0 &&
            memcmp(head->values[1] + head->size - size, tail->values[!crosses], size) == 0)
            return size;
    return 0;
}

void pieces_join(const struct compared_bytes *first, const struct compared_bytes *second,
                 struct compared_bytes joined[PIECE_JOININGS])
{
    for (size_t way = 0; way < PIECE_JOININGS; way++) {
        const struct compared_bytes *head = way & 1 ? second : first;
        const struct compared_bytes *tail = way & 1 ? first : second;
        bool crosses = way & 2;
        size_t start = head->size - find_overlap(head, tail, crosses);
        joined[way] = *head;
        joined[way].id = first->id;
        joined[way].size = start + tail->size;
        for (size_t i = 0; i < 2; i++)
            memcpy(joined[way].values[i] + start, tail->values[i ^ crosses], tail->size);
    }
}

bool piece_keep_rest(struct compared_bytes *piece)
{
    size_t size = MIN(piece->size, COMPARED_BYTES), shared = 0;
    while (shared < size && piece->values[0][shared] == piece->values[1][shared])
        shared++;
    for (size_t i = 0; i < 2; i++)
        memmove(piece->values[i], piece->values[i] + shared, size - shared);
    piece->size = size - shared;
    return shared && piece->size;
}
