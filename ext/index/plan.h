/* The planner and its kernels. A block is one SELECT over tables joined along keys. Its
 * expressions become nodes, which are evaluated a chunk at a time: in C where that is simple and
 * hot, and otherwise by SQLite, once for each distinct input.
 *
 * Nothing here has to handle every case. Whatever meets one that it cannot answer exactly calls
 * decline(), and the block then runs as plain SQL. */
#ifndef INDEX_PLAN_H
#define INDEX_PLAN_H

#include "index/index.h"
#include "index/store.h"
#include "index/tuples.h"

enum { MOST_RELATIONS = 8, MOST_LEAVES = 63, VALUES_WIDTH = WIDEST_TUPLE };

#define VALUES_TABLE INDEX_PREFIX "values"

typedef struct evaluator evaluator;
typedef struct numbering numbering;
typedef struct relation relation;

typedef struct {
  connection *connection;
  arena *tree; /* what the rewritten query will read */
  arena work;
  error error; /* of both, while planning */
  index_store store;
  bool is_open, has_changed_tree;
  index_eagerness eagerness;
  /* Whether the query being visited may be flattened into an inner loop; and whether it is within a
   * subquery that runs for each row. */
  bool is_joined, is_correlated;
  bool has_passed_over; /* something that a more eager attempt might take */
  evaluator *evaluators;
  numbering *numberings;
  intern_table pooled; /* the values in every key_table's pool */
  buffer pool_places, key;
  int parameter_count, effort, depth, copies, materializations, answer_count;
  size_t long_bytes; /* of long values that operations have given */
  /* Whether unixepoch() rounds the last millisecond up, julianday() rounds at all, and lower()
   * changes only ASCII. For sqlite_confirms(). */
  signed char seconds_round, millis_round, case_is_ascii;
} planner;

static inline void *decline(planner *p) {
  error_set(&p->error, SQLITE_NOTFOUND, "the index cannot answer this");
  return nullptr;
}

/* True, and forgets the error, unless it is one that must end the statement. */
bool recover(planner *p);

/* A value for each row id in a range. */
typedef struct {
  int64_t base, size;
  uint8_t *states; /* 0 for none; else 1 in a set, or the vector_form of the value plus one */
  double *numbers; /* for FORM_CODES, the value's place in `pool` */
  unsigned forms;  /* a bit for each that occurs */

  value *pool;
  int pool_count;
  value missing;
  bool has_null, is_empty; /* of a set */
} key_table;

typedef enum {
  LEAF_COLUMN,
  LEAF_PATH,
  LEAF_INSIDE_PATH,
  LEAF_IS_VALID,
  LEAF_PARENT,
  LEAF_PARENT_ROW,
  LEAF_UNSTORED,
  LEAF_PLACE
} leaf_kind;

/* What a relation reads: from a chunk by `name`, or from the table by `source_sql`.
 * LEAF_INSIDE_PATH lies below the path of that name, and so is NULL wherever that holds a stored
 * scalar. LEAF_IS_VALID is 1 wherever its path is stored. Of LEAF_PARENT, all that counts is
 * whether it is NULL: then the span has no parent. LEAF_PLACE is to an answer what a row id is to a
 * table. */
typedef struct {
  leaf_kind kind;
  expr *source_sql;
  text name, other_paths;
} leaf;

typedef enum {
  NODE_CONSTANT,
  NODE_LEAF,
  NODE_LOOKUP,   /* table[inputs[0]] */
  NODE_MEMBER,   /* inputs[0] IN table, with NULL as in SQL */
  NODE_PRESENT,  /* the same, but never NULL */
  NODE_NUMBER,   /* what the numbering of `sql` gives to `inputs` */
  NODE_OPERATION /* `sql`, with `inputs` for its arguments */
} node_kind;

/* In place of a leaf's bit: the node reads what an owned relation hands over. */
constexpr uint64_t READS_OWNED = UINT64_C(1) << MOST_LEAVES;

typedef struct node {
  node_kind kind;
  affinity affinity;
  uint64_t leaves; /* a bit for each that it reads */
  value constant;
  int leaf;
  key_table *table;
  expr *sql;
  struct node **inputs;
  int64_t time_step;       /* its value is the same for all times of inputs[...] within one step */
  bool is_read_as_seconds; /* strftime('%s', time), whose text is at once made a number */
  bool is_read_as_truth;   /* all that counts is whether it is NULL, 0 or more */
  evaluator *evaluator;
} node;

static inline bool is_text_node(const node *n) {
  return n->kind == NODE_CONSTANT && n->constant.type == VALUE_TEXT;
}

typedef struct {
  node **at;
  int count;
} node_list;

typedef struct {
  node *value;
  key_table *table;
} export;

/* What the table VALUES_TABLE shows: row ids, or groups, or one row of values. */
typedef struct {
  const double *ids; /* with `columns`: the places of the rows, unless those are 0, 1, 2... */
  const cell_column *columns; /* of groups: the keys, then the aggregates */
  const value *cells;         /* of one row that the owner keeps changing, and that never ends */
  int width, key_count;
  int64_t count;        /* negative for that one row */
  bool is_by_key;       /* the groups are in the order of their one key */
  bool is_materialized; /* they are the rows of a subquery that SQLite has run */
} value_rows;

struct relation {
  source *source;
  const table_index *index; /* NULL for a small table that is read whole */
  const value_rows *answer; /* in place of a table */
  relation *owner;          /* whose column `key` equals this one's `own_key`; NULL for the root */
  expr *key, *own_key;      /* which is its row id, or else must turn out not to repeat */
  expr_list joining;        /* the equalities that say so */
  bool is_optional;         /* it is the right side of a LEFT JOIN */
  bool may_be_absent;       /* in another part of the block */
  expr_list on;             /* what else that join asks of its rows */
  node *key_node;
  unsigned bit, family; /* its own; with those that it owns, at any remove */
  leaf leaves[MOST_LEAVES];
  int leaf_count;
  node_list conditions;
  key_table *passing; /* the rows that meet the conditions, for its owner */
  export *exports;
  int export_count;
};

/* About how many rows it has; 0 for a small table. */
static inline int64_t relation_size(const relation *r) {
  return r->answer ? r->answer->count : r->index ? r->index->row_count : 0;
}

/* The right side of a LEFT JOIN, out from behind any subqueries, and all that its rows must meet.
 */
typedef struct {
  source *table;
  expr *on;
} right_side;

/* A LEFT JOIN that may find several rows can be split: into an inner join, and the rows that find
 * none. A part of a block has a bit for each such join, set where the right side is absent. */
enum { WHOLE_BLOCK = -1, MOST_SPLIT_JOINS = 2, MOST_PARTS = 1 << MOST_SPLIT_JOINS };

typedef struct {
  planner *planner;
  int part, split_joins;
  right_side absent[MOST_SPLIT_JOINS];
  int absent_count;
  source_list fixed; /* subqueries of one row, whose columns are constants */
  bool is_a_join;    /* of many rows with anything */
  bool is_empty;     /* a table that is present here is joined to one that is absent */
  relation *relations[MOST_RELATIONS], *root;
  int relation_count;
  expr_list conditions;
  source_list dissolved;
} block;

enum { FOREIGN_RELATION = 1 << MOST_RELATIONS };

/* block.c */
/* Finds the relations and the conditions. Call block_close() whether or not it succeeds. */
bool block_open(planner *p, select_core *core, int part, block *b);
/* The right side of a LEFT JOIN alone, under the conditions of that join. */
bool block_open_matches(planner *p, right_side joined, block *b);
bool is_absent(const block *b, const expr *column);
bool is_fixed(const block *b, const expr *column);
/* The relation furthest from the root that can test a condition by itself; NULL if none can. */
relation *home_of(const block *b, unsigned read);
/* Opens the index, and compiles the conditions. */
bool block_compile(block *b);
void block_close(block *b, bool stays_dissolved);
bool add_test(planner *p, relation *r, node *test);
/* The relation's table for another FROM; given a `key`, joined where its row id equals that. */
source *table_by_row_id(arena *a, const relation *r, expr *key);

/* ownership.c: takes the joins out of a list of conditions. With `optional`, only its own. */
void take_joins(block *b, expr_list *conditions, relation *optional);
/* The sides of `x = y`, as row ids if they are text ids. False for any other condition. */
bool equality_sides(planner *p, expr *condition, expr **sides);
/* The other side's row id, if the join finds rows that refer to it, and so may find many. */
const expr *referred_row_id(planner *p, const source *table, expr *on);

/* numbering.c. Keys of any type, or of several parts, are joined by numbering their values. */
/* Two expressions that are equal integers where all the parts are equal, and NULL where one is. */
bool number_keys(planner *p, expr_list left, expr_list right, expr **keys);
static inline bool is_numbered(const expr *e) {
  return e->kind == EXPR_ROW && e->pointer;
}
void numberings_free(planner *p);

/* materialize.c: runs a subquery that is sure to be quick, and gives it an `equivalent` that reads
 * those rows. NULL, perhaps with no error, if it does not. */
const value_rows *materialize(planner *p, source *from);
/* NULL unless that has been done. */
const value_rows *materialized_rows(const source *from);

/* inspect.c */
/* Past aliases, and columns of dissolved subqueries. */
expr *see_through(expr *e);
/* A bit for each relation that `e` reads, and FOREIGN_RELATION if it reads an outer query's. */
unsigned relations_in(const block *b, expr *e);
relation *relation_of(const block *b, const expr *column);
/* The one relation that `e` reads, if it is a column or the row of a parent. */
relation *relation_of_key(const block *b, expr *e);
bool is_row_id(const expr *e);
bool is_integer_column(expr *e);
/* Whether the results, or the order, aggregate rows or use a window. */
bool core_aggregates(const select_core *core, const query *q);
bool core_has_window(const select_core *core, const query *q);
/* Whether SQLite might merge it, as a subquery, into a join. */
bool can_be_flattened(const select_core *core, const query *q);
/* The call of a window function, if there is just one. */
const expr *core_lone_window(const select_core *core, const query *q);

/* dissolve.c */
/* The core of a subquery that only picks rows and computes columns; else NULL. */
select_core *dissolvable_core(planner *p, source *from);
/* Whether the columns that are used of it are NULL where its table has no row. */
bool keeps_nulls(const source *from, const select_core *core);
/* Whether it gives the same each time that it is worked out. */
bool is_repeatable(expr *e);

/* own_ids.c. The text ids of spans, traces and sessions are dear to decode and to compare. */
/* The relation, if `e` is its text id and no outer join can make that NULL. */
relation *relation_named_by(const block *b, expr *e);
expr *row_id_of(const block *b, const relation *r);
/* `e`; or, if that is a text id which the schema makes unique, the row id. */
expr *row_id_in_place_of(const block *b, expr *e);
/* If both are text ids of one table, puts integers in their place that compare as equal, unequal or
 * NULL just when they do. */
bool compare_by_row_ids(planner *p, expr **sides);
bool is_text_id(expr *e);

/* compile.c */
node *compile_node(block *b, relation *r, expr *e);
node *new_node(planner *p, node_kind kind, node *input);
node *leaf_node(planner *p, relation *r, leaf wanted);
/* An operation whose arguments have been compiled. */
node *operation_node(planner *p, expr *e, node **inputs);
node *row_id_node(block *b, relation *r);
node *constant_node(planner *p, value constant);

/* leaves.c: the leaf that `e` is, if it is one. */
bool recognize_leaf(planner *p, expr *e, leaf *result);
/* time_steps.c: the step in microseconds within which `e` cannot tell its time argument apart, or
 * 0. `*inner` is set if that holds only for the clock function inside it, given what `e` does. */
int64_t time_step_of(expr *e, expr **inner);
/* subqueries.c */
node *compile_subquery(block *b, relation *r, expr *e);
/* Keeps the rows for which a LEFT JOIN finds nothing. */
bool require_no_match(block *b, right_side joined);

/* Some rows of one relation: a chunk, or rows read from the table. */
typedef struct {
  planner *planner;
  arena *arena;
  int rows;

  const vector *leaves[MOST_LEAVES];
} batch;

static inline double *new_numbers(batch *rows) {
  return arena_take(rows->arena, (size_t)rows->rows * sizeof(double));
}

/* evaluate.c and restrict.c. Only the rows of `mask` get their true value. */
const vector *evaluate(batch *rows, node *n, const uint8_t *mask);
/* Keeps the rows for which `n` is `wanted`; NULL is neither. */
bool restrict_to(batch *rows, node *n, bool wanted, uint8_t *mask);
const vector **evaluate_inputs(batch *rows, node *operation_node, const uint8_t *mask);
bool keep_nulls(batch *rows, const vector *v, bool wanted, uint8_t *mask);
bool keep_truth(batch *rows, const vector *v, bool wanted, uint8_t *mask);
/* Keeps the rows whose entry has a 1 in `keeps`. */
void keep_entries(batch *rows, const vector *v, const uint8_t *keeps, uint8_t *mask);
uint8_t *mask_copy(batch *rows, const uint8_t *mask);
/* Whether restrict_to() has a kernel of its own for the node. */
bool is_test(const node *n);
/* search.c. False, with no error and no change, if there is no kernel for these inputs. */
bool is_search(const expr *e);
bool search_restrict(batch *rows, node *n, const vector **inputs, bool wanted, uint8_t *mask);
/* arithmetic.c: NULL with no error if there is no kernel for these inputs. */
const vector *compute(batch *rows, node *n, const vector **inputs, const uint8_t *mask);
/* clock.c: the same, where the last input is times. */
const vector *compute_time(batch *rows, node *n, const vector **inputs, const uint8_t *mask);
/* prose.c: the same, where the first input `v` is words. */
const vector *compute_prose(batch *rows, const node *n, const vector *v, const uint8_t *mask);
/* numbering.c */
const vector *evaluate_number(batch *rows, node *n, const uint8_t *mask);
/* As integers, or it declines. */
const vector *evaluate_keys(batch *rows, node *n, const uint8_t *mask);

/* evaluator.c: has SQLite work out an operation. */
const vector *evaluate_in_sql(batch *rows, node *n, const vector **inputs, const uint8_t *mask);
void evaluators_free(planner *p);
/* Whether the statement gives 1. It runs once, and `*known`, which starts as 0, remembers. */
bool sqlite_confirms(planner *p, signed char *known, const char *test);
/* Prepares a part of the tree that has been printed to stand alone. */
struct printer;
sqlite3_stmt *prepare_printed(planner *p, struct printer *printed);

/* key_table.c */
bool key_table_start(planner *p, key_table *t, double lowest, double highest, bool has_values);
bool key_table_set(planner *p, key_table *t, int64_t key, value v);
/* Stores `values` at `keys` for the rows at `positions`. */
bool key_table_fill(batch *rows, key_table *t, const vector *keys, const vector *values,
                    const uint16_t *positions, int count);
const vector *key_table_gather(batch *rows, const key_table *t, const vector *keys,
                               const uint8_t *mask);
/* Keeps the rows whose key is in the table, or, if not `wanted`, is absent from it or NULL. */
void key_table_restrict(const key_table *t, const vector *keys, bool wanted, uint8_t *mask,
                        int rows);

/* join.c and scan.c */
typedef struct sink {
  uint64_t leaves; /* that it reads */
  bool (*take)(struct sink *s, batch *rows, const uint8_t *mask);
} sink;

/* Hands `s` every row of the root that joins and meets the conditions. */
bool block_scan(block *b, sink *s);
/* The same for one relation, once those that it owns have been scanned. */
bool relation_scan(planner *p, relation *r, sink *taker);

/* aggregate.c and group.c */
typedef enum {
  COUNT_ROWS,
  COUNT_VALUES,
  COUNT_DISTINCT,
  SUM,
  TOTAL,
  AVERAGE,
  MINIMUM,
  MAXIMUM,
  PERCENTILE
} aggregate_kind;

typedef struct {
  aggregate_kind kind;
  node *argument, *filter;
  double percent;
} aggregate;

/* The keys and the aggregates, as compiled for a block or for one part of it. */
typedef struct {
  block *block;
  node_list keys;
  aggregate *aggregates;
  int aggregate_count;
} grouping;

bool compile_aggregate(block *b, expr *call, aggregate *result);
/* A row for each group, in `a`. With no keys there is always one. */
bool group_rows(const grouping *parts, int part_count, arena *a, value_rows *result);

/* top_rows.c */
/* The first `limit` rows of each partition; all, if that is negative. */
typedef struct {
  order_list order;
  int64_t limit;
  expr_list partition;
} top_rows;

static inline bool is_top_n(top_rows top) {
  return top.order.count && top.limit > 0;
}
/* With no ORDER BY, the order is that of the groups. */
top_rows top_rows_of(planner *p, const select_core *core, const query *q);
/* Sets the `last_rank` of the core's subqueries. */
void top_rows_pass_down(const select_core *outer);
/* What a term of GROUP BY or ORDER BY stands for. */
expr *term_of(const select_core *core, expr *term);

/* answer.c */
/* The groups that a source shows, if they are enough to plan for. */
const value_rows *answer_of(const source *from);
/* Fills in the leaves and the count of `rows`, from that place on. */
bool answer_read(const relation *r, int64_t first, batch *rows);
/* The rows at some places, which it overwrites. */
value_rows answer_pick(const value_rows *answer, double *places, int64_t count);
/* Drops the groups that a core which reads them would not show. Only a fatal error gives false. */
bool answer_thin(planner *p, select_core *core, top_rows top, value_rows *groups);

/* select.c */
/* The values of `key` among the block's rows, as a set. */
key_table *collect_set(block *b, node *key);
/* The same among the rows of `r` that meet the conditions which need no other relation. */
key_table *collect_own_set(planner *p, const relation *r, node *key);
key_table *set_of_numbers(planner *p, const double *numbers, size_t count);
/* The root's row ids, ascending; or if it is an answer, its rows. Those that cannot be among the
 * top may be left out. */
bool select_ids(block *b, top_rows top, value_rows *result);
bool append_numbers(batch *rows, buffer *list, const double *numbers, const uint16_t *positions,
                    int count);
/* leaders.c and partitions.c: each adds those ids to `found`, as doubles in a few ascending runs.
 */
bool select_leaders(block *b, node *id, top_rows top, buffer *found);
bool select_partition_leaders(block *b, node *id, top_rows top, buffer *found);

/* values_table.c */
extern const sqlite3_module VALUES_MODULE;
source *values_source(planner *p, arena *a, value_rows *rows);
/* NULL for any other source. */
const value_rows *values_of_source(const source *from);
/* Cell `slot` of that source, which compares as an expression of this affinity does. */
expr *values_column(arena *a, source *from, int slot, affinity kind);

/* rewrite_grouped.c and rewrite_selection.c. `q` is NULL in a compound. */
bool rewrite_grouped(block *b, select_core *core, query *q);
bool rewrite_selection(block *b, select_core *core, query *q);

/* gain.c: whether plain SQL is sure to read much of a table. */
bool is_sure_gain(const block *b, const select_core *core, const query *q);

/* accelerate.c */
bool accelerate_query(planner *p, query *q);
/* The subquery or common table behind a source, if there is one. */
bool accelerate_source(planner *p, source *from, bool is_joined);

#endif
