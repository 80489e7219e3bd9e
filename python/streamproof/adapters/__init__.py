"""What each framework needs in order to run here. None imports its framework before the script."""

from streamproof.adapters import colossalai, deepspeed, fsdp2

ADAPTERS = (fsdp2.install, deepspeed.install, colossalai.install)
