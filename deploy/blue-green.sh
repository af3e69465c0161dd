#!/bin/sh
# Deploys one service, or several like web,api, from CI:
#
#   blue-green.sh SERVICES START STOP [switch|rollout [FLAG...]]
#
# START and STOP are your own programs, and each gets a backend's name. START deploys to the
# idle backend. STOP is run for the old one, and only once that is proven to be drained.
# $KEEP is how many seconds the old backend stays before that, so that a rollback has somewhere
# to go. If the traffic moves again meanwhile, nothing is stopped, and the exit code is 5.
#
# The flags go to the switch or the rollout, and $DRAIN_FLAGS to the drains. $PATIENCE is how
# many seconds readiness and each drain may take. The exit code is that of the step that failed.
set -eu

usage() { echo "usage: [KEEP=SECONDS] [PATIENCE=SECONDS] $0 SERVICES START STOP [switch|rollout [FLAG...]]" >&2; exit 2; }
[ $# -ge 3 ] || usage
services=$1 start=$2 stop=$3 patience=${PATIENCE:-300} keep=${KEEP:-0}
case $keep$patience in *[!0-9]*) usage ;; esac
case ${4:-switch} in
switch) verb=switch ;;
rollout) verb="rollout start" ;;
*) usage ;;
esac
shift $(($# > 3 ? 4 : 3))

old=$(controlplane live "$services")
target=$(controlplane idle "$services")
drain() { controlplane drain "$services" --backend "$1" --timeout "${patience}s" ${DRAIN_FLAGS:-}; }
move() { controlplane $verb "$services" "$target" --if-live "$old" "$@"; }

# Prints the release that last moved each service.
last_moves() {
  for service in $(echo "$services" | tr , ' '); do
    state=$(controlplane live "$service" --json) || { echo "$state" >&2; return 1; }
    echo "$state" | grep '"moved_in"' || true
  done
}

# After a rollback and a new switch, the old backend is idle again, but it is no longer ours to stop.
refuse_if_moved() {
  moves_now=$(last_moves)
  [ "$moves_now" != "$our_moves" ] || return 0
  echo "$0: the traffic of $services has moved again, so $old is not stopped; see \"controlplane releases\"" >&2
  exit 5
}

drain "$target" # Streams from before the last deploy may still be on it.
"$start" "$target"

# A dry run is refused until the new instances are ready. If that lasts, the real one says why.
until=$(($(date +%s) + patience))
while [ "$(date +%s)" -lt "$until" ] && move "$@" --dry-run --json 2>/dev/null | grep -Eq 'target_(not_ready|low_capacity)'; do
  sleep 1
done
move "$@"
our_moves=$(last_moves)

if [ "$keep" -gt 0 ]; then
  echo "Keeping $old for ${keep}s. Until then, \"controlplane rollback $services\" returns to it."
  sleep "$keep"
  refuse_if_moved
fi
drain "$old"
refuse_if_moved
"$stop" "$old"
