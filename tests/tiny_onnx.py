"""A tiny ONNX encoder. It looks each word up, and rounds to 8 bits as a real one does."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save
from tokenizers import Tokenizer, models, pre_tokenizers


def table_of(words):
    """The rows differ in size, so that rounding to a batch's range would show."""
    rows = np.random.default_rng(0).normal(size=(len(words) + 1, 32))
    return np.float32(rows * np.geomspace(1, 9, len(rows))[:, None])


def tiny_onnx(folder, words):
    (folder / "onnx").mkdir(parents=True)
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["exact"]),
        helper.make_node("DynamicQuantizeLinear", ["exact"], ["bytes", "scale", "zero"]),
        helper.make_node("DequantizeLinear", ["bytes", "scale", "zero"], ["last_hidden_state"]),
    ]
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])
    hidden = helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)
    table = numpy_helper.from_array(table_of(words), "table")
    graph = helper.make_graph(nodes, "encoder", [ids], [hidden], [table])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    save(model, folder / "onnx/model_quantized.onnx")
    vocabulary = {word: number for number, word in enumerate([*words, "[UNK]"])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.enable_padding(length=16)  # as a real one has it
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text("{}")
    return folder
