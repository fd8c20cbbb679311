/* Prose, split at spaces, as the numbers of its words: a quarter of the size, and a search then
 * reads each distinct word once. The commonest take one byte, the others a page byte and a second.
 */
#include <stdlib.h>

#include "base/bytes.h"
#include "base/intern.h"
#include "base/unicode.h"
#include "index/vector.h"

enum { MOST_WORDS = 192 * 256, MOST_PIECES = 32 };

/* The number of the word at `*at`, which moves past it. */
static inline int take_word(const vector *v, const uint8_t **at) {
  int first = *(*at)++;
  int word =
      first < v->short_words ? first : v->short_words + (first - v->short_words) * 256 + *(*at)++;
  return word < v->entry_count ? word : 0;
}

typedef struct {
  uint8_t first, second; /* the second is 0 for a short word */
  bool is_long;
} word_bytes;

static inline word_bytes spell_word(const vector *v, int word) {
  int past = word - v->short_words;
  return past < 0 ? (word_bytes){(uint8_t)word, 0, false}
                  : (word_bytes){(uint8_t)(v->short_words + past / 256), (uint8_t)past, true};
}

typedef struct {
  intern_table distinct;
  buffer numbers; /* a uint16_t for each word in turn */
} splitter;

/* False if the text has a word for which there is no room. */
static bool split(splitter *s, text prose) {
  const char *at = prose.at, *end = at + prose.size;
  if (!buffer_reserve(&s->numbers, (prose.size + 1) * sizeof(uint16_t))) return false;
  uint16_t *numbers = (uint16_t *)(s->numbers.at + s->numbers.size), *next = numbers;
  for (;; at++) {
    const char *start = at;
    while (at < end && *at != ' ') at++;
    text word = {start, (size_t)(at - start)};
    uint32_t number = s->distinct.count < MOST_WORDS ? intern(&s->distinct, word)
                                                     : intern_find(&s->distinct, word);
    s->numbers.failed |= number == INTERN_NONE && s->distinct.count < MOST_WORDS;
    if (number == INTERN_NONE) return false;
    *next++ = (uint16_t)number;
    if (at == end) break;
  }
  s->numbers.size += (size_t)(next - numbers) * sizeof *next;
  return true;
}

static int descending(const void *a, const void *b) {
  uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left < right) - (left > right);
}

/* Orders the words by use, and rewrites `ends` from words to bytes. */
static bool renumber(arena *a, const splitter *s, vector *v, uint32_t *ends, int rows) {
  const uint16_t *numbers = (const uint16_t *)s->numbers.at;
  int count = v->entry_count = (int)s->distinct.count;
  uint64_t *by_use = ARENA_ARRAY(a, uint64_t, count);
  uint16_t *rank = ARENA_ARRAY(a, uint16_t, count);
  value *entries = ARENA_ARRAY(a, value, count);
  uint8_t *words = arena_take(a, 2 * (size_t)ends[rows] + 1), *next = words;
  if (!by_use || !rank || !entries || !words || !numbers) return false;
  for (int i = 0; i < count; i++) by_use[i] = (uint64_t)i;
  for (uint32_t i = 0; i < ends[rows]; i++) by_use[numbers[i]] += 1 << 16;
  qsort(by_use, (size_t)count, sizeof *by_use, descending);
  for (int i = 0; i < count; i++) {
    text word = intern_key(&s->distinct, (uint16_t)by_use[i]);
    rank[(uint16_t)by_use[i]] = (uint16_t)i;
    entries[i] = text_value((text){arena_copy(a, word), word.size});
  }
  v->short_words = count <= 256 ? 256 : 256 - (count - 256 + 254) / 255;
  for (uint32_t row = 1, i = 0; row <= (uint32_t)rows; row++) {
    for (; i < ends[row]; i++) {
      word_bytes word = spell_word(v, rank[numbers[i]]);
      next[0] = word.first, next[1] = word.second;
      next += 1 + word.is_long;
    }
    ends[row] = (uint32_t)(next - words);
  }
  v->entries = entries, v->words = words, v->word_ends = ends;
  return !failed(a->error);
}

vector *vector_to_words(arena *a, const vector *v, int rows) {
  vector *words = ARENA_NEW(a, vector);
  uint32_t *ends = ARENA_ARRAY(a, uint32_t, rows + 1);
  uint8_t *unstored = ARENA_ARRAY(a, uint8_t, rows);
  if (!words || !ends || !unstored) return nullptr;
  splitter s = {};
  split(&s, TEXT(""));
  s.numbers.size = 0;
  for (int i = 0; i < rows; i++) {
    value cell = v->entries[v->codes[i]];
    unstored[i] = (v->unstored && v->unstored[i]) ||
                  (cell.type != VALUE_NULL && (cell.type != VALUE_TEXT || !split(&s, cell.bytes)));
    if (unstored[i]) words->unstored = unstored;
    ends[i + 1] = (uint32_t)(s.numbers.size / sizeof(uint16_t));
  }
  words->form = FORM_WORDS;
  bool ok = s.numbers.failed ? error_no_memory(a->error) : renumber(a, &s, words, ends, rows);
  intern_free(&s.distinct);
  buffer_free(&s.numbers);
  return ok ? words : nullptr;
}

value words_at(arena *a, const vector *v, int row) {
  const uint8_t *start = v->words + v->word_ends[row], *end = v->words + v->word_ends[row + 1];
  size_t size = 0;
  for (const uint8_t *at = start; at < end;) size += v->entries[take_word(v, &at)].bytes.size + 1;
  char *prose = size ? arena_take(a, size) : nullptr, *next = prose;
  for (const uint8_t *at = start; prose && at < end; *next++ = ' ') {
    text word = v->entries[take_word(v, &at)].bytes;
    memcpy(next, word.at, word.size);
    next += word.size;
  }
  return prose ? text_value((text){prose, size - 1}) : NULL_VALUE;
}

int64_t words_total(const vector *v, int row, const uint32_t *weights) {
  int64_t total = 0;
  for (const uint8_t *at = v->words + v->word_ends[row], *end = v->words + v->word_ends[row + 1];
       at < end;)
    total += weights[take_word(v, &at)];
  return total;
}

const vector *words_fill_nulls(arena *a, const vector *v, int rows) {
  int empty = 0;
  while (empty < v->entry_count && v->entries[empty].bytes.size) empty++;
  if (empty == v->entry_count) return nullptr;
  vector *filled = ARENA_NEW(a, vector);
  uint32_t *ends = ARENA_ARRAY(a, uint32_t, rows + 1);
  uint8_t *words = ARENA_ARRAY(a, uint8_t, v->word_ends[rows] + 2 * (size_t)rows + 1);
  if (!filled || !ends || !words) return nullptr;
  word_bytes nothing = spell_word(v, empty);
  for (int i = 0; i < rows; i++) {
    uint32_t size = v->word_ends[i + 1] - v->word_ends[i];
    words[ends[i]] = nothing.first, words[ends[i] + 1] = nothing.second;
    memcpy(words + ends[i], v->words + v->word_ends[i], size);
    ends[i + 1] = ends[i] + (size ? size : 1u + nothing.is_long);
  }
  *filled = *v;
  filled->words = words, filled->word_ends = ends;
  return filled;
}

static text folded(buffer *scratch, text source, folding fold) {
  if (fold == FOLD_NONE) return source;
  scratch->size = 0;
  if (fold == FOLD_UNICODE) unicode_fold(scratch, source);
  for (size_t i = 0; fold == FOLD_ASCII && i < source.size; i++)
    buffer_char(scratch, ascii_lower(source.at[i]));
  return buffer_view(scratch);
}

/* A needle split at spaces matches a run of words: one that ends with its first piece, its middle
 * pieces exactly, and one that starts with its last. Gives a bit for each piece that `word` can be.
 */
static uint32_t pieces_matched(text word, const text *pieces, int count) {
  if (count == 1)
    return !pieces[0].size || memmem(word.at, word.size, pieces[0].at, pieces[0].size);
  uint32_t bits = 0;
  for (int i = 0; i < count; i++) {
    text piece = pieces[i];
    bool fits = i && i + 1 < count ? word.size == piece.size : word.size >= piece.size;
    if (fits &&
        text_equal((text){i ? word.at : word.at + word.size - piece.size, piece.size}, piece))
      bits |= 1u << i;
  }
  return bits;
}

/* Most words are ASCII and lack some letter of every piece, which rules them out before any
 * folding. */
static inline uint64_t letters_of(text word) {
  uint64_t letters = 0;
  for (size_t i = 0; i < word.size; i++)
    letters |= word.at[i] & 0x80 ? UINT64_MAX : UINT64_C(1) << (word.at[i] & 31);
  return letters;
}

static void match_words(const vector *v, const text *pieces, int count, folding fold,
                        buffer *scratch, uint32_t *matches) {
  uint64_t needed[MOST_PIECES];
  for (int k = 0; k < count; k++) needed[k] = letters_of(pieces[k]);
  for (int i = 0; i < v->entry_count; i++) {
    uint64_t letters = letters_of(v->entries[i].bytes);
    bool may_match = false;
    for (int k = 0; k < count; k++) may_match |= !(needed[k] & ~letters);
    if (may_match)
      matches[i] = pieces_matched(folded(scratch, v->entries[i].bytes, fold), pieces, count);
  }
}

static bool row_holds(const vector *v, int row, const uint32_t *matches, int piece_count) {
  uint32_t under_way = 0, complete = 0;
  for (const uint8_t *at = v->words + v->word_ends[row], *end = v->words + v->word_ends[row + 1];
       at < end;)
    complete |= under_way = (under_way << 1 | 1) & matches[take_word(v, &at)];
  return complete >> (piece_count - 1) & 1;
}

/* The piece whose commonest word is the rarest. Words are in order of use. */
static int rarest_piece(const vector *v, const uint32_t *matches, int piece_count) {
  uint32_t unmet = (uint32_t)((UINT64_C(1) << piece_count) - 1);
  for (int word = 0; word < v->entry_count && unmet & ~matches[word]; word++)
    unmet &= ~matches[word];
  return __builtin_ctz(unmet);
}

KERNEL void flag_spelling(const uint8_t *restrict words, uint8_t *restrict flags, size_t size,
                          uint8_t first, uint8_t second, uint8_t second_mask) {
  for (size_t i = 0; i < size; i++)
    flags[i] |= (words[i] == first) & ((words[i + 1] & second_mask) == second);
}

/* Up to this many words are each looked for in turn; more, all at once through a table. */
enum { FEW_WORDS = 12, STRIDE = 4096 };

static void flag_words(const vector *v, const int *sought, int count, const uint8_t *restrict pairs,
                       size_t start, size_t size, uint8_t *restrict flags) {
  const uint8_t *bytes = v->words + start;
  for (size_t i = 0; pairs && i < size; i++) flags[i] = pairs[bytes_at(bytes + i, 2)];
  if (!pairs) memset(flags, 0, size);
  for (int i = 0; !pairs && i < count; i++) {
    word_bytes word = spell_word(v, sought[i]);
    flag_spelling(bytes, flags, size, word.first, word.second, word.is_long ? 0xFF : 0);
  }
}

/* The rows that may have a word for the piece. A match out of step with the words is harmless. */
static uint8_t *find_candidates(arena *a, const vector *v, const uint32_t *matches, int piece,
                                int rows) {
  int sought[FEW_WORDS], count = 0, row = 0;
  for (int word = 0; word < v->entry_count; word++)
    if (matches[word] >> piece & 1 && count++ < FEW_WORDS) sought[count - 1] = word;
  uint8_t *candidates = ARENA_ARRAY(a, uint8_t, rows),
          *pairs = count > FEW_WORDS ? ARENA_ARRAY(a, uint8_t, 1 << 16) : nullptr, flags[STRIDE];
  if (!candidates || (count > FEW_WORDS && !pairs)) return nullptr;
  for (int word = 0; pairs && word < v->entry_count; word++) {
    if (!(matches[word] >> piece & 1)) continue;
    word_bytes spelled = spell_word(v, word);
    for (int second = spelled.second; second <= (spelled.is_long ? spelled.second : 255); second++)
      pairs[second << 8 | spelled.first] = 1;
  }
  for (size_t start = 0, total = v->word_ends[rows]; count && start < total; start += STRIDE) {
    size_t size = total - start < STRIDE ? total - start : STRIDE;
    flag_words(v, sought, count, pairs, start, size, flags);
    for (const uint8_t *flag = flags; (flag = memchr(flag, 1, size - (size_t)(flag - flags)));
         flag++) {
      while (v->word_ends[row + 1] <= start + (size_t)(flag - flags)) row++;
      candidates[row] = 1;
    }
  }
  return candidates;
}

bool words_restrict(arena *a, const vector *v, text needle, folding fold, bool wanted,
                    uint8_t *mask, int rows) {
  buffer scratch = {};
  text pieces[MOST_PIECES], rest = folded(&scratch, needle, fold);
  const char *at = arena_copy(a, rest), *end = at ? at + rest.size : nullptr;
  int count = 0;
  for (; at && at <= end && count < MOST_PIECES; at += pieces[count++].size + 1) {
    const char *space = memchr(at, ' ', (size_t)(end - at));
    pieces[count] = (text){at, (size_t)((space ? space : end) - at)};
  }
  uint32_t *matches = at > end ? ARENA_ARRAY(a, uint32_t, v->entry_count) : nullptr;
  if (matches) match_words(v, pieces, count, fold, &scratch, matches);
  if (scratch.failed) error_no_memory(a->error);
  buffer_free(&scratch);
  const uint8_t *candidates =
      matches ? find_candidates(a, v, matches, rarest_piece(v, matches, count), rows) : nullptr;
  if (!candidates) return false;
  for (int i = 0; i < rows; i++) {
    bool holds = (candidates[i] & mask[i]) && row_holds(v, i, matches, count);
    mask[i] &= (holds == wanted) & !words_are_null(v, i);
  }
  return true;
}
