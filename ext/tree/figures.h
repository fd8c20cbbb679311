/* Numbers as people read them. Each is short enough to be passed around by value. */
#ifndef TREE_FIGURES_H
#define TREE_FIGURES_H

#include "base/api.h"

typedef struct {
  char text[40];
} figure;

/* Three digits or so, and a unit: "412 ms", "8.42 s", "2.5 min". */
figure figure_duration(int64_t micros);
/* "5,310" */
figure figure_count(double count);
/* The same below 100,000, and then "123k", "4.56M". */
figure figure_short_count(double count);
/* "1 span", "12 spans" */
figure figure_counted(double count, const char *noun);
/* "$0.0123" */
figure figure_cost(double dollars);

#endif
