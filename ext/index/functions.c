#include "index/index.h"
bool index_may_exist(connection *c) {
  return has_column(c->db, INDEX_PREFIX "state", NULL);
}
bool index_accelerate(connection *c, arena *a, query *q) {
  (void)c, (void)a, (void)q;
  return false;
}
bool index_knows_path(connection *c, json_path path) {
  (void)c, (void)path;
  return false;
}
bool index_take_census(connection *c, census *paths, error *e) {
  sqlite3_stmt *rows;
  connection_prepare(c, "SELECT attributes FROM spans", &rows, e);
  while (!failed(e) && connection_step(c, rows, e)) census_add(paths, text_of_column(rows, 0));
  sqlite3_finalize(rows);
  return paths->failed ? error_no_memory(e) : !failed(e);
}
const char *index_advice(connection *c, error *e) {
  (void)c, (void)e;
  return NULL;
}
const registration INDEX_REGISTRATIONS[] = {{0}};
