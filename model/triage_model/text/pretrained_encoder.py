"""A pretrained BERT encoder, read from JSON and safetensors files, which cannot contain code."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import BaseModel, PositiveInt

from triage_model.array_types import FloatArray
from triage_model.config import DOWNLOAD, ENCODER_REPOSITORY, EncoderSource
from triage_model.errors import ConfigError, make_missing_extra_error

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
POSITION_EMBEDDINGS = "embeddings.position_embeddings.weight"
TYPE_EMBEDDINGS = "embeddings.token_type_embeddings.weight"
_FILE_NAMES = ("config.json", "tokenizer.json", "model.safetensors")


class BertConfig(BaseModel, frozen=True):
    """The keys of `config.json` that determine the network."""

    model_type: Literal["bert"]
    hidden_act: Literal["gelu"]
    position_embedding_type: Literal["absolute"] = "absolute"
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_attention_heads: PositiveInt
    num_hidden_layers: PositiveInt
    max_position_embeddings: PositiveInt
    type_vocab_size: PositiveInt
    vocab_size: PositiveInt
    layer_norm_eps: float

    def list_weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shape of every tensor that the network reads, by its name in the file."""
        width = self.hidden_size
        layer_shapes = {
            "attention.self.query": (width, width),
            "attention.self.key": (width, width),
            "attention.self.value": (width, width),
            "attention.output.dense": (width, width),
            "attention.output.LayerNorm": (width,),
            "intermediate.dense": (self.intermediate_size, width),
            "output.dense": (width, self.intermediate_size),
            "output.LayerNorm": (width,),
        }
        module_shapes = {"embeddings.LayerNorm": (width,)} | {
            f"encoder.layer.{layer}.{name}": shape
            for layer in range(self.num_hidden_layers)
            for name, shape in layer_shapes.items()
        }
        return {
            WORD_EMBEDDINGS: (self.vocab_size, width),
            POSITION_EMBEDDINGS: (self.max_position_embeddings, width),
            TYPE_EMBEDDINGS: (self.type_vocab_size, width),
            **{f"{name}.weight": shape for name, shape in module_shapes.items()},
            **{f"{name}.bias": shape[:1] for name, shape in module_shapes.items()},
        }


@dataclass(frozen=True)
class PretrainedEncoder:
    """`tokenizer` is the content of `tokenizer.json`. The ids are those of [CLS] and [SEP]."""

    config: BertConfig
    weights: dict[str, FloatArray]
    tokenizer: bytes
    start_id: int
    separator_id: int


def compile_tokenizer(content: bytes) -> "CompiledTokenizer":
    from tokenizers import Tokenizer

    return Tokenizer.from_str(content.decode()).compile()


def load_pretrained_encoder(source: EncoderSource) -> PretrainedEncoder:
    """Read the encoder from the directory `source`, or from the Hugging Face Hub or its cache."""
    directory = _download_encoder() if source == DOWNLOAD else Path(source)
    if missing_names := [name for name in _FILE_NAMES if not (directory / name).is_file()]:
        raise ConfigError(f"The encoder directory {directory} has no {', '.join(missing_names)}.")
    try:
        from safetensors import SafetensorError
    except ImportError as error:
        raise make_missing_extra_error("Reading an encoder needs safetensors", "neural") from error
    try:
        return _read_encoder(*(directory / name for name in _FILE_NAMES))
    except (OSError, ValueError, TypeError, SafetensorError) as error:
        raise ConfigError(
            f"{directory} does not contain an intact BERT encoder such as {ENCODER_REPOSITORY}: "
            f"{' '.join(str(error).split())[:200]}"
        ) from error


def _download_encoder() -> Path:
    from httpx import HTTPError
    from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(ENCODER_REPOSITORY, allow_patterns=list(_FILE_NAMES), token=False)
        )
    except (OSError, HTTPError) as error:
        raise ConfigError(
            f"{ENCODER_REPOSITORY} could not be downloaded from huggingface.co: check the "
            "connection, train without the text encoder, or give --encoder a directory with its "
            f"{', '.join(_FILE_NAMES)}."
        ) from error


def _read_encoder(config_path: Path, tokenizer_path: Path, weights_path: Path) -> PretrainedEncoder:
    from safetensors.numpy import load_file

    config = BertConfig.model_validate_json(config_path.read_bytes())
    if config.hidden_size % config.num_attention_heads:
        raise ValueError("hidden_size is not a multiple of num_attention_heads")
    tensors, shapes = load_file(weights_path), config.list_weight_shapes()
    for name, shape in shapes.items():
        if name not in tensors or tensors[name].shape != shape:
            raise ValueError(f"{weights_path.name} has no tensor {name} of shape {shape}")
    tokenizer = compile_tokenizer(content := tokenizer_path.read_bytes())
    if tokenizer.get_vocab_size() > config.vocab_size:
        raise ValueError(f"{tokenizer_path.name} has more than {config.vocab_size} tokens")
    start_id, separator_id = tokenizer.encode("", padding=None).ids
    weights = {name: tensors[name].astype(np.float32) for name in shapes}
    return PretrainedEncoder(config, weights, content, start_id, separator_id)
