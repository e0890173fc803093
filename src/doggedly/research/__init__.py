"""`research`: a report in which every claim has a quote that code has found in its source."""
