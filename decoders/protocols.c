#include "decoders/etm/etm.h"
#include "decoders/pt/pt.h"

static const struct protocol *const protocols[TRACE_PROTOCOL_COUNT] = {
    [TRACE_PT] = &pt_protocol,
    [TRACE_ETM] = &etm_protocol,
};

const struct protocol *protocol_get(enum trace_protocol protocol)
{
    return protocols[protocol];
}
