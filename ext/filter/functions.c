/* The filter layer's list of SQL names. */
#include "filter/run.h"

const registration FILTER_REGISTRATIONS[] = {
    {"span_filter", 2, 2, 0, span_filter_function, nullptr},
    {"trace_filter", 2, 2, 0, trace_filter_function, nullptr},
    {"session_filter", 2, 2, 0, session_filter_function, nullptr},
    {"span_filter_sql", 1, 2, 0, filter_sql_function, nullptr},
    {"span_filter_check", 1, 2, GIVES_JSON, filter_check_function, nullptr},
    {"span_value", 2, 2, 0, span_value_function, nullptr},
    {"spans_trace_user", 2, 2, 0, trace_user_function, nullptr},
    {SEARCH_FUNCTION, 1, 2, SQLITE_DIRECTONLY, search_function, nullptr},
    {"spans_attribute", 2, 2, PURE_FUNCTION, attribute_function, nullptr},
    {"spans_array", 2, 2, PURE_FUNCTION, array_function, nullptr},
    {"spans_exception", 2, 2, PURE_FUNCTION, exception_function, nullptr},
    {"spans_contains", 2, 2, PURE_FUNCTION, contains_function, nullptr},
    {"spans_number", 1, 1, PURE_FUNCTION, number_function, nullptr},
    {"spans_boolean", 1, 1, PURE_FUNCTION, boolean_function, nullptr},
    {.name = "span_filter", .module = &ROWS_MODULE},
    {.name = "trace_filter", .module = &ROWS_MODULE},
    {.name = "session_filter", .module = &ROWS_MODULE},
    {.name = "span_fields", .module = &LISTED_MODULE},
    {.name = "span_documents", .module = &LISTED_MODULE},
    {.name = "annotation_summary", .module = &LISTED_MODULE},
    {}};
