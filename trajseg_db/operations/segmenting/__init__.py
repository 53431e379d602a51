"""From a model to stored segments."""
