# Completion for logonce-agent and logonce-sink. Commands and options come from the program's --help.
# shellcheck shell=bash

_logonce() {
    local program=$1 word=$2 previous=$3 command='' commands help earlier
    commands=$("$program" --help 2>/dev/null | sed -n '/^Commands/,/^$/s/^  \([a-z-]*\) .*/\1/p')
    for earlier in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ -z $command && $'\n'$commands$'\n' == *$'\n'$earlier$'\n'* ]] && command=$earlier
    done
    help=$("$program" ${command:+"$command"} --help 2>/dev/null)
    # An empty reply falls back to file names.
    COMPREPLY=()
    if [[ $previous == -c || ($previous == --* && $help == *"$previous "[A-Z]*) ]]; then
        return
    elif [[ $word == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(sed -n 's/^  .\{4\}\(--[a-z-]*\) .*/\1/p' <<<"$help")" -- "$word")
    elif [[ -z $command ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$word")
    fi
}

complete -o default -F _logonce logonce-agent logonce-sink
