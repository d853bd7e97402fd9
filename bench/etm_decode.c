/* Times hwcov and OpenCSD, in turn, on the first buffer of an Arm snapshot with frames, and prints
 * "NAME MICROSECONDS" for the best pass of each.
 *
 *     etm-decode SNAPSHOT ROUNDS
 *
 * hwcov splits the frames, decodes and fills a map. OpenCSD has the code in plain buffers, and its
 * instruction ranges are only counted. */
#include <opencsd/c_api/opencsd_c_api.h>

#include "base/clock.h"
#include "decoders/containers/snapshot/snapshot.h"

struct bench {
    struct container *container;
    const struct snapshot_buffer *buffer;
    struct pipeline *pipeline;
    uint8_t *map;
    dcd_tree_handle_t tree;
    uint64_t ranges;
};

static void require(bool condition, const char *message)
{
    if (condition)
        return;
    fprintf(stderr, "etm-decode: %s\n", message);
    exit(1);
}

static void decode_with_hwcov(struct bench *bench)
{
    struct trace_losses losses = {0};
    int result = container_feed(bench->container, bench->pipeline)
                     ?: pipeline_collect(bench->pipeline, bench->map, NULL, &losses);
    require(result == 0, error_message());
    require(!trace_losses_total(&losses), "the trace has gaps");
}

static ocsd_datapath_resp_t count_range(const void *context, UNUSED const ocsd_trc_index_t index,
                                        UNUSED const uint8_t trace_id,
                                        const ocsd_generic_trace_elem *element)
{
    ((struct bench *)context)->ranges += element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE;
    return OCSD_RESP_CONT;
}

static void create_tree(struct bench *bench)
{
    bench->tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_FRAME_FORMATTED, OCSD_DFRMTR_FRAME_MEM_ALIGN);
    ocsd_err_t error = OCSD_OK;
    vec_each (source, &bench->buffer->sources) {
        ocsd_etmv4_cfg config = {.arch_ver = ARCH_V8, .core_prof = profile_CortexA};
        config.reg_configr = source->format->trcconfigr;
        config.reg_traceidr = source->format->trctraceidr;
        config.reg_idr0 = source->format->trcidr0;
        config.reg_idr1 = source->format->trcidr1;
        config.reg_idr2 = source->format->trcidr2;
        unsigned char trace_id;
        error = error
                    ?: ocsd_dt_create_decoder(bench->tree, OCSD_BUILTIN_DCD_ETMV4I,
                                              OCSD_CREATE_FLG_FULL_DECODER, &config, &trace_id);
    }
    for (size_t i = 0; i < space_count(bench->container->space); i++) {
        const struct placement *code = space_at(bench->container->space, i);
        error = error
                    ?: ocsd_dt_add_buffer_mem_acc(bench->tree, code->addresses.start,
                                                  OCSD_MEM_SPACE_ANY, code->bytes,
                                                  code->addresses.end - code->addresses.start);
    }
    error = error ?: ocsd_dt_set_gen_elem_outfn(bench->tree, count_range, bench);
    require(!error, "OpenCSD refuses the snapshot");
}

static void decode_with_opencsd(struct bench *bench)
{
    const struct file_view *trace = &bench->buffer->files.items[0].view;
    uint32_t used = 0;
    bench->ranges = 0;
    ocsd_dt_process_data(bench->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
    ocsd_dt_process_data(bench->tree, OCSD_OP_DATA, 0, trace->size, trace->bytes, &used);
    require(used == trace->size && bench->ranges, "OpenCSD stopped early");
}

static double microseconds_of(void (*decode)(struct bench *), struct bench *bench)
{
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    decode(bench);
    return (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start) / MICROSECOND;
}

int main(int argc, const char **argv)
{
    enum {
        WARM_PASSES = 10 /* after each of OpenCSD's, which takes far longer */
    };
    static struct bench bench;
    uint64_t rounds = 0;
    require(argc == 3 && text_to_number(argv[2], &rounds), "give SNAPSHOT ROUNDS");
    struct container_options options = {.path = argv[1], .format = CONTAINER_SNAPSHOT};
    struct numbering *numbering = NULL;
    int result = container_open(&options, &bench.container);
    result = result ?: numbering_create(bench.container->space, 0, &numbering);
    result =
        result
            ?: pipeline_create(&(struct pipeline_options){.numbering = numbering}, &bench.pipeline);
    bench.map = calloc(1, NUMBERING_MAX_SIZE);
    require(result == 0, error_message());
    bench.buffer = ((struct snapshot *)bench.container)->buffers.items;

    double cold = microseconds_of(decode_with_hwcov, &bench), warm = cold, opencsd = 0;
    create_tree(&bench);
    for (uint64_t round = 0; round < rounds; round++) {
        double spent = microseconds_of(decode_with_opencsd, &bench);
        opencsd = round ? MIN(opencsd, spent) : spent;
        for (int pass = 0; pass < WARM_PASSES; pass++) {
            spent = microseconds_of(decode_with_hwcov, &bench);
            warm = MIN(warm, spent);
        }
    }
    printf("cold %.1f\nwarm %.1f\nOpenCSD %.1f\n", cold, warm, opencsd);
    return 0;
}
