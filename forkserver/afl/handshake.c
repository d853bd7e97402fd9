#include "forkserver/afl/handshake.h"

#include "base/file.h"

#define OLD_HELLO 0x80000001U
#define OLD_MAP_SIZE 0x40000000U
#define OLD_DICTIONARY 0x10000000U
#define OLD_CMPLOG 0x02000000U
#define OLD_SHARED_INPUT 0x01000000U

#define NEW_HELLO 0x41464c01U
#define NEW_MAP_SIZE 0x1U
#define NEW_SHARED_INPUT 0x2U
#define NEW_FUTEX 0x4U
#define NEW_DICTIONARY 0x800U
#define NEW_IJON 0x04000000U

static bool send_dictionary(const struct afl_terms *terms)
{
    return afl_send(terms->dictionary_size) &&
           file_write_all(AFL_STATUS_FD, terms->dictionary, terms->dictionary_size);
}

/* A client that does not understand the offer answers with its first request. */
static bool accept_nothing(struct afl_terms *terms)
{
    *terms = (struct afl_terms){.map_size = terms->map_size, .has_request = true};
    return true;
}

static bool shake_old(const struct afl_client *client, struct afl_terms *terms)
{
    uint32_t offers = (terms->shared_input ? OLD_SHARED_INPUT : 0) |
                      (terms->dictionary_size ? OLD_DICTIONARY : 0);
    uint32_t reply;
    terms->futex = terms->ijon = false;
    if (!afl_send(OLD_HELLO | OLD_MAP_SIZE | (terms->map_size - 1) << 1 | offers |
                  (client->cmplog.memory ? OLD_CMPLOG : 0)))
        return false;
    if (!offers)
        return true;
    if (!afl_receive(&reply))
        return false;
    if ((reply & OLD_HELLO) != OLD_HELLO)
        return accept_nothing(terms);
    terms->shared_input = offers & reply & OLD_SHARED_INPUT;
    return !(offers & reply & OLD_DICTIONARY) || send_dictionary(terms);
}

static bool shake_new(struct afl_terms *terms)
{
    uint32_t reply;
    if (!afl_send(NEW_HELLO) || !afl_receive(&reply))
        return false;
    if (reply != ~NEW_HELLO)
        return accept_nothing(terms);
    uint32_t options = NEW_MAP_SIZE | (terms->shared_input ? NEW_SHARED_INPUT : 0) |
                       (terms->futex ? NEW_FUTEX : 0) | (terms->ijon ? NEW_IJON : 0) |
                       (terms->dictionary_size ? NEW_DICTIONARY : 0);
    return afl_send(options) && afl_send(terms->map_size) &&
           (!terms->dictionary_size || send_dictionary(terms)) && afl_send(NEW_HELLO);
}

bool afl_handshake(const struct afl_client *client, struct afl_terms *terms)
{
    return client->speaks_new_protocol ? shake_new(terms) : shake_old(client, terms);
}
