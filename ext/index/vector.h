/* One column of up to CHUNK_ROWS rows, in the forms that the kernels work on. */
#ifndef INDEX_VECTOR_H
#define INDEX_VECTOR_H

#include "base/arena.h"
#include "base/time_bounds.h"

enum { CHUNK_ROWS = 1 << 14, MOST_ENTRIES = 1 << 16 };

/* Doubles hold every integer below this, with a bit to spare for halves. */
constexpr double EXACT_LIMIT = 0x1p52;

/* A loop that gains from wider registers is compiled twice, and the loader picks. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define KERNEL [[gnu::target_clones("avx2", "default")]] static
#else
#define KERNEL static
#endif

typedef enum {
  FORM_CODES, /* row i is entries[codes[i]] */
  FORM_INTEGERS,
  FORM_REALS,
  FORM_TIMES, /* microseconds, which stand for the stored spelling */
  FORM_WORDS, /* text, as the numbers of its words in `entries` */
} vector_form;

typedef struct {
  vector_form form;
  const uint8_t *unstored; /* 1 for each row whose value only the table has; NULL if none */

  const uint16_t *codes;
  const value *entries;
  int entry_count;

  const double *numbers; /* NaN for NULL */
  double lowest,
      highest; /* no value that matters lies outside; in the wrong order if all are NULL */
  bool has_null;
  bool is_tight;    /* some row has each bound */
  bool is_sequence; /* each is one more than the last */
  double stride;    /* if above 1, integers differ by multiples of this */

  const uint8_t *words;
  const uint32_t *word_ends; /* row i has the bytes from word_ends[i] to word_ends[i + 1] */
  int short_words;           /* how many of the words take one byte */
} vector;

static inline bool is_numeric(const vector *v) {
  return v->form >= FORM_INTEGERS && v->form <= FORM_TIMES;
}
static inline bool is_number_form(const vector *v) {
  return v && (v->form == FORM_INTEGERS || v->form == FORM_REALS);
}
static inline bool is_uniform(const vector *v) {
  return v->form == FORM_CODES && v->entry_count == 1;
}

static inline double *buffer_doubles(const buffer *b) {
  return (double *)b->at;
}

extern const uint16_t ALL_ZERO[CHUNK_ROWS];

/* Each gives NULL if memory ran out. A `mask` has a 1 for each row that matters; the others get
 * some valid value. */
vector *vector_of_constant(arena *a, value constant);
vector *vector_of_codes(arena *a, const uint16_t *codes, const value *entries, int entry_count);
/* One entry a row. */
vector *vector_of_values(arena *a, const value *values, int rows);
vector *vector_with_bounds(arena *a, vector_form form, const double *numbers, double lowest,
                           double highest, bool has_null);
/* Finds the bounds. */
vector *vector_of_numbers(arena *a, vector_form form, const double *numbers, int rows);
/* `v` as numbers, if its entries are all integers, all reals or all times; else `v` itself. */
const vector *vector_narrow(arena *a, const vector *v, int rows);
/* `v` as codes. Times within one multiple of `time_step` microseconds, unless that is 0, may share
 * the entry of any one of them. */
const vector *vector_to_codes(arena *a, const vector *v, const uint8_t *mask, int rows,
                              int64_t time_step);

/* The same without making entries for numbers, whose `*form` it gives: code i stands for
 * numbers[i]. One number may have several codes. */
const vector *vector_to_bare_codes(arena *a, const vector *v, const uint8_t *mask, int rows,
                                   vector_form *form);

/* The numeric form that holds the value exactly, or else FORM_CODES. */
vector_form form_of_value(value entry, double *number);
value value_in_room(time_room *room, vector_form form, double number);
/* Text is built in the arena. */
value value_of_number(arena *a, vector_form form, double number);
value vector_at(arena *a, const vector *v, int row);

/* The positions of a mask's ones. `positions` has room for every row. Gives how many. */
int mask_positions(const uint8_t *mask, int rows, uint16_t *positions);
int mask_count(const uint8_t *mask, int rows);

/* The combinations of some vectors in code form, among some rows. */
typedef struct {
  const vector *const *parts;
  int part_count, count;
  const uint16_t *of_row;
  const uint16_t *sizes;     /* how many of the rows have each, which may be none */
  const uint16_t *first_row; /* of each; NULL if a combination's number is made of its codes */
} combinations;

/* With no `positions` there are no `sizes`; that is only for parts with few entries. */
bool vector_combine(arena *a, const vector *const *parts, int part_count, const uint16_t *positions,
                    int selected, int rows, combinations *result);
/* How many of the rows have each of `count` codes. */
uint16_t *count_codes(arena *a, const uint16_t *codes, int count, const uint16_t *positions,
                      int selected);

/* The combinations that some row has; all of them, if there are no sizes. */
typedef struct {
  int count;
  const uint16_t *numbers, *sizes; /* `sizes` is by number */
  const uint16_t **codes;          /* in each part */
} occurring;

bool combinations_occurring(arena *a, const combinations *c, occurring *result);
/* Four counters or sums for each of few codes, so that neighbouring rows with one code do not wait
 * for each other. */
static inline int lanes_for(int code_count, int rows) {
  return code_count * 8 <= rows ? 4 : 1;
}

/* codec.c. Decoding checks everything, and gives NULL for bytes that are damaged. */
void vector_encode(buffer *out, const vector *v, int rows, arena *scratch);
vector *vector_decode(arena *a, text stored, int rows);

/* words.c */
/* `v`, whose entries are text or NULL, as words. Rows that do not fit become unstored. */
vector *vector_to_words(arena *a, const vector *v, int rows);
value words_at(arena *a, const vector *v, int row);
static inline bool words_are_null(const vector *v, int row) {
  return v->word_ends[row] == v->word_ends[row + 1];
}
/* The sum over a row's words, given a weight for each entry. */
int64_t words_total(const vector *v, int row, const uint32_t *weights);
/* With empty text for each NULL. NULL with no error if no word is empty. */
const vector *words_fill_nulls(arena *a, const vector *v, int rows);
typedef enum { FOLD_NONE, FOLD_UNICODE, FOLD_ASCII } folding;
/* Keeps the rows of `mask` that are not NULL and for which holding the needle is `wanted`. False,
 * with nothing changed, for a needle of too many words. */
bool words_restrict(arena *a, const vector *v, text needle, folding fold, bool wanted,
                    uint8_t *mask, int rows);

#endif
