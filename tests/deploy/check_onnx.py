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

TOLERANCE = 1e-4
MUST_BE_DYNAMIC = {f"dynamic_{name}" for name in [
    "conv", "same_with_stride", "gate", "transposed", "down_and_up", "channel_norms", "pixel_shuffle",
    "decisions"]}


def largest_pair(model: onnx.ModelProto) -> int:
    """The largest |a + b| of int8 weights whose products an x86 without VNNI adds in 16 bits."""
    constants = {each.name: each for each in model.graph.initializer}
    stored = {n.output[0]: n.input[0] for n in model.graph.node if n.op_type == "DequantizeLinear"}
    sums = []
    for node in model.graph.node:
        if node.op_type not in ("Conv", "Gemm") or node.input[1] not in stored:
            continue
        weight = onnx.numpy_helper.to_array(constants[stored[node.input[1]]]).astype(int)
        groups = next((a.i for a in node.attribute if a.name == "group"), 1)
        if weight.shape[:2] != (groups, 1):  # Depthwise layers widen first.
            rows = np.moveaxis(weight, 1, -1).reshape(len(weight), -1)
            sums.append(np.abs(rows[:, :-1:2] + rows[:, 1::2]).max())
    return int(max(sums))


def check(path: Path) -> bool:
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    for node in model.graph.node:
        if node.op_type.startswith("Conv"):
            pads = [len(a.ints) for a in node.attribute if a.name == "pads"]
            assert pads == [4] or "same_with_stride" in path.stem

    session = onnxruntime.InferenceSession(path)
    case = load_file(path.with_suffix(".safetensors"))
    if path.stem.startswith("task_"):
        assert session.get_modelmeta().custom_metadata_map["task"] == path.stem[5:]
        if path.stem == "task_detect":
            boxes, scores, _, images = session.run(None, {"image": case["input"]})
            found = np.column_stack([images, scores, boxes.clip(0, 16)])
            return len(found) >= 8 and bool(np.allclose(found, case["output"], atol=TOLERANCE))
        name = "values" if path.stem == "task_regress" else "probabilities"
        result = session.run([name], {"image": case["input"]})[0][0]
        if path.stem == "task_segment":
            return bool((result.argmax(0) == case["output"]).all())
        return bool(np.allclose(result, case["output"], rtol=1e-5, atol=TOLERANCE))
    if path.stem.startswith("phone"):
        metadata = session.get_modelmeta().custom_metadata_map
        assert len(json.loads(metadata["classes"])) == 10
        assert json.loads(metadata["preprocessing"])["size"] == [28, 28]
        assert session.get_inputs()[0].shape == [1, 28, 28, 1]
        rows = [session.run(["probabilities"], {"image": x[None]}) for x in case["input"]]
        output = np.concatenate([row[0] for row in rows])
    else:
        assert session.get_inputs()[0].shape[0] == "batch"
        names = [each.name for each in session.get_outputs()]
        outputs = session.run(names, {each.name: case[each.name] for each in session.get_inputs()})
        assert [each.shape for each in outputs] == [case[name].shape for name in names]
        assert [each.dtype for each in outputs] == [case[name].dtype for name in names]
        output = np.concatenate([each.ravel() for each in outputs])
        case["output"] = np.concatenate([case[name].ravel() for name in names])

    assert output.shape == case["output"].shape
    gaps = np.abs(output - case["output"])
    close = np.mean(gaps <= TOLERANCE)
    print(f"{path.stem:32} differs by {gaps.max():.1e}; {close:.1%} of the values agree")
    if not path.stem.startswith(("int8", "mixed")):
        return bool(close == 1)
    assert largest_pair(model) * 255 < 2**15, f"{path.stem} can saturate without VNNI"
    if path.stem.startswith("mixed"):
        # Once bytes round the other way, each runtime has an error of its own from the floats.
        return bool(gaps.mean() < 2 * np.abs(case["float"].ravel() - case["output"]).mean())
    # After an op in float, the odd byte may round the other way.
    return bool(close >= 0.99)


def main() -> None:
    paths = sorted(Path(sys.argv[1]).glob("*.onnx"))
    failed = [path.stem for path in paths if not check(path)]
    failed += sorted(MUST_BE_DYNAMIC - {path.stem for path in paths})
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
