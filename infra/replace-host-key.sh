# Runs as root through sudo. `make` prints a new public host key, and `use` has sshd switch to it.
set -eu
key=/etc/ssh/ssh_host_ed25519_key
if [ "$1" = make ]; then
    rm -f "$key.next" "$key.next.pub"
    ssh-keygen -q -t ed25519 -N '' -C '' -f "$key.next"
    # A group counts from the next login, and the new key brings one.
    groupadd --force --system docker
    usermod --append --groups docker "$SUDO_USER"
    sync
    cat "$key.next.pub"
else
    [ ! -e "$key.next.pub" ] || mv "$key.next.pub" "$key.pub"
    [ ! -e "$key.next" ] || mv "$key.next" "$key"
    sync
    systemctl reload ssh
fi
