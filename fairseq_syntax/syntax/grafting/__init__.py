"""More training pairs, made by moving a word's modifier and its translation to other sentences with that word.

1. The words of the pairs are aligned. A span's translation runs from the first to the last target word that it is
   linked to. It has none if a word in there is linked to the outside, or if a word next to it has no link.
2. A modifier is a dependent with all that hangs from it. It is kept if it has no gap and touches its head, and if the
   same holds for their translations.
3. A word can take a modifier that the same word, with the same translation, has in any pair. It must not have a
   dependent with that relation yet. In each language the modifier goes on the side on which it was found.
4. A new pair is refused if either side has two neighbouring words that never follow each other in the real text.
5. Each real pair gives at most one new pair. Its word, the relation and the modifier are chosen at random.

A sentence is not used if two words of its tree share a token.
"""
