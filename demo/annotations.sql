-- Model-labelled annotations for the invented traces of traces.jsonl.
INSERT INTO span_annotations (span_rowid, name, label, explanation, metadata, annotator_kind, source)
SELECT id, 'error', iif(span_kind = 'TOOL', 'Tool-related', 'Formatting Errors'), status_message,
       json_object('impact', iif(status_message LIKE '%timed out%', 'HIGH', 'LOW')), 'LLM', 'API'
FROM spans WHERE status_code = 'ERROR';

INSERT INTO trace_annotations (trace_rowid, name, score, metadata, annotator_kind, source)
SELECT trace_rowid, 'reliability', 5 - 1.5 * cumulative_error_count, '{}', 'LLM', 'API'
FROM spans WHERE parent_id IS NULL;
