/* A library that is loaded late. */
#include <string.h>

int probe_hardware(const char *key);

int probe_hardware(const char *key)
{
    return (int)strlen(key) * 2;
}
