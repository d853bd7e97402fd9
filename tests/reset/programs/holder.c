/* Only the stack of a thread leads to a block as the program ends. An 'l' loses another. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t ready;

static void *hold(void *unused)
{
    void *volatile block = malloc(77);
    sem_post(&ready);
    pause();
    free(block);
    return unused;
}

static void *lose(void *unused)
{
    return malloc(55) ? unused : NULL;
}

int main(void)
{
    pthread_t thread;
    sem_init(&ready, 0, 0);
    pthread_create(&thread, NULL, hold, NULL);
    sem_wait(&ready);
    if (getchar() == 'l' && pthread_create(&thread, NULL, lose, NULL) == 0)
        pthread_join(thread, NULL);
    return 0;
}
