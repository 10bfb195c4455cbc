# shellcheck shell=bash
# Bash completion for every command of Opsis. It needs bash-completion.
#
# Options, their values and tags are read from --help (see src/base/options.h), and events from ophelp.
#
# Readline's words end at ":" and "=", but ours do not. So `cur` is what remains to be completed of
# our word, and `settled` is what precedes that.

# Moves the start of `cur` that matches the regular expression $1 into `settled`.
_opsis_settle() {
    [[ $cur =~ ^$1 ]] || return
    settled+=${BASH_REMATCH[0]}
    cur=${cur:${#BASH_REMATCH[0]}}
}

# Offers the lines of stdin. They may come from names of files, so compgen must not expand them.
_opsis_offer() {
    local line
    while IFS= read -r line; do
        [[ $line != "$cur"* ]] || COMPREPLY+=("$line")
    done
}

# Tracepoints are many, so they are offered once their system and its colon have been typed.
_opsis_events() {
    local search=()
    [[ $cur != *:* ]] || search=(--search "${cur%%:*}:")
    _opsis_offer < <("${program%"${program##*/}"}ophelp" "${search[@]}" 2>/dev/null |
        sed -n 's/: (counter: .*//p')
}

_opsis_sessions() {
    local directory=oprofile_data i
    [[ -d $directory ]] || directory=/var/lib/oprofile
    for ((i = 1; i < cword; i++)); do
        [[ ${words[i]} != --session-dir ]] || directory=${words[i + 1]}
        [[ ${words[i]} != --session-dir=* ]] || directory=${words[i]#*=}
    done
    __expand_tilde_by_ref directory
    _opsis_offer < <(find "$directory/samples" -mindepth 1 -maxdepth 1 -type d -printf '%f\n' 2>/dev/null)
    ((${#COMPREPLY[@]} == 0)) || compopt -o filenames
}

_opsis_specification() {
    if ! _opsis_settle '[a-z-]+:'; then
        _opsis_offer < <(grep -E '^ ( [a-z-]+:)+$' <<<"$help" | grep -Eo '[^ ]+')
        [[ ${#COMPREPLY[@]} -gt 0 ]] || _filedir
        return
    fi
    case $settled in
    *archive:) _opsis_value DIR ;;
    *image: | *image-exclude:) _opsis_value FILES ;;
    *event:) _opsis_value EVENTS ;;
    *tgid: | *pid:) _opsis_value PIDS ;;
    *session: | *session-exclude:) _opsis_value SESSIONS ;;
    esac
}

# Completes a value that --help calls $1.
_opsis_value() {
    [[ $1 != *S && $1 != *,... ]] || _opsis_settle '.*,'
    case $1 in
    *\|*) _opsis_offer < <(tr '|' '\n' <<<"${1%,...}") ;;
    FILE | FILES) _filedir ;;
    DIR | DIRS | CGROUP) _filedir -d ;;
    PID | PIDS) _pids ;;
    PATTERN) _opsis_offer < <(cat /proc/[0-9]*/comm 2>/dev/null | sort -u) ;;
    EVENT | EVENTS) _opsis_events ;;
    SESSIONS) _opsis_sessions ;;
    SPEC) _opsis_specification ;;
    esac
}

# Sets `value` to the name of the value that follows the word $1, which may join several letters.
_opsis_wants_value() {
    local option=$1
    while [[ $option == -[^-]?* && ! ${values[${option:0:2}]-} ]]; do
        option=-${option:2}
    done
    [[ $option == -?* ]] && value=${values[$option]-} && [[ $value ]]
}

_opsis() {
    # shellcheck disable=SC2034 # _init_completion sets prev
    local cur prev words cword
    _init_completion -n := || return

    local program=$1 help line value settled='' options=()
    local -A values=() optional_values=()
    __expand_tilde_by_ref program
    help=$("$program" --help 2>/dev/null) || return
    while IFS= read -r line; do
        [[ $line =~ ^\ \ (-.|\ \ ).\ (--[a-z0-9-]+)(\ ([^ ]+)|\[=([^ ]+)\])? ]] || continue
        options+=("${BASH_REMATCH[2]}")
        values["${BASH_REMATCH[1]}"]=${BASH_REMATCH[4]}
        values["${BASH_REMATCH[2]}"]=${BASH_REMATCH[4]}
        optional_values["${BASH_REMATCH[2]}"]=${BASH_REMATCH[5]}
    done <<<"$help"

    local usage=${help%%$'\n'*} i
    for ((i = 1; i <= cword; i++)); do
        if [[ $usage == *COMMAND* && (${words[i]} != -* || ${words[i - 1]} == --) ]]; then
            _opsis_command "$i"
            return
        fi
        value=
        ((i < cword)) && _opsis_wants_value "${words[i]}" && ((++i == cword)) && break
    done

    if [[ $value ]]; then
        _opsis_value "$value"
    elif _opsis_settle '--[a-z0-9-]+='; then
        _opsis_value "${values[${settled%=}]:-${optional_values[${settled%=}]-}}"
    elif [[ $cur == -* ]]; then
        _opsis_offer < <(printf '%s\n' "${options[@]}")
    elif [[ $usage == *SPECIFICATION* ]]; then
        _opsis_specification
    elif [[ $usage == *EVENT* ]]; then
        _opsis_events
    elif [[ $usage == *SETTING* || $usage == *'[OPTION]...' ]]; then
        _opsis_offer < <(printf '%s\n' "${options[@]}")
    else
        _filedir
    fi

    [[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace
    local whole=$settled$cur
    local kept=${whole%"$2"}
    for i in "${!COMPREPLY[@]}"; do
        COMPREPLY[i]=$settled${COMPREPLY[i]}
        COMPREPLY[i]=${COMPREPLY[i]#"$kept"}
    done
}

# Hands over to the completion of the command at words[$1]. _command_offset counts Readline's words.
_opsis_command() {
    local before offset=0 joined=''
    printf -v before %s "${words[@]:0:$1}"
    while ((${#joined} < ${#before})); do
        joined+=${COMP_WORDS[offset++]}
    done
    _command_offset "$offset"
}

complete -F _opsis @commands@
