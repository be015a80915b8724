"""The three ways to play a puzzle.

`solver` asks a model for one guess at a time, through `adapter` and `prompt`. `deducing` asks a model to divide the
whole board, and works out the guesses itself. `embedding` needs no language model. The last two keep a `belief` about
the board, which starts from the `evidence` of the words' `minilm` vectors.
"""
