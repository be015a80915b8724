"""One arm against another: baselines, paired changes and early stopping."""
