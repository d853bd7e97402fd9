#include "arch/aarch64/waypoint.h"

enum a64_waypoint a64_waypoint_of(uint32_t word)
{
    static const struct {
        uint32_t mask, value;
        enum a64_waypoint waypoint;
    } encodings[] = {
        {0xfffff0ff, 0xd50330df, A64_WAYPOINT_PLAIN},            /* isb */
        {0xffffffe0, 0xd5233060, A64_WAYPOINT_PLAIN},            /* tstart */
        {0xffffffdf, 0xd503205f, A64_WAYPOINT_WAIT},             /* wfe, wfi */
        {0xffffffc0, 0xd5031000, A64_WAYPOINT_WAIT},             /* wfet, wfit */
        {0xffffffff, 0xd69f03e0, A64_WAYPOINT_EXCEPTION_RETURN}, /* eret */
        {0xfffffbff, 0xd69f0bff, A64_WAYPOINT_EXCEPTION_RETURN}, /* eretaa, eretab */
        {0xfffffbff, 0xd6ff03e0, A64_WAYPOINT_EXCEPTION_RETURN}, /* texit */
    };
    for (size_t i = 0; word >> 26 == 0x35 && i < COUNT_OF(encodings); i++)
        if ((word & encodings[i].mask) == encodings[i].value)
            return encodings[i].waypoint;
    return A64_WAYPOINT_NONE;
}

const char *a64_recent_branch_extension(uint32_t word)
{
    static const struct {
        uint32_t mask, value;
        const char *name;
    } encodings[] = {
        {0x7e000000, 0x74000000, "FEAT_CMPBR"},    /* cb<cc>, cbb<cc>, cbh<cc> */
        {0xfffffbff, 0xd65f0bff, NULL},            /* retaa and retab, which are older */
        {0xfffffbe0, 0xd65f0be0, "FEAT_PAuth_LR"}, /* reta{a,b}sppcr */
        {0xffc0001f, 0x5500001f, "FEAT_PAuth_LR"}, /* reta{a,b}sppc */
        {0xfffffbff, 0xd6ff03e0, "texit"},         /* texit */
    };
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        if ((word & encodings[i].mask) == encodings[i].value)
            return encodings[i].name;
    return NULL;
}
