# Debian's /etc/profile resets PATH. Put the image's own back, behind the user's tools.
PATH="$HOME/.local/bin:/opt/sandcastle/bin:${SC_IMAGE_PATH:-$PATH}"
export PATH
