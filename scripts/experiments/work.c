/* Updates a table at random places, STEPS times. With 22 million steps it runs for about 50 ms. */

#include <stdint.h>
#include <stdio.h>

#include "steps.h"

int main(void) {
    static uint32_t table[1 << 15];
    uint64_t state = 1;
    for (long step = 0; step < STEPS; step++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        table[state >> 49] += (uint32_t)state;
    }
    printf("%u\n", table[1]);
}
