#include "catalog/policy.h"

#include "base/nearest.h"
#include "catalog/fields.h"
#include "catalog/schema.h"
#include "catalog/tables.h"

bool policy_bind(connection *c, policy *p, error *e) {
  p->trace_layout = has_trace_layout(c->db);
  int count;
  const schema_table *tables = schema_tables(c, &count);
  for (int i = 0; i < count; i++)
    p->allows_views |= tables[i].is_view && policy_allows_table(p, tables[i].name);
  for (int i = 0; i < p->table_count; i++) {
    const policy_table *entry = &p->tables[i];
    const schema_table *table = entry->hidden_count ? schema_find(c, entry->name, e) : nullptr;
    if (table && table->is_virtual)
      return error_refuse(
          e, "invalid_argument", NO_OFFSET,
          "policy: %s is a virtual table, which has other ways to show a hidden column",
          table->name);
    for (int k = 0; table && k < entry->hidden_count; k++) {
      const char *name = entry->hidden[k];
      if (schema_column_named(table, name) || virtual_column_named(table->known, name)) continue;
      error_refuse(e, "invalid_argument", NO_OFFSET, "policy: %s has no column \"%s\" to hide",
                   table->name, name);
      nearest search = {.wanted = text_of(name)};
      for (int n = 0; n < table->column_count; n++)
        nearest_offer(&search, text_of(table->columns[n].name));
      return search.best.at && error_hint(e, "did you mean %s?", search.best.at);
    }
  }
  return !failed(e);
}

static const policy_table *own_entry(const policy *p, const char *table) {
  for (int i = 0; i < p->table_count; i++)
    if (same_name(p->tables[i].name, table)) return &p->tables[i];
  return nullptr;
}

const policy_table *policy_table_named(const policy *p, const char *table) {
  const policy_table *entry = nullptr;
  for (; p && !entry; p = p->outer) entry = own_entry(p, table);
  return entry;
}

bool policy_allows_table(const policy *p, const char *table) {
  /* The column index holds copies of columns that may be hidden. */
  if (sqlite3_strnicmp(table, INDEX_PREFIX, sizeof INDEX_PREFIX - 1) == 0) return false;
  for (; p->outer; p = p->outer)
    if (p->lists_tables && !own_entry(p, table)) return false;
  return p->lists_tables ? own_entry(p, table) != nullptr
                         : p->trace_layout && known_table_named(table);
}

bool policy_hides_column(const policy *p, const char *table, const char *column) {
  for (; p; p = p->outer) {
    const policy_table *entry = own_entry(p, table);
    for (int i = 0; entry && i < entry->hidden_count; i++)
      if (same_name(entry->hidden[i], column)) return true;
  }
  return false;
}

bool policy_allows_annotation(const policy *p, text name) {
  for (; p; p = p->outer) {
    bool is_listed = !p->lists_annotations;
    for (int i = 0; i < p->annotation_count; i++)
      is_listed |= text_is(name, p->annotation_names[i]);
    if (!is_listed) return false;
  }
  return true;
}

bool can_read(connection *c, const char *table, const char *column) {
  if (c->policy && !policy_allows_table(c->policy, table)) return false;
  if (column && policy_hides_column(c->policy, table, column)) return false;
  return may_have_column(c->db, table, column);
}
