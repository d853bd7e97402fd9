#include "capture/pcap_file.h"

#include <pcap/pcap.h>
#include <string.h>

#include "base/error.h"
#include "capture/services.h"

static int find_link(pcap_t *file, const char *path)
{
    static const struct {
        int type;
        enum link_kind kind;
    } links[] = {
        {DLT_EN10MB, LINK_ETHERNET}, {DLT_LINUX_SLL, LINK_COOKED}, {DLT_LINUX_SLL2, LINK_COOKED_2},
        {DLT_NULL, LINK_LOOPBACK},   {DLT_LOOP, LINK_LOOPBACK},    {DLT_RAW, LINK_RAW},
        {DLT_IPV4, LINK_RAW},        {DLT_IPV6, LINK_RAW},
    };
    int type = pcap_datalink(file);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        if (links[i].type == type)
            return (int)links[i].kind;
    return fail(ERROR_INPUT,
                "%s has the link type %s; hwcov reads Ethernet, Linux cooked, loopback and raw IP",
                path, pcap_datalink_val_to_description_or_dlt(type));
}

static int read_packets(pcap_t *file, enum link_kind link, struct capture *capture)
{
    size_t first = capture->conversations.count, count = 0;
    struct pcap_pkthdr *header;
    const uint8_t *bytes;
    int status;
    for (; (status = pcap_next_ex(file, &header, &bytes)) == 1; count++) {
        struct payload frame = {bytes, header->caplen, header->caplen < header->len};
        int result = capture_add(capture, link, frame);
        if (result < 0)
            return result;
    }
    if (status == PCAP_ERROR_BREAK)
        return 0;
    char list[SERVICES_LIST_SIZE];
    services_list(capture, first, list);
    bool is_cut = feof(pcap_file(file));
    return fail(ERROR_INPUT, "%s %s after %zu packet%s (%s). Up to there it has %s. %s",
                capture->origin, is_cut ? "is cut short" : "cannot be read", count,
                count == 1 ? "" : "s", pcap_geterr(file), list,
                is_cut ? "`editcap FILE NEW` keeps the whole packets"
                       : "Have Wireshark save the packets that you need as pcap");
}

int pcap_file_read(const char *path, struct capture *capture)
{
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!stream)
        return fail(ERROR_INPUT, "cannot read %s: %m", path);
    char problem[PCAP_ERRBUF_SIZE];
    pcap_t *file = pcap_fopen_offline(stream, problem);
    if (!file) {
        bool is_cut = feof(stream);
        fclose(stream);
        return fail(ERROR_INPUT, "%s %s (%s); give a whole pcap or pcapng file, not compressed",
                    path, is_cut ? "is cut short, and has no packet" : "is no capture", problem);
    }
    capture_begin_file(capture, path);
    int link = find_link(file, path);
    int result = link < 0 ? link : read_packets(file, link, capture);
    if (result == 0 && capture->fragments.begun > capture->fragments.completed)
        log_warning("%s lacks some IP fragments, so their datagrams are left out", path);
    pcap_close(file);
    return result;
}
