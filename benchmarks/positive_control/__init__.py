"""The positive control: generated corpora that only syntax can translate. It shows that a method can use syntax.

In the first corpus, a sentence's last two phrases can attach in five ways, which are equally frequent and have
different translations. A method that sees the whole tree can get every sentence right. One that sees labels in order,
but not where a phrase ends, can get 80%. One that sees only the words, or a forest without scores, can get 20%.

A parser's states follow from the words alone, so SAWR has a second corpus. There an invented noun decides the
attachment, and only the parser's treebank has the nouns of the validation text. A guess gets 50%.
"""
