"""The model's configuration."""

from transformers import PreTrainedConfig


class UPMTConfig(PreTrainedConfig):
    """Sizes of the Transformer-XL.

    Attributes:
        position_size: Width of the sinusoid that encodes a distance. It shares each head with the content key, so
            that is `hidden_size / num_attention_heads - position_size` wide.
        sliding_window: How many tokens a token attends to, itself included: Transformer-XL's memory.
    """

    model_type = "upmt"
    keys_to_ignore_at_inference = ["cache"]  # noqa: RUF012 - Trainer adds a list to it

    vocab_size: int = 396
    hidden_size: int = 256
    intermediate_size: int = 768
    num_hidden_layers: int = 5
    num_attention_heads: int = 4
    position_size: int = 32
    sliding_window: int = 512
    dropout: float = 0.1
    initializer_range: float = 0.03
    use_cache: bool = True
    pad_token_id: int | None = 0
    bos_token_id: int | None = 1
    eos_token_id: int | None = 2
    tie_word_embeddings: bool = False
