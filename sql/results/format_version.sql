SELECT coalesce(max(format_version), 0) AS version FROM {runs}
