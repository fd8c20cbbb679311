/* A vector as stored bytes. docs/index.md describes the format. */
#include <math.h>

#include "base/bytes.h"
#include "index/vector.h"

enum { PACKED_DENSE, PACKED_SPARSE, PACKED_ASCENDING };
enum { TAG_HEX = VALUE_BLOB + 1, TAG_SHORT_TEXT, LONGEST_SHORT_TEXT = 255 - TAG_SHORT_TEXT };
enum { RAW_DOUBLES = 255 };

static const double SCALES[] = {1, 1e3, 1e6, 1e9};

static void pack(buffer *out, const uint64_t *items, int count) {
  uint64_t bits = 0;
  int present = 0, width = 0;
  bool ascends = true;
  for (int i = 0; i < count; i++)
    bits |= items[i], present += items[i] != 0, ascends &= items[i] == (uint64_t)i + 1;
  while (width < 8 && bits >> 8 * width) width++;
  int layout = ascends                                     ? PACKED_ASCENDING
               : present * (width + 2) + 2 < count * width ? PACKED_SPARSE
                                                           : PACKED_DENSE;
  bytes_put(out, (uint64_t)(layout << 4 | width), 1);
  if (layout == PACKED_SPARSE) bytes_put(out, (uint64_t)present, 2);
  /* Each item is written whole, and the next overwrites the bytes that it does not need. */
  for (int i = 0; layout != PACKED_ASCENDING && i < count; i++) {
    if (layout == PACKED_SPARSE && !items[i]) continue;
    if (layout == PACKED_SPARSE) bytes_put(out, (uint64_t)i, 2);
    bytes_put(out, items[i], 8);
    out->size -= out->failed ? 0 : (size_t)(8 - width);
  }
}

/* All but the last few are read as whole words, which is one instruction at any width. */
static inline void unpack_dense(const char *restrict bytes, uint64_t *restrict items, int count,
                                int width) {
  int i = 0;
  for (; width & (width - 1) && i + 8 < count; i++)
    items[i] = bytes_at(bytes + (size_t)i * (size_t)width, 8) & ~(UINT64_MAX << 8 * width);
  for (; i < count; i++) items[i] = bytes_at(bytes + (size_t)i * (size_t)width, width);
}

/* Gives the layout. */
KERNEL int unpack(byte_reader *in, uint64_t *items, int count) {
  int header = (int)bytes_get(in, 1), layout = header >> 4, width = header & 15;
  in->overran |= width > 8 || layout > PACKED_ASCENDING;
  if (layout != PACKED_DENSE || in->overran) {
    uint64_t step = layout == PACKED_ASCENDING;
    for (int i = 0; i < count; i++) items[i] = (uint64_t)(i + 1) & -step;
    for (uint64_t left = layout == PACKED_SPARSE ? bytes_get(in, 2) : 0; left && !in->overran;
         left--) {
      uint64_t place = bytes_get(in, 2);
      if (!(in->overran |= place >= (uint64_t)count)) items[place] = bytes_get(in, width);
    }
    return layout;
  }
  const char *bytes = bytes_take(in, (uint64_t)count * (uint64_t)width).at;
  /* A constant width lets the compiler turn each load into one or two instructions. */
  switch (in->overran ? 0 : width) {
  case 0: unpack_dense(bytes, items, count, 0); break;
  case 1: unpack_dense(bytes, items, count, 1); break;
  case 2: unpack_dense(bytes, items, count, 2); break;
  case 3: unpack_dense(bytes, items, count, 3); break;
  case 4: unpack_dense(bytes, items, count, 4); break;
  case 5: unpack_dense(bytes, items, count, 5); break;
  case 8: unpack_dense(bytes, items, count, 8); break;
  default: unpack_dense(bytes, items, count, width);
  }
  return layout;
}

static bool is_hex_id(text bytes) {
  for (size_t i = 0; i < bytes.size; i++)
    if (!is_digit(bytes.at[i]) && (bytes.at[i] < 'a' || bytes.at[i] > 'f')) return false;
  return bytes.size == 16;
}

static void put_entry(buffer *out, value entry) {
  uint64_t bits = 0;
  if (entry.type == VALUE_TEXT && entry.bytes.size == 16 && is_hex_id(entry.bytes)) {
    for (int i = 0; i < 16; i++) bits = bits << 4 | (uint64_t)hex_digit(entry.bytes.at[i]);
    buffer_char(out, TAG_HEX);
    bytes_put(out, bits, 8);
  } else if (entry.type == VALUE_TEXT && entry.bytes.size <= LONGEST_SHORT_TEXT) {
    buffer_char(out, (char)(TAG_SHORT_TEXT + entry.bytes.size));
    buffer_text(out, entry.bytes);
  } else {
    buffer_char(out, (char)entry.type);
    if (value_is_number(entry)) memcpy(&bits, &entry.integer, sizeof bits), bytes_put(out, bits, 8);
    if (entry.type >= VALUE_TEXT) bytes_put_text(out, entry.bytes);
  }
}

static value get_hex_id(arena *a, uint64_t bits) {
  char *digits = arena_take(a, 16);
  for (int i = 0; digits && i < 16; i++) digits[i] = "0123456789abcdef"[bits >> (60 - 4 * i) & 15];
  return digits ? text_value((text){digits, 16}) : NULL_VALUE;
}

static value get_entry(arena *a, byte_reader *in) {
  int tag = (int)bytes_get(in, 1);
  if (tag == TAG_HEX) return get_hex_id(a, bytes_get(in, 8));
  value entry = {.type = tag >= TAG_SHORT_TEXT ? VALUE_TEXT : (value_type)tag};
  if (value_is_number(entry)) entry.integer = (int64_t)bytes_get(in, 8);
  in->overran |= entry.type == VALUE_REAL && isnan(entry.real);
  if (entry.type < VALUE_TEXT) return entry;
  entry.bytes =
      tag >= TAG_SHORT_TEXT ? bytes_take(in, (uint64_t)(tag - TAG_SHORT_TEXT)) : bytes_get_text(in);
  return (entry.bytes.at = arena_copy(a, entry.bytes)) ? entry : NULL_VALUE;
}

static bool is_whole_at(const vector *v, int rows, double scale) {
  for (int i = 0; i < rows; i++) {
    double number = v->numbers[i], scaled = rint(number * scale);
    if (!isnan(number) && (!(fabs(scaled) < EXACT_LIMIT) || scaled / scale != number ||
                           (number == 0 && signbit(number))))
      return false;
  }
  return true;
}

/* Most reals here are latencies, scores and prices, which are small integers at some scale. */
static void encode_numbers(buffer *out, const vector *v, int rows, uint64_t *items) {
  size_t scale = 0;
  while (v->form == FORM_REALS && scale < COUNT_OF(SCALES) && !is_whole_at(v, rows, SCALES[scale]))
    scale++;
  bool is_raw = scale == COUNT_OF(SCALES);
  double lowest = INFINITY;
  for (int i = 0; i < rows; i++) lowest = v->numbers[i] < lowest ? v->numbers[i] : lowest;
  int64_t base = is_raw || lowest == INFINITY ? 0 : llrint(lowest * SCALES[scale]) - 1;
  for (int i = 0; i < rows; i++) {
    memcpy(&items[i], &v->numbers[i], sizeof *items);
    items[i] = isnan(v->numbers[i]) ? 0
               : is_raw ? ~items[i]
                        : (uint64_t)((int64_t)rint(v->numbers[i] * SCALES[scale]) - base);
  }
  bytes_put(out, is_raw ? RAW_DOUBLES : scale, 1);
  bytes_put(out, (uint64_t)base, 8);
}

static inline double as_double(uint64_t bits) {
  double number;
  memcpy(&number, &bits, sizeof number);
  return number;
}

/* Each half of an integer is planted in the bits of a double, since that has vector instructions
 * on every processor, and a cast from 64 bits does not. */
KERNEL void to_numbers(const uint64_t *restrict items, uint64_t base, double scale,
                       double *restrict numbers, int rows) {
  for (int i = 0; i < rows; i++) {
    uint64_t whole = base + items[i];
    double upper = as_double(whole >> 32 ^ 0x4530000080000000u) - (0x1p84 + 0x1p63 + 0x1p52),
           number = upper + as_double((whole & UINT32_MAX) | 0x4330000000000000u);
    numbers[i] = items[i] ? number : NAN;
  }
  for (int i = 0; scale != 1 && i < rows; i++) numbers[i] /= scale;
}

static vector *decode_numbers(arena *a, byte_reader *in, vector_form form, int rows,
                              uint64_t *items) {
  uint64_t scale = bytes_get(in, 1), base = bytes_get(in, 8);
  bool is_ascending = unpack(in, items, rows) == PACKED_ASCENDING;
  double *numbers = arena_take(a, (size_t)rows * sizeof *numbers);
  if (!numbers || (form != FORM_REALS && scale) ||
      (scale >= COUNT_OF(SCALES) && scale != RAW_DOUBLES))
    return nullptr;
  for (int i = 0; scale == RAW_DOUBLES && i < rows; i++) numbers[i] = as_double(~items[i]);
  if (scale != RAW_DOUBLES) to_numbers(items, base, SCALES[scale], numbers, rows);
  vector *v = vector_of_numbers(a, form, numbers, rows);
  bool is_in_range =
      v && (form == FORM_REALS ||
            (v->lowest > (form == FORM_TIMES ? -1 : -EXACT_LIMIT) && v->highest < EXACT_LIMIT));
  if (is_in_range) v->is_tight = true, v->is_sequence = form == FORM_INTEGERS && is_ascending;
  return is_in_range ? v : nullptr;
}

void vector_encode(buffer *out, const vector *v, int rows, arena *scratch) {
  uint64_t *items = ARENA_ARRAY(scratch, uint64_t, rows);
  if (!items) return;
  bytes_put(out, v->form, 1);
  bytes_put(out, v->unstored != nullptr, 1);
  for (int i = 0; v->unstored && i < rows; i += 8) {
    uint64_t bits = 0;
    for (int k = 0; k < 8 && i + k < rows; k++) bits |= (uint64_t)v->unstored[i + k] << k;
    bytes_put(out, bits, 1);
  }
  if (is_numeric(v)) {
    encode_numbers(out, v, rows, items);
  } else {
    bytes_put(out, (uint64_t)v->entry_count, 4);
    for (int i = 0; i < v->entry_count; i++) put_entry(out, v->entries[i]);
    for (int i = 0; i < rows; i++)
      items[i] = v->form == FORM_CODES ? v->codes[i] : v->word_ends[i + 1] - v->word_ends[i];
  }
  pack(out, items, rows);
  if (v->form != FORM_WORDS) return;
  bytes_put(out, (uint64_t)v->short_words, 2);
  buffer_add(out, v->words, v->word_ends[rows]);
}

static vector *decode_words(arena *a, byte_reader *in, vector *v, int rows, const uint64_t *sizes) {
  uint32_t *ends = ARENA_ARRAY(a, uint32_t, rows + 1);
  v->short_words = (int)bytes_get(in, 2);
  for (int i = 0; ends && i < rows; i++) {
    if (sizes[i] > in->rest.size - ends[i]) return nullptr;
    ends[i + 1] = ends[i] + (uint32_t)sizes[i];
  }
  v->word_ends = ends;
  /* The copy's NUL lets a scan look one byte past the last. */
  v->words = ends ? (const uint8_t *)arena_copy(a, bytes_take(in, ends[rows])) : nullptr;
  for (int i = 0; i < v->entry_count; i++)
    if (v->entries[i].type != VALUE_TEXT) return nullptr;
  return v->words && v->short_words <= 256 ? v : nullptr;
}

/* False if a code has no entry. */
KERNEL bool to_codes(const uint64_t *restrict items, uint64_t entry_count, uint16_t *restrict codes,
                     int rows) {
  uint64_t signs = 0;
  for (int i = 0; i < rows; i++)
    codes[i] = (uint16_t)items[i], signs |= items[i] | (entry_count - 1 - items[i]);
  return !(signs >> 63);
}

static vector *decode_entries(arena *a, byte_reader *in, vector_form form, int rows,
                              uint64_t *items) {
  uint64_t count = bytes_get(in, 4);
  value *entries = count && count <= MOST_ENTRIES && count <= in->rest.size
                       ? arena_take(a, count * sizeof *entries)
                       : nullptr;
  for (uint64_t i = 0; entries && i < count; i++) entries[i] = get_entry(a, in);
  unpack(in, items, rows);
  vector *v = entries && !in->overran ? ARENA_NEW(a, vector) : nullptr;
  if (!v) return nullptr;
  *v = (vector){.form = form, .entries = entries, .entry_count = (int)count};
  if (form == FORM_WORDS) return decode_words(a, in, v, rows, items);
  uint16_t *codes = arena_take(a, (size_t)rows * sizeof *codes);
  v->codes = codes;
  return codes && to_codes(items, count, codes, rows) ? v : nullptr;
}

vector *vector_decode(arena *a, text stored, int rows) {
  byte_reader in = {stored, false};
  uint64_t form = bytes_get(&in, 1), *items = sqlite3_malloc64((size_t)rows * sizeof *items + 1);
  if (!items) return error_no_memory(a->error), nullptr;
  text bits = bytes_take(&in, bytes_get(&in, 1) ? ((uint64_t)rows + 7) / 8 : 0);
  uint8_t *unstored = bits.size ? arena_take(a, (size_t)rows) : nullptr;
  for (int i = 0; unstored && i < rows; i++) unstored[i] = (uint8_t)bits.at[i / 8] >> i % 8 & 1;
  vector *v = nullptr;
  if (form == FORM_CODES || form == FORM_WORDS)
    v = decode_entries(a, &in, (vector_form)form, rows, items);
  else if (form < FORM_WORDS)
    v = decode_numbers(a, &in, (vector_form)form, rows, items);
  sqlite3_free(items);
  if (!v || in.overran || in.rest.size || failed(a->error)) return nullptr;
  v->unstored = unstored;
  return v;
}
