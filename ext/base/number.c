#include "base/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool number_parse_integer(text digits, int64_t *result) {
  bool negative = digits.size && digits.at[0] == '-';
  size_t i = negative || (digits.size && digits.at[0] == '+');
  if (i == digits.size) return false;
  uint64_t magnitude = 0;
  for (; i < digits.size; i++) {
    if (!is_digit(digits.at[i]) || magnitude > INT64_MAX / 10) return false;
    magnitude = magnitude * 10 + (uint64_t)(digits.at[i] - '0');
  }
  if (magnitude > (uint64_t)INT64_MAX + negative) return false;
  *result = (int64_t)(negative ? 0 - magnitude : magnitude);
  return true;
}

/* More digits than these cannot change how a double rounds, but for whether any is nonzero. */
enum { DECISIVE_DIGITS = 780 };

static bool parse_exponent(const char *at, const char *end, int64_t *exponent) {
  bool negative = at < end && *at == '-';
  if (at < end && (*at == '-' || *at == '+')) at++;
  if (at == end) return false;
  int64_t magnitude = 0;
  for (; at < end && is_digit(*at); at++)
    if (magnitude < INT32_MAX) magnitude = magnitude * 10 + (*at - '0');
  *exponent += negative ? -magnitude : magnitude;
  return at == end;
}

/* strtod() gets the digits with no decimal point, since the locale decides what that is. */
bool number_parse_real(text digits, double *result) {
  if (!digits.size) return false;
  const char *at = digits.at, *end = at + digits.size;
  char plain[DECISIVE_DIGITS + 32];
  size_t count = 0;
  int64_t exponent = 0;
  uint64_t whole = 0;
  bool negative = *at == '-', after_point = false, any = false;
  if (*at == '-' || *at == '+') at++;
  for (; at < end && (is_digit(*at) || (*at == '.' && !after_point)); at++) {
    if (*at == '.') {
      after_point = true;
      continue;
    }
    any = true;
    exponent += (count == DECISIVE_DIGITS) - after_point;
    if (count == DECISIVE_DIGITS && *at != '0') plain[count - 1] = '1';
    if (count < DECISIVE_DIGITS && (count || *at != '0')) plain[count++] = *at;
    whole = whole * 10 + (uint64_t)(*at - '0');
  }
  if (!any) return false;
  if (at < end && (ascii_lower(*at) != 'e' || !parse_exponent(at + 1, end, &exponent)))
    return false;
  if (!count || (count <= 15 && exponent <= 0 && exponent >= -22)) {
    double scale = 1; /* both are exact, so the one division rounds correctly */
    while (count && exponent++ < 0) scale *= 10;
    *result = (double)whole / scale;
  } else {
    snprintf(plain + count, sizeof plain - count, "e%lld", (long long)exponent);
    *result = strtod(plain, nullptr);
  }
  if (negative) *result = -*result;
  return true;
}

void number_write_integer(buffer *out, int64_t number) {
  char digits[20];
  size_t start = sizeof digits;
  uint64_t magnitude = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
  do digits[--start] = (char)('0' + magnitude % 10);
  while (magnitude /= 10);
  if (number < 0) buffer_char(out, '-');
  buffer_add(out, digits + start, sizeof digits - start);
}

/* Writes d.ddd times ten to `exponent`. Only a very large or small one shows the exponent. */
static void lay_out(buffer *out, const char *digits, int count, int exponent) {
  while (count > 1 && digits[count - 1] == '0') count--;
  bool scientific = exponent < -4 || exponent >= 16;
  int point = scientific ? 1 : exponent + 1;
  for (int i = 0; i < point; i++) buffer_char(out, i < count ? digits[i] : '0');
  if (point <= 0) buffer_char(out, '0');
  if (!scientific || count > 1) buffer_char(out, '.');
  for (int i = point; i < count; i++) buffer_char(out, i < 0 ? '0' : digits[i]);
  if (!scientific && point >= count) buffer_char(out, '0');
  if (!scientific) return;
  buffer_char(out, 'e');
  number_write_integer(out, exponent);
}

static void write_digits(buffer *out, double magnitude, int precision) {
  char printed[48], digits[20] = "0";
  snprintf(printed, sizeof printed, "%.*e", precision - 1, magnitude);
  int count = 0;
  const char *at = printed;
  for (; *at && *at != 'e'; at++)
    if (is_digit(*at)) digits[count++] = *at;
  lay_out(out, digits, count, *at ? (int)strtol(at + 1, nullptr, 10) : 0);
}

/* Latencies, scores and whole numbers have few decimals, and need no printf. */
static bool write_short(buffer *out, double magnitude) {
  double millionths = round(magnitude * 1e6);
  if (magnitude >= 1e9 || magnitude < 1e-4 || millionths / 1e6 != magnitude) return false;
  char digits[20];
  int start = sizeof digits;
  for (uint64_t left = (uint64_t)millionths; left; left /= 10)
    digits[--start] = (char)('0' + left % 10);
  int count = (int)sizeof digits - start;
  lay_out(out, digits + start, count, count - 7);
  return true;
}

void number_write_real(buffer *out, double number) {
  if (signbit(number)) buffer_char(out, '-');
  double magnitude = fabs(number), read_back;
  if (write_short(out, magnitude)) return;
  size_t start = out->size;
  for (int precision = 15; precision <= 17; precision++) {
    out->size = start;
    write_digits(out, magnitude, precision);
    if (out->failed) return;
    if (number_parse_real((text){out->at + start, out->size - start}, &read_back) &&
        read_back == magnitude)
      return;
  }
}

void number_write_real_in_full(buffer *out, double number) {
  if (signbit(number)) buffer_char(out, '-');
  write_digits(out, fabs(number), 17);
}
