/* Work that can be made worse in three ways that add no instructions: SLEEP_MS, THREADS and TABLE_KIB. */

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "settings.h"

static void *work(void *unused) {
    /* Every variant touches as much memory, and differs only in the part that it keeps using. */
    enum { ALL = 1 << 18, USED = TABLE_KIB * 256 };
    uint32_t *table = malloc(ALL * sizeof *table);
    for (uint32_t place = 0; place < ALL; place++) table[place] = place * 2654435761u;
    uint32_t state = 1;
    for (long step = 0; step < STEPS / THREADS; step++) {
        state = state * 1664525u + 1013904223u + table[(uint64_t)state * USED >> 32];
    }
    return state == 0 ? unused : table;
}

int main(void) {
    pthread_t threads[THREADS];
    for (int thread = 0; thread < THREADS; thread++) pthread_create(&threads[thread], NULL, work, NULL);
    for (int thread = 0; thread < THREADS; thread++) pthread_join(threads[thread], NULL);
    usleep(SLEEP_MS * 1000);
}
