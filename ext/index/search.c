/* Conditions that search text: LIKE, GLOB, and the filters' `in`. */
#include "base/unicode.h"
#include "index/plan.h"

bool is_search(const expr *e) {
  return e->arguments.count == 2 &&
         (is_call(e, "spans_contains") || (e->kind == EXPR_LIKE && word_in(e->name, "like glob")));
}

static bool search_entries(batch *rows, const vector *v, text needle, bool wanted, uint8_t *mask) {
  uint8_t *kept = ARENA_ARRAY(rows->arena, uint8_t, v->entry_count);
  buffer folded = {}, scratch = {};
  bool is_all_text = kept;
  unicode_fold(&folded, needle);
  for (int i = 0; is_all_text && i < v->entry_count; i++) {
    if (v->entries[i].type == VALUE_NULL || !(is_all_text = v->entries[i].type == VALUE_TEXT))
      continue;
    kept[i] = unicode_contains(v->entries[i].bytes, buffer_view(&folded), &scratch) == wanted;
  }
  if (folded.failed || scratch.failed) error_no_memory(rows->arena->error);
  buffer_free(&folded);
  buffer_free(&scratch);
  if (is_all_text) keep_entries(rows, v, kept, mask);
  return is_all_text;
}

/* The longest stretch of a pattern that stands for itself. */
static text longest_literal(text pattern, bool is_glob) {
  text longest = {pattern.at, 0};
  for (size_t start = 0, i = 0; i <= pattern.size; i++) {
    char c = i < pattern.size ? pattern.at[i] : 0;
    if (c && !strchr(is_glob ? "*?[" : "%_", c)) continue;
    if (i - start > longest.size) longest = (text){pattern.at + start, i - start};
    if (!c || c == '[') break;
    start = i + 1;
  }
  return longest;
}

/* Patterns match characters. Those are their bytes only in UTF-8, and SQLite reads U+FFFE and
 * U+FFFF as U+FFFD. */
static bool matches_as_bytes(const vector *v, text literal) {
  bool is_ascii = true;
  for (size_t i = 0; i < literal.size; i++) is_ascii &= !(literal.at[i] & 0x80);
  if (is_ascii) return true;
  bool is_valid = unicode_is_valid(literal) && !memmem(literal.at, literal.size, "\xEF\xBF", 2);
  for (int i = 0; is_valid && i < v->entry_count; i++)
    is_valid = unicode_is_valid(v->entries[i].bytes);
  return is_valid;
}

/* Only rows that hold its longest literal can match. If there is more to the pattern than that,
 * SQLite is asked about those. */
static bool match_pattern(batch *rows, node *n, const vector **inputs, bool wanted,
                          uint8_t *restrict mask) {
  bool is_glob = same_name(n->sql->name, "glob"), wants_match = wanted != n->sql->negated;
  text pattern = n->inputs[1]->constant.bytes, literal = longest_literal(pattern, is_glob);
  char any = is_glob ? '*' : '%';
  folding fold = is_glob ? FOLD_NONE : FOLD_ASCII;
  if (!matches_as_bytes(inputs[0], literal)) return false;
  if (pattern.size == literal.size + 2 && pattern.at[0] == any &&
      pattern.at[pattern.size - 1] == any)
    return words_restrict(rows->arena, inputs[0], literal, fold, wants_match, mask, rows->rows);
  uint8_t *restrict holding = mask_copy(rows, mask);
  if (!holding || !words_restrict(rows->arena, inputs[0], literal, fold, true, holding, rows->rows))
    return false;
  for (int i = 0; i < rows->rows; i++) mask[i] &= !wants_match & !holding[i];
  if (!keep_nulls(rows, inputs[0], false, mask) ||
      !keep_truth(rows, evaluate_in_sql(rows, n, inputs, holding), wanted, holding))
    return false;
  for (int i = 0; i < rows->rows; i++) mask[i] |= holding[i];
  return true;
}

bool search_restrict(batch *rows, node *n, const vector **inputs, bool wanted, uint8_t *mask) {
  const vector *v = inputs[0];
  if (!is_text_node(n->inputs[1])) return false;
  text needle = n->inputs[1]->constant.bytes;
  if (n->sql->kind == EXPR_LIKE)
    return v->form == FORM_WORDS && match_pattern(rows, n, inputs, wanted, mask);
  if (v->form == FORM_CODES) return search_entries(rows, v, needle, wanted, mask);
  return v->form == FORM_WORDS &&
         words_restrict(rows->arena, v, needle, FOLD_UNICODE, wanted, mask, rows->rows);
}
