/* Rows that a statement has already worked out, so that a join computes each total once. */
#include "filter/run.h"

enum { MOST_BYTES = 32 << 20 };

value *row_copy(arena *a, sqlite3_stmt *statement) {
  int count = sqlite3_column_count(statement);
  value *row = ARENA_ARRAY(a, value, count);
  for (int i = 0; row && i < count; i++)
    row[i] = value_keep_argument(a, sqlite3_column_value(statement, i));
  return failed(a->error) ? nullptr : row;
}

void memo_free(row_memo *memo) {
  arena_free(&memo->memory);
  intern_free(&memo->ids);
  buffer_free(&memo->rows);
  memo->bytes = 0;
}

bool memo_find(row_memo *memo, connection *c, int64_t id, const value **row) {
  write_mark now = connection_write_mark(c);
  if (now.in_write || !write_marks_equal(now, memo->mark) || memo->bytes > MOST_BYTES)
    memo_free(memo);
  memo->mark = now;
  uint32_t number = intern_find(&memo->ids, (text){(const char *)&id, sizeof id});
  if (number != INTERN_NONE) memcpy(row, memo->rows.at + number * sizeof *row, sizeof *row);
  return number != INTERN_NONE;
}

const value *memo_add(row_memo *memo, int64_t id, sqlite3_stmt *statement, error *e) {
  memo->memory.error = e;
  const value *row = statement ? row_copy(&memo->memory, statement) : nullptr;
  if (failed(e)) return nullptr;
  if (!buffer_reserve(&memo->rows, sizeof row) ||
      intern(&memo->ids, (text){(const char *)&id, sizeof id}) == INTERN_NONE)
    return error_no_memory(e), nullptr;
  buffer_add(&memo->rows, &row, sizeof row);
  memo->bytes += 40;
  for (int i = 0; row && i < sqlite3_column_count(statement); i++)
    memo->bytes += sizeof *row + (row[i].type >= VALUE_TEXT ? row[i].bytes.size : 0);
  return row;
}
