#include "base/base64.h"

static const char BASE64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void buffer_base64(buffer *out, text bytes) {
  for (size_t i = 0; i < bytes.size; i += 3) {
    size_t left = bytes.size - i;
    uint32_t group = 0;
    for (size_t k = 0; k < 3; k++) group = group << 8 | (k < left ? (uint8_t)bytes.at[i + k] : 0);
    for (size_t k = 0; k < 4; k++)
      buffer_char(out, k <= left ? BASE64[group >> (18 - 6 * k) & 63] : '=');
  }
}

bool buffer_unbase64(buffer *out, text base64) {
  while (base64.size && base64.at[base64.size - 1] == '=') base64.size--;
  uint32_t group = 0;
  int bits = 0;
  for (size_t i = 0; i < base64.size; i++) {
    char c = base64.at[i];
    const char *found = c ? strchr(BASE64, c == '-' ? '+' : c == '_' ? '/' : c) : nullptr;
    if (!found) return false;
    group = group << 6 | (uint32_t)(found - BASE64);
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    buffer_char(out, (char)(group >> bits));
  }
  return bits < 6;
}
