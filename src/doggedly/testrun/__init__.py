"""Finding a project's test suite, running it in the sandbox, and reading its reports."""
