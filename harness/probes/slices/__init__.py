"""The probe that builds Keras models without the data and the rest of the programs around them."""
