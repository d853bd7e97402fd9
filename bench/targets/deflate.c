/* A compressor: the deflate encoder of stb_image_write. */
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>

#include "target.h"

uint64_t process(const uint8_t *data, size_t size)
{
    int packed_size = 0;
    uint8_t *packed = stbi_zlib_compress((uint8_t *)data, (int)size, &packed_size, 8);
    uint64_t sum = checksum(packed, packed_size);
    free(packed);
    return sum;
}
