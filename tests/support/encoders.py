"""A tiny, randomly initialised BERT encoder, in the files that a pretrained one has."""

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from triage_model.text.pretrained_encoder import WORD_EMBEDDINGS, BertConfig


def write_tiny_encoder(directory, words):
    """Write an encoder whose vocabulary is `words`, letters and punctuation. Return `directory`."""
    letters = "abcdefghijklmnopqrstuvwxyz"
    tokens = ["[UNK]", "[CLS]", "[SEP]", *words, *letters, *".,!", *(f"##{c}" for c in letters)]
    vocabulary = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.add_special_tokens(["[CLS]", "[SEP]"])
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing(
        [{"ids": [1]}, {"seq": "A"}, {"ids": [2]}]
    )
    config = BertConfig(
        model_type="bert",
        hidden_act="gelu",
        hidden_size=16,
        intermediate_size=24,
        num_attention_heads=2,
        num_hidden_layers=2,
        max_position_embeddings=48,
        type_vocab_size=2,
        vocab_size=len(vocabulary),
        layer_norm_eps=1e-12,
    )
    rng = np.random.default_rng(0)
    weights = {
        name: rng.normal(name.endswith("LayerNorm.weight"), 0.1, shape).astype(np.float32)
        for name, shape in config.list_weight_shapes().items()
    }
    weights[WORD_EMBEDDINGS] *= 10  # Words then outweigh positions, so few steps are needed.
    directory.mkdir(exist_ok=True)
    (directory / "config.json").write_text(config.model_dump_json(), "utf-8")
    (directory / "tokenizer.json").write_text(tokenizer.to_str(), "utf-8")
    save_file(weights, directory / "model.safetensors")
    return directory
