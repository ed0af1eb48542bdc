"""Entry point of `python -m triage_app` and of the frozen executable."""

from multiprocessing import freeze_support

from triage_app.cli import main

if __name__ == "__main__":
    freeze_support()  # otherwise a spawned child process would open another window
    main()
