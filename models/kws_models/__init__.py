"""The PyTorch modules of the graph, and the corpora and training behind them."""
