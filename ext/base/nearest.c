#include "base/nearest.h"

enum { LONGEST_COMPARED_NAME = 96 };

/* Edits, in any ASCII case, with a swap of neighbours counted as one. */
static size_t edit_distance(text a, text b) {
  uint8_t rows[3][LONGEST_COMPARED_NAME + 1];
  for (size_t j = 0; j <= b.size; j++) rows[0][j] = (uint8_t)j;
  for (size_t i = 1; i <= a.size; i++) {
    uint8_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
    row[0] = (uint8_t)i;
    for (size_t j = 1; j <= b.size; j++) {
      int best = above[j - 1] + (ascii_lower(a.at[i - 1]) != ascii_lower(b.at[j - 1]));
      if (above[j] + 1 < best) best = above[j] + 1;
      if (row[j - 1] + 1 < best) best = row[j - 1] + 1;
      bool swapped = i > 1 && j > 1 && a.at[i - 1] == b.at[j - 2] && a.at[i - 2] == b.at[j - 1];
      if (swapped && two_above[j - 2] + 1 < best) best = two_above[j - 2] + 1;
      row[j] = (uint8_t)best;
    }
  }
  return rows[a.size % 3][b.size];
}

void nearest_offer(nearest *search, text candidate) {
  text wanted = search->wanted;
  if (wanted.size > LONGEST_COMPARED_NAME || candidate.size > LONGEST_COMPARED_NAME) return;
  size_t distance = edit_distance(wanted, candidate);
  size_t extra = candidate.size > wanted.size ? candidate.size - wanted.size : 0;
  bool is_part =
      wanted.size >= 4 && extra && memmem(candidate.at, candidate.size, wanted.at, wanted.size);
  if (distance > (wanted.size + 2) / 3 && !is_part) return;
  if (search->best.at && distance >= search->distance) return;
  search->best = candidate;
  search->distance = distance;
}
