#include "decoders/recording/manifest.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

static const struct {
    const char *name;
    size_t offset;
} etm_registers[] = {
    {"trcconfigr", offsetof(struct etm_format, trcconfigr)},
    {"trctraceidr", offsetof(struct etm_format, trctraceidr)},
    {"trcidr0", offsetof(struct etm_format, trcidr0)},
    {"trcidr1", offsetof(struct etm_format, trcidr1)},
    {"trcidr2", offsetof(struct etm_format, trcidr2)},
    {"trcidr8", offsetof(struct etm_format, trcidr8)},
    {"trcdevarch", offsetof(struct etm_format, trcdevarch)},
};

json_t *manifest_address_to_json(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

bool manifest_address_from_json(const json_t *json, uint64_t *address)
{
    return json_is_string(json) && text_to_number(json_string_value(json), address);
}

json_t *manifest_format_to_json(const struct trace_format *format)
{
    const struct pt_format *pt = &format->pt;
    if (format->protocol == TRACE_PT)
        return json_pack("{s:s, s:i, s:i, s:i, s:b}", "protocol", "pt", "family", pt->family,
                         "model", pt->model, "stepping", pt->stepping, "no_return_compression",
                         pt->no_return_compression);
    json_t *json = json_pack("{s:s}", "protocol", "etm");
    for (size_t i = 0; i < COUNT_OF(etm_registers); i++) {
        uint32_t value;
        memcpy(&value, (const char *)&format->etm + etm_registers[i].offset, sizeof value);
        if (json_object_set_new(json, etm_registers[i].name, manifest_address_to_json(value)) < 0) {
            json_decref(json);
            return NULL;
        }
    }
    return json;
}

static bool read_pt_format(json_t *json, struct pt_format *format)
{
    int family, model, stepping, no_return_compression;
    if (json_unpack(json, "{s:i, s:i, s:i, s:b}", "family", &family, "model", &model, "stepping",
                    &stepping, "no_return_compression", &no_return_compression) < 0)
        return false;
    *format = (struct pt_format){family, model, stepping, no_return_compression};
    return true;
}

static bool read_etm_format(const json_t *json, struct etm_format *format)
{
    for (size_t i = 0; i < COUNT_OF(etm_registers); i++) {
        uint64_t value;
        if (!manifest_address_from_json(json_object_get(json, etm_registers[i].name), &value))
            return false;
        memcpy((char *)format + etm_registers[i].offset, &(uint32_t){value}, sizeof(uint32_t));
    }
    return true;
}

bool manifest_format_from_json(json_t *json, struct trace_format *format)
{
    const char *protocol = json_string_value(json_object_get(json, "protocol")) ?: "";
    *format = (struct trace_format){.protocol = strcmp(protocol, "pt") == 0 ? TRACE_PT : TRACE_ETM};
    if (format->protocol == TRACE_PT)
        return read_pt_format(json, &format->pt);
    return strcmp(protocol, "etm") == 0 && read_etm_format(json, &format->etm);
}
