import pexpect


class Terminal(pexpect.spawn):
    def close(self, force=True):
        try:
            super().close(force)
        except pexpect.ExceptionPexpect:  # it allows a killed child only a tenth of a second
            self.wait()
            super().close(force)
