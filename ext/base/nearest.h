/* Finds the candidate closest to a mistyped name. */
#ifndef BASE_NEAREST_H
#define BASE_NEAREST_H

#include "base/text.h"

/* Start it with {.wanted = name}. */
typedef struct {
  text wanted, best;
  size_t distance;
} nearest;

void nearest_offer(nearest *search, text candidate);

#endif
