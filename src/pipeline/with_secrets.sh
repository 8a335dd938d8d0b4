#!/usr/bin/env bash
# Starts a job that has secrets, on any executor:
#
#   with_secrets.sh NAME=file:PATH NAME=env:VARIABLE... -- COMMAND...
#
# It reads them where the job runs, and masks them before its output reaches the log. None is put in
# a file or on a command line. Its own names are reserved ones, so that it changes none of the job's.

HOLDFAST_fail() {
  echo "holdfast: cannot read the secret $HOLDFAST_name: $1" >&2
  exit 126
}

# Sets HOLDFAST_value.
HOLDFAST_read() { # KIND SOURCE
  if [[ $1 == env ]]; then
    [[ -n ${!2+set} ]] || HOLDFAST_fail "$2 is not set where the job runs"
    HOLDFAST_value=${!2}
    return
  fi
  [[ $2 != \~/* ]] || set -- "$1" ~/"${2#\~/}"
  HOLDFAST_value=$(cat -- "$2") || HOLDFAST_fail "see above"
  HOLDFAST_value=${HOLDFAST_value#$'\xef\xbb\xbf'}
  # Its last line that is not blank ends it.
  local HOLDFAST_blanks=${HOLDFAST_value##*[![:space:]]}
  HOLDFAST_value=${HOLDFAST_value%"$HOLDFAST_blanks"}${HOLDFAST_blanks%%[$'\r\n']*}
  [[ $HOLDFAST_value != *[[:blank:]] ]] || echo "holdfast: the secret $HOLDFAST_name ends in a blank, which is kept" >&2
}

# Prints a pattern for each line of a secret. Of several lines, the likes of "}" stay unmasked.
HOLDFAST_patterns() {
  local LC_ALL=C line mark secret=$1 shortest=1
  [[ $secret != *$'\n'?* ]] || shortest=4
  while [[ -n $secret ]]; do
    line=${secret%%$'\n'*}
    secret=${secret:${#line}+1}
    line=${line#"${line%%[![:space:]]*}"}
    line=${line%"${line##*[![:space:]]}"}
    ((${#line} >= shortest)) || continue
    for mark in \\ / . \* \[ ^ \$; do line=${line//"$mark"/\\"$mark"}; done
    printf '\\|%s' "$line"
    # As `set -x` shows it.
    [[ $line != *\'* ]] || printf '\\|%s' "${line//\'/"'\\\\''"}"
  done
}

# Masks its input, and then strikes out each value with a secret, which fails the job.
HOLDFAST_filter() { # PATTERN
  export LC_ALL=C
  stdbuf -oL sed -f <(printf 's/%s/***/g\n' "$1")
  [[ ! -f $HOLDFAST_OUTPUT ]] || sed -i -f <(printf '/%s/s/.*/***/\n' "$1") "$HOLDFAST_OUTPUT"
}

HOLDFAST_pattern='' HOLDFAST_secrets=()
while [[ $1 != -- ]]; do
  HOLDFAST_name=${1%%=*} HOLDFAST_source=${1#*=}
  HOLDFAST_read "${HOLDFAST_source%%:*}" "${HOLDFAST_source#*:}"
  HOLDFAST_secrets+=("$HOLDFAST_name=$HOLDFAST_value")
  HOLDFAST_pattern+=$(HOLDFAST_patterns "$HOLDFAST_value")
  shift
done
shift
command -v sed >/dev/null || HOLDFAST_fail "there is no sed to mask it with"

# The filter is no child of the command, which might wait for all of those. It ends with its input,
# so that the last words of a job that is stopped are kept. Descriptor 99 holds that input open for
# as long as the job lives, wherever it sends its output.
[[ -z $HOLDFAST_pattern ]] || exec > >(
  trap '' INT TERM HUP
  HOLDFAST_filter "${HOLDFAST_pattern#\\|}" <&0 &
) 2>&1 99>&1
export "${HOLDFAST_secrets[@]}"
exec -- "$@"
