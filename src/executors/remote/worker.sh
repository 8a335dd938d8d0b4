#!/usr/bin/env bash
# holdfast's worker for remote nodes: worker.sh STORE VENUE TOKEN...
#
# VENUE is an EMR cluster's id, or a Slurm job's name.
# For each token in turn it makes the claim, runs the body and writes the receipt. It exits 0 only if
# it ran them all and all went well. It needs bash 4.2 and coreutils, and the AWS CLI for S3. See
# ports/exchange.h for the records, and store/ for the two layouts.
#
# Each job has a supervisor, in a process group of its own. If either that or this first process is
# killed, the other stops the job.

# shellcheck disable=SC2317 # It takes what only `persist` calls for unreachable.

mapfile_nul() { # NAME FILE: bash 4.2's mapfile cannot split at NUL.
  local entry
  while IFS= read -r -d '' entry; do eval "$1"'+=("$entry")'; done <"$2"
}

# Jobs get the environment as it came, whatever names this script uses.
inherited=()
mapfile_nul inherited "/proc/$$/environ"
LC_ALL=C
shopt -s nullglob

store=$1 venue=$2
shift 2
on_emr() { [[ $venue == j-* ]]; }
if on_emr; then
  owner=$venue,${EMR_STEP_ID:-},$HOSTNAME
else
  owner=$venue,${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID},$SLURMD_NODENAME@$SLURM_CLUSTER_NAME
fi
owner+=,$$-$RANDOM$RANDOM
endpoint=${AWS_ENDPOINT_URL_S3:-${AWS_ENDPOINT_URL:-}}
readonly leftover_grace=5 stop_grace=10 application_grace=15 hour=3600 day=86400
readonly hopeless=3 killed_outright=9 not_run=75
readonly most_value_bytes=65536 busy_file=/emr/metricscollector/isbusy

say() { echo "holdfast: $*" >&2; }
alive() { [[ -e /proc/$1/root ]]; } # A zombie has none.
clock_us() { date +%s%6N; }

# Runs a command until it succeeds or says that it is hopeless. With a number above 0, gives up after
# that many seconds.
persist() {
  local limit=$1 began=$SECONDS pause=1
  shift
  until "$@"; do
    (($? != hopeless && (limit == 0 || SECONDS - began < limit))) || return
    sleep "$pause"
    ((pause < 8)) && pause=$((2 * pause))
    ((SECONDS - began > hour)) || keep_cluster_awake
  done
}

# EMR takes a cluster with no YARN application for idle, unless it is told otherwise.
keep_cluster_awake() { [[ ! -d ${busy_file%/*} ]] || touch "$busy_file"; }

### The job store. `look` exits 0 for "there", 1 for "absent" and more for "no answer".

# The AWS CLI. What it says of a failure is left in a file, for `complained`.
s3() {
  command aws ${endpoint:+--endpoint-url "$endpoint"} "$@" </dev/null 2>"$complaint" && return
  complained NoSuchKey || complained PreconditionFailed || cat "$complaint" >&2
  ! complained AccessDenied && ! complained NoSuchBucket || return "$hopeless"
  return 2
}
complained() { [[ $(<"$complaint") == *"$1"* ]]; }

s3_object() { # OPERATION URL ARGUMENT...
  local path=${2#s3://}
  s3 s3api "$1" "--bucket=${path%%/*}" "--key=${path#*/}" "${@:3}" >/dev/null
}

s3_list() { # URL MOST QUERY
  local path=${1#s3://}
  s3 s3api list-objects-v2 "--bucket=${path%%/*}" "--prefix=${path#*/}" --no-paginate \
    --max-keys "$2" --query "$3" --output text
}

if [[ $store == s3://* ]]; then
  readonly first_pause=2 longest_pause=10
  put() { s3_object put-object "$store/$1/$2" --body "$3"; } # PART NAME FILE
  remove() { s3_object delete-object "$store/$1/$2"; }
  look() { # PART NAME FILE
    s3_object get-object "$store/$1/$2" "$3" && return
    local failure=$?
    complained NoSuchKey && return 1
    return "$failure"
  }

  # See store/s3/s3_store.h. Succeeds once the claim is there to be read, whoever it names.
  make_claim() {
    local failure count bids bid=$token.${owner##*,}
    s3_object put-object "$store/claim/$token" --body "$own" --if-none-match '*'
    failure=$?
    if complained --if-none-match; then
      put claim "$bid" "$own" || return
      count=$(s3_list "$store/claim/$token" 2 'length(Contents)')
      [[ $count != 1 ]] || persist "$hour" put claim "$token" "$own" || return
      persist "$hour" remove claim "$bid"
      # Two bidders that saw each other must not meet again.
      [[ $count == 1 ]] || sleep "$((RANDOM % 8)).$RANDOM"
    elif ((failure != 0)) && ! complained PreconditionFailed; then
      return "$failure"
    fi
    bids=$(s3_list "$store/claim/$token." 1 'Contents[0].Key') && [[ $bids == None ]]
  }
else
  readonly first_pause=1 longest_pause=5
  put() {
    local path=$store/live/$2.$1
    dd if="$3" of="$path.$BASHPID.tmp" conv=fsync status=none && mv -f -- "$path.$BASHPID.tmp" "$path"
  }
  remove() { rm -f -- "$store/live/$2.$1"; }
  look() {
    local path=$store/live/$2.$1
    # Opening the directory makes NFS forget that the file was not there.
    : <"$store/live" || return 2
    [[ -e $path ]] || return 1
    cp -- "$path" "$3" || return 2
  }

  # Over NFS, a link can fail and still have been made, so only reading it back tells.
  make_claim() {
    local path=$store/live/$token.claim
    local draft=$path.${owner##*,}.tmp
    dd if="$own" of="$draft" conv=fsync status=none || return
    ln -- "$draft" "$path" 2>/dev/null
    rm -f -- "$draft"
  }
fi

read_claim() { make_claim && look claim "$token" "$scratch/claim"; }
answers() {
  look "$@"
  found=$?
  return $((found == 1 ? 0 : found))
}
release_claim() {
  answers claim "$token" "$scratch/claim" || return
  ((found == 1)) || [[ $(<"$scratch/claim") != "$owner" ]] || remove claim "$token"
}

# Claims the token and reads its body. Fails if the job is not this worker's to run.
take_job() {
  local found
  if persist 300 read_claim; then
    [[ $(<"$scratch/claim") == "$owner" ]] || return
    persist 300 answers body "$token" "$scratch/body" && ((found == 0)) && read_body && fetch_files && return
  fi
  # Nothing has run, so the attempt must cost nothing.
  persist "$hour" release_claim
  return 1
}

read_body() {
  local field value fields=()
  command=() variables=() outputs=() files=() timeout_us='' message='' directory='' summary=()
  mapfile_nul fields "$scratch/body"
  for field in "${fields[@]}"; do
    value=${field#*=}
    case ${field%%=*} in
    word) command+=("$value") ;;
    variable) variables+=("$value") ;;
    output) outputs+=("$value") ;;
    file) files+=("$value") ;;
    summary) summary=("$value") ;;
    version | directory | params | message | timeout_us | job) printf -v "${field%%=*}" %s "$value" ;;
    esac
  done
  directory=${directory:-$scratch/work}
  [[ ${fields[*]: -1} == end ]]
}

fetch_files() {
  local file name mode path found
  mkdir -p "$scratch/work"
  for file in "${files[@]}"; do
    name=${file%% *} file=${file#* }
    mode=${file%% *} path=$directory/${file#* }
    mkdir -p -- "${path%/*}" && persist 300 answers file "$name" "$path" && ((found == 0)) &&
      chmod "$mode" "$path" || return
  done
}

### Outputs

# Sets `state` to "KIND SIZE STAMP" and `stamp` to what would change if it were written again.
look_at() {
  local size etag key failure
  state='missing 0 ' stamp=''
  if [[ $1 != s3://* ]]; then
    [[ $1 == /* ]] || set -- "$directory/$1"
    if [[ -d $1 ]]; then
      state='directory 0 '
    elif [[ -e $1 ]]; then
      stamp=$(stat -L -c '%s %.9Y %i' -- "$1") || return
      state=${stamp% *}
      state="file ${state/./}"
    fi
    return 0
  fi
  stamp=$(s3_list "$1" 1 'Contents[0].[Size,ETag,LastModified,Key]') || {
    failure=$?
    # What a node cannot see is left to the leader.
    complained NoSuchBucket || state='unchecked 0 '
    return "$failure"
  }
  IFS=$'\t' read -r size etag _ key <<<"$stamp"
  if [[ $stamp == None ]]; then
    stamp=''
  elif [[ $1 == */ ]]; then
    state='directory 0 ' stamp=''
  elif [[ $key == "${1#s3://*/}" ]]; then
    state="file $size ${etag//\"/}"
  else
    look_at "$1/"
  fi
}

# Sets `states` and `stamps`.
look_at_outputs() {
  local output state stamp
  states=() stamps=()
  for output in "${outputs[@]}"; do
    persist 30 look_at "$output"
    states+=("$state") stamps+=("$stamp")
  done
}

### A job's processes. They carry its number in a limit that Linux does not enforce.

find_processes() {
  local entry text
  processes=()
  for entry in /proc/[0-9]*; do
    [[ -r $entry/limits ]] || continue
    text=''
    { IFS= read -r -d '' text <"$entry/limits"; } 2>/dev/null
    [[ $text == *"Max file locks            $job "* ]] || continue
    { IFS= read -r -d '' text <"$entry/stat"; } 2>/dev/null
    [[ ${text##*) } == Z* ]] || processes+=("${entry#/proc/}")
  done
  ((${#processes[@]} > 0))
}

stop_processes() {
  local until=$((SECONDS + stop_grace))
  find_processes || return 0
  kill -TERM "${processes[@]}" 2>/dev/null
  kill -CONT "${processes[@]}" 2>/dev/null
  while find_processes; do
    ((SECONDS <= until)) || kill -KILL "${processes[@]}" 2>/dev/null
    sleep 0.1
  done
}

writes_outputs() {
  local process link output
  for process in "${processes[@]}"; do
    for link in "/proc/$process"/fd/*; do
      [[ $(stat -c %A "$link" 2>/dev/null) == l?w* ]] || continue
      for output in "${outputs[@]}"; do
        [[ $output == /* ]] || output=$directory/$output
        [[ $(readlink "$link")/ == "$(readlink -m -- "$output")"/* ]] && return 0
      done
    done
  done
  return 1
}

# A daemon that a job left behind is no failure. A writer of its outputs that was cut off is.
settle_leftovers() {
  local until=$((SECONDS + leftover_grace)) at_exit process names=''
  find_processes || return 0
  look_at_outputs
  at_exit=${stamps[*]}
  while find_processes; do
    if ((SECONDS > until)); then
      for process in "${processes[@]}"; do names+=${names:+, }$(cat "/proc/$process/comm" 2>/dev/null); done
      warnings+=("stopped what it left in the background ($names); end the script with \`wait\` if that work matters")
      look_at_outputs
      if [[ ${stamps[*]} != "$at_exit" ]] || writes_outputs; then stop='unfinished-output'; fi
      return
    fi
    sleep 0.1
  done
}

### A job's YARN applications

# Succeeds once YARN lists none that is alive. Sets `killed` if there was one.
kill_applications() {
  local listing id _
  if ! listing=$(yarn application -list -appTags "holdfast-$job" -appStates NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING 2>&1 </dev/null); then
    if [[ $listing == *'Unrecognized option'* ]]; then
      warnings+=('this YARN cannot list applications by tag, so none was looked for')
      return 0
    fi
    # A JavaScript package manager has the same name.
    [[ $(yarn --version 2>/dev/null </dev/null) == [0-9]* ]] && return 0
    say "waiting for YARN to list the job's applications: ${listing##*$'\n'}"
    return 1
  fi
  [[ $listing == *application_[0-9]* ]] || return 0
  ((SECONDS >= kill_at)) || return 1
  while read -r id _; do
    [[ $id == application_[0-9]* ]] || continue
    say "killing $id"
    killed=yes
    yarn application -kill "$id" >/dev/null 2>&1 </dev/null
  done <<<"$listing"
  return 1
}

stop_everything() {
  stop_processes
  killed=''
  ! on_emr || ! command -v yarn >/dev/null || persist 0 kill_applications
}

### One job

# News for the supervisor goes into a file. The pipe only wakes it, since a read that times out can
# lose what it has already taken.
announce() { echo "$2" >"$scratch/$1" && echo >&3; } # NAME TEXT

# Sets `status` if the command has ended, after waiting up to this many seconds for news.
listen() {
  local there=yes
  read -r -t "$1" -u 3
  alive "$keeper" || there=''
  [[ ! -s $scratch/status ]] || status=$(<"$scratch/status")
  [[ -n $status || -n $there ]] || status=137
}

# Runs the command, and announces its status. What bash says of it goes to `fate`.
launch() {
  local variable output entry name unset=(-u HOLDFAST_MESSAGE -u HOLDFAST_SUMMARY) environment=()
  local spark_options=${SPARK_SUBMIT_OPTS:-}
  # Anyone on the node can read a command line, so only what this script has changed goes there.
  for entry in "${inherited[@]}"; do
    name=${entry%%=*}
    [[ ! $name =~ ^[a-zA-Z_][a-zA-Z0-9_]*$ || $name == HOLDFAST_MESSAGE || ${!name} == "${entry#*=}" ]] ||
      environment+=("$entry")
  done
  printf %s "$params" >"$scratch/params.json"
  variables+=("HOLDFAST_PARAMS=$scratch/params.json" "HOLDFAST_OUTPUT=$scratch/values" "PWD=$directory")
  if ((${#summary[@]} > 0)); then
    printf %s "${summary[0]}" >"$scratch/summary"
    variables+=("HOLDFAST_SUMMARY=$scratch/summary")
  fi
  if [[ -n $message ]]; then
    printf %s "$message" >"$scratch/message.json"
    variables+=("HOLDFAST_MESSAGE=$scratch/message.json")
  fi
  for variable in "${variables[@]}"; do
    [[ $variable != SPARK_SUBMIT_OPTS=* ]] || spark_options=${variable#*=}
    if [[ $variable == *=* ]]; then environment+=("$variable"); else unset+=(-u "$variable"); fi
  done
  if on_emr; then
    environment+=("HOLDFAST_YARN_TAG=holdfast-$job" "SPARK_SUBMIT_OPTS=$spark_options -Dspark.yarn.tags=holdfast-$job")
  fi
  # env would take a program with "=" in its path for a variable.
  # shellcheck disable=SC2016
  [[ ${command[0]} != *=* ]] || command=("$BASH" -c 'exec "$@"' holdfast "${command[@]}")

  # With job control, the command has its own process group and every signal's default.
  set -m
  trap : INT TERM HUP
  (
    exec </dev/null >>"$log" 2>&1 3>&-
    ulimit -S -x "$job" && cd -- "$directory" || exit 126
    for output in "${outputs[@]}"; do
      [[ $output == s3://* || $output != ?*/* ]] || mkdir -p -- "$(dirname -- "$output")" || exit 126
    done
    exec env "${unset[@]}" -- "${environment[@]}" "${command[@]}"
  )
  announce status $?
}

# The whole log goes up each time, so a long one goes less often.
upload_log() {
  local size
  [[ $store == s3://* && -s $log ]] || return 0
  size=$(stat -c %s "$log")
  ((size != uploaded)) || return 0
  head -c "$size" "$log" >"$scratch/upload" && put log "$token" "$scratch/upload" || return
  uploaded=$size upload_at=$((SECONDS + size / 1000000))
}

# Beside the wait for the job, so that a slow store delays no timeout.
keep_in_touch() {
  local supervisor=$1 pause=$first_pause began=$SECONDS complaint=$scratch/complaint
  trap '' INT TERM HUP
  exec 4<>"$scratch/quiet"
  while read -r -t "$pause" -u 4 || alive "$supervisor"; do
    keep_cluster_awake
    if [[ -e $scratch/signalled ]] || ! alive $$; then
      # The scheduler may be calling the job ended, so show the leader that it is not.
      pause=1
      echo "$SECONDS" >"$scratch/pulse" && put pulse "$token" "$scratch/pulse"
    else
      look stop "$token" "$scratch/stop" && announce told stop
      ((pause == longest_pause || SECONDS - began < 5 * pause)) || pause=$((pause + 1))
    fi
    ((SECONDS < upload_at)) || upload_log
  done
}

# Sets `status`, or `stop` if the job must be stopped.
await_job() {
  local left_us wait
  while [[ $stop == none && -z $status ]]; do
    wait=1
    if [[ -n $timeout_us ]]; then
      left_us=$((started + timeout_us - $(clock_us)))
      ((left_us > 0)) || left_us=1
      ((left_us >= 1000000)) || printf -v wait 0.%06d "$left_us"
    fi
    listen "$wait"
    if [[ -z $status && $left_us == 1 ]]; then
      stop=timeout
    elif [[ -z $status ]] && { [[ -e $scratch/told ]] || ! alive $$; }; then
      stop=request
    fi
  done
}

write_receipt() {
  local i ending=exit_code=$status
  # Bash gives 128 + N for a signal and for that exit code, but remarks only on the signal.
  [[ $status -le 128 || ! -s $scratch/fate ]] || ending=signal=$((status - 128))
  printf '%s\0' "token=$token" "version=$version" "owner=$owner" "stop=$stop" "$ending" \
    "started_us=$started" "ended_us=$ended"
  for i in "${!outputs[@]}"; do
    printf '%s\0' "output=${states[i]} ${outputs[i]}"
    [[ $status != 0 || $stop != none || -z ${stamps[i]} || ${stamps[i]} != "${before[i]}" ]] ||
      warnings+=("left its output ${outputs[i]} unchanged")
  done
  if [[ -f $scratch/values ]]; then
    printf values= && head -c $((most_value_bytes + 1)) "$scratch/values" | tr '\0' '\377' && printf '\0' || return
  fi
  printf '%s\0' "${warnings[@]/#/warning=}" end
}

# Even a denial may be mended, and the work is lost without this.
deliver_receipt() { put receipt "$token" "$scratch/receipt" || return 1; }

supervise() {
  local status='' stop=none warnings=() uploaded=0 upload_at=0 before started ended keeper courier self=$BASHPID
  trap '[[ $stop != none ]] || stop=request; : >"$scratch/signalled"' INT TERM HUP
  mkfifo "$scratch/events" "$scratch/quiet" && exec 3<>"$scratch/events" || return "$not_run"
  # An earlier attempt may have lost both its workers, and still be running.
  ((version == 1)) || stop_everything
  look_at_outputs
  before=("${stamps[@]}")
  started=$(clock_us) && [[ $stop == none ]] && : >"$scratch/launched" || return "$not_run"
  launch 2>"$scratch/fate" &
  keeper=$!
  keep_in_touch "$self" >/dev/null &
  courier=$!
  set +m
  await_job
  [[ $stop != none ]] || settle_leftovers
  # The command may not be wearing its mark yet.
  while [[ -z $status ]]; do
    stop_processes
    listen 0.2
  done
  # In client mode, an application outlasts its driver by a few seconds.
  [[ $status == 0 && $stop == none ]] && kill_at=$((SECONDS + application_grace))
  stop_everything 2>>"$log"
  [[ -z $killed || $stop != none ]] || stop='unfinished-application'
  ended=$(clock_us)
  kill -KILL -- "-$courier"
  wait "$courier" 2>/dev/null

  look_at_outputs 2>>"$log"
  [[ -s $log ]] || rm -f -- "$log"
  persist 30 upload_log || warnings+=('its log could not be stored')
  write_receipt >"$scratch/receipt" || return
  persist "$day" deliver_receipt || return
  : >"$scratch/delivered"
  [[ ! -e $scratch/pulse ]] || remove pulse "$token"
  # Slurm can say only of a whole allocation that it ran out of memory, so this job must be its last.
  [[ $status != 137 || $stop != none ]] || on_emr || return "$killed_outright"
  [[ $status == 0 && $stop == none && ${states[*]} != *missing* ]]
}

run_job() {
  local found result version params job command variables outputs files timeout_us message directory summary
  log=$store/logs/$token.log
  [[ $store != s3://* ]] || log=$scratch/log
  take_job || return "$not_run"
  set -m
  (
    set -m
    supervise
  ) &
  supervisor=$!
  set +m
  [[ -z $leaving ]] || kill -TERM "$supervisor"
  # A signal interrupts the wait.
  while wait "$supervisor"; result=$? && [[ -e /proc/$supervisor ]]; do :; done
  supervisor=''
  if [[ ! -e $scratch/launched ]]; then
    persist "$hour" release_claim
    return "$not_run"
  fi
  [[ -e $scratch/delivered ]] || stop_everything
  return "$result"
}

supervisor='' leaving='' worst=0 kill_at=0
trap 'leaving=yes worst=1; [[ -z $supervisor ]] || kill -TERM "$supervisor"' INT TERM HUP
base=$(mktemp -d -t holdfast.XXXXXX) || exit
own=$base/owner complaint=$base/complaint
printf %s "$owner" >"$own" || exit
for token; do
  [[ -z $leaving ]] || break
  scratch=$base/$token
  mkdir "$scratch" && run_job
  result=$?
  ((result == 0)) || worst=$result
  ((result != not_run)) || say "$token is not this worker's to run"
  ((result != killed_outright)) || leaving=yes
  rm -rf -- "$scratch"
done
rm -rf -- "$base"
exit "$worst"
