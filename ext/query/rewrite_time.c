/* Timestamps are stored as text. These rewrites make SQL treat them as instants, while leaving the
 * column bare wherever they can, so that its index still serves. */
#include "base/time_bounds.h"
#include "base/timestamp.h"
#include "query/rewrite.h"
#include "sql/parse.h"

static bool is_null(const expr *e) {
  return is_constant(e) && e->constant.type == VALUE_NULL;
}

/* The class of a value that is one of `so_far`'s and `choice`; -1 once any is not a timestamp. */
static int widen(int so_far, const expr *choice) {
  if (so_far < 0 || is_null(choice)) return so_far;
  return !choice->time ? -1 : (int)choice->time > so_far ? (int)choice->time : so_far;
}

static time_class settled(int widened) {
  return widened < 0 ? TIME_NONE : (time_class)widened;
}

static time_class time_of_result(const query *q, int column) {
  int class = TIME_NONE;
  for (int i = 0; i < q->core_count; i++) {
    const select_core *core = q->cores[i];
    /* The recursive part of a common table is not done yet when it reads its own columns. */
    if (column >= core->column_count || !core->columns[column].value->is_rewritten) continue;
    class = widen(class, core->columns[column].value);
  }
  return settled(class);
}

static time_class time_of_column(const expr *e) {
  const schema_table *table = e->source->table;
  if (!table) return time_of_result(query_of_source(e->source), e->column);
  return table->known || (table->function && table->function->is_ours) ? known_column_time(e->name)
                                                                       : TIME_NONE;
}

static bool read_instant(admission *job, const expr *e, int64_t *micros) {
  unsigned form = TIMESTAMP_HAS_TIME | TIMESTAMP_HAS_ZONE;
  if (!time_of_value(e->constant, micros, &form)) {
    text written =
        e->constant.type == VALUE_TEXT ? text_prefix(e->constant.bytes, 60) : TEXT("this value");
    error_refuse(job->arena->error, "unsupported_syntax", e->offset,
                 "'%.*s' is compared with a timestamp, but is not one", (int)written.size,
                 written.at);
    return error_hint(job->arena->error,
                      "write '2026-03-11T13:07:00Z' or '2026-03-11', or datetime('now', '-1 day'); "
                      "for a month use start_time LIKE '2026-03%%'");
  }
  job->rewrites |= 1 << REWRITE_TIME_LITERAL;
  if (value_is_number(e->constant))
    admission_note(job, "A number compared with a timestamp was read as time since 1970: seconds, "
                        "or milliseconds from 1e12 up.");
  else if (!(form & TIMESTAMP_HAS_TIME))
    admission_note(job, "A date with no time was read as midnight UTC at the start of that day.");
  else if (!(form & TIMESTAMP_HAS_ZONE))
    admission_note(job, "A time with no offset was read as UTC.");
  return true;
}

static expr *stored_spelling(admission *job, int64_t micros, size_t size) {
  char spelling[TIMESTAMP_SIZE + 1];
  timestamp_format(micros, spelling);
  return expr_constant(job->arena,
                       text_value((text){arena_copy(job->arena, (text){spelling, size}), size}));
}

static bool is_instant_constant(const expr *e) {
  return is_constant(e) && !is_null(e);
}

static bool wrap_operand(admission *job, expr **operand, const char *function) {
  return (*operand = expr_call(job->arena, function, *operand));
}

/* The function that decides the unit of `e`: f in f(...), f(...) - 60 and so on. */
static const char *clock_function(const expr *e) {
  while (is_binary(e, OP_ADD) || is_binary(e, OP_SUBTRACT) || e->kind == EXPR_ALIAS)
    e = e->target ? e->target : argument(e, 0);
  if (e->kind != EXPR_CALL) return nullptr;
  const char *name = e->function->name + (strncmp(e->function->name, "current_", 8) ? 0 : 8);
  if (same_name(name, "timestamp")) return "datetime";
  return word_in(name, "date time datetime unixepoch julianday") ? name : nullptr;
}

/* Makes `*operand` give the full stored spelling, so that text order is time order. */
static bool normalize(admission *job, expr **operand) {
  expr *e = *operand;
  int64_t micros;
  if (e->time == TIME_EXACT || is_null(e)) return true;
  if (is_constant(e))
    return read_instant(job, e, &micros) &&
           (*operand = stored_spelling(job, micros, TIMESTAMP_SIZE));
  const char *unit = clock_function(e);
  return (!unit || !same_name(unit, "julianday") || wrap_operand(job, operand, "datetime")) &&
         wrap_operand(job, operand, "spans_instant");
}

/* For `time op bound`. */
static bool set_bound(admission *job, expr **bound, operation op) {
  int64_t micros;
  if (!read_instant(job, *bound, &micros)) return false;
  return (*bound = stored_spelling(job, micros,
                                   timestamp_bound_size(micros, op == OP_GE || op == OP_LT)));
}

/* Makes `e` "time IN (every spelling of each constant)". */
static bool match_spellings(admission *job, expr *e, expr *time, expr_list candidates,
                            bool negated) {
  expr *list = expr_add(job->arena, expr_new(job->arena, EXPR_IN, e->offset), time);
  for (int i = 0; list && i < candidates.count; i++) {
    expr *candidate = candidates.at[i];
    int64_t micros;
    if (is_instant_constant(candidate) && read_instant(job, candidate, &micros) &&
        micros % MICROS_PER_SECOND == 0)
      list = expr_add(job->arena, list, stored_spelling(job, micros, TIMESTAMP_WHOLE_SIZE));
    list = normalize(job, &candidate) ? expr_add(job->arena, list, candidate) : nullptr;
  }
  if (list) list->negated = negated;
  return expr_become(e, list);
}

/* `*time op *other`, where `op` may be OP_NONE for a test that needs both in one spelling. */
static bool compare_pair(admission *job, expr **time, expr **other, operation op) {
  if (is_null(*other)) return true;
  if (op >= OP_LT && is_constant(*other)) return set_bound(job, other, op);
  const char *unit = (*other)->time || op == OP_NONE ? nullptr : clock_function(*other);
  if (!unit) return normalize(job, time) && normalize(job, other);
  job->rewrites |= 1 << REWRITE_TIME_FUNCTION;
  if (op < OP_LT || !word_in(unit, "date datetime")) return wrap_operand(job, time, unit);
  /* A date or a datetime is a prefix of the stored text, so the column can stay bare, and be
   * compared with the first or the last instant that has the prefix. */
  if (op == OP_GE || op == OP_LT) return true;
  const char *last =
      same_name(unit, "date") ? "?1 || ' 23:59:59.999999'" : "substr(?1, 1, 19) || '.999999'";
  expr *bound = sql_template(job->arena, last, nullptr, other);
  if (bound && argument(bound, 0) != *other)
    argument(bound, 0)->function = known_function_named("substr");
  return (*other = bound);
}

/* The same for operands in either order, and for row values. */
static bool compare(admission *job, expr **left, expr **right, operation op) {
  if ((*left)->time) return compare_pair(job, left, right, op);
  if ((*right)->time) return compare_pair(job, right, left, mirrored(op));
  if ((*left)->kind != EXPR_ROW || (*right)->kind != EXPR_ROW ||
      (*left)->arguments.count != (*right)->arguments.count)
    return true;
  for (int i = 0; i < (*left)->arguments.count; i++)
    if (!compare(job, &(*left)->arguments.at[i], &(*right)->arguments.at[i], OP_NONE)) return false;
  return true;
}

static bool rewrite_comparison(admission *job, expr *e) {
  expr **operands = e->arguments.at;
  int place = !operands[0]->time;
  if ((e->op == OP_EQ || e->op == OP_NE) && operands[place]->time &&
      is_instant_constant(operands[!place]))
    return match_spellings(job, e, operands[place], (expr_list){&operands[!place], 1},
                           e->op == OP_NE);
  return compare(job, &operands[0], &operands[1], e->op);
}

/* Each bound may want the tested value in another form, so the test may become two. */
static bool rewrite_between(admission *job, expr *e) {
  expr **operands = e->arguments.at, *for_low = operands[0], *for_high = operands[0];
  if (!compare(job, &for_low, &operands[1], OP_GE) || !compare(job, &for_high, &operands[2], OP_LE))
    return false;
  if (for_low == for_high) return true;
  arena *a = job->arena;
  expr *both = expr_binary(a, OP_AND, expr_binary(a, OP_GE, for_low, operands[1]),
                           expr_binary(a, OP_LE, for_high, operands[2]));
  return expr_become(e, e->negated ? expr_unary(a, OP_NOT, both) : both);
}

/* Compares the first operand with every `stride`th after it: IN, CASE x WHEN, and nullif(). */
static bool compare_with_each(admission *job, expr *e, int end, int stride) {
  expr *tested = argument(e, 0);
  for (int i = 1; i < end; i += stride) {
    expr *left = tested;
    if (!compare(job, &left, &e->arguments.at[i], OP_NONE)) return false;
    if (left != tested) e->arguments.at[0] = left;
  }
  return true;
}

static bool rewrite_in(admission *job, expr *e) {
  expr *tested = argument(e, 0);
  if (!e->query && tested->time)
    return match_spellings(job, e, tested, (expr_list){e->arguments.at + 1, e->arguments.count - 1},
                           e->negated);
  if (!e->query) return compare_with_each(job, e, e->arguments.count, 1);
  /* The subquery may be VALUES, or select constants, so each of its cores is looked at. */
  for (int i = 0; (tested->time || tested->kind == EXPR_ROW) && i < e->query->core_count; i++) {
    select_core *core = e->query->cores[i];
    for (int k = 0; k < core->rows.count || k == 0; k++) {
      expr **candidate = !core->rows.count ? &core->columns[0].value
                         : tested->time    ? &core->rows.at[k]->arguments.at[0]
                                           : &core->rows.at[k];
      expr *left = tested;
      if (!compare(job, &left, candidate, OP_NONE)) return false;
      e->arguments.at[0] = left == tested ? argument(e, 0) : left;
    }
  }
  return true;
}

static bool rewrite_arithmetic(admission *job, expr *e) {
  expr **operands = e->arguments.at;
  if (!operands[0]->time && !operands[1]->time) return true;
  const expr *other = operands[operands[0]->time != TIME_NONE];
  const char *unit = clock_function(other);
  if (e->op == OP_SUBTRACT && (other->time || is_text_constant(other) || is_null(other) || unit)) {
    job->rewrites |= 1 << REWRITE_TIME_DIFFERENCE;
    for (int i = 0; i < 2; i++)
      if (!operands[i]->time && !normalize(job, &operands[i])) return false;
    return expr_become(
        e, expr_add(job->arena, expr_call(job->arena, "spans_seconds", operands[0]), operands[1]));
  }
  error_refuse(job->arena->error, "unsupported_syntax", e->offset,
               "%s on a timestamp would work on its year alone", OPERATORS[e->op].spelling);
  return error_hint(job->arena->error,
                    "use datetime(start_time, '+1 hour') to move it, unixepoch(start_time) for a "
                    "number, or end_time - start_time for seconds");
}

static time_class time_of_case(const expr *e) {
  int class = e->has_else ? widen(TIME_NONE, argument(e, e->arguments.count - 1)) : TIME_NONE;
  for (int i = e->has_operand + 1; i < e->arguments.count; i += 2)
    class = widen(class, argument(e, i));
  return settled(class);
}

/* In coalesce(deleted_at, '2100-01-01') and the like, the other choices are instants too. */
static bool rewrite_choice(admission *job, expr *e) {
  const char *name = e->function->name;
  if (!e->arguments.count) return true;
  if (!word_in(name, "min max coalesce ifnull iif if")) {
    e->time = argument(e, 0)->time;
    return !e->time || !same_name(name, "nullif") ||
           compare_with_each(job, e, e->arguments.count, 1);
  }
  int first = word_in(name, "iif if"), class = TIME_NONE;
  int64_t micros;
  bool has_time = false;
  for (int i = first; i < e->arguments.count; i++) has_time |= argument(e, i)->time != TIME_NONE;
  for (int i = first; has_time && i < e->arguments.count; i++) {
    expr **choice = &e->arguments.at[i];
    const char *unit = clock_function(*choice);
    bool is_instant =
        is_text_constant(*choice) && timestamp_parse((*choice)->constant.bytes, &micros, nullptr);
    if (is_instant && !normalize(job, choice)) return false;
    if (is_instant || (unit && same_name(unit, "datetime")))
      (*choice)->time = is_instant ? TIME_EXACT : TIME_LOOSE;
    class = widen(class, *choice);
  }
  e->time = settled(class);
  return true;
}

bool rewrite_time(admission *job, expr *e) {
  switch (e->kind) {
  case EXPR_COLUMN: e->time = time_of_column(e); return true;
  case EXPR_ALIAS: e->time = e->target->time; return true;
  case EXPR_SUBQUERY: e->time = time_of_result(e->query, 0); return true;
  case EXPR_COLLATE: e->time = argument(e, 0)->time; return true;
  case EXPR_UNARY: e->time = e->op == OP_PLUS ? argument(e, 0)->time : TIME_NONE; return true;
  case EXPR_BETWEEN: return rewrite_between(job, e);
  case EXPR_IN: return rewrite_in(job, e);
  case EXPR_CASE:
    e->time = time_of_case(e);
    return !e->has_operand || compare_with_each(job, e, e->arguments.count - e->has_else, 2);
  case EXPR_CALL:
    if (e->function->flags & FUNCTION_CLOCK) return check_clock_arguments(job, e);
    return !(e->function->flags & FUNCTION_PICKS) || rewrite_choice(job, e);
  case EXPR_BINARY:
    if (is_comparison(e->op)) return rewrite_comparison(job, e);
    return e->op < OP_ADD || e->op > OP_REMAINDER || rewrite_arithmetic(job, e);
  default: return true;
  }
}
