"""The statistical forest-to-string system of Mi et al. 2008, run by a Travatar that the user has installed.

1. Pairs with 1 to 100 words on each side are kept. BPE is undone, while a SentencePiece target stays in pieces.
2. The words are aligned in both directions, and the alignments are joined by grow-diag-final-and.
3. Rules come from each sentence's best tree, binarized to the right. A rule is composed of up to 4 minimal ones, and
   has at most 10 words and 2 variables. Each source side keeps its 20 most frequent rules.
4. A 5-gram language model with modified Kneser-Ney smoothing learns the whole training target.
5. Minimum error rate training tunes for BLEU on 200-best lists, and keeps the round with the best dev BLEU.
6. Decoding searches the whole binarized forest, with the tree's log probability as one feature. Where no rule matches
   a phrase, its parts keep their order, and a word without a rule is copied.

The tests in tests/system/test_travatar.py need Travatar, and are skipped without it.
"""
