"""Checks exported models with onnx.checker, and against Linnet's outputs in ONNX Runtime.

Usage: check_onnx.py FOLDER, where tools/export_cases.cpp has written to FOLDER.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from safetensors.numpy import load_file


def check(path: Path) -> bool:
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    for node in model.graph.node:
        if node.op_type.startswith("Conv"):
            assert [len(a.ints) for a in node.attribute if a.name == "pads"] == [4]

    options = onnxruntime.SessionOptions()
    # Without VNNI, its quickest byte products saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options)
    case = load_file(path.with_suffix(".safetensors"))
    if path.stem.startswith("phone"):
        metadata = session.get_modelmeta().custom_metadata_map
        assert len(json.loads(metadata["classes"])) == 10
        assert json.loads(metadata["preprocessing"])["size"] == [28, 28]
        assert session.get_inputs()[0].shape == [1, 28, 28, 1]
        rows = [session.run(["probabilities"], {"image": x[None]}) for x in case["input"]]
        output = np.concatenate([row[0] for row in rows])
    else:
        assert session.get_inputs()[0].shape[0] == "batch"
        output = session.run(["output"], {"input": case["input"]})[0]

    assert output.shape == case["output"].shape
    gap = np.abs(output - case["output"]).max()
    if not path.stem.startswith("int8"):
        print(f"{path.stem:32} differs by {gap:.1e}")
        return bool(gap <= 1e-4)
    assert any(node.op_type == "QuantizeLinear" for node in model.graph.node)
    same = np.mean(output.argmax(1) == case["output"].argmax(1))
    print(f"{path.stem:32} differs by {gap:.1e}; same class on {same:.1%}")
    return bool(same >= 0.99)


def main() -> None:
    paths = sorted(Path(sys.argv[1]).glob("*.onnx"))
    failed = [path.stem for path in paths if not check(path)]
    if failed or not paths:
        sys.exit(f"Failed: {', '.join(failed) or 'there are no models'}")


if __name__ == "__main__":
    main()
