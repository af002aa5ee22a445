# shellcheck shell=sh
# Carries out an activation, then becomes the command. The arguments are the steps:
#   source FILE | export NAME=VALUE | unset NAME | show LABEL, and last: exec COMMAND...

# In a function, as conda does it, so that a script cannot disturb the steps.
_cudaenv_source() {
    _cudaenv_file=$1
    shift
    # shellcheck disable=SC1090
    . "$_cudaenv_file"
}

while [ "$1" != exec ]; do
    case $1 in
        # Standard input and output belong to the command.
        source) _cudaenv_source "$2" </dev/null >&2 ;;
        export) export "${2?}" ;;
        unset) unset "$2" ;;
        show) printf '\0\0\0:%s\0' "$2" && /usr/bin/env -0 && printf '=' ;;
    esac
    shift 2
done
shift
unset _cudaenv_file
if ! command -v -- "$1" >/dev/null && [ "${1#*/}" = "$1" ]; then
    printf 'error: the program %s was not found\n' "$1" >&2
    exit 127
fi
exec "$@"
