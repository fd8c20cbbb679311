/* SQLite answers NULL, with no error, to a modifier or a format that it is too old for. */
#include "query/rewrite.h"

bool check_clock_arguments(admission *job, const expr *e) {
  error *err = job->arena->error;
  int version = sqlite3_libversion_number();
  for (int i = 0; i < e->arguments.count; i++) {
    if (!is_text_constant(argument(e, i))) continue;
    text given = argument(e, i)->constant.bytes;
    if (version < 3042000 && (text_is_name(given, "subsec") || text_is_name(given, "subsecond"))) {
      error_refuse(err, "unsupported_syntax", argument(e, i)->offset,
                   "'subsec' needs SQLite 3.42, and this is %s", sqlite3_libversion());
      return error_hint(err, "use latency_ms, end_time - start_time for exact seconds, or "
                             "strftime('%%Y-%%m-%%d %%H:%%M:%%f', x)");
    }
    const char *known = version < 3044000   ? "dfHjJmMsSwWY%"
                        : version < 3046000 ? "defFHIjJklmMpPRsSTuwWY%"
                                            : "defFgGHIjJklmMpPRsSTuUVwWY%";
    for (size_t k = 0; i == 0 && is_call(e, "strftime") && k + 1 < given.size; k++) {
      if (given.at[k] != '%' || strchr(known, given.at[++k])) continue;
      error_refuse(err, "unsupported_syntax", argument(e, i)->offset,
                   "strftime() of SQLite %s has no %%%c", sqlite3_libversion(),
                   is_letter(given.at[k]) ? given.at[k] : '?');
      return error_hint(err,
                        "build the format from %%Y %%m %%d %%H %%M %%S %%f %%j %%w %%W and %%s");
    }
  }
  return true;
}
