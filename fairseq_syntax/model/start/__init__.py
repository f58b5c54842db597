"""Where a new model's first weights can come from: a trained base model, or files of embeddings."""
