"""From examples to a model, and what helps to improve one."""
