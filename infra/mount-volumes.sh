# Runs as root before each start of Docker on an EC2 host. It puts the sandboxes' files on a filesystem of
# their own, so that together they cannot fill the disk that the host and its agents need.
set -eu
image=/var/lib/docker/volumes.img
volumes=/var/lib/docker/volumes
# Only root can look inside Docker's folder, so the host agent reads the free space here.
shown=/var/lib/sandcastle/volumes

mountpoint -q "$volumes" && exit
mkdir -p "$volumes" "$shown"

make_image() {
    free=$(df --output=avail --block-size=1M "$volumes" | tail -n 1)
    # What is held back is for images, logs and updates.
    held=$((free / 2 < 12288 ? free / 2 : 12288))
    truncate --size="$((free - held))M" "$image.draft" &&
        mkfs.ext4 -q -F -m 1 -i 8192 -E lazy_itable_init=1,lazy_journal_init=1 "$image.draft" &&
        mount -o loop,noinit_itable "$image.draft" "$shown" && umount "$shown" &&
        mv "$image.draft" "$image"
}

if [ ! -e "$image" ]; then
    # Volumes that exist must not be hidden. They, like a host with no loop device, have only the floor.
    [ -z "$(ls -A "$volumes")" ] || exit 0
    make_image || { rm -f "$image.draft"; exit 0; }
fi

# If this fails Docker must not start, or the sandboxes would seem to have lost their files.
if ! mountpoint -q "$shown"; then
    e2fsck -p "$image" || [ $? -lt 4 ]
    mount -o loop,nosuid,nodev,discard,noinit_itable "$image" "$shown"
fi
mount --bind "$shown" "$volumes"
