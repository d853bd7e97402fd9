/* An image decoder: stb_image. */
#define STB_IMAGE_IMPLEMENTATION
#define STBI_MAX_DIMENSIONS 512
#include <stb/stb_image.h>

#include "target.h"

uint64_t process(const uint8_t *data, size_t size)
{
    int width, height, channels;
    uint8_t *pixels = stbi_load_from_memory(data, (int)size, &width, &height, &channels, 4);
    uint64_t sum = pixels ? checksum(pixels, (size_t)width * height * 4) : 0;
    stbi_image_free(pixels);
    return sum;
}
