"""`fairseq-syntax experiment`: from a corpus to a report, in steps that are each done once."""
