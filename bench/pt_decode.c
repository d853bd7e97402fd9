/* Times PT decoders on the same traces, in turn, and prints "NAME MICROSECONDS" for the best pass
 * of each. A pass decodes every trace into a map, one at a time, as a fuzzer would.
 *
 *     pt-decode LIBXDC|- START END pages PREFIX|image FILE@BASE TRACE...
 *
 * START and END are the traced addresses, which libxdc needs. */
#include <dlfcn.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "config.h"
#include "decoders/containers/container.h"

enum {
    PAGE = 4096,
    LIBXDC_MAP_SIZE = 64 << 10,
    LIBXDC_TRACE_END = 0x55,
    MIN_ROUNDS = 5,
};

static const double MICROSECONDS_A_CONTEST = 0.3e6;

struct trace {
    uint8_t *bytes;
    size_t size;
};

struct bench {
    struct container *container;
    struct numbering *numbering;
    VEC(struct trace) traces;
    uint8_t *map;
    uint64_t filters[4][2];
    struct table pages; /* copies, by address */
    void *(*libxdc_init)(uint64_t filters[4][2], void *(*fetch)(void *, uint64_t, bool *),
                         void *context, void *map, size_t map_size);
    int (*libxdc_decode)(void *decoder, uint8_t *bytes, size_t size);
    void (*libxdc_free)(void *decoder);
};

struct contender {
    const char *name;
    void *(*create)(struct bench *bench);
    void (*decode)(struct bench *bench, void *decoder, const struct trace *trace);
    void (*destroy)(struct bench *bench, void *decoder);
    void *decoder;
    double best;
};

static void check(int result)
{
    if (result >= 0)
        return;
    fprintf(stderr, "pt-decode: %s\n", error_message());
    exit(1);
}

static void *create_pipeline(const struct bench *bench, enum decoder_kind kind)
{
    struct pipeline *pipeline = NULL;
    check(pipeline_create(&(struct pipeline_options){kind, .numbering = bench->numbering},
                          &pipeline));
    return pipeline;
}

static void *create_tuned(struct bench *bench)
{
    return create_pipeline(bench, DECODER_TUNED);
}

static void *create_reference(struct bench *bench)
{
    return create_pipeline(bench, DECODER_REFERENCE);
}

/* hwcov is not told that return compression is off, although libxdc takes that for granted. */
static void decode_with_pipeline(struct bench *bench, void *pipeline, const struct trace *trace)
{
    struct trace_stream *stream = NULL;
    struct trace_losses losses = {0};
    check(pipeline_open(pipeline, &(struct trace_format){TRACE_PT}, bench->container->space, 0,
                        &stream));
    check(pipeline_feed(stream, trace->bytes, trace->size));
    check(pipeline_close(stream));
    check(pipeline_collect(pipeline, bench->map, NULL, &losses));
    if (losses.damage || losses.missing_code)
        check(fail(ERROR_INPUT, "a trace does not fit the code"));
}

static void destroy_pipeline(UNUSED struct bench *bench, void *pipeline)
{
    pipeline_destroy(pipeline);
}

static void *fetch_page(void *context, uint64_t address, bool *found)
{
    const uint64_t *copy = table_find(&((struct bench *)context)->pages, address / PAGE, 0);
    *found = copy;
    return copy ? (void *)(uintptr_t)*copy : NULL;
}

static void *create_libxdc(struct bench *bench)
{
    return bench->libxdc_init(bench->filters, fetch_page, bench, bench->map, LIBXDC_MAP_SIZE);
}

static void decode_with_libxdc(struct bench *bench, void *decoder, const struct trace *trace)
{
    enum {
        SUCCESS_WITH_OVERFLOW = 1
    };
    int result = bench->libxdc_decode(decoder, trace->bytes, trace->size);
    if (result > SUCCESS_WITH_OVERFLOW)
        check(fail(ERROR_INPUT, "libxdc stopped with the result %d", result));
}

static void destroy_libxdc(struct bench *bench, void *decoder)
{
    bench->libxdc_free(decoder);
}

static void copy_pages(struct bench *bench, const struct placement *placement)
{
    struct range range = placement->addresses;
    for (uint64_t start = range.start, end; start < range.end; start = end) {
        end = MIN(range.end, ALIGN_DOWN(start, PAGE) + PAGE);
        bool found;
        uint8_t *page = fetch_page(bench, start, &found) ?: calloc(1, PAGE);
        check(page ? table_set(&bench->pages, start / PAGE, 0, (uintptr_t)page) : fail_memory());
        memcpy(page + start % PAGE, placement->bytes + (start - range.start), end - start);
    }
}

static void load_libxdc(struct bench *bench, const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    check(library ? 0 : fail(ERROR_INPUT, "%s", dlerror()));
    bench->libxdc_init = dlsym(library, "libxdc_init");
    bench->libxdc_decode = dlsym(library, "libxdc_decode");
    bench->libxdc_free = dlsym(library, "libxdc_free");
    if (!bench->libxdc_init || !bench->libxdc_decode || !bench->libxdc_free)
        check(fail(ERROR_INPUT, "%s is not libxdc", path));
    for (size_t i = 0; i < space_count(bench->container->space); i++)
        copy_pages(bench, space_at(bench->container->space, i));
}

static double cpu_microseconds(void)
{
    return (double)clock_read(CLOCK_THREAD_CPUTIME_ID) / MICROSECOND;
}

/* Short traces are timed several passes at once, as reading the clock takes a system call. */
static double time_passes(struct bench *bench, struct contender *contender, bool cold)
{
    size_t passes =
        cold || bench->traces.count > 1 ? 1 : 1 + 100 * KIB / (bench->traces.items[0].size + 1);
    double start = cpu_microseconds();
    void *decoder = cold ? contender->create(bench) : contender->decoder;
    for (size_t i = 0; i < passes; i++)
        vec_each (trace, &bench->traces)
            contender->decode(bench, decoder, trace);
    double spent = cpu_microseconds() - start;
    if (cold)
        contender->destroy(bench, decoder);
    if (!contender->best || spent / (double)passes < contender->best)
        contender->best = spent / (double)passes;
    return spent;
}

static void hold_contest(struct bench *bench, struct contender *contenders, size_t count, bool cold)
{
    for (size_t i = 0; i < count; i++) {
        contenders[i].best = 0;
        contenders[i].decoder = cold ? NULL : contenders[i].create(bench);
    }
    double spent = 0;
    for (size_t round = 0; round < MIN_ROUNDS || spent < MICROSECONDS_A_CONTEST; round++)
        for (size_t i = 0; i < count; i++)
            spent += time_passes(bench, &contenders[i], cold);
    for (size_t i = 0; i < count; i++) {
        printf("%s-%s %.2f\n", contenders[i].name, cold ? "cold" : "warm", contenders[i].best);
        if (!cold)
            contenders[i].destroy(bench, contenders[i].decoder);
    }
}

static void load_trace(struct bench *bench, const char *path)
{
    char *bytes = NULL;
    size_t size = 0;
    check(file_read(path, GIB, &bytes, &size));
    bytes[size] = LIBXDC_TRACE_END;
    check(vec_push(&bench->traces, (struct trace){(uint8_t *)bytes, size}));
}

int main(int argc, const char **argv)
{
    static struct bench bench;
    if (argc < 7 || !text_to_number(argv[2], &bench.filters[0][0]) ||
        !text_to_number(argv[3], &bench.filters[0][1]))
        check(fail(ERROR_USAGE, "give LIBXDC|- START END pages PREFIX|image FILE@BASE TRACE..."));
    struct container_options options = {.path = argv[6], .format = CONTAINER_PT};
    if (strcmp(argv[4], "pages") == 0)
        options.pages = argv[5];
    else
        options.images = (text_list){&argv[5], 1};
    check(container_open(&options, &bench.container));
    check(numbering_create(bench.container->space, 0, &bench.numbering));
    bench.map = calloc(1, NUMBERING_MAX_SIZE);
    for (int i = 6; i < argc; i++)
        load_trace(&bench, argv[i]);

    bool has_libxdc = strcmp(argv[1], "-") != 0;
    if (has_libxdc)
        load_libxdc(&bench, argv[1]);
    struct contender contenders[] = {
        {"hwcov", create_tuned, decode_with_pipeline, destroy_pipeline},
        {"libxdc", create_libxdc, decode_with_libxdc, destroy_libxdc},
    };
    hold_contest(&bench, contenders, 1 + has_libxdc, true);
    hold_contest(&bench, contenders, 1 + has_libxdc, false);
    if (HAVE_LIBIPT && bench.traces.count == 1) {
        struct contender libipt = {"libipt", create_reference, decode_with_pipeline,
                                   destroy_pipeline};
        time_passes(&bench, &libipt, true);
        printf("libipt %.2f\n", libipt.best);
    }
    return 0;
}
