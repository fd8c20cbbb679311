/* Masks: a byte for each row of a batch, which is 1 if the row matters. */
#include "base/bytes.h"
#include "index/vector.h"

int mask_positions(const uint8_t *mask, int rows, uint16_t *positions) {
  /* For each pattern of four rows, which of them are set. */
  static const uint16_t SET[16][4] = {{0},    {0},       {1},       {0, 1},      {2},    {0, 2},
                                      {1, 2}, {0, 1, 2}, {3},       {0, 3},      {1, 3}, {0, 1, 3},
                                      {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
  int count = 0, i = 0;
  /* Skipping empty stretches pays only if nearly all are, since the branch is otherwise a guess. */
  bool is_sparse = mask_count(mask, rows) < rows / 128;
  for (; i + 16 <= rows; i += 16) {
    if (is_sparse && !(bytes_at(mask + i, 8) | bytes_at(mask + i + 8, 8))) continue;
    for (int k = i; k < i + 16; k += 4) {
      uint32_t four = (uint32_t)bytes_at(mask + k, 4);
      uint64_t found;
      memcpy(&found, SET[four * 0x01020408u >> 24], sizeof found);
      found += (uint64_t)k * 0x0001000100010001u;
      memcpy(positions + count, &found, sizeof found);
      count += (int)(four * 0x01010101u >> 24);
    }
  }
  for (; i < rows; i++) positions[count] = (uint16_t)i, count += mask[i];
  return count;
}

KERNEL int sum_bytes(const uint8_t *bytes, int count) {
  uint16_t sum = 0;
  for (int i = 0; i < count; i++) sum += bytes[i];
  return sum;
}

int mask_count(const uint8_t *mask, int rows) {
  return sum_bytes(mask, rows);
}
