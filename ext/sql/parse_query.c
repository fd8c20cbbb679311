/* SELECT statements: everything around the expressions. */
#include "sql/parser.h"

/* A nested query takes far more stack than a nested expression, in SQLite too. */
enum { QUERY_DEPTH_COST = 5 };

#define PHRASES(...) ((const char *const[]){__VA_ARGS__, nullptr})
#define WRITES "INSERT UPDATE DELETE REPLACE MERGE"
#define JOIN_WORDS "NATURAL LEFT RIGHT FULL OUTER INNER CROSS"

static bool refuse_write(parser *p, const char *code) {
  text word = p->at->spelling;
  error_refuse(p->arena->error, code, parser_offset(p),
               "%.*s is not allowed: only SELECT can run here", (int)word.size, word.at);
  if (token_in(p->at, "PRAGMA SHOW DESCRIBE"))
    return error_hint(p->arena->error, "safe_sql_schema() describes the tables");
  if (parser_sees(p, "EXPLAIN"))
    return error_hint(p->arena->error,
                      "the option validate_only checks a statement without running it");
  return error_hint(p->arena->error, "the database is read-only; ask with one plain SELECT");
}

/* names = "(" name {"," name} ")" */
static bool parse_names(parser *p, const char ***names, int *count) {
  if (!parser_expect(p, "(")) return false;
  do {
    const char **name = ARENA_PUSH(p->arena, *names, *count);
    if (!name || !(*name = parse_name(p, "a column name"))) return false;
  } while (parser_accept(p, ","));
  return parser_expect(p, ")");
}

static bool starts_window_clause(const token *t) {
  return token_is(t, "WINDOW") && t[1].kind != TOKEN_END && token_is(t + 2, "AS");
}

/* alias = [[AS] name] */
static bool parse_alias(parser *p, const char **alias) {
  const token *t = p->at;
  bool is_bare =
      t->kind == TOKEN_QUOTED || t->kind == TOKEN_STRING ||
      (t->kind == TOKEN_WORD && !token_in(t, JOIN_WORDS " INDEXED") && !starts_window_clause(t));
  return (!is_bare && !parser_accept(p, "AS")) || (*alias = parse_name(p, "an alias"));
}

/* order_by = [ORDER BY term {"," term}];  term = expr [ASC | DESC] [NULLS (FIRST | LAST)] */
bool parse_order_by(parser *p, order_list *order) {
  if (!parser_accept(p, "ORDER")) return true;
  if (!parser_expect(p, "BY")) return false;
  do {
    order_term *term = ARENA_PUSH(p->arena, order->at, order->count);
    if (!term || !(term->key = parse_expr(p))) return false;
    if (!(term->descending = parser_accept(p, "DESC"))) parser_accept(p, "ASC");
    if (parser_accept(p, "NULLS") && !(term->nulls = parser_phrase(p, PHRASES("FIRST", "LAST"))))
      return parser_fail(p, "FIRST or LAST");
  } while (parser_accept(p, ","));
  return true;
}

/* bound = UNBOUNDED (PRECEDING | FOLLOWING) | CURRENT ROW | expr (PRECEDING | FOLLOWING) */
static bool parse_bound(parser *p, frame_bound *bound) {
  bound->side =
      parser_phrase(p, PHRASES("UNBOUNDED PRECEDING", "UNBOUNDED FOLLOWING", "CURRENT ROW"));
  if (bound->side) return true;
  if (!(bound->distance = parse_expr(p))) return false;
  return (bound->side = parser_phrase(p, PHRASES("PRECEDING", "FOLLOWING"))) ||
         parser_fail(p, "PRECEDING or FOLLOWING");
}

/* frame = [(ROWS | RANGE | GROUPS) (BETWEEN bound AND bound | bound) [EXCLUDE ...]] */
static bool parse_frame(parser *p, window *frame) {
  if (!(frame->unit = parser_phrase(p, PHRASES("ROWS", "RANGE", "GROUPS")))) return true;
  bool has_end = parser_accept(p, "BETWEEN");
  if (!parse_bound(p, &frame->start)) return false;
  if (has_end && !(parser_expect(p, "AND") && parse_bound(p, &frame->end))) return false;
  frame->exclusion = parser_phrase(
      p, PHRASES("EXCLUDE NO OTHERS", "EXCLUDE CURRENT ROW", "EXCLUDE GROUP", "EXCLUDE TIES"));
  return true;
}

/* window = "(" [name] [PARTITION BY exprs] order_by frame ")" */
window *parse_window(parser *p) {
  window *frame = ARENA_NEW(p->arena, window);
  if (!frame || !parser_expect(p, "(") || !parser_descend(p, QUERY_DEPTH_COST)) return nullptr;
  bool has_base = p->at->kind == TOKEN_QUOTED ||
                  (p->at->kind == TOKEN_WORD && !token_in(p->at, "PARTITION ROWS RANGE GROUPS"));
  if (has_base && !(frame->base = parse_name(p, "a window"))) return nullptr;
  if (parser_accept(p, "PARTITION") &&
      !(parser_expect(p, "BY") && parse_expr_list(p, &frame->partition)))
    return nullptr;
  bool ok = parse_order_by(p, &frame->order) && parse_frame(p, frame) && parser_expect(p, ")");
  p->depth -= QUERY_DEPTH_COST;
  return ok ? frame : nullptr;
}

static source *new_source(parser *p) {
  source *from = ARENA_NEW(p->arena, source);
  if (from) from->offset = parser_offset(p);
  return from;
}

/* table = [name "."] name ["(" [exprs] ")"] */
source *parse_named_source(parser *p) {
  source *from = new_source(p);
  if (!from || !(from->name = parse_name(p, "a table"))) return nullptr;
  if (parser_accept(p, ".")) {
    from->schema = from->name;
    if (!(from->name = parse_name(p, "a table"))) return nullptr;
  }
  if (!(from->is_call = parser_accept(p, "("))) return from;
  return (parser_sees(p, ")") || parse_expr_list(p, &from->arguments)) && parser_expect(p, ")")
             ? from
             : nullptr;
}

query *query_of_everything(parser *p, source_list from) {
  query *q = query_new(p->arena);
  if (!q || !ARENA_PUSH(p->arena, q->cores[0]->columns, q->cores[0]->column_count)) return nullptr;
  q->cores[0]->from = from;
  return q;
}

static bool parse_joins(parser *p, source_list *list);

/* nested = "(" (query | joins) ")" */
static source *parse_nested_source(parser *p) {
  source *from = new_source(p);
  p->at++;
  if (!from || !parser_descend(p, QUERY_DEPTH_COST * !starts_query(p->at))) return nullptr;
  bool ok = starts_query(p->at) ? (from->query = parse_query(p)) != nullptr
                                : parse_joins(p, &from->group);
  if (!from->query) p->depth -= QUERY_DEPTH_COST;
  if (!ok || !parser_expect(p, ")")) return nullptr;
  return from->group.count == 1 ? from->group.at[0] : from;
}

/* source = (table | nested) alias [INDEXED BY name | NOT INDEXED] */
static source *parse_source(parser *p) {
  source *from = parser_sees(p, "(") ? parse_nested_source(p) : parse_named_source(p);
  if (!from || !parse_alias(p, &from->alias)) return nullptr;
  if (from->alias && from->group.count) {
    if (!(from->query = query_of_everything(p, from->group))) return nullptr;
    from->group = (source_list){};
  }
  if (from->alias && parser_sees(p, "(") && !(from->name && same_name(from->name, "lateral"))) {
    parser_fail(p, "the next clause");
    error_hint(p->arena->error,
               "name the columns inside the subquery, or write WITH t(a, b) AS (...)");
    return nullptr;
  }
  if (!from->name) return from;
  from->not_indexed = parser_phrase(p, PHRASES("NOT INDEXED"));
  return !parser_phrase(p, PHRASES("INDEXED BY")) || (from->index_name = parse_name(p, "an index"))
             ? from
             : nullptr;
}

/* join = "," | {NATURAL | LEFT | RIGHT | FULL | OUTER | INNER | CROSS} JOIN */
static bool parse_join(parser *p, join_kind *kind, bool *is_natural) {
  *is_natural = false;
  *kind = JOIN_COMMA;
  if (parser_accept(p, ",")) return true;
  const token *start = p->at;
  bool left = false, right = false, outer = false, inner = false, cross = false;
  for (; p->at - start < 3 && token_in(p->at, JOIN_WORDS); p->at++) {
    *is_natural |= parser_sees(p, "NATURAL");
    left |= token_in(p->at, "LEFT FULL");
    right |= token_in(p->at, "RIGHT FULL");
    outer |= parser_sees(p, "OUTER");
    inner |= token_in(p->at, "INNER CROSS");
    cross |= parser_sees(p, "CROSS");
  }
  *kind = left && right ? JOIN_FULL
          : left        ? JOIN_LEFT
          : right       ? JOIN_RIGHT
          : cross       ? JOIN_CROSS
                        : JOIN_INNER;
  if (left || right ? inner : outer) return p->at = start, parser_fail(p, "a known kind of join");
  return p->at == start ? parser_accept(p, "JOIN") : parser_expect(p, "JOIN");
}

/* joins = source {join source [ON expr | USING names]} */
static bool parse_joins(parser *p, source_list *list) {
  if (!source_list_add(p->arena, list, parse_source(p))) return false;
  join_kind kind;
  for (bool is_natural; parse_join(p, &kind, &is_natural);) {
    source *from = parse_source(p);
    if (!source_list_add(p->arena, list, from)) return false;
    from->join = kind;
    if ((from->is_natural = is_natural)) continue;
    if (parser_accept(p, "ON") && !(from->on = parse_expr(p))) return false;
    if (!from->on && parser_accept(p, "USING") &&
        !parse_names(p, &from->using_names, &from->using_count))
      return false;
  }
  return !failed(p->arena->error);
}

/* result = "*" | name "." "*" | expr alias */
static bool parse_result_column(parser *p, result_column *column) {
  if (!column) return false;
  column->offset = parser_offset(p);
  if (parser_accept(p, "*")) return true;
  if (token_is(p->at + 1, ".") && token_is(p->at + 2, "*")) {
    if (!(column->star_of = parse_name(p, "a table"))) return false;
    p->at += 2;
    return true;
  }
  const char *start = p->at->spelling.at;
  if (!(column->value = parse_expr(p))) return false;
  text last = p->at[-1].spelling;
  column->spelling = (text){start, (size_t)(last.at + last.size - start)};
  return parse_alias(p, &column->alias);
}

/* values = VALUES "(" exprs ")" {"," "(" exprs ")"} */
static bool parse_values(parser *p, select_core *core) {
  do {
    expr *row = expr_new(p->arena, EXPR_ROW, parser_offset(p));
    if (!expr_list_add(p->arena, &core->rows, row) || !parser_expect(p, "(") ||
        !parse_expr_list(p, &row->arguments) || !parser_expect(p, ")"))
      return false;
  } while (parser_accept(p, ","));
  return true;
}

/* windows = [WINDOW name AS window {"," name AS window}] */
static bool parse_window_clause(parser *p, select_core *core) {
  if (!parser_accept(p, "WINDOW")) return true;
  do {
    const char *name = parse_name(p, "a window's name");
    window **frame = name ? ARENA_PUSH(p->arena, core->windows, core->window_count) : nullptr;
    if (!frame || !parser_expect(p, "AS") || !(*frame = parse_window(p))) return false;
    (*frame)->name = name;
  } while (parser_accept(p, ","));
  return true;
}

/* core = values | SELECT [DISTINCT | ALL] result {"," result} [FROM joins] [WHERE expr]
 *                 [GROUP BY exprs] [HAVING expr] windows */
static bool parse_core(parser *p, select_core *core) {
  if (parser_accept(p, "VALUES")) return parse_values(p, core);
  if (token_in(p->at, WRITES))
    return refuse_write(p, p->depth > QUERY_DEPTH_COST ? "not_read_only" : "unsupported_syntax");
  if (!parser_expect(p, "SELECT")) return false;
  if (!(core->distinct = parser_accept(p, "DISTINCT"))) parser_accept(p, "ALL");
  do {
    if (!parse_result_column(p, ARENA_PUSH(p->arena, core->columns, core->column_count)))
      return false;
  } while (parser_accept(p, ","));
  if (parser_sees(p, "INTO")) return refuse_write(p, "not_read_only");
  return (!parser_accept(p, "FROM") || parse_joins(p, &core->from)) &&
         (!parser_accept(p, "WHERE") || (core->where = parse_expr(p))) &&
         (!parser_accept(p, "GROUP") ||
          (parser_expect(p, "BY") && parse_expr_list(p, &core->group))) &&
         (!parser_accept(p, "HAVING") || (core->having = parse_expr(p))) &&
         parse_window_clause(p, core);
}

/* common_table = name [names] AS [[NOT] MATERIALIZED] "(" query ")" */
static common_table *parse_common_table(parser *p) {
  common_table *cte = ARENA_NEW(p->arena, common_table);
  if (!cte) return nullptr;
  cte->offset = parser_offset(p);
  if (!(cte->name = parse_name(p, "a name"))) return nullptr;
  if (parser_sees(p, "(") && !parse_names(p, &cte->column_names, &cte->column_count))
    return nullptr;
  if (!parser_expect(p, "AS")) return nullptr;
  cte->materialized = parser_phrase(p, PHRASES("MATERIALIZED", "NOT MATERIALIZED"));
  return parser_expect(p, "(") && (cte->query = parse_query(p)) && parser_expect(p, ")") ? cte
                                                                                         : nullptr;
}

/* with = [WITH [RECURSIVE] common_table {"," common_table}] */
static bool parse_with(parser *p, query *q) {
  if (!parser_accept(p, "WITH")) return true;
  parser_accept(p, "RECURSIVE");
  do {
    common_table **cte = ARENA_PUSH(p->arena, q->ctes, q->cte_count);
    if (!cte || !(*cte = parse_common_table(p))) return false;
  } while (parser_accept(p, ","));
  return true;
}

/* limit = [LIMIT expr [(OFFSET | ",") expr]] */
static bool parse_limit(parser *p, query *q) {
  if (!parser_accept(p, "LIMIT")) return true;
  if (!(q->limit = parse_expr(p))) return false;
  if (parser_accept(p, "OFFSET")) return (q->skip = parse_expr(p));
  if (!parser_accept(p, ",")) return true;
  q->skip = q->limit;
  return (q->limit = parse_expr(p));
}

/* query = with core {(UNION [ALL] | INTERSECT | EXCEPT) core} order_by limit */
query *parse_query(parser *p) {
  static const char *const COMBINERS[] = {"UNION ALL", "UNION", "INTERSECT", "EXCEPT", nullptr};
  query *q = query_new(p->arena);
  if (!q || !parser_descend(p, QUERY_DEPTH_COST) || !parse_with(p, q) ||
      !parse_core(p, q->cores[0]))
    return nullptr;
  for (const char *combiner; (combiner = parser_phrase(p, COMBINERS));) {
    select_core **core = ARENA_PUSH(p->arena, q->cores, q->core_count);
    if (!core || !(*core = ARENA_NEW(p->arena, select_core)) || !parse_core(p, *core))
      return nullptr;
    (*core)->combiner = combiner;
  }
  bool ends_in_values = q->cores[q->core_count - 1]->rows.count;
  if (!ends_in_values && !(parse_order_by(p, &q->order) && parse_limit(p, q))) return nullptr;
  p->depth -= QUERY_DEPTH_COST;
  return q;
}

/* Leaves the parser at the start of the only statement. */
static bool find_statement(parser *p) {
  while (parser_accept(p, ";")) continue;
  const token *start = p->at;
  while (p->at->kind != TOKEN_END && !parser_accept(p, ";")) p->at++;
  while (parser_accept(p, ";")) continue;
  if (start->kind != TOKEN_END && p->at->kind == TOKEN_END) {
    p->at = start;
    return true;
  }
  error_refuse(p->arena->error, "multi_statement", parser_offset(p),
               start->kind == TOKEN_END ? "there is no statement"
                                        : "there is more than one statement");
  return error_hint(p->arena->error, "send exactly one SELECT a call");
}

query *sql_parse(arena *a, text sql) {
  if (sql.size > LONGEST_SQL) {
    error_refuse(a->error, "unsupported_syntax", NO_OFFSET, "the SQL is longer than %d bytes",
                 LONGEST_SQL);
    error_hint(a->error,
               "pass a long list as one parameter: x IN (SELECT value FROM json_each(:list))");
    return nullptr;
  }
  parser p = {.arena = a, .sql = sql.at ? sql : TEXT("")};
  p.first = p.at = sql_tokenize(a, p.sql);
  if (!p.at || !find_statement(&p)) return nullptr;
  if (!starts_query(p.at) &&
      token_in(p.at,
               "CREATE DROP ALTER PRAGMA ATTACH DETACH VACUUM REINDEX ANALYZE BEGIN COMMIT END "
               "ROLLBACK SAVEPOINT RELEASE EXPLAIN SHOW DESCRIBE SET TRUNCATE GRANT COPY"))
    return refuse_write(&p, "unsupported_syntax"), nullptr;
  query *q = parse_query(&p);
  if (!q || p.at->kind == TOKEN_END || parser_sees(&p, ";")) return q;
  if (token_is(p.at - 1, "FOR") && parser_sees(&p, "UPDATE"))
    refuse_write(&p, "not_read_only");
  else
    parser_fail(&p, "the end of the statement");
  return nullptr;
}
