"""Arrow columns as the engine needs them: values, keys, and the terms of a model."""
