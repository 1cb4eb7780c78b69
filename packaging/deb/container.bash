#!/usr/bin/env bash
# Sourced: boots a throwaway Debian 12 under systemd, with loopback as its only network.

readonly container_lifetime=20m

# eventually SECONDS COMMAND...: retries quietly, then lets the last attempt speak.
eventually() {
    local deadline=$((SECONDS + $1))
    shift
    while [ $SECONDS -lt $deadline ]; do
        if "$@" &>/dev/null; then return; fi
        sleep 0.3
    done
    "$@"
}

inside() {
    nsenter --target "$container_init" --all \
        env --ignore-environment PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 "$@"
}

container_has_booted() {
    local nspawn
    nspawn=$(pgrep --parent "$container_job") &&
        container_init=$(pgrep --parent "$nspawn" --exact systemd) &&
        inside systemctl is-active --quiet multi-user.target
}

# boot_container ROOT_FOLDER CONSOLE_LOG
boot_container() {
    timeout --foreground --kill-after 30s $container_lifetime \
        systemd-nspawn --boot --directory "$1" --machine "trackyard-test-$$" \
        --private-network --register=no --keep-unit --link-journal=no --console=read-only \
        </dev/null &>"$2" &
    container_job=$!
    if ! eventually 90 container_has_booted; then
        container_init=
        cat "$2" >&2
        return 1
    fi
}

stop_container() {
    [ -n "${container_job:-}" ] || return 0
    kill "$container_job" 2>/dev/null || true
    wait "$container_job" || true
}
