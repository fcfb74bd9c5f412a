"""Write the weights that `fit.py` saved as the ONNX file that the package runs.

python scripts/fitting/recording/export.py ear.pt upmt_hf/formats/recording/ear.onnx
"""

import io
import sys

import onnx
import torch
from network import OUTPUTS, Ear
from onnx import numpy_helper

from upmt_hf.formats.recording.spectrum import BINS, VIEWS


def export(ear: Ear) -> onnx.ModelProto:
    file = io.BytesIO()
    frames = {"spectra": {2: "frames"}} | {name: {1: "frames"} for name in OUTPUTS}
    example = (torch.rand(1, len(VIEWS), 50, BINS),)
    names = {"input_names": ["spectra"], "output_names": list(OUTPUTS)}
    torch.onnx.export(ear.eval(), example, file, dynamic_axes=frames, opset_version=17, dynamo=False, **names)
    model = onnx.load_from_string(file.getvalue())
    # Kernels are stored at half precision, and widened once, when the model is opened.
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 4:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("float16"), f"{name}.half"))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    return model


if __name__ == "__main__":
    ear = Ear()
    ear.load_state_dict(torch.load(sys.argv[1], map_location="cpu"))
    onnx.save(export(ear), sys.argv[2])
