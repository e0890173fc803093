#!/bin/sh
# Five questions about Debian's postgresql-doc-15 and python3.11-doc, for a person to read.
#   benchmarks/research_manuals.sh FOLDER --model ollama:smollm2
# Runs have fixed ids, so the same command carries on after a stop.
out=$1
shift
while IFS='|' read -r id manual question; do
  doggedly research "$question" --docs "/usr/share/doc/$manual/html" --id "$id" --out "$out/$id.md" "$@" </dev/null
done <<'QUESTIONS'
connections|postgresql-doc-15|What is the default value of max_connections?
vacuum|postgresql-doc-15|What lock does VACUUM FULL take on a table?
isolation|postgresql-doc-15|Which transaction isolation level is the default?
cache|python3.11|What does functools.lru_cache do when maxsize is None?
blocking|python3.11|How can I run a blocking function from asyncio without blocking the event loop?
QUESTIONS
