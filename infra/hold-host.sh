# Runs as root through sudo. Keeps the watchdog from powering off for $2 seconds, while sandbox $1 starts.
set -eu
watchdog=/run/sandcastle-watchdog
mkdir -p $watchdog
exec 9>>$watchdog/lock
flock 9
[ ! -e $watchdog/powering-off ] || { echo "the host is powering off" >&2; exit 1; }
date +%s >$watchdog/last-needed
# logind empties a user's part of /dev/shm when their last session ends, unless they linger.
[ -e "/var/lib/systemd/linger/$SUDO_USER" ] || loginctl enable-linger "$SUDO_USER"
folder=/dev/shm/sandcastle-$SUDO_UID
install -d -m 700 -o "$SUDO_UID" -g "$SUDO_GID" "$folder" "$folder/$1"
echo $(($(date +%s) + $2)) >"$folder/$1/deadline.draft"
chown "$SUDO_UID:$SUDO_GID" "$folder/$1/deadline.draft"
mv "$folder/$1/deadline.draft" "$folder/$1/deadline"
