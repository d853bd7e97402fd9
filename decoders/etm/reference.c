/* The reference decoder: OpenCSD. */
#include <pthread.h>
#include <string.h>

#include "arch/aarch64/waypoint.h"
#include "base/error.h"
#include "decoders/etm/etm.h"
#include "decoders/etm/ranges.h"

/* Present only in a process with LeakSanitizer. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

struct reference {
    struct decoder decoder;
    dcd_tree_handle_t tree;
    struct etm_format format; /* that the tree was made for */
    ocsd_trc_index_t index;   /* of the next byte */
    int result;               /* from within a callback */
    struct etm_reader reader;
    struct etm_ranges ranges;
};

/* OpenCSD lists all trees in globals that it does not guard. */
static pthread_mutex_t trees_lock = PTHREAD_MUTEX_INITIALIZER;

static uint32_t read_code(const void *context, const ocsd_vaddr_t address,
                          UNUSED const ocsd_mem_space_acc_t memory, const uint32_t size,
                          uint8_t *bytes)
{
    const struct reference *reference = context;
    size_t count = space_read(reference->decoder.context.flow->space, address, bytes, size);
    /* In a run, a system call that takes an atom has been patched to jump to the agent. Shown as a
     * return, it makes OpenCSD wait for an address. An exception walks past it all the same. */
    const uint32_t call = A64_SYSCALL_WORD, leave = A64_RETURN_WORD;
    for (size_t at = -address % sizeof call;
         !decoder_needs_all_code(&reference->decoder) && at + sizeof call <= count;
         at += sizeof call)
        if (memcmp(bytes + at, &call, sizeof call) == 0)
            memcpy(bytes + at, &leave, sizeof leave);
    return count;
}

static void watch_packet(const void *context, const ocsd_datapath_op_t operation,
                         const ocsd_trc_index_t index, const void *packet,
                         UNUSED const uint32_t size, UNUSED const uint8_t *bytes)
{
    if (operation == OCSD_OP_DATA)
        etm_ranges_note_packet(&((struct reference *)context)->ranges, index, packet);
}

static ocsd_datapath_resp_t take_element(const void *context, const ocsd_trc_index_t index,
                                         UNUSED const uint8_t trace_id,
                                         const ocsd_generic_trace_elem *element)
{
    struct reference *reference = (struct reference *)context;
    if (reference->result == 0)
        reference->result = etm_ranges_take(&reference->ranges, index, element);
    return reference->result < 0 ? OCSD_RESP_FATAL_SYS_ERR : OCSD_RESP_CONT;
}

/* OpenCSD decodes ETE as ETM version 5, and its C API shows packets only under that name. */
static ocsd_err_t add_decoder(struct reference *reference, unsigned char *trace_id)
{
    const struct etm_format *format = &reference->decoder.context.format->etm;
    const ocsd_etmv4_cfg config = {
        .reg_idr0 = format->trcidr0,
        .reg_idr1 = (format->trcidr1 & ~0xff0U) | reference->ranges.config.version << 4,
        .reg_idr2 = format->trcidr2,
        .reg_idr8 = format->trcidr8,
        .reg_configr = format->trcconfigr,
        .reg_traceidr = etm_usual_format.trctraceidr, /* a lone stream needs none of its own */
        .arch_ver = ARCH_AA64,
        .core_prof = profile_CortexA,
    };
    int flags = OCSD_CREATE_FLG_FULL_DECODER | ETE_OPFLG_PKTDEC_SRCADDR_N_ATOMS;
    return ocsd_dt_create_decoder(reference->tree, OCSD_BUILTIN_DCD_ETMV4I, flags, &config,
                                  trace_id);
}

/* OpenCSD never frees the few bytes that this takes, and a leak checker should not blame us. */
static ocsd_err_t attach_output(struct reference *reference)
{
    if (__lsan_disable)
        __lsan_disable();
    ocsd_err_t error = ocsd_dt_set_gen_elem_outfn(reference->tree, take_element, reference);
    if (__lsan_enable)
        __lsan_enable();
    return error;
}

static ocsd_err_t create_tree(struct reference *reference)
{
    /* The last error is one more unguarded global, so have none kept. */
    ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, false);
    reference->tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
    if (!reference->tree)
        return OCSD_ERR_MEM;
    unsigned char trace_id = 0;
    ocsd_err_t error = add_decoder(reference, &trace_id);
    if (!error)
        error = ocsd_dt_attach_packet_callback(reference->tree, trace_id, OCSD_C_API_CB_PKT_MON,
                                               (void *)watch_packet, reference);
    if (!error)
        error = attach_output(reference);
    if (!error)
        error = ocsd_dt_add_callback_mem_acc(reference->tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
                                             read_code, reference);
    return error;
}

static void reference_finish(struct decoder *decoder)
{
    struct reference *reference = (struct reference *)decoder;
    pthread_mutex_lock(&trees_lock);
    if (reference->tree)
        ocsd_destroy_dcd_tree(reference->tree);
    pthread_mutex_unlock(&trees_lock);
    reference->tree = NULL;
}

static void reset_tree(struct reference *reference)
{
    ocsd_dt_process_data(reference->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
}

static int replace_tree(struct reference *reference)
{
    reference_finish(&reference->decoder);
    pthread_mutex_lock(&trees_lock);
    ocsd_err_t error = create_tree(reference);
    pthread_mutex_unlock(&trees_lock);
    if (!error)
        return 0;
    char text[128];
    ocsd_err_str(error, text, sizeof(text));
    reference_finish(&reference->decoder);
    return fail(ERROR_UNSUPPORTED, "OpenCSD refuses the trace unit's registers: %s", text);
}

/* A tree serves any space: OpenCSD drops the code that it has cached at each context. */
static int reference_start(struct decoder *decoder)
{
    struct reference *reference = (struct reference *)decoder;
    const struct etm_format *format = &decoder->context.format->etm;
    etm_ranges_init(&reference->ranges, decoder);
    reference->reader = (struct etm_reader){.config = reference->ranges.config};
    reference->index = 0;
    reference->result = etm_format_check(format);
    if (reference->result < 0)
        return reference->result;
    if (reference->tree && memcmp(format, &reference->format, sizeof(*format)) == 0)
        reset_tree(reference);
    else
        reference->result = replace_tree(reference);
    reference->format = *format;
    return reference->result;
}

static void pass_on(struct reference *reference, const uint8_t *bytes, size_t size)
{
    while (size && reference->result == 0) {
        uint32_t used = 0;
        ocsd_datapath_resp_t response = ocsd_dt_process_data(reference->tree, OCSD_OP_DATA,
                                                             reference->index, size, bytes, &used);
        if (OCSD_DATA_RESP_IS_FATAL(response) && reference->result == 0) {
            reference->decoder.context.losses->damage++;
            reset_tree(reference);
        }
        used = MIN(MAX(used, 1), size);
        reference->index += used;
        bytes += used;
        size -= used;
    }
}

/* OpenCSD 1.3.3 overlooks the commits in Cycle Count packets, so they become Commit packets. It
 * misplaces the range of a Q packet that has no address, so those lose their count. */
static void pass_on_mended(struct reference *reference, const uint8_t *at, const uint8_t *end)
{
    static const uint8_t empty_q = 0xaf;
    for (struct etm_packet packet; etm_reader_next(&reference->reader, &at, end, &packet);) {
        uint8_t commit[ETM_PACKET_MAX_SIZE] = {ETM_HEADER_COMMIT};
        if (packet.kind == ETM_COMMIT)
            pass_on(reference, commit, etm_put_number(commit + 1, packet.count) - commit);
        else if (packet.kind == ETM_Q)
            pass_on(reference, &empty_q, sizeof(empty_q));
        else
            pass_on(reference, reference->reader.bytes, reference->reader.size);
    }
}

static int reference_feed(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
    struct reference *reference = (struct reference *)decoder;
    const struct etm_config *config = &reference->reader.config;
    if (config->has_q || (config->max_speculation && config->commits_in_cycle_counts))
        pass_on_mended(reference, bytes, bytes + size);
    else
        pass_on(reference, bytes, size);
    return reference->result;
}

static int reference_end(struct decoder *decoder)
{
    struct reference *reference = (struct reference *)decoder;
    const ocsd_generic_trace_elem end = {.elem_type = OCSD_GEN_TRC_ELEM_EO_TRACE};
    return reference->result ?: etm_ranges_take(&reference->ranges, reference->index, &end);
}

const struct decoder_ops etm_reference_decoder = {
    .size = sizeof(struct reference),
    .start = reference_start,
    .feed = reference_feed,
    .end = reference_end,
    .finish = reference_finish,
};
