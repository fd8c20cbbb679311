/* Any value in eight bytes, for the keys and results of groups, which may be millions. A cell is a
 * number of its column's form, or a NaN whose low bits give a place among the column's `others`.
 * Place 0 is NULL. Cells are equal if their bits are. */
#ifndef INDEX_CELLS_H
#define INDEX_CELLS_H

#include "base/intern.h"
#include "index/vector.h"

#define NULL_CELL_BITS UINT64_C(0x7FF8000000000000)

typedef struct {
  vector_form form; /* FORM_CODES if no cell is a number */
  const double *cells;
  value *others;
  int other_count;
} cell_column;

/* Makes one column's cells. Start it with {.kept}, or with {.only_compares, .kept}. */
typedef struct {
  bool only_compares; /* no value is kept, and 1 and 1.0 get one cell */
  arena *kept;
  cell_column column;
  intern_table known;
  buffer key;
  bool has_other_number;
} cell_coder;

static inline uint64_t cell_bits(double cell) {
  uint64_t bits;
  memcpy(&bits, &cell, sizeof bits);
  return bits;
}

static inline double other_cell(uint32_t place) {
  uint64_t bits = NULL_CELL_BITS | place;
  double cell;
  memcpy(&cell, &bits, sizeof cell);
  return cell;
}

/* A time's text is built in `room`. */
value cell_value(const cell_column *column, double cell, time_room *room);
/* Some of a column's cells; it may point to them. */
const vector *cells_to_vector(arena *a, const cell_column *column, const double *cells, int rows);

/* A lack of memory is recorded in `kept`. */
double cell_of_value(cell_coder *coder, value v);
/* Whether numbers of this form are cells as they stand, but for the sign of a zero or a NaN. */
bool coder_takes_form(cell_coder *coder, vector_form form);
/* The cells for some codes of a vector that vector_to_bare_codes() has made from one of `form`. */
double *cells_of_codes(cell_coder *coder, arena *a, const vector *v, vector_form form,
                       const uint16_t *codes, int count);
/* Whether two of the cells differ, though SQL finds their values equal, as it does 1 and 1.0. */
bool coder_has_twins(cell_coder *coder, const double *cells, size_t count);
size_t coder_size(const cell_coder *coder);
void coder_free(cell_coder *coder);

/* Bytes that are equal for equal values of one type. */
void write_value_key(buffer *key, value v);

#endif
