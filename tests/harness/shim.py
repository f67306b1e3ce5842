"""Switches the faults of tests/shim/shim.c on and off in a program, running or not."""

from .programs import ROOT
from .waiting import wait_until

LIBRARY = ROOT / "build/shim.so"


class Shim:
    """Make it before the program starts."""

    def __init__(self, program, *faults):
        assert LIBRARY.exists(), "run `make build/shim.so`"
        self.switches = program.home / "shim"
        self.switches.mkdir()
        program.env.update(LD_PRELOAD=LIBRARY, SHIM_DIR=self.switches)
        for fault in faults:
            self.on(fault)

    def on(self, fault, number=0):
        (self.switches / fault).write_bytes(bytes(number))

    def off(self, fault):
        (self.switches / fault).unlink()

    def wait_fired(self, *faults):
        for fault in faults:
            wait_until((self.switches / f"{fault}.fired").exists, f"the fault {fault} to fire")
