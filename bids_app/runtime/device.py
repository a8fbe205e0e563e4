"""Choosing the torch device."""

import re
import warnings
from pathlib import Path

import torch

from bids_app.errors import UsageError
from bids_app.runtime.progress import announce


def choose_device(name: str) -> torch.device:
    """The device for `--device name`.

    `auto` takes a usable GPU, else the CPU, and says which and why.
    """
    if name == "cpu":
        return torch.device("cpu")
    device = torch.device("cuda" if name == "auto" else name)
    problem = _why_unusable(device)
    if problem is None:
        announce(f"Device: {device} ({torch.cuda.get_device_name(device)})")
        return device
    if name != "auto":
        raise UsageError(
            f"--device {name} cannot be used: {problem}. Use --device cpu to run"
            " without a GPU."
        )
    announce(f"Device: cpu ({problem})")
    return torch.device("cpu")


def _why_unusable(device: torch.device) -> str | None:
    # torch reports an old driver only as a warning.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    if not available:
        if not Path("/dev/nvidiactl").exists():
            return (
                "no GPU is visible; a container needs docker run --gpus all, or"
                " singularity run --nv"
            )
        if torch.version.cuda is None:
            return (
                f"a GPU is visible, but torch {torch.__version__} was built without"
                " CUDA"
            )
        cause = (
            str(caught[0].message).splitlines()[0]
            if caught
            else "check CUDA_VISIBLE_DEVICES and the driver"
        )
        return (
            f"a GPU is present, but torch (CUDA {torch.version.cuda}) cannot use it:"
            f" {cause}"
        )
    if (device.index or 0) >= torch.cuda.device_count():
        return f"only {torch.cuda.device_count()} GPU(s) are visible, numbered from 0"
    if too_old := why_too_old(
        torch.cuda.get_device_capability(device), torch.cuda.get_arch_list()
    ):
        return too_old
    try:
        rehearse_training(device)
    # Kernels that are compiled on first use fail in many ways.
    except Exception as error:
        cause = str(error).partition("\n")[0]
        return f"the GPU cannot train with this build of torch: {cause}"
    return None


def why_too_old(capability: tuple[int, int], built_for: list[str]) -> str | None:
    """`built_for` has names such as sm_75, for compute capability 7.5."""
    numbers = [re.fullmatch(r"sm_(\d+)(\d)[a-z]?", name) for name in built_for]
    oldest = min(((int(n[1]), int(n[2])) for n in numbers if n), default=capability)
    if capability >= oldest:
        return None
    return (
        f"the GPU has compute capability {capability[0]}.{capability[1]}, and this"
        f" build of torch needs {oldest[0]}.{oldest[1]}; install torch's cu126 build,"
        " or build the image with --build-arg TORCH=cu126"
    )


def rehearse_training(device: torch.device) -> float:
    """Take one step with the kinds of kernel that the networks use, and return the loss
    after it.
    """
    edges = torch.ones(2, 4, 4, device=device, requires_grad=True)
    nodes = torch.ones(2, 4, 1, device=device)
    optimiser = torch.optim.Adam([edges], lr=0.5, fused=True)

    def loss() -> torch.Tensor:
        return (edges @ nodes).topk(4, dim=1).values.square().mean()

    loss().backward()
    optimiser.step()
    return loss().item()
