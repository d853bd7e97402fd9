/* A library that is loaded late. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int probe_hardware(const char *key);

int probe_hardware(const char *key)
{
    return (int)strlen(key) * 2;
}

__attribute__((constructor)) static void check_at_load(void)
{
    if (getenv("DONGLE_CHECKS"))
        printf("%d ", probe_hardware("key"));
}
