/* What the two files of rewrites share. Each call gets a node whose operands are done. */
#ifndef QUERY_REWRITE_H
#define QUERY_REWRITE_H

#include "query/query.h"

/* Marks a node that gives a timestamp, and makes comparing and subtracting them exact. */
bool rewrite_time(admission *job, expr *e);

#endif
