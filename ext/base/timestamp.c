#include "base/timestamp.h"

#include <math.h>
#include <time.h>

#include "base/number.h"

enum { DAYS_PER_400_YEARS = 146097, DAYS_BEFORE_1970 = 719528 };

static bool is_leap(int year) {
  return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static int days_before_year(int year) {
  return year * 365 + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400;
}

/* `month` runs from 1 to 13. */
static int days_before_month(int year, int month) {
  static const short USUAL[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
  return USUAL[month - 1] + (month > 2 && is_leap(year));
}

typedef struct {
  int year, month, day, hour, minute, second, micro;
} civil_time;

static inline bool to_micros(civil_time t, int64_t *micros) {
  if (t.month < 1 || t.month > 12 || t.day < 1 || t.hour > 23 || t.minute > 59 || t.second > 59)
    return false;
  int day_of_year = days_before_month(t.year, t.month) + t.day - 1;
  if (day_of_year >= days_before_month(t.year, t.month + 1)) return false;
  int64_t days = days_before_year(t.year) + day_of_year - DAYS_BEFORE_1970;
  *micros = (days * 86400 + t.hour * 3600 + t.minute * 60 + t.second) * MICROS_PER_SECOND + t.micro;
  return true;
}

bool timestamp_in_range(int64_t micros) {
  return micros >= -DAYS_BEFORE_1970 * MICROS_PER_DAY &&
         micros < (days_before_year(10000) - DAYS_BEFORE_1970) * MICROS_PER_DAY;
}

static inline int digits_at(const char *at, int count) {
  int number = 0;
  for (int i = 0; i < count; i++) number = number * 10 + (at[i] - '0');
  return number;
}

bool timestamp_parse_stored(text spelling, int64_t *micros) {
  static const char LOWEST[] = "0000-00-00 00:00:00.000000";
  static const uint8_t RANGE[TIMESTAMP_SIZE] = {9, 9, 9, 9, 0, 9, 9, 0, 9, 9, 0, 9, 9,
                                                0, 9, 9, 0, 9, 9, 0, 9, 9, 9, 9, 9, 9};
  if (spelling.size != TIMESTAMP_SIZE) return false;
  const char *s = spelling.at;
  uint8_t wrong = 0;
  for (int i = 0; i < TIMESTAMP_SIZE; i++) wrong |= (uint8_t)(s[i] - LOWEST[i]) > RANGE[i];
  return !wrong && to_micros((civil_time){digits_at(s, 4), digits_at(s + 5, 2), digits_at(s + 8, 2),
                                          digits_at(s + 11, 2), digits_at(s + 14, 2),
                                          digits_at(s + 17, 2), digits_at(s + 20, 6)},
                             micros);
}

static bool take_char(text *rest, char c) {
  if (!rest->size || rest->at[0] != c) return false;
  rest->at++, rest->size--;
  return true;
}

static bool take_digits(text *rest, int count, int *number) {
  if (rest->size < (size_t)count) return false;
  for (int i = 0; i < count; i++)
    if (!is_digit(rest->at[i])) return false;
  *number = digits_at(rest->at, count);
  rest->at += count, rest->size -= (size_t)count;
  return true;
}

/* Two digits, after a colon unless the spelling is compact. Takes nothing if they are absent. */
static bool take_part(text *rest, bool compact, int *number) {
  text ahead = *rest;
  if ((!compact && !take_char(&ahead, ':')) || !take_digits(&ahead, 2, number)) return false;
  *rest = ahead;
  return true;
}

/* time = HH [":" MM [":" SS ["." digits]]] */
static bool take_time(text *rest, bool compact, civil_time *t) {
  if (!take_digits(rest, 2, &t->hour)) return false;
  if (!take_part(rest, compact, &t->minute) || !take_part(rest, compact, &t->second)) return true;
  if (!take_char(rest, '.')) return true;
  int digit, scale = 100000;
  if (!rest->size || !is_digit(rest->at[0])) return false;
  for (; take_digits(rest, 1, &digit); scale /= 10) t->micro += digit * scale;
  return true;
}

/* zone = "Z" | " UTC" | [" "] ("+" | "-") HH [[":"] MM] */
static bool parse_zone(text rest, int *minutes_east, unsigned *form) {
  if (take_char(&rest, ' ')) *form |= TIMESTAMP_IS_LOOSE;
  if (text_is_name(rest, "utc")) *form |= TIMESTAMP_IS_LOOSE;
  if (text_is_name(rest, "z") || text_is_name(rest, "utc")) return true;
  int sign = take_char(&rest, '+') ? 1 : take_char(&rest, '-') ? -1 : 0, hours, minutes = 0;
  if (!sign || !take_digits(&rest, 2, &hours)) return false;
  if (!take_part(&rest, false, &minutes)) take_part(&rest, true, &minutes);
  *minutes_east = sign * (hours * 60 + minutes);
  return !rest.size && hours < 24 && minutes < 60;
}

bool timestamp_parse(text spelling, int64_t *micros, unsigned *form) {
  unsigned unwanted;
  if (!form) form = &unwanted;
  *form = TIMESTAMP_HAS_TIME;
  if (timestamp_parse_stored(spelling, micros)) return true;
  text rest = text_trim(spelling);
  *form = rest.size == spelling.size ? 0 : TIMESTAMP_IS_LOOSE;
  civil_time t = {};
  if (!take_digits(&rest, 4, &t.year)) return false;
  bool compact = !take_char(&rest, '-');
  if (compact) *form |= TIMESTAMP_IS_LOOSE;
  if (!take_digits(&rest, 2, &t.month) || !(compact || take_char(&rest, '-')) ||
      !take_digits(&rest, 2, &t.day))
    return false;
  if (take_char(&rest, 'T') || take_char(&rest, 't') || take_char(&rest, ' ')) {
    *form |= TIMESTAMP_HAS_TIME;
    if (!take_time(&rest, compact, &t)) return false;
  }
  int minutes_east = 0;
  if (rest.size) {
    if (!(*form & TIMESTAMP_HAS_TIME) || !parse_zone(rest, &minutes_east, form)) return false;
    *form |= TIMESTAMP_HAS_ZONE;
  }
  if (!to_micros(t, micros)) return false;
  *micros -= minutes_east * 60 * MICROS_PER_SECOND;
  return timestamp_in_range(*micros);
}

bool timestamp_from_epoch(double number, int64_t *micros) {
  double scaled = number * (fabs(number) >= 1e12 ? 1e3 : 1e6);
  if (!(fabs(scaled) < 1e18)) return false;
  int64_t unit = fabs(number) >= 1e12 ? 1000 : MICROS_PER_SECOND;
  double whole = floor(number);
  *micros = (int64_t)whole * unit + llround((number - whole) * (double)unit);
  return timestamp_in_range(*micros);
}

static int64_t read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * MICROS_PER_SECOND + now.tv_nsec / 1000;
}

int64_t monotonic_micros(void) {
  return read_clock(CLOCK_MONOTONIC);
}

bool timestamp_parse_relative(text spelling, int64_t *micros) {
  static const char UNITS[] = "smhdw";
  static const int SECONDS[] = {1, 60, 3600, 86400, 604800};
  text rest = text_trim(spelling);
  double age = 0;
  if (take_char(&rest, '-')) {
    const char *unit =
        rest.size && rest.at[rest.size - 1] ? strchr(UNITS, rest.at[rest.size - 1]) : nullptr;
    if (!unit || !number_parse_real((text){rest.at, rest.size - 1}, &age)) return false;
    age *= SECONDS[unit - UNITS] * 1e6;
    if (!(age >= 0 && age < 1e18)) return false;
  } else if (!text_is_name(rest, "now")) {
    return timestamp_parse(rest, micros, nullptr);
  }
  *micros = read_clock(CLOCK_REALTIME) - (int64_t)age;
  return timestamp_in_range(*micros);
}

static void put_digits(char *at, int count, int64_t number) {
  for (; count--; number /= 10) at[count] = (char)('0' + number % 10);
}

void timestamp_format(int64_t micros, char out[TIMESTAMP_SIZE + 1]) {
  memcpy(out, "0000-01-01 00:00:00.000000", TIMESTAMP_SIZE + 1);
  if (!timestamp_in_range(micros)) return;
  micros += DAYS_BEFORE_1970 * MICROS_PER_DAY;
  int days = (int)(micros / MICROS_PER_DAY), second = (int)(micros / MICROS_PER_SECOND % 86400);
  int year = (int)((int64_t)days * 400 / DAYS_PER_400_YEARS) + 1;
  while (days_before_year(year) > days) year--;
  days -= days_before_year(year);
  int month = days / 31 + 1;
  if (days >= days_before_month(year, month + 1)) month++;
  put_digits(out, 4, year);
  put_digits(out + 5, 2, month);
  put_digits(out + 8, 2, days - days_before_month(year, month) + 1);
  put_digits(out + 11, 2, second / 3600);
  put_digits(out + 14, 2, second / 60 % 60);
  put_digits(out + 17, 2, second % 60);
  put_digits(out + 20, 6, micros % MICROS_PER_SECOND);
}
