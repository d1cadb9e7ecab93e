#!/usr/bin/env bash
# Start a one-node Slurm, run a sweep through it, and check that its scores equal the basic launcher's.
# Needs Debian's slurm-wlm, munge and iproute2, and trpca-run[cluster] on the PATH. Arguments replace the sweep.
set -euo pipefail

# Slurm and srun listen on every interface, so they get a network of their own, which has only loopback.
# With process IDs of their own as well, no daemon outlives this script.
if [ -z "${TRPCA_PRIVATE_NETWORK:-}" ]; then
    as_root=()
    [ "$(id -u)" = 0 ] || as_root=(--map-root-user)
    TRPCA_PRIVATE_NETWORK=1 exec unshare "${as_root[@]}" --net --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi
export PATH="$PATH:/usr/sbin"
hostname localhost
ip link set lo up
# The resolver returns no IPv4 address at all while 127.0.0.1 is the only one configured.
ip address add 127.0.0.2/8 dev lo

[ $# -gt 0 ] || set -- -m data=synthetic 'data.shape=[40,40,10]' data.rank=2 solver=tnn,itcurc sampling=tccs trials=3
home=$(mktemp -d)
trap 'status=$?; [ $status = 0 ] || tail -n 5 "$home"/*.log >&2; rm -rf "$home"' EXIT
chmod 755 "$home"
mungekey --create --keyfile="$home/munge.key"
munged --force --key-file="$home/munge.key" --socket="$home/munge.socket" --pid-file="$home/munge.pid" \
    --log-file="$home/munge.log" --seed-file="$home/munge.seed"

export SLURM_CONF="$home/slurm.conf"
cat >"$SLURM_CONF" <<CONF
ClusterName=trpca
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
SlurmctldLogFile=$home/slurmctld.log
SlurmdLogFile=$home/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$(nproc)
PartitionName=all Nodes=localhost Default=YES State=UP
CONF
mkdir "$home/state" "$home/spool"
slurmctld
slurmd
for _ in $(seq 30); do
    [ "$(sinfo --noheader --format=%t)" = idle ] && break
    sleep 1
done
[ "$(sinfo --noheader --format=%t)" = idle ] || { echo "Slurm did not start." >&2; exit 1; }

results="outputs/slurm_$(date +%Y-%m-%d_%H-%M-%S)"
trpca-run "$@" hydra/launcher=submitit_slurm hydra.launcher.cpus_per_task=1 jobs="$(nproc)" output_dir="$results"
trpca-run "$@" output_dir="$home/basic" >/dev/null
python - "$results" "$home/basic" <<'PYTHON'
import sys

import pandas as pd

slurm, basic = (pd.read_csv(f"{folder}/results.csv")[["key", "psnr", "rse", "ssim"]] for folder in sys.argv[1:])
pd.testing.assert_frame_equal(slurm, basic, check_exact=True)
print(f"All {len(slurm)} trials scored the same under Slurm as under the basic launcher.")
PYTHON
