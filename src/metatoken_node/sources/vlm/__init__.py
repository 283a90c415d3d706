"""The vision-language model: presets, conversion, encoder, decoder and what is read from them."""
