/* Cuts rows down for a model's context: long cells first, then the last rows. */
#include "cli/mcp/server.h"

enum { SHORTEST_CUT = 120, ROOM_FOR_NOTES = 600 };

const char *cut_marker(const tool_call *call) {
  const tool *reader = server_tool(call->request->server, text_of(GET_SPAN.name));
  return reader && !reader->is_off ? "…[cut: getSpan reads the rest]" : "…[cut]";
}

/* The start of a quoted string, ending between two characters, without a closing quote. The
 * envelope escapes only control characters, so there is no surrogate pair to split. */
static text string_start(text string, size_t most_bytes) {
  size_t size = 1;
  while (size <= most_bytes)
    size += string.at[size] != '\\' ? 1 : string.at[size + 1] == 'u' ? 6 : 2;
  return text_prefix(string, size);
}

static void write_row(buffer *out, text row, size_t longest, const char *marker, fitted_rows *f) {
  json_items cells = json_items_of(row);
  for (int i = 0; (i < f->shown_columns || !f->shown_columns) && json_next(&cells); i++) {
    bool is_text = json_type_of(cells.value) == JSON_STRING;
    bool is_long = is_text && cells.value.size - 2 > longest + strlen(marker);
    buffer_char(out, i ? ',' : '[');
    buffer_text(out, is_long ? string_start(cells.value, longest) : cells.value);
    if (is_long) buffer_format(out, "%s\"", marker);
    f->has_text |= is_text;
    f->cut_cells |= is_long;
  }
  buffer_char(out, ']');
}

/* The first row always stays, so that paging moves on. False if the rows pass `end`. */
static bool write_rows(tool_call *call, text rows, size_t longest, size_t end, fitted_rows *f) {
  buffer *out = &call->result;
  const char *marker = cut_marker(call);
  *f = (fitted_rows){.shown_columns = f->shown_columns};
  for (json_items items = json_items_of(rows); json_next(&items); f->count++) {
    size_t start = out->size;
    if (f->count) buffer_char(out, ',');
    write_row(out, items.value, longest, marker, f);
    if (out->size > end && f->count) {
      out->size = start;
      f->dropped_rows = true;
      return false;
    }
    f->last_row = items.value;
  }
  return out->size <= end;
}

void fit_rows(tool_call *call, text rows, size_t reserved, fitted_rows *fitted) {
  const server_limits *limits = &call->request->server->limits;
  /* A script gets everything, since only what it returns reaches the model. */
  int64_t otherwise = call->caller ? INT32_MAX : 0;
  int64_t asked = call->tool->file ? otherwise : call_integer(call, "max_bytes", otherwise);
  size_t whole = (size_t)(asked > INT32_MAX ? INT32_MAX : asked > 0 ? asked : limits->reply_bytes);
  size_t longest = asked > 0 ? whole : (size_t)limits->cell_bytes;
  reserved += ROOM_FOR_NOTES;
  size_t end = whole - (reserved < whole / 2 ? reserved : whole / 2);
  buffer_char(&call->result, '[');
  size_t start = call->result.size;
  while (!write_rows(call, rows, longest, end, fitted) && longest > SHORTEST_CUT) {
    longest = longest / 2 > SHORTEST_CUT ? longest / 2 : SHORTEST_CUT;
    call->result.size = start;
  }
  buffer_char(&call->result, ']');
  call->rows = fitted->count;
}

void fit_finish(tool_call *call, text notes, const fitted_rows *fitted, const char *last_note) {
  buffer *out = &call->result;
  const char *added[] = {!fitted->cut_cells ? nullptr
                         : call->tool->file ? "Long cells were cut."
                                            : "Long cells were cut. Set max_bytes to see more.",
                         last_note};
  bool is_first = text_is(notes, "[]");
  buffer_string(out, ",\"notes\":");
  buffer_add(out, notes.at, notes.size - 1);
  for (size_t i = 0; i < COUNT_OF(added); i++)
    if (added[i]) json_write_after(out, is_first ? "" : ",", text_of(added[i])), is_first = false;
  buffer_string(out, fitted->has_text ? "]," UNTRUSTED "}" : "]}");
}
