-- How many traces have a high-impact error annotation?
SELECT count(DISTINCT s.trace_rowid) AS traces
FROM span_annotations a
JOIN spans s ON s.id = a.span_rowid
JOIN traces t ON t.id = s.trace_rowid
JOIN projects p ON p.id = t.project_rowid
WHERE p.name = :project AND a.name = 'error' AND a.metadata ->> '$.impact' = 'HIGH';

-- What is the 95th percentile of LLM latency?
SELECT round(percentile(s.latency_ms, 95), 1) AS p95_ms
FROM spans s
JOIN traces t ON t.id = s.trace_rowid
JOIN projects p ON p.id = t.project_rowid
WHERE p.name = :project AND s.span_kind = 'LLM';

-- Which 10-minute buckets were the busiest?
SELECT datetime(unixepoch(s.start_time) / 600 * 600, 'unixepoch') AS bucket, count(*) AS spans
FROM spans s
JOIN traces t ON t.id = s.trace_rowid
JOIN projects p ON p.id = t.project_rowid
WHERE p.name = :project
GROUP BY bucket ORDER BY spans DESC, bucket LIMIT 3;

-- What is the mean span latency?
SELECT round(avg(s.latency_ms), 1) AS mean_ms
FROM spans s
JOIN traces t ON t.id = s.trace_rowid
JOIN projects p ON p.id = t.project_rowid
WHERE p.name = :project;

-- Which five spans took longest?
SELECT s.span_id, s.name, s.latency_ms
FROM spans s
JOIN traces t ON t.id = s.trace_rowid
JOIN projects p ON p.id = t.project_rowid
WHERE p.name = :project
ORDER BY s.latency_ms DESC, s.id LIMIT 5;

-- How many spans are there of each kind?
SELECT s.span_kind, count(*) AS spans
FROM spans s
JOIN traces t ON t.id = s.trace_rowid
JOIN projects p ON p.id = t.project_rowid
WHERE p.name = :project
GROUP BY s.span_kind ORDER BY spans DESC, s.span_kind;

-- How many errors are annotated as tool-related?
SELECT count(*) AS errors
FROM span_annotations a
JOIN spans s ON s.id = a.span_rowid
JOIN traces t ON t.id = s.trace_rowid
JOIN projects p ON p.id = t.project_rowid
WHERE p.name = :project AND a.name = 'error' AND a.label LIKE '%tool%';

-- What is the mean reliability score of a trace?
SELECT round(avg(a.score), 3) AS reliability
FROM trace_annotations a
JOIN traces t ON t.id = a.trace_rowid
JOIN projects p ON p.id = t.project_rowid
WHERE p.name = :project AND a.name = 'reliability';
