DELETE FROM {table} WHERE job = $job AND as_of = $as_of
