"""Converts one model for one peer, with that peer's own tools. Runs in the converters' environment."""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

from .engines.encoding import Encoder
from .engines.transformers import CLASSES
from .environments import LLAMA_SOURCE
from .workloads import WORKS, read_examples

CALIBRATION_SENTENCES = 300


def save_checkpoint(model: str, task: str, output: Path) -> None:
    """Saving again gives every model a tokenizer.json, and drops old buffers that trip converters."""
    CLASSES[task].from_pretrained(model, dtype=torch.float32).save_pretrained(output)
    transformers.AutoTokenizer.from_pretrained(model).save_pretrained(output)


def for_llamacpp(checkpoint: Path, task: str, output: Path, data: Path) -> None:
    output.mkdir()
    script = LLAMA_SOURCE / "convert_hf_to_gguf.py"
    _python(script, checkpoint, "--outtype", "q8_0", "--outfile", output / "model.gguf")


def for_ctranslate2(checkpoint: Path, task: str, output: Path, data: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(str(checkpoint)).convert(str(output), quantization="int8")
    if task in ("classify", "tag"):  # CTranslate2 stops at the hidden states
        weights = CLASSES[task].from_pretrained(checkpoint).state_dict()
        np.savez(output / "head.npz", **{name: value for name, value in weights.items() if "classifier" in name})


def for_onnxruntime(checkpoint: Path, task: str, output: Path, data: Path) -> None:
    from onnx import TensorProto, helper
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    if task == "generate":
        options = ("--extra_options", "hf_token=false", "prune_lm_head=true", "block_size=64")
        places = ("-i", checkpoint, "-o", output, "-c", output.parent)
        _python("-m", "onnxruntime_genai.models.builder", *places, "-p", "int8", "-e", "cpu", *options)
        return
    output.mkdir()
    plain = _export_encoder(checkpoint, task, output.parent)
    config = transformers.AutoConfig.from_pretrained(checkpoint)
    fused = optimize_model(str(plain), "bert", config.num_attention_heads, config.hidden_size, opt_level=0)
    if fused.get_fused_operator_statistics()["Attention"] != config.num_hidden_layers:
        sys.exit("ONNX Runtime did not fuse every attention layer, and would be slower than it can be.")
    fused.model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    options = {"DefaultTensorType": TensorProto.FLOAT}
    quantize_dynamic(fused.model, output / "model.onnx", per_channel=True, extra_options=options)


def for_openvino(checkpoint: Path, task: str, output: Path, data: Path) -> None:
    import nncf
    import openvino

    if task == "generate":
        options = ("--task", "text-generation-with-past", "--weight-format", "int8")
        _python("-m", "optimum.commands.optimum_cli", "export", "openvino", "-m", checkpoint, *options, output)
        return
    encoder = Encoder(checkpoint, task)
    sentences = [text for text, _ in read_examples(task, data, "valid")]
    sentences = sentences[:: max(1, len(sentences) // CALIBRATION_SENTENCES)]
    calibration = nncf.Dataset([encoder.pad([encoding]) for encoding in encoder.encode(sentences)])
    network = _LogitsWithAdditiveMask(checkpoint, task, "sdpa")
    plain = openvino.convert_model(network, example_input=_example(checkpoint, task))
    quantised = nncf.quantize(plain, calibration, model_type=nncf.ModelType.TRANSFORMER)
    openvino.save_model(quantised, output / "model.xml", compress_to_fp16=False)


class _Logits(torch.nn.Module):
    def __init__(self, checkpoint: Path, task: str, attention: str) -> None:
        super().__init__()
        self.model = CLASSES[task].from_pretrained(checkpoint, attn_implementation=attention)
        self.eval()

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).logits


class _LogitsWithAdditiveMask(_Logits):
    """OpenVINO is faster with a ready additive mask. ONNX Runtime fuses attention only with Transformers' own."""

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return super().forward(input_ids, (1.0 - attention_mask.unsqueeze(1).unsqueeze(2).float()) * -10000.0)


def _example(checkpoint: Path, task: str) -> dict[str, torch.Tensor]:
    encoder = Encoder(checkpoint, task)
    batch = encoder.pad(encoder.encode(["A short one.", "A rather longer one, so that the first is padded."]))
    return {name: torch.from_numpy(array) for name, array in batch.items()}


def _export_encoder(checkpoint: Path, task: str, folder: Path) -> Path:
    example, path = _example(checkpoint, task), folder / "plain.onnx"
    torch.onnx.export(
        _Logits(checkpoint, task, "eager"),
        tuple(example.values()),
        path,
        input_names=list(example),
        dynamic_axes={name: {0: "batch", 1: "tokens"} for name in example},
        opset_version=17,
        dynamo=False,
    )
    return path


def _python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], check=True)


CONVERTERS = {
    "llamacpp": for_llamacpp,
    "ctranslate2": for_ctranslate2,
    "onnxruntime": for_onnxruntime,
    "openvino": for_openvino,
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=["checkpoint", *CONVERTERS])
    parser.add_argument("model")
    parser.add_argument("output", type=Path)
    parser.add_argument("--checkpoint", type=Path)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    task = next(work.task for work in WORKS.values() if work.model == arguments.model)
    if arguments.kind == "checkpoint":
        save_checkpoint(arguments.model, task, arguments.output)
    else:
        CONVERTERS[arguments.kind](arguments.checkpoint, task, arguments.output, arguments.data)


if __name__ == "__main__":
    main()
