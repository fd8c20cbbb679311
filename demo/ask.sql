-- For the sqlite3 shell: puts each of questions.sql to safe_sql(), then two things that it refuses.
.bail on
.headers off
.mode list

CREATE TEMP VIEW largest(project) AS
  SELECT name FROM projects p ORDER BY (SELECT count(*) FROM traces WHERE project_rowid = p.id) DESC LIMIT 1;
SELECT 'Project: ' || json_quote(project) FROM largest;

WITH RECURSIVE
  split(question, rest) AS (
    SELECT NULL, CAST(readfile('demo/questions.sql') AS TEXT)
    UNION ALL
    SELECT trim(substr(rest, 1, instr(rest, ';')), char(10)), substr(rest, instr(rest, ';') + 1)
    FROM split WHERE instr(rest, ';')),
  asked(question, reply) AS MATERIALIZED (
    SELECT substr(question, 4, instr(question, char(10)) - 4), safe_sql(question, json_object('project', project))
    FROM split, largest WHERE question IS NOT NULL)
SELECT char(10) || question || coalesce(char(10) || '  ' || (reply ->> '$.error.message'), (
  SELECT group_concat(char(10) || '  ' || line, '') FROM (
    -- Cells are shown in their JSON spelling, which keeps control characters off the terminal.
    SELECT (SELECT rtrim(group_concat(printf('%-22s', trim(json_quote(c.value), '"')), ''))
            FROM json_each(r.value) c) AS line
    FROM (SELECT reply -> '$.columns' AS value UNION ALL SELECT value FROM json_each(reply, '$.rows')) r)))
FROM asked;

SELECT char(10) || column1 || char(10) || '  ' || safe_sql(column1) FROM (VALUES
  ('DELETE FROM spans'),
  ('SELECT date_trunc(''hour'', start_time), count(*) FROM spans GROUP BY 1'));
