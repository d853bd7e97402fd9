#include "decoders/pt/errata.h"

unsigned pt_errata_of(const struct pt_format *cpu)
{
    /* clang-format off */
    static const uint8_t by_model[256] = {
        [0x3d] = PT_BDM64, [0x47] = PT_BDM64, [0x4f] = PT_BDM64, [0x56] = PT_BDM64, /* Broadwell */
        [0x4e] = PT_SKD007, [0x5e] = PT_SKD007,                    /* Skylake */
        [0x8e] = PT_SKD007, [0x9e] = PT_SKD007,                    /* Kaby Lake */
        [0xa5] = PT_SKD007, [0xa6] = PT_SKD007,                    /* Comet Lake */
        [0x55] = PT_SKZ84, [0x6a] = PT_SKZ84, [0x6c] = PT_SKZ84,   /* Skylake and Ice Lake Xeons */
        [0x8f] = PT_SKZ84, [0xcf] = PT_SKZ84,                      /* Sapphire and Emerald Rapids */
        [0xad] = PT_SKZ84, [0xae] = PT_SKZ84,                      /* Granite Rapids */
    };
    /* clang-format on */
    if (cpu->family == 6)
        return by_model[cpu->model];
    if (cpu->family == 19 && cpu->model == 1) /* Diamond Rapids */
        return PT_SKZ84;
    return cpu->family ? 0 : PT_BDM64;
}
