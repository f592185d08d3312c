#!/usr/bin/env bash
# without-network.sh COMMAND...: runs it with only loopback, since Open MPI listens on every interface that it finds.
set -euo pipefail

flags=(--net)
((EUID == 0)) || flags+=(--map-root-user)
if unshare "${flags[@]}" ip link set lo up 2>/dev/null; then
  exec unshare "${flags[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$@"
fi
echo "No network namespace can be made here, so Open MPI is only asked to keep to loopback." >&2
OMPI_MCA_oob_tcp_if_include=lo exec "$@"
