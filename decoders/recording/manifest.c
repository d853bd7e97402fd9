/* recording.json, in version 1. Addresses are strings of hex.
 *
 * - format, version: "hwcov-recording" and 1. Another version is refused.
 * - scoped: whether both ends of an edge must be in scope.
 * - modules: each with its `file` in the folder, and the `path` that it had.
 * - spaces: each a list of placements, with `start`, `end`, `in_scope`, and then `module` (an
 *   index) and `base`, or `dump`.
 * - streams: each with `file`, `size`, `task`, `space` (an index), `unit` and `events`.
 * - unit: its `protocol`, which is "pt" with `family`, `model`, `stepping` and
 *   `no_return_compression`, or "etm" with its registers.
 * - events: in order, each `at` an offset in the stream: `lost` bytes, or a new `space` after exec.
 * - map: its `size`, and the `placements` that it was numbered from. A large program also has
 *   `claims`: its edges' numbers, in the order in which they got slots. */
#include "decoders/recording/manifest.h"

#include <string.h>

#include "base/text.h"
#include "decoders/etm/unit.h"

static const char *const etm_registers[] = {"trcconfigr", "trctraceidr", "trcidr0",   "trcidr1",
                                            "trcidr2",    "trcidr8",     "trcdevarch"};

static uint32_t *etm_register(struct etm_format *format, size_t index)
{
    return etm_format_register(format, etm_registers[index], strlen(etm_registers[index]));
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
    struct etm_format etm = format->etm;
    for (size_t i = 0; i < COUNT_OF(etm_registers); i++)
        json = document_put(json, etm_registers[i], document_hex(*etm_register(&etm, i)));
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
        if (!manifest_address_from_json(json_object_get(json, etm_registers[i]), &value))
            return false;
        *etm_register(format, i) = value;
    }
    return true;
}

bool manifest_format_from_json(json_t *json, struct trace_format *format)
{
    const char *protocol = document_text(json, "protocol");
    *format = (struct trace_format){.protocol = strcmp(protocol, "pt") == 0 ? TRACE_PT : TRACE_ETM};
    if (format->protocol == TRACE_PT)
        return read_pt_format(json, &format->pt);
    return strcmp(protocol, "etm") == 0 && read_etm_format(json, &format->etm);
}
