/* The span, trace and session filter languages. */
#ifndef FILTER_FILTER_H
#define FILTER_FILTER_H

#include "query/query.h"

/* A numeric expression of the span language as SQL over the table `spans`. NULL on an error. */
const char *filter_number_sql(connection *c, arena *a, text expression);

/* For guarded SQL: refuses a bad filter before any row is read, and notes attributes that no span
 * has. */
bool filter_admit(admission *job, query *q);
/* Then tells the column index what each filter table means. */
bool filter_describe(admission *job, query *q);

extern const registration FILTER_REGISTRATIONS[];

#endif
