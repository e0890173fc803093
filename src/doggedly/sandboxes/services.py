"""Starting servers inside the sandbox, before a command. It is shell code, since an image may have no more.

A service is ready when its command ends well, having left a daemon, or when it stays and listens on a socket.
"""

import shlex
from collections.abc import Sequence

from doggedly.core.ports.sandbox import SERVICE_FAILED

START_SECONDS = 60

# A daemon has a session of its own and is not counted: `pg_ctl start && createdb` is not ready halfway.
_FUNCTIONS = r"""
listeners() {
  read -r stat </proc/self/stat; set -- ${stat##*) }; session=$4
  for file in /proc/[0-9]*/stat; do
    read -r stat <"$file" && set -- ${stat##*) } && [ "$4" = "$session" ] && ls -l "${file%stat}fd"
  done | sed -n 's/.*socket:\[\([0-9]*\)\]/\1/p' | sort -u | while read -r inode; do
    grep -hE "^ *[0-9]+: [^ ]+ [^ ]+ 0A .* $inode | 00010000 .... .. +$inode( |\$)" \
      /proc/net/tcp /proc/net/tcp6 /proc/net/unix
  done | wc -l
} 2>/dev/null
start() {
  log=$TMPDIR/service-$1.log before=$(listeners) deadline=$(($(date +%s) + SECONDS_TO_START))
  "$shell" -c "$2" service >"$log" 2>&1 &
  pid=$!
  while kill -0 $pid 2>/dev/null; do
    if [ $(listeners) -gt $before ]; then
      sleep 0.5
      kill -0 $pid 2>/dev/null && return
    elif [ $(date +%s) -ge $deadline ]; then
      fail "$2" "neither ended nor listened on a socket in SECONDS_TO_START s"
    fi
    sleep 0.1
  done
  wait $pid || fail "$2" "ended with exit code $?"
}
fail() {
  tail -n 30 "$log"
  printf 'Error: the service `%s` %s.\n' "$1" "$2"
  exit 1
}
shell=$(command -v bash || echo /bin/sh)
"""


def script(services: Sequence[str]) -> str:
    """Shell code that starts these in order, or exits with SERVICE_FAILED."""
    if not services:
        return ""
    starts = "".join(f"start {n} {shlex.quote(command)}\n" for n, command in enumerate(services, 1))
    functions = _FUNCTIONS.replace("SECONDS_TO_START", str(START_SECONDS))
    return f"({functions}{starts}) || exit {SERVICE_FAILED}; "
