/* Expressions from one run are evaluated for other inputs, and the real CPU judges the results. */
#include "config.h"
#include "tests/labels/trial.h"

enum {
    INPUT_SIZE = 320,
    FLOATS = 192, /* in the input of instructions.S */
    DOUBLES = 256,
    TRACED = 3,
    OTHERS = 12,
};

typedef void (*input_maker)(uint8_t *input, bool is_traced);

static uint64_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 32 ^ state << 29;
}

/* Carries, overflows and equal operands would be rare among plain random bytes. */
static void make_bytes(uint8_t *input, UNUSED bool is_traced)
{
    static const uint8_t edges[] = {0, 0, 0, 0xff, 0xff, 0x80, 0x7f, 1};
    unsigned style = next_random() % 4;
    for (size_t i = 0; i < INPUT_SIZE; i++) {
        uint64_t random = next_random();
        input[i] = style && (random >> 8) % 4 < style + 1 ? edges[random % 8] : random;
        if (style == 3 && i >= 8 && (random >> 16) % 16)
            input[i] = input[i - 8];
    }
}

/* The bits of a result that is no number are not part of the operations' meaning. */
static void make_operands(uint8_t *input, bool is_traced)
{
    make_bytes(input, is_traced);
    for (size_t at = FLOATS, size; at < INPUT_SIZE; at += size) {
        size = at < DOUBLES ? 4 : 8;
        double real = ((double)(next_random() % 20000) - 9999.5) / (double)(1 + next_random() % 7);
        memcpy(input + at, &(uint64_t){label_from_real(real, 8 * size)}, size);
    }
}

static void make_texts(uint8_t *input, bool is_traced)
{
    static const char letters[] = "abAB,";
    bool are_alike = next_random() % 2;
    for (size_t i = 0; i < 24; i++) {
        input[i] = letters[next_random() % (sizeof letters - is_traced)];
        if (are_alike && i >= 12 && next_random() % 8)
            input[i] = input[i - 12];
    }
    uint64_t integer = 10000 + next_random() % 90000, real = 10 + next_random() % 90;
    memcpy(input + 24, format(" -%lu;%lu.25e0 ", integer, real), 16);
}

static void check_program(const char *path, input_maker make, size_t size)
{
    struct trial trial = {{.argv = (const char *[]){path, NULL}}};
    uint8_t input[INPUT_SIZE];
    const char *rounds = getenv("HWCOV_LABEL_ROUNDS");
    trial_begin(&trial);
    for (long round = 0; round < (rounds ? strtol(rounds, NULL, 10) : TRACED); round++) {
        make(input, true);
        trial_label(&trial, input, size, 0);
        cr_assert_eq(trial.result.status, 0);
        cr_assert(strcmp(trial.printed, trial_run_natively(&trial, input, size)) == 0);
        cr_expect_eq(trial.trace->gap_count, 0, "%s has no semantics",
                     trial.trace->gaps[0].mnemonic);
        cr_expect_eq(trial.trace->cut_expressions, 0);
        for (int other = 0; other < OTHERS; other++) {
            make(input, false);
            trial_predict_native(&trial, input, size);
        }
    }
    trial_end(&trial);
}

static void require_recent_cpu(void)
{
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2"))
        cr_skip_test("the CPU lacks AVX2 or BMI2");
}

Test(semantics, of_instructions)
{
    require_recent_cpu();
    check_program(LABELLED("instructions"), make_operands, INPUT_SIZE);
}

Test(semantics, of_plain_code)
{
    check_program(LABELLED("code-O0"), make_bytes, INPUT_SIZE);
}

Test(semantics, of_optimized_code)
{
    check_program(LABELLED("code-O2"), make_bytes, INPUT_SIZE);
}

Test(semantics, of_vectorized_code)
{
    require_recent_cpu();
    check_program(LABELLED("code-O3"), make_bytes, INPUT_SIZE);
}

Test(semantics, of_library_routines)
{
    check_program(LABELLED("routines"), make_texts, 40);
}

#if HAVE_I386_LIBC
Test(i386, semantics_of_old_code)
{
    check_program(LABELLED_I386("code-old"), make_bytes, INPUT_SIZE);
}

Test(slow_i386, semantics_of_code)
{
    check_program(LABELLED_I386("code-O0"), make_bytes, INPUT_SIZE);
    check_program(LABELLED_I386("code-O2"), make_bytes, INPUT_SIZE);
}

Test(slow_i386, semantics_of_library_routines)
{
    check_program(LABELLED_I386("routines"), make_texts, 40);
}
#endif
