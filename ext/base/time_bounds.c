#include "base/time_bounds.h"

bool time_of_value(value v, int64_t *micros, unsigned *form) {
  if (value_is_number(v)) return timestamp_from_epoch(value_as_real(v), micros);
  return v.type == VALUE_TEXT && timestamp_parse(v.bytes, micros, form);
}

bool time_of_operand(value v, int64_t *micros) {
  enum { SHORTEST_EPOCH = 9 };
  return time_of_value(v, micros, nullptr) ||
         (v.type == VALUE_TEXT && v.bytes.size >= SHORTEST_EPOCH &&
          time_of_value(value_to_number(v), micros, nullptr));
}

/* Any number, however short, arrives here as text, by the column's affinity. */
static bool instant_of(text spelling, int64_t *micros) {
  return timestamp_parse(spelling, micros, nullptr) ||
         time_of_value(value_to_number(text_value(spelling)), micros, nullptr);
}

int time_collation(void *, int a_size, const void *a, int b_size, const void *b) {
  text left = {a, (size_t)a_size}, right = {b, (size_t)b_size};
  int64_t left_micros = 0, right_micros = 0;
  bool left_is_time = instant_of(left, &left_micros),
       right_is_time = instant_of(right, &right_micros);
  if (left_is_time != right_is_time) return left_is_time ? -1 : 1;
  return left_is_time ? (left_micros > right_micros) - (left_micros < right_micros)
                      : text_compare(left, right);
}

value time_to_value(time_room *room, int64_t micros) {
  timestamp_format(micros, room->spelling);
  return text_value((text){room->spelling, TIMESTAMP_SIZE});
}
