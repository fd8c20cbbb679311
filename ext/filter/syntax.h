/* A filter's text as tokens, and as terms that have no types yet. */
#ifndef FILTER_SYNTAX_H
#define FILTER_SYNTAX_H

#include "sql/tree.h"

enum { LONGEST_FILTER = 256 << 10, DEEPEST_BRACKETS = 200, TALLEST_TERM = 500 };

#define FILTER_FAULT "invalid_argument"

typedef enum { WORD_END, WORD_NAME, WORD_KEYWORD, WORD_CONSTANT, WORD_SYMBOL } word_kind;

typedef struct {
  word_kind kind;
  bool is_parameter;
  int offset;
  text spelling;
  value constant; /* a number, or one or more neighbouring strings */
} word;

/* An array that ends with two WORD_END. Offsets count from the start of `whole`. A :name that
 * the JSON object `params` holds becomes one word, that value. */
word *filter_tokenize(arena *a, text whole, text params);
/* What is left once white space, Unicode's too, is gone from both ends. */
text filter_trim(text whole);
bool filter_is_name(text spelling);

typedef enum {
  TERM_NAME,
  TERM_CONSTANT, /* a number or a string */
  TERM_BOOLEAN,
  TERM_NONE,
  TERM_LIST,
  TERM_MEMBER,    /* part.name */
  TERM_SUBSCRIPT, /* part[part] */
  TERM_CALL,      /* name(part) */
  TERM_LOOP,      /* part for name in part {if part} */
  TERM_SIGN,
  TERM_ARITHMETIC,
  TERM_CHAIN, /* the first operand, then a TERM_LINK for each comparison */
  TERM_LINK,
  TERM_NOT,
  TERM_LOGIC, /* any number of operands of one `op` */
} term_kind;

typedef enum { LINK_COMPARE, LINK_IS, LINK_IN } link_kind;

typedef struct term {
  term_kind kind;
  operation op; /* a link's is OP_EQ or OP_NE for `is` and `in` too */
  link_kind link;
  bool in_square_brackets, is_parameter;
  int offset, height, count;
  const char *name;
  value constant;
  struct term **parts;
} term;

/* NULL, with the error in the arena, unless all of `whole` is one expression. */
term *filter_parse(arena *a, text whole, text params);

/* Records a refusal. `hint` may be NULL. Returns false. */
bool filter_refuse(arena *a, int offset, const char *message, const char *hint);

#endif
