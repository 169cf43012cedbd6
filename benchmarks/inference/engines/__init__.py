"""One module per engine, imported only in that engine's own environment.

Each offers `load(job)`, which returns a function from a list of texts and a seed to one result per text:
`[text, token count]` for generate, a label for classify, `[start, end, label]` lists for tag, and text for translate.
"""
