#include "decoders/etm/unit.h"

#include <string.h>
#include <strings.h>

#include "arch/bit_field.h"
#include "base/error.h"

const struct etm_format etm_usual_format = {
    .trcconfigr = 0x1,
    .trctraceidr = 0x10,
    .trcidr0 = 0x28000ea1,
    .trcidr1 = 0x4100f463,
    .trcidr2 = 0x488,
};

struct etm_format etm_format_complete(const struct etm_format *given)
{
    struct etm_format format = *given;
    format.trcconfigr = given->trcconfigr ?: etm_usual_format.trcconfigr;
    format.trctraceidr = given->trctraceidr ?: etm_usual_format.trctraceidr;
    format.trcidr0 = given->trcidr0 ?: etm_usual_format.trcidr0;
    format.trcidr1 = given->trcidr1 ?: etm_usual_format.trcidr1;
    format.trcidr2 = given->trcidr2 ?: etm_usual_format.trcidr2;
    return format;
}

static uint8_t version_of(const struct etm_format *format)
{
    uint32_t architecture =
        bit_field(format->trcdevarch, 12, 4) << 4 | bit_field(format->trcdevarch, 16, 4);
    if (architecture >= ETM_ETE)
        return architecture;
    /* All ones mean "see TRCDEVARCH". */
    uint32_t version = bit_field(format->trcidr1, 4, 8);
    if (version != 0xff)
        return version;
    return architecture ?: ETM_ETE;
}

static uint8_t identifier_size(uint32_t size)
{
    return size == 1 || size == 2 || size == 4 ? size : 0;
}

struct etm_config etm_config_of(const struct etm_format *format)
{
    uint8_t version = version_of(format);
    bool counts_cycles = bit_field(format->trcidr0, 7, 1); /* TRCCCI */
    return (struct etm_config){
        .max_speculation = format->trcidr8,
        .version = version,
        .vmid_size = identifier_size(bit_field(format->trcidr2, 10, 5)),      /* VMIDSIZE */
        .context_id_size = identifier_size(bit_field(format->trcidr2, 5, 5)), /* CIDSIZE */
        .has_return_stack = bit_field(format->trcconfigr, 12, 1),             /* RS */
        .task_in_vmid = bit_field(format->trcconfigr, 15, 1),                 /* VMIDOPT */
        .has_q = bit_field(format->trcidr0, 15, 2),                           /* QSUPP */
        .commits_in_cycle_counts =
            !(counts_cycles && bit_field(format->trcidr0, 29, 1)),                    /* COMMOPT */
        .waits_take_atoms = version >= ETM_V4_3 && bit_field(format->trcidr2, 31, 1), /* WFXMODE */
        .transactions_wait = !bit_field(format->trcidr0, 30, 1), /* COMMTRANS */
    };
}

int etm_format_check(const struct etm_format *format)
{
    uint32_t value = format->trcconfigr;
    if (bit_field(value, 1, 2) || bit_field(value, 8, 3) ||
        bit_field(value, 16, 2)) /* INSTP0, COND, DA, DV */
        return fail(ERROR_UNSUPPORTED,
                    "TRCCONFIGR 0x%x turns on data trace or conditional-instruction trace, which "
                    "cannot be decoded; record branches only",
                    value);
    return 0;
}

uint32_t *etm_format_register(struct etm_format *format, const char *name, size_t length)
{
    const struct {
        const char *name;
        uint32_t *value;
    } registers[] = {
        {"TRCCONFIGR", &format->trcconfigr}, {"TRCTRACEIDR", &format->trctraceidr},
        {"TRCIDR0", &format->trcidr0},       {"TRCIDR1", &format->trcidr1},
        {"TRCIDR2", &format->trcidr2},       {"TRCIDR8", &format->trcidr8},
        {"TRCDEVARCH", &format->trcdevarch},
    };
    for (size_t i = 0; i < COUNT_OF(registers); i++)
        if (strlen(registers[i].name) == length && !strncasecmp(registers[i].name, name, length))
            return registers[i].value;
    return NULL;
}

uint8_t etm_format_trace_id(const struct etm_format *format)
{
    return bit_field(format->trctraceidr, 0, 7);
}
