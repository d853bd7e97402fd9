/* Prints the place of every field, and the value of every constant, of release 0.1. */
#include <hwcov.h>
#include <stdio.h>

#define FIELD(type, name)                                                     \
    printf(#type "." #name " %zu %zu\n", offsetof(struct hwcov_##type, name), \
           sizeof(__typeof__(((struct hwcov_##type *)0)->name)))
#define CONSTANT(name) printf(#name " %d\n", HWCOV_##name)

int main(void)
{
    printf("edge %zu\n", sizeof(struct hwcov_edge));
    FIELD(edge, from), FIELD(edge, to), FIELD(edge, count), FIELD(edge, from_module),
        FIELD(edge, to_module), FIELD(edge, from_offset), FIELD(edge, to_offset);
    FIELD(coverage, map), FIELD(coverage, map_size), FIELD(coverage, edges),
        FIELD(coverage, edge_count), FIELD(coverage, gaps);
    FIELD(run, status), FIELD(run, timed_out), FIELD(run, coverage);
    FIELD(decoder_options, size), FIELD(decoder_options, trace), FIELD(decoder_options, format),
        FIELD(decoder_options, flags), FIELD(decoder_options, images),
        FIELD(decoder_options, pages), FIELD(decoder_options, sysroot),
        FIELD(decoder_options, trace_id);
    FIELD(target_options, size), FIELD(target_options, argv), FIELD(target_options, environment),
        FIELD(target_options, directory), FIELD(target_options, source),
        FIELD(target_options, reset), FIELD(target_options, flags), FIELD(target_options, modules),
        FIELD(target_options, ranges), FIELD(target_options, excludes),
        FIELD(target_options, map_size), FIELD(target_options, entry), FIELD(target_options, exit),
        FIELD(target_options, persistent), FIELD(target_options, persistent_end),
        FIELD(target_options, input_args), FIELD(target_options, hook),
        FIELD(target_options, loop_count), FIELD(target_options, stdout_fd),
        FIELD(target_options, stderr_fd), FIELD(target_options, unconfirmed_folder);
    CONSTANT(ERROR_USAGE), CONSTANT(ERROR_INPUT), CONSTANT(ERROR_UNSUPPORTED),
        CONSTANT(ERROR_SYSTEM), CONSTANT(ERROR_MEMORY), CONSTANT(ERROR_LIMIT),
        CONSTANT(ERROR_TARGET), CONSTANT(ERROR_INTERNAL), CONSTANT(LOG_WARNING), CONSTANT(LOG_INFO),
        CONSTANT(LOG_DEBUG), CONSTANT(FORMAT_AUTO), CONSTANT(FORMAT_PT), CONSTANT(FORMAT_ETM),
        CONSTANT(FORMAT_ETM_FRAMES), CONSTANT(DECODE_REFERENCE), CONSTANT(DECODE_MAP_ONLY),
        CONSTANT(SOURCE_AUTO), CONSTANT(SOURCE_PT), CONSTANT(SOURCE_ETM), CONSTANT(SOURCE_SOFT),
        CONSTANT(SOURCE_SOFT_PT), CONSTANT(SOURCE_NONE), CONSTANT(RESET_AUTO), CONSTANT(RESET_FORK),
        CONSTANT(RESET_SNAPSHOT), CONSTANT(TARGET_EDGES), CONSTANT(TARGET_REAL_CLOCK),
        CONSTANT(TARGET_HEAP), CONSTANT(TARGET_COMPCOV);
    return 0;
}
