#include "base/quantile.h"

#include <math.h>

enum { SAMPLE_SIZE = 127 };

/* Moves what is below `limit` to the front, and gives how many. No branch depends on the data. */
static size_t partition(double *values, size_t count, double limit) {
  size_t below = 0;
  for (size_t i = 0; i < count; i++) {
    double next = values[i];
    values[i] = values[below];
    values[below] = next;
    below += next < limit;
  }
  return below;
}

static double draw(const double *values, size_t count, uint64_t *seed) {
  *seed = *seed * 6364136223846793005u + 1442695040888963407u;
  return values[(*seed >> 24) % count];
}

/* Aims a little past the rank, on the side that lets a single pass discard the most. */
static double choose_pivot(const double *values, size_t count, size_t rank, uint64_t *seed) {
  if (count < SAMPLE_SIZE * 16) return draw(values, count, seed);
  double sample[SAMPLE_SIZE];
  for (int i = 0; i < SAMPLE_SIZE; i++) sample[i] = draw(values, count, seed);
  size_t place = rank * SAMPLE_SIZE / count;
  return select_rank(sample, SAMPLE_SIZE, rank < count / 2 ? place + 8 : place - 8);
}

double select_rank(double *values, size_t count, size_t rank) {
  for (uint64_t seed = count; count > 1;) {
    double pivot = choose_pivot(values, count, rank, &seed);
    size_t split = partition(values, count, pivot);
    if (!split) {
      split = pivot < INFINITY ? partition(values, count, nextafter(pivot, INFINITY)) : count;
      if (rank < split) break;
    }
    if (rank < split)
      count = split;
    else
      values += split, count -= split, rank -= split;
  }
  return values[rank];
}

double percentile_place(size_t count, double percent) {
  return fmin(percent * (double)(count - 1) / 100, (double)(count - 1));
}

double value_at_place(double *values, size_t count, double place, bool is_sorted) {
  size_t rank = (size_t)place;
  double low = is_sorted ? values[rank] : select_rank(values, count, rank);
  if (place == (double)rank) return low;
  double high = values[rank + 1];
  for (size_t i = rank + 2; !is_sorted && i < count; i++)
    high = values[i] < high ? values[i] : high;
  return low + (high - low) * (place - (double)rank);
}
