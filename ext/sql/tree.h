/* The tree of a SELECT. Both guarded SQL and the filter languages are parsed into it, and all SQL
 * that comes from a caller is printed from it. Fields below "Resolved" are filled in by query/. */
#ifndef SQL_TREE_H
#define SQL_TREE_H

#include "base/arena.h"
#include "base/value.h"
#include "catalog/fields.h"
#include "catalog/functions.h"
#include "catalog/schema.h"

/* SQLite's own default. It also bounds the recursion of everything that walks a tree. */
enum { TALLEST_EXPRESSION = 1000 };

#define BOUND_POINTER "spans_index_values"

typedef struct expr expr;
typedef struct query query;
typedef struct source source;

typedef enum {
  EXPR_LITERAL,   /* `constant`; `name` is a number's spelling, or TRUE or FALSE */
  EXPR_PARAMETER, /* `name`, with its prefix; `constant` once resolved */
  EXPR_COLUMN,    /* `schema`.`qualifier`.`name` */
  EXPR_ALIAS,     /* a column that turned out to be `name` of the result list, which is `target` */
  EXPR_UNARY,
  EXPR_BINARY,
  EXPR_BETWEEN,
  EXPR_IN,   /* the first argument in the others, or in `query` */
  EXPR_LIKE, /* text `name` pattern [ESCAPE character] */
  EXPR_CASE, /* [operand] when, then, ... [else] */
  EXPR_CAST, /* to the type `name` */
  EXPR_COLLATE,
  EXPR_CALL,
  EXPR_ROW,
  EXPR_SUBQUERY,
  EXPR_EXISTS,
} expr_kind;

typedef enum {
  OP_NONE,
  OP_OR,
  OP_AND,
  OP_NOT,
  OP_EQ,
  OP_NE,
  OP_IS,
  OP_IS_NOT,
  OP_LT,
  OP_LE,
  OP_GT,
  OP_GE,
  OP_BIT_AND,
  OP_BIT_OR,
  OP_SHIFT_LEFT,
  OP_SHIFT_RIGHT,
  OP_ADD,
  OP_SUBTRACT,
  OP_MULTIPLY,
  OP_DIVIDE,
  OP_REMAINDER,
  OP_CONCAT,
  OP_ARROW,
  OP_DOUBLE_ARROW,
  OP_NEGATE,
  OP_PLUS,
  OP_BIT_NOT,
  OP_COUNT
} operation;

typedef enum {
  BINDS_ANY,
  BINDS_OR,
  BINDS_AND,
  BINDS_NOT,
  BINDS_EQUALITY,
  BINDS_ORDER,
  BINDS_BITS,
  BINDS_SUM,
  BINDS_PRODUCT,
  BINDS_CONCAT,
  BINDS_COLLATE,
  BINDS_UNARY,
  BINDS_TIGHTEST
} precedence;

typedef struct {
  const char *spelling;
  precedence binds;
} operator_info;

extern const operator_info OPERATORS[OP_COUNT];

static inline bool is_comparison(operation op) {
  return op >= OP_EQ && op <= OP_GE;
}
/* The comparison that holds with its operands swapped. */
operation mirrored(operation op);

typedef struct {
  expr **at;
  int count;
} expr_list;

typedef struct {
  expr *key;
  bool descending;
  const char *nulls; /* "FIRST", "LAST" or NULL */
} order_term;

typedef struct {
  order_term *at;
  int count;
} order_list;

typedef struct {
  expr *distance;   /* NULL for UNBOUNDED and CURRENT ROW */
  const char *side; /* the keywords; NULL if the bound is absent */
} frame_bound;

typedef struct {
  const char *name, *base;
  bool is_reference; /* OVER base, with no parentheses */
  expr_list partition;
  order_list order;
  const char *unit, *exclusion;
  frame_bound start, end;
} window;

/* A node and all below it, once SQLite has copied each subquery to the places that use it. */
typedef struct {
  int64_t nodes;
  int64_t large_values; /* that may be in memory at once */
  int height, query_depth, windows;
  int stack_bytes; /* that SQLite needs to compile it */
} footprint;

struct expr {
  expr_kind kind;
  operation op;
  bool negated, distinct, has_star, has_operand, has_else, is_quoted;
  int offset, height;
  const char *name, *qualifier, *schema;
  value constant;
  bool is_ours;  /* a parameter that we made, which has its value already */
  void *pointer; /* bound in place of `constant`, as BOUND_POINTER */
  expr_list arguments;
  query *query;
  expr *filter;
  order_list order;
  window *over;

  /* Resolved */
  source *source;
  int column;
  expr *target;
  expr *equivalent; /* for the column index: the same condition with no filter function in it */
  const known_function *function;
  time_class time;
  bool is_rewritten, may_be_large;
  bool is_parent_row; /* made by the column index: the row id of a span's parent */
  bool is_shadowed;   /* an alias whose name a table that the index has brought in may have too */
  footprint size;
};

typedef struct {
  expr *value; /* NULL for `*` and `table.*` */
  const char *alias, *star_of;
  text spelling;
  int offset;

  /* Resolved */
  const char *name;     /* as the caller sees it */
  const char *sql_name; /* as it is printed; NULL if nothing refers to it by name */
  bool from_star;
} result_column;

typedef struct {
  const char *name;
  const char **column_names;
  int column_count, offset;
  const char *materialized; /* the keywords, or NULL */
  query *query;

  /* Resolved */
  const char *sql_name;
  enum { CTE_UNSEEN, CTE_RESOLVING, CTE_RESOLVED } state;
  bool is_recursive;
  int uses;
  unsigned planned_at; /* a bit for each eagerness with which the index has looked at it */
  enum { DICE_UNKNOWN, DICE_NONE, DICE_THROWN } dice; /* whether it rests on random() */
  int rank; /* higher than that of any other that it uses */
} common_table;

/* One column that a source offers. */
typedef struct {
  const char *name, *sql_name;
  const char *type; /* declared, for a stored column */
  const virtual_column *computed;
  bool is_argument, is_rowid, is_used;
  bool is_absorbed; /* by USING, into a column to its left */
  expr *merged;     /* what the bare name means after a RIGHT or FULL join USING it */
} source_column;

typedef struct {
  source **at;
  int count;
} source_list;

typedef enum { JOIN_COMMA, JOIN_INNER, JOIN_CROSS, JOIN_LEFT, JOIN_RIGHT, JOIN_FULL } join_kind;

/* A table or a call by `name`, a subquery, or a group of joins in parentheses. */
struct source {
  const char *schema, *name, *alias, *index_name;
  bool is_call, is_natural, not_indexed;
  expr_list arguments;
  query *query;
  source_list group;
  join_kind join; /* to the sources before it */
  expr *on;
  const char **using_names;
  int using_count, offset;

  /* Resolved */
  const char *label; /* unique in the statement */
  const schema_table *table;
  common_table *cte;
  query *equivalent; /* for the column index: a filter table's used columns, from the base tables */
  bool is_dissolved; /* the index has put its tables in its place, and its columns print as defined
                      */
  source_column *columns;
  int column_count;
};

typedef struct {
  const char *combiner; /* UNION and its kin, which join it to the core before */
  bool distinct;
  result_column *columns;
  int column_count;
  expr_list rows; /* of a VALUES; once resolved, `columns` mirror the first */
  source_list from;
  expr *where, *having;
  expr_list group;
  window **windows;
  int window_count;
  int64_t last_rank; /* if not 0, the query around it drops the rows that its window ranks lower */
  bool is_answered;  /* by the column index; a GROUP BY then only puts the groups in order */
} select_core;

struct query {
  common_table **ctes;
  select_core **cores;
  int cte_count, core_count;
  order_list order;
  expr *limit, *skip;
  bool is_fenced; /* SQLite must not flatten it into the query around it */
  footprint size;
};

/* Constructors give NULL, with the error in the arena, if memory ran out, the tree grew too tall,
 * or an operand is NULL. So calls nest, and only the outermost result needs checking. */
expr *expr_new(arena *a, expr_kind kind, int offset);
expr *expr_add(arena *a, expr *parent, expr *argument);
expr *expr_constant(arena *a, value constant);
/* Its `number` is any that is unique among ours in the statement. */
expr *expr_parameter(arena *a, int number, value constant);
expr *expr_column(arena *a, const char *qualifier, const char *name);
expr *expr_of_source(arena *a, source *from, int column);
expr *expr_unary(arena *a, operation op, expr *operand);
expr *expr_binary(arena *a, operation op, expr *left, expr *right);
expr *expr_call(arena *a, const char *name, expr *argument);
expr *expr_copy(arena *a, const expr *original);
/* `left` may be NULL for "nothing yet". */
expr *expr_and(arena *a, expr *left, expr *right);
/* Overwrites `node`, so that all that points to it sees the replacement. */
bool expr_become(expr *node, const expr *replacement);
bool expr_list_add(arena *a, expr_list *list, expr *item);
/* A query of one core with no columns yet. */
query *query_new(arena *a);
result_column *core_add_column(arena *a, select_core *core, expr *value);
bool source_list_add(arena *a, source_list *list, source *item);

static inline expr *argument(const expr *e, int i) {
  return e->arguments.at[i];
}
static inline bool is_constant(const expr *e) {
  return e->kind == EXPR_LITERAL || e->kind == EXPR_PARAMETER;
}
static inline bool is_text_constant(const expr *e) {
  return is_constant(e) && e->constant.type == VALUE_TEXT;
}
static inline bool is_binary(const expr *e, operation op) {
  return e->kind == EXPR_BINARY && e->op == op;
}
static inline bool is_call(const expr *e, const char *name) {
  return e->kind == EXPR_CALL && same_name(e->name, name);
}
static inline expr *unaliased(expr *e) {
  return e->kind == EXPR_ALIAS ? e->target : e;
}
static inline source_column *column_of(const expr *e) {
  return &e->source->columns[e->column];
}
/* A resolved call that aggregates its query's rows. */
bool is_aggregate(const expr *e);
/* The position, from 1, that an ORDER BY or GROUP BY term spells; 0 if it is not one. */
int64_t ordinal_of(const expr *term);
/* The query behind a subquery or a common table; NULL for any other source. */
query *query_of_source(const source *from);
/* What the first core of its subquery gives for a resolved column; NULL for any other column. */
expr *definition_of(const expr *column);
/* The same, only if its source is dissolved. */
expr *dissolved_definition(const expr *column);
/* Whether two trees with no subquery or window spell the same thing. A column that is not resolved
 * yet matches by name. */
bool expr_equal(expr *a, expr *b);

/* Each callback may be NULL, and stops the walk by returning false. Aliases are not followed. */
typedef struct walker {
  bool (*before)(struct walker *w, expr *e); /* false only skips what is below `e` */
  bool (*after)(struct walker *w, expr *e);
  bool (*on_source)(struct walker *w, source *from); /* after what it holds */
  bool (*before_query)(struct walker *w, query *q);
  bool (*on_query)(struct walker *w, query *q); /* after its cores */
} walker;

bool walk_expr(walker *w, expr *e);
bool walk_window(walker *w, window *frame);
/* Visits what defines a column before whatever refers to it. */
bool walk_query(walker *w, query *q);

#endif
