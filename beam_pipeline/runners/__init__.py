"""Where a pipeline runs: local workers, Flink or Dataflow, and how it reports progress."""
