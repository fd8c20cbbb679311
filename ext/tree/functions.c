/* The tree layer's list of SQL names, and the glue that they share. */
#include "tree/source.h"
#include "tree/tree.h"

const registration TREE_REGISTRATIONS[] = {
    {"spans_tree", 0, 0, 0, nullptr, &SPANS_TREE_MODULE},
    {"cumulative_errors", 1, 1, 0, cumulative_errors_function, nullptr},
    {"cumulative_tokens", 1, 2, 0, cumulative_tokens_function, nullptr},
    {"cumulative_cost", 1, 1, 0, cumulative_cost_function, nullptr},
    {"cumulative_sum", 2, 2, 0, cumulative_sum_function, nullptr},
    {"trace_waterfall", 1, 2, 0, trace_waterfall_function, nullptr},
    {"span_text", 1, 1, 0, span_text_function, nullptr},
    {INNER_PREFIX "trace", -1, -1, SQLITE_DIRECTONLY | ONLY_STEPS, source_take_span, nullptr},
    {"spans_repair", 0, 0, SQLITE_DIRECTONLY, spans_repair_function, nullptr},
    {}};

int tree_choice(sqlite3_value *argument, const char *what, const char *words, error *e) {
  if (!argument || sqlite3_value_type(argument) == SQLITE_NULL) return -1;
  text given = text_of_argument(argument);
  if (!given.at) error_no_memory(e);
  int choice = word_place(given, words);
  if (choice >= 0) return choice;
  given = text_prefix(given, 60);
  error_set(e, SQLITE_ERROR, "%s cannot be '%.*s'", what, (int)given.size, given.at);
  error_hint(e, "write one of: %s", words);
  return -1;
}
