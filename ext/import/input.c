/* Cuts a stream of bytes into whole documents, and knows the line that an error is on. */
#include "base/unicode.h"
#include "import/job.h"

/* The form is told from this much. A fault this near the end may be a token that was cut. */
enum { HEAD_SIZE = 4096, LONGEST_TOKEN = 16 };

void import_start_file(importer *job, const char *name) {
  job->input = (input_state){.name = name};
}

int64_t input_line(importer *job) {
  input_state *input = &job->input;
  if (input->form != FORM_JSON) return 0;
  while (input->counted < input->place) {
    const char *end = memchr(input->counted, '\n', (size_t)(input->place - input->counted));
    input->lines += end != nullptr;
    input->counted = end ? end + 1 : input->place;
  }
  return input->lines + 1;
}

void input_blame(importer *job, const char *name, int64_t line) {
  error *e = job->error;
  /* The rest, such as a full disk, are no fault of the file. */
  if (e->rc != SQLITE_ERROR && e->rc != SQLITE_TOOBIG) return;
  char cause[sizeof e->message], place[32] = "";
  memcpy(cause, e->message, sizeof cause);
  if (line) sqlite3_snprintf(sizeof place, place, "line %lld: ", (long long)line);
  size_t name_size = name ? strlen(name) : 0, cut = name_size > 240 ? name_size - 240 : 0;
  sqlite3_snprintf(sizeof e->message, e->message, "%s%s%s%s", name ? name + cut : "",
                   name ? ": " : "", place, cause);
}

bool input_refuse_format(importer *job, const char *what) {
  REFUSE(job, "%s", what);
  return error_hint(job->error,
                    "The formats read are OTLP (JSON, JSON Lines or protobuf), Jaeger JSON, "
                    "Phoenix's REST and dataframe exports as JSON, the OpenTelemetry Python "
                    "console exporter's output, and Phoenix's annotations.");
}

/* Gives the end of the document at `at`, or NULL if it has none yet or is at fault. */
static const char *read_document(importer *job, const char *at, const char *end, bool is_last) {
  const char *fault, *cause, *after = json_validate_with_nan(at, end, &fault, &cause);
  if (!after && !is_last && end - fault <= LONGEST_TOKEN) return nullptr;
  text document = {at, after ? (size_t)(after - at) : 0};
  if (after && (fault = unicode_first_fault(document))) cause = "the text is not UTF-8";
  if (!fault) {
    documents_read(job, document);
    return after;
  }
  int64_t first_line = input_line(job);
  job->input.place = fault;
  while (fault == end && job->input.place > at && is_space(job->input.place[-1]))
    job->input.place--;
  if (fault < end && (*fault == '\n' || *fault == '\r')) cause = "the line ends inside a string";
  if (input_line(job) == first_line)
    REFUSE(job, "bad JSON: %s", cause);
  else
    REFUSE(job, "bad JSON: %s (in the value that starts on line %lld)", cause,
           (long long)first_line);
  return nullptr;
}

static bool starts_with(text bytes, text start) {
  return bytes.size >= start.size && memcmp(bytes.at, start.at, start.size) == 0;
}

/* Gives the size of what may stand between documents, or 0. A list at the top is read item by
 * item, so that it need not fit in memory. */
static size_t take_punctuation(input_state *input, text rest) {
  if (input->list == LIST_NONE && starts_with(rest, TEXT("\xEF\xBB\xBF"))) return 3;
  if (*rest.at == '[' && input->list == LIST_NONE)
    input->list = LIST_OPENED;
  else if (*rest.at == ',' && input->list == LIST_AFTER_ITEM)
    input->list = LIST_AFTER_COMMA;
  else if (*rest.at == ']' && (input->list == LIST_OPENED || input->list == LIST_AFTER_ITEM))
    input->list = LIST_NONE, input->has_traces |= !input->has_other_signals;
  else
    return 0;
  return 1;
}

static size_t read_json(importer *job, text bytes, bool is_last) {
  input_state *input = &job->input;
  const char *at = bytes.at, *end = at + bytes.size;
  while ((at = json_skip_space(at, end)) < end && import_continues(job)) {
    if (!is_last && end - at < LONGEST_TOKEN) break;
    input->place = at;
    size_t size = take_punctuation(input, (text){at, (size_t)(end - at)});
    at += size;
    if (size) continue;
    if (input->list == LIST_AFTER_ITEM)
      REFUSE(job, "bad JSON: a comma or a closing bracket is expected");
    else if (*at != '{' && *at != '[' && input->list == LIST_AFTER_COMMA)
      REFUSE(job, "bad JSON: an object is expected");
    else if (*at != '{' && *at != '[')
      input_refuse_format(job, "this is not a JSON object or a list of them");
    const char *after = failed(job->error) ? nullptr : read_document(job, at, end, is_last);
    if (!after || failed(job->error)) break;
    at = after;
    if (input->list != LIST_NONE) input->list = LIST_AFTER_ITEM;
  }
  if (is_last && input->list != LIST_NONE) REFUSE(job, "bad JSON: the text ends inside a list");
  if (!failed(job->error)) input->place = at;
  return (size_t)(at - bytes.at);
}

static void recognize(importer *job, text bytes) {
  static const struct {
    const char *magic, *fault;
  } OTHERS[] = {
      {"\x1F\x8B", "this is compressed with gzip: decompress it first"},
      {"\x28\xB5\x2F\xFD", "this is compressed with zstd: decompress it first"},
      {"PK\x03\x04", "this is a zip archive: unpack it first"},
      {"\xFF\xFE", "this is UTF-16 text: save it as UTF-8"},
      {"\xFE\xFF", "this is UTF-16 text: save it as UTF-8"},
      {"PAR1", "this is Parquet: write the dataframe with to_json(orient=\"records\")"},
      {"SQLite format", "this is a database, which can be queried as it is"},
  };
  text head = {bytes.at, bytes.size < HEAD_SIZE ? bytes.size : HEAD_SIZE};
  if (otlp_protobuf_recognize(job, head)) {
    job->input.form = FORM_PROTOBUF;
    return;
  }
  for (size_t i = 0; i < COUNT_OF(OTHERS); i++)
    if (starts_with(head, text_of(OTHERS[i].magic))) input_refuse_format(job, OTHERS[i].fault);
  if (head.size > 1 && (!head.at[0] || !head.at[1]))
    input_refuse_format(job, "this is neither UTF-8 text nor OTLP protobuf");
  if (!failed(job->error)) job->input.form = FORM_JSON;
}

static void finish_file(importer *job) {
  const input_state *input = &job->input;
  if (!input->has_traces) {
    input_refuse_format(job, input->has_other_signals ? "this holds metrics or logs, but no traces"
                                                      : "this is empty");
    input_blame(job, input->name, 0);
  } else if (input->has_other_signals) {
    import_warn(job, "metrics and logs were left out%s%s", input->name ? " of " : "",
                input->name ? input->name : "");
  }
}

size_t import_feed(importer *job, text bytes, bool is_last) {
  input_state *input = &job->input;
  if (failed(job->error)) return 0;
  if (!bytes.at) bytes = TEXT("");
  if (input->form == FORM_UNKNOWN && bytes.size < HEAD_SIZE && !is_last) return 0;
  if (input->form == FORM_UNKNOWN) recognize(job, bytes);
  input->counted = input->place = bytes.at;
  size_t taken = input->form == FORM_JSON       ? read_json(job, bytes, is_last)
                 : input->form == FORM_PROTOBUF ? otlp_protobuf_read(job, bytes, is_last)
                                                : 0;
  if (bytes.size - taken >= IMPORT_LARGEST_DOCUMENT)
    error_set(job->error, SQLITE_TOOBIG, "one document is over 1 GB: write one request a line");
  input->offset += (int64_t)taken;
  int64_t line = input_line(job);
  if (failed(job->error))
    input_blame(job, input->name, line);
  else if (is_last)
    finish_file(job);
  return taken;
}
