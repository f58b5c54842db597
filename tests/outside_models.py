"""Tiny models of spaCy, Stanza and Hugging Face. Each library builds and trains its own, on generated trees."""

import json
import logging
import string
from contextlib import chdir
from unittest import mock

import torch

from fairseq_syntax.syntax.tree_files.brackets import format_brackets
from fairseq_syntax.syntax.tree_files.conllu import read_conllu
from fairseq_syntax.syntax.trees.conversion import to_constituency

CONTRACTION = ("withe", ["with", "the"])  # a multiword token for Stanza


def raw(line):
    """A generated line as people would write it."""
    return line.replace("@@ ", "").replace(" .", ".").replace(" ,", ",")


def read_trees(path):
    return [tree for _, tree in read_conllu(path)]


def write_hugging_face(folder):
    import transformers

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".[]", "the", *string.ascii_lowercase]
    vocabulary = {piece: index for index, piece in enumerate([*pieces, *(f"##{c}" for c in string.ascii_lowercase)])}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 5, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.BertConfig(vocab_size=len(vocabulary), max_position_embeddings=66, **sizes)
    torch.manual_seed(1)
    transformers.BertModel(config).save_pretrained(folder)
    return folder


def write_spacy(folder, treebank, width=32):
    """As in the published pipelines, a parser listens to a shared encoder, which also sees the spaces."""
    import spacy

    spacy.util.fix_random_seed(1)
    embed = {"@architectures": "spacy.MultiHashEmbed.v2", "width": width, "include_static_vectors": False}
    embed |= {"attrs": ["NORM", "SPACY"], "rows": [200, 10]}
    encode = {"@architectures": "spacy.MaxoutWindowEncoder.v2", "width": width}
    encode |= {"depth": 2, "window_size": 1, "maxout_pieces": 2}
    listener = {"@architectures": "spacy.Tok2VecListener.v1", "width": width}
    nlp = spacy.blank("en")
    nlp.add_pipe("tok2vec", config={"model": {"@architectures": "spacy.Tok2Vec.v2", "embed": embed, "encode": encode}})
    nlp.add_pipe("parser", config={"min_action_freq": 1, "model": {"hidden_width": width, "tok2vec": listener}})
    nlp.add_pipe("attribute_ruler")
    examples = []
    for tree in read_trees(treebank):
        heads = [head - 1 if head else index for index, head in enumerate(tree.heads)]
        relations = [relation if head else "ROOT" for head, relation in zip(tree.heads, tree.relations, strict=True)]
        gold = {"words": tree.words, "heads": heads, "deps": relations}
        examples.append(spacy.training.Example.from_dict(nlp.make_doc(raw(" ".join(tree.words))), gold))
    optimizer = nlp.initialize(lambda: examples)
    for batch in spacy.util.minibatch(examples * 5, 8):
        nlp.update(batch, sgd=optimizer)
    nlp.to_disk(folder)
    return folder


def write_stanza(folder, treebank):
    """A folder as `stanza.download` leaves it, for one language."""
    from stanza.models import constituency_parser, lemmatizer, mwt_expander, parser, tagger, tokenizer
    from stanza.models.common.pretrain import Pretrain, PretrainedWordVocab

    trees, work = read_trees(treebank), folder / "training"
    work.mkdir(parents=True)
    with chdir(work):
        _write_stanza_data(trees, work)
        vectors = str(folder / "en/pretrain/tiny.pt")
        vocabulary = PretrainedWordVocab(sorted({word for tree in trees for word in tree.words}), lower=True)
        torch.manual_seed(1)
        Pretrain(vocab=vocabulary, emb=torch.randn(len(vocabulary), 8)).save(vectors)

        def saved_as(name):
            language = ["--shorthand", "en_tiny"] + ["--lang", "en"] * (name != "lemma")
            return [*language, "--cpu", "--save_dir", str(folder / "en" / name), "--save_name", "tiny.pt"]

        def files(train="train.conllu", dev="dev.conllu"):
            return ["--train_file", train, "--eval_file", dev]

        network = "--hidden_dim 16 --word_emb_dim 16 --tag_emb_dim 8 --transformed_dim 8 --num_layers 1 --no_char"
        network += " --deep_biaff_hidden_dim 16 --dropout 0 --word_dropout 0 --lr 0.02 --max_steps 40"
        network = [*network.split(), "--eval_interval", "40", "--wordvec_pretrain_file", vectors]
        texts = "--txt_file text --label_file labels --dev_txt_file text --dev_label_file labels"
        texts += " --dev_conll_gold train.conllu --mwt_json_file mwt.json --conll_file out.conllu"
        steps = "--steps 80 --eval_steps 80 --lr0 0.02 --hidden_dim 16 --emb_dim 8 --max_seqlen 60 --batch_size 8"
        no_noise = "--dropout 0 --unit_dropout 0 --feat_dropout 0 --feat_unit_dropout 0 --tok_noise 0"
        tokenizer.main([*f"{texts} {steps} {no_noise}".split(), *saved_as("tokenize")])
        scored = ["--output_file", "out.conllu", "--gold_file", "train.conllu"]
        mwt_expander.main([*files(dev="train.conllu"), *scored, "--dict_only", *saved_as("mwt")])
        lemmatizer.main([*files(), "--output_file", "out.conllu", "--dict_only", *saved_as("lemma")])
        tagger.main([*files(), *network, "--batch_size", "32", *saved_as("pos")])
        parser.main([*files(), *network, "--batch_size", "300", *saved_as("depparse")])
        sizes = "--hidden_size 16 --delta_embedding_dim 16 --tag_embedding_dim 8 --num_lstm_layers 1 --epochs 1"
        plain = "--no_retag --no_multistage --no_checkpoint --epoch_size 60 --pattn_num_layers 0 --lattn_d_proj 0"
        phrases = [*files("train.ptb", "dev.ptb"), *f"{sizes} {plain}".split(), "--wordvec_pretrain_file", vectors]
        # Its trainer would score each epoch with a Java program.
        unscored = {"EvaluateParser": mock.MagicMock(), "run_dev_set": lambda *_, **__: (1.0, None, None)}
        with mock.patch.multiple("stanza.models.constituency.parser_training", **unscored):
            constituency_parser.main([*phrases, *saved_as("constituency")])
    logging.getLogger("stanza").setLevel(logging.WARNING)

    with_vectors = {"dependencies": [{"model": "pretrain", "package": "tiny"}]}
    models = {name: {"tiny": {}} for name in ("tokenize", "mwt", "lemma", "pretrain")}
    models |= {name: {"tiny": with_vectors} for name in ("pos", "depparse", "constituency")}
    default = {name: "tiny" for name in models if name != "pretrain"}
    (folder / "resources.json").write_text(json.dumps({"en": models | {"packages": {"default": default}}}))
    return folder


def _write_stanza_data(trees, folder):
    """A word's tag is its relation. The label 1 ends a token, 2 a sentence, and 3 a contraction."""
    records, lines, labels = [], [], []
    for tree in trees:
        rows, tokens = [], []
        for index, (word, head, relation) in enumerate(zip(tree.words, tree.heads, tree.relations, strict=True)):
            if tree.words[index : index + 2] == CONTRACTION[1]:
                rows.append(f"{index + 1}-{index + 2}\t{CONTRACTION[0]}" + "\t_" * 8)
                tokens.append(CONTRACTION[0])
            elif not index or tree.words[index - 1 : index + 1] != CONTRACTION[1]:
                tokens.append(word)
            rows.append(f"{index + 1}\t{word}\t{word}\tX\t{relation}\t_\t{head}\t{relation}\t_\t_")
        lines.append(raw(" ".join(tokens)))
        marks, end = ["0"] * len(lines[-1]), 0
        for token in tokens:
            end = lines[-1].index(token, end) + len(token)
            marks[end - 1] = "3" if token == CONTRACTION[0] else "1"
        labels.append("".join(marks[:-1]) + "2")
        records.append("\n".join([f"# text = {lines[-1]}", *rows]) + "\n\n")
    brackets = [format_brackets(to_constituency(tree)) + "\n" for tree in trees]
    files = {"train.conllu": records, "dev.conllu": records[:10], "train.ptb": brackets, "dev.ptb": brackets[:10]}
    files |= {"text": "\n\n".join(lines), "labels": "\n\n".join(labels)}
    for name, content in (files | {"mwt.json": json.dumps([[CONTRACTION, 1]])}).items():
        (folder / name).write_text("".join(content))
