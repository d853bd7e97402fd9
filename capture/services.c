#include "capture/services.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum {
    MAX_LISTED = 10
};

int service_parse(const char *text, struct service *service)
{
    *service = (struct service){0};
    if (text_starts_with(text, "tcp:"))
        service->protocol = IPPROTO_TCP;
    if (text_starts_with(text, "udp:"))
        service->protocol = IPPROTO_UDP;
    uint64_t port;
    if (!text_to_number(text + (service->protocol ? strlen("tcp:") : 0), &port) || !port ||
        port > UINT16_MAX)
        return fail(ERROR_USAGE, "--port '%s' is no port; give N, tcp:N or udp:N, from 1 to 65535",
                    text);
    service->port = port;
    return 0;
}

/* Of a table from a protocol and a port to a count; NULL if all counts are 0. */
static struct table_entry *most_frequent(const struct table *counts)
{
    struct table_entry *best = NULL;
    table_each (entry, counts) {
        bool is_better = !best || entry->value > best->value ||
                         (entry->value == best->value && entry->second < best->second);
        if (entry->value && is_better)
            best = entry;
    }
    return best;
}

void services_list(const struct capture *capture, size_t first, char list[SERVICES_LIST_SIZE])
{
    struct table counts = {0};
    for (size_t i = first; i < capture->conversations.count; i++) {
        const struct conversation *each = &capture->conversations.items[i];
        if (!capture_input_flow(capture, each)->has_data)
            continue;
        uint64_t *count = table_insert(&counts, each->protocol, each->ports[each->server]);
        if (count)
            ++*count;
    }
    snprintf(list, SERVICES_LIST_SIZE, "no TCP or UDP data from a %s",
             capture->wants_replies ? "server" : "client");
    size_t length = 0;
    struct table_entry *entry;
    for (size_t i = 0; i < MAX_LISTED && (entry = most_frequent(&counts)); i++) {
        length += snprintf(list + length, SERVICES_LIST_SIZE - length,
                           "%s%s:%" PRIu64 " (%" PRIu64 " conversation%s)", i ? ", " : "",
                           protocol_name(entry->first), entry->second, entry->value,
                           entry->value == 1 ? "" : "s");
        entry->value = 0;
    }
    if (counts.count > MAX_LISTED)
        snprintf(list + length, SERVICES_LIST_SIZE - length, " and %zu more",
                 counts.count - MAX_LISTED);
    table_finish(&counts);
}

int services_choose(struct capture *capture, const char *name)
{
    char list[SERVICES_LIST_SIZE];
    services_list(capture, 0, list);
    struct service found = {0};
    const char *cut = NULL;
    size_t count = 0;
    vec_each (each, &capture->conversations) {
        const struct flow *flow = capture_wanted_flow(capture, each);
        if (!flow)
            continue;
        if (!count++)
            found = (struct service){each->protocol, each->ports[each->server]};
        if (found.port != each->ports[each->server])
            return fail(ERROR_INPUT, "%s has several servers: %s; give --port one of them", name,
                        list);
        if (found.protocol != each->protocol)
            found.protocol = 0;
        if (flow->is_cut)
            cut = each->origin;
    }
    struct service wanted = capture->wanted;
    if (!count && wanted.port)
        return fail(ERROR_INPUT, "%s has no data %s %s%sport %u; it has %s", name,
                    capture->wants_replies ? "from" : "for",
                    wanted.protocol ? protocol_name(wanted.protocol) : "",
                    wanted.protocol ? " " : "", wanted.port, list);
    if (!count)
        return fail(ERROR_INPUT, "%s has %s; check the capture's interface and filter", name, list);
    if (cut)
        return fail(ERROR_INPUT,
                    "%s has packets that are cut short; capture whole ones, as with `tcpdump -s "
                    "0`. It has %s",
                    cut, list);
    if (!found.protocol)
        log_warning("both TCP and UDP use port %u; for only one, give --port tcp:%u or udp:%u",
                    found.port, found.port, found.port);
    capture->wanted = found;
    return 0;
}
