"""`sc report`. `building` turns records into the one `model`, which `markdown` and `page` only lay out.

Only `gathering` and `account` reach a sandbox. Any text in a record may be the sandbox's,
and goes through `spans`.
"""
