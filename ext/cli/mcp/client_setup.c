/* --print-config: what to give each client so that it starts or reaches this server. */
#include <stdio.h>
#include <unistd.h>

#include "cli/mcp/server.h"

/* Either a command, or the address of a server that is running. */
typedef struct {
  const char **words, *url;
  int word_count;
} launch;

static void write_shell_word(buffer *out, const char *word) {
  bool is_plain = *word;
  for (const char *at = word; *at; at++)
    is_plain &= is_letter(*at) || is_digit(*at) || strchr("/._-:", *at);
  buffer_string(out, is_plain ? " " : " '");
  for (; *word; word++) *word == '\'' ? buffer_string(out, "'\\''") : buffer_char(out, *word);
  if (!is_plain) buffer_char(out, '\'');
}

/* JSON's arrays of strings are TOML's too. */
static void write_command(buffer *out, const launch *l, const char *before, const char *between) {
  json_write_after(out, before, text_of(l->words[0]));
  for (int i = 1; i < l->word_count; i++)
    json_write_after(out, i > 1 ? ", " : between, text_of(l->words[i]));
  buffer_char(out, ']');
}

static void for_claude_code(buffer *out, const launch *l) {
  buffer_format(out, "claude mcp add --transport %s " SERVER_NAME, l->url ? "http" : "stdio");
  write_shell_word(out, l->url ? l->url : "--");
  if (l->url) buffer_string(out, " --header \"Authorization: Bearer $" TOKEN_VARIABLE "\"");
  for (int i = 0; i < l->word_count; i++) write_shell_word(out, l->words[i]);
}

static void write_json(buffer *out, const launch *l, const char *list, const char *token) {
  buffer_format(out, "  \"%s\": {\n    \"" SERVER_NAME "\": {\n      \"type\": \"%s\",\n", list,
                l->url ? "http" : "stdio");
  if (l->url) {
    json_write_after(out, "      \"url\": ", text_of(l->url));
    buffer_format(out, ",\n      \"headers\": {\"Authorization\": \"Bearer ${%s}\"}", token);
  } else {
    write_command(out, l, "      \"command\": ", ",\n      \"args\": [");
  }
  buffer_string(out, "\n    }\n  }\n}");
}

static void for_cursor(buffer *out, const launch *l) {
  buffer_string(out, "{\n");
  write_json(out, l, "mcpServers", "env:" TOKEN_VARIABLE);
}

static void for_vscode(buffer *out, const launch *l) {
  buffer_string(out, "{\n");
  if (l->url)
    buffer_string(out, "  \"inputs\": [{\"type\": \"promptString\", \"id\": \"spans-token\", "
                       "\"description\": \"" TOKEN_VARIABLE "\", \"password\": true}],\n");
  write_json(out, l, "servers", "input:spans-token");
}

static void for_codex(buffer *out, const launch *l) {
  buffer_string(out, "[mcp_servers." SERVER_NAME "]\n");
  if (!l->url) return write_command(out, l, "command = ", "\nargs = [");
  json_write_after(out, "url = ", text_of(l->url));
  buffer_string(out, "\nbearer_token_env_var = \"" TOKEN_VARIABLE "\"");
}

static const struct {
  const char *name, *advice;
  void (*write)(buffer *out, const launch *l);
} CLIENTS[] = {{"claude-code", "Run this in your project's folder", for_claude_code},
               {"cursor", "Put this in .cursor/mcp.json", for_cursor},
               {"vscode", "Put this in .vscode/mcp.json", for_vscode},
               {"codex", "Add this to ~/.codex/config.toml", for_codex}};

static void add_word(arena *a, launch *l, const char *word) {
  const char **slot = ARENA_PUSH(a, l->words, l->word_count);
  if (slot) *slot = word;
}

/* A client starts the server from a folder of its own choosing. */
static void add_path(arena *a, launch *l, const char *path) {
  char folder[4096];
  if (*path != '/' && !getcwd(folder, sizeof folder))
    system_error(a->error, "the working folder");
  else
    add_word(a, l, *path == '/' ? path : arena_format(a, "%s/%s", folder, path));
}

bool print_client_setup(server *s, const char *client, const char *address,
                        const cli_option *options) {
  arena *a = &s->memory;
  size_t chosen = 0;
  while (chosen < COUNT_OF(CLIENTS) && !same_name(client, CLIENTS[chosen].name)) chosen++;
  if (chosen == COUNT_OF(CLIENTS))
    return error_set(a->error, SQLITE_ERROR,
                     "--print-config takes claude-code, cursor, vscode or codex, not %s", client);
  launch l = {};
  http_address parsed;
  if (address && http_parse_address(a, address, &parsed)) {
    if (word_in(parsed.host, "0.0.0.0 ::")) parsed.host = "localhost";
    l.url = http_url(a, parsed);
  } else {
    add_word(a, &l, own_path(a));
    add_word(a, &l, "mcp");
    add_path(a, &l, s->database);
    for (; options->name; options++)
      if (*options->value) add_word(a, &l, options->name), add_path(a, &l, *options->value);
  }
  if (failed(a->error)) return false;
  buffer out = {};
  CLIENTS[chosen].write(&out, &l);
  buffer_char(&out, '\n');
  text setup = arena_adopt(a, &out);
  if (!setup.at) return false;
  fprintf(stderr, "%s:\n", CLIENTS[chosen].advice);
  return write_all(STDOUT_FILENO, setup) || system_error(a->error, "cannot write the output");
}
