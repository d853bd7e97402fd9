/* A function for --input-args. The first byte of the input chooses what it does with the rest. */
#include "cases.h"

int take_buffer(char *data, size_t size);

int take_buffer(char *data, size_t size)
{
    char copy[64];
    switch (size ? data[0] : 'r') {
    case 'r':
        for (size_t i = 0; i < size; i++)
            REQUIRE(data[i] == 'r');
        break;
    case 'f':
        free(data);
        break;
    case 'R':
        USE(data[size]);
        break;
    case 'W':
        data[size] = 0;
        break;
    case 'B':
        data[-1] = 0;
        break;
    case 'M':
        memcpy(copy, data, size + 1);
        break;
    default:
        break;
    }
    free(letters(1));
    return 0;
}

int main(void)
{
    return take_buffer(NULL, 0);
}
