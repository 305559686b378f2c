# shellcheck shell=bash
# A private Docker engine in a network namespace that has no route out. Needs common.sh and debian.sh.

# Debian 12's Docker cannot start a privileged container on a host that lacks a capability. Debian 13's can.
fill_engine() {
  say "fetching Docker from Debian 13"
  unpack_debs trixie "$1" docker.io docker-cli containerd
}

# Prints the folder that the engine is unpacked in.
engine_programs() {
  install_packages runc iptables iproute2
  cached engine-trixie fill_engine
}

# Starts the engine, and points PATH and DOCKER_HOST at it. `in_engine_network` is then a prefix for commands.
#
# The engine has its own process and mount namespaces too. So when its first process dies, which it does with this
# script, the kernel takes every container, mount and firewall rule with it.
start_engine() {
  local programs deadline
  programs=$(engine_programs)
  deadline=$((SECONDS + 60))
  export PATH=$programs/usr/bin:$programs/usr/sbin:$PATH

  remove_dead_engines
  engine_state=$(mktemp -d /var/tmp/kubefault-engine.XXXXXX)
  export DOCKER_HOST=unix://$engine_state/docker.sock DOCKER_CONFIG=$engine_state/client
  unset DOCKER_CONTEXT DOCKER_TLS_VERIFY
  echo '{}' >"$engine_state/daemon.json"
  # setsid keeps Ctrl-C from the engine, which the tests need in order to clean up.
  # shellcheck disable=SC2016 # The inner shell expands these.
  setsid setpriv --pdeathsig KILL unshare --net --mount --pid --fork --kill-child --mount-proc sh -ec '
    exec 9>"$1/alive"
    flock 9
    mount -t tmpfs tmpfs /run
    ip link set lo up
    dockerd --config-file "$1/daemon.json" --host "unix://$1/docker.sock" --data-root "$1/data" \
      --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "/${1##*/}" &
    wait' sh "$engine_state" </dev/null >"$engine_state/log" 2>&1 &
  engine_pid=$!

  until docker version >/dev/null 2>&1; do
    if ! kill -0 "$engine_pid" 2>/dev/null || [ $SECONDS -ge $deadline ]; then
      tail -n 20 "$engine_state/log" >&2
      die "the private Docker engine did not start; it needs root, with the right to make namespaces and cgroups"
    fi
    sleep 0.1
  done
  # shellcheck disable=SC2034 # For the caller.
  in_engine_network=(nsenter "--net=/proc/$engine_pid/ns/net")
}

stop_engine() {
  [ -n "${engine_pid:-}" ] || return 0
  kill -KILL "$engine_pid" 2>/dev/null || true
  wait "$engine_pid" 2>/dev/null || true
  flock "$engine_state/alive" true
  remove_engine_state "$engine_state"
}

remove_engine_state() {
  local group deadline=$((SECONDS + 30))
  for group in /sys/fs/cgroup/{,*/}"${1##*/}"; do
    # A group is busy until the kernel has ended its last process.
    while [ -d "$group" ] && ! find "$group" -depth -type d -delete 2>/dev/null && [ $SECONDS -lt $deadline ]; do
      sleep 0.1
    done
  done
  rm -rf "$1"
}

# Removes what is left of engines whose script was killed. A live engine holds its lock.
remove_dead_engines() {
  local state
  for state in /var/tmp/kubefault-engine.*; do
    if [ -O "$state" ] && [ -d "$state/data" ] && flock --nonblock "$state/alive" true; then
      remove_engine_state "$state"
    fi
  done
}
