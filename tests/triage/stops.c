/* Faults to stop at. The input's first letter chooses one, and a comment marks its line. */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char table[8], after_table[64];
static int ready[2];

static void fail(char letter, int index, double factor)
{
    char local[8] = "", *block = malloc(8), *nowhere = NULL;
    switch (letter) {
    case 'n':
        *nowhere = 1; /* n */
        break;
    case 'h':
        block[index] = (char)factor; /* h */
        break;
    case 's':
        local[index] = 1; /* s */
        break;
    case 'g':
        table[index] = 1; /* g */
        break;
    case 'u':
        if (block[1]) /* u */
            puts(local);
        break;
    case 'c':
        memcpy(block, after_table, index + 1); /* c */
        break;
    case 'a':
        assert(index < 8); /* a */
        break;
    case 'x':
        exit(42); /* x */
    case 'l':
        for (;;) { /* l */
        }
    default:
        break;
    }
    free(block);
}

static void *fail_in_thread(void *unused)
{
    char go;
    if (read(ready[0], &go, 1) == 1)
        fail('h', 8, 2.5);
    return unused;
}

static void await_thread(void)
{
    pthread_t thread;
    if (pipe(ready) == 0 && pthread_create(&thread, NULL, fail_in_thread, NULL) == 0 &&
        write(ready[1], "", 1) == 1)
        pthread_join(thread, NULL);
}

int main(int count, char **words)
{
    FILE *input = count > 1 ? fopen(words[1], "r") : stdin;
    int letter = input ? fgetc(input) : EOF;
    if (letter == 't')
        await_thread();
    else
        fail((char)letter, 8, 2.5);
    return 0;
}
