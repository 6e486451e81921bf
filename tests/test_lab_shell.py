import subprocess
import sys

from tests.lab.supplies import CHECKOUT

SESSION = """set -e
sc start box -d
sc prompt 'run: echo hi > new.txt; git add .; git commit -qm New; git push -q ;; say: Pushed it.'
git fetch -q; git show origin/sc/box:new.txt
"""


def test_the_contributors_shell_has_a_model_that_the_prompt_steers(sealed_world):
    # In a seal within this one, since it plays a world of its own.
    command = [sys.executable, "-m", "tests.lab.seal", sys.executable, "-m", "tests.lab.shell"]
    shell = subprocess.run(command, input=SESSION, cwd=CHECKOUT, capture_output=True, text=True)
    assert shell.returncode == 0, shell.stderr
    assert shell.stdout.split()[-3:] == ["Pushed", "it.", "hi"]
