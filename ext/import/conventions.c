#include "import/conventions.h"

void conventions_rename(attribute_tree *tree, const char *prefix, attribute *source,
                        const renaming *list, size_t count) {
  for (size_t i = 0; source && i < count; i++) {
    const char *keys = list[i].from;
    text json = NO_TEXT;
    for (text word; !json.at && next_word(&keys, &word);) {
      char key[64];
      memcpy(key, word.at, word.size);
      key[word.size] = '\0';
      json = attributes_value(source, key);
    }
    if (*prefix)
      OFFER(tree, json, "%s%s", prefix, list[i].to);
    else
      attributes_offer(tree, list[i].to, json);
  }
}

void conventions_offer_kind(attribute_tree *tree, const char *kind) {
  if (kind)
    attributes_offer(tree, "openinference.span.kind", values_string(tree->work, text_of(kind)));
}

bool conventions_kind_is(attribute_tree *tree, const char *kind) {
  return text_is_name(unquoted(attributes_value(&tree->root, "openinference.span.kind")), kind);
}

void conventions_offer_value(attribute_tree *tree, const char *side, text json) {
  if (!is_given(json) || attributes_value(attributes_find(&tree->root, side), "value").at) return;
  json_type type = json_type_of(values_parsed(tree->work, json));
  text media_type = type == JSON_OBJECT || type == JSON_ARRAY ? TEXT("\"application/json\"")
                                                              : TEXT("\"text/plain\"");
  text string = values_as_string(tree->work, json);
  OFFER(tree, string, "%s.value", side);
  OFFER(tree, media_type, "%s.mime_type", side);
}

void conventions_offer_vendor(attribute_tree *tree, text name) {
  /* A name is matched up to any further dot, as in "openai.chat". */
  static const struct {
    const char *names, *provider, *system;
  } VENDORS[] = {
      {"openai", "openai", "openai"},
      {"anthropic", "anthropic", "anthropic"},
      {"cohere", "cohere", "cohere"},
      {"mistral_ai mistralai mistral", "mistralai", "mistralai"},
      {"azure.ai.openai az.ai.openai", "azure", "openai"},
      {"azure az.ai", "azure", nullptr},
      {"gcp.vertex_ai vertex_ai google.vertex", "google", "vertexai"},
      {"gcp.gemini gcp.gen_ai gemini google", "google", nullptr},
      {"aws.bedrock amazon-bedrock bedrock aws", "aws", nullptr},
      {"x_ai xai", "xai", nullptr},
      {"deepseek", "deepseek", nullptr},
      {"groq", "groq", nullptr},
      {"perplexity", "perplexity", nullptr},
  };
  text given = unquoted(name);
  for (size_t i = 0; given.size && i < COUNT_OF(VENDORS); i++) {
    const char *names = VENDORS[i].names, *system = VENDORS[i].system;
    for (text known; next_word(&names, &known);) {
      if (given.size < known.size || sqlite3_strnicmp(given.at, known.at, (int)known.size) ||
          (given.size > known.size && given.at[known.size] != '.'))
        continue;
      attributes_offer(tree, "llm.provider",
                       values_string(tree->work, text_of(VENDORS[i].provider)));
      if (system) attributes_offer(tree, "llm.system", values_string(tree->work, text_of(system)));
      return;
    }
  }
  attributes_offer(tree, "llm.system", name);
}

void conventions_offer_total_tokens(attribute_tree *tree) {
  attribute *counts = attributes_find(&tree->root, "llm.token_count");
  double prompt, completion;
  if (values_to_real(attributes_value(counts, "prompt"), &prompt) &&
      values_to_real(attributes_value(counts, "completion"), &completion))
    attributes_offer(tree, "llm.token_count.total", values_real(tree->work, prompt + completion));
}

text conventions_settings(attribute_tree *tree, attribute *node, const char *left_out) {
  if (!node) return NO_TEXT;
  attribute *hidden = attributes_find(node, left_out);
  uint32_t within = hidden ? hidden->values_within : 0;
  if (hidden) hidden->values_within = 0;
  buffer out = {};
  attributes_write(tree, node, &out);
  if (hidden) hidden->values_within = within;
  text object = arena_adopt(&tree->work->memory, &out);
  return object.size > 2 ? values_as_string(tree->work, object) : NO_TEXT;
}

/* The first of the space-separated members that is there. */
static text first_member(text object, const char *keys) {
  for (text key; next_word(&keys, &key);)
    for (json_items members = json_items_of(object); members.is_object && json_next(&members);)
      if (json_string_equals(members.key, key) && is_given(members.value)) return members.value;
  return NO_TEXT;
}

void conventions_offer_tool_call(attribute_tree *tree, const char *prefix, int number, text call) {
  text id = first_member(call, "id toolCallId"), name = first_member(call, "name toolName");
  text arguments = values_as_string(tree->work, first_member(call, "arguments input args"));
  OFFER(tree, id, "%stool_calls.%d.tool_call.id", prefix, number);
  OFFER(tree, name, "%stool_calls.%d.tool_call.function.name", prefix, number);
  OFFER(tree, arguments, "%stool_calls.%d.tool_call.function.arguments", prefix, number);
}

/* The text parts are joined, with a line feed between them, as the message's content. */
static void offer_parts(attribute_tree *tree, const char *prefix, text parts) {
  if (json_type_of(parts) != JSON_ARRAY) {
    text content = values_as_string(tree->work, parts);
    OFFER(tree, content, "%scontent", prefix);
    return;
  }
  buffer joined = {};
  int calls = 0;
  for (json_items items = json_items_of(parts); json_next(&items);) {
    text part = items.value, type = unquoted(json_member(part, "type")), said = NO_TEXT;
    if (text_is(type, "tool_call") || text_is(type, "tool-call")) {
      conventions_offer_tool_call(tree, prefix, calls++, part);
    } else if (text_is(type, "tool_call_response") || text_is(type, "tool-result")) {
      text id = first_member(part, "id toolCallId");
      OFFER(tree, id, "%stool_call_id", prefix);
      said = first_member(part, "response result output");
    } else if (text_is(type, "text") || !type.at) {
      said = part.at[0] == '"' ? part : first_member(part, "content text");
    }
    if (!said.at) continue;
    buffer_string(&joined, joined.size ? "\\n" : "\"");
    buffer_text(&joined, unquoted(values_as_string(tree->work, said)));
  }
  if (joined.size) buffer_char(&joined, '"');
  text content = arena_adopt(&tree->work->memory, &joined);
  OFFER(tree, content, "%scontent", prefix);
}

static void offer_message(attribute_tree *tree, const char *side, int number, text role,
                          text parts) {
  const char *prefix =
      arena_format(&tree->work->memory, "llm.%s_messages.%d.message.", side, number);
  if (!prefix) return;
  OFFER(tree, role, "%srole", prefix);
  offer_parts(tree, prefix, parts);
}

void conventions_offer_messages(attribute_tree *tree, const char *side, text system,
                                text messages) {
  const char *own = strcmp(side, "input") ? "llm.output_messages" : "llm.input_messages";
  if (attributes_find(&tree->root, own)) return;
  int number = 0;
  text parts = values_parsed(tree->work, system);
  if (is_given(system))
    offer_message(tree, side, number++, TEXT("\"system\""),
                  json_type_of(parts) == JSON_ARRAY ? parts : system);
  for (json_items items = json_items_of(values_parsed(tree->work, messages));
       !items.is_object && json_next(&items);)
    offer_message(tree, side, number++, json_member(items.value, "role"),
                  first_member(items.value, "parts content"));
}

void conventions_offer_tools(attribute_tree *tree, text definitions) {
  if (attributes_find(&tree->root, "llm.tools")) return;
  json_items items = json_items_of(values_parsed(tree->work, definitions));
  for (int i = 0; !items.is_object && json_next(&items); i++) {
    text schema = values_as_string(tree->work, items.value);
    OFFER(tree, schema, "llm.tools.%d.tool.json_schema", i);
  }
}
