"""Reading a finished dataset for training. The only package that imports TensorFlow."""
