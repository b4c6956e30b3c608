"""Run the command line as `python -m bdi_pomdp`."""

from bdi_pomdp.cli.main import main

if __name__ == "__main__":
    main()
