/* Decodes a file with stb_image, whose loaders are inlined into one function when optimized. */
#define STB_IMAGE_IMPLEMENTATION
#define STBI_MAX_DIMENSIONS 512
#include <stb/stb_image.h>

int main(int argc, char **argv)
{
    static unsigned char bytes[1 << 20];
    size_t size = fread(bytes, 1, sizeof bytes, fopen(argv[argc - 1], "rb"));
    int width, height, channels;
    stbi_image_free(stbi_load_from_memory(bytes, (int)size, &width, &height, &channels, 4));
    return 0;
}
