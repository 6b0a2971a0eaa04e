#!/usr/bin/env bash
# A Slurm of two nodes on loopback, each with two stand-in GPUs, for tests. Run it as root on Debian or Ubuntu.
#
#   eval "$(scripts/local-slurm.sh start)"    installs Slurm if need be, starts it and exports SLURM_CONF
#   scripts/local-slurm.sh crash NODE         kills a node's daemon and jobs, as a power cut would
#   scripts/local-slurm.sh revive NODE        starts it again
#   scripts/local-slurm.sh stop               cancels its jobs, stops it and deletes its folder
#
# It has its own folder, key and ports, and leaves any other Slurm on the machine alone.
set -euo pipefail

folder=/var/lib/mvrl-slurm
nodes=(node1 node2)
export SLURM_CONF=$folder/slurm.conf
PATH=$PATH:/usr/sbin  # the daemons live there

install_slurm() {
    if ! hash slurmctld slurmd munged sbatch 2>/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends slurm-wlm munge
    fi
}

write_config() {
    local host
    host=$(hostname -s)
    cat >"$SLURM_CONF" <<CONFIG
ClusterName=mvrl-test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$folder/munge.socket,cred_expire=10
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool/%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.%n.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.%n.log
# No cgroups, so that it also runs in a container.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
# Small limits and short waits, so that a test reaches them.
MaxArraySize=3
KillWait=5
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=DEFAULT CPUs=8 RealMemory=256000 Gres=gpu:2
NodeName=node1 NodeHostname=$host NodeAddr=127.0.0.1 Port=16818
NodeName=node2 NodeHostname=$host NodeAddr=127.0.0.1 Port=16819
# Only jobs that ask for it run on node2, so that its crash spares the other tests.
PartitionName=debug Nodes=node1 Default=YES MaxTime=INFINITE State=UP
PartitionName=both Nodes=ALL MaxTime=INFINITE State=UP
CONFIG
    # Slurm asks only that each GPU is a device of its own.
    ln -s /dev/null "$folder/gpu0"
    ln -s /dev/zero "$folder/gpu1"
    echo "Name=gpu File=$folder/gpu[0-1]" >"$folder/gres.conf"
}

# Checks the name too: after a crash, the number in a pid file may belong to another program.
running() {
    [[ $(readlink "/proc/$(cat "$folder/$1.pid" 2>/dev/null)/exe") == */"${1%%.*}"* ]]
}

nodes_are_up() { (($(sinfo --noheader --partition=both --Node --format=%t | grep -cE '^(idle|mix|alloc)$') == ${#nodes[@]})); }
queue_is_empty() { [[ -z $(squeue --noheader) ]]; }
ended() { ! running "$1"; }

wait_until() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.2
    done
}

start() {
    running munged && running slurmctld && running slurmd.node1 && running slurmd.node2 && return
    stop
    install_slurm
    install -d -m 755 "$folder" "$folder/state" "${nodes[@]/#/$folder/spool/}"
    write_config
    mungekey --create --keyfile="$folder/munge.key"
    munged --key-file="$folder/munge.key" --socket="$folder/munge.socket" --pid-file="$folder/munged.pid" \
        --log-file="$folder/munged.log" --seed-file="$folder/munged.seed"
    slurmctld
    for node in "${nodes[@]}"; do
        slurmd -N "$node"
    done
    wait_until nodes_are_up || { echo "Slurm did not come up. Its logs are in $folder."; exit 1; }
}

crash() {
    # Slurm names the node in the environment of each of its jobs' processes.
    local jobs
    jobs=$(grep -lsxzF "SLURM_CONF=$SLURM_CONF" /proc/[0-9]*/environ | xargs -r grep -lsxzF "SLURMD_NODENAME=$1" || true)
    kill -KILL "$(<"$folder/slurmd.$1.pid")"
    # The controller would do this itself after SlurmdTimeout, which is five minutes.
    scontrol update NodeName="$1" State=DOWN Reason=crashed
    cut -d/ -f3 <<<"$jobs" | xargs -r kill -KILL 2>/dev/null || true
}

revive() {
    slurmd -c -N "$1"
    scontrol update NodeName="$1" State=RESUME 2>/dev/null || true  # it may have come back by itself
    wait_until nodes_are_up
}

stop() {
    if running slurmctld && running munged; then
        scancel --user=root
        wait_until queue_is_empty || echo "Some jobs did not end."
    fi
    for daemon in "${nodes[@]/#/slurmd.}" slurmctld munged; do
        if running "$daemon"; then
            kill "$(<"$folder/$daemon.pid")"
            wait_until ended "$daemon"
        fi
    done
    rm -rf "$folder"
}

((EUID == 0)) || { echo "Run this as root." >&2; exit 1; }
case ${1:-} in
    start) start >&2; echo "export SLURM_CONF=$SLURM_CONF" ;;
    stop) stop ;;
    crash | revive) "$1" "$2" ;;
    *) echo "Usage: $0 start | stop | crash NODE | revive NODE" >&2; exit 2 ;;
esac
