# shellcheck shell=bash disable=SC2034,SC2154 # Variables are shared with validate.sbatch.
# validate.sbatch's record of the nodes, and its verdict.

nodes=("${allocation[@]}") # Those not yet dropped.
results=()                 # The files that count.
failed=()
failure_flags=() # For `report`: the failures that no file shows.
unfinished=''    # Why the nodes that are left could not be tested to the end.
unfinished_status=1
answer='' # What `report` last printed.

logs=$out/logs-$SLURM_JOB_ID
mkdir -p "$logs" || exit 2

# Prints the words of the first list that are not in the second, one a line.
without() { tr ' ' '\n' <<<"$1" | grep -vxFf <(tr ' ' '\n' <<<"$2 "); }

# usage: drop NODE...
drop() {
  (($#)) || return 0
  mapfile -t nodes < <(without "${nodes[*]}" "$*")
  failed+=("$@")
  host_list "${failed[@]}" >"$out/exclude.txt"
  [[ ${nodes[0]:-} && " ${failed[*]} " == *" ${SLURMD_NODENAME:-} "* ]] && reader=${nodes[0]}
}

# Drops nodes for a reason that no result file shows.
# usage: blame REASON NODE...
blame() {
  (($# > 1)) || return 0
  say "dropping $(host_list "${@:2}"): $1"
  failure_flags+=(--failed "$(host_list "${@:2}")=$1")
  drop "${@:2}"
}

# usage: give_up REASON [STATUS]
give_up() {
  say "$1"
  unfinished=$1 unfinished_status=${2:-1}
}

can_go_on() { ((${#nodes[@]})) && [[ ! $unfinished ]] && ! is_interrupted; }

# Prints one line of `report`'s answer.
answered() { sed -n "s/^$1: *//p" <<<"$answer"; }

# Writes the report of all that is known so far, and drops the nodes that it fails.
# usage: judge [WHY THE OTHER NODES ARE UNTESTED]
judge() {
  local flags=("${failure_flags[@]}") named
  [[ ${1:-} && ${nodes[0]:-} ]] && flags+=(--untested "$(host_list "${nodes[@]}")=$1")
  answer=$(inspect report "${results[@]}" "${judging[@]}" "${flags[@]}" \
    --nodes "$SLURM_JOB_NODELIST" --output "$out/report.html" --force) || return
  [[ $(answered failed) ]] || return 0
  mapfile -t named < <(scontrol show hostnames "$(answered failed)" |
    grep -xFf <(printf '%s\n' "${nodes[@]}"))
  ((${#named[@]} == 0)) || say "dropping $(host_list "${named[@]}"): see the findings above"
  drop "${named[@]}"
  return 0
}

conclude() {
  is_interrupted && unfinished="the job was stopped, or ran out of time"
  echo "== verdict"
  judge "$unfinished" || fail 5 "the report could not be written; the logs are in $logs"
  echo "$answer"
  echo "report: $out/report.html"
  if ((${#failed[@]})); then
    echo "To keep jobs off the failed nodes: sbatch --exclude=\$(cat ${out@Q}/exclude.txt) ..."
    echo "To drain them: scontrol update NodeName='$(host_list "${failed[@]}")' State=DRAIN" \
      "Reason='ringside job $SLURM_JOB_ID'"
  fi
  [[ $(answered verdict) == pass ]] || exit "$unfinished_status"
}
