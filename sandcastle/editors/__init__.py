"""The three ways to edit in a sandbox: through a VS Code tunnel, over SSH, and in the browser."""
