import signal
import subprocess

from host_agent.util.pidfile import TrackedProcess, signal_and_wait


def test_a_process_is_ended_by_a_python_that_lacks_the_pidfd_calls(tmp_path, monkeypatch):
    monkeypatch.delattr("os.pidfd_open", raising=False)
    monkeypatch.delattr("signal.pidfd_send_signal", raising=False)
    tracked = TrackedProcess(tmp_path / "pid")
    with subprocess.Popen(["sleep", "600"]) as process:
        tracked.track(process.pid)
        assert not tracked.end(signal.SIGCONT, 0)
        assert tracked.end(signal.SIGKILL, 60)
        assert tracked.pid() is None
    assert process.returncode == -signal.SIGKILL
    assert signal_and_wait(process.pid, signal.SIGCONT, 0)
