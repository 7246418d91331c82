# shellcheck shell=bash disable=SC2154 # Variables are shared with validate.sbatch.
# validate.sbatch's steps, and how it finds the node behind a step that hangs or crashes.

step_limit_s=${RINGSIDE_STEP_LIMIT:-1200}
require_count RINGSIDE_STEP_LIMIT "$step_limit_s"
readonly most_steps_at_once=64

# Runs a step that leaves NAME.log and NAME.h5 in `logs`, and records how it ended: "passed",
# "judged" (it ran to its end and found a fault), "refused" (a bad setting), "hung" or "crashed".
# usage: step NAME LIMIT "NODE..." COMMAND [FLAG...]
step() {
  local ending
  is_interrupted && return
  measure "${@:2}" --output "$logs/$1.h5" >"$logs/$1.log" 2>&1
  case $? in
    0) ending=passed ;;
    1 | 3) ending=judged ;;
    2) ending=refused ;;
    4 | 124) ending=hung ;;
    *) ending=crashed ;;
  esac
  # srun too exits 1, when it cannot start a step.
  if [[ $ending == judged ]] &&
    ! reader=${3%% *} inspect show "$logs/$1.h5" --format json 2>&1 | grep '"complete": *true'; then
    ending=crashed
  fi >/dev/null
  echo $ending >"$scratch/$1"
}

ending_of() { cat "$scratch/$1" 2>/dev/null; }
complaint_of() { sed '/^srun: /d; s/^ringside: //' "$logs/$1.log" | tail -n 1; }
ran_to_its_end() { [[ $(ending_of "$1") =~ ^(passed|judged)$ ]]; }

# Starts a command in the background, when there is room for another.
start() {
  while (($(jobs -pr | wc -l) >= most_steps_at_once)); do wait -n; done
  "$@" &
}

# A signal ends a wait early.
wait_for_all() { until wait; do :; done; }

# `doctor` only reads, so a small all-reduce shows that the GPUs work.
check_alone() {
  local limit_s=$((timeout_s + start_allowance_s))
  step "$1-doctor" $limit_s "$1" doctor "${doctor_flags[@]}"
  [[ $(ending_of "$1-doctor") == passed ]] || return
  step "$1-all_reduce" $limit_s "$1" collective all_reduce -b 1M -e 1M
}

# Whether what stopped these nodes stopped all, as a missing image does, or all but this script's
# own, as a folder that the nodes do not share does.
is_fault_of_the_job() {
  (($# == ${#nodes[@]})) ||
    { (($# > 1 && $# == ${#nodes[@]} - 1)) && [[ " $* " != *" ${SLURMD_NODENAME:-} "* ]]; }
}

check_each_node() {
  local node name hung=() wrong=() crashed=() complaint="it hung" status=5
  echo "== each of ${#nodes[@]} nodes alone, with $ranks_per_node rank(s) on each"
  for node in "${nodes[@]}"; do start check_alone "$node"; done
  wait_for_all
  is_interrupted && return
  for node in "${nodes[@]}"; do
    name=$node-doctor
    [[ $(ending_of "$name") == passed ]] && name=$node-all_reduce
    case $(ending_of "$name") in
      passed) continue ;;
      judged) keep "$name" && [[ $name == *-all_reduce ]] && wrong+=("$node") ;;
      hung) hung+=("$node") ;;
      *) crashed+=("$node") complaint=$(complaint_of "$name") ;;
    esac
    [[ $(ending_of "$name") == refused ]] && status=2
    sed "s/^/$node: /" "$logs/$name.log"
  done
  if is_fault_of_the_job "${hung[@]}" "${crashed[@]}"; then
    give_up "ringside could not run on $(host_list "${hung[@]}" "${crashed[@]}"): $complaint" \
      "$status"
    return
  fi
  blame "it hung when checked alone" "${hung[@]}"
  blame "its own all-reduce gave wrong data" "${wrong[@]}"
  blame "ringside could not run on it" "${crashed[@]}"
  judge "the job has not ended"
}

# Makes a step's file one of those that count.
keep() {
  local file=$out/${2:-$1}-$SLURM_JOB_ID.h5
  mv "$logs/$1.h5" "$file" && results+=("$file") && say "results are in $file"
}

# Runs the command on pairs of nodes, all at once. Sets `working` to the nodes of the pairs that
# ran to their end.
# usage: try_pairs NAME "NODE NODE..." COMMAND [FLAG...]
try_pairs() {
  local members pairs=() pair i
  read -ra members <<<"$2"
  for ((i = 0; i + 1 < ${#members[@]}; i += 2)); do pairs+=("${members[*]:i:2}"); done
  for pair in "${pairs[@]}"; do start step "$1-${pair/ /-}" "$step_limit_s" "$pair" "${@:3}"; done
  wait_for_all
  working=()
  for pair in "${pairs[@]}"; do
    ran_to_its_end "$1-${pair/ /-}" && working+=("${pair% *}" "${pair#* }")
  done
}

# Drops each node with which the command fails even beside a node that is known to work. That
# takes two rounds when most nodes work. If no pair works, nobody is blamed.
# usage: search_pairs NAME COMMAND [FLAG...]
search_pairs() {
  local turn working=() good doubtful batch members i
  for ((turn = 0; turn < 3 && turn < ${#nodes[@]} && ${#working[@]} == 0; turn++)); do
    try_pairs "$1-pairs$turn" "${nodes[*]:turn} ${nodes[*]:0:turn}" "${@:2}"
  done
  good=("${working[@]}")
  mapfile -t doubtful < <(without "${nodes[*]}" "${good[*]}")
  while ((${#good[@]} && ${#doubtful[@]})); do
    batch=("${doubtful[@]:0:${#good[@]}}") doubtful=("${doubtful[@]:${#good[@]}}") members=''
    for i in "${!batch[@]}"; do members+="${good[i]} ${batch[i]} "; done
    try_pairs "$1-retest" "$members" "${@:2}"
    is_interrupted && return
    mapfile -t batch < <(without "${batch[*]}" "${working[*]}")
    blame "$2 hung or crashed on it, also beside a node that works" "${batch[@]}"
  done
}

# Runs a command across the nodes that are left, until it runs to its end.
# usage: run_stage COMMAND [FLAG...]
run_stage() {
  local attempt name silent before unexplained=0
  for ((attempt = 1; ; attempt++)); do
    can_go_on || return
    name=$1-attempt$attempt before=${#nodes[@]}
    echo "== $1 on $(host_list "${nodes[@]}")"
    attend step "$name" "$step_limit_s" "${nodes[*]}" "$@"
    sed '/^ringside: results are in /d' "$logs/$name.log" # They are about to be moved.
    ran_to_its_end "$name" && break
    is_interrupted && keep "$name" "$1" 2>/dev/null
    [[ $(ending_of "$name") == refused ]] && give_up "$(complaint_of "$name")" 2
    can_go_on || return

    silent=$(sed -n 's/^ringside: silent rank [0-9]* on \([^ ,:;]*\).*/\1/p;T;q' "$logs/$name.log")
    if [[ $silent && " ${nodes[*]} " == *" $silent "* ]]; then
      blame "it went silent during $1" "$silent"
    elif ((before > 2)); then
      say "$1 $(ending_of "$name"); trying the nodes in pairs"
      search_pairs "$name" "$@"
    fi
    if ((${#nodes[@]} == before && ++unexplained == 2)); then
      give_up "$1 $(ending_of "$name") twice, and no one node was the cause"
    fi
  done
  keep "$name" "$1"
  judge "the job has not ended"
}
