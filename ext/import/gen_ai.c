/* OpenTelemetry's GenAI conventions, gen_ai.*, and their older form that OpenLLMetry writes. */
#include "import/conventions.h"
#include "import/job.h"

static const char *kind_of_operation(text operation) {
  static const struct {
    const char *kind, *operations;
  } KINDS[] = {{"LLM", "chat text_completion generate_content completion"},
               {"EMBEDDING", "embeddings embedding"},
               {"TOOL", "execute_tool tool"},
               {"RETRIEVER", "retrieval"},
               {"AGENT", "invoke_agent create_agent agent"},
               {"CHAIN", "workflow task"}};
  for (size_t i = 0; operation.size && i < COUNT_OF(KINDS); i++)
    if (text_is_among(unquoted(operation), KINDS[i].operations)) return KINDS[i].kind;
  return nullptr;
}

static const char *kind_of(attribute *root, attribute *gen_ai) {
  static const struct {
    const char *key, *kind;
  } SIGNS[] = {{"tool.name", "TOOL"},       {"tool.call", "TOOL"},
               {"retrieval", "RETRIEVER"},  {"data_source.id", "RETRIEVER"},
               {"embeddings", "EMBEDDING"}, {"request.encoding_formats", "EMBEDDING"},
               {"input.messages", "LLM"},   {"output.messages", "LLM"},
               {"prompt.0", "LLM"},         {"completion", "LLM"},
               {"request.model", "LLM"},    {"response.model", "LLM"}};
  text operation = attributes_value(gen_ai, "operation.name");
  if (operation.at) return kind_of_operation(operation);
  const char *kind = kind_of_operation(attributes_value(root, "llm.request.type"));
  if (!kind) kind = kind_of_operation(attributes_value(root, "traceloop.span.kind"));
  for (size_t i = 0; !kind && i < COUNT_OF(SIGNS); i++)
    if (attributes_find(gen_ai, SIGNS[i].key)) kind = SIGNS[i].kind;
  return kind;
}

/* gen_ai.prompt.N.* and gen_ai.completion.N.* */
static void convert_numbered_messages(attribute_tree *tree, attribute *list, const char *key) {
  if (!list || attributes_find(&tree->root, key)) return;
  arena *a = &tree->work->memory;
  for (attribute *message = list->first; message; message = message->next) {
    if (!message->part.size || !is_digit(message->part.at[0])) continue;
    const char *prefix = arena_format(a, "%s.%.*s.message.", key, EXCERPT(message->part));
    if (!prefix) return;
    RENAME(tree, prefix, message, {"role", "role"}, {"content", "content"},
           {"tool_call_id", "tool_call_id"});
    attribute *calls = attributes_find(message, "tool_calls");
    for (attribute *call = calls ? calls->first : nullptr; call; call = call->next) {
      const char *inner =
          arena_format(a, "%stool_calls.%.*s.tool_call.", prefix, EXCERPT(call->part));
      if (!inner) return;
      RENAME(tree, inner, call, {"id", "id"}, {"function.name", "name function.name"},
             {"function.arguments", "arguments function.arguments"});
    }
  }
}

static void convert_response(attribute_tree *tree, attribute *response) {
  text reasons = values_parsed(tree->work, attributes_value(response, "finish_reasons"));
  json_items first = json_items_of(reasons);
  attributes_offer(tree, "llm.finish_reason", json_next(&first) ? first.value : reasons);
  buffer *out = &tree->work->scratch;
  for (int i = 0; i < 2; i++) {
    text member = attributes_value(response, i ? "model" : "id");
    if (!member.at) continue;
    buffer_char(out, out->size ? ',' : '{');
    buffer_string(out, i ? "\"model\":" : "\"id\":");
    buffer_text(out, member);
  }
  if (!out->size) return;
  buffer_char(out, '}');
  conventions_offer_value(tree, "output", values_keep(tree->work));
}

static void convert_tool(attribute_tree *tree, attribute *tool) {
  RENAME(tree, "", tool, {"tool.name", "name"}, {"tool.description", "description"},
         {"tool.id", "call.id"}, {"tool.parameters", "call.arguments"});
  conventions_offer_value(tree, "output", attributes_value(tool, "call.result"));
}

static void convert_retrieval(attribute_tree *tree, attribute *retrieval) {
  static const char *const FIELDS[] = {"id", "score", "content", "metadata"};
  conventions_offer_value(tree, "input", attributes_value(retrieval, "query.text"));
  if (attributes_find(&tree->root, "retrieval.documents")) return;
  text documents = values_parsed(tree->work, attributes_value(retrieval, "documents"));
  json_items items = json_items_of(documents);
  for (int i = 0; !items.is_object && json_next(&items); i++)
    for (size_t k = 0; k < COUNT_OF(FIELDS); k++) {
      text field = json_member(items.value, FIELDS[k]);
      OFFER(tree, field, "retrieval.documents.%d.document.%s", i, FIELDS[k]);
    }
}

static void convert_usage(attribute_tree *tree, attribute *usage) {
  RENAME(
      tree, "", usage, {"llm.token_count.prompt", "input_tokens prompt_tokens"},
      {"llm.token_count.completion", "output_tokens completion_tokens"},
      {"llm.token_count.prompt_details.cache_read",
       "cache_read.input_tokens cache_read_input_tokens"},
      {"llm.token_count.prompt_details.cache_write",
       "cache_creation.input_tokens cache_creation_input_tokens cache_write.input_tokens"},
      {"llm.token_count.completion_details.reasoning", "reasoning.output_tokens reasoning_tokens"});
  if (usage) conventions_offer_total_tokens(tree);
}

void gen_ai_convert(attribute_tree *tree) {
  attribute *gen_ai = attributes_find(&tree->root, "gen_ai");
  if (!gen_ai) return;
  conventions_offer_kind(tree, kind_of(&tree->root, gen_ai));
  bool is_embedding = conventions_kind_is(tree, "EMBEDDING");
  text vendor = attributes_value(gen_ai, "provider.name");
  conventions_offer_vendor(tree, vendor.at ? vendor : attributes_value(gen_ai, "system"));
  RENAME(
      tree, "", gen_ai, {"session.id", "conversation.id"},
      {is_embedding ? "embedding.model_name" : "llm.model_name", "request.model response.model"});
  attributes_offer(tree,
                   is_embedding ? "embedding.invocation_parameters" : "llm.invocation_parameters",
                   conventions_settings(tree, attributes_find(gen_ai, "request"), "model"));
  convert_usage(tree, attributes_find(gen_ai, "usage"));
  convert_numbered_messages(tree, attributes_find(gen_ai, "prompt"), "llm.input_messages");
  convert_numbered_messages(tree, attributes_find(gen_ai, "completion"), "llm.output_messages");
  conventions_offer_messages(tree, "input", attributes_value(gen_ai, "system_instructions"),
                             attributes_value(gen_ai, "input.messages"));
  conventions_offer_messages(tree, "output", NO_TEXT, attributes_value(gen_ai, "output.messages"));
  conventions_offer_tools(tree, attributes_value(gen_ai, "tool.definitions"));
  if (conventions_kind_is(tree, "TOOL")) convert_tool(tree, attributes_find(gen_ai, "tool"));
  if (conventions_kind_is(tree, "RETRIEVER"))
    convert_retrieval(tree, attributes_find(gen_ai, "retrieval"));
  convert_response(tree, attributes_find(gen_ai, "response"));
}
