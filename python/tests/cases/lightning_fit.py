# Lightning with the strategy that the argument names. 2.6.6 builds DDP on a side stream that it
# never waits for.
import sys

import lightning as L
import torch
import torch.nn as nn
from torch.utils.data import DataLoader, TensorDataset


class Lit(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 4))

    def training_step(self, batch, _):
        loss = nn.functional.cross_entropy(self.net(batch[0]), batch[1])
        self.log("loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch, _):
        if "hang" not in sys.argv or self.trainer.is_global_zero:
            self.log(
                "val", nn.functional.cross_entropy(self.net(batch[0]), batch[1]), sync_dist=True
            )

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-3)


if sys.argv[1] == "ddp_fixed":  # the one wait that Lightning lacks

    class Fixed(L.pytorch.strategies.DDPStrategy):
        def _setup_model(self, model):
            side = torch.cuda.Stream()
            with torch.cuda.stream(side):
                ddp = nn.parallel.DistributedDataParallel(
                    model, device_ids=self.determine_ddp_device_ids()
                )
            torch.cuda.current_stream().wait_stream(side)
            return ddp

    sys.argv[1] = Fixed()
data = TensorDataset(torch.randn(16, 16), torch.randint(0, 4, (16,)))
L.Trainer(
    accelerator="gpu",
    devices=2,
    strategy=sys.argv[1],
    precision="bf16-mixed",
    max_epochs=2,
    default_root_dir="out/lit",
).fit(Lit(), DataLoader(data, 4), DataLoader(data, 4))
