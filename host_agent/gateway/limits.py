"""What one sandbox may ask of its gateway. docs/network.md states these."""

MB = 1024 * 1024

CONNECTIONS = 2048
HEADER_BYTES = 64 * 1024
TARGET_BYTES = 16 * 1024
INSPECTED_BODY_BYTES = 32 * MB
"""Bodies that a gate must read, and WebSocket messages. Other bodies stream, at any size."""
BUFFERED_BYTES = 96 * MB
"""The total for all connections."""
READ_BYTES = 256 * 1024
"""Taken from an origin at once. More is faster in bulk, and keeps the other connections waiting longer."""
ISSUED_TOKENS = 256
ISSUED_TOKEN_BYTES = 16 * 1024
TOKEN_MESSAGE_BYTES = 64 * 1024
"""The most that is read of a request that may refresh a token, or of a reply that may issue one."""
EXTRA_LISTENERS = 256
REMEMBERED_NAMES = 20_000
OPEN_QUESTIONS = 256
FIRST_BYTES_SECONDS = 60
DIAL_SECONDS = 20
IDLE_SECONDS = 24 * 3600
