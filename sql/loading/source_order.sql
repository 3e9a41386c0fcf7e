SELECT {id} AS id FROM {source}
