/* Little-endian integers in stored blobs, and a reader that cannot run past the end of one. */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include "base/text.h"

static inline void bytes_put(buffer *out, uint64_t number, int width) {
  char little[8];
  for (int i = 0; i < width; i++) little[i] = (char)(number >> 8 * i);
  buffer_add(out, little, (size_t)width);
}

static inline void bytes_put_text(buffer *out, text bytes) {
  bytes_put(out, bytes.size, 4);
  buffer_text(out, bytes);
}

static inline uint64_t bytes_at(const void *at, int width) {
  uint64_t number = 0;
  memcpy(&number, at, (size_t)width);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
  number = __builtin_bswap64(number);
#endif
  return number;
}

/* After a read that does not fit, `overran` stays set and every read gives nothing. */
typedef struct {
  text rest;
  bool overran;
} byte_reader;

static inline text bytes_take(byte_reader *in, uint64_t size) {
  if ((in->overran |= size > in->rest.size)) return TEXT("");
  text taken = {in->rest.at, size};
  in->rest.at += size, in->rest.size -= size;
  return taken;
}

static inline uint64_t bytes_get(byte_reader *in, int width) {
  text taken = bytes_take(in, (uint64_t)width);
  return in->overran ? 0 : bytes_at(taken.at, width);
}

static inline text bytes_get_text(byte_reader *in) {
  return bytes_take(in, bytes_get(in, 4));
}

#endif
