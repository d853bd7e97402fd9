/* Makes a program accept the checksums in a mutated input.
 *
 *     cc -shared -fPIC -o replace.so replace.c
 *     hwcov run --replace check_crc=./replace.so:forgiving_check -- ./reader picture.png
 *
 * for a program that has `int check_crc(const void *bytes, size_t size, uint32_t crc)`. */
#include <hwcov_replace.h>
#include <stddef.h>
#include <stdint.h>

/* A checksum of 0 is still checked, so that the fuzzer can reach the code for a bad one too. */
HWCOV_REPLACEMENT(int, forgiving_check, (const void *bytes, size_t size, uint32_t crc))
{
    return crc ? 1 : HWCOV_ORIGINAL(forgiving_check)(bytes, size, crc);
}
