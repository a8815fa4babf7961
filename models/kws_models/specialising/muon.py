"""Muon in float32. PyTorch's works in bfloat16, which on a CPU without it takes longer than the rest of a step."""

import torch


class FloatMuon(torch.optim.Muon):
    """With Nesterov momentum, updates that match AdamW's in size, and no weight decay."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        linear, cubic, quintic = group["ns_coefficients"]
        for weight in group["params"]:
            average = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
            update = weight.grad.lerp(average.lerp_(weight.grad, 1 - group["momentum"]), group["momentum"])
            is_tall = len(weight) > weight.shape[1]
            wide = (update.T if is_tall else update) / update.norm().clamp(min=group["eps"])
            for _ in range(group["ns_steps"]):
                gram = wide @ wide.T
                wide = linear * wide + (cubic * gram + quintic * gram @ gram) @ wide
            weight.sub_(wide.T if is_tall else wide, alpha=0.2 * max(weight.shape) ** 0.5 * group["lr"])
