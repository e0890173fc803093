"""The project's own tools besides its tests: formatters, linters and package managers."""
