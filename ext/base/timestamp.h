/* Instants as microseconds since 1970 UTC, and their spellings. Years run from 0000 to 9999. */
#ifndef BASE_TIMESTAMP_H
#define BASE_TIMESTAMP_H

#include "base/text.h"

constexpr int64_t MICROS_PER_SECOND = 1'000'000;
constexpr int64_t MICROS_PER_DAY = 86400 * MICROS_PER_SECOND;

/* Phoenix stores "YYYY-MM-DD HH:MM:SS.ffffff"; defaulted columns stop after the seconds. */
enum { TIMESTAMP_SIZE = 26, TIMESTAMP_WHOLE_SIZE = 19 };

/* What timestamp_parse() met, for callers that refuse or remark on some spellings. */
enum { TIMESTAMP_HAS_TIME = 1, TIMESTAMP_HAS_ZONE = 2, TIMESTAMP_IS_LOOSE = 4 };

/* ISO 8601, extended or compact: a date, then optionally a time and a zone (UTC without one).
 * Digits past the microsecond are dropped. `form` may be NULL. */
bool timestamp_parse(text spelling, int64_t *micros, unsigned *form);
/* Only the stored spelling with six digits. */
bool timestamp_parse_stored(text spelling, int64_t *micros);
/* Seconds since 1970, or milliseconds from 1e12 up. */
bool timestamp_from_epoch(double number, int64_t *micros);
/* As timestamp_parse(), or "now", or an age such as "-24h" (s, m, h, d or w). */
bool timestamp_parse_relative(text spelling, int64_t *micros);
bool timestamp_in_range(int64_t micros);
/* Writes the stored spelling and a NUL. */
void timestamp_format(int64_t micros, char out[TIMESTAMP_SIZE + 1]);

/* A whole second has two stored spellings, and the shorter sorts first. Gives how much of the
 * longer to compare with, for a bound that must sort before both (for >= and <) or after both. */
static inline size_t timestamp_bound_size(int64_t micros, bool sorts_before) {
  return sorts_before && micros % MICROS_PER_SECOND == 0 ? TIMESTAMP_WHOLE_SIZE : TIMESTAMP_SIZE;
}

/* A clock for deadlines, which never steps back. */
int64_t monotonic_micros(void);

#endif
