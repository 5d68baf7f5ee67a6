"""The one language of a mechanism's `effects` and of every `formula`. No text in it is run as Python."""
