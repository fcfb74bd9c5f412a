"""For `accelerate launch -m upmt_hf.cli`."""

from upmt_hf.cli.commands import main

main()
