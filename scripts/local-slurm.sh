#!/usr/bin/env bash
# A one-node Slurm on loopback, for tests. Run it as root on Debian or Ubuntu.
#
#   eval "$(scripts/local-slurm.sh start)"    installs Slurm if need be, starts it and exports SLURM_CONF
#   scripts/local-slurm.sh stop               cancels its jobs, stops it and deletes its folder
#
# It has its own folder, key and ports, and leaves any other Slurm on the machine alone.
set -euo pipefail

folder=/var/lib/mvrl-slurm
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
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$folder/munge.socket,cred_expire=10
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
# No cgroups, so that it also runs in a container.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
# Small limits and short waits, so that a test reaches them.
MaxArraySize=2
KillWait=5
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=64000
PartitionName=debug Nodes=$host Default=YES MaxTime=INFINITE State=UP
CONFIG
}

# Checks the name too: after a crash, the number in a pid file may belong to another program.
running() {
    [[ $(readlink "/proc/$(cat "$folder/$1.pid" 2>/dev/null)/exe") == */"$1"* ]]
}

node_is_up() { [[ $(sinfo --noheader --format=%t) =~ ^(idle|mix|alloc) ]]; }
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
    running munged && running slurmctld && running slurmd && return
    stop
    install_slurm
    install -d -m 755 "$folder" "$folder/state" "$folder/spool"
    write_config
    mungekey --create --keyfile="$folder/munge.key"
    munged --key-file="$folder/munge.key" --socket="$folder/munge.socket" --pid-file="$folder/munged.pid" \
        --log-file="$folder/munged.log" --seed-file="$folder/munged.seed"
    slurmctld
    slurmd
    wait_until node_is_up || { echo "Slurm did not come up. Its logs are in $folder."; exit 1; }
}

stop() {
    if running slurmctld && running munged; then
        scancel --partition=debug
        wait_until queue_is_empty || echo "Some jobs did not end."
    fi
    for daemon in slurmd slurmctld munged; do
        if running $daemon; then
            kill "$(<"$folder/$daemon.pid")"
            wait_until ended $daemon
        fi
    done
    rm -rf "$folder"
}

((EUID == 0)) || { echo "Run this as root." >&2; exit 1; }
case ${1:-} in
    start) start >&2; echo "export SLURM_CONF=$SLURM_CONF" ;;
    stop) stop ;;
    *) echo "Usage: $0 start|stop" >&2; exit 2 ;;
esac
