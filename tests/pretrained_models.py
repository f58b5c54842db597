"""A tiny model of each family, with random weights and a tokenizer of the family's own class."""

import json
from typing import NamedTuple

import sentencepiece
import tokenizers
import torch
import transformers
from helpers import write_sentencepiece

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
LAYERS = {"d_model": 32, "encoder_layers": 2, "decoder_layers": 3, "max_position_embeddings": 200}
LAYERS |= {"encoder_attention_heads": 2, "decoder_attention_heads": 4, "encoder_ffn_dim": 24, "decoder_ffn_dim": 20}
T5_LAYERS = {"d_model": 32, "num_layers": 3, "num_decoder_layers": 2, "num_heads": 3, "d_kv": 6, "d_ff": 24}
T5_LAYERS |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 12}


class Usage(NamedTuple):
    """How its makers say that a model translates from English to German. None of it comes from our code."""

    prefix: str = ""
    codes: dict = {}
    start: str | None = None  # in place of the config's first token
    forced: str | None = None


USAGE = {
    "marian": Usage(),
    "marian-many": Usage(">>deu<< "),
    "marian-separate": Usage(),
    "m2m100": Usage(codes={"src_lang": "en", "tgt_lang": "de"}, forced="__de__"),
    "nllb": Usage(codes={"src_lang": "eng_Latn", "tgt_lang": "deu_Latn"}, forced="deu_Latn"),
    "bart": Usage(forced="<s>"),
    "mbart": Usage(codes={"src_lang": "en_XX", "tgt_lang": "de_DE"}, start="de_DE"),
    "mbart50": Usage(codes={"src_lang": "en_XX", "tgt_lang": "de_DE"}, forced="de_DE"),
    "t5": Usage("translate English to German: "),
    "flan": Usage("translate English to German: "),
    "mt5": Usage(),
    "madlad": Usage("<2de> "),
}


def write_pretrained(kind, folder, lines):
    folder.mkdir()
    family = {"marian": _marian, "m2m100": _m2m100, "nllb": _nllb, "bart": _bart, "mbart": _mbart, "mbart50": _mbart}
    tokenizer, config = family.get(kind.partition("-")[0], _t5)(kind, folder, [*lines, USAGE["t5"].prefix])
    torch.manual_seed(1)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    if kind in ("flan", "mt5", "madlad"):
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.requires_grad:
                weight.uniform_(*(0.5, 1.5) if "norm.weight" in name or "embedding.weight" in name else (-0.3, 0.3))
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.uniform_(-0.5, 0.5)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _pieces(path, lines, **options):
    write_sentencepiece(path, lines, vocab_size=90, character_coverage=1.0, **options)
    model = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return [(model.id_to_piece(index), model.get_score(index)) for index in range(3, len(model))]


def _numbered(path, tokens):
    path.write_text(json.dumps({token: index for index, token in enumerate(dict.fromkeys(tokens))}))
    return str(path)


def _merges(lines, pre_tokenizer, alphabet=()):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    size = len(alphabet) + 90
    options = {"special_tokens": SPECIAL, "initial_alphabet": list(alphabet), "show_progress": False}
    tokenizer.train_from_iterator(lines, tokenizers.trainers.BpeTrainer(vocab_size=size, **options))
    model = json.loads(tokenizer.to_str())["model"]
    return {"vocab": model["vocab"], "merges": list(map(tuple, model["merges"]))}


def _marian(kind, folder, lines):
    source = [piece for piece, _ in _pieces(folder / "source.spm", lines)]
    target = [piece for piece, _ in _pieces(folder / "target.spm", lines, model_type="bpe")]
    files, shared = [str(folder / "source.spm"), str(folder / "target.spm")], kind != "marian-separate"
    tags = [">>nld<<", ">>deu<<"] * (kind == "marian-many")
    files.append(_numbered(folder / "vocab.json", ["</s>", "<unk>", "<pad>", *source, *target * shared, *tags]))
    if not shared:
        files.append(_numbered(folder / "target_vocab.json", ["</s>", "<unk>", "<pad>", *target[:-2]]))
    tokenizer = transformers.MarianTokenizer(*files, source_lang="en", target_lang="de", separate_vocabs=not shared)
    sizes = {"vocab_size": len(tokenizer.encoder), "decoder_vocab_size": len(tokenizer.decoder)}
    ids = {"pad_token_id": 2, "decoder_start_token_id": 2, "eos_token_id": 0, "forced_eos_token_id": 0}
    variant = {"activation_function": "swish", "scale_embedding": True, "share_encoder_decoder_embeddings": shared}
    return tokenizer, transformers.MarianConfig(**LAYERS, **sizes, **ids, **variant)


def _m2m100(kind, folder, lines):
    pieces = [piece for piece, _ in _pieces(folder / "pieces", lines, model_type="bpe")]
    tokenizer = transformers.M2M100Tokenizer(_numbered(folder / "vocab.json", SPECIAL + pieces), str(folder / "pieces"))
    return tokenizer, transformers.M2M100Config(**LAYERS, vocab_size=len(tokenizer.encoder) + 108)


def _nllb(kind, folder, lines):
    codes = ["eng_Latn", "deu_Latn", "zho_Hans", "zho_Hant", "arb_Arab", "nob_Latn", "nno_Latn", "pbt_Arab"]
    tokenizer = transformers.NllbTokenizer(
        **_merges(lines, tokenizers.pre_tokenizers.Metaspace()), additional_special_tokens=codes
    )
    return tokenizer, transformers.M2M100Config(**LAYERS, vocab_size=len(tokenizer) + 2)


def _bart(kind, folder, lines):
    byte_level = tokenizers.pre_tokenizers.ByteLevel
    tokenizer = transformers.BartTokenizer(**_merges(lines, byte_level(add_prefix_space=False), byte_level.alphabet()))
    return tokenizer, transformers.BartConfig(**LAYERS, vocab_size=len(tokenizer) - 1)  # as published, without <mask>


def _mbart(kind, folder, lines):
    tokenizer_class = transformers.MBartTokenizer if kind == "mbart" else transformers.MBart50Tokenizer
    special = SPECIAL if kind == "mbart" else SPECIAL[1:]  # mBART-50's class takes SentencePiece's three, and adds one
    tokenizer = tokenizer_class(vocab=[(token, 0.0) for token in special] + _pieces(folder / "pieces", lines))
    options = {"vocab_size": len(tokenizer), "scale_embedding": True, "decoder_start_token_id": 2}
    return tokenizer, transformers.MBartConfig(**LAYERS, **options)


def _t5(kind, folder, lines):
    tags = ["<2fr>", "<2de>", "<2de_CH>"] * (kind == "madlad")
    pieces = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>", *tags)] + _pieces(folder / "pieces", lines)
    tokenizer = transformers.T5Tokenizer(vocab=pieces, extra_ids=0)
    variant = {} if kind == "t5" else {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    start = 2 if kind == "madlad" else 0
    config_class = transformers.MT5Config if kind == "mt5" else transformers.T5Config
    return tokenizer, config_class(**T5_LAYERS, **variant, vocab_size=len(tokenizer) + 3, decoder_start_token_id=start)


class Theirs:
    """Scores and greedy translations by `transformers` itself."""

    def __init__(self, kind, folder):
        self.usage = usage = USAGE[kind]
        self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **usage.codes)
        start, forced = (self.tokenizer.convert_tokens_to_ids(t) if t else None for t in (usage.start, usage.forced))
        self.opening = [start or self.model.config.decoder_start_token_id, *[forced] * (forced is not None)]

    def _source(self, line):
        return self.tokenizer(self.usage.prefix + line, return_tensors="pt")

    @torch.no_grad()
    def token_scores(self, source, target):
        tokens = [*self.tokenizer(text_target=target, add_special_tokens=False).input_ids, self.tokenizer.eos_token_id]
        logits = self.model(**self._source(source), decoder_input_ids=torch.tensor([self.opening + tokens[:-1]])).logits
        return logits[0, len(self.opening) - 1 :].log_softmax(1)[range(len(tokens)), tokens]

    def greedy(self, source, most):
        """The ids, without the opening and the end. As in fairseq, there is at least one, and no padding."""
        found = self.model.generate(
            **self._source(source),
            decoder_input_ids=torch.tensor([self.opening]),
            decoder_start_token_id=self.opening[0],
            **{"max_new_tokens": most, "min_new_tokens": 1, "forced_eos_token_id": None, "num_beams": 1},
            suppress_tokens=[self.tokenizer.pad_token_id],
        )[0, len(self.opening) :].tolist()
        return found[:-1] if found[-1] == self.tokenizer.eos_token_id else found
