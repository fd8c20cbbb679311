/* Numbers to and from text: exact, and the same in every locale that a host may have set. */
#ifndef BASE_NUMBER_H
#define BASE_NUMBER_H

#include "base/text.h"

/* All of `digits`, with an optional sign. False if it is anything else, or beyond 64 bits. */
bool number_parse_integer(text digits, int64_t *result);
/* All of `digits` as [+-]digits[.digits][e[+-]digits], correctly rounded; may give infinity. */
bool number_parse_real(text digits, double *result);

void number_write_integer(buffer *out, int64_t number);
/* A finite real in the fewest digits that read back as it, always with a point or an exponent. */
void number_write_real(buffer *out, double number);
/* The same in up to 17 digits, which even SQLite's less careful parsers read back exactly. */
void number_write_real_in_full(buffer *out, double number);

#endif
