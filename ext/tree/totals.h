/* Totals as SQL shows them, and as the cumulative_* columns store them. */
#ifndef TREE_TOTALS_H
#define TREE_TOTALS_H

#include "base/value.h"

#define TOTAL_COLUMNS(table)                                                                       \
  "(" table "cumulative_error_count, " table "cumulative_llm_token_count_prompt, " table           \
  "cumulative_llm_token_count_completion)"

/* An integer where one can hold it. */
static inline value total_value(double count) {
  return count > -0x1p63 && count < 0x1p63 ? integer_value((int64_t)count) : real_value(count);
}

static inline void total_result(double count, sqlite3_context *context) {
  value total = total_value(count);
  if (total.type == VALUE_INTEGER)
    sqlite3_result_int64(context, total.integer);
  else
    sqlite3_result_double(context, total.real);
}

#endif
