"""Muon in the device's fastest arithmetic. PyTorch's always uses bfloat16, which is very slow on a CPU without it."""

import torch

from kws_models.precision import fast_arithmetic


class Muon(torch.optim.Muon):
    """With Nesterov momentum, and updates that match AdamW's in size."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        linear, cubic, quintic = group["ns_coefficients"]
        for weight in group["params"]:
            if weight.grad is None:
                continue
            average = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
            update = weight.grad.lerp(average.lerp_(weight.grad, 1 - group["momentum"]), group["momentum"])
            is_tall = len(weight) > weight.shape[1]
            wide = (update.T if is_tall else update) / update.norm().clamp(min=group["eps"])
            with fast_arithmetic(weight.device):
                for _ in range(group["ns_steps"]):
                    gram = wide @ wide.T
                    wide = torch.addmm(
                        wide, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear
                    )
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(wide.T if is_tall else wide, alpha=0.2 * max(weight.shape) ** 0.5 * group["lr"])
