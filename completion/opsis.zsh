#compdef @commands@
# Zsh completion for every command of Opsis.
#
# Options, their values and tags are read from --help (see src/base/options.h), and events from ophelp.

# Tracepoints are many, so they are offered once their system and its colon have been typed.
_opsis_events() {
    local -a search events expl
    [[ $PREFIX != *:* ]] || search=(--search "${PREFIX%%:*}:")
    events=(${(f)"$(${program%${program:t}}ophelp $search 2>/dev/null)"})
    _wanted events expl event compadd -- ${${(M)events:#*: \(counter: *}%: \(counter: *}
}

_opsis_sessions() {
    local directory=${(Q)opt_args[--session-dir]/#\~\//$HOME/}
    local -a expl
    [[ -n $directory || ! -d oprofile_data ]] || directory=oprofile_data
    _wanted sessions expl session compadd -- ${directory:-/var/lib/oprofile}/samples/*(N/:t)
}

_opsis_specification() {
    local -a expl
    if ! compset -P 1 '[a-z-]##:'; then
        _wanted tags expl tag compadd -S '' -- $=specification_tags || _files
        return
    fi
    case $IPREFIX in
    *archive:) _opsis_value DIR ;;
    *image: | *image-exclude:) _opsis_value FILES ;;
    *event:) _opsis_value EVENTS ;;
    *tgid: | *pid:) _opsis_value PIDS ;;
    *session: | *session-exclude:) _opsis_value SESSIONS ;;
    esac
}

# Completes a value that --help calls $1.
_opsis_value() {
    local -a expl
    [[ $1 != *(S|,...) ]] || compset -P '*,'
    case $1 in
    *\|*) _wanted values expl value compadd -- ${(s:|:)1%,...} ;;
    FILE | FILES) _files ;;
    DIR | DIRS | CGROUP) _directories ;;
    PID | PIDS) _pids ;;
    PATTERN) _wanted names expl 'process name' compadd -- ${(fu)"$(cat /proc/<->/comm 2>/dev/null)"} ;;
    EVENT | EVENTS) _opsis_events ;;
    SESSIONS) _opsis_sessions ;;
    SPEC) _opsis_specification ;;
    *) _message -e values ${(L)1} ;;
    esac
}

_opsis() {
    local program=${(Q)words[1]/#\~\//$HOME/} help line action MATCH MBEGIN MEND
    local -a lines specification_tags specs match mbegin mend
    help=$($program --help 2>/dev/null) || return

    # The description of an option with a long value is on the next line.
    lines=(${(f)help//$'\n'        ##/  })
    specification_tags=(${(M)lines:# ( [a-z-]##:)##})
    for line in $lines; do
        [[ $line == (#b)'  '(-?|'  ')?' '(--[a-z0-9-]##)(' '[^ ]##|'[='[^ ]##|)'  '' '#(*) ]] || continue
        local letter=${match[1]// } name=$match[2] value=$match[3] about="[${match[4]//(#m)[][:]/\\$MATCH}]"
        local kind=${${${value# }#\[=}%\]}
        action=":value:{_opsis_value ${(q)kind//:/}}"
        case $value in
        '') specs+=("*$name$about" ${letter:+"*$letter$about"}) ;;
        ' '*) specs+=("*$name=$about$action" ${letter:+"*$letter+$about$action"}) ;;
        *) specs+=("*$name=-$about:$action" ${letter:+"*$letter-$about:$action"}) ;;
        esac
    done

    case $lines[1] in
    *COMMAND*) specs+=('(-)1:command:_command_names -e' '*::argument:_normal') ;;
    *SPECIFICATION*) specs+=('*:specification:{_opsis_specification}') ;;
    *EVENT*) specs+=('*:event:{_opsis_events}') ;;
    *SETTING* | *'[OPTION]...') ;;
    *) specs+=('*:file:_files') ;;
    esac
    _arguments -s -S : $specs
}

_opsis "$@"
