class Timing:
    worth_waking: float
    worth_joining: float
    linger: float
    spin: float
    signal_interval: float

timing: Timing

def helper_count() -> int: ...
