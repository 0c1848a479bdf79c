"""What stands behind the `hadoop`, `hdfs`, `yarn` and `mapred` that `aiomr shim` writes."""
