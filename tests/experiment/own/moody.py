"""A user's own method, which misbehaves on request and notes each of its fits in the folder $MOODY."""

import os
import signal
import time
from pathlib import Path

from mvrl import CCA
from mvrl.core.checks import NotApplicable
from mvrl.core.epochs import report_epoch


class Moody(CCA):
    def __init__(self, mood="calm", ridge=1.0, random_state=0):
        super().__init__(ridge=ridge)
        self.mood, self.random_state = mood, random_state

    def fit(self, views, y=None, validation=None):
        folder = Path(os.environ["MOODY"])
        with (folder / "fits").open("a") as notes:
            print(
                os.getpid(),
                self.mood,
                self.ridge,
                self.random_state,
                os.environ.get("CUDA_VISIBLE_DEVICES"),
                file=notes,
            )
        if not (folder / "calm").exists():
            if self.mood == "raises":
                raise RuntimeError("out of sorts")
            if self.mood == "faulty":
                raise RuntimeError("CUDA error: an illegal memory access was encountered")
            if self.mood == "killed":
                report_epoch(1, 9, {"loss/total": 1.0})
                os.kill(os.getpid(), signal.SIGKILL)
            if self.mood == "stuck":
                time.sleep(120)
        if self.mood == "unsuited":
            raise NotApplicable("not on digits")
        return super().fit(views, y, validation)
