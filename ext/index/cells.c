#include "index/cells.h"

#include <math.h>

constexpr uint64_t NEGATIVE_ZERO_BITS = UINT64_C(1) << 63;

value cell_value(const cell_column *column, double cell, time_room *room) {
  uint32_t place = (uint32_t)cell_bits(cell);
  return isnan(cell) && place ? column->others[place] : value_in_room(room, column->form, cell);
}

const vector *cells_to_vector(arena *a, const cell_column *column, const double *cells, int rows) {
  if (!column->other_count)
    return vector_of_numbers(a, column->form == FORM_CODES ? FORM_INTEGERS : column->form, cells,
                             rows);
  if (column->form == FORM_CODES && column->other_count <= rows) {
    uint16_t *codes = arena_take(a, (size_t)rows * sizeof *codes);
    for (int i = 0; codes && i < rows; i++) codes[i] = (uint16_t)cell_bits(cells[i]);
    return vector_of_codes(a, codes, column->others, column->other_count);
  }
  value *values = arena_take(a, (size_t)rows * sizeof *values);
  time_room *rooms = arena_take(a, (size_t)rows * sizeof *rooms);
  for (int i = 0; values && rooms && i < rows; i++)
    values[i] = cell_value(column, cells[i], &rooms[i]);
  return rooms ? vector_of_values(a, values, rows) : nullptr;
}

void write_value_key(buffer *key, value v) {
  buffer_char(key, (char)v.type);
  if (value_is_number(v)) buffer_add(key, &v.integer, sizeof v.integer);
  if (v.type < VALUE_TEXT) return;
  buffer_add(key, &(uint32_t){(uint32_t)v.bytes.size}, sizeof(uint32_t));
  buffer_text(key, v.bytes);
}

/* 1 for 1.0. */
static value unite_numbers(value v) {
  bool is_whole = v.type == VALUE_REAL && v.real >= -0x1p63 && v.real < 0x1p63 &&
                  v.real == (double)(int64_t)v.real;
  return is_whole ? integer_value((int64_t)v.real) : v;
}

static text key_of(cell_coder *coder, value v) {
  coder->key.size = 0;
  write_value_key(&coder->key, v);
  if (coder->key.failed) error_no_memory(coder->kept->error);
  return buffer_view(&coder->key);
}

static double cell_of_other(cell_coder *coder, value v) {
  cell_column *column = &coder->column;
  uint32_t known = coder->known.count, number = intern(&coder->known, key_of(coder, v));
  if (number == INTERN_NONE) error_no_memory(coder->kept->error);
  if (number == known && !coder->only_compares) {
    value *added = known || ARENA_PUSH(coder->kept, column->others, column->other_count)
                       ? ARENA_PUSH(coder->kept, column->others, column->other_count)
                       : nullptr;
    if (added) *added = value_keep(coder->kept, v);
    coder->has_other_number |= value_is_number(v);
  }
  return other_cell(failed(coder->kept->error) ? 0 : number + 1);
}

bool coder_takes_form(cell_coder *coder, vector_form form) {
  if (coder->only_compares && form == FORM_INTEGERS) form = FORM_REALS;
  if (coder->column.form == FORM_CODES) coder->column.form = form;
  return coder->column.form == form;
}

/* Doubles that are this large stand for integers that must meet their like among the others. */
static bool is_plain_cell(double number) {
  return !(fabs(number) >= EXACT_LIMIT) && cell_bits(number) != NEGATIVE_ZERO_BITS;
}

double cell_of_value(cell_coder *coder, value v) {
  if (v.type == VALUE_NULL) return other_cell(0);
  if (coder->only_compares) v = unite_numbers(v);
  double number;
  vector_form form = form_of_value(v, &number);
  bool is_plain = form != FORM_CODES && is_plain_cell(number) && coder_takes_form(coder, form);
  return is_plain ? number : cell_of_other(coder, v);
}

/* Gives whether all are plain. */
KERNEL bool copy_as_cells(const double *restrict numbers, double *restrict cells, int count) {
  int odd = 0;
  for (int i = 0; i < count; i++) {
    odd +=
        (__builtin_fabs(numbers[i]) >= EXACT_LIMIT) | (cell_bits(numbers[i]) == NEGATIVE_ZERO_BITS);
    cells[i] = numbers[i] == numbers[i] ? numbers[i] : other_cell(0);
  }
  return !odd;
}

double *cells_of_codes(cell_coder *coder, arena *a, const vector *v, vector_form form,
                       const uint16_t *codes, int count) {
  double *cells = arena_take(a, (size_t)count * sizeof *cells),
         *of_code = arena_take(a, (size_t)v->entry_count * sizeof *of_code);
  uint8_t *is_used = ARENA_ARRAY(a, uint8_t, v->entry_count);
  if (!cells || !of_code || !is_used) return nullptr;
  /* A batch of NULLs has a form, but says nothing of the column's. */
  bool is_copied = form != FORM_CODES && v->lowest <= v->highest &&
                   copy_as_cells(v->numbers, of_code, v->entry_count) &&
                   coder_takes_form(coder, form);
  for (int i = 0; !is_copied && i < count; i++) is_used[codes[i]] = 1;
  for (int i = 0; !is_copied && i < v->entry_count; i++) {
    time_room room;
    if (is_used[i])
      of_code[i] = cell_of_value(
          coder, form == FORM_CODES ? v->entries[i] : value_in_room(&room, form, v->numbers[i]));
  }
  for (int i = 0; i < count; i++) cells[i] = of_code[codes[i]];
  return failed(coder->kept->error) ? nullptr : cells;
}

bool coder_has_twins(cell_coder *coder, const double *cells, size_t count) {
  intern_table united = {};
  buffer firsts = {};
  bool has_twins = false;
  for (size_t i = 0; coder->has_other_number && i < count && !has_twins; i++) {
    time_room room;
    value v = cell_value(&coder->column, cells[i], &room);
    if (!value_is_number(v)) continue;
    uint32_t known = united.count, number = intern(&united, key_of(coder, unite_numbers(v)));
    if (number == known) buffer_add(&firsts, &cells[i], sizeof *cells);
    has_twins = number == INTERN_NONE || firsts.failed
                    ? !error_no_memory(coder->kept->error)
                    : cell_bits(buffer_doubles(&firsts)[number]) != cell_bits(cells[i]);
  }
  intern_free(&united);
  buffer_free(&firsts);
  return has_twins;
}

size_t coder_size(const cell_coder *coder) {
  return 2 * coder->known.bytes.size + (size_t)coder->known.slot_count * sizeof(uint64_t) +
         (size_t)coder->column.other_count * 2 * sizeof(value);
}

void coder_free(cell_coder *coder) {
  intern_free(&coder->known);
  buffer_free(&coder->key);
}
