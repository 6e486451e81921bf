ARG BASE
FROM ${BASE}
USER root

# An image of the user's own gets only what it lacks. It needs apt only if it lacks something.
ARG PACKAGES
RUN set -eu; \
    wanted="${PACKAGES}"; \
    for tool in bash git python3 tmux; do command -v "$tool" >/dev/null || wanted="$wanted $tool"; done; \
    if [ -n "$wanted" ]; then \
        apt-get update; \
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $wanted; \
        rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /etc/ssh/ssh_host_*; \
    fi

# The project's own packages come in a later layer, so projects share the one above.
ARG PROJECT_PACKAGES
RUN set -eu; \
    if [ -n "${PROJECT_PACKAGES}" ]; then \
        apt-get update; \
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ${PROJECT_PACKAGES}; \
        rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb; \
    fi

COPY uv uvx /usr/local/bin/
COPY profile.sh /etc/profile.d/00-sandcastle.sh

# Many images already give id 1000 to a user of their own.
RUN set -eu; \
    sed -i -E '/^agent:|^[^:]*:[^:]*:1000:/d' /etc/passwd /etc/group; \
    echo 'agent:*:1000:1000::/home/agent:/bin/bash' >> /etc/passwd; \
    echo 'agent:x:1000:' >> /etc/group; \
    mkdir -p /workspace /home/agent /etc/ssl/certs; \
    chown 1000:1000 /workspace /home/agent; \
    ln -sf /run/sandcastle/ca-bundle.pem /etc/ssl/certs/ca-certificates.crt

USER 1000:1000
WORKDIR /workspace
HEALTHCHECK NONE
