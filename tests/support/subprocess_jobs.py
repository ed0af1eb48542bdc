"""Jobs for `run_in_subprocess`, whose child imports this module by name."""

import os
import time


def report_pid_and_sleep(progress):
    progress.report_stage(str(os.getpid()), 0.5)
    time.sleep(60)


def run_out_of_memory(_):
    return bytearray(2**60)


def get_niceness(_):
    print("noise from a library", flush=True)
    return os.nice(0)
