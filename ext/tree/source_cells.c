/* A row of the spans table as a node. */
#include "base/time_bounds.h"
#include "tree/attributes.h"
#include "tree/source_parts.h"

/* Takes the cells of a row from left to right: a statement's, or else a function's arguments. */
typedef struct {
  sqlite3_stmt *row;
  sqlite3_value **arguments;
  int column;
  arena *memory;
} cells;

static inline sqlite3_value *take(cells *from) {
  int column = from->column++;
  return from->arguments ? from->arguments[column] : sqlite3_column_value(from->row, column);
}

static inline text take_text(cells *from) {
  sqlite3_value *cell = take(from);
  text stored = text_of_argument(cell);
  if (!stored.at && sqlite3_value_type(cell) != SQLITE_NULL) error_no_memory(from->memory->error);
  const char *copy = stored.at ? arena_copy(from->memory, stored) : nullptr;
  return (text){copy, copy ? stored.size : 0};
}

static inline int64_t take_time(cells *from) {
  value cell;
  int64_t micros;
  if (!value_of_argument(take(from), &cell)) return error_no_memory(from->memory->error), NO_TIME;
  return time_of_value(cell, &micros, nullptr) ? micros : NO_TIME;
}

static inline double take_number(cells *from, double otherwise) {
  sqlite3_value *cell = take(from);
  int type = sqlite3_value_type(cell);
  return type == SQLITE_INTEGER || type == SQLITE_FLOAT ? sqlite3_value_double(cell) : otherwise;
}

/* Fills in what the columns left unsaid. */
static void read_attributes(const trace_source *s, text attributes, double *own) {
  if ((s->needs & NEED_COST) && isnan(own[AMOUNT_COST]))
    own[AMOUNT_COST] = attribute_cost(attributes);
  if (!(s->needs & NEED_TOKENS) || own[AMOUNT_SPENT] != 0) return;
  usage tokens = attribute_tokens(attributes);
  own[AMOUNT_SPENT_PROMPT] = or_zero(tokens.prompt);
  own[AMOUNT_SPENT_COMPLETION] = or_zero(tokens.completion);
  own[AMOUNT_SPENT] = own[AMOUNT_SPENT_PROMPT] + own[AMOUNT_SPENT_COMPLETION];
  if (own[AMOUNT_SPENT] == 0) own[AMOUNT_SPENT] = or_zero(tokens.total);
  if (s->has_token_columns) return;
  own[AMOUNT_PROMPT] = own[AMOUNT_SPENT_PROMPT];
  own[AMOUNT_COMPLETION] = own[AMOUNT_SPENT_COMPLETION];
}

static inline bool read_cells(const trace_source *s, cells from, span_node *node) {
  arena *a = from.memory;
  if (!node) return error_no_memory(a->error);
  node->id = sqlite3_value_int64(take(&from));
  node->span_id = take_text(&from);
  node->parent_id = take_text(&from);
  node->start = reads(s, WALKED_START) ? take_time(&from) : NO_TIME;
  node->end = reads(s, WALKED_END) ? take_time(&from) : NO_TIME;
  node->name = reads(s, WALKED_NAME) ? take_text(&from) : NO_TEXT;
  node->kind = reads(s, WALKED_KIND) ? take_text(&from) : NO_TEXT;
  node->status = reads(s, WALKED_STATUS) ? take_text(&from) : NO_TEXT;
  double prompt = reads(s, WALKED_PROMPT) ? take_number(&from, 0) : 0;
  set_amounts(node, prompt, reads(s, WALKED_COMPLETION) ? take_number(&from, 0) : 0);
  if (s->has_costs) node->amounts[AMOUNT_COST] = take_number(&from, NAN);
  if (s->needs & NEED_SUM) node->amounts[AMOUNT_SUM] = take_number(&from, NAN);
  if (s->reads_attributes)
    read_attributes(s, document_text(s->connection, a, take(&from)), node->amounts);
  return !failed(a->error);
}

bool source_read_row(const trace_source *s, sqlite3_stmt *row, arena *a, span_node *node) {
  return read_cells(s, (cells){.row = row, .memory = a}, node);
}

/* An aggregate, which spares a step and a lock for each of a trace's rows. */
void source_take_span(sqlite3_context *context, int count, sqlite3_value **arguments) {
  trace_reader *reader = count ? sqlite3_value_pointer(arguments[0], READER_POINTER) : nullptr;
  if (reader &&
      !read_cells(reader->source, (cells){.arguments = arguments + 1, .memory = reader->memory},
                  forest_add(&reader->source->builder)))
    sqlite3_result_error_nomem(context);
}

text source_first_text(sqlite3_stmt *row, arena *a) {
  return take_text(&(cells){.row = row, .memory = a});
}
