/* A library that is loaded late. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int probe_hardware(const char *key);
void use_hardware(const char *text);

int probe_hardware(const char *key)
{
    return (int)strlen(key) * 2;
}

void use_hardware(const char *text)
{
    if (*text == 'a')
        abort();
}

__attribute__((constructor)) static void check_at_load(void)
{
    if (getenv("DONGLE_CHECKS"))
        printf("%d ", probe_hardware("key"));
    if (getenv("DONGLE_INSISTS") && probe_hardware("key") != 1)
        exit(1);
}
