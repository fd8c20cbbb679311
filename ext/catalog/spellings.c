/* SQLite's spelling of functions that people bring from other databases. */
#include "catalog/functions.h"

static const struct {
  const char *names, *spelling;
} SPELLINGS[] = {
    {"date_trunc datetrunc timestamp_trunc",
     "use strftime('%Y-%m-%d %H:00:00', start_time) for the hour, date(start_time) for the day, "
     "date(start_time, 'start of month') for the month"},
    {"time_bucket date_bin",
     "use datetime(unixepoch(start_time) / 600 * 600, 'unixepoch') for buckets of 600 seconds"},
    {"date_part extract datepart year month day hour minute dayofweek",
     "use CAST(strftime('%H', start_time) AS INTEGER), with %Y, %m, %d, %H, %M or %w; or "
     "unixepoch(start_time) for the epoch"},
    {"now getdate sysdate clock_timestamp transaction_timestamp statement_timestamp",
     "use datetime('now'), or datetime('now', '-1 day') for an earlier time"},
    {"to_char date_format",
     "use strftime('%Y-%m-%d %H:%M', start_time) for a time, printf('%.2f', x) for a number"},
    {"to_timestamp from_unixtime", "use datetime(seconds, 'unixepoch')"},
    {"epoch unix_timestamp", "use unixepoch(start_time)"},
    {"to_date", "use date(x)"},
    {"age datediff date_diff timestampdiff timediff",
     "use end_time - start_time, which gives seconds, or the column latency_ms"},
    {"dateadd date_add date_sub", "use datetime(start_time, '+1 day')"},
    {"percentile_cont percentile_disc quantile quantile_cont quantile_disc approx_percentile "
     "approx_quantile",
     "use percentile(x, 95): the second argument runs from 0 to 100, and there is no WITHIN GROUP"},
    {"array_agg json_agg jsonb_agg list collect_list",
     "use json_group_array(x), or group_concat(x, ', ')"},
    {"string_agg listagg", "use group_concat(x, ', ')"},
    {"json_object_agg jsonb_object_agg", "use json_group_object(key, value)"},
    {"json_build_object jsonb_build_object", "use json_object('key', value)"},
    {"json_build_array jsonb_build_array", "use json_array(a, b)"},
    {"json_extract_path json_extract_path_text jsonb_extract_path jsonb_extract_path_text "
     "json_extract_string json_value get_json_object jsonb_extract",
     "use attributes ->> '$.a.b'"},
    {"unnest json_array_elements jsonb_array_elements jsonb_array_elements_text jsonb_each_text "
     "json_object_keys jsonb_object_keys json_each json_tree",
     "use FROM spans, json_each(spans.attributes, '$.path'), which has the columns key and value"},
    {"json_typeof jsonb_typeof", "use json_type(x, '$.path')"},
    {"jsonb_array_length array_length cardinality", "use json_array_length(x, '$.path')"},
    {"json_pretty jsonb_pretty jsonb to_json to_jsonb", "use json(x)"},
    {"char_length character_length len", "use length(x)"},
    {"octet_length", "use length(CAST(x AS BLOB))"},
    {"lcase", "use lower(x)"},
    {"ucase", "use upper(x)"},
    {"btrim", "use trim(x)"},
    {"nvl isnull", "use coalesce(x, y)"},
    {"if", "use iif(condition, a, b)"},
    {"concat concat_ws", "use a || b, with coalesce(a, '') where a may be NULL"},
    {"greatest", "use max(a, b)"},
    {"least", "use min(a, b)"},
    {"left", "use substr(x, 1, n)"},
    {"right", "use substr(x, -n)"},
    {"strpos position charindex locate contains",
     "use instr(text, part), which is 0 when the part is absent"},
    {"split_part", "use substr(x, 1, instr(x, ':') - 1) for the part before a colon"},
    {"starts_with", "use x LIKE 'prefix%'"},
    {"regexp regexp_like regexp_match regexp_matches regexp_replace regexp_extract",
     "there are no regular expressions: use LIKE, GLOB, instr() or replace()"},
    {"bool_or", "use max(condition)"},
    {"bool_and every", "use min(condition)"},
    {"count_if countif", "use count(*) FILTER (WHERE condition)"},
    {"approx_count_distinct", "use count(DISTINCT x)"},
    {"any_value first last", "use min(x) or max(x)"},
    {"stddev stddev_pop stddev_samp stdev", "use sqrt(avg(x * x) - avg(x) * avg(x))"},
    {"variance var_pop var_samp", "use avg(x * x) - avg(x) * avg(x)"},
    {"generate_series", "use WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE "
                        "i < 10) SELECT i FROM n"},
};

const char *function_spelling(const char *name) {
  for (size_t i = 0; i < COUNT_OF(SPELLINGS); i++)
    if (word_in(name, SPELLINGS[i].names)) return SPELLINGS[i].spelling;
  return nullptr;
}
