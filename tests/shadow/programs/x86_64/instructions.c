/* Instructions that the inline check must judge with care. The "ok_" cases are correct. */
#include <immintrin.h>

#include "../cases.h"

static void copy_words(char *to, const char *from, size_t count)
{
    __asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
}

CASE(repeated_read)
{
    copy_words(letters(40), letters(39), 5);
}

CASE(repeated_write)
{
    copy_words(letters(39), letters(40), 5);
}

CASE(call_through_slack)
{
    __asm__ volatile("call *8(%0)" : : "r"(letters(15)));
}

CASE(unaligned_vector)
{
    __asm__ volatile("movdqu (%0), %%xmm0" : : "r"(letters(15)) : "xmm0");
}

CASE(aligned_vector_wholly_outside)
{
    __asm__ volatile("movdqa 16(%0), %%xmm0" : : "r"(letters(16)) : "xmm0");
}

CASE(through_borrowed_registers)
{
    __asm__ volatile("mov %0, %%r11; mov $3, %%ecx; mov (%%r11,%%rcx,4), %%eax"
                     :
                     : "r"(letters(15))
                     : "rax", "rcx", "r11");
}

/* Every x86-64 has this masked move, and the agent judges the later ones in the same way. */
static void store_chosen_bytes(char *to, size_t first, size_t last)
{
    __m128i mask = {0};
    memset((char *)&mask + first, 0x80, last + 1 - first);
    _mm_maskmoveu_si128(_mm_setzero_si128(), mask, to);
}

CASE(masked_store)
{
    store_chosen_bytes(letters(13), 5, 13);
}

CASE(ok_masked_store)
{
    store_chosen_bytes(letters(13), 0, 12);
    store_chosen_bytes(letters(13) - 3, 3, 15);
}

__attribute__((target("avx2"))) static void load_chosen_words(const char *from, int count)
{
    __m256i mask =
        _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    volatile __m256i loaded = _mm256_maskload_epi32((const int *)from, mask);
    (void)loaded;
}

CASE(masked_load)
{
    if (__builtin_cpu_supports("avx2"))
        load_chosen_words(letters(23), HIDE(6));
    else
        store_chosen_bytes(letters(1), 1, 1);
}

CASE(ok_masked_load)
{
    for (int count = 0; count <= 8 && __builtin_cpu_supports("avx2"); count++)
        load_chosen_words(letters(4 * count), HIDE(count));
}

CASE(ok_aligned_vector_partly_outside)
{
    __asm__ volatile("movdqa 16(%0), %%xmm0" : : "r"(letters(17)) : "xmm0");
}

CASE(ok_repeats)
{
    copy_words(letters(40), letters(40), 5);
    copy_words(letters(8) + 8, letters(8) - 64, 0);
    char *to = letters(10) + 9;
    const char *from = letters(10) + 9;
    size_t count = 10;
    __asm__ volatile("std; rep movsb; cld" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    to = letters(1);
    count = -1;
    __asm__ volatile("repne scasb" : "+D"(to), "+c"(count) : "a"('a') : "memory");
}

CASE(ok_no_access)
{
    __asm__ volatile("prefetcht0 64(%0); nopl 64(%0); lea 64(%0), %%rax"
                     :
                     : "r"(letters(1))
                     : "rax");
}

CASE(ok_flags_and_registers_survive)
{
    const long arithmetic = 0x8d5;
    for (long wanted = 0; wanted <= arithmetic; wanted = (wanted - arithmetic) & arithmetic) {
        long flags = wanted, a = 1, c = 2;
        __asm__ volatile("lea -128(%%rsp), %%rsp; push %0; popf; movb $0, (%3); pushf; pop %0;"
                         "lea 128(%%rsp), %%rsp"
                         : "+r"(flags), "+a"(a), "+c"(c)
                         : "r"(letters(1))
                         : "memory", "cc");
        REQUIRE((flags & arithmetic) == wanted && a == 1 && c == 2);
        if (wanted == arithmetic)
            break;
    }
    unsigned char carry;
    __asm__ volatile("stc; incb (%1); setc %0" : "=r"(carry) : "r"(letters(1)) : "memory", "cc");
    REQUIRE(carry);
}

int main(int argc, char **argv)
{
    return run_case(argc, argv);
}
