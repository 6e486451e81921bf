"""Reports on a log. `build` turns records into a `model`, which `markdown` and `page` lay out.

Any text in a record may come from the sandbox, so it is untrusted and goes through `spans`.
"""
