"""Turn an exported network back into one that can go on learning."""

from pathlib import Path

import onnx
import torch
from network import Ear
from onnx import numpy_helper
from torch import nn

_KERNEL_SIZE = 0.07  # root mean square; it sets how far a step turns a kernel that is normalised afterwards


def restore(ear: Ear, path: Path, spectra: torch.Tensor) -> None:
    """Give `ear` the weights of an ONNX file. Exporting folds each normalisation away, and `spectra` brings it back."""
    graph = onnx.load(path).graph
    stored = {each.name.removesuffix(".half"): torch.tensor(numpy_helper.to_array(each)) for each in graph.initializer}
    nodes = (node for node in graph.node if node.op_type == "Conv")  # in the order in which they run
    ear.height.data.copy_(next(tensor for tensor in stored.values() if tensor.shape == ear.height.shape))
    folded = []

    def load(convolution: nn.Conv2d, inputs: tuple[torch.Tensor]) -> None:
        kernel, bias = (stored[name].float() for name in next(nodes).input[1:])
        if convolution.bias is None:
            folded.append(convolution._conv_forward(inputs[0], kernel, bias))
            kernel *= _KERNEL_SIZE / (kernel.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-9)
        else:
            convolution.bias.copy_(bias)
        convolution.weight.copy_(kernel)

    def unfold(norm: nn.BatchNorm2d, _: tuple[torch.Tensor]) -> None:
        deviation, mean = torch.std_mean(folded.pop(), (0, 2, 3))
        norm.weight.copy_(deviation)
        norm.bias.copy_(mean)

    hook_of = {nn.Conv2d: load, nn.BatchNorm2d: unfold}
    hooks = [each.register_forward_pre_hook(hook_of[type(each)]) for each in ear.modules() if type(each) in hook_of]
    with torch.no_grad():
        ear.train()(spectra)
    for hook in hooks:
        hook.remove()
