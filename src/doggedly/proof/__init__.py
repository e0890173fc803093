"""Pure rules about evidence: test results, protected files, edits and quotes."""
