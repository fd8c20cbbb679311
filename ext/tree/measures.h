/* What is computed over a forest once it is linked. Only forest.c calls these. */
#ifndef TREE_MEASURES_H
#define TREE_MEASURES_H

#include "tree/forest.h"
#include "tree/sort.h"

void measure_totals(forest *f, unsigned needs);
void measure_self_time(forest *f);
/* `by_start` lists the spans by start time, with room to sort them again. */
void measure_critical_path(forest *f, sort_item *by_start);
/* False if memory ran out. */
bool measure_repeats(forest *f);

#endif
