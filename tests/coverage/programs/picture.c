/* Real C code to compare with gcov: writes pictures with stb, and reads them back. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_NO_SIMD
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

enum {
    SIDE = 24
};

int main(void)
{
    static unsigned char pixels[SIDE * SIDE * 3];
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = i * i / 64;
    stbi_write_png("picture.png", SIDE, SIDE, 3, pixels, 0);
    stbi_write_jpg("picture.jpg", SIDE, SIDE, 3, pixels, 80);
    stbi_write_tga("picture.tga", SIDE, SIDE, 3, pixels);
    int width, height;
    stbi_image_free(stbi_load("picture.png", &width, &height, NULL, 4));
    stbi_image_free(stbi_load("picture.jpg", &width, &height, NULL, 1));
    stbi_image_free(stbi_load("picture.tga", &width, &height, NULL, 2));
    return 0;
}
