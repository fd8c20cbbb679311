#include "tree/figures.h"

#include <math.h>

#define FORMAT(into, ...) sqlite3_snprintf(sizeof(into).text, (into).text, __VA_ARGS__)

typedef struct {
  double size, below; /* `below` is in this unit */
  const char *name;
} unit;

static figure in_units(double number, const unit *units) {
  while (units->below && fabs(number) / units->size >= units->below) units++;
  double scaled = number / units->size;
  int decimals = fabs(scaled) < 9.995 ? 2 : fabs(scaled) < 99.95;
  figure shown;
  FORMAT(shown, fabs(scaled) < 1e4 ? "%.*f%s" : "%.*e%s", decimals, scaled, units->name);
  return shown;
}

figure figure_duration(int64_t micros) {
  static const unit UNITS[] = {{1e3, 999.5, " ms"},
                               {1e6, 119.5, " s"},
                               {6e7, 119.5, " min"},
                               {3.6e9, 72, " h"},
                               {8.64e10, 0, " d"}};
  return in_units((double)micros, UNITS);
}

figure figure_count(double count) {
  figure shown;
  if (fabs(count) < 1e15)
    FORMAT(shown, "%,lld", (long long)count);
  else
    FORMAT(shown, "%.2e", count);
  return shown;
}

figure figure_short_count(double count) {
  static const unit UNITS[] = {{1e3, 999.5, "k"}, {1e6, 999.5, "M"}, {1e9, 0, "G"}};
  return fabs(count) < 1e5 ? figure_count(count) : in_units(count, UNITS);
}

figure figure_counted(double count, const char *noun) {
  figure shown;
  FORMAT(shown, "%s %s%s", figure_count(count).text, noun, count == 1 ? "" : "s");
  return shown;
}

figure figure_cost(double dollars) {
  double size = fabs(dollars);
  figure shown;
  FORMAT(shown, size < 1e9 ? "$%.*f" : "$%.*e", size >= 1 ? 2 : size >= 0.001 ? 4 : 6, dollars);
  return shown;
}
